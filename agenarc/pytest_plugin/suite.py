"""Runs the cases of `agenarc lab run` on a sealed pytest, which finds and shares them out."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pytest

from agenarc._base.sealed_pytest import run_sealed
from agenarc.cases import CaseMode
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError
from agenarc.reports import CaseResult, Ending, Failure, OnResult

# Each would add to the cost of every case.
_UNUSED_PLUGINS = (
    *("doctest", "unittest", "unraisableexception", "threadexception", "skipping", "subtests"),
    *("warnings", "agenarc.pytest_plugin.tapes"),
)


@dataclass(frozen=True)
class Spread:
    """How the cases are shared out among processes and machines."""

    jobs: int = 1
    shard: str | None = None
    remote_workers: list[str] = field(default_factory=list)

    def as_arguments(self) -> list[str]:
        arguments = [f"--tx={worker}" for worker in self.remote_workers]
        if self.remote_workers:
            arguments += ["-pxdist.plugin", "--dist=load"]
        elif self.jobs > 1:
            arguments += ["-pxdist.plugin", f"--numprocesses={self.jobs}"]
        if self.shard:
            found = re.fullmatch(r"(\d+)/(\d+)", self.shard)
            if not found or not 1 <= int(found[1]) <= int(found[2]):
                form = "I/N with I from 1 to N, such as 2/4"
                raise AgenArcError(f"--shard is {form}, not '{self.shard}'.")
            arguments.append(f"--case-shard={self.shard}")
        return arguments


class _Results:
    def __init__(self, on_result: OnResult) -> None:
        self.by_place: dict[tuple[str, int], CaseResult] = {}
        self.total = 0
        self._on_result = on_result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.total = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.total = len(ids)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "case_result"):
            place, result = tuple(report.case_order), CaseResult.from_message(report.case_result)
        elif report.failed:  # the harness itself, or an xdist worker, has crashed
            place, said = (report.nodeid, 0), user_secrets().text(report.longreprtext)
            result = CaseResult(
                id=report.nodeid,
                title=report.nodeid,
                verdict="error",
                evidence="a crash",
                failures=[Failure("a case that runs", said[-2000:])],
                ending=Ending.CHECK_CRASHED,
            )
        else:
            return
        self.by_place[place] = result
        self._on_result(result, self.total)


def run_suite(
    targets: list[str], mode: CaseMode, spread: Spread, on_result: OnResult
) -> list[CaseResult]:
    """Runs files, folders and `FILE::ROW`s. The results are in the order of paths and rows."""
    paths = [Path(target.partition("::")[0]).resolve() for target in targets]
    inside = all(path.is_relative_to(Path.cwd()) for path in paths)
    root = Path.cwd() if inside else Path(os.path.commonpath([path.parent for path in paths]))
    rows = ["".join(target.partition("::")[1:]) for target in targets]
    arguments = [
        *(f"--case-target={os.path.relpath(p)}{row}" for p, row in zip(paths, rows, strict=True)),
        *("--noconftest", "--capture=no", "--assert=plain", "-opython_files="),
        *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS),
        *("-pagenarc.pytest_plugin", f"--case-mode={json.dumps(asdict(mode))}"),
        *spread.as_arguments(),
    ]
    results = _Results(on_result)
    run_sealed(arguments, root, [results])
    if not results.by_place:
        where = ", ".join(map(repr, targets)) + f" for shard {spread.shard}" * bool(spread.shard)
        raise AgenArcError(f"There is no case in {where}. A case's file is named NAME.case.yaml.")
    if (done := len(results.by_place)) != results.total:
        raise AgenArcError(f"Only {done} of {results.total} cases ran.")
    return [results.by_place[place] for place in sorted(results.by_place)]
