"""Many clients post to a service that is killed and restarted midway."""

import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPException
from threading import Event
from types import SimpleNamespace

import psutil

from tests.engine.drawing import START, log, write_bundle
from tests.plugins.services import Served, until
from tests.plugins.writing import python_plugin, use

_TALLY = """
    class Op:
        async def execute(self, inputs, context):
            with open(context.get("_bundle_path") / "ran.txt", "a") as file:
                print(inputs["number"], file=file)
            context.set("total", context.get("total", 0) + 1)
            return {"total": context.get("total")}
"""


def kill_midway(folder, events, clients, queue_size=1000):
    """The flow appends each event's number to a file, and counts events in its context."""
    edges = "start.payload > tally.number, tally.total > out.message"
    nodes = [START, use("tally"), log("out")]
    bundle = write_bundle(folder / "tally.agrc", nodes, edges, files=python_plugin(_TALLY))
    options = ("--state", folder / "state", "--queue-size", queue_size)
    lives = [Served(bundle, folder / "first.log", *options)]
    answers, is_up, is_over = [], Event(), Event()
    is_up.set()

    def post(number):
        """Tries until it is accepted, as a webhook's sender does."""
        deadline = time.monotonic() + 120
        # While the service is down, its port may be given to another test's server.
        while time.monotonic() < deadline and is_up.wait(120) and not is_over.is_set():
            try:
                reply = lives[-1].post(number, headers={"idempotency-key": str(number)})
                answers.append(reply.code)
                if reply.code in (200, 202):
                    return reply.json["id"]
            except (OSError, HTTPException, ValueError):
                answers.append("cut")
            time.sleep(0.1)
        raise TimeoutError(f"event {number} was never accepted")

    def memory_until(served, is_done):
        """Megabytes in use, by how many events this process had finished."""
        samples, process = {}, psutil.Process(served.process.pid)

        def sample():
            health = served.health()
            samples[health["finished"]["success"]] = process.memory_info().rss / 2**20
            return is_done(health)

        until(sample, 120 + events / 20)
        return samples

    def ran():
        return [int(line) for line in (bundle / "ran.txt").read_text().split()]

    try:
        lives[0].wait_until_up()
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool, ExitStack() as on_leaving:
            # Or after a failure, the pool would wait for each post to run out of time.
            on_leaving.callback(is_up.set)
            on_leaving.callback(is_over.set)
            posts = [pool.submit(post, number) for number in range(events)]
            first = memory_until(lives[0], lambda h: h["finished"]["success"] >= events // 2)
            is_up.clear()
            lives[0].kill()
            ran_before, finished_before, queued = ran(), *_stored(folder / "state")
            restarted = Served(bundle, folder / "second.log", *options)
            lives.insert(0, restarted)  # So that it is killed even if it never comes up.
            lives.append(restarted.wait_until_up())
            is_up.set()
            second = memory_until(
                restarted,
                lambda _: all(p.done() for p in posts) and not restarted.health()["queued"],
            )
        seconds = time.perf_counter() - began
        ids = [future.result() for future in posts]
        times_run = Counter(ran())
        return SimpleNamespace(
            accepted=len(set(ids)),
            lost=[number for number in range(events) if not times_run[number]],
            finished_at_kill=len(finished_before),
            queued_at_kill=queued,
            finished_yet_rerun=[n for n in ran()[len(ran_before) :] if ids[n] in finished_before],
            repeats=sum(times_run.values()) - len(times_run),
            total=restarted.outcome(max(ids))["answer"],
            answers=Counter(answers),
            memory=(first, second),
            seconds=seconds,
            exit_code=restarted.stop(),
        )
    finally:
        for served in lives:
            served.kill()


def _stored(state):
    """The ids of the finished events, and how many others there are."""
    with closing(sqlite3.connect(f"file:{state}/service.sqlite3?mode=ro", uri=True)) as database:
        rows = database.execute("SELECT id, status FROM events").fetchall()
    return {event_id for event_id, status in rows if status}, sum(not status for _, status in rows)
