"""The one result object that every report renders."""

import base64
import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, EXIT_PASSED

Verdict = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True)
class Failure:
    expected: str
    actual: str
    cause: str = ""
    traceback: str = field(default="", compare=False)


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
class RunResult:
    labs: list[LabResult]
    strict: bool = False
    """No check may be skipped."""
    excuses_unmet: bool = False
    """A lab whose requirement is missing does not stop the others from passing."""

    @property
    def checks(self) -> list[CheckResult]:
        return [check for lab in self.labs for check in lab.checks]

    @property
    def verdict(self) -> Verdict:
        skipped = self.strict and any(check.verdict == "skipped" for check in self.checks)
        unmet = not self.excuses_unmet and any(lab.unmet for lab in self.labs)
        verdict = overall(self.checks)
        return "skipped" if verdict == "passed" and (skipped or unmet) else verdict

    @property
    def exit_code(self) -> int:
        return {"passed": EXIT_PASSED, "skipped": EXIT_COULD_NOT_RUN}.get(self.verdict, EXIT_FAILED)
