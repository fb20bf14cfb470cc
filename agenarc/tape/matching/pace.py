"""How this playing's time stands to the recording's, and so which times are the same one."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from agenarc.tape.file.exchange import Exchange
from agenarc.tape.matching.clock import (
    DAY,
    Clock,
    Reading,
    day_of,
    is_same_day,
    lies_within,
    read_time,
)
from agenarc.tape.matching.gaps import Gaps, Point, Read
from agenarc.tape.matching.tokens import Token

_QUARTER_HOUR = 900  # every zone's midnight falls on one
_ROUND_DISTANCE = 300
_HOUR = 3600
_JITTER = 2
_SECONDS_TO_START = 10
_FURTHEST_EPOCH = 400 * DAY  # a number that is further off is taken for an id
_LONGEST_GAP = 10


class Known(NamedTuple):
    """What is known or guessed of a recorded time, besides its text."""

    was_present: bool = False
    may_vary: bool = True
    """It counts as moved by a clock that has hardly moved."""
    is_fixed: bool = False
    """A proof saw that its seconds follow no clock. It may still be one that was rounded."""
    is_machines: bool = False
    """The code that wrote it ran on the machine's clock."""
    read: Read = "unknown"


@dataclass
class _Lags:
    """The least and the most that a clock has been ahead of the recording, at the same point."""

    least: float = float("inf")
    most: float = float("-inf")

    def add(self, lag: float) -> None:
        if lag < self.least:
            self.least = lag
        if lag > self.most:
            self.most = lag


class Pace:
    """Keeps a playing's clock in step with its tape, and tells a time that moved with a clock."""

    def __init__(self, recorded_at: datetime, zone: str | None, clock: Clock, proves: bool) -> None:
        self._recorded_at, self._began = recorded_at, recorded_at.timestamp()
        self._zone = zone
        self._clock = clock
        self._proves = proves
        self._reached = self._began
        self._reads_machines_clock = self._reads_tapes_clock = True
        self.lead = 0.0
        """The seconds by which a proof's clock is set ahead of the recording's."""
        self._step_shown = 0
        self.caught_up_at: set[float] = set()
        """The starts of the calls at which a proof was level with its recording after all."""
        self._machine, self._program = _Lags(), _Lags()
        self._machine.add(lag := clock.opened - self._began)
        self._gaps = Gaps(Point(self._began, lag))

    @property
    def start(self) -> float:
        """The moment that the program's clock is set to."""
        return self._began + self.lead

    def of_later_run(self, told: Sequence[str]) -> "Pace":
        """Gives the pace of the machine's clock against the run that added a request."""
        began, asked = map(datetime.fromisoformat, told)
        pace = Pace(began, None, self._clock, False)
        pace._reads_tapes_clock = False
        pace.note((asked - began).total_seconds())
        return pace

    def without_machine(self) -> "Pace":
        """Gives this pace for a request whose times of the machine's clock are a later run's."""
        pace = copy(self)
        pace._reads_machines_clock = False
        return pace

    def run_ahead(self, times: Iterable[tuple[Token, bool]], calls: Collection[Exchange]) -> None:
        """Puts a proof so far ahead that each of these times differs, if a clock gave it.

        Each comes with whether it was the present. A tape that needs no lead gets none, since a
        proof should run as its replays will.
        """
        started = reached = longest_gap = 0.0
        for started, seconds in sorted((call.started or 0, call.seconds or 0) for call in calls):
            longest_gap = max(longest_gap, started - reached)
            reached = max(reached, started + seconds)
        step = max((self._step_to_show(*time, reached) for time in times), default=0)
        added = [datetime.fromisoformat(call.told[1]).timestamp() for call in calls if call.told]
        too_soon = max([self._began + started, *added]) + 1 - self._clock.machine_now()
        if not step or self._clock.is_frozen or too_soon > _JITTER:  # the clock is the program's
            return
        time.sleep(max(too_soon, 0))  # no other means moves the machine's clock
        # The proof may do in no time what the recording did between two calls, such as imports.
        self._step_shown, self.lead = step, step + 1 + min(longest_gap, _LONGEST_GAP)

    def note(self, seconds: float) -> None:
        """Takes note that the playing is where the recording was after so many seconds."""
        self._gaps.call_begins(self._note(self._began + seconds, self._clock.machine_now()))
        is_led = self.lead and self._clock.shift is not None
        if is_led and abs(self._clock.now() - self._began - seconds) < self._step_shown:
            self.caught_up_at.add(seconds)

    def skip_to(self, seconds: float, streamed_since: float | None = None) -> None:
        """Moves the program's clock on, as if a call had taken its recorded time.

        A proof stops at the start of that second, so that a measured duration varies in it.
        """
        clock, moment = self._clock, self._began + seconds
        machine = clock.machine_now()
        goal = (moment + self.lead) // 1 if self._proves else moment
        if clock.shift is not None and goal > (now := machine + clock.shift):
            clock.shift += goal - now
        self._gaps.call_ends(self._note(moment, machine))
        if streamed_since is not None:  # the program reads the first piece only now
            self._note(self._began + streamed_since, machine)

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
        clock, asked, was_present = self._clock, self._asked(started), known.was_present
        after = (read_time(new.kind, new.text) or before)._replace(step=before.step)
        if was_present and clock.is_overruled:
            return clock.is_present(new.kind, new.text)
        if was_present and self._is_from_import(before, after, old.kind):
            return True
        moved = after.seconds - before.seconds
        for is_machine, least, most, rezoned in self._moves(
            before, max(asked, self._reached), asked
        ):
            if old.kind == "time":
                moved = least + (moved - least) % DAY
            if not least <= moved <= most:
                continue
            request = Point(asked, clock.machine_now() - asked)
            is_by_seconds = is_machine and before.step == 1
            if is_by_seconds and not self._gaps.allow(
                before.seconds, moved - rezoned, request, known.read
            ):
                continue
            if least <= 0 <= most:
                is_likely = known.may_vary or (
                    is_machine and self._may_be_the_machines(old, after, started, was_present)
                )
            else:  # someone may well have changed it by as much time as has passed
                is_heard = (was_present or before.step == 1) and clock.may_hear_from_machine
                is_likely = not is_machine or known.is_machines or is_heard
            if is_likely:
                return True
        return False

    def _has_moved_by_unit(self, before: Reading, after: Reading) -> bool:
        """Whether a set time of day has moved by the days that passed, or an hour by the hours."""
        for then, here, recorded, live in self._moments():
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
            for _, _, recorded, live in self._moments()
        )

    def _moments(self) -> Iterator[tuple[int, int, float, float]]:
        """Gives the offsets of both runs' zones, and both runs' times at their start or now."""
        if not self._reads_machines_clock:
            return
        now = self._clock.machine_now()
        for then, here in {(0, 0), (self._offset_then(), time.localtime(now).tm_gmtoff)}:
            for recorded, live in ((self._began, self._clock.opened), (self._reached, now)):
                yield then, here, recorded + then, live + here

    def was_during_run(self, old: Token, started: float | None) -> bool:
        """Whether the recording's clock showed that time between its start and this request."""
        return self._was_shown(old, self._began, max(self._asked(started), self._reached))

    def could_have_measured(self, old: float, new: float, started: float | None) -> bool:
        """Whether each of two spans of seconds fits into its run so far."""
        recorded = max(self._asked(started), self._reached) - self._began
        live = self._clock.now() - self._clock.set_to + self.lead
        return old <= recorded + _SECONDS_TO_START and new <= live + _SECONDS_TO_START

    def explains(self, moved: float, unit: float, started: float | None) -> bool:
        """Whether a count of the time to or since a moment can have moved by so many seconds."""
        asked, slack = self._asked(started), unit if unit > 1 else 0
        return any(
            least - slack < seconds < most + slack
            for is_machine, least, most, _ in self._moves(Reading(0, 1, True, None), asked, asked)
            for seconds in (moved, -moved)
            if self._clock.runs_on_machine or not is_machine
        )

    def counts_down(self, old: Token, new: Token, started: float | None) -> bool:
        """Whether a text like `0:59:58` has gone back as far as the clock has gone on."""
        before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
        if not (before and after and old.kind == "time" and before.step == after.step == 1):
            return False
        return self.explains(after.seconds - before.seconds, 1, started)

    def may_have_hidden(
        self, old: Token, started: float | None, was_present: bool, ran_ahead: bool
    ) -> bool:
        """Whether a time may follow the tape's clock, though it was the same in the proof."""
        if self._clock.shift is None:
            return False
        if ran_ahead:
            return was_present
        return was_present or self._is_in_step(old, started)

    def _step_to_show(self, old: Token, was_present: bool, started: float | None) -> int:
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
        since = reading.seconds + reading.step - self._began
        lasted = max(self._reached - self._began, started or 0)
        offsets = (0,) if reading.has_zone else (0, self._offset_then())
        if reading.step == 1 and any(abs(since - offset) < _HOUR for offset in offsets):
            return True
        # A time that is round itself was typed. A recording may begin at a round time by chance.
        if reading.step == 1 and reading.seconds % _ROUND_DISTANCE == 0:
            return False
        return (since + _JITTER) % _ROUND_DISTANCE <= lasted + reading.step + 2 * _JITTER

    def was_the_time(self, old: Token, started: float | None) -> bool:
        """Whether a time of day was shown by the recording's clock, in its zone or in UTC."""
        last = max(self._asked(started), self._reached)
        return self._was_shown(old, self._began - _SECONDS_TO_START, last + _JITTER)

    def _was_shown(self, old: Token, first: float, last: float) -> bool:
        reading = read_time(old.kind, old.text)
        return reading is not None and any(
            lies_within(Reading(reading.seconds - offset, 1, True, None), old.kind, first, last)
            for offset in ((0,) if reading.has_zone else (0, self._offset_then()))
        )

    def may_be_from_clock(self, old: Token, started: float | None) -> bool:
        """Guesses whether a time was near the present, and a time of day the present somewhere."""
        if not (reading := read_time(old.kind, old.text)):
            return False
        since = reading.seconds + reading.step - self._began
        if old.kind != "time":
            return abs(since) < (_FURTHEST_EPOCH if old.kind == "epoch" else math.inf)
        lasted = max(self._reached - self._began, started or 0)
        return (since + _JITTER) % _QUARTER_HOUR <= lasted + reading.step + 2 * _JITTER

    def _asked(self, started: float | None) -> float:
        return self._reached if started is None else self._began + started

    def _is_same_zone(self, before: Reading, after: Reading) -> bool:
        """Whether they name one zone, in summer or winter, or each the zone of its machine."""
        if before.offset == after.offset:
            return True
        is_later = abs(after.seconds - before.seconds) > DAY
        if is_later and abs(after.offset - before.offset) == _HOUR:
            return True
        here = time.localtime(self._clock.machine_now()).tm_gmtoff
        return (before.offset, after.offset) == (self._offset_then(), here)

    def _note(self, moment: float, machine: float) -> Point:
        if moment > self._reached:
            self._reached = moment
        self._machine.add(lag := machine - moment)
        self._program.add(lag + (self._clock.shift or 0))
        return Point(moment, lag)

    def _is_from_import(self, before: Reading, after: Reading, kind: str) -> bool:
        if before.step == DAY or not self._clock.is_from_import(after, kind):
            return False
        earlier = DAY / 24 if kind == "time" else DAY
        in_utc = before.seconds - (0 if before.has_zone else self._offset_then())
        readings = (before._replace(seconds=s, has_zone=True) for s in (before.seconds, in_utc))
        return any(lies_within(r, kind, self._began - earlier, self._began) for r in readings)

    def _moves(
        self, reading: Reading, last: float, asked: float
    ) -> Iterator[tuple[bool, float, float, int]]:
        """Gives for each clock and zone how far a text can have moved, and how far by the zone."""
        clock, step = self._clock, reading.step
        clocks = [
            (True, self._machine, clock.opened, clock.machine_now())
        ] * self._reads_machines_clock
        if clock.shift is not None and self._reads_tapes_clock:
            if clock.runs_on_machine:  # a fork has the tape's clock, but is not moved on with it
                unmoved = min(self._machine.least, clock.machine_now() - asked)
                self._program.add(unmoved + clock.set_to - clock.opened)
            clocks.append((False, self._program, clock.set_to, clock.now()))
        for is_machine, lags, opened, now in clocks:
            offsets = {(0, 0)}
            if not reading.has_zone:
                offsets.add((self._offset_then(), time.localtime(now).tm_gmtoff))
            for then, here in offsets:
                ends = (opened - self._began, now - asked)
                least = min(lags.least, *ends) + here - then - _JITTER
                most = max(lags.most, *ends) + here - then + _JITTER
                if step > 1:
                    first, latest = (opened + here) // step, (now + here) // step
                    least = step * max(least // step, first - (last + then) // step)
                    most = step * min(-(-most // step), latest - (self._began + then) // step)
                yield is_machine, least, most, here - then

    def _offset_then(self) -> int:
        from zoneinfo import ZoneInfo

        try:
            offset = self._recorded_at.astimezone(ZoneInfo(self._zone or "")).utcoffset()
        except (KeyError, ValueError, OSError):  # a zone in POSIX form, or one that is not here
            offset = self._recorded_at.utcoffset()
        return int(offset.total_seconds()) if offset else 0


def _are_rounded(before: Reading, after: Reading) -> bool:
    """Whether both name the start or the end of a minute, as the bounds of a day do."""
    second = int(before.seconds % 60)
    return before.step < DAY and second in (0, 59) and before.seconds % 60 == after.seconds % 60
