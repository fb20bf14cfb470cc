"""The plugin with which `agenarc lab run` finds and runs its cases, in each process of pytest's.

No fixture or other plugin is there, so it leaves out pytest's walk of the folders and the three
phases of an item, which together cost more than a quick case does.
"""

import json
import os
import traceback
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import pytest

from agenarc._base.documents import collection_paused
from agenarc.cases import Case, CaseMode, CaseRunner, FailedCases, Selection, split_address
from agenarc.config import get_config, user_secrets
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.pytest_plugin.cases import CaseItem, CaseSession, cases_in
from agenarc.pytest_plugin.finding import case_files_in
from agenarc.pytest_plugin.shards import Shard
from agenarc.reports import CaseResult, Ending, Failure

_NONE_FAILED = (
    "--failed chooses nothing, so nothing was run: none of these cases is known to have failed in "
    "its last run on this machine. Leave it out to run them all."
)


@dataclass(frozen=True)
class SuiteOrder:
    """What is to run. It is no path argument, which xdist would copy to a remote worker."""

    targets: list[str]
    mode: dict[str, Any]
    selection: dict[str, Any]
    shard: str | None
    other_shards: bool
    first: list[str]
    """The ids of the cases that run before the others."""
    jobs: int
    """How many takes each process of pytest's plays at once."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--case-order")


def pytest_configure(config: pytest.Config) -> None:
    config.args = []
    config.pluginmanager.register(_Suite(SuiteOrder(**json.loads(config.getoption("case_order")))))


def crashed(case_id: str, said: str) -> CaseResult:
    """Makes the result of a case during which the harness itself has crashed."""
    return CaseResult(
        id=case_id,
        title=case_id,
        verdict="error",
        evidence="a crash",
        failures=[Failure("a case that runs", user_secrets().text(said)[-2000:])],
        ending=Ending.CHECK_CRASHED,
    )


class _Suite:
    def __init__(self, order: SuiteOrder) -> None:
        self._order, self._selection = order, Selection(**order.selection)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[CaseItem]
    ) -> Generator[None, Any, None]:
        """Finds the cases before pytest applies `-k`, and takes the shard afterwards."""
        given = session.config.invocation_params.plugins or ()
        lent = next((one for one in given if isinstance(one, CaseRunner)), None)
        runner = lent or CaseRunner(self._order.jobs)
        if not lent:
            session.config.add_cleanup(runner.close)
        self._cases = CaseSession(session.config, CaseMode(**self._order.mode), runner)
        if not self._cases.mode.record:
            self._cases.runner.warm_up()
        problems: list[Exception] = []
        with collection_paused():
            items[:] = self._chosen(list(self._items(session, problems)), problems)
            try:
                yield
            except pytest.UsageError as error:
                problems.append(error)
            items[:] = self._own(items, problems)
        for problem in problems:
            report = pytest.CollectReport("", "failed", str(problem), None)
            session.config.hook.pytest_collectreport(report=report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if first := set(self._order.first):
            session.items.sort(key=lambda item: item.case_id not in first)
        if self._order.jobs == 1 or session.testsfailed:  # as when a file does not load
            return None
        for item, result in self._cases.runner.side_by_side(self._result_of, session.items):
            self._report(item, result)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: CaseItem, nextitem: CaseItem | None) -> bool:
        cases = self._cases
        # The worker need not stand idle while this case is judged and reported.
        if nextitem and not cases.mode.record:
            with suppress(Exception):  # it comes again, and is reported, as that case is run
                cases.runner.expect(nextitem.case, cases.mode)
        self._report(item, self._result_of(item))
        return True

    def _result_of(self, item: CaseItem) -> CaseResult:
        try:
            return self._cases.run(item)
        except Exception:
            return crashed(item.nodeid, traceback.format_exc())

    def _report(self, item: CaseItem, result: CaseResult) -> None:
        config = item.config
        sent = result.to_message() if hasattr(config, "workerinput") else result
        place = item.nodeid, 0, item.nodeid
        extra: dict[str, Any] = {"case_result": sent, "case_marks": FailedCases.marks_of(item.case)}
        report = pytest.TestReport(item.nodeid, place, {}, "passed", None, "call", **extra)
        config.hook.pytest_runtest_logreport(report=report)

    def _chosen(self, items: list[CaseItem], problems: list[Exception]) -> list[CaseItem]:
        if problems:  # a file that does not load may have the tag
            return items
        try:
            return list(compress(items, self._selection.fits([item.case for item in items])))
        except AgenArcError as error:
            problems.append(error)
            return []

    def _own(self, items: list[CaseItem], problems: list[Exception]) -> list[CaseItem]:
        """Gives this shard's part of the chosen cases, and adds what keeps them from running."""
        if not (items or problems):
            problems.append(AgenArcError(f"No case fits {self._selection}, so nothing was run."))
        unfit: dict[Path, AgenArcError] = {}
        for case in (item.case for item in items if item.case.path not in unfit):
            try:
                self._cases.mode.require_tape(case)
                if self._cases.mode.record and case.provider:
                    get_config().provider(case.provider)
            except AgenArcError as error:
                unfit.setdefault(case.path, error)
        problems += unfit.values()
        own = items
        if self._order.shard:
            own, others = Shard.read(self._order.shard, "--shard").split(items)
            own = others if self._order.other_shards else own
        if not self._selection.failed:
            return own
        # Last, or the cases that one shard has mended would move the others' to another shard.
        last = FailedCases()
        failed = {item for item in items if last.has(last.marks_of(item.case))}
        if not (failed or problems):
            problems.append(AgenArcError(_NONE_FAILED))
        return [item for item in own if item in failed]

    def _items(self, session: pytest.Session, problems: list[Exception]) -> Iterator[CaseItem]:
        named = list(map(split_address, self._order.targets))
        paths = [Path(path).resolve() for path, _ in named]
        is_inside = all(path.is_relative_to(Path.cwd()) for path in paths)
        root = Path.cwd() if is_inside else os.path.commonpath([path.parent for path in paths])
        rows_of: dict[Path, list[str | None]] = {}
        for path, (written, name) in zip(paths, named, strict=True):
            for file in _files(path, written, name is not None, problems):
                rows_of.setdefault(file, []).append(name)
        start = len(os.path.join(root, ""))  # noqa: PTH118
        groups: dict[object, int] = {}
        for file in sorted(rows_of, key=Path.as_posix):
            try:
                cases = _named(cases_in(file), rows_of[file])
            except AgenArcError as error:
                problems.append(error)
                continue
            for case in cases:
                name, group = case.name, ""
                if self._cases.mode.record and hasattr(session.config, "workerinput"):
                    tape = case.tape_path(recording=True)
                    group = (
                        f"@{groups.setdefault(tape.resolve() if tape else object(), len(groups))}"
                    )
                address = f"{file.as_posix()[start:]}::{name}{group}"
                yield CaseItem.from_parent(
                    session, name=name, nodeid=address, case=case, group=group
                )


def _files(path: Path, written: str, has_row: bool, problems: list[Exception]) -> list[Path]:
    if not path.is_dir():
        return [path]
    unseen: list[FileError] = []
    files = list(case_files_in(path, unseen))
    problems += unseen
    if has_row:
        problems.append(AgenArcError(f"'{written}' is a folder. Name a row as FILE::ID."))
    elif not files:
        advice = "A case's file is named NAME.case.yaml."
        problems.append(AgenArcError(f"There is no case in '{written}'. {advice}"))
    return files


def _named(cases: list[Case], names: list[str | None]) -> list[Case]:
    """Picks the rows and variants that were named, among which None stands for all."""
    known = {name for case in cases for name in case.names} if names != [None] else set()
    for name in names:
        if name is not None and name not in known:
            where = f"{cases[0].path}{'' if name.startswith('[') else '::'}{name}"
            raise AgenArcError(f"There is no case '{where}'.{did_you_mean(name, sorted(known))}")
    return cases if None in names else [c for c in cases if not c.names.isdisjoint(names)]
