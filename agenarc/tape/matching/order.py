"""Makes calls that overlapped while recording finish in the same order, however fast they play."""

import asyncio
import threading
import time
from bisect import bisect
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from agenarc._base.rest.naps import naps_of_others
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.matching.clock import steady

_PATIENCE = 0.4
"""How much longer than when recorded an idle program may take to make a call that is due."""
_LONGEST_WAIT = 5.0
_POLL, _SLOW_POLL = 0.002, 0.5
_LOOP_TURNS = 8
_HEAD_START, _LONGEST_HEAD_START = 0.05, 1.0
_BUSY_SHARE = 0.4
_WELL_BEFORE = 1.0  # a client may act on a reply a little before its recorded end
_ROUNDING = 0.0015  # a tape holds milliseconds


class _Span(NamedTuple):
    end: float
    start: float
    turn: int


class _Finish(NamedTuple):
    """When a call was let finish, and to whom."""

    at: float
    recorded_end: float
    thread: int


class _Patience:
    """Measures for how long a call has been awaited, and how much of that the program was idle."""

    def __init__(self) -> None:
        self._idle = self._waited = 0.0
        self._began, self._worked = steady(), time.process_time()

    def has_run_out(self, time_to_ask: float) -> bool:
        began, worked = self._began, self._worked
        self._began, self._worked = steady(), time.process_time()
        passed = self._began - began
        self._waited += passed
        self._idle += passed * (self._worked - worked < passed * _BUSY_SHARE)
        return self._idle > _PATIENCE + time_to_ask or self._waited > _LONGEST_WAIT


class Order:
    """The recorded turns that overlap, and which of them have finished in this playing.

    Once a call has waited in vain the agent has changed, and no call waits again.
    """

    def __init__(self, exchanges: Mapping[int, Exchange]) -> None:
        spans = sorted(
            _Span(turn.started + turn.seconds, turn.started, index)
            for index, turn in exchanges.items()
            if turn.started is not None
            and turn.seconds
            and not (turn.response.breaks or turn.spare)
        )
        self._ends = [span.end for span in spans]
        self._starts = sorted(span.start for span in spans)
        self._queues = {span.turn: queue for queue in _overlapping(spans) for span in queue}
        self._by_start = sorted((s for s in spans if s.turn in self._queues), key=lambda s: s.start)
        self._made: set[int] = set()
        self._first_awaited = 0
        self._lock = threading.Lock()
        self._finished: set[int] = set()
        self._waking: dict[int, Callable[[], object]] = {}
        self._last: _Finish | None = None
        self._changes = 0
        self._is_given_up = False

    def note_made(self, index: int) -> None:
        self._made.add(index)

    def holds(self, index: int) -> bool:
        """Whether a turn's answer has to wait, because it overlapped another."""
        return index in self._queues and not (self._is_given_up or index in self._finished)

    def pauses(
        self, index: int, is_remote: bool, wake: Callable[[], object]
    ) -> Generator[float, None, None]:
        """Gives the seconds to wait, time after time, until the turn may finish.

        `wake` is called when a wait may be cut short. A pause of 0 lets other tasks run.
        """
        with self._lock:
            self._waking[index] = wake
            self._changes += 1
        try:
            yield from self._until_due(index)
            yield from self._head_start(index, is_remote)
            yield from self._until_earlier_calls_are_made(index)
        finally:
            self._finish(index)

    def _until_due(self, index: int) -> Iterator[float]:
        changes, patience = self._changes, _Patience()
        while (due := self._due(index)) and due.turn != index:
            # One call watches for the one that is due, and the others wait to be woken.
            watches = (
                index == next(iter(self._waking.copy()), None) and due.turn not in self._waking
            )
            yield _POLL * 10 if watches else _SLOW_POLL
            if changes != self._changes:
                changes, patience = self._changes, _Patience()
            elif patience.has_run_out(self._time_to_ask(due)):
                self._give_up()

    def _until_earlier_calls_are_made(self, index: int) -> Iterator[float]:
        """Keeps the clock from moving past the start of a call that a tool is still leading up to.

        A smaller pool than the recording's cannot make them, so one wait in vain ends these waits.
        """
        own = self._due(index)
        for position in range(self._first_awaited, len(self._by_start)):
            coming = self._by_start[position]
            if not own or coming.start > own.end - _WELL_BEFORE:
                return
            patience = _Patience()
            while coming.turn not in self._made:
                yield _POLL
                self._changes += 1  # those who wait for this one do not wait in vain
                if patience.has_run_out(self._time_to_ask(coming)):
                    self._first_awaited = len(self._by_start)
                    return
            self._first_awaited = position + 1

    def _head_start(self, index: int, is_remote: bool) -> Iterator[float]:
        """Lets the program take in the turn before, and start its next calls, as it had time to."""
        if self._is_given_up:
            return
        own = self._queues[index][-1]
        last = self._last or _Finish(0, 0, 0)
        if last.recorded_end <= own.start:  # it is the first of those that overlap
            last = _Finish(steady(), own.start, 0)
        if last.thread == threading.get_native_id() and not is_remote:
            yield from [0] * _LOOP_TURNS
            return
        gap = own.end - last.recorded_end
        if is_remote and (left := last.at + min(gap, _HEAD_START) - steady()) > 0:
            yield left
        while steady() < last.at + min(max(gap, _HEAD_START), _LONGEST_HEAD_START):
            naps = [] if is_remote else naps_of_others()
            worked, changes = time.process_time(), self._changes
            yield _POLL
            is_idle = time.process_time() - worked < _POLL * _BUSY_SHARE
            is_running = not is_remote and (naps is None or naps != naps_of_others())
            if not is_running and (is_idle or changes != self._changes):
                return

    def _due(self, index: int) -> _Span | None:
        queue = self._queues[index]
        with self._lock:
            while queue and queue[-1].turn in self._finished:
                queue.pop()
            return queue[-1] if queue and not self._is_given_up else None

    def _time_to_ask(self, span: _Span) -> float:
        """Gives how long the recorded program was at work by itself before it made this call."""
        ended, begun = bisect(self._ends, span.start), bisect(self._starts, span.start) - 1
        earlier = [*self._ends[max(ended - 1, 0) : ended], *self._starts[max(begun - 1, 0) : begun]]
        return span.start - max(earlier, default=span.start)

    def _finish(self, index: int) -> None:
        due = self._due(index)
        with self._lock:
            self._waking.pop(index, None)
            self._finished.add(index)
            self._changes += 1
            if due and due.turn == index:
                self._last = _Finish(steady(), due.end, threading.get_native_id())
        if (due := self._due(index)) and (wake := self._waking.get(due.turn)):
            wake()

    def _give_up(self) -> None:
        with self._lock:
            self._is_given_up, waking = True, list(self._waking.values())
        for wake in waking:
            wake()


class ReplyHold:
    """Keeps back the end of one answer until those that finished before it have."""

    def __init__(
        self, order: Order, index: int, is_remote: bool, on_finish: Callable[[], None]
    ) -> None:
        self._pauses = partial(order.pauses, index, is_remote)
        self._on_finish = on_finish
        self._is_over = False

    def wait(self) -> None:
        if self._was_waited_for():
            return
        woken = threading.Event()
        for pause in self._pauses(woken.set):
            if pause and woken.wait(pause):
                woken.clear()
        self._on_finish()

    async def wait_async(self) -> None:
        if self._was_waited_for():
            return
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # under trio, which cannot be woken so
            import anyio

            for pause in self._pauses(lambda: None):
                await anyio.sleep(min(pause, _POLL))
        else:
            await self._wait_in(loop)
        self._on_finish()

    async def _wait_in(self, loop: asyncio.AbstractEventLoop) -> None:
        woken = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # its loop has closed
                loop.call_soon_threadsafe(woken.set)

        with closing(self._pauses(wake)) as pauses:
            for pause in pauses:
                if not pause:
                    await asyncio.sleep(0)
                    continue
                timer = loop.call_later(pause, woken.set)
                await woken.wait()
                timer.cancel()
                woken.clear()

    def _was_waited_for(self) -> bool:
        was_over, self._is_over = self._is_over, True
        return was_over


def _overlapping(spans: list[_Span]) -> Iterator[list[_Span]]:
    """Gives each run of turns that overlap, the last to finish first."""
    run: list[_Span] = []
    began = 0.0
    for span in reversed(spans):
        if run and span.end <= began + _ROUNDING:
            yield from [run] * (len(run) > 1)
            run = []
        began = min(began, span.start) if run else span.start
        run.append(span)
    yield from [run] * (len(run) > 1)
