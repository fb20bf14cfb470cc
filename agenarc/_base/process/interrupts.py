"""Ctrl-C, `kill` and a closed terminal, at moments when they would leave something behind."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_PR_SET_PDEATHSIG = 1
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def dying_with_us(stop_signal: int) -> Callable[[], object]:
    """For a child to call, against the one end that we cannot clean up after: being killed."""
    if sys.platform != "linux":
        return lambda: None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(stop_signal))


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    undo.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """An interrupt takes effect once the block is over."""
    received: list[int] = []
    try:
        with _handled_by(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def closed_whatever_happens() -> Iterator[ExitStack]:
    """The first interrupt raises KeyboardInterrupt. None can cut the stack's closing short."""
    received: list[int] = []
    is_closing = False

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1 and not is_closing:
            raise KeyboardInterrupt

    with _handled_by(interrupt), ExitStack() as stack:
        try:
            yield stack
        finally:
            is_closing = True
    if received:  # it came while closing, or some code swallowed it
        raise KeyboardInterrupt
