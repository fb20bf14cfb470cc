"""Fails the cases whose tapes no model has answered as they stand, or not lately."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from agenarc._base.text import plural, with_short_paths
from agenarc.reports.results import CaseResult, Ending, Failure, PlayedTape
from agenarc.reports.takes import in_take

_DAY = 86400


@dataclass(frozen=True)
class StaleGate:
    """What `--fail-on-stale` and `--max-age` ask of a recorded tape. A script has no age."""

    fails_accepted: bool = False
    max_days: float | None = None

    def judged(self, case: CaseResult) -> CaseResult:
        """Gives the result, failed if any take's tape is stale. The clock must be the real one."""
        if not self.fails_accepted and self.max_days is None:
            return case
        case = case.model_copy(update={"trials": [*case.trials, "freshness"]})
        stale = [
            in_take(number, failure) if case.takes else failure
            for number, take in enumerate(case.all_takes, 1)
            for failure in (self._failures(take.tape) if take.tape else ())
        ]
        if not stale:
            return case
        return case.model_copy(
            update={
                "verdict": "error" if case.verdict == "error" else "failed",
                "evidence": case.evidence if case.failures else stale[0].actual,
                "failures": case.failures + stale,
                "ending": min(case.ending, Ending.STALE_TAPE, key=list(Ending).index),
                "only_scored_low": False,
                "failed_trial": "freshness" if case else case.failed_trial,
            }
        )

    def why_too_old(self, recorded_at: float | None) -> str | None:
        """Completes "The tape ...", if one that was recorded at this time is too old."""
        if self.max_days is None:
            return None
        if recorded_at is None:
            return "does not say when it was recorded"
        days = (time.time() - recorded_at) / _DAY
        if days < -1:  # more than two machines' clocks differ by
            return "is dated in the future, so its age is unknown"
        return f"was recorded {days:,.1f} days ago" if days > self.max_days else None

    def _failures(self, tape: PlayedTape) -> Iterator[Failure]:
        name = with_short_paths(tape.path)
        if self.fails_accepted and tape.accepted:
            changed = ", ".join(
                sorted({kind for mark in tape.accepted for kind in mark.split(", ")})
            )
            actual = f"{name} has {plural(len(tape.accepted), 'accepted turn')} ({changed})"
            yield Failure("no stale turn", actual, "Refresh them: agenarc lab record --stale")
        if tape.is_recorded and (age := self.why_too_old(tape.recorded_at)):
            expected = f"a tape recorded in the last {self.max_days:g} days"
            # A plain recording keeps the date of a tape whose answers are the same.
            advice = f"Renew it: agenarc lab record --stale --max-age {self.max_days:g}"
            yield Failure(expected, f"{name} {age}", advice)
