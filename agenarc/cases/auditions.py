"""What an audit asks of one attempt, and what the attempt brings back for it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agenarc.tape import Cue, Lines


class Remedy(NamedTuple):
    """An expectation that the case might be given."""

    step: int | None
    """None is the case's own `expect`."""
    key: str
    written: Any


@dataclass(frozen=True)
class Audition:
    """An attempt in which an understudy takes the model's place."""

    lines: Lines
    remedies: tuple[Remedy, ...] = ()
    waits: dict[int, float] = field(default_factory=dict)
    """The seconds that each step's `until` took on the tape."""
    has_extra_call: bool = False


class Deed(NamedTuple):
    """A tool call, and how it ended."""

    name: str
    args: Any
    state: str


class Traces(NamedTuple):
    """What a run has left behind, as far as that can be seen."""

    text: str
    is_declared: bool
    """The case names its state or database, so that is where its tools' effects are."""
    held: str = ""
    """Otherwise, what its Python code has in memory. That can show a change, but not its lack."""


@dataclass
class Findings:
    lines: Lines = field(default_factory=lambda: Lines(()))
    """Of a plain replay only. It holds the run's secrets, so no report is given any of it as is."""
    scene_steps: list[int] = field(default_factory=list)
    """The step of each message that the agent was sent."""
    resumptions: dict[int, int] = field(default_factory=dict)
    """For each step that lets a waiting turn go on, how many calls came before it."""
    choices: dict[str, Any] = field(default_factory=dict)
    """For the JSON of each member of an enum that the model was shown, another member.

    A secret has a plain word here, since a value like it would give it away.
    """
    secret_keys: set[str] = field(default_factory=set)
    """The keys within arguments that a mutant's name must not show."""
    may_call_in_parallel: bool = True
    offered: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)
    why_unseen: str = ""
    """Why its model's doings cannot be changed, if they cannot."""
    replies: dict[int, str] = field(default_factory=dict)
    """By step, without secrets."""
    reply_keys: dict[int, str] = field(default_factory=dict)
    """The key with which a step would expect its reply."""
    deeds: list[Deed] | None = None
    traces: Traces | None = None
    waits: dict[int, float] = field(default_factory=dict)
    fresh: frozenset[str] = frozenset()
    caught_by: list[str] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)
    """The expectations whose judge had no recorded answer."""
    discounted: list[str] = field(default_factory=list)
    """Why each failure that is no catch is none."""
    remedy_holds: dict[int, bool] = field(default_factory=dict)
    """By its place among the remedies, for those that could be checked."""

    def step_of(self, cue: Cue) -> int:
        """Gives a cue's step. One from before any message is the first step's."""
        later = (step for step, calls in self.resumptions.items() if calls <= cue.place)
        return max([self.scene_steps[cue.scene - 1] if cue.scene else 1, *later])
