"""The plugin with which `agenarc lab run` finds and runs its cases, in each process of pytest's.

No fixture or other plugin is there, so it leaves out pytest's walk of the folders and the three
phases of an item, which together cost more than a quick case does.
"""

import json
import os
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from agenarc._base.documents import collection_paused
from agenarc.cases import Case, CaseMode
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.pytest_plugin.cases import CaseItem, CaseSession
from agenarc.pytest_plugin.finding import case_files_in
from agenarc.pytest_plugin.shards import Shard
from agenarc.reports import CaseResult, Ending, Failure


@dataclass(frozen=True)
class SuiteOrder:
    """What is to run. It is no path argument, which xdist would copy to a remote worker."""

    targets: list[str]
    mode: dict[str, Any]
    shard: str | None
    other_shards: bool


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
        self._order = order

    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        self._cases = CaseSession(session.config, CaseMode(**self._order.mode))
        if not self._cases.mode.record:
            self._cases.runner.warm_up()
        problems: list[AgenArcError] = []
        with collection_paused():
            items[:] = self._items(session, problems)
        for problem in problems:
            report = pytest.CollectReport("", "failed", str(problem), None)
            session.config.hook.pytest_collectreport(report=report)
        if self._order.shard:
            own, others = Shard.read(self._order.shard, "--shard").split(items)
            items[:] = others if self._order.other_shards else own

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: CaseItem, nextitem: CaseItem | None) -> bool:
        cases, config = self._cases, item.config
        try:
            result = cases.run(item)
        except Exception:
            result = crashed(item.nodeid, traceback.format_exc())
        # The worker need not stand idle while this case is reported.
        if nextitem and not cases.mode.record:
            with suppress(Exception):  # it comes again, and is reported, as that case is run
                cases.runner.start_early(nextitem.case, cases.mode)
        sent = result.to_message() if hasattr(config, "workerinput") else result
        place = item.nodeid, 0, item.nodeid
        report = pytest.TestReport(item.nodeid, place, {}, "passed", None, "call", case_result=sent)
        config.hook.pytest_runtest_logreport(report=report)
        return True

    def _items(self, session: pytest.Session, problems: list[AgenArcError]) -> Iterator[CaseItem]:
        named = [target.partition("::") for target in self._order.targets]
        paths = [Path(path).resolve() for path, _, _ in named]
        is_inside = all(path.is_relative_to(Path.cwd()) for path in paths)
        root = Path.cwd() if is_inside else os.path.commonpath([path.parent for path in paths])
        rows_of: dict[Path, list[str | None]] = {}
        for path, (written, has_row, row) in zip(paths, named, strict=True):
            for file in _files(path, written, bool(has_row), problems):
                rows_of.setdefault(file, []).append(row if has_row else None)
        start = len(os.path.join(root, ""))  # noqa: PTH118
        groups: dict[object, int] = {}
        for file in sorted(rows_of, key=Path.as_posix):
            try:
                cases = _chosen(self._cases.load(file), rows_of[file])
            except AgenArcError as error:
                problems.append(error)
                continue
            for case in cases:
                name = case.row_id or "case"
                group = ""
                if self._cases.mode.record and hasattr(session.config, "workerinput"):
                    tape = case.tape_path(recording=True)
                    group = (
                        f"@{groups.setdefault(tape.resolve() if tape else object(), len(groups))}"
                    )
                address = f"{file.as_posix()[start:]}::{name}{group}"
                yield CaseItem.from_parent(
                    session, name=name, nodeid=address, case=case, group=group
                )


def _files(path: Path, written: str, has_row: bool, problems: list[AgenArcError]) -> list[Path]:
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


def _chosen(cases: list[Case], rows: list[str | None]) -> list[Case]:
    """Picks the rows that were named, among which None stands for all."""
    names = dict.fromkeys(case.row_id or "case" for case in cases)
    for row in rows:
        if row is not None and row not in names:
            where = f"{cases[0].path}::{row}"
            raise AgenArcError(f"There is no case '{where}'.{did_you_mean(row, names)}")
    return cases if None in rows else [c for c in cases if (c.row_id or "case") in rows]
