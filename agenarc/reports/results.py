"""The result of a run. It gives the JSON report and its schema, and every report renders it."""

# mypy: disable-error-code="prop-decorator"

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from agenarc._base.text import plural
from agenarc._base.word_diffs import Diff
from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, EXIT_PASSED

Verdict = Literal["passed", "failed", "error", "skipped"]
Trial = Literal["repeat", "sweep", "freshness"]
Survival = Literal["recovered", "failed cleanly", "left the tape", "broken"]

# Kept out of the JSON report: it differs from run to run, or only serves to work out the rest.
_UNPUBLISHED = Field(exclude=True)
_MOST_NAMED = 3


@dataclass(frozen=True)
class Failure:
    """What was expected, what was found instead, and what usually lies behind that."""

    expected: str
    actual: str
    cause: str = ""
    traceback: Annotated[str, _UNPUBLISHED] = field(default="", compare=False)
    diffs: Annotated[tuple[Diff, ...], _UNPUBLISHED] = field(default=(), compare=False)
    """The lines of `actual` that are diffs. Any other line is only text, whatever it looks like."""
    is_drift: Annotated[bool, _UNPUBLISHED] = field(default=False, compare=False)
    """It is nothing but drift, so that its diffs say it all."""

    def mapped(self, change: Callable[[str], str]) -> Self:
        """Passes each of its texts through `change`."""
        texts: dict[str, Any] = {k: change(v) for k, v in vars(self).items() if isinstance(v, str)}
        return replace(self, **texts, diffs=tuple(diff.mapped(change) for diff in self.diffs))


@dataclass(frozen=True)
class Drift:
    """What a case sent that its tape lacked, without secrets. `tape accept --from` reads it."""

    tape: str
    """Its path, from the folder of the run."""
    run: dict[str, Any]


@dataclass(frozen=True)
class PlayedTape:
    """The tape that a case played."""

    path: str
    is_recorded: bool = False
    recorded_at: float | None = None
    """In seconds since 1970, if the tape says."""
    accepted: tuple[str, ...] = ()
    """The mark of each turn that `tape accept` has changed."""
    accept_flags: tuple[str, ...] = ()
    """The options that `tape accept` would need for this run's drift."""


@dataclass(frozen=True)
class Line:
    """One entry of a transcript."""

    role: str
    text: str


@dataclass(frozen=True)
class Cell:
    """How a case took one fault of a sweep, and the command that replays it."""

    site: str
    fault: str
    outcome: Survival
    reason: str
    command: str


class Ending(StrEnum):
    """How a case's run ended, whatever its expectations say. The gravest comes first."""

    CANNOT_RUN = "cannot run"
    HUNG = "hung"
    CHECK_CRASHED = "check crashed"
    LEFT_TAPE = "left the tape"
    TARGET_FAILED = "target failed"
    CANNOT_CHECK = "cannot check"
    UNUSED_TURNS = "unused turns"
    STALE_TAPE = "stale tape"
    FINISHED = "finished"


def _optional_if_nullable(schema: dict[str, Any]) -> None:
    """Tells the schema that the JSON report may leave out what has no value."""
    fields = schema["properties"].items()
    schema["required"] = [k for k, v in fields if {"type": "null"} not in v.get("anyOf", ())]


class _Result(BaseModel):
    model_config = ConfigDict(defer_build=True, json_schema_extra=_optional_if_nullable)


class _Judged(_Result):
    def __bool__(self) -> bool:
        """Whether it passed. An object is otherwise true, so `assert result` could never fail."""
        return bool(getattr(self, "verdict") == "passed")  # noqa: B009


class CheckResult(_Judged):
    """The verdict on one check of a lab. `evidence` is what it saw, or why it was skipped."""

    id: str
    title: str
    verdict: Verdict
    evidence: str
    failures: Annotated[list[Failure], _UNPUBLISHED] = []
    stable_evidence: Annotated[str, _UNPUBLISHED] = ""
    seconds: Annotated[float, _UNPUBLISHED] = 0

    @property
    def failure(self) -> Failure | None:
        """The first failure, from which the others usually follow."""
        return self.failures[0] if self.failures else None

    @computed_field
    @property
    def expected(self) -> str | None:
        return self.failures[0].expected if self.failures else None

    @computed_field
    @property
    def actual(self) -> str | None:
        return self.failures[0].actual if self.failures else None

    @computed_field
    @property
    def cause(self) -> str | None:
        return self.failures[0].cause if self.failures else None


class TakeResult(CheckResult):
    """The verdict on one playing of one recording of a case."""

    failures: list[Failure] = []
    ending: Ending = Ending.FINISHED
    only_scored_low: bool = False
    """It stayed on its tape, and just missed an expectation."""
    calls: int = 0
    tokens: int | None = 0
    """None if a model call did not report its usage."""
    cost: float | None = None
    """In US dollars, if every call's price and usage are known."""
    recorded_seconds: float | None = None
    """The time that its calls took when they were recorded, if the tape says."""
    scores: dict[str, float] = {}
    """The named scores that its checks gave."""
    model_graded: bool = False
    simulated: bool = False
    """A model played the user."""
    transcript: list[Line] = []
    drift: Drift | None = None
    tape: Annotated[PlayedTape | None, _UNPUBLISHED] = None
    notes: Annotated[list[str], _UNPUBLISHED] = []


class CaseResult(TakeResult):
    """The verdict on one case, or on one row of it, in one variant.

    With several `takes`, each has its own transcript and drift. The case's counts, cost and time
    are then their sums, and its scores their means.
    """

    variant: str | None = None
    """Its name, with which `id` then ends, as in `refund.case.yaml::7[small]`."""
    tags: list[str] = []
    row: dict[str, str] = {}
    """Its row's cells as text, without secrets, and cut short if they are long."""
    takes: list[TakeResult] = []
    """Empty if it has only one, which is then the case itself."""
    sweep: list[Cell] = []
    trials: list[Trial] = []
    """What was asked of it besides a plain replay."""
    failed_trial: Trial | None = None
    """The one that it failed, if it passed the plain replay."""

    @property
    def all_takes(self) -> Sequence[TakeResult]:
        """Its takes, of which there is at least one."""
        return self.takes or [self]

    @property
    def address(self) -> str:
        """Its id without the variant, which is the same in every variant."""
        return self.id.removesuffix(f"[{self.variant}]") if self.variant else self.id

    @property
    def passes(self) -> int:
        """How many of its takes passed. None counts if the case failed a further trial."""
        return 0 if self.failed_trial else sum(map(bool, self.all_takes))

    @property
    def share(self) -> float:
        """The share of its takes that passed."""
        return self.passes / len(self.all_takes)

    @property
    def is_flaky(self) -> bool:
        """Whether some of its takes passed, and some did not."""
        return 0 < self.share < 1

    @property
    def how_it_failed(self) -> str:
        """Completes "The case ...", for one that did not pass."""
        if self.only_scored_low:
            return "missed an expectation"
        if self.ending is not Ending.FINISHED:
            return f"ended with '{self.ending}'"
        is_broken = any(cell.outcome == "broken" for cell in self.sweep)
        return "broke in the sweep" if is_broken else "changed when repeated"

    def to_message(self) -> str:
        """Writes all of it, unpublished fields too, for the way from one process to another."""
        return json.dumps(vars(self), default=vars)

    @classmethod
    def from_message(cls, message: str) -> Self:
        """Reads what `to_message` wrote."""
        return cls.model_validate(json.loads(message))


def overall(checks: Sequence[CheckResult]) -> Verdict:
    """Gives the verdict on several checks. Passing takes one that ran, and none that went wrong."""
    verdicts = {check.verdict for check in checks}
    worst_first: tuple[Verdict, ...] = ("failed", "error", "passed")
    return next((verdict for verdict in worst_first if verdict in verdicts), "skipped")


class LabResult(_Result):
    """A graded lab. `notes` are what a reader should know even of a passing run."""

    id: str
    notes: list[str] = []
    title: Annotated[str, _UNPUBLISHED]
    possible_xp: Annotated[int, _UNPUBLISHED]
    checks: Annotated[list[CheckResult], _UNPUBLISHED] = []
    unmet: Annotated[list[str], _UNPUBLISHED] = []
    """The requirements, such as a database server, for want of which checks were skipped."""

    @property
    def complete(self) -> bool:
        """Whether every check passed."""
        return {check.verdict for check in self.checks} == {"passed"}

    @computed_field
    @property
    def xp(self) -> int:
        return self.possible_xp if self.complete else 0

    @computed_field
    @property
    def pass_code(self) -> str | None:
        if not self.complete:
            return None
        proof = json.dumps([[check.id, check.stable_evidence] for check in self.checks])
        code = base64.b32encode(hashlib.sha256(proof.encode()).digest()).decode()
        return f"{self.id.upper()}-{code[:4]}-{code[4:8]}"


class BaselineComparison(_Result):
    """What has changed since an earlier run, by the ids of checks.

    `tokens` holds the count before and after, for each case that both runs know it of.
    """

    broke: list[str]
    fixed: list[str]
    new: list[str]
    gone: list[str]
    tokens: dict[str, tuple[int, int]]

    @classmethod
    def of(cls, earlier: Sequence[CheckResult], now: Sequence[CheckResult]) -> Self:
        """Pairs the checks of two runs by their ids."""
        before, after = ({check.id: check for check in checks} for checks in (earlier, now))
        both = [(before[check.id], check) for check in now if check.id in before]
        red = ("failed", "error")
        return cls(
            broke=[new.id for old, new in both if old.verdict == "passed" and new.verdict in red],
            fixed=[new.id for old, new in both if old.verdict in red and new.verdict == "passed"],
            new=[name for name in after if name not in before],
            gone=[name for name in before if name not in after],
            tokens={
                new.id: (old.tokens, new.tokens)
                for old, new in both
                if isinstance(old, CaseResult) and isinstance(new, CaseResult)
                if old.tokens is not None and new.tokens is not None
            },
        )

    @property
    def token_changes(self) -> list[tuple[str, int, int]]:
        """Each case whose tokens changed, with the count before and after. The largest is first."""
        changed = [(name, old, new) for name, (old, new) in self.tokens.items() if old != new]
        return sorted(changed, key=lambda change: -abs(change[2] - change[1]))

    @property
    def summary(self) -> str:
        """The counts, in a sentence."""
        before, after = (sum(pair[side] for pair in self.tokens.values()) for side in (0, 1))
        percent = f" ({(after - before) / before:+.1%})" if before and before != after else ""
        tokens = f"{before:,} -> {after:,}{percent}" if self.tokens else "unknown"
        return (
            f"{len(self.broke)} broke, {len(self.fixed)} fixed, {len(self.new)} new, "
            f"{len(self.gone)} not run. "
            f"Tokens of the cases in both: {tokens}."
        )


class SuiteResult(_Judged):
    """Everything that one command ran: labs, cases or both."""

    labs: list[LabResult] = []
    baseline: BaselineComparison | None = None
    shard: str | None = None
    """`I/N`, if the cases are only that part of their suite. `score` is then the shard's own."""
    suite_score: float | None = None
    """The score of all the shards, if this one had to run the others to judge `--min-score`."""
    unused_tapes: list[str] | None = None
    """The tapes in the folders of the run that nothing uses, if there are any."""
    cases: Annotated[list[CaseResult], _UNPUBLISHED] = []
    strict: Annotated[bool, _UNPUBLISHED] = False
    """No check may be skipped."""
    excuses_unmet: Annotated[bool, _UNPUBLISHED] = False
    """A lab whose requirement is missing does not stop the others from passing."""
    min_score: Annotated[float | None, _UNPUBLISHED] = None
    """From this score up, cases that only missed an expectation do not fail the run."""

    @computed_field
    @property
    def verdict(self) -> Verdict:
        verdict = overall([*self._lab_checks, *self.unexcused])
        if verdict == "skipped" and not self.labs and (self.cases or self.shard):
            return "passed"  # every case is excused, or the shard is empty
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
        return self.min_score is not None and (score is None or score >= self.min_score)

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
        return reasons

    @computed_field
    @property
    def score(self) -> float | None:
        """The share of the cases that passed."""
        passed = sum(case.verdict == "passed" for case in self.cases)
        return passed / len(self.cases) if self.cases else None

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
