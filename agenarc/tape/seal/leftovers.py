"""Tells the processes that a run has left at work from those that only wait to be asked."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agenarc._base.process.group import OWNER_VARIABLE, marked_processes
from agenarc._base.rest.threads import system_call_of
from agenarc.tape.adapters.native import native_port

if TYPE_CHECKING:
    import psutil


def process_rests(process: "psutil.Process") -> bool:
    """Whether all its threads wait with no time limit, and not for an answer over TCP."""
    import psutil

    with suppress(psutil.Error):
        if all(system_call_of(process.pid, thread.id) == "waits" for thread in process.threads()):
            return all(one.status == "LISTEN" for one in process.net_connections("tcp"))
    return False


def processes_at_work(processes: Iterable["psutil.Process"]) -> Iterator[str]:
    """Names those of a run's processes that are neither a server, nor its helper, nor idle."""
    import psutil

    by_pid = {process.pid: process for process in processes}
    for process in by_pid.values():
        with suppress(psutil.Error, OSError):
            family = [process, *(p for p in process.parents() if p.pid in by_pid)]
            states = {system_call_of(process.pid, thread.id) for thread in process.threads()}
            if states == {"unknown"} and process.status() != psutil.STATUS_RUNNING:
                states = {"waits a while"}
            if states == {"waits"} or any(map(_listens, family)):
                continue
            if states & {"runs", "sleeps"} or not any(map(_takes_requests, family)):
                yield process.name()


def strays_at_work() -> list[int]:
    """Under the own filter, gives all that descends from here, orphans too, if any is at work."""
    return [process.pid for process in _strays()] if surely_at_work(_strays) else []


def surely_at_work(find: Callable[[], Iterable["psutil.Process"]]) -> list[str]:
    """Names the processes at work, and gives none only once two looks have found the same ones."""
    earlier = None
    while (found := set(find())) != earlier:  # work may have been between two hands
        if names := sorted(processes_at_work(found)):
            return names
        earlier = found
    return []


def _strays() -> Iterator["psutil.Process"]:
    import psutil

    if OWNER_VARIABLE not in os.environ:  # outside a case, C code's proxy marks its children
        yield from marked_processes(f"http://127.0.0.1:{native_port()}", "http_proxy")
        return
    for process in marked_processes(os.environ[OWNER_VARIABLE]):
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
