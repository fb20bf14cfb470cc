"""Cases as pytest items."""

import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from agenarc.cases import Case, CaseMode, Pool, evaluate, first_job, load_cases
from agenarc.errors import AgenArcError, FileError
from agenarc.reports import CheckResult, check_to_text, failure_lines


class _Cases:
    """What the cases of one pytest run share."""

    def __init__(self, config: pytest.Config) -> None:
        option = config.getoption
        self.pool = Pool()
        self.mode = CaseMode(
            sweep=option("case_sweep"),
            cell=option("case_cell"),
            repeat=option("case_repeat"),
            record=option("case_record") or option("tape_record", None),
            provider=option("case_provider"),
        )
        self.recorded: set[Path | None] = {None}
        self._following: pytest.Item | None = None
        self._runs_ahead = option("case_ahead") and not self.mode.record
        config.add_cleanup(self.pool.close)
        if self._runs_ahead:
            self.pool.warm_up()

    @classmethod
    def of(cls, config: pytest.Config) -> "_Cases":
        if not config.pluginmanager.has_plugin("agenarc-case-run"):
            config.pluginmanager.register(cls(config), "agenarc-case-run")
        return config.pluginmanager.get_plugin("agenarc-case-run")  # type: ignore[return-value]

    def mode_for(self, case: Case) -> CaseMode:
        """Of the cases that share a tape, the first records it and the others play it."""
        if not self.mode.record or (tape := case.tape_path(recording=True)) in self.recorded:
            return replace(self.mode, record=None, provider=None)
        self.recorded.add(tape)
        return CaseMode(record=self.mode.record, provider=self.mode.provider)

    def start_next(self) -> None:
        """The worker need not stand idle while pytest reports one case and sets up the next."""
        if self._runs_ahead and isinstance(self._following, CaseItem):
            self.pool.start(first_job(self._following.case, self.mode))

    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._following = nextitem

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call" and item.result:
            # Attributes of a report reach xdist's controller.
            report.case_result = check_to_text(item.result)
            report.case_order = [item.path.as_posix(), item.position]
            report.tape_notes = item.result.case.notes if item.result.case else []
            tape = item.case.tape_path()
            report.tapes_used, report.tape_folder = [str(tape.resolve())] if tape else [], None
            item.result = None
        return report


class CaseCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        mode = _Cases.of(self.config).mode
        try:
            cases = load_cases(self.path)
            for case in cases:
                _check_tape(case, mode)
        except AgenArcError as error:
            raise self.CollectError(str(error)) from None
        for position, case in enumerate(cases):
            yield CaseItem.from_parent(
                self, name=case.row_id or "case", case=case, position=position
            )


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, position: int, **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.position = position
        self.result: CheckResult | None = None

    def runtest(self) -> None:
        cases, start = _Cases.of(self.config), time.perf_counter()
        case_id = self.nodeid if self.case.row_id else self.nodeid.rpartition("::")[0]
        result = evaluate(self.case, case_id, cases.mode_for(self.case), cases.pool)
        self.result = replace(result, seconds=time.perf_counter() - start)
        cases.start_next()
        if result.failure:
            pytest.fail(
                "\n".join(line for f in result.failures for line in failure_lines(f, True)),
                pytrace=False,
            )

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        is_verdict = isinstance(excinfo.value, pytest.fail.Exception)
        return str(excinfo.value) if is_verdict else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid


def _check_tape(case: Case, mode: CaseMode) -> None:
    spec, tape = case.spec, case.tape_path()
    if mode.record and tape:
        has_rubric = any(expect.rubric for expect in spec.expects)
        if (spec.target.service or has_rubric) and not mode.provider:
            raise FileError(case.path, "a service or a rubric needs --provider NAME to record.")
    elif tape and spec.tape and not tape.exists():
        advice = f"Write it, or run: agenarc lab record {case.path.name}"
        raise FileError(case.path, f"tape: there is no {tape}. {advice}")
