"""Cases as pytest items."""

import json
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from agenarc.cases import Case, CaseMode, CaseRunner, load_cases
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin.tapes import is_first_to_use
from agenarc.reports import CaseResult, failure_lines

_PLUGIN_NAME = "agenarc-case-run"


class _CaseSession:
    """What the cases of one pytest run share."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, option = config, config.getoption
        self._runner = CaseRunner()
        config.add_cleanup(self._runner.close)
        self.mode = CaseMode(
            sweep=option("case_sweep"),
            cell=option("case_cell"),
            repeat=option("case_repeat"),
            record=option("case_record") or option("tape_record"),
            provider=option("case_provider"),
        )
        if sealed_mode := option("case_mode"):
            self.mode = CaseMode(**json.loads(sealed_mode))
        # Only in a sealed run can no plugin skip the next case, and no option stop the run early.
        self._runs_ahead = sealed_mode and not self.mode.record
        self._following: pytest.Item | None = None
        if self._runs_ahead:
            self._runner.warm_up()

    @classmethod
    def of(cls, config: pytest.Config) -> "_CaseSession":
        if not config.pluginmanager.has_plugin(_PLUGIN_NAME):
            config.pluginmanager.register(cls(config), _PLUGIN_NAME)
        return config.pluginmanager.get_plugin(_PLUGIN_NAME)  # type: ignore[return-value]

    def run(self, case: Case, case_id: str) -> CaseResult:
        tape = case.tape_path(recording=True) if self.mode.record else None
        if tape and is_first_to_use(tape, self._config):
            mode = CaseMode(record=self.mode.record, provider=self.mode.provider)
        else:
            mode = replace(self.mode, record=None, provider=None)
        result = self._runner.run(case, mode, case_id)
        # The worker need not stand idle while pytest reports this case and sets up the next.
        if self._runs_ahead and isinstance(self._following, CaseItem):
            self._runner.start_early(self._following.case, mode)
        return result

    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._following = nextitem

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call" and item.result is not None:
            # Attributes of a report reach xdist's controller.
            report.case_result = item.result.to_message()
            report.case_order = [item.path.as_posix(), item.position]
            report.tape_notes = item.result.notes
            tape = item.case.tape_path()
            report.tapes_used, report.tape_folder = [str(tape.resolve())] if tape else [], None
            item.result = None
        return report


class CaseCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        mode = _CaseSession.of(self.config).mode
        try:
            cases = load_cases(self.path)
            for case in cases:
                mode.require_tape(case)
        except AgenArcError as error:
            raise self.CollectError(str(error)) from None
        for position, case in enumerate(cases):
            name = case.row_id or "case"
            yield CaseItem.from_parent(self, name=name, case=case, position=position)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, position: int, **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.position = position
        self.result: CaseResult | None = None

    def runtest(self) -> None:
        case_id = self.nodeid if self.case.row_id else self.nodeid.rpartition("::")[0]
        self.result = _CaseSession.of(self.config).run(self.case, case_id)
        if failures := self.result.failures:
            lines = (line for failure in failures for line in failure_lines(failure, True))
            pytest.fail("\n".join(lines), pytrace=False)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        is_verdict = isinstance(excinfo.value, pytest.fail.Exception)
        return str(excinfo.value) if is_verdict else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid
