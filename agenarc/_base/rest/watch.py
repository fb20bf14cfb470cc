"""Waits for what is left going, for as long as the evidence that is wanted makes it matter."""

import time
from collections.abc import Callable, Hashable, Iterable
from enum import Enum, IntEnum, auto
from typing import NamedTuple

_POLL = 0.005
SOON = 1.0
_SECONDS_FOR_A_POLLER = 5.0
_LEAST_WAIT = 0.25
STIRRING = "stirring"
"""The `round` of a thread that is on its way into a pause, or out of one."""


class Outlook(Enum):
    """What a thread, task, timer or process will do if it is left alone."""

    WORKS = auto()
    """It has something in hand."""
    POLLS = auto()
    """It will act once something comes about, which may be never."""
    IS_DUE = auto()
    """It will act once its pause is over."""
    IS_LATE = auto()
    """It will act, but later than anyone can wait."""
    PATROLS = auto()
    """It has no end, and what it does in a round depends on what it finds."""
    BEATS = auto()
    """It has no end, and does the same in each round."""
    WILL_BEAT = auto()
    """It is like that, but pauses first, and so may not have had a round."""
    IDLES = auto()
    """It has no end, and at most counts or logs."""


class Stake(IntEnum):
    """What is about to be read. The more could be changed, the more is waited for."""

    REPLY = auto()
    CALLS = auto()
    EFFECTS = auto()


class Leftover(NamedTuple):
    """Something that can go on by itself. Its `round` changes each time that it wakes."""

    name: str
    outlook: Outlook
    key: Hashable = None
    pause: float = 0.0
    round: object = None
    may_ask: bool = True
    """False if its source shows that it calls no model."""


class Watch:
    """Looks at what is left going, and lets it run between two looks."""

    def __init__(
        self, look: Callable[[], Iterable[Leftover]], let_run: Callable[[float], object]
    ) -> None:
        self._look, self._let_run = look, let_run
        self._polling_since: dict[Hashable, float] = {}
        self._first_beats: dict[Hashable, object] = {}

    def wait(self, seconds: float, stake: Stake = Stake.REPLY) -> list[Leftover]:
        """Waits for rest, and gives what still stands in its way when the time is up."""
        start = time.monotonic()
        first_rounds: dict[Hashable, list[object]] = {}
        was_calm = True
        while True:
            found, now = list(self._look()), time.monotonic()
            pollers = (one.key for one in found if one.outlook is Outlook.POLLS)
            self._polling_since = {key: self._polling_since.get(key, now) for key in pollers}
            # Only a round that begins after it was seen at rest is sure to find all its work.
            for one in filter(_is_paused, found):
                first_rounds.setdefault(one.key, [o.round for o in found if o.key == one.key])
            unwoken = (not _is_paused(one) or one.round in first_rounds[one.key] for one in found)
            awaited = [
                one
                for one, is_unwoken in zip(found, unwoken, strict=True)
                if self._is_awaited(one, stake, is_unwoken, now - start)
            ]
            if not awaited and was_calm:  # twice, since work may have been between two hands
                return []
            is_hopeless = all(one.outlook is Outlook.IS_LATE for one in awaited)
            if awaited and now - start > max(0 if is_hopeless else seconds, _LEAST_WAIT):
                return awaited
            was_calm = not awaited
            self._let_run(min(_POLL + (now - start) / 20, 0.1))

    def _is_awaited(self, one: Leftover, stake: Stake, is_unwoken: bool, waited: float) -> bool:
        if one.round is None:
            is_unwoken = waited < one.pause + _LEAST_WAIT
        is_soon, is_checked = one.pause <= SOON, stake > Stake.REPLY
        matters = stake is Stake.EFFECTS or (is_checked and one.may_ask)
        match one.outlook:
            case Outlook.POLLS:
                age = time.monotonic() - self._polling_since[one.key]
                return is_checked or age < _SECONDS_FOR_A_POLLER
            case Outlook.IS_DUE:
                return is_checked or (is_soon and is_unwoken)
            case Outlook.PATROLS if stake is Stake.EFFECTS:
                return is_unwoken or waited < SOON
            case Outlook.IS_LATE:
                return matters
            case Outlook.PATROLS if matters:
                return is_unwoken
            case Outlook.WILL_BEAT if not is_soon:
                if one.round == STIRRING:
                    return matters
                is_first = self._first_beats.setdefault(one.key, one.round) == one.round
                return matters and is_first and is_unwoken
            case Outlook.PATROLS | Outlook.BEATS | Outlook.WILL_BEAT:
                return is_checked and is_soon and is_unwoken
        return one.outlook is Outlook.WORKS


def _is_paused(one: Leftover) -> bool:
    return one.outlook not in (Outlook.WORKS, Outlook.POLLS) and one.round != STIRRING


def names_of(leftovers: Iterable[Leftover]) -> str:
    return "; ".join(dict.fromkeys(one.name for one in leftovers))
