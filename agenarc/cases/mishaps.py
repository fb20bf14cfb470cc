"""What an attempt brings back for a sweep: where a fault could strike, or what followed one."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from agenarc.cases.auditions import Traces
from agenarc.tape import Lines

Turn = tuple[int, int]
"""A turn of the tape, or a checkpoint, and which of its playings is meant."""


class ModelSite(NamedTuple):
    """A model call that was answered."""

    at: Turn
    calls_tools: bool
    ran: tuple[int, ...]
    """The places of the tools that it asked for, and that were run."""
    can_be_cut_off: bool
    """It came in a step that waits for the agent, with nothing earlier under way."""


@dataclass
class Survey:
    """What the run without a fault shows of where one could strike."""

    lines: Lines = field(default_factory=lambda: Lines(()))
    calls: list[ModelSite] = field(default_factory=list)
    requests: list[Turn] = field(default_factory=list)
    """The `@taped` calls, and the tools' HTTP calls."""
    faults: frozenset[str] = frozenset()
    """Those of `interrupt`, `crash` and `reorder` that the target can meet."""
    results: list[tuple[str, str]] = field(default_factory=list)
    """Each tool call, with what the model was told of it."""


class Effect(NamedTuple):
    """A `@taped` or HTTP call that may change something outside."""

    name: str
    identity: str
    described: str
    seems_to_read: bool


class ToolRun(NamedTuple):
    """A call of a tool's function, or the model's call of a tool for which none was found."""

    name: str
    depth: int
    """How many functions of the same name, such as decorators, are around it."""
    arguments: str
    """A hash."""

    @classmethod
    def of(cls, name: str, arguments: str, depth: int = 0) -> "ToolRun":
        return cls(name, depth, hashlib.sha256(ascii(arguments).encode()).hexdigest())


@dataclass
class Aftermath:
    """What followed a fault that can lead off the tape."""

    step: int = 0
    """The last one that was begun."""
    has_struck: bool = False
    unseen_tool: str = ""
    """The tool at which it was to strike, if no function of that name was found."""
    has_stood_in: bool = False
    is_unretried: bool = False
    """A tool's request was made to fail, and was not sent again."""
    refused: str = ""
    """Why providers would refuse a request that came after it."""
    next_error: str = ""
    """How the message after it failed."""
    next_status: int | None = None
    next_signs: list[str] = field(default_factory=list)
    why_history_unseen: str = ""
    starts: Counter[ToolRun] = field(default_factory=Counter)
    """A run that raised or was cancelled may have had its effect too."""
    may_hide_repeats: bool = False
    """A tool was not watched, or may have done its work again within one run."""
    requests: Counter[Effect] = field(default_factory=Counter)
    results: list[tuple[str, str]] = field(default_factory=list)
    failed_tools: list[str] = field(default_factory=list)
    watches_files: bool = False
    """The case checks the files or the memory, and so says that its tools' effects are there."""
    traces_before: Traces | None = None
    traces: Traces | None = None

    @property
    def needs_traces(self) -> bool:
        """Whether a tool may have had an effect twice."""
        tools = Counter((run.name, run.depth) for run in self.starts.elements())
        return self.may_hide_repeats or max(tools.values(), default=0) > 1

    def clean(self, hide: Callable[[str], str]) -> None:
        self.refused, self.next_error = hide(self.refused), hide(self.next_error)
        self.results = [(hide(call), hide(result)) for call, result in self.results]
        hidden = (
            effect._replace(name=hide(effect.name), described=hide(effect.described))
            for effect in self.requests.elements()
        )
        self.requests = Counter(hidden)
