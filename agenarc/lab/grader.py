"""The pytest plugin that turns a lab's tests into check results."""

import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

import pytest

from agenarc._base.secrets import Secrets, environment_secrets
from agenarc.errors import AgenArcError, RunFailed
from agenarc.lab.checks import CheckFailed, Evidence, LabRun
from agenarc.lab.components import passwords
from agenarc.reports import CheckResult, Failure, Verdict


@dataclass
class _Attempt:
    """One check, through pytest's set-up, call and tear-down."""

    evidence: Evidence = field(default_factory=Evidence)
    error: BaseException | None = None
    seconds: float = 0


class Grader:
    def __init__(
        self,
        run: LabRun,
        on_check: Callable[[CheckResult], None],
        stage: object = None,
        skip_all: str | None = None,
    ) -> None:
        self.collection_errors: list[str] = []
        self._run = run
        self._result = run.result
        self._stage = stage
        self._skip_all = skip_all
        self._on_check = on_check
        self._attempt = _Attempt()

    @pytest.fixture(scope="session")
    def lab(self) -> LabRun:
        return self._run

    @pytest.fixture(scope="session")
    def stage(self) -> object:
        if self._stage is None:
            raise AgenArcError(
                "For an assembly, the `stage` fixture needs `processes: true` in lab.yaml."
            )
        return self._stage

    @pytest.fixture
    def evidence(self) -> Evidence:
        return self._attempt.evidence

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collection_errors.append(report.longreprtext.splitlines()[-1].lstrip("E "))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self._skip_all:
            pytest.skip(self._skip_all)

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._attempt.seconds += call.duration
        if call.excinfo and self._attempt.error is None:
            self._attempt.error = call.excinfo.value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Function, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        self._attempt = _Attempt()
        outcome = yield
        if nextitem is None:
            self._audit_ledger()
        check = self._grade(item)
        self._result.checks.append(check)
        self._on_check(check)
        return outcome

    def _audit_ledger(self) -> None:
        """A lab that left its tape fails, even if none of its checks looked."""
        ledger = self._run.player.ledger
        verdicts = {check.verdict for check in self._result.checks}
        if isinstance(self._attempt.error, pytest.skip.Exception):
            verdicts.add("skipped")
        elif self._attempt.error is not None:
            verdicts.add("failed")
        # A skipped check leaves its turns unused, and has already cost the pass code.
        has_left = ledger.faults if "skipped" in verdicts else not ledger.clean
        if has_left and not verdicts & {"failed", "error"}:
            self._attempt.error = CheckFailed("a clean ledger", ledger.report())

    def _grade(self, item: pytest.Function) -> CheckResult:
        attempt, redactor = self._attempt, Secrets([*environment_secrets(), *passwords()])
        name = item.name.removeprefix("test_")
        title = (item.function.__doc__ or name.replace("_", " ")).strip().splitlines()[0]
        variant = f" ({item.callspec.id})" if hasattr(item, "callspec") else ""
        evidence = "; ".join(attempt.evidence.shown)
        verdict: Verdict = "passed"
        failure = None
        if isinstance(attempt.error, pytest.skip.Exception):
            verdict, evidence = "skipped", str(attempt.error)
        elif attempt.error is not None:
            verdict, failure = _explain(attempt.error, redactor)
            evidence = failure.actual
        elif not evidence:
            verdict = "error"
            failure = Failure("evidence", "none", "The check never called its `evidence` fixture.")
        return CheckResult(
            id=f"{self._result.id}/{name}",
            title=title.rstrip(".") + variant,
            verdict=verdict,
            evidence=redactor.text(evidence),
            stable_evidence="; ".join(attempt.evidence.stable),
            failure=failure,
            seconds=attempt.seconds,
        )


def _explain(error: BaseException, redactor: Secrets) -> tuple[Verdict, Failure]:
    verdict: Verdict = "failed"
    if isinstance(error, CheckFailed):
        parts = [error.expected, error.actual, error.cause]
    elif isinstance(error, RunFailed | AssertionError | pytest.fail.Exception):
        parts = ["the check to hold", str(error) or type(error).__name__, ""]
    else:
        verdict = "error"
        parts = [
            "the check to run",
            f"{type(error).__name__}: {error}",
            "The check itself crashed. Add --traceback to see where.",
        ]
    trace = "".join(traceback.format_exception(error))
    return verdict, Failure(*map(redactor.text, [*parts, trace]))
