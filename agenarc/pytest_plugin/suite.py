"""`agenarc lab run PATH`: cases on pytest, sealed off from the user's own pytest settings."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from agenarc._base.sealed_pytest import sealed_arguments, without_pytest_variables
from agenarc._base.text import with_short_paths
from agenarc.cases import CaseMode
from agenarc.errors import AgenArcError
from agenarc.reports import CheckResult, Failure, OnResult, check_from_text, progress

_MOST_ERRORS_SHOWN = 20
# Each would add to the cost of every case.
_UNUSED_PLUGINS = (
    "doctest",
    "unittest",
    "unraisableexception",
    "threadexception",
    "skipping",
    "subtests",
    "warnings",
)


class NothingToRun(AgenArcError):
    """No case was found, or some could not be loaded."""


@dataclass(frozen=True)
class Spread:
    """How the cases are shared out."""

    jobs: int = 1
    shard: str | None = None
    remote_workers: list[str] = field(default_factory=list)


class _Collector:
    def __init__(self, on_result: OnResult) -> None:
        self.results: dict[tuple[str, int], CheckResult] = {}
        self.errors: dict[str, None] = {}
        self.total = 0
        self._on_result = on_result

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors[report.longreprtext] = None

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.errors[f"The cases or their workers could not be started: {excinfo.exconly()}"] = None
        return True

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.total = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.total = len(ids)
        if self.errors:
            pytest.exit("Some cases cannot be loaded.")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "case_result"):
            place, result = tuple(report.case_order), check_from_text(report.case_result)
        elif report.failed:  # the harness itself, or an xdist worker, has crashed
            failure = Failure("a case that runs", report.longreprtext[-2000:])
            place = (report.nodeid, 0)
            result = CheckResult(report.nodeid, report.nodeid, "error", "a crash", failure=failure)
        else:
            return
        self.results[place] = result
        self._on_result(result, self.total)


def run_cases(targets: list[str], mode: CaseMode, spread: Spread) -> list[CheckResult]:
    """In the order of their paths and rows, however they were shared out."""
    paths = [Path(target.partition("::")[0]).resolve() for target in targets]
    inside = all(path.is_relative_to(Path.cwd()) for path in paths)
    root = Path.cwd() if inside else Path(os.path.commonpath([path.parent for path in paths]))
    with (
        without_pytest_variables(),
        TemporaryDirectory(prefix="agenarc-") as scratch,
        progress(recording=bool(mode.record)) as on_result,
    ):
        collector = _Collector(on_result)
        arguments = [
            *(
                f"--case-target={os.path.relpath(path)}{''.join(target.partition('::')[1:])}"
                for path, target in zip(paths, targets, strict=True)
            ),
            *sealed_arguments(Path(scratch), root),
            *("--noconftest", "--capture=no", "--assert=plain", "-opython_files="),
            *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS),
            *_options(mode, spread),
        ]
        status = pytest.main(arguments, plugins=[collector])
    if errors := list(collector.errors):
        shown, hidden = errors[:_MOST_ERRORS_SHOWN], len(errors) - _MOST_ERRORS_SHOWN
        shown += [f"...and {hidden} more."] * (hidden > 0)
        raise NothingToRun(with_short_paths("\n".join(shown)))
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if not collector.results:
        where = ", ".join(map(repr, targets)) + f" for shard {spread.shard}" * bool(spread.shard)
        raise NothingToRun(f"There is no case in {where}. A case's file is named NAME.case.yaml.")
    if (done := len(collector.results)) != collector.total:
        raise NothingToRun(f"Only {done} of {collector.total} cases ran ({status!r}).")
    return [collector.results[place] for place in sorted(collector.results)]


def _options(mode: CaseMode, spread: Spread) -> list[str]:
    options = [
        "-pagenarc.pytest_plugin.case_options",
        "--case-ahead",
        *["--case-sweep"] * mode.sweep,
    ]
    given = {
        "cell": mode.cell,
        "repeat": mode.repeat,
        "record": mode.record,
        "provider": mode.provider,
    }
    options += [f"--case-{name}={value}" for name, value in given.items() if value]
    if spread.shard:
        found = re.fullmatch(r"(\d+)/(\d+)", spread.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise AgenArcError(
                f"--shard is I/N with I from 1 to N, such as 2/4, not '{spread.shard}'."
            )
        options.append(f"--case-shard={spread.shard}")
    if spread.remote_workers:
        options += ["-pxdist.plugin", "--dist=load", *(f"--tx={w}" for w in spread.remote_workers)]
    elif spread.jobs > 1:
        options += ["-pxdist.plugin", f"--numprocesses={spread.jobs}"]
    return options
