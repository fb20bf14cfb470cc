"""Holds back Ctrl-C, `kill` and a closed terminal while they would leave something behind."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_SIGNALS = [known for known in signal.Signals if known.name in ("SIGINT", "SIGTERM", "SIGHUP")]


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
    """Lets an interrupt take effect only once the block is over."""
    received: list[int] = []
    try:
        with _handled_by(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def closed_whatever_happens() -> Iterator[ExitStack]:
    """Gives a stack whose closing no interrupt cuts short. The first raises KeyboardInterrupt."""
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
