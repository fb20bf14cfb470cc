"""Puts Python code under the wall clock and time zone of the tape that it plays."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from agenarc.tape.adapters.interception import ProcessPatch
from agenarc.tape.adapters.scopes import OFF_TAPE
from agenarc.tape.matching.clock import Clock, fixed_zone

_SAME_MOMENT = 60

_own: ContextVar[Clock | None] = ContextVar("agenarc_clock", default=None)
_clocks: list[Clock] = []
_zones: list[tuple[object, str | None]] = []
"""The variable `TZ` as it was, and then as each open tape wants it."""
_lock = threading.RLock()


@contextmanager
def keeping_time(clock: Clock) -> Iterator[None]:
    """Makes it the block's clock. A thread that belongs to no tape has the latest one's."""
    outer = _own.get()
    _own.set(clock)  # no reset by token: a fixture may close its tape in another context
    _clocks.append(clock)
    try:
        yield
    finally:
        _clocks.remove(clock)
        _own.set(outer)


def _note_fork() -> None:
    for clock in _clocks:
        clock.note_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_parent=_note_fork)


@contextmanager
def travelling(
    clock: Clock, start: float, recorded_at: datetime, zone: str | None
) -> Iterator[None]:
    """Sets a clock to `start` for the block, unless the program has set the time by itself."""
    with ExitStack() as undo:
        if zone:
            undo.enter_context(_in_zone(zone, recorded_at))
        if not _is_set_by_program(recorded_at):
            from agenarc._base.wall_clock import wall_clock_from

            clock.set(start)
            undo.enter_context(wall_clock_from(_time_on_tape))
            undo.enter_context(_time_as_text.held())
        yield


def _is_set_by_program(recorded_at: datetime) -> bool:
    """Whether time is frozen, or the program has gone to the moment at which it was recorded."""
    if "freezegun" in sys.modules and sys.modules["datetime"].datetime.__name__ == "FakeDatetime":
        return True
    machine = sys.modules.get("time_machine")
    if not (machine and machine.escape_hatch.is_travelling()):
        return False
    now = time.time_ns()
    if abs(now - machine.escape_hatch.time.time_ns()) < 10**9:
        return False
    time.sleep(1e-6)
    return now == time.time_ns() or abs(now / 1e9 - recorded_at.timestamp()) < _SAME_MOMENT


def _patch_time_as_text(undo: ExitStack) -> None:
    """Covers the two functions that read the clock and that time-machine leaves alone."""
    from agenarc._base.wall_clock import time_for

    ctime, asctime = time.ctime, time.asctime

    def callers_time() -> float:
        return time_for(sys._getframe(2), _time_on_tape) or time.time()

    def ctime_on_tape(seconds: float | None = None, /) -> str:
        return ctime(callers_time() if seconds is None else seconds)

    def asctime_on_tape(*moment: Any) -> str:
        return asctime(*moment) if moment else ctime(callers_time())

    for name, replacement in (("ctime", ctime_on_tape), ("asctime", asctime_on_tape)):
        undo.callback(setattr, time, name, getattr(time, name))
        setattr(time, name, replacement)


_time_as_text = ProcessPatch(_patch_time_as_text)


def _time_on_tape() -> float | None:
    """Gives the time that the running code is to see, or None for the machine's."""
    own = _own.get()
    clock = own if own in _clocks else next(iter(_clocks[-1:]), None)
    return None if clock is None or clock.shift is None or OFF_TAPE.get() else clock.now()


@contextmanager
def _in_zone(zone: str, recorded_at: datetime) -> Iterator[None]:
    with _lock:
        if not _zones:
            _zones.append((None, os.environ.get("TZ")))
        _set_zone(zone)
        offset = recorded_at.utcoffset()
        if offset and not time.localtime(recorded_at.timestamp()).tm_gmtoff:
            _set_zone(zone := fixed_zone(int(offset.total_seconds())))  # this machine lacks it
        _zones.append(entry := (object(), zone))
    try:
        yield
    finally:
        with _lock:
            _zones.remove(entry)
            _set_zone(_zones[-1][1])
            if len(_zones) == 1:
                _zones.clear()


def _set_zone(zone: str | None) -> None:
    if zone is None:
        os.environ.pop("TZ", None)
    else:
        os.environ["TZ"] = zone
    time.tzset()
