"""Tells what a run has left at work, and may yet call a model, from what only waits to be asked."""

import dis
import os
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Literal, NamedTuple

from agenarc._base.process.group import OWNER_VARIABLE, marked_processes
from agenarc._base.user_modules import installed_folders, runs_users_code

if TYPE_CHECKING:
    import psutil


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


def _doing(pid: int, thread: int | None) -> _Doing:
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


def is_at_work(thread: threading.Thread, patience: float) -> bool:
    """Whether a thread has something to finish. A server, an idle worker or a heartbeat has not."""
    if (top := sys._current_frames().get(thread.ident or 0)) is None:
        return False
    frames = [frame for frame, _ in traceback.walk_stack(top)]
    if thread.daemon:
        is_watchdog = isinstance(thread, threading.Timer) and thread.interval > patience
        if is_watchdog or not runs_users_code(thread) or any(map(_is_in_users_loop, frames)):
            return False
    if any(_is_serving(frame) for frame in frames):
        return False
    if top.f_code is threading.Condition.wait.__code__:
        return top.f_locals["timeout"] is not None
    return _doing(os.getpid(), thread.native_id) != "waits"


def thread_rests(thread: threading.Thread) -> bool:
    """Whether it waits, with no time limit, for a queue or for an idle pool of processes."""
    top = sys._current_frames().get(thread.ident or 0)
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(top)}
    awaits_orders = top is not None and bool(modules & {"queue", "concurrent.futures.process"})
    return awaits_orders and _doing(os.getpid(), thread.native_id) == "waits"


def process_rests(process: "psutil.Process") -> bool:
    """Whether all its threads wait with no time limit, and not for an answer over TCP."""
    import psutil

    with suppress(psutil.Error):
        if all(_doing(process.pid, thread.id) == "waits" for thread in process.threads()):
            return all(one.status == "LISTEN" for one in process.net_connections("tcp"))
    return False


def _is_serving(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return frame.f_code.co_name == "serve_forever" or module == "uvicorn.server"


def _is_in_users_loop(frame: FrameType) -> bool:
    """Whether it is inside a `while` of the user's own. A `for` comes to an end."""
    if frame.f_code.co_filename.startswith((*installed_folders(), "<")):
        return False
    steps = {step.offset: step for step in dis.get_instructions(frame.f_code)}
    return any(
        "BACKWARD" in step.opname
        and step.argval <= frame.f_lasti <= step.offset
        and steps[step.argval].opname not in ("FOR_ITER", "EXTENDED_ARG")
        for step in steps.values()
    )


def processes_at_work(processes: Iterable["psutil.Process"]) -> Iterator[str]:
    """Names those of a run's processes that are neither a server, nor its helper, nor idle."""
    import psutil

    by_pid = {process.pid: process for process in processes}
    for process in by_pid.values():
        with suppress(psutil.Error, OSError):
            family = [process, *(p for p in process.parents() if p.pid in by_pid)]
            states = {_doing(process.pid, thread.id) for thread in process.threads()}
            if states == {"unknown"} and process.status() != psutil.STATUS_RUNNING:
                states = {"waits a while"}
            if states == {"waits"} or any(map(_listens, family)):
                continue
            if states & {"runs", "sleeps"} or not any(map(_takes_requests, family)):
                yield process.name()


def strays_at_work() -> list[int]:
    """In a worker's fork, gives all that descends from it, orphans too, if any is at work."""
    earlier = None
    while (strays := set(_strays())) != earlier:  # work may have been between two hands
        if any(processes_at_work(strays)):
            return [process.pid for process in strays]
        earlier = strays
    return []


def _strays() -> Iterator["psutil.Process"]:
    import psutil

    for process in marked_processes(os.environ.get(OWNER_VARIABLE, "")):
        with suppress(psutil.Error):
            if os.getppid() not in (process.pid, process.ppid()):  # the worker, or its next fork
                yield process


def _listens(process: "psutil.Process") -> bool:
    if any(one.status == "LISTEN" for one in process.net_connections("tcp")):
        return True
    return os.name == "posix" and any(one.laddr for one in process.net_connections("unix"))


def _takes_requests(process: "psutil.Process") -> bool:
    """Whether it was given a pipe to read, as an MCP server is. If that is unknown, it may be."""
    try:
        source, ours = (Path(f"/proc/{pid}/fd/0").readlink() for pid in (process.pid, "self"))
    except OSError:
        return sys.platform != "linux"
    return source != ours and str(source).startswith(("pipe:", "socket:"))
