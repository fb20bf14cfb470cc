"""The `[REDACTED]` that an older tape has in a secret's place: what fills it, and if one played."""

import os
import re
from typing import Protocol
from weakref import WeakSet

from agenarc._base.credential_names import may_name_a_secret
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.secrets import REDACTED
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.ledger import Call

_WORD = re.compile(r'[^\s"&]+')
_SAYS_KEY = re.compile(
    r"key|token|secret|pass|test|dummy|fake|mock|placeholder|example|change.?me|unused|needed"
    r"|none|null|undefined|empty|redacted|^\W*x+\W*$",
    re.IGNORECASE,
)
_ANNOUNCES_A_VALUE = re.compile(r"""(?:\A|[=:]|Bearer)[\s"'\\]*\Z""")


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


def fills_blanks(recorded: str, live: str) -> bool:
    """Whether a secret or a dummy in the place of each blank makes the two texts equal."""
    lead, *rest = recorded.split(REDACTED)
    if not live.startswith(lead):
        return False
    done = len(lead)
    for number, text in enumerate(rest, 1):
        start = len(live) - len(text) if number == len(rest) else live.find(text, done + 1)
        is_word = start > done and _WORD.fullmatch(live, done, start)
        if not (is_word and live.startswith(text, start) and _may_fill(live[done:start], lead)):
            return False
        done, lead = start + len(text), text
    return done == len(live)


def _may_fill(word: str, lead: str) -> bool:
    """An ordinary word is a change, but in a field: version 1 hid some that are no secrets."""
    if not is_made_of_words(word) or _SAYS_KEY.search(word):
        return True
    is_set = any(value == word and may_name_a_secret(name) for name, value in os.environ.items())
    return is_set or _ANNOUNCES_A_VALUE.search(lead[-20:]) is not None
