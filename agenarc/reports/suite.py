"""The result of a run. It gives the JSON report and its schema, and every report renders it."""

# mypy: disable-error-code="prop-decorator"

from collections.abc import Iterator
from statistics import fmean
from typing import Annotated

from pydantic import computed_field

from agenarc._base.text import plural
from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, EXIT_PASSED
from agenarc.reports.comparison import Comparison
from agenarc.reports.results import (
    UNPUBLISHED,
    CaseResult,
    CheckResult,
    Ending,
    Judged,
    LabResult,
    Verdict,
    overall,
)
from agenarc.reports.statistics import Stats

_MOST_NAMED = 3
_ROUNDING = 1e-12  # a mean of shares may fall short of the mark that it equals


class SuiteResult(Judged):
    """Everything that one command ran: labs, cases or both."""

    labs: list[LabResult] = []
    baseline: Comparison | None = None
    shard: str | None = None
    """`I/N`, if the cases are only that part of their suite. `score` is then the shard's own."""
    selection: str | None = None
    """The options that chose these cases, such as `--tag billing`, if any did."""
    suite_score: float | None = None
    """The score of all the shards, if this one had to run the others to judge `--min-score`."""
    unused_tapes: list[str] | None = None
    """The tapes in the folders of the run that nothing uses, if there are any."""
    cases: Annotated[list[CaseResult], UNPUBLISHED] = []
    strict: Annotated[bool, UNPUBLISHED] = False
    """No check may be skipped."""
    excuses_unmet: Annotated[bool, UNPUBLISHED] = False
    """A lab whose requirement is missing does not stop the others from passing."""
    min_score: Annotated[float | None, UNPUBLISHED] = None
    """From this score up, cases that only missed an expectation do not fail the run."""

    @computed_field
    @property
    def verdict(self) -> Verdict:
        verdict = overall([*self._lab_checks, *self.unexcused])
        if verdict == "skipped" and not self.labs and (self.cases or self.shard):
            return "passed"  # every case is excused, or the shard is empty
        if verdict == "passed" and self.min_score is not None and not self.is_score_enough:
            return "failed"  # its cases passed by their `min_pass`, with takes that did not
        return "skipped" if verdict == "passed" and self._reasons_to_skip else verdict

    @computed_field
    @property
    def reasons(self) -> list[str]:
        """Why it did not pass, in sentences. There are none if it did."""
        if self.verdict == "passed":
            return []
        reasons = [*self._reasons_in_labs, *self._reasons_in_cases, *self._reasons_to_skip]
        return reasons or ["No check ran."]

    @property
    def is_score_enough(self) -> bool:
        """Whether `min_score` is met: by the suite if its score is known, else by these cases."""
        score = self.score if self.suite_score is None else self.suite_score
        return self.min_score is not None and (score is None or score + _ROUNDING >= self.min_score)

    @property
    def unexcused(self) -> list[CaseResult]:
        """The cases that count towards the verdict."""
        is_enough = self.is_score_enough
        return [case for case in self.cases if not (is_enough and case.only_scored_low)]

    @property
    def _lab_checks(self) -> list[CheckResult]:
        return [check for lab in self.labs for check in lab.checks]

    @property
    def _reasons_in_labs(self) -> Iterator[str]:
        for lab in self.labs:
            if red := [check for check in lab.checks if check.verdict in ("failed", "error")]:
                yield f"In lab {lab.id}, {plural(len(red), 'check')} did not pass."

    @property
    def _reasons_in_cases(self) -> Iterator[str]:
        by_kind: dict[str, list[str]] = {}
        for case in self.cases:
            if not case and not (case.only_scored_low and self.min_score is not None):
                by_kind.setdefault(case.how_it_failed, []).append(case.id)
        if self.min_score is not None and not self.is_score_enough:
            score = self.score if self.suite_score is None else self.suite_score
            whose = "The score" if self.suite_score is None else "The whole suite's score"
            rounded_down = int((score or 0) * 10_000 + 1e-9) / 10_000
            yield f"{whose}, {rounded_down:g}, is below --min-score {self.min_score}."
        no_excuse = "" if self.min_score is None else ", which no score makes up for"
        for kind, ids in by_kind.items():
            names = ", ".join(ids[:_MOST_NAMED]) + ", ..." * (len(ids) > _MOST_NAMED)
            yield f"{plural(len(ids), 'case')} {kind}{no_excuse}: {names}"

    @property
    def _reasons_to_skip(self) -> list[str]:
        unmet = [] if self.excuses_unmet else [lab for lab in self.labs if lab.unmet]
        reasons = [f"Lab {lab.id} could not run in full: {'; '.join(lab.unmet)}." for lab in unmet]
        if skipped := self.strict and sum(c.verdict == "skipped" for c in self._lab_checks):
            reasons.append(f"--strict allows no skip, and it skipped {plural(skipped, 'check')}.")
        swept = [case for case in self.cases if "sweep" in case.trials]
        if swept and not self.shard and all(case and not case.sweep for case in swept):
            reasons.append("Nothing was swept: no case has a call that a fault could strike.")
        return reasons

    @computed_field
    @property
    def score(self) -> float | None:
        """The mean over the cases of the share of their takes that passed."""
        return fmean([case.share for case in self.cases]) if self.cases else None

    @computed_field
    @property
    def stats(self) -> Stats | None:
        """The score with its interval, overall and in parts. It is worked out on each use."""
        return Stats.of_run(self.cases) if self.cases else None

    @computed_field
    @property
    def checks(self) -> list[CaseResult | CheckResult]:
        """The labs' checks, then the cases."""
        return [*self._lab_checks, *self.cases]

    @computed_field
    @property
    def notes(self) -> list[str]:
        """What a reader should know of the cases, even if they passed."""
        return list(dict.fromkeys(note for case in self.cases for note in case.notes))

    @property
    def exit_code(self) -> int:
        """0 if it passed, 1 if it ran and did not pass, and 2 if something could not run."""
        if any(case.ending is Ending.CANNOT_RUN for case in self.cases):
            return EXIT_COULD_NOT_RUN
        return {"passed": EXIT_PASSED, "skipped": EXIT_COULD_NOT_RUN}.get(self.verdict, EXIT_FAILED)
