"""Runs the cases of `agenarc lab run` on a sealed pytest, which shares them out."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pytest

from agenarc._base.sealed_pytest import run_sealed
from agenarc.cases import CaseMode, CaseRunner, FailedCases, Selection
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin import sealed
from agenarc.pytest_plugin.shards import Shard
from agenarc.reports import CaseResult, OnResult, StaleGate

# Each would add to the start, or to the cost of every case.
_UNUSED_PLUGINS = (
    *("doctest", "unittest", "unraisableexception", "threadexception", "skipping", "subtests"),
    *("warnings", "junitxml", "pastebin", "setuponly", "setupplan", "stepwise", "legacypath"),
)


@dataclass(frozen=True)
class Spread:
    """How the cases are shared out among processes and machines."""

    jobs: int = 1
    shard: str | None = None
    remote_workers: list[str] = field(default_factory=list)
    other_shards: bool = False
    """It runs the cases that `shard` leaves out."""
    first: frozenset[str] = frozenset()
    """The ids of the cases that run before the others."""
    runner: CaseRunner | None = None
    """One that outlasts the run, for the cases that run in this process."""

    def as_arguments(self, is_recording: bool) -> list[str]:
        """A replay on this machine needs no xdist, whose workers would each load every case."""
        arguments = [f"--tx={worker}" for worker in self.remote_workers]
        if self.remote_workers:
            arguments += ["-pxdist.plugin", "--dist=load"]
        elif self.jobs > 1 and is_recording:
            arguments += ["-pxdist.plugin", f"--numprocesses={self.jobs}", "--dist=loadgroup"]
        return arguments


class _Results:
    def __init__(self, on_result: OnResult) -> None:
        self.by_id: dict[str, CaseResult] = {}
        self.marks: dict[str, list[str]] = {}
        self.ids: list[str] | None = None
        self._on_result = on_result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.ids = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.ids = list(ids)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # Only the report of an xdist worker that has crashed has no result.
        result = getattr(report, "case_result", None)
        if result is None:
            result = sealed.crashed(report.nodeid, report.longreprtext)
        elif isinstance(result, str):
            result = CaseResult.from_message(result)
        self.by_id[report.nodeid] = result
        self.marks[report.nodeid] = getattr(report, "case_marks", [])
        self._on_result(result, len(self.ids or ()))


def run_suite(
    targets: list[str],
    mode: CaseMode,
    spread: Spread,
    on_result: OnResult,
    selection: Selection | None = None,
    gate: StaleGate | None = None,
) -> list[CaseResult]:
    """Runs files, folders and `FILE::ROW`s. The results are in the order of paths and rows.

    Each target must have a case, and one must be chosen, so only an empty shard gives no results.
    """
    if spread.shard is not None:
        Shard.read(spread.shard, "--shard")
    selection, gate = selection or Selection(), gate or StaleGate()
    if selection.failed and spread.remote_workers:
        raise AgenArcError("--failed knows only this machine's runs, so it cannot go with --tx.")
    jobs = 1 if mode.record or spread.remote_workers else spread.jobs
    shards = spread.shard, spread.other_shards
    order = sealed.SuiteOrder(
        targets, asdict(mode), asdict(selection), *shards, [*spread.first], jobs
    )
    arguments = [
        *("--noconftest", "--capture=no", "--assert=plain"),
        *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS),
        *(f"-p{sealed.__name__}", f"--case-order={json.dumps(asdict(order))}"),
        *spread.as_arguments(bool(mode.record)),
        *([f"-k{selection.keyword}"] if selection.keyword else []),
    ]
    results = _Results(on_result)
    run_sealed(arguments, Path.cwd(), [results, *filter(None, [spread.runner])])
    if results.ids is None:
        raise AgenArcError("No worker could look for the cases.")
    if len(results.by_id) != len(results.ids):
        raise AgenArcError(f"Only {len(results.by_id)} of {len(results.ids)} cases ran.")
    judged, last = [gate.judged(results.by_id[name]) for name in results.ids], FailedCases()
    # One take, cell or mutant says nothing of the rest of its case.
    for name, result in zip(results.ids, judged, strict=True) if not mode.take else ():
        if not (result and (mode.cell or mode.mutant)):
            last.note(results.marks[name], has_passed=bool(result))
    return judged
