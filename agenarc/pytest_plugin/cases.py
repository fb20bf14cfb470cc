"""Cases as pytest items."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from agenarc.cases import Case, CaseMode, CaseRunner, load_cases
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin.finding import CASE_SESSION, is_case_file, misnamed_error
from agenarc.reports import CaseResult, failure_lines


class CaseSession:
    """What the cases of one pytest run share."""

    def __init__(self, config: pytest.Config, mode: CaseMode, runner: CaseRunner) -> None:
        self._config, self.mode, self.runner = config, mode, runner
        config.pluginmanager.register(self, CASE_SESSION)

    @classmethod
    def of(cls, config: pytest.Config) -> "CaseSession":
        """Gives the run's session. Unless one was made before, its mode is that of the options."""
        if isinstance(session := config.pluginmanager.get_plugin(CASE_SESSION), cls):
            return session
        option = config.getoption
        mode = CaseMode(
            sweep=option("case_sweep"),
            cell=option("case_cell"),
            audit=option("case_audit"),
            mutant=option("case_mutant"),
            repeat=option("case_repeat"),
            record=option("case_record") or option("tape_record"),
            provider=option("case_provider"),
            proves=option("tape_prove"),
            keep_failures=option("tape_keep_failures"),
            take=option("case_take"),
            takes=option("case_takes"),
            judge=option("case_judge"),
        )
        config.add_cleanup((runner := CaseRunner()).close)
        return cls(config, mode, runner)

    def run(self, item: "CaseItem") -> CaseResult:
        mode = self.mode
        if mode.record or mode.provider:
            from agenarc.pytest_plugin.tapes import is_first_to_use

            tape = item.case.tape_path(recording=True) if mode.record else None
            if not (tape and is_first_to_use(tape, self._config)):
                mode = replace(mode, record=None, provider=None, refreshes=False)
        return self.runner.run(item.case, mode, item.case_id)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call" and item.result is not None:
            # Attributes of a report reach xdist's controller.
            report.tape_notes = item.result.notes
            drifts = (diff for f in item.result.failures if f.is_drift for diff in f.diffs)
            report.tape_drift = {diff.change: str(diff) for diff in drifts}
            report.tapes_used = [str(tape.resolve()) for tape in item.case.tapes()]
            report.tape_folder = None
            item.result = None
        return report


def cases_in(path: Path) -> list[Case]:
    """Reads a file's cases, or raises AgenArcError if it is misnamed or wrong."""
    if not is_case_file(path.name):
        raise misnamed_error(path)
    return load_cases(path)


class CaseCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        mode, variants = CaseSession.of(self.config).mode, self.config.getoption("case_variant")
        try:
            for case in (cases := cases_in(self.path)):
                if not variants or case.variant in variants:
                    mode.require_tape(case)
        except AgenArcError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            yield CaseItem.from_parent(self, name=case.name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, group: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.group = group
        """The end of its id, by which xdist gives the cases that share a tape to one worker."""
        self.result: CaseResult | None = None
        if self.config.option.keyword:
            self.extra_keyword_matches.update([self.case_id, case.title or ""])

    @property
    def case_id(self) -> str:
        """The id of its result."""
        return self.case.address_in(self.nodeid.removesuffix(f"::{self.name}{self.group}"))

    def runtest(self) -> None:
        self.result = CaseSession.of(self.config).run(self)
        if failures := self.result.failures:
            lines = (line for failure in failures for line in failure_lines(failure, True))
            pytest.fail("\n".join(lines), pytrace=False)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        is_verdict = isinstance(excinfo.value, pytest.fail.Exception)
        return str(excinfo.value) if is_verdict else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        # If the id ended with this heading, `pytest -v` would show its dots as `::`.
        return self.path, 0, f"case {self.nodeid}"
