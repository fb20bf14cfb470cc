"""The pytest plugin that turns a lab's tests into check results."""

import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, RunFailed
from agenarc.lab.checks import CheckFailed, Evidence, LabRun
from agenarc.lab.slips import LearnersCode
from agenarc.reports import CheckResult, Failure, Verdict

NOT_RUN = "it was deselected, or the run stopped before it"
_LONGEST_SLIP = 600


@dataclass
class _CheckUnderWay:
    """What is known of a check as it goes through pytest's set-up, call and tear-down."""

    evidence: Evidence = field(default_factory=Evidence)
    error: BaseException | None = None
    seconds: float = 0


@dataclass(eq=False)
class Grader:
    run: LabRun
    on_check: Callable[[CheckResult], None]
    lab_stage: object
    skip_all: str | None
    _current: _CheckUnderWay = field(default_factory=_CheckUnderWay)
    _waiting: list[pytest.Function] = field(default_factory=list)
    _explained: dict[BaseException, list[str]] = field(default_factory=dict)

    @pytest.fixture(scope="session")
    def lab(self) -> LabRun:
        return self.run

    @pytest.fixture(scope="session")
    def stage(self) -> object:
        if self.lab_stage is None:
            problem = "For an assembly, the `stage` fixture needs `processes: true` in lab.yaml."
            raise AgenArcError(problem)
        return self.lab_stage

    @pytest.fixture
    def evidence(self) -> Evidence:
        return self._current.evidence

    def pytest_itemcollected(self, item: pytest.Function) -> None:
        self._waiting.append(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Spares pytest its own account of a failure, which searches every module and is unused."""
        session.config.option.tbstyle = "native"

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        """Counts a check that never ran as skipped, so that the others cannot earn the code."""
        if exitstatus != pytest.ExitCode.INTERRUPTED:
            for item in list(self._waiting):
                self._current = _CheckUnderWay(error=pytest.skip.Exception(NOT_RUN))
                self._report(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self.skip_all:
            pytest.skip(self.skip_all)

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._current.seconds += call.duration
        if call.excinfo and self._current.error is None:
            self._current.error = call.excinfo.value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Function, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        self._current = _CheckUnderWay()
        outcome = yield
        if nextitem is None:
            self._audit_ledger()
        self._report(item)
        return outcome

    def _report(self, item: pytest.Function) -> None:
        self._waiting = [other for other in self._waiting if other is not item]
        check = self._grade(item)
        self.run.result.checks.append(check)
        self.on_check(check)

    def _slips(self, error: BaseException | None) -> list[str]:
        """Lists what the learner's files may have done to cause a check's error."""
        seen: list[str] = getattr(self.lab_stage, "take_slips", list)()
        if error is None or isinstance(error, pytest.skip.Exception):
            return []
        if not isinstance(self.run.subject, Path):
            code = LearnersCode.around(self.run.build, self.run.folder)
            seen = [*code.slips_in_source(), *filter(None, [code.slip_behind(error)]), *seen]
        # A fixture fails once, and gives that same error to each check that uses it.
        return self._explained.setdefault(error, list(dict.fromkeys(seen)))

    def _audit_ledger(self) -> None:
        """Fails a lab that left its tape, even if none of its checks looked."""
        ledger = self.run.player.ledger
        verdicts = {check.verdict for check in self.run.result.checks}
        if len(self._waiting) > 1:  # others than this one, which will never run
            verdicts.add("skipped")
        if isinstance(self._current.error, pytest.skip.Exception):
            verdicts.add("skipped")
        elif self._current.error is not None:
            verdicts.add("failed")
        # A skipped check leaves its turns unused, and has already cost the pass code.
        has_left = ledger.faults if "skipped" in verdicts else not ledger.clean
        if has_left and not verdicts & {"failed", "error"}:
            self._current.error = CheckFailed("a clean ledger", ledger.report())

    def _grade(self, item: pytest.Function) -> CheckResult:
        current, secrets = self._current, self.run.secrets
        name = item.name.removeprefix("test_")
        title = (item.function.__doc__ or name.replace("_", " ")).strip().splitlines()[0]
        variant = f" ({item.callspec.id})" if hasattr(item, "callspec") else ""
        evidence = "; ".join(current.evidence.shown)
        verdict: Verdict = "passed"
        failure, slips = None, self._slips(current.error)
        if isinstance(current.error, pytest.skip.Exception):
            verdict, evidence = "skipped", str(current.error)
        elif current.error is not None:
            verdict, failure = _explain(current.error, secrets)
            evidence = failure.actual
            if slips:
                causes = [*(secrets.shorten(slip, _LONGEST_SLIP) for slip in slips), failure.cause]
                failure = replace(failure, cause="\n".join(filter(None, causes)))
        elif not evidence:
            verdict = "error"
            failure = Failure("evidence", "none", "The check never called its `evidence` fixture.")
        return CheckResult(
            id=f"{self.run.result.id}/{name}",
            title=title.rstrip(".") + variant,
            verdict=verdict,
            evidence=secrets.text(evidence),
            stable_evidence="; ".join(current.evidence.stable),
            failures=[failure] if failure else [],
            seconds=current.seconds,
        )


def _explain(error: BaseException, secrets: Secrets) -> tuple[Verdict, Failure]:
    verdict: Verdict = "failed"
    if isinstance(error, CheckFailed):
        parts = [error.expected, error.actual, error.cause]
    elif isinstance(error, RunFailed | AssertionError | pytest.fail.Exception):
        parts = ["the check to hold", str(error) or type(error).__name__, ""]
    else:
        verdict, advice = "error", "The check itself crashed. Add --traceback to see where."
        parts = ["the check to run", f"{type(error).__name__}: {error}", advice]
    trace = "".join(traceback.format_exception(error))
    return verdict, Failure(parts[0], parts[1], parts[2], trace).mapped(secrets.text)
