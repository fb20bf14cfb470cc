"""Keeps a model's answer or a tool's result back until the rest of the agent has reacted."""

import asyncio
import concurrent.futures.thread
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from agenarc._base.rest.naps import SEAL_THREAD, naps_of_others

_POLL = 0.001
_SLOW_POLL = 0.01
"""For a hold that waits on another, which must be able to find the process calm."""
_CALM_LOOKS = 4
_LONGEST_WAIT = 5.0
_SOON = 1.0
_IDLE_WORKER = concurrent.futures.thread._worker.__code__


class CalmHold:
    """Lasts while `is_needed`, and then until nothing else in the process has work to do.

    So it goes by what the agent does, and not by how fast the machine is.
    """

    def __init__(
        self,
        is_needed: Callable[[], bool],
        on_start: Callable[[], object] = lambda: None,
        on_end: Callable[[], object] = lambda: None,
        outlasts_timers: bool = False,
    ) -> None:
        self._is_needed, self._on_start, self._on_end = is_needed, on_start, on_end
        self._outlasts_timers = outlasts_timers
        self._is_over = False

    def wait(self) -> None:
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            self._is_needed = lambda: False  # what it waits for would need this thread
        for pause in self._pauses(lambda: False, lambda: False):
            time.sleep(pause)

    async def wait_async(self) -> None:
        loop = asyncio.get_running_loop()
        timers = getattr(loop, "_scheduled", ()) if self._outlasts_timers else ()
        due = (timer.when() for timer in timers if not timer.cancelled())
        # An agent may look only now and then whether it has been told to stop.
        last = max((when for when in due if when < loop.time() + _SOON), default=0.0)

        def is_busy() -> bool:
            return bool(getattr(loop, "_ready", ())) or loop.time() < last

        for pause in self._pauses(
            is_busy, lambda: loop.time() >= last and _waits_for_nothing(loop)
        ):
            # Not `sleep`, which would make the agent's loop look like one that polls for good.
            timer = loop.call_later(pause, _wake, woken := loop.create_future())
            try:
                await woken
            finally:
                timer.cancel()

    def _pauses(self, is_busy: Callable[[], bool], is_alone: Callable[[], bool]) -> Iterator[float]:
        if self._is_over:  # an SDK may read a body twice
            return
        self._is_over, calm, end = True, 0, time.monotonic() + _LONGEST_WAIT
        pause = _POLL / 4
        try:
            self._on_start()
            while calm < _CALM_LOOKS and time.monotonic() < end:
                if self._is_needed():
                    calm = 0
                    has_work = is_busy() and is_alone()
                    yield 0 if has_work else (pause := min(2 * pause, _SLOW_POLL))
                    continue
                naps = naps_of_others()
                yield 0 if is_alone() else _POLL
                calm += naps is not None and naps == naps_of_others() and not is_busy()
        finally:
            self._on_end()


def _waits_for_nothing(loop: asyncio.AbstractEventLoop) -> bool:
    """Whether no socket, timer or thread can give the loop work, so that a pause gains nothing."""
    selector = getattr(loop, "_selector", None)
    if not selector or len(selector.get_map()) > 1:  # it always has one, by which it is woken
        return False
    soon = loop.time() + _SLOW_POLL
    if any(t.when() < soon and not t.cancelled() for t in getattr(loop, "_scheduled", ())):
        return False
    tops, own = sys._current_frames(), threading.current_thread()
    others = (
        tops.get(t.ident or 0)
        for t in threading.enumerate()
        if t is not own and t.name != SEAL_THREAD
    )
    return all(top and top.f_code is _IDLE_WORKER for top in others)


def _wake(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
