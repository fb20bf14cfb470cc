"""The parts of a request that are compared, and the chain in which histories share them."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from agenarc._base.text_edits import apply_edits
from agenarc.tape.dialects.neutral import Message, ToolCall
from agenarc.tape.matching.tokens import Token

Zone = Literal["system", "user", "assistant", "tool", "setting", "fixed"]
"""`fixed` is what names a conversation that the provider holds, and all of plain HTTP."""
Slot = tuple[object, ...]
"""Pieces of two requests that have the same slot are compared with each other."""

LABELS = ("user", "safety_identifier", "metadata", "store", "labels", "requestMetadata")
"""The fields that do not bear on the reply, but say whose a call is and what is kept of it."""


class Leaf(NamedTuple):
    text: str
    is_string: bool
    tokens: list[Token]
    key: str | None = None

    @property
    def masked(self) -> str:
        return apply_edits(self.text, ((t.start, t.end, f"\0{t.kind}\0") for t in self.tokens))


@dataclass(frozen=True)
class Content:
    leaves: dict[str, Leaf]
    """Each scalar, by its path."""
    shape: bytes
    """A hash of the leaves with their tokens masked."""

    @cached_property
    def tokens(self) -> list[Token]:
        return [token for leaf in self.leaves.values() for token in leaf.tokens]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(w for leaf in self.leaves.values() for w in re.findall(r"\w+", leaf.text))


class Piece(NamedTuple):
    zone: Zone
    label: str
    content: Content

    @property
    def is_label(self) -> bool:
        return self.label in LABELS and self.zone == "setting"


Pieces = dict[Slot, Piece]


class Stretch:
    """A message, or a run of tool results. Through those `before` it, it is a whole history.

    Histories that begin alike hold the very same stretches, so each is worked on only once.
    """

    __slots__ = ("__weakref__", "before", "pieces", "shape")

    def __init__(self, before: "Stretch | None", pieces: Pieces) -> None:
        self.before, self.pieces = before, pieces
        length, shape = before.shape if before else (0, 0)
        shapes = [(slot, piece.content.shape) for slot, piece in pieces.items()]
        self.shape: tuple[int, int] = length + 1, hash((shape, *shapes))
        """The history's length, and a hash of it with its tokens masked."""

    def since(self, known: Container["Stretch"] = ()) -> list["Stretch"]:
        """Lists the history in order, from after the latest stretch that is known."""
        stretches = []
        stretch: Stretch | None = self
        while stretch and stretch not in known:
            stretches.append(stretch)
            stretch = stretch.before
        return stretches[::-1]


NO_HISTORY = Stretch(None, {})


@dataclass
class Cutting:
    """A history on its way into stretches. It never changes: each message gives another."""

    pieces_of: Callable[[Message], tuple[Piece, Piece | None]]
    """Gives a message's piece, and that of its mark for the cache."""
    history: Stretch = NO_HISTORY
    marks: tuple[Piece, ...] = ()
    position: int = 0
    systems: int = 0
    """The system messages since the latest of another role."""
    calls: int = 0
    waiting: tuple[tuple[int, ToolCall], ...] = ()
    """The calls that have no result yet, each after its number."""
    results: tuple[tuple[object, Message], ...] = ()
    """The run of results that `history` still lacks, each after the number of its call.

    That number stands in for the ids, which a client may rename. Parallel results are sorted by it.
    """

    def followed_by(self, message: Message) -> "Cutting":
        if message.role == "tool":
            after = replace(self)
            number = next((n for n, call in self.waiting if message.answers(call)), None)
            after.waiting = tuple(pair for pair in self.waiting if pair[0] != number)
            after.results += ((number or message.call_id, message),)
        else:
            after = self.ended._with([(message.call_id, message)])
        after.waiting += tuple(enumerate(message.calls, after.calls + 1))
        after.calls += len(message.calls)
        return after

    @property
    def ended(self) -> "Cutting":
        """The same, with no further result to come."""
        return self._with_results if self.results else self

    @cached_property
    def _with_results(self) -> "Cutting":
        return self._with(sorted(self.results, key=lambda pair: str(pair[0])))

    def _with(self, run: list[tuple[object, Message]]) -> "Cutting":
        position, systems, marks, pieces = self.position, self.systems, self.marks, Pieces()
        for answers, message in run:
            piece, mark = self.pieces_of(message)
            if message.role == "system":
                pieces["system", position, (systems := systems + 1)] = piece
            else:
                position, systems = position + 1, 0
                pieces[message.role, position, answers] = piece
            marks += (mark,) if mark else ()
        history = Stretch(self.history, pieces)
        return Cutting(self.pieces_of, history, marks, position, systems, self.calls, self.waiting)
