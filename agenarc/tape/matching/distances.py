"""Compares two times by their distances from the present of each one's run."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from agenarc.tape.matching.clock import (
    DAY,
    NEAR,
    Reading,
    day_of,
    is_same_day,
    lies_within,
    read_time,
)
from agenarc.tape.matching.clock_reads import ClockRead, ReadJudge, kind_of_read
from agenarc.tape.matching.gaps import ROUND_DISTANCE
from agenarc.tape.matching.pace import JITTER, Pace
from agenarc.tape.matching.tokens import Token

_QUARTER_HOUR = 900  # every zone's midnight falls on one
_HOUR = 3600
_SECONDS_TO_START = 10
_FURTHEST_EPOCH = 400 * DAY  # a number that is further off is taken for an id


class Known(NamedTuple):
    """What is known or guessed of a recorded time, besides its text."""

    was_present: bool = False
    may_vary: bool = True
    """It counts as moved by a clock that has hardly moved."""
    is_fixed: bool = False
    """A proof saw that its seconds follow no clock. It may still be one that was rounded."""
    is_machines: bool = False
    """The code that wrote it ran on the machine's clock."""
    was_equal: bool = False
    """It was the same in a proof. If it is in minutes, it was read in its request's minute."""


class Distances:
    """Tells at one pace how a recorded time lay to its run, and whether a live one lies alike."""

    def __init__(self, pace: Pace, reads: ReadJudge) -> None:
        self._pace, self._clock, self._reads = pace, pace.clock, reads

    def is_same(self, old: Token, new: Token, started: float | None, known: Known) -> bool:
        """Whether the live time is as far from its present as the recorded one was from its own."""
        if old.kind == "day":
            return self._is_same_day(old.text, new.text, known)
        before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
        if not (before and after and before.form == after.form):
            return False
        if not self._is_same_zone(before, after):
            return False
        if not known.is_fixed and self._has_kept_its_distance(old, new, before, started, known):
            return True
        if not _are_rounded(before, after):
            return False
        by_minute = before._replace(step=60)
        return self._has_kept_its_distance(old, new, by_minute, started, known) or (
            known.is_machines and old.kind != "time" and self._has_moved_by_unit(before, after)
        )

    def _has_kept_its_distance(
        self, old: Token, new: Token, before: Reading, started: float | None, known: Known
    ) -> bool:
        after = (read_time(new.kind, new.text) or before)._replace(step=before.step)
        if known.was_present and self._clock.is_overruled:
            return self._has_moved_with_own_clock(new, before, after, started)
        reads = self._possible_reads(old, before, after, started, known)
        if before.step == DAY:
            return any(reads)
        return self._reads.allow(old.text, reads) or (
            known.was_present and self._is_from_import(before, after, old.kind)
        )

    def _has_moved_with_own_clock(
        self, new: Token, before: Reading, after: Reading, started: float | None
    ) -> bool:
        """Judges a time near the present of a clock that the program has set by itself."""
        first, last = self._clock.span_of_own()
        lasted = self._pace.asked(started) - self._pace.began
        if not lies_within(before, new.kind, first - NEAR, last + lasted + NEAR):
            return self._clock.is_present(new.kind, new.text)  # it is set elsewhere in this run
        are_present = lies_within(before, new.kind, first - JITTER, last + lasted + JITTER)
        are_present &= lies_within(after, new.kind, first - JITTER, last + JITTER)
        return first < last and (are_present or abs(after.seconds - before.seconds) <= JITTER)

    def _possible_reads(
        self, old: Token, before: Reading, after: Reading, started: float | None, known: Known
    ) -> Iterator[ClockRead]:
        """Gives a read of each clock that could have moved the time so far, at any point."""
        pace, moved = self._pace, after.seconds - before.seconds
        asked = pace.asked(started)
        seconds, step = self._nearest_to(asked, before, old.kind), before.step
        was_late = known.was_equal and step > 1
        for move in pace.moves(before, max(asked, pace.reached), asked):
            if old.kind == "time":
                moved = move.least + (moved - move.least) % DAY
            if not move.least <= moved <= move.most:
                continue
            is_machine = move.clock == "machine"
            if move.least <= 0 <= move.most:
                is_likely = known.may_vary or (
                    is_machine and self._may_be_the_machines(old, after, started, known.was_present)
                )
            else:  # someone may well have changed it by as much time as has passed
                is_heard = known.was_present or before.step == 1
                is_heard = is_heard and self._clock.may_hear_from_machine
                is_likely = not is_machine or known.is_machines or is_heard
            if is_likely:
                lag = moved - move.rezoned
                yield kind_of_read(move)(pace, move, lag, asked, seconds, step, was_late)

    def _nearest_to(self, moment: float, reading: Reading, kind: str) -> float:
        """Gives a recorded time in seconds since 1970, by the zone and day nearest to a moment."""
        ahead = [reading.seconds - offset - moment for offset in self._offsets(reading)]
        if kind == "time":
            ahead = [(seconds + DAY / 2) % DAY - DAY / 2 for seconds in ahead]
        return moment + min(ahead, key=abs)

    def _offsets(self, recorded: Reading) -> tuple[int, ...]:
        """Gives the zones in which a recorded time may be, as seconds to take from it."""
        return (0,) if recorded.has_zone else (0, self._pace.offset_then())

    def _has_moved_by_unit(self, before: Reading, after: Reading) -> bool:
        """Whether a set time of day has moved by the days that passed, or an hour by the hours."""
        for then, here, recorded, live in self._pace.moments():
            old, new = (
                before.seconds + then * before.has_zone,
                after.seconds + here * after.has_zone,
            )
            is_this_hour = old % _HOUR == 0 and abs(old - recorded) <= _HOUR
            for unit in (DAY, _HOUR) if is_this_hour else (DAY,):
                if new - old == unit * (live // unit - recorded // unit):
                    return True
        return False

    def _is_same_day(self, old: str, new: str, known: Known) -> bool:
        """Whether a text like `03/01/26` or `Friday` has moved with the machine's clock."""
        return (known.is_machines or self._clock.runs_on_machine) and any(
            is_same_day(old, day_of(recorded), new, day_of(live), only_today=not known.is_machines)
            for _, _, recorded, live in self._pace.moments()
        )

    def was_during_run(self, old: Token, started: float | None) -> bool:
        """Whether the recording's clock showed that time between its start and this request."""
        return self._was_shown(
            old, self._pace.began, max(self._pace.asked(started), self._pace.reached)
        )

    def could_have_measured(self, old: float, new: float, started: float | None) -> bool:
        """Whether each of two spans of seconds fits into its run so far."""
        recorded = max(self._pace.asked(started), self._pace.reached) - self._pace.began
        live = self._clock.now() - self._clock.set_to + self._pace.lead
        return old <= recorded + _SECONDS_TO_START and new <= live + _SECONDS_TO_START

    def explains(self, old: str, moved: float, unit: float, started: float | None) -> bool:
        """Whether a count of the time to or since a moment can have moved by so many seconds."""
        asked, slack = self._pace.asked(started), unit if unit > 1 else 0
        reads = (
            kind_of_read(move)(self._pace, move, seconds, asked, unit=max(unit, 1))
            for move in self._pace.moves(Reading(0, 1, True, None), asked, asked)
            for seconds in (moved, -moved)
            if move.least - slack < seconds < move.most + slack
            and (self._clock.runs_on_machine or move.clock != "machine")
        )
        return self._reads.allow(old, reads)

    def counts_down(self, old: Token, new: Token, started: float | None) -> bool:
        """Whether a text like `0:59:58` has gone back as far as the clock has gone on."""
        before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
        if not (before and after and old.kind == "time" and before.step == after.step == 1):
            return False
        return self.explains(old.text, after.seconds - before.seconds, 1, started)

    def may_have_hidden(
        self, old: Token, started: float | None, was_present: bool, ran_ahead: bool
    ) -> bool:
        """Whether a time may follow the tape's clock, though it was the same in the proof."""
        if self._clock.shift is None:
            return False
        if ran_ahead:
            return was_present
        return was_present or self._is_in_step(old, started)

    def step_to_show(self, old: Token, was_present: bool, started: float | None) -> int:
        """Gives how far the clock must move to show if it gave a time, or 0 if that is no doubt."""
        if not (reading := read_time(old.kind, old.text)):
            return 0
        is_in_doubt = reading.step == 1 or (not was_present and self._is_in_step(old, started))
        return reading.step * is_in_doubt

    def _may_be_the_machines(
        self, old: Token, live: Reading, started: float | None, was_present: bool
    ) -> bool:
        """Whether the machine's clock, which no proof can set ahead, may have given a time."""
        if self._clock.is_frozen:
            return False
        if self._clock.runs_on_machine if live.step == 1 else self._clock.asks_by_machine:
            return was_present or self._is_in_step(old, started)
        span = self._clock.opened, self._clock.machine_now()
        return was_present and lies_within(live, old.kind, *span)  # as a database tells the time

    def _is_in_step(self, old: Token, started: float | None) -> bool:
        """Whether a time lay as an expiry does: close to the present, or a round distance off."""
        reading = read_time(old.kind, old.text)
        if not (reading and reading.step < DAY and self.may_be_from_clock(old, started)):
            return False
        since = reading.seconds + reading.step - self._pace.began
        lasted = max(self._pace.reached - self._pace.began, started or 0)
        if reading.step == 1 and any(abs(since - zone) < _HOUR for zone in self._offsets(reading)):
            return True
        # A time that is round itself was typed. A recording may begin at a round time by chance.
        if reading.step == 1 and reading.seconds % ROUND_DISTANCE == 0:
            return False
        return (since + JITTER) % ROUND_DISTANCE <= lasted + reading.step + 2 * JITTER

    def was_the_time(self, old: Token, started: float | None) -> bool:
        """Whether a time of day was shown by the recording's clock, in its zone or in UTC."""
        last = max(self._pace.asked(started), self._pace.reached)
        return self._was_shown(old, self._pace.began - _SECONDS_TO_START, last + JITTER)

    def _was_shown(self, old: Token, first: float, last: float) -> bool:
        reading = read_time(old.kind, old.text)
        return reading is not None and any(
            lies_within(Reading(reading.seconds - offset, 1, True, None), old.kind, first, last)
            for offset in self._offsets(reading)
        )

    def may_be_from_clock(self, old: Token, started: float | None) -> bool:
        """Guesses whether a time was near the present, and a time of day the present somewhere."""
        if not (reading := read_time(old.kind, old.text)):
            return False
        since = reading.seconds + reading.step - self._pace.began
        if old.kind != "time":
            return abs(since) < (_FURTHEST_EPOCH if old.kind == "epoch" else math.inf)
        lasted = max(self._pace.reached - self._pace.began, started or 0)
        return (since + JITTER) % _QUARTER_HOUR <= lasted + reading.step + 2 * JITTER

    def _is_same_zone(self, before: Reading, after: Reading) -> bool:
        """Whether they name one zone, in summer or winter, or each the zone of its machine."""
        if before.offset == after.offset:
            return True
        is_later = abs(after.seconds - before.seconds) > DAY
        if is_later and abs(after.offset - before.offset) == _HOUR:
            return True
        here = time.localtime(self._clock.machine_now()).tm_gmtoff
        return (before.offset, after.offset) == (self._pace.offset_then(), here)

    def _is_from_import(self, before: Reading, after: Reading, kind: str) -> bool:
        if not self._clock.is_from_import(after, kind):
            return False
        earlier = DAY / 24 if kind == "time" else DAY
        in_utc = before.seconds - (0 if before.has_zone else self._pace.offset_then())
        readings = (before._replace(seconds=s, has_zone=True) for s in (before.seconds, in_utc))
        return any(
            lies_within(r, kind, self._pace.began - earlier, self._pace.began) for r in readings
        )


def _are_rounded(before: Reading, after: Reading) -> bool:
    """Whether both name the start of a minute or the end of an hour, as the bounds of a day do."""
    is_bound = int(before.seconds % 60) == 0 or int(before.seconds + 1) % _QUARTER_HOUR == 0
    return before.step < DAY and is_bound and before.seconds % 60 == after.seconds % 60
