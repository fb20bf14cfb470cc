"""Cases as pytest items."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from agenarc.cases import Case, CaseMode, CaseRunner, load_cases
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin.finding import is_case_file, misnamed_error
from agenarc.reports import CaseResult, failure_lines

_PLUGIN_NAME = "agenarc-case-run"


class CaseSession:
    """What the cases of one pytest run share."""

    def __init__(self, config: pytest.Config, mode: CaseMode) -> None:
        self._config, self.mode = config, mode
        self.runner = CaseRunner()
        config.add_cleanup(self.runner.close)
        config.pluginmanager.register(self, _PLUGIN_NAME)

    @classmethod
    def of(cls, config: pytest.Config) -> "CaseSession":
        """Gives the run's session. Unless one was made before, its mode is that of the options."""
        if isinstance(session := config.pluginmanager.get_plugin(_PLUGIN_NAME), cls):
            return session
        option = config.getoption
        mode = CaseMode(
            sweep=option("case_sweep"),
            cell=option("case_cell"),
            repeat=option("case_repeat"),
            record=option("case_record") or option("tape_record"),
            provider=option("case_provider"),
            proves=option("tape_prove"),
            keep_failures=option("tape_keep_failures"),
        )
        return cls(config, mode)

    def load(self, path: Path) -> list[Case]:
        """Reads a file's cases, or raises AgenArcError if one of them could not run."""
        if not is_case_file(path.name):
            raise misnamed_error(path)
        cases = load_cases(path)
        for case in cases:
            self.mode.require_tape(case)
        return cases

    def run(self, item: "CaseItem") -> CaseResult:
        mode = self.mode
        if mode.record or mode.provider:
            from agenarc.pytest_plugin.tapes import is_first_to_use

            tape = item.case.tape_path(recording=True) if mode.record else None
            if tape and is_first_to_use(tape, self._config):
                mode = replace(mode, sweep=False, cell=None, repeat=0)
            else:
                mode = replace(mode, record=None, provider=None, refreshes=False)
        address = item.nodeid.removesuffix(item.group)
        case_id = address if item.case.row_id else address.rpartition("::")[0]
        return self.runner.run(item.case, mode, case_id)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call" and item.result is not None:
            # Attributes of a report reach xdist's controller.
            report.tape_notes = item.result.notes
            drifts = (diff for f in item.result.failures if f.is_drift for diff in f.diffs)
            report.tape_drift = {diff.change: str(diff) for diff in drifts}
            tape = item.case.tape_path()
            report.tapes_used, report.tape_folder = [str(tape.resolve())] if tape else [], None
            item.result = None
        return report


class CaseCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = CaseSession.of(self.config).load(self.path)
        except AgenArcError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            yield CaseItem.from_parent(self, name=case.row_id or "case", case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, group: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.group = group
        """The end of its id, by which xdist gives the cases that share a tape to one worker."""
        self.result: CaseResult | None = None

    def runtest(self) -> None:
        self.result = CaseSession.of(self.config).run(self)
        if failures := self.result.failures:
            lines = (line for failure in failures for line in failure_lines(failure, True))
            pytest.fail("\n".join(lines), pytrace=False)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        is_verdict = isinstance(excinfo.value, pytest.fail.Exception)
        return str(excinfo.value) if is_verdict else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid
