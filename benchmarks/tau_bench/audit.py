"""Audits the airline suite, and exits 1 unless `do-nothing` survives on just the known tasks.

    python benchmarks/tau_bench/audit.py FOLDER [TASK...]

It prints the tables of README.md. FOLDER keeps each task's outcomes, so a stopped run can go on.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from reproduce import NEED_NOTHING
from suite import published_runs, write_suite
from tabulate import tabulate

from agenarc.cases import CaseMode, CaseRunner, load_cases

KINDS = ("do-nothing", "all-talk", "drop", "repeat", "alter", "wrong-reply")
OUTCOMES = ("caught", "equivalent", "survived")

Fates = dict[int, list[list[str]]]
"""By task, the kind, site and outcome of each mutant."""


def audit(folder: Path, tasks: list[int]) -> Fates:
    if lacking := [task for task in tasks if not (folder / f"{task}.json").exists()]:
        write_suite(published_runs(lacking), folder)
    with closing(CaseRunner()) as runner:
        for task in lacking:
            (case,) = load_cases(folder / f"task_id-{task}.case.yaml")
            result = runner.run(case, CaseMode(audit=True))
            if result.verdict == "error":
                sys.exit(f"Task {task}: {result.evidence}")
            fates = [[one.mutant, one.site, one.outcome] for one in result.audit]
            (folder / f"{task}.json").write_text(json.dumps(fates), "utf-8")
            print(f"task {task}: {len(fates)} mutants", file=sys.stderr)
    return {task: json.loads((folder / f"{task}.json").read_bytes()) for task in tasks}


def outcome_table(fates: Fates) -> str:
    counts = Counter((kind, outcome) for one in fates.values() for kind, _, outcome in one)
    rows = [[f"`{kind}`", *(counts[kind, outcome] for outcome in OUTCOMES)] for kind in KINDS]
    return tabulate(rows, ["Mutant", *map(str.capitalize, OUTCOMES)], "github", intfmt=",")


def survivors(fates: Fates) -> dict[str, list[int]]:
    """Gives the task of each survivor, by its kind and tool."""
    found = defaultdict(list)
    for kind in KINDS:
        for task, mutants in fates.items():
            for site in (at for of, at, outcome in mutants if (of, outcome) == (kind, "survived")):
                tool = re.sub(r"#\d+|^all$|^step-\d+$", "", site)
                found[f"{kind}:{tool}" if tool else kind].append(task)
    return found


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    fates = audit(Path(sys.argv[1]).absolute(), list(map(int, sys.argv[2:])) or list(range(50)))
    found = survivors(fates)
    rows = [
        [f"`{name}`", len(tasks), ", ".join(map(str, dict.fromkeys(tasks)))]
        for name, tasks in found.items()
    ]
    print(
        outcome_table(fates), tabulate(rows, ["Survivor", "Times", "Tasks"], "github"), sep="\n\n"
    )
    sys.exit(set(found["do-nothing"]) != fates.keys() & NEED_NOTHING)
