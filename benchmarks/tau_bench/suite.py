"""Imports tau-bench's published airline runs as a suite of 50 cases with 4 takes each.

    python benchmarks/tau_bench/suite.py FOLDER [TASK...]
    agenarc lab run FOLDER

Both need AGENARC_TAU_BENCH. See README.md.
"""

import json
import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agenarc.cases import import_cases

HERE = Path(__file__).parent
COLUMNS = {
    "policy": "traj[0].content",
    **{name: f"info.task.{name}" for name in ("instruction", "actions", "outputs")},
}
"""All that a case is told of its task. The stored reward is not among it."""

PublishedRun = dict[str, Any]


def published_runs(tasks: Collection[int] = ()) -> list[PublishedRun]:
    """Gives the runs of these tasks, or of all, in the order of their trials."""
    data = Path(os.environ.get("AGENARC_TAU_BENCH", ""))
    if not (file := data / "historical_trajectories" / "gpt-4o-airline.json").is_file():
        sys.exit(f"There is no {file}. Set AGENARC_TAU_BENCH as {HERE / 'README.md'} says.")
    runs = [run for run in json.loads(file.read_bytes()) if not tasks or run["task_id"] in tasks]
    return sorted(runs, key=lambda run: (run["task_id"], run["trial"]))


def write_suite(runs: list[PublishedRun], folder: Path, compare_results: bool = True) -> None:
    """Writes `task_id-N.case.yaml` and its takes for each task, with the agent beside them."""
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "runs.json")).write_text(json.dumps(runs), "utf-8")
        import_cases(
            file,
            folder,
            template=HERE / "task.yaml",
            group_by="task_id",
            columns=COLUMNS,
            stop_word="###STOP###",
            compare_results=compare_results,
            overwrite=True,
        )
    for module in HERE.glob("airline*.py"):
        shutil.copy(module, folder)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    write_suite(published_runs(list(map(int, sys.argv[2:]))), Path(sys.argv[1]))
