"""How this playing's time stands to the recording's, and so which times are the same one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from agenarc.tape.matching.clock import DAY, Clock, Reading, lies_within, read_time
from agenarc.tape.matching.tokens import Token

_QUARTER_HOUR = 900  # every zone's midnight falls on one
_PROOF_SKEW = 61.5
_JITTER = 2


@dataclass
class _Lags:
    """The least and the most that a clock has been ahead of the recording, at the same point."""

    least: float = float("inf")
    most: float = float("-inf")

    def add(self, lag: float) -> None:
        self.least, self.most = min(self.least, lag), max(self.most, lag)


class Pace:
    """Keeps a playing's clock in step with its tape, and tells a time that moved with a clock."""

    def __init__(self, recorded_at: datetime, zone: str | None, clock: Clock, proves: bool) -> None:
        self._recorded_at, self._began = recorded_at, recorded_at.timestamp()
        self._zone = zone
        self._clock = clock
        self._proves = proves
        self._reached = self._began
        self._machine, self._program = _Lags(), _Lags()
        self._machine.add(clock.opened - self._began)
        self.has_children: Callable[[], bool] = lambda: False
        """Whether the run has started a process, which sees the machine's clock."""

    @property
    def start(self) -> float:
        """The moment that the program's clock is set to.

        A proof is a minute off, on the same day everywhere, so that all that tells the time varies.
        """
        if not self._proves:
            return self._began
        is_early = self._began % _QUARTER_HOUR < _QUARTER_HOUR / 2
        return self._began + (_PROOF_SKEW if is_early else -_PROOF_SKEW)

    def note(self, seconds: float) -> None:
        """Takes note that the playing is where the recording was after so many seconds."""
        moment = self._began + seconds
        self._reached = max(self._reached, moment)
        self._machine.add(self._clock.machine_now() - moment)
        self._program.add(self._clock.now() - moment)

    def skip_to(self, seconds: float) -> None:
        """Moves the program's clock on, as if a call had taken its recorded time.

        A proof moves only to keep the date, so that a measured duration varies in it.
        """
        clock, moment = self._clock, self._began + seconds
        now = clock.now()
        may_skip = not self._proves or moment // _QUARTER_HOUR != now // _QUARTER_HOUR
        if clock.shift is not None and moment > now and may_skip:
            clock.shift += moment - now
        self.note(seconds)

    def is_same(
        self, old: Token, new: Token, started: float | None, was_present: bool, may_vary: bool
    ) -> bool:
        """Whether the live time is as far from its present as the recorded one was from its own.

        Unless it `may_vary`, a time does not count as moved by a clock that has hardly moved.
        """
        before, after = read_time(old.kind, old.text), read_time(new.kind, new.text)
        if not (before and after and before.form == after.form):
            return False
        clock, asked = self._clock, self._reached if started is None else self._began + started
        if was_present and clock.is_overruled:
            return clock.is_present(new.kind, new.text)
        if was_present and self._is_from_import(before, after, old.kind):
            return True
        sees_machine = clock.shift is None or self.has_children()
        moved = after.seconds - before.seconds
        for is_machine, least, most in self._moves(before, max(asked, self._reached), asked):
            if old.kind == "time":
                moved = least + (moved - least) % DAY
            if least <= 0 <= most:
                is_likely = may_vary or (was_present and is_machine and sees_machine)
            else:  # a date that someone changed may well have moved by as many days as have passed
                is_likely = before.step < DAY or was_present or sees_machine or not is_machine
            if is_likely and least <= moved <= most:
                return True
        return False

    def is_time_somewhere(self, old: Token, started: float | None) -> bool:
        """Whether a time of day was the present in some zone during the recording."""
        reading = read_time(old.kind, old.text)
        lasted = max(self._reached - self._began, started or 0)
        since = (reading.seconds + reading.step - self._began) % _QUARTER_HOUR if reading else None
        return bool(reading and since is not None and since <= lasted + reading.step + _JITTER)

    def _is_from_import(self, before: Reading, after: Reading, kind: str) -> bool:
        if before.step == DAY or not self._clock.is_from_import(after, kind):
            return False
        earlier = DAY / 24 if kind == "time" else DAY
        in_utc = before.seconds - (0 if before.has_zone else self._offset_then())
        readings = (before._replace(seconds=s, has_zone=True) for s in (before.seconds, in_utc))
        return any(lies_within(r, kind, self._began - earlier, self._began) for r in readings)

    def _moves(
        self, reading: Reading, last: float, asked: float
    ) -> Iterator[tuple[bool, float, float]]:
        """Gives for each clock, and each zone that it may be in, how far a text can have moved."""
        clock, step = self._clock, reading.step
        clocks = [(True, self._machine, clock.opened, clock.machine_now())]
        if clock.shift is not None:
            clocks.append((False, self._program, clock.set_to, clock.now()))
        for is_machine, lags, opened, now in clocks:
            offsets = {(0, 0)}
            if not reading.has_zone:
                offsets.add((self._offset_then(), time.localtime(now).tm_gmtoff))
            for then, here in offsets:
                if step == 1:
                    ends = (opened - self._began, now - asked)
                    least = min(lags.least, *ends) + here - then - _JITTER
                    most = max(lags.most, *ends) + here - then + _JITTER
                else:
                    least = ((opened + here) // step - (last + then) // step) * step
                    most = ((now + here) // step - (self._began + then) // step) * step
                yield is_machine, least, most

    def _offset_then(self) -> int:
        from zoneinfo import ZoneInfo

        try:
            offset = self._recorded_at.astimezone(ZoneInfo(self._zone or "")).utcoffset()
        except (KeyError, ValueError, OSError):  # a zone in POSIX form, or one that is not here
            offset = self._recorded_at.utcoffset()
        return int(offset.total_seconds()) if offset else 0
