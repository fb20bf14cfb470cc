"""Tells a `[REDACTED]` that an older tape has in a secret's place from one that an agent wrote."""

from typing import Protocol
from weakref import WeakSet

from agenarc._base.secrets import REDACTED
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.ledger import Call


class _Playing(Protocol):
    tape: Tape
    calls: list[Call]


_open: WeakSet[_Playing] = WeakSet()
_ended: list[_Playing] = []
"""Those that have ended since the last one began, as a test may check a reply after its block."""


def note_opened(playing: _Playing) -> None:
    _ended.clear()
    if playing.tape.recorded_at is None:  # a later recording names what it hides
        _open.add(playing)


def note_ended(playing: _Playing) -> None:
    if playing in _open:
        _open.remove(playing)
        _ended.append(playing)


def has_played_a_blank() -> bool:
    """Whether a tape that is open, or was just now, has answered with a `[REDACTED]`."""
    return any(
        REDACTED.encode() in call.response.content or REDACTED in call.response.headers.values()
        for playing in (*_open, *_ended)
        for call in playing.calls
        if call.turn and isinstance(playing.tape.turns[call.turn - 1], Exchange)
    )
