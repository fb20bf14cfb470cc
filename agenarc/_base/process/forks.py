"""Starts processes that need not import their libraries again, which takes seconds."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NoReturn, TypeVar

from agenarc._base.process.channel import Channel
from agenarc._base.process.group import ProcessGroup
from agenarc._base.process.interrupts import closed_whatever_happens
from agenarc.errors import AgenArcError

T = TypeVar("T")
Spawn = Callable[[Callable[[], object], int], ProcessGroup]
"""Runs a function, which must pickle, in a new process that the given signal asks to leave."""

_SECONDS_TO_CLEAN_UP = 180


def call_in_fork(function: Callable[[], T]) -> T:
    """Calls the function in a fork, so that this process stays as it is, and safe to fork again.

    A library that has started threads, as the script interpreter does, hangs in later forks.
    """
    if not hasattr(os, "fork"):
        return function()
    ours, theirs = _channel_pair()
    child = multiprocessing.get_context("fork").Process(target=_answer, args=(function, theirs))
    group = ProcessGroup(signal.SIGTERM, _SECONDS_TO_CLEAN_UP)
    with closed_whatever_happens() as cleanup, closing(ours):
        try:
            with closing(theirs):
                child.start()
            for last_step in (group.kill, group.note_end, child.join):
                cleanup.callback(last_step)
            group.start_guard()  # only now, or the fork would hold the guard's pipe open
            group.adopt(child.pid or 0)
            outcome: T | AgenArcError | KeyboardInterrupt = ours.receive()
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


def _answer(function: Callable[[], object], parent: Channel) -> None:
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
    os._exit(0)  # without waiting for threads that the graded code has left running


@contextmanager
def fork_server() -> Iterator[Spawn]:
    """Gives a way to run a function in a new process. Enter it before any thread starts.

    Children see only what was in memory at that moment. Unlike multiprocessing's server, it starts
    with no import of its own, and whatever it has started dies when the block ends, or we do.
    """
    ours, theirs = _channel_pair()
    if (pid := os.fork()) == 0:
        ours.close()
        _serve(theirs)
    theirs.close()

    def spawn(function: Callable[[], object], request: int) -> ProcessGroup:
        ours.send(function)
        child = ProcessGroup(request)
        child.adopt(ours.receive())
        return child

    try:
        yield spawn
    finally:
        ours.close()
        os.waitpid(pid, 0)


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
            if (pid := os.fork()) == 0:
                requests.close()
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    function()
                finally:
                    os._exit(0)
            requests.send(pid)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)
