"""Reads what threads are waiting for, and ends those that a restart would."""

import asyncio
import os
import sys
import threading
import time
import traceback
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Literal, NamedTuple
from weakref import WeakSet

from agenarc._base.rest import source, tasks
from agenarc._base.rest.watch import STIRRING, Leftover, Outlook
from agenarc._base.user_modules import is_users, runs_users_code


class _Calls(NamedTuple):
    """The numbers of the system calls in which a thread waits."""

    untimed: set[int]
    sleeps: set[int]
    timed: dict[int, tuple[int, int]]
    """For each, the argument that holds its time limit, and the value that means none."""


_NEVER = 0xFFFFFFFF
_CALLS = {
    "x86_64": _Calls(
        {0, 34, 43, 45, 47, 61, 130, 247, 288},
        {35, 230},
        {7: (2, _NEVER), 23: (4, 0), 202: (3, 0), 232: (3, _NEVER), 270: (4, 0), 271: (2, 0)}
        | {281: (3, _NEVER)},
    ),
    "aarch64": _Calls(
        {63, 95, 133, 202, 207, 212, 242, 260},
        {101, 115},
        {22: (3, _NEVER), 72: (4, 0), 73: (2, 0), 98: (3, 0)},
    ),
}
_Doing = Literal["runs", "sleeps", "waits a while", "waits", "unknown"]
_SHORTEST_REST = 0.005
"""A thread with shorter pauses may never be seen asleep."""
_AWAITS_AN_ANSWER = ("socket", "ssl", "httpcore", "httpcore2")
_ended: WeakSet[threading.Thread] = WeakSet()


def system_call_of(pid: int, thread: int | None) -> _Doing:
    try:
        calls = _CALLS[os.uname().machine]
        number, *arguments = Path(f"/proc/{pid}/task/{thread}/syscall").read_text().split()
    except (OSError, KeyError, AttributeError):
        return "unknown"
    call = int(number) if number.isdecimal() else -1
    if call in calls.timed:
        place, no_limit = calls.timed[call]
        return "waits" if int(arguments[place], 16) & _NEVER == no_limit else "waits a while"
    return "waits" if call in calls.untimed else "sleeps" if call in calls.sleeps else "runs"


def leftovers_among(
    threads: Iterable[threading.Thread], horizon: float, residents: Container[object] = ()
) -> Iterator[Leftover]:
    """Describes all but the caller, and those that rest for `horizon` seconds or more."""
    for thread in threads:
        if thread not in (threading.current_thread(), threading.main_thread()):
            yield from _leftovers_in(thread, horizon, thread in residents)


def is_at_work(thread: threading.Thread, patience: float) -> bool:
    """Whether a thread has something to finish. A daemon's loop and an idle worker have not."""
    outlooks = {one.outlook for one in _leftovers_in(thread, patience if thread.daemon else 1e9)}
    return bool(outlooks & {Outlook.WORKS, Outlook.IS_DUE} if thread.daemon else outlooks)


def awaits_orders(thread: threading.Thread) -> bool:
    """Whether it waits, with no time limit, for a queue or for an idle pool of processes."""
    modules = {frame.f_globals.get("__name__") for frame in _frames_of(thread)}
    is_served = bool(modules & {"queue", "concurrent.futures.process"})
    return is_served and system_call_of(os.getpid(), thread.native_id) == "waits"


def end_threads(threads: Iterable[threading.Thread]) -> list[str]:
    """Keeps threads from doing any more, as their process's end would. Names those it cannot."""
    import ctypes

    survivors = []
    for thread in threads:
        frames = _frames_of(thread)
        if isinstance(thread, threading.Timer):
            thread.cancel()
        goes_on = any(one.outlook is not Outlook.IDLES for one in _leftovers_in(thread, 1e9))
        if not (goes_on and (runs_users_code(thread) or _has_pool_job(frames))):
            continue
        if _has_pool_job(frames) or any(map(source.acts_when_stopped, filter(is_users, frames))):
            survivors.append(_name(thread, frames))
        else:  # it is raised as the thread wakes
            ident, error = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
            _ended.add(thread)
    return survivors


def _leftovers_in(
    thread: threading.Thread, horizon: float, is_resident: bool = False
) -> Iterator[Leftover]:
    if not (frames := _frames_of(thread)) or thread in _ended or source.is_serving(frames):
        return
    if isinstance(thread, threading.Timer) and not any(map(is_users, frames)):
        timer = source.timer_for(thread.function, thread.interval, thread, horizon)
        if timer and not thread.finished.is_set():
            yield timer
        return
    for frame in frames:
        if frame.f_code is asyncio.BaseEventLoop.run_forever.__code__ and thread.daemon:
            yield from tasks.leftovers_on(frame.f_locals["self"], horizon)
            return
    if _is_being_woken(frames):
        yield Leftover(_name(thread, frames), Outlook.WORKS, thread)
        return
    is_own = runs_users_code(thread) or _has_pool_job(frames)
    if not is_own and (thread.daemon or is_resident):
        return
    pause, doing = _pause_of(frames[-1]), system_call_of(os.getpid(), thread.native_id)
    is_parked = frames[-1].f_code is threading.Condition.wait.__code__ or doing == "waits"
    module = str(frames[-1].f_globals.get("__name__")).partition(".")[0]
    if pause is None and is_parked and not (is_own and module in _AWAITS_AN_ANSWER):
        joins = any(frame.f_code is threading.Thread.join.__code__ for frame in frames)
        if joins and not is_resident and source.goes_on_to_act(frames):
            yield Leftover(_name(thread, frames), Outlook.POLLS, thread)
        return
    is_paused = pause is not None or doing == "sleeps"
    outlook = source.outlook_of(frames, is_paused, is_resident and not _has_pool_job(frames))
    if outlook is Outlook.WORKS and (not is_own or (is_parked and pause is None)):
        outlook = Outlook.POLLS
    if outlook and not (is_resident and (pause or 0) >= horizon):
        is_stirring = doing == "runs" and (pause or 0) >= _SHORTEST_REST
        seen = STIRRING if is_stirring else _round(thread)
        one = Leftover(_name(thread, frames), outlook, thread, pause or 0, seen)
        yield from filter(None, [source.weighed(one, frames, horizon)])


def _frames_of(thread: threading.Thread) -> list[FrameType]:
    top = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
    return [frame for frame, _ in traceback.walk_stack(top)][::-1] if top else []


def _name(thread: threading.Thread, frames: list[FrameType]) -> str:
    place = f", in {source.place_of(frames)}" if any(map(is_users, frames)) else ""
    return f"the thread {thread.name}{place}"


def _has_pool_job(frames: list[FrameType]) -> bool:
    return any(frame.f_code.co_qualname == "_WorkItem.run" for frame in frames)


def _is_being_woken(frames: list[FrameType]) -> bool:
    """Whether it has been handed a job, and has not yet had the processor."""
    top = frames[-1]
    if top.f_code is threading.Condition.wait.__code__ and any(map(is_users, frames)):
        waiter = top.f_locals.get("waiter")
        return waiter is not None and waiter not in top.f_locals["self"]._waiters
    is_in_pool = top.f_globals.get("__name__") == "concurrent.futures.thread"
    jobs = top.f_locals.get("work_queue") if is_in_pool else None
    return bool(jobs and (jobs.qsize() or top.f_locals.get("work_item")))


def _pause_of(top: FrameType) -> float | None:
    if top.f_code is threading.Condition.wait.__code__:
        timeout: float | None = top.f_locals["timeout"]
        return timeout
    return source.length_of_sleep(top) if is_users(top) else None


def _round(thread: threading.Thread) -> int | None:
    """Gives a thread's processor time, which changes when it wakes, if that can be read."""
    with suppress(OSError):
        if sys.platform == "linux" and thread.native_id:
            # Linux's id of that clock. `pthread_getcpuclockid` may crash on a thread that is gone.
            return time.clock_gettime_ns(~thread.native_id << 3 | 6)
    return None
