"""Whether a live time is the recorded one, as a clock has moved it, or is a change."""

import re
from collections.abc import Iterable, Iterator

from agenarc.tape.file.format import Tape
from agenarc.tape.matching.clock import DAY, TIME_KINDS, Clock, names_day, read_time
from agenarc.tape.matching.constants import Constants, is_a_day, place_named
from agenarc.tape.matching.forms import Form, with_colons
from agenarc.tape.matching.imported import imported_values
from agenarc.tape.matching.pace import Known, Pace
from agenarc.tape.matching.pieces import Piece
from agenarc.tape.matching.tokens import Token

MOVED_CLOCK = "the clock"
"""In `varies`, says that the proof ran ahead, so the times which follow the clock differed."""
UNPROVEN = "maybe "
"""In `varies`, stands before a time of which that proof says nothing."""

_TIMEDELTA = re.compile(r"0:(\d\d):(\d\d\.\d+)")


class TimeJudge:
    """Weighs what the proof saw, how the clocks have moved, and what is written down."""

    def __init__(
        self, tape: Tape, clock: Clock, written: Constants, pace: Pace | None, proves: bool
    ) -> None:
        self._clock, self._pace, self._proves = clock, pace, proves
        self._written, self._was_written = written, tape.constants
        self._recorded_now, self._told = set(tape.now), tape.told
        self._varies = set(() if proves else tape.varies or ())
        self._guesses = tape.varies is None and not proves

    @property
    def last_told(self) -> float:
        """The seconds from the recording's start to the last time that a later run added."""
        return max((sent for _, sent in self._told.values()), default=0)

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
            known = Known(is_machines=self._clock.asks_by_machine)
            return not pace or pace.is_same(_as_time(old), _as_time(new), started, known)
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
        pace, clock = self._pace, self._clock
        if self._varied(old) and self._is_same_span(old, new, started):
            return True
        if not pace:
            before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
            is_alike = before and after and before.form == after.form
            return bool(is_alike and old.text in self._recorded_now) and clock.is_present(
                new.kind, new.text
            )
        if told := self._told.get(old.text):
            later = pace.of_later_run(*told)
            if self._has_kept_pace(later, old, new, None):
                return True
            if clock.shift is None:
                return False
        return self._has_kept_pace(pace, old, new, started)

    def _is_same_span(self, old: Token, new: Token, started: float | None) -> bool:
        """Whether a text like `0:00:02.5` is a measured duration, or counts down to one moment."""
        pace, spans = self._pace, [_TIMEDELTA.fullmatch(token.text) for token in (old, new)]
        seconds = [int(span[1]) * 60 + float(span[2]) for span in spans if span]
        if len(seconds) == 2 and (
            not pace or pace.could_have_measured(seconds[0], seconds[1], started)
        ):
            return True
        return bool(pace and pace.counts_down(old, new, started))

    def _has_kept_pace(self, pace: Pace, old: Token, new: Token, started: float | None) -> bool:
        known = self._known(pace, old, started)
        if pace.is_same(old, new, started, known):
            return True
        may_be_imported = not (known.is_machines or self._clock.readers.has_others)
        return (
            may_be_imported
            and pace.is_same(old, new, started, known._replace(is_machines=True))
            and self._was_made_on_import(new)
        )

    def _known(self, pace: Pace, old: Token, started: float | None) -> Known:
        known = Known(old.text in self._recorded_now, is_machines=self._clock.asks_by_machine)
        if self._guesses:
            return known._replace(may_vary=pace.may_be_from_clock(old, started))
        if self._varied(old):
            return known
        ran_ahead = MOVED_CLOCK in self._varies and UNPROVEN + old.text not in self._varies
        reading = read_time(old.kind, old.text)
        is_fixed = ran_ahead and reading and reading.step == 1 and not self._clock.is_overruled
        # The proof may have read from a cache the very time that its recording put there.
        is_fixed = is_fixed and not pace.was_during_run(old, started)
        may_vary = pace.may_have_hidden(old, started, known.was_present, ran_ahead)
        return known._replace(may_vary=may_vary, is_fixed=bool(is_fixed))

    def _was_made_on_import(self, live: Token) -> bool:
        """Whether one of the user's modules held it, with no source that spells it out."""
        return any(
            live.text in value and not self._written.spells_out(value)
            if isinstance(value, str)
            else names_day(live.kind, live.text, value)
            for value in imported_values
        )

    def _is_edit(self, old: Token, new: Token) -> bool:
        """Whether a time stands where the recorded one was written, so that no clock moved it."""
        places = set(map(place_named, self._was_written.get(old.text, ())))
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
