"""New processes that need not import their libraries again, which takes seconds."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn, TypeVar

from agenarc._base.process.interrupts import closed_whatever_happens, dying_with_us
from agenarc.errors import AgenArcError

T = TypeVar("T")
_POLL_SECONDS = 0.01


def call_in_fork(function: Callable[[], T]) -> T:
    """Calls the function in a fork, so that this process stays as it is, and safe to fork again.

    A library that has started threads, as the script interpreter does, hangs in later forks.
    """
    if not hasattr(os, "fork"):
        return function()
    receiver, sender = Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_answer, args=(function, sender))
    with closed_whatever_happens() as cleanup, receiver:
        try:
            with sender:
                child.start()
                cleanup.callback(child.join)
            outcome: T | AgenArcError | KeyboardInterrupt = receiver.recv()
        except EOFError:
            child.join()
            outcome = AgenArcError(f"The lab's process ended early, with status {child.exitcode}.")
        except KeyboardInterrupt:
            if child.pid:
                child.terminate()
            raise
    if isinstance(outcome, AgenArcError | KeyboardInterrupt):
        raise outcome
    return outcome


def _answer(function: Callable[[], object], sender: Connection) -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError):
        dying_with_us(signal.SIGTERM)()
        try:
            outcome = function()
        except AgenArcError as error:
            outcome = AgenArcError(str(error))  # not every subclass can be unpickled
            outcome.exit_code = error.exit_code
        except KeyboardInterrupt:
            outcome = KeyboardInterrupt()
        sys.stdout.flush()
        sender.send(outcome)
    os._exit(0)  # without waiting for threads that the graded code has left running


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._has_ended = False

    @property
    def is_running(self) -> bool:
        self._send(0)
        return not self._has_ended

    def stop(self, grace: float, request: int = signal.SIGTERM) -> None:
        """Asks it to end, and kills it after `grace` seconds."""
        self._send(request if grace else signal.SIGKILL)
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


@contextmanager
def fork_server() -> Iterator[Callable[[Callable[[], object]], Child]]:
    """Gives a way to run a function, which must pickle, in a new process.

    Enter it before any thread starts. Children see only what was in memory at that moment.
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
