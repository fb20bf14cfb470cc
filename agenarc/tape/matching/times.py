"""Whether a live time is the recorded one, as a clock has moved it, or is a change."""

import re
from collections.abc import Iterable, Iterator, Sequence
from time import localtime
from typing import NamedTuple, Self

from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.clock import DAY, TIME_KINDS, Clock, day_of, names_day, read_time
from agenarc.tape.matching.clock_reads import ReadJudge
from agenarc.tape.matching.constants import Constants, is_a_day, place_named
from agenarc.tape.matching.distances import Distances, Known
from agenarc.tape.matching.forms import Form, with_colons
from agenarc.tape.matching.imported import imported_values
from agenarc.tape.matching.pace import Pace
from agenarc.tape.matching.pieces import Piece
from agenarc.tape.matching.tokens import Token

MOVED_CLOCK = "the clock"
"""In `varies`, says that the proof ran ahead, so the times which follow the clock differed."""
UNPROVEN = "maybe "
"""In `varies`, stands before a time of which that proof says nothing."""

_TIMEDELTA = re.compile(r"0:(\d\d):(\d\d\.\d+)")


class SentAt(NamedTuple):
    """When a recorded request was sent, as its turn says."""

    started: float | None = None
    told: Sequence[str] | None = None

    @classmethod
    def of(cls, turn: Exchange) -> Self:
        return cls(turn.started, turn.told)


class TimeJudge:
    """Weighs what the proof saw, how the clocks have moved, and what is written down."""

    def __init__(
        self, tape: Tape, clock: Clock, written: Constants, pace: Pace | None, proves: bool
    ) -> None:
        self._clock, self._pace, self._proves = clock, pace, proves
        self._written, self._was_written = written, tape.constants
        self._recorded_now = set(tape.now)
        self._varies = set(() if proves else tape.varies or ())
        self._guesses = tape.varies is None and not proves
        self.reads = ReadJudge(self._varies, proves)

    def step_to_show(self, recorded: Iterable[Piece], lasted: float) -> int:
        """Gives how far a proof's clock must move, so that those of their times differ that can."""
        steps = (
            distances.step_to_show(time, time.text in self._recorded_now, lasted)
            for distances, _ in self._distances(SentAt())
            for time in times_in(recorded)
        )
        return max(steps, default=0)

    def are_same(self, old: Token, new: Token, when: SentAt) -> bool:
        """Whether the recorded time has become the live one with no edit."""
        if self._pace:
            has_moved = any(self._has_moved(old, new, *paced) for paced in self._distances(when))
        else:
            before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
            is_alike = bool(before and after and before.form == after.form)
            was_present = is_alike and old.text in self._recorded_now
            has_moved = was_present and self._clock.is_present(new.kind, new.text)
            has_moved |= self._varied(old) and _spans_in(old, new) is not None
        return has_moved and not self._is_edit(old, new)

    def has_moved_in_form(self, form: Form, old: str, new: str, when: SentAt) -> bool:
        """Whether a bare time of day or a countdown has moved no further than the clock."""
        at_each_pace = self._distances(when)
        if form.kind != "time":
            moved = (float(new) - float(old)) * form.unit
            return any(
                distances.explains(old, moved, form.unit, started)
                for distances, started in at_each_pace
            )
        times = _as_time(old), _as_time(new)
        known = Known(is_machines=self._clock.asks_by_machine)
        return not self._pace or any(
            distances.is_same(*times, at, known) for distances, at in at_each_pace
        )

    def was_a_time(self, when: SentAt, digits: str, is_worded: bool) -> bool:
        """Whether digits like `140509` can have been the recording's time of day."""
        time = _as_time(digits)
        return any(
            distances.was_the_time(time, at)
            or (is_worded and distances.may_be_from_clock(time, at))
            for distances, at in self._distances(when)
        )

    def _distances(self, when: SentAt) -> Iterator[tuple[Distances, float | None]]:
        """Gives them at each pace by which a request's times may move, with its start in that."""
        if self._pace and when.told:
            yield Distances(self._pace.without_machine(), self.reads), when.started
            later, started = self._pace.of_later_run(when.told)
            yield Distances(later, self.reads), started
        elif self._pace:
            yield Distances(self._pace, self.reads), when.started

    def _has_moved(
        self, old: Token, new: Token, distances: Distances, started: float | None
    ) -> bool:
        spans = _spans_in(old, new) if self._varied(old) else None
        if spans and distances.could_have_measured(*spans, started):
            return True
        # Both are asked, because a proof that follows soon may not be able to tell them apart.
        counts_down = self._varied(old) and distances.counts_down(old, new, started)
        known = self._known(distances, old, started)
        if distances.is_same(old, new, started, known) or counts_down:
            return True
        may_be_imported = not (known.is_machines or self._clock.readers.has_others)
        return (
            may_be_imported
            and distances.is_same(old, new, started, known._replace(is_machines=True))
            and self._was_made_on_import(new)
        )

    def _known(self, distances: Distances, old: Token, started: float | None) -> Known:
        known = Known(old.text in self._recorded_now, is_machines=self._clock.asks_by_machine)
        if self._guesses:
            return known._replace(may_vary=distances.may_be_from_clock(old, started))
        if self._varied(old):
            return known
        was_equal = UNPROVEN + old.text not in self._varies
        ran_ahead = was_equal and MOVED_CLOCK in self._varies
        reading = read_time(old.kind, old.text)
        is_fixed = ran_ahead and reading and reading.step == 1 and not self._clock.is_overruled
        # The proof may have read from a cache the very time that its recording put there.
        is_fixed = is_fixed and not distances.was_during_run(old, started)
        may_vary = distances.may_have_hidden(old, started, known.was_present, ran_ahead)
        return known._replace(may_vary=may_vary, is_fixed=bool(is_fixed), was_equal=was_equal)

    def _was_made_on_import(self, live: Token) -> bool:
        """Whether a module held it, or the machine's day, from which any other can be reckoned."""
        opened = self._clock.opened
        todays = {
            day_of(opened + offset).toordinal() for offset in (0, localtime(opened).tm_gmtoff)
        }
        return any(
            live.text in value and not self._written.spells_out(value)
            if isinstance(value, str)
            else (is_a_day(live) and value.toordinal() in todays)
            or names_day(live.kind, live.text, value)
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


def times_in(pieces: Iterable[Piece]) -> Iterable[Token]:
    tokens = (token for piece in pieces for token in piece.content.tokens)
    return {token.text: token for token in tokens if token.kind in TIME_KINDS}.values()


def are_near(old: Token, new: Token) -> bool:
    """Whether both are times that one clock could have given, and so no random numbers."""
    before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
    if not (before and after and old.kind == new.kind):
        return False
    return abs(before.seconds - after.seconds) < (DAY if old.kind == "epoch" else DAY / 24)


def _spans_in(old: Token, new: Token) -> tuple[float, float] | None:
    """Reads two texts like `0:00:02.5` as seconds."""
    spans = filter(None, (_TIMEDELTA.fullmatch(token.text) for token in (old, new)))
    seconds = [int(span[1]) * 60 + float(span[2]) for span in spans]
    return (seconds[0], seconds[1]) if len(seconds) == 2 else None


def _as_time(digits: str) -> Token:
    return Token(0, 0, "time", with_colons(digits))
