"""How one run of a case went."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from agenarc._base.opened_files import OpenedFiles
from agenarc._base.text import shorten
from agenarc.cases.spending import Spending
from agenarc.reports import Drift, Ending, Failure, Line, PlayedTape
from agenarc.tape import SetAside

if TYPE_CHECKING:
    from agenarc.cases.auditions import Findings
    from agenarc.cases.mishaps import Aftermath, Survey

_LONGEST_LINE = 4000

Subject = Literal["answer", "turn", "budget", "effect"]
"""What a check is about: what the agent answered, how its turn went, what it spent, or did."""


class Checked(NamedTuple):
    """An expectation that an attempt came to, and what it found."""

    name: str
    """Its step and key, as in `step 2: tools`. Its failures bear this as their `expectation`."""
    subject: Subject
    outcome: Literal["held", "failed", "cannot check"]


class MissingEffect(NamedTuple):
    """An expectation of what the agent does that failed, and the reply that came before it."""

    failure: Failure
    step: int
    """The reply's index."""
    reply_fits: bool
    """The reply met what the case expects of it."""


class Deeds(NamedTuple):
    """What a step's turn came to."""

    reply_fits: bool
    tools: set[str]
    """The tools that it used, of those that the case expects."""


@dataclass
class Health:
    """What a fault must not damage, in a service or flow."""

    effects: Counter[str] = field(default_factory=Counter)
    lost_messages: int = 0
    messages: int = 0
    is_running: bool = False
    checkpoints: int = 0


@dataclass
class Attempt:
    failures: list[Failure] = field(default_factory=list)
    ending: Ending = Ending.FINISHED
    error: str | None = None
    """A failure that the target itself reported, and the case did not expect."""
    held: int = 0
    checked: list[Checked] = field(default_factory=list)
    model_graded: int = 0
    simulated: bool = False
    """A model played the user."""
    scored: list[tuple[str, float]] = field(default_factory=list)
    """Each score that a check gave, with its name."""
    replies: list[str] = field(default_factory=list)
    calls: int = 0
    tokens: int | None = 0
    spending: Spending = field(default_factory=Spending)
    transcript: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The case's title and cells."""
    tape: PlayedTape | None = None
    drift: Drift | None = None
    set_aside: SetAside | None = None
    """It has recorded a tape, which is yet to be put in place."""
    varies: list[str] | None = None
    """What differed from the recording, if it was a proof and stayed on its tape."""
    health: Health = field(default_factory=Health)
    survey: "Survey | None" = None
    """Where a fault could strike, if it is a sweep's first run."""
    aftermath: "Aftermath | None" = None
    answered: int = 0
    """How many of the agent's model calls the tape answered, if it is swept."""
    asked_again: Counter[int] = field(default_factory=Counter)
    """The turns whose question was put again after they had answered it, if it is swept."""
    fault_fired: bool = False
    model_texts: list[str] = field(default_factory=list)
    signs: list[list[str]] = field(default_factory=list)
    """For each reply, what says in it that it is a failure."""
    crashes: list[str] = field(default_factory=list)
    """The signals and programming errors that steps ended with."""
    missing_effect: MissingEffect | None = None
    deeds: dict[int, Deeds] = field(default_factory=dict)
    """By the reply's index, if the case is swept and expects any tool."""
    findings: "Findings | None" = None
    """What an audit needs to know of it."""
    opened: OpenedFiles | None = None
    is_complete: bool = False
    """Its process lived to tell how it went."""
    fingerprint: dict[str, str] = field(default_factory=dict)
    spoils_worker: bool = False
    """It has left something behind that the next case could notice."""

    @property
    def scores(self) -> dict[str, float]:
        """The scores by name. One that was given several times is their mean."""
        given = Counter(name for name, _ in self.scored)
        return {
            name: sum(score / count for other, score in self.scored if other == name)
            for name, count in given.items()
        }

    def stop(self, failure: Failure, ending: Ending = Ending.TARGET_FAILED) -> None:
        """Notes the failure after which the case could not go on."""
        self.end(ending)
        self.error = failure.actual or "an error without a message"
        self.failures.append(failure)

    def forget_failures(self) -> None:
        """Takes back all that has gone wrong so far."""
        self.failures, self.ending, self.error = [], Ending.FINISHED, None

    def end(self, ending: Ending) -> None:
        """Notes how it ended, unless something graver has happened already."""
        self.ending = min(self.ending, ending, key=list(Ending).index)

    def clean(self, hide: Callable[[str], str]) -> None:
        """Passes every text that a report can show through `hide`, and cuts the long ones."""
        self.transcript = [
            Line(line.role, shorten(hide(line.text), _LONGEST_LINE)) for line in self.transcript
        ]
        self.failures = [cleaned(failure, hide) for failure in self.failures]
        if missing := self.missing_effect:
            self.missing_effect = missing._replace(failure=cleaned(missing.failure, hide))
        self.labels = list(map(hide, self.labels))
        self.error = self.error and hide(self.error)
        self.scored = [(hide(name), score) for name, score in self.scored]
        for texts in (self.replies, self.model_texts, self.notes, self.crashes, *self.signs):
            texts[:] = map(hide, texts)
        self.health.effects = Counter(map(hide, self.health.effects.elements()))
        if self.aftermath:
            self.aftermath.clean(hide)
        if survey := self.survey:
            survey.results = [(hide(call), hide(result)) for call, result in survey.results]


def cleaned(failure: Failure, hide: Callable[[str], str]) -> Failure:
    """Passes each text of a failure through `hide`."""
    return failure.mapped(hide)
