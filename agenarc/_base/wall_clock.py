"""Gives Python's wall clock another source.

It loads time-machine, so it is imported late. A script's process runs it as a file, so it imports
nothing of AgenArc.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import FrameType

with ExitStack() as _undo:
    if "pytest" not in sys.modules:  # it would load pytest, which is slow, and agents look for that
        sys.modules["pytest"] = None  # type: ignore[assignment]
        _undo.callback(sys.modules.pop, "pytest")
    import time_machine

_NEED_THE_TRUE_TIME = (
    # They sign requests, or judge credentials and certificates, for servers that are real.
    *("botocore", "aiobotocore", "google.auth", "google.oauth2", "azure", "msal", "oauthlib"),
    *("alibabacloud_credentials", "minio", "cryptography", "trustme", "urllib3.connection"),
    # They keep books that outlast the playing.
    *("_pytest", "xdist", "psutil", "agenarc.engine.checkpoints", "agenarc.visualization"),
    *("agenarc.tape.matching.clock", "agenarc.tape.recording", "agenarc.tape.file"),
    *("agenarc.tape.adapters.time_travel", "agenarc.engine.approvals"),
    *("agenarc.runtime.serve.queue", __name__),
)
_PASS_THE_TIME_ON = ("time_machine", "email.utils")

_lock = threading.Lock()


@contextmanager
def wall_clock_from(source: Callable[[], float | None]) -> Iterator[None]:
    """Asks `source` for the time, except for code that needs the true one, or if it gives None."""

    def time_ns() -> int:
        moment = time_for(sys._getframe(1), source)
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


def time_for(frame: FrameType, source: Callable[[], float | None]) -> float | None:
    """Gives the source's time, or None if the code in the frame needs the true one."""
    while frame.f_back and frame.f_globals.get("__name__") in _PASS_THE_TIME_ON:
        frame = frame.f_back
    return None if _needs_true_time(str(frame.f_globals.get("__name__"))) else source()


@cache
def _needs_true_time(module: str) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for name in _NEED_THE_TRUE_TIME)
