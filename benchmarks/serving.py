"""`agenarc serve` with many users at once, with many stored sessions, and under SIGKILL.

    python -m benchmarks.serving [users] [sessions] [kills] [--events N]

Model calls go to a loopback server that this script starts.
"""

import argparse
import os
import random
import sqlite3
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from agenarc.engine import session_id
from benchmarks.slow_model import REPLY, slow_model
from benchmarks.timing import verdict
from tests.engine.drawing import EXAMPLES
from tests.plugins.killing import HISTORY, kill_on_the_way, write_chat
from tests.plugins.services import Served

USERS, ROUNDS = 20, 5
FEW, MANY, EVENTS_IN_A_ROUND = 10, 10_000, 100
SESSIONS, KILLS = 50, 3
# Caches fill during a process's first events. After those, this much growth counts as flat.
WARM_UP_EVENTS = 100
FLAT_MEGABYTES = 5

Checks = dict[str, bool]


@contextmanager
def serving(bundle: Path, state: Path) -> Iterator[Served]:
    served = Served(bundle, state.with_suffix(".log"), "--state", state)
    try:
        yield served.wait_until_up()
    finally:
        served.kill()


def users_at_once(folder: Path) -> Checks:
    with slow_model(1) as url, ThreadPoolExecutor(USERS) as pool:
        os.environ.update(AGENARC_SLOW_BASE_URL=url, AGENARC_SLOW_MODEL="m")
        with serving(EXAMPLES / "support_bot.agrc", folder / "support") as served:

            def slowest_of(users: int) -> float:
                began = time.perf_counter()
                posts = ({"user_id": user, "message": "Hello!"} for user in range(users))
                assert set(pool.map(served.answer, posts)) == {REPLY}
                return time.perf_counter() - began

            rounds = [(slowest_of(1), slowest_of(USERS)) for _ in range(ROUNDS + 1)][1:]
    one, many = map(statistics.median, zip(*rounds, strict=True))
    line = f"The last of {USERS} users at once: {many:.2f} s / one: {one:.2f} s = {many / one:.2f}"
    return {f"{line} (<= 2)": many <= 2 * one}


def stored_sessions(folder: Path) -> Checks:
    bundle, chance = write_chat(folder), random.Random(0)
    milliseconds: dict[int, list[float]] = {FEW: [], MANY: []}
    with ExitStack() as cleanup:
        services = {}
        for count in milliseconds:
            _fill(bundle, state := folder / f"state{count}", count)
            services[count] = cleanup.enter_context(serving(bundle, state))
        for _ in range(ROUNDS + 1):
            for count, served in services.items():
                process = psutil.Process(served.process.pid)
                before = sum(process.cpu_times()[:2])
                for user in chance.choices(range(count), k=EVENTS_IN_A_ROUND):
                    assert served.answer({"user_id": user, "message": "hello " * 40}) > HISTORY
                spent = sum(process.cpu_times()[:2]) - before
                milliseconds[count].append(spent / EVENTS_IN_A_ROUND * 1e3)
        sizes = [psutil.Process(s.process.pid).memory_info().rss / 2**20 for s in services.values()]
    few, many = (statistics.median(each[1:]) for each in milliseconds.values())
    line = f"An event's CPU with {MANY:,} sessions: {many:.1f} ms / with {FEW}: {few:.1f} ms"
    return {
        f"{line} = {many / few:.2f} (<= 1.5)": many <= 1.5 * few,
        f"Memory: {sizes[1]:.1f} MB / {sizes[0]:.1f} MB": sizes[1] - sizes[0] < FLAT_MEGABYTES,
    }


def _fill(bundle: Path, state: Path, count: int) -> None:
    """Has one user fill a history, and copies that session and an event for all the others."""
    with serving(bundle, state) as served:
        for _ in range(HISTORY):
            served.answer({"user_id": 0, "message": "hello " * 40})
    others = [(session_id(f"user_id={user}"), HISTORY + user) for user in range(1, count)]
    copies = (
        "INSERT INTO sessions SELECT ?1, body FROM sessions WHERE ?2 LIMIT 1",
        """INSERT INTO events (source, run, status, outcome, format, session, ended)
            SELECT source, run, status, outcome, format, ?1, ?2 FROM events WHERE id = 1""",
    )
    with closing(sqlite3.connect(state / "service.sqlite3")) as database, database:
        for copy in copies:
            database.executemany(copy, others)


def kills(folder: Path, events: int) -> Checks:
    seen = kill_on_the_way(folder, events, SESSIONS, KILLS)
    print(f"{events:,} events from {SESSIONS} sessions in {seen.seconds:.1f} s")
    print(f"Answers to posts: {dict(seen.answers)}")
    for kill in seen.at_kills:
        print(f"At a kill: {len(kill.finished):,} finished, {kill.under_way} under way")
    print(f"Nodes that ran twice, being under way at a kill: {seen.repeats}")
    is_whole = seen.accepted == events and not seen.lost
    checks = {
        f"Accepted {seen.accepted:,}, lost {len(seen.lost)}": is_whole,
        f"Finished and run again: {len(seen.finished_yet_rerun)}": not seen.finished_yet_rerun,
        f"Sessions out of order: {len(seen.disordered)}": not seen.disordered,
        f"Prompts other than their own history: {len(seen.wrong_prompts)}": not seen.wrong_prompts,
        f"The sessions counted {seen.total:,}": seen.total == events,
    }
    for life, samples in enumerate(seen.memory, 1):
        warm = [megabytes for count, megabytes in samples.items() if count >= WARM_UP_EVENTS]
        line = f"Process {life}: {warm[0]:.1f} MB once warm, at most {max(warm):.1f} MB"
        checks[line] = max(warm) - warm[0] < FLAT_MEGABYTES
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure agenarc serve.")
    parser.add_argument("measures", nargs="*", help="users, sessions or kills; by default all")
    parser.add_argument("--events", type=int, default=2000, help="how many, for kills")
    given = parser.parse_args()
    measures = {
        "users": users_at_once,
        "sessions": stored_sessions,
        "kills": lambda folder: kills(folder, given.events),
    }
    if unknown := set(given.measures) - measures.keys():
        parser.error(f"there is no measure {min(unknown)}")
    for name in [name for name in os.environ if name.startswith(("AGENARC_", "OPENAI_"))]:
        del os.environ[name]
    verdicts = []
    for name in given.measures or measures:
        with TemporaryDirectory() as folder:
            os.environ["HOME"] = os.environ["USERPROFILE"] = folder
            for line, is_met in measures[name](Path(folder)).items():
                print(f"{line}: {verdict(is_met)}", flush=True)
                verdicts.append(is_met)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
