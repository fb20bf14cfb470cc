"""Starts processes that need not import their libraries again, which takes seconds."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar

from agenarc._base.process.channel import Channel
from agenarc._base.process.group import ProcessGroup
from agenarc._base.process.interrupts import closed_whatever_happens
from agenarc.errors import AgenArcError

T = TypeVar("T")
Spawn = Callable[[Callable[[], object], int], ProcessGroup]
"""Runs a function, which must pickle, in a new process that the given signal asks to leave."""

IS_SAFE = hasattr(os, "fork") and sys.platform != "darwin"
"""Whether a fork may use any library. On macOS, the system's own abort in one."""

_SECONDS_TO_CLEAN_UP = 180


class Fork:
    """A copy of this process, which calls a function with its end of `channel` and then exits.

    It does not wait for its threads, and never returns into the code that made it.
    """

    def __init__(self, function: Callable[[Channel], object]) -> None:
        self.channel, theirs = _channel_pair()
        self.pid = _fork(partial(function, theirs), self.channel)
        self._status: int | None = None
        theirs.close()

    def exit_code(self, waits: bool = True) -> int | None:
        """Gives its status, negative for a signal, or None if it runs and we do not wait."""
        if self._status is None:
            pid, status = os.waitpid(self.pid, 0 if waits else os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def send_signal(self, number: int) -> None:
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def _fork(function: Callable[[], object], not_its_own: Channel) -> int:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, ValueError, OSError):
            stream.flush()  # or both would write what is waiting
    if pid := os.fork():
        return pid
    status = 1
    try:
        not_its_own.close()
        function()
        status = 0
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def call_in_fork(function: Callable[[], T]) -> T:
    """Calls the function in a fork, so that this process stays as it is, and safe to fork again.

    A library that has started threads, as the script interpreter does, hangs in later forks. So
    it forks even without `IS_SAFE`: the labs fork their services anyway, and would hang there.
    """
    if not hasattr(os, "fork"):
        return function()
    group = ProcessGroup(signal.SIGTERM, _SECONDS_TO_CLEAN_UP)
    with closed_whatever_happens() as cleanup:
        child = Fork(partial(_answer, function))
        try:
            for last_step in (group.kill, group.note_end, child.exit_code, child.channel.close):
                cleanup.callback(last_step)
            group.start_guard()  # only now, or the fork would hold the guard's pipe open
            group.adopt(child.pid)
            outcome: T | AgenArcError | KeyboardInterrupt = child.channel.receive()
        except EOFError:
            status = child.exit_code()
            outcome = AgenArcError(f"The lab's process ended early, with status {status}.")
        except KeyboardInterrupt:
            child.send_signal(signal.SIGTERM)
            raise
    if isinstance(outcome, AgenArcError | KeyboardInterrupt):
        raise outcome
    return outcome


def _answer(function: Callable[[], object], parent: Channel) -> None:
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    with suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            outcome = function()
        except AgenArcError as error:
            outcome = AgenArcError(str(error))  # not every subclass can be unpickled
            outcome.exit_code = error.exit_code
        except KeyboardInterrupt:
            outcome = KeyboardInterrupt()
        sys.stdout.flush()
        parent.send(outcome)


@contextmanager
def fork_server() -> Iterator[Spawn]:
    """Gives a way to run a function in a new process. Enter it before any thread starts.

    Children see only what was in memory at that moment. Unlike multiprocessing's server, it starts
    with no import of its own, and whatever it has started dies when the block ends, or we do.
    """
    server = Fork(_serve)

    def spawn(function: Callable[[], object], request: int) -> ProcessGroup:
        server.channel.send(function)
        child = ProcessGroup(request)
        child.adopt(server.channel.receive())
        return child

    try:
        yield spawn
    finally:
        server.channel.close()
        server.exit_code()


def _channel_pair() -> tuple[Channel, Channel]:
    (a_in, b_out), (b_in, a_out) = os.pipe(), os.pipe()
    first = Channel(os.fdopen(a_in, "rb"), os.fdopen(a_out, "wb"))
    return first, Channel(os.fdopen(b_in, "rb"), os.fdopen(b_out, "wb"))


def _serve(requests: Channel) -> NoReturn:
    try:
        os.setsid()  # a group of its own: Ctrl-C is for the parent, which then stops us in order
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps
        for function in requests:
            requests.send(_fork(partial(_call_spawned, function), requests))
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def _call_spawned(function: Callable[[], object]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(Exception):  # its starter learns of a failure in its own way
        function()
