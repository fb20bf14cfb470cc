"""Whether a live time is the recorded one, as a clock has moved it, or is a change."""

import re
from collections.abc import Iterable, Iterator

from agenarc.tape.file.format import Tape
from agenarc.tape.matching.clock import DAY, TIME_KINDS, Clock, read_time
from agenarc.tape.matching.constants import Constants, is_a_day
from agenarc.tape.matching.forms import Form, with_colons
from agenarc.tape.matching.pace import Pace
from agenarc.tape.matching.pieces import Piece
from agenarc.tape.matching.tokens import Token

MOVED_CLOCK = "the clock"
"""In `varies`, says that the proof ran ahead, so the times which follow the clock differed."""
UNPROVEN = "maybe "
"""In `varies`, stands before a time that came onto the tape after that proof."""

_TIMEDELTA = re.compile(r"0:\d\d:\d\d\.\d+")


class Times:
    """Weighs what the proof saw, how the clocks have moved, and what is written down."""

    def __init__(
        self, tape: Tape, clock: Clock, written: Constants, pace: Pace | None, proves: bool
    ) -> None:
        self._clock, self._pace, self._proves = clock, pace, proves
        self._written, self._was_written = written, tape.constants
        self._recorded_now = set(tape.now)
        self._varies = set(() if proves else tape.varies or ())
        self._guesses = tape.varies is None and not proves

    def found_in(self, recorded: Iterable[Piece]) -> Iterator[tuple[Token, bool]]:
        """Gives each time in these pieces, and whether it was the present."""
        tokens = (token for piece in recorded for token in piece.content.tokens)
        times = {token.text: token for token in tokens if token.kind in TIME_KINDS}
        return ((token, text in self._recorded_now) for text, token in times.items())

    def are_same(self, old: Token, new: Token, started: float | None) -> bool:
        """Whether `old`, in a request sent after `started` seconds, has become `new` unedited."""
        return self._has_moved(old, new, started) and not self._is_edit(old, new)

    def has_moved_in_form(self, form: Form, old: str, new: str, started: float | None) -> bool:
        """Whether a bare time of day or a countdown has moved no further than the clock."""
        pace = self._pace
        if form.kind == "time":
            return not pace or pace.is_same(_as_time(old), _as_time(new), started, False, True)
        moved = (float(new) - float(old)) * form.unit
        return bool(pace and pace.explains(moved, form.unit, started))

    def was_a_time(self, started: float | None, digits: str, is_worded: bool) -> bool:
        """Whether digits like `140509` can have been the recording's time of day."""
        pace, time = self._pace, _as_time(digits)
        if not pace:
            return False
        return pace.was_the_time(time, started) or (
            is_worded and pace.may_be_from_clock(time, started)
        )

    def _has_moved(self, old: Token, new: Token, started: float | None) -> bool:
        pace, was_present, may_vary = self._pace, old.text in self._recorded_now, self._varied(old)
        if may_vary and _TIMEDELTA.fullmatch(old.text) and _TIMEDELTA.fullmatch(new.text):
            return True
        if may_vary and pace and pace.counts_down(old, new, started):
            return True
        before = read_time(old.kind, old.text)
        ran_ahead = MOVED_CLOCK in self._varies and UNPROVEN + old.text not in self._varies
        is_shown = ran_ahead and before and before.step == 1 and not self._clock.is_overruled
        if is_shown and not may_vary:
            return False  # whichever clock gave it, the proof would have seen it differ
        if not pace:
            after = read_time(new.kind, new.text)
            has_its_form = before and after and before.form == after.form
            return bool(was_present and has_its_form and self._clock.is_present(new.kind, new.text))
        if old.kind == "day":
            return pace.is_same_day(old.text, new.text)
        if self._guesses:
            may_vary = pace.may_be_from_clock(old, started)
        elif not may_vary:
            may_vary = pace.may_have_hidden(old, started, was_present, ran_ahead)
        return pace.is_same(old, new, started, was_present, may_vary)

    def _is_edit(self, old: Token, new: Token) -> bool:
        """Whether a time stands where the recorded one was written, so that no clock moved it."""
        places = set(self._was_written.get(old.text, ()))
        if not places or (self._varied(old) and not is_a_day(old)):
            return False
        places.intersection_update(self._written.places_of(new))
        is_a_date = is_a_day(old) and old.kind != "day" and old.text not in self._recorded_now
        if places and not is_a_date:  # a file has two such by chance
            places.difference_update(self._written.places_of(old))
        return bool(places)

    def _varied(self, recorded: Token) -> bool:
        return self._proves or recorded.text in self._varies


def are_near(old: Token, new: Token) -> bool:
    """Whether both are times that one clock could have given, and so no random numbers."""
    before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
    if not (before and after and old.kind == new.kind):
        return False
    return abs(before.seconds - after.seconds) < (DAY if old.kind == "epoch" else DAY / 24)


def _as_time(digits: str) -> Token:
    return Token(0, 0, "time", with_colons(digits))
