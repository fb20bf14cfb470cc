"""Gives Python's wall clock another source. It loads time-machine, so it is imported late."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

with ExitStack() as _undo:
    if "pytest" not in sys.modules:  # it would load pytest, which is slow, and agents look for that
        sys.modules["pytest"] = None  # type: ignore[assignment]
        _undo.callback(sys.modules.pop, "pytest")
    import time_machine

_lock = threading.Lock()


@contextmanager
def wall_clock_from(source: Callable[[FrameType], float | None]) -> Iterator[None]:
    """Asks `source` for the time, with the frame that wants it. None means the time as it was."""

    def time_ns() -> int:
        moment = source(sys._getframe(1))
        return true_time_ns() + shift if moment is None else int(moment * 1e9)

    with _lock:
        before = time.time_ns()
        travel = time_machine.travel(before / 1e9)
        traveller = travel.start()
        true_time_ns = time_machine.escape_hatch.time.time_ns
        shift = before - true_time_ns()  # a travel of the program's may be under way
        shift *= abs(shift) > 10**9
        # Its clock is the same for all, and ours depends on who asks.
        traveller.time_ns = time_ns  # type: ignore[method-assign]
    try:
        yield
    finally:
        with _lock:
            travel.stop()
