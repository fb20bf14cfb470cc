"""Reproduces tau-bench's published airline result offline, and exits 1 if a figure differs.

    python benchmarks/tau_bench/reproduce.py [FOLDER]

FOLDER keeps the suites and the reports. See README.md.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from copy import deepcopy
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import airline
from airline_data import Database
from airline_tools import use
from suite import PublishedRun, published_runs, write_suite
from tabulate import tabulate

TRIALS = (1, 2, 3, 4)
PASS_K = "0.420 0.273 0.220 0.200"
NEED_NOTHING = [12, 13, 15, 17, 18, 21, 24, 29, *range(35, 43), 47, 48, 49]
"""The tasks that upstream's own grading passes for an agent that does nothing."""


def equal_results(runs: list[PublishedRun]) -> int:
    """Counts the tool results that equal the published ones.

    The tapes compare them too, but cannot see those that end a run, which reach no model.
    """
    count = 0
    for run in runs:
        db, messages = Database(), run["traj"]
        calls = (call["function"] for one in messages for call in one.get("tool_calls") or ())
        results = (one["content"] for one in messages if one["role"] == "tool")
        count += sum(use(db, **call) == text for call, text in zip(calls, results, strict=True))
    return count


def equal_verdicts(runs: list[PublishedRun], report: dict[str, Any]) -> int:
    """Counts the takes that stayed on their tapes, and got the published verdict."""
    takes = {case["id"].partition(".")[0]: case["takes"] for case in report["checks"]}
    count = 0
    for run in runs:
        take = takes[f"task_id-{run['task_id']}"][run["trial"]]
        ending = "finished" if run["info"].get("reward_info") else "target failed"  # at the limit
        verdict = "passed" if run["reward"] else "failed"
        count += (take["verdict"], take["ending"]) == (verdict, ending)
    return count


def need_nothing(runs: list[PublishedRun]) -> list[int]:
    """Lists the tasks whose checks hold of an untouched database and an empty reply."""
    found = []
    for number, task in {run["task_id"]: run["info"]["task"] for run in runs}.items():
        idle: Any = SimpleNamespace(row=task, state=Database().changes(), replies=[""])
        try:
            airline.database_is_right(idle)
            airline.outputs_are_said(idle)
        except AssertionError:
            continue
        found.append(number)
    return found


def with_a_gift(run: PublishedRun) -> PublishedRun:
    """Has the model give the customer a certificate that nobody asked for, before its last turn."""
    run = deepcopy(run)
    arguments = json.dumps({"user_id": run["info"]["task"]["user_id"], "amount": 1})
    call = {"id": "gift", "function": {"name": "send_certificate", "arguments": arguments}}
    last = max(at for at, one in enumerate(run["traj"]) if one["role"] == "assistant")
    run["traj"][last:last] = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "gift", "content": ""},
    ]
    return run


def lab(*arguments: object, cwd: Path) -> str:
    command = [sys.executable, "-m", "agenarc", "lab", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def compared(old: str, new: str, folder: Path) -> str:
    """Gives the word that `lab compare` has for two reports."""
    line = lab("compare", f"{old}.json", f"{new}.json", cwd=folder).splitlines()[0]
    print(line)
    return line.partition(": ")[2].partition(".")[0]


def figures(folder: Path) -> Iterator[tuple[str, object, object]]:
    """Gives each figure's name, what it comes to here, and what it should."""
    runs, suite, worse = published_runs(), folder / "suite", folder / "worse"
    write_suite(runs, suite)
    print(lab("run", ".", "--json", "../all.json", "--html", "../all.html", cwd=suite))
    report = json.loads((folder / "all.json").read_bytes())
    stats = report["stats"]
    yield "Cases and takes", (stats["cases"], stats["takes"]), (50, 200)
    yield "Tool results that are equal", equal_results(runs), 1164
    yield "Verdicts that are equal", equal_verdicts(runs, report), 200
    yield "pass^1 to pass^4", " ".join(f"{share:.3f}" for share in stats["pass_k"]), PASS_K
    yield "Tasks that doing nothing passes", need_nothing(runs), NEED_NOTHING

    for trial in TRIALS:
        lab("run", ".", "--take", trial, "--json", f"../trial-{trial}.json", cwd=suite)
    for old, new in combinations(TRIALS, 2):
        word = compared(f"trial-{old}", f"trial-{new}", folder)
        yield f"Trial {new} against trial {old}", word, "cannot tell"

    ten = sorted({run["task_id"] for run in runs if run["reward"]})[:10]
    shutil.copytree(suite, worse, dirs_exist_ok=True)
    write_suite(list(map(with_a_gift, published_runs(ten))), worse, compare_results=False)
    lab("run", ".", "--json", "../worse.json", cwd=worse)
    yield "Ten cases made to fail every take", compared("all", "worse", folder), "worse"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        rows = list(figures(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute()))
    marked = [(name, got, "" if got == due else f"DIFFERS from {due}") for name, got, due in rows]
    print(tabulate(marked, ("figure", "here", "")))
    sys.exit(any(got != due for _, got, due in rows))
