"""How this playing's time stands to the recording's."""

import time
from bisect import bisect, insort
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from agenarc.tape.file.exchange import Exchange
from agenarc.tape.matching.clock import Clock, Reading
from agenarc.tape.matching.gaps import Gaps, Point

JITTER = 2
"""The seconds by which a time may differ for no reason that can be seen."""
_LONGEST_GAP = 10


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


class Move(NamedTuple):
    """How far a text can have moved with one clock, if that was read at any point."""

    clock: Literal["tape", "machine", "fork"]
    least: float
    most: float
    rezoned: int
    """How much of that is from a change of zone."""
    shift: float
    """How far a fork's clock is ahead of the machine's."""


class Pace:
    """Keeps a playing's clock in step with its tape, and knows how far each clock is from it."""

    def __init__(self, recorded_at: datetime, zone: str | None, clock: Clock, proves: bool) -> None:
        self._recorded_at, self.began = recorded_at, recorded_at.timestamp()
        self._zone = zone
        self.clock = clock
        self._proves = proves
        self.reached = self.began
        self._reads_machines_clock = self._reads_tapes_clock = True
        self.lead = 0.0
        """The seconds by which a proof's clock is set ahead of the recording's."""
        self._step_shown = 0
        self.caught_up_at: set[float] = set()
        """The starts of the calls at which a proof was level with its recording after all."""
        self._machine, self._program = _Lags(), _Lags()
        self._machine.add(lag := clock.opened - self.began)
        self.gaps = Gaps(Point(self.began, lag))
        self._calls: list[tuple[float, float]] = []
        """When each one ended and began, in order."""
        self.longest_call = 0.0
        self._later_runs: dict[str, Pace] = {}

    @property
    def start(self) -> float:
        """The moment that the program's clock is set to."""
        return self.began + self.lead

    def of_later_run(self, told: Sequence[str]) -> tuple["Pace", float]:
        """Gives the machine's pace against the run that added a request, and its start in that."""
        later, started = self._later_run(told)
        pace = copy(later)
        pace.reached = max(later.reached, later.began + started)
        return pace, started

    def note_added(self, told: Sequence[str], seconds: float) -> None:
        """Takes note that a call has played which a later run added, and which took so long."""
        later, started = self._later_run(told)
        moment, machine = later.began + started, self.clock.machine_now()
        later.gaps.call_begins(later._note(moment, machine))
        later.gaps.call_ends(later._note(moment + seconds, machine))

    def _later_run(self, told: Sequence[str]) -> tuple["Pace", float]:
        began, asked = map(datetime.fromisoformat, told)
        if not (later := self._later_runs.get(told[0])):
            later = self._later_runs[told[0]] = Pace(began, None, self.clock, False)
            later._reads_tapes_clock = False
        return later, (asked - began).total_seconds()

    def without_machine(self) -> "Pace":
        """Gives this pace for a request whose times of the machine's clock are a later run's."""
        pace = copy(self)
        pace._reads_machines_clock = False
        return pace

    def run_ahead(self, step_by: Callable[[float], int], calls: Collection[Exchange]) -> None:
        """Puts a proof so far ahead that each time differs, if a clock gave it.

        `step_by` gives that step for a recording of so many seconds. A tape that needs no lead gets
        none, since a proof should run as its replays will.
        """
        started = reached = longest_gap = 0.0
        for started, seconds in sorted((call.started or 0, call.seconds or 0) for call in calls):
            longest_gap = max(longest_gap, started - reached)
            reached = max(reached, started + seconds)
        step = step_by(reached)
        added = [datetime.fromisoformat(call.told[1]).timestamp() for call in calls if call.told]
        too_soon = max([self.began + started, *added]) + 1 - self.clock.machine_now()
        if not step or self.clock.is_frozen or too_soon > JITTER:  # the clock is the program's
            return
        time.sleep(max(too_soon, 0))  # no other means moves the machine's clock
        # The proof may do in no time what the recording did between two calls, such as imports.
        self._step_shown, self.lead = step, step + 1 + min(longest_gap, _LONGEST_GAP)

    def note(self, seconds: float) -> None:
        """Takes note that the playing is where the recording was after so many seconds."""
        self.gaps.call_begins(self._note(self.began + seconds, self.clock.machine_now()))
        is_led = self.lead and self.clock.shift is not None
        if is_led and abs(self.clock.now() - self.began - seconds) < self._step_shown:
            self.caught_up_at.add(seconds)

    def skip_to(self, seconds: float, started: float | None = None) -> None:
        """Moves the program's clock on, as if a call had taken its recorded time.

        A proof stops at the start of that second, so that a measured duration varies in it.
        """
        clock, moment = self.clock, self.began + seconds
        machine = clock.machine_now()
        goal = (moment + self.lead) // 1 if self._proves else moment
        if clock.shift is not None and goal > (now := machine + clock.shift):
            clock.shift += goal - now
        self.gaps.call_ends(self._note(moment, machine))
        if started is not None:
            insort(self._calls, (moment, self.began + started))
            self.longest_call = max(self.longest_call, seconds - started)

    def ends_of_calls_at(self, moment: float) -> Iterator[float]:
        """Gives the end of each call that had begun by a second, and ran on well past it."""
        first = bisect(self._calls, (moment + JITTER,))
        last = bisect(self._calls, (moment + self.longest_call + 1,))
        return (end for end, start in self._calls[first:last] if start < moment + 1)

    def moments(self) -> Iterator[tuple[int, int, float, float]]:
        """Gives the offsets of both runs' zones, and both runs' times at their start or now."""
        if not self._reads_machines_clock:
            return
        now = self.clock.machine_now()
        for then, here in {(0, 0), (self.offset_then(), time.localtime(now).tm_gmtoff)}:
            for recorded, live in ((self.began, self.clock.opened), (self.reached, now)):
                yield then, here, recorded + then, live + here

    def asked(self, started: float | None) -> float:
        return self.reached if started is None else self.began + started

    def _note(self, moment: float, machine: float) -> Point:
        if moment > self.reached:
            self.reached = moment
        self._machine.add(lag := machine - moment)
        self._program.add(lag + (self.clock.shift or 0))
        return Point(moment, lag)

    def program_lags(self, asked: float) -> tuple[float, float]:
        """Gives the least and the most that the program's clock has been ahead, between calls."""
        ends = self.clock.set_to - self.began, self.clock.now() - asked
        return min(self._program.least, *ends), max(self._program.most, *ends)

    def moves(self, reading: Reading, last: float, asked: float) -> Iterator[Move]:
        """Gives for each clock and zone how far a text can have moved."""
        step = reading.step
        for move, opened, now in self._clocks(asked):
            offsets = {(0, 0)}
            if not reading.has_zone:
                offsets.add((self.offset_then(), time.localtime(now).tm_gmtoff))
            for then, here in offsets:
                least, most = move.least + here - then - JITTER, move.most + here - then + JITTER
                if step > 1:
                    first, latest = (opened + here) // step, (now + here) // step
                    least = step * max(least // step, first - (last + then) // step)
                    most = step * min(-(-most // step), latest - (self.began + then) // step)
                yield move._replace(least=least, most=most, rezoned=here - then)

    def _clocks(self, asked: float) -> Iterator[tuple[Move, float, float]]:
        """Gives each clock's lags, and what it showed when the playing began and shows now."""
        clock, now = self.clock, self.clock.machine_now()
        lags = self._machine.least, self._machine.most, now - asked
        if clock.shift is not None and self._reads_tapes_clock:
            least, most = self.program_lags(asked)
            yield Move("tape", least, most + self.longest_call, 0, 0), clock.set_to, clock.now()
            for shift in clock.fork_shifts:
                move = Move("fork", min(lags) + shift, max(lags) + shift, 0, shift)
                yield move, clock.opened + shift, now + shift
        if self._reads_machines_clock:
            yield Move("machine", min(lags), max(lags), 0, 0), clock.opened, now

    def offset_then(self) -> int:
        from zoneinfo import ZoneInfo

        try:
            offset = self._recorded_at.astimezone(ZoneInfo(self._zone or "")).utcoffset()
        except (KeyError, ValueError, OSError):  # a zone in POSIX form, or one that is not here
            offset = self._recorded_at.utcoffset()
        return int(offset.total_seconds()) if offset else 0
