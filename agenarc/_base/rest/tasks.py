"""Reads what the tasks and timers of an event loop are waiting for."""

import asyncio
import gc
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from types import FrameType
from typing import Any
from weakref import WeakSet

from agenarc._base.rest.source import (
    goes_on_to_act,
    is_serving,
    outlook_of,
    place_of,
    timer_for,
    weighed,
)
from agenarc._base.rest.watch import Leftover, Outlook
from agenarc._base.user_modules import is_users, is_users_function

Task = asyncio.Task[Any]

_WAITS_FOR_OTHERS = {
    wait.__code__
    for wait in (
        asyncio.Event.wait,
        asyncio.Queue.get,
        asyncio.Condition.wait,
        asyncio.Barrier.wait,
    )
}
_started_by_user: WeakSet[Task] = WeakSet()


def is_about_to_run(task: Task) -> bool:
    awaited = getattr(task, "_fut_waiter", None)
    return awaited is None or awaited.done()


def frames_of(task: Task) -> Iterator[FrameType]:
    """Gives the frames of a suspended task, outermost first."""
    step: Any = task.get_coro()
    while step is not None:
        if inspect.iscoroutine(step):
            frame, step = step.cr_frame, step.cr_await
        elif inspect.isasyncgen(step):
            frame, step = step.ag_frame, step.ag_await
        else:  # what `async for` awaits holds its generator, but has no attribute for it
            frame, step = None, next(filter(inspect.isasyncgen, gc.get_referents(step)), None)
        if frame:
            yield frame


def waits_for_others(task: Task) -> bool:
    """Whether the user's code in it waits on an event or a queue, and so cannot go on by itself."""
    steps = pairwise(frames_of(task))
    is_parked = any(is_users(outer) and inner.f_code in _WAITS_FOR_OTHERS for outer, inner in steps)
    return is_parked and not is_about_to_run(task)


def sleeps_for(task: Task) -> float:
    """Gives the whole length of the sleep that it is in, or 0."""
    sleeps = (frame for frame in frames_of(task) if frame.f_code is asyncio.sleep.__code__)
    return next((frame.f_locals["delay"] for frame in sleeps), 0.0)


def leftover_of(task: Task, horizon: float, is_resident: bool = False) -> Leftover | None:
    """Describes a task of the user's, unless it rests for `horizon` seconds or more."""
    frames, pause = list(frames_of(task)), sleeps_for(task)
    if task.done() or waits_for_others(task) or is_serving(frames):
        return None
    if _only_awaits(task, frames) and not goes_on_to_act(frames):
        return None
    is_woken, pause = is_about_to_run(task) and not _is_asleep(frames), pause or _time_limit(frames)
    outlook = Outlook.WORKS if is_woken else outlook_of(frames, bool(pause), is_resident)
    if outlook is None or (is_resident and pause >= horizon and outlook is not Outlook.WORKS):
        return None
    one = Leftover(place_of(frames), outlook, task, pause, getattr(task, "_fut_waiter", None))
    is_busy = outlook is Outlook.WORKS and not _is_asleep(frames)  # under a time limit at most
    return one if is_busy else weighed(one, frames, horizon)


def _only_awaits(task: Task, frames: list[FrameType]) -> bool:
    """Whether it waits for an event, a future or other tasks, each of which is judged by itself."""
    if is_about_to_run(task) or not frames:
        return False
    return is_users(frames[-1]) or frames[0].f_code in _WAITS_FOR_OTHERS


def _is_asleep(frames: list[FrameType]) -> bool:
    return any(frame.f_code is asyncio.sleep.__code__ for frame in frames)


def _time_limit(frames: list[FrameType]) -> float:
    """Gives the time limit of a `wait_for` that the user's code is in, or 0."""
    for outer, inner in pairwise(frames):
        if inner.f_code is asyncio.wait_for.__code__ and is_users(outer):
            return inner.f_locals["timeout"] or 0.0
    return 0.0


def timers_of(loop: asyncio.AbstractEventLoop, horizon: float) -> Iterator[Leftover]:
    """Describes what the user's code has put off with `call_later`."""
    for timer in list(getattr(loop, "_scheduled", ())):
        function, seconds = timer._callback, timer.when() - loop.time()
        function = function.func if isinstance(function, partial) else function
        name = getattr(function, "__name__", "")
        hands_over = name in ("set", "set_result", "put_nowait", "append", "create_task")
        is_own = hands_over or name.startswith("write") or is_users_function(function)
        if is_own and not timer.cancelled():
            yield from filter(None, [timer_for(function, seconds, timer, horizon)])


def leftovers_on(loop: asyncio.AbstractEventLoop, horizon: float) -> Iterator[Leftover]:
    """Describes the user's tasks and timers. No task holds up a reply for good."""
    for task in asyncio.all_tasks(loop):
        is_own = task in _started_by_user or any(map(is_users, frames_of(task)))
        if is_own and (found := leftover_of(task, horizon)):
            yield found._replace(outlook=Outlook.POLLS) if found.outlook is Outlook.WORKS else found
    yield from timers_of(loop, horizon)


def noting_task(
    loop: asyncio.AbstractEventLoop, coroutine: Any, depth: int = 1, **options: Any
) -> Task:
    """A task factory, by which `leftovers_on` knows the user's tasks that run a library's code.

    Another factory that calls it gives a `depth` of 2.
    """
    task = asyncio.Task(coroutine, loop=loop, **options)
    if (frame := starter(sys._getframe(depth))) and is_users(frame):
        _started_by_user.add(task)
    return task


def starter(frame: FrameType) -> FrameType | None:
    """Finds who is starting a task. Gives None for one that `wait_for` makes only to await it."""
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("asyncio."):
        if frame.f_code is asyncio.wait_for.__code__:
            return None
        frame = frame.f_back
    return frame
