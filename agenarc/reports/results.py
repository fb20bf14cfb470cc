"""The one result object that every report renders."""

import base64
import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, EXIT_PASSED

Verdict = Literal["passed", "failed", "error", "skipped"]
Survival = Literal["recovered", "failed cleanly", "left the tape", "broken"]


@dataclass(frozen=True)
class Failure:
    expected: str
    actual: str
    cause: str = ""
    traceback: str = field(default="", compare=False)


class Line(NamedTuple):
    """One entry of a transcript."""

    role: str
    text: str


class Cell(NamedTuple):
    """How a case took one fault of a sweep."""

    site: str
    fault: str
    outcome: Survival
    reason: str
    command: str


@dataclass(frozen=True)
class CaseDetail:
    """What a case shows beyond a lab's check."""

    calls: int = 0
    tokens: int = 0
    transcript: list[Line] = field(default_factory=list)
    more_failures: list[Failure] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model_graded: bool = False
    cannot_run: bool = False
    only_scored_low: bool = False
    """It ran to its end on its tape, and just missed an expectation."""


@dataclass(frozen=True)
class CheckResult:
    id: str
    title: str
    verdict: Verdict
    evidence: str
    """What was seen; for a skipped check, why it did not run."""
    stable_evidence: str = ""
    """The part of the evidence that is the same on every run."""
    failure: Failure | None = None
    seconds: float = 0
    case: CaseDetail | None = None

    @property
    def detail(self) -> CaseDetail:
        return self.case or CaseDetail()

    @property
    def failures(self) -> list[Failure]:
        return [self.failure, *self.detail.more_failures] if self.failure else []


def check_to_text(check: CheckResult) -> str:
    """For the way from an xdist worker to its controller."""
    return json.dumps(check, default=vars)


def check_from_text(text: str) -> CheckResult:
    data: dict[str, Any] = json.loads(text)
    case = CaseDetail(**data["case"])
    case = replace(
        case,
        transcript=[Line(*line) for line in case.transcript],
        cells=[Cell(*cell) for cell in case.cells],
        more_failures=[Failure(**failure) for failure in data["case"]["more_failures"]],
    )
    data |= {"case": case, "failure": data["failure"] and Failure(**data["failure"])}
    return CheckResult(**data)


def overall(checks: list[CheckResult]) -> Verdict:
    """Passed needs a check that ran, and none that went wrong."""
    verdicts = {check.verdict for check in checks}
    worst_first: tuple[Verdict, ...] = ("failed", "error", "passed")
    return next((verdict for verdict in worst_first if verdict in verdicts), "skipped")


def tally(checks: list[CheckResult]) -> str:
    counts = Counter(check.verdict for check in checks)
    return ", ".join(
        f"{counts[verdict]} {verdict}"
        for verdict in ("passed", "failed", "error", "skipped")
        if counts[verdict]
    )


@dataclass(frozen=True)
class LabResult:
    id: str
    title: str
    possible_xp: int
    checks: list[CheckResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a reader should know even of a passing run."""
    unmet: list[str] = field(default_factory=list)
    """The requirements, such as a database server, for want of which checks were skipped."""

    @property
    def complete(self) -> bool:
        return {check.verdict for check in self.checks} == {"passed"}

    @property
    def xp(self) -> int:
        return self.possible_xp if self.complete else 0

    @property
    def pass_code(self) -> str | None:
        if not self.complete:
            return None
        proof = json.dumps([[check.id, check.stable_evidence] for check in self.checks])
        code = base64.b32encode(hashlib.sha256(proof.encode()).digest()).decode()
        return f"{self.id.upper()}-{code[:4]}-{code[4:8]}"


@dataclass(frozen=True)
class BaselineComparison:
    """A run against an earlier report. Its lists hold the ids of checks."""

    broke: list[str]
    fixed: list[str]
    new: list[str]
    gone: list[str]
    tokens: dict[str, tuple[int, int]]
    """Before and after, for each case that both have."""

    @property
    def token_changes(self) -> list[tuple[str, int, int]]:
        """The largest first."""
        changed = [(name, old, new) for name, (old, new) in self.tokens.items() if old != new]
        return sorted(changed, key=lambda change: -abs(change[2] - change[1]))

    @property
    def summary(self) -> str:
        before, after = (sum(pair[side] for pair in self.tokens.values()) for side in (0, 1))
        percent = f" ({(after - before) / before:+.1%})" if before and before != after else ""
        return (
            f"{len(self.broke)} broke, {len(self.fixed)} fixed, {len(self.new)} new, "
            f"{len(self.gone)} not run. "
            f"Tokens of the cases in both: {before:,} -> {after:,}{percent}."
        )


@dataclass(frozen=True)
class SuiteResult:
    labs: list[LabResult]
    strict: bool = False
    """No check may be skipped."""
    excuses_unmet: bool = False
    """A lab whose requirement is missing does not stop the others from passing."""
    cases: list[CheckResult] = field(default_factory=list)
    min_score: float | None = None
    """From this score up, cases that only missed an expectation do not fail the run."""
    comparison: BaselineComparison | None = None

    @property
    def checks(self) -> list[CheckResult]:
        return [check for lab in self.labs for check in lab.checks] + self.cases

    @property
    def score(self) -> float | None:
        return pass_rate(self.cases) if self.cases else None

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for case in self.cases for note in case.detail.notes))

    @property
    def verdict(self) -> Verdict:
        skipped = self.strict and any(check.verdict == "skipped" for check in self.checks)
        unmet = not self.excuses_unmet and any(lab.unmet for lab in self.labs)
        is_enough = self.min_score is not None and (self.score or 0) >= self.min_score
        verdict = overall([c for c in self.checks if not (is_enough and c.detail.only_scored_low)])
        return "skipped" if verdict == "passed" and (skipped or unmet) else verdict

    @property
    def exit_code(self) -> int:
        if any(case.detail.cannot_run for case in self.cases):
            return EXIT_COULD_NOT_RUN
        return {"passed": EXIT_PASSED, "skipped": EXIT_COULD_NOT_RUN}.get(self.verdict, EXIT_FAILED)


def pass_rate(checks: list[CheckResult]) -> float:
    return sum(check.verdict == "passed" for check in checks) / len(checks)
