"""New processes that need not import AgentScope again, which takes seconds."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

_POLL_SECONDS = 0.01


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._has_ended = False

    @property
    def is_running(self) -> bool:
        self._send(0)
        return not self._has_ended

    def stop(self, grace: float) -> None:
        """Asks it to end, and kills it after `grace` seconds."""
        self._send(signal.SIGTERM if grace else signal.SIGKILL)
        patience = time.monotonic() + grace
        while self.is_running and time.monotonic() < patience + 10:
            if time.monotonic() > patience:
                self._send(signal.SIGKILL)
            time.sleep(_POLL_SECONDS)

    def _send(self, number: int) -> None:
        if not self._has_ended:  # the id may be another process's by now
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                self._has_ended = True


Spawn = Callable[[Callable[[], object]], Child]
"""Runs a function, which must pickle, in a new process."""


@contextmanager
def fork_server() -> Iterator[Spawn]:
    """Enter it before any thread starts. Children see only what was in memory at that moment.

    Unlike multiprocessing's, it starts with no import of its own, and whatever it has started dies
    when the block ends, or this process does.
    """
    ours, theirs = Pipe()
    if (pid := os.fork()) == 0:
        ours.close()
        _serve(theirs)
    theirs.close()

    def spawn(function: Callable[[], object]) -> Child:
        ours.send(function)
        return Child(ours.recv())

    try:
        yield spawn
    finally:
        ours.close()
        os.waitpid(pid, 0)


def _serve(requests: Connection) -> NoReturn:
    try:
        os.setsid()  # a group of its own: Ctrl-C is for the parent, which then stops us in order
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps
        with suppress(EOFError, OSError):
            while True:
                function = requests.recv()
                if (pid := os.fork()) == 0:
                    requests.close()
                    _run(function)
                requests.send(pid)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def _run(function: Callable[[], object]) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        function()
    finally:
        os._exit(0)
