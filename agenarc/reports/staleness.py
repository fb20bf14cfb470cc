"""Fails the cases whose tapes no model has answered as they stand, or not lately."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from agenarc._base.text import plural, with_short_paths
from agenarc.reports.results import CaseResult, Ending, Failure, PlayedTape

_DAY = 86400


@dataclass(frozen=True)
class StaleGate:
    """What `--fail-on-stale` and `--max-age` ask of a recorded tape. A script has no age."""

    fails_accepted: bool = False
    max_days: float | None = None

    def judged(self, case: CaseResult) -> CaseResult:
        """Gives the result, failed if its tape is stale. The clock must be the real one."""
        if not (stale := list(self._failures(case.tape)) if case.tape else []):
            return case
        return case.model_copy(
            update={
                "verdict": "error" if case.verdict == "error" else "failed",
                "evidence": case.evidence if case.failures else stale[0].actual,
                "failures": case.failures + stale,
                "ending": min(case.ending, Ending.STALE_TAPE, key=list(Ending).index),
                "only_scored_low": False,
            }
        )

    def _failures(self, tape: PlayedTape) -> Iterator[Failure]:
        name = with_short_paths(tape.path)
        if self.fails_accepted and tape.accepted:
            changed = ", ".join(
                sorted({kind for mark in tape.accepted for kind in mark.split(", ")})
            )
            actual = f"{name} has {plural(len(tape.accepted), 'accepted turn')} ({changed})"
            yield Failure("no stale turn", actual, "Refresh them: agenarc lab record --stale")
        if self.max_days is not None and tape.is_recorded and (age := self._too_old(tape)):
            expected = f"a tape recorded in the last {self.max_days:g} days"
            # A plain recording keeps the date of a tape whose answers are the same.
            advice = f"Renew it: agenarc lab record --stale --max-age {self.max_days:g}"
            yield Failure(expected, f"{name} {age}", advice)

    def _too_old(self, tape: PlayedTape) -> str | None:
        if tape.recorded_at is None:
            return "does not say when it was recorded"
        days = (time.time() - tape.recorded_at) / _DAY
        if days < -1:  # more than two machines' clocks differ by
            return "is dated in the future, so its age is unknown"
        is_old = self.max_days is not None and days > self.max_days
        return f"was recorded {days:,.1f} days ago" if is_old else None
