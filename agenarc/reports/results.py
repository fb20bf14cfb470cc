"""The results of checks, cases and labs, as the JSON report and its schema have them."""

# mypy: disable-error-code="prop-decorator"

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from agenarc._base.word_diffs import Diff

Verdict = Literal["passed", "failed", "error", "skipped"]
Trial = Literal["repeat", "sweep", "audit", "freshness"]
MutantKind = Literal["do-nothing", "all-talk", "drop", "repeat", "alter", "wrong-reply"]
Survival = Literal["recovered", "failed cleanly", "left the tape", "cannot tell", "broken"]

# Kept out of the JSON report: it differs from run to run, or only serves to work out the rest.
UNPUBLISHED = Field(exclude=True)


@dataclass(frozen=True)
class Failure:
    """What was expected, what was found instead, and what usually lies behind that."""

    expected: str
    actual: str
    cause: str = ""
    traceback: Annotated[str, UNPUBLISHED] = field(default="", compare=False)
    diffs: Annotated[tuple[Diff, ...], UNPUBLISHED] = field(default=(), compare=False)
    """The lines of `actual` that are diffs. Any other line is only text, whatever it looks like."""
    is_drift: Annotated[bool, UNPUBLISHED] = field(default=False, compare=False)
    """It is nothing but drift, so that its diffs say it all."""
    expectation: Annotated[str, UNPUBLISHED] = field(default="", compare=False)
    """The step and key of the expectation that it is of, if any, as in `step 2: tools`."""

    def mapped(self, change: Callable[[str], str]) -> Self:
        """Passes each of its texts through `change`."""
        texts: dict[str, Any] = {k: change(v) for k, v in vars(self).items() if isinstance(v, str)}
        return replace(self, **texts, diffs=tuple(diff.mapped(change) for diff in self.diffs))


@dataclass(frozen=True)
class FailureDiffs:
    """What the JSON report needs besides a failure's texts, to have its diffs drawn again."""

    failure: int
    """Its index in `failures`."""
    is_drift: bool
    diffs: tuple[Diff, ...]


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


@dataclass(frozen=True)
class Suggestion:
    """An expectation that holds of the recording, and was seen to catch a survivor."""

    step: int | None
    """The step whose `expect` it is for. Without one, it is for the case's own."""
    yaml: str
    replaces: bool = False
    """That `expect` has its key already."""
    is_of_one_row: bool = False
    """The case has rows, and it was tried on just this one."""

    @property
    def instruction(self) -> str:
        """Says where it goes."""
        where = f"step {self.step}'s `expect`" if self.step else "the case's top-level `expect`"
        how = "replace its like in" if self.replaces else "add to"
        rows = ", with a column for any value that differs by row" * self.is_of_one_row
        return f"To catch that, {how} {where}{rows}:"


@dataclass(frozen=True)
class MutantResult:
    """A worse model of an audit, whether the case noticed it, and the command that replays it."""

    mutant: MutantKind
    site: str
    outcome: Literal["caught", "survived", "equivalent"]
    what: str
    """Completes "The model ..."."""
    command: str
    caught_by: tuple[str, ...] = ()
    """The expectations that failed."""
    unasked: tuple[str, ...] = ()
    """The expectations whose judge has no recorded verdict for what the mutant said."""
    discounted: tuple[str, ...] = ()
    """What else went wrong, and is no catch."""
    suggestion: Suggestion | None = None
    allowed: bool = False
    """The case lets it survive."""
    take: int | None = None

    @property
    def name(self) -> str:
        """What `--mutant` and a case's `audit` call it."""
        return self.mutant if self.site == "all" else f"{self.mutant}:{self.site}"

    @property
    def fails(self) -> bool:
        """Whether it fails the run."""
        return self.outcome == "survived" and not self.allowed

    @property
    def shown_outcome(self) -> str:
        """Its outcome, or `allowed`."""
        return "allowed" if self.allowed else self.outcome

    @property
    def reasons(self) -> list[str]:
        """Says of each thing that went wrong why it is no catch."""
        unasked = (
            f"{name} could not be asked, as no verdict is on the tape" for name in self.unasked
        )
        return [*unasked, *self.discounted]


@dataclass(frozen=True)
class Audited:
    """What an audit had to work with in one case."""

    expectations: tuple[str, ...]
    """Those that could have caught a mutant."""
    offered: tuple[str, ...]
    called: tuple[str, ...]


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


class ResultModel(BaseModel):
    """A part of the JSON report."""

    model_config = ConfigDict(defer_build=True, json_schema_extra=_optional_if_nullable)


class Judged(ResultModel):
    """A result that has a verdict."""

    def __bool__(self) -> bool:
        """Whether it passed. An object is otherwise true, so `assert result` could never fail."""
        return bool(getattr(self, "verdict") == "passed")  # noqa: B009


class CheckResult(Judged):
    """The verdict on one check of a lab. `evidence` is what it saw, or why it was skipped."""

    id: str
    title: str
    verdict: Verdict
    evidence: str
    failures: Annotated[list[Failure], UNPUBLISHED] = []
    stable_evidence: Annotated[str, UNPUBLISHED] = ""
    seconds: Annotated[float, UNPUBLISHED] = 0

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
    tape: Annotated[PlayedTape | None, UNPUBLISHED] = None
    notes: list[str] = []

    @computed_field
    @property
    def diffs(self) -> list[FailureDiffs] | None:
        """The diffs in its failures' texts, as data, if there are any."""
        numbered = enumerate(self.failures)
        return [FailureDiffs(n, f.is_drift, f.diffs) for n, f in numbered if f.diffs] or None


class CaseResult(TakeResult):
    """The verdict on one case, or on one row of it, in one variant.

    With several `takes`, each has its own transcript and drift. The case's counts, cost and time
    are then their sums, and its scores their means.
    """

    variant: str | None = None
    """Its name, with which `id` then ends, as in `refund.case.yaml::7[small]`."""
    number: int = 0
    """Its place among the cases of its file, from 1, by which shards are put back in order."""
    tags: list[str] = []
    row: dict[str, str] = {}
    """Its row's cells as text, without secrets, and cut short if they are long."""
    takes: list[TakeResult] = []
    """Empty if it has only one, which is then the case itself."""
    sweep: list[Cell] = []
    audit: list[MutantResult] = []
    audited: Audited | None = None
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
        if self.failed_trial in (None, "audit") and any(one.fails for one in self.audit):
            return "would pass a worse model"
        is_broken = any(cell.outcome == "broken" for cell in self.sweep)
        if self.failed_trial == "sweep" and not is_broken:
            return "had no cell that could be judged"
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


class LabResult(ResultModel):
    """A graded lab. `notes` are what a reader should know even of a passing run."""

    id: str
    notes: list[str] = []
    title: Annotated[str, UNPUBLISHED]
    possible_xp: Annotated[int, UNPUBLISHED]
    checks: Annotated[list[CheckResult], UNPUBLISHED] = []
    unmet: Annotated[list[str], UNPUBLISHED] = []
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
