"""Puts a whole process under the kernel's guard for good, so that its C code is under it too."""

import os
import pickle
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from agenarc._base.process.seccomp import (
    Address,
    CannotFilter,
    filter_this_thread,
    prepare_filters,
    read_connect,
    readdress,
    show_memory_to,
)
from agenarc._base.rest.naps import SEAL_THREAD
from agenarc.tape.adapters.interception import before_connecting
from agenarc.tape.adapters.native import open_native_port, take_native
from agenarc.tape.adapters.plumbing import on_own_thread, own_threads, readable
from agenarc.tape.seal.reach import Stopped
from agenarc.tape.seal.sentry import (
    MESSAGE_BYTES,
    Answer,
    Heard,
    OwnConnect,
    Question,
    Rule,
    Sentry,
    tell,
)


class Judge(Protocol):
    @property
    def rule(self) -> Rule: ...

    def decide(self, question: Question) -> Address | None:
        """Gives the address to connect to, or None to refuse."""

    def note_stopped(self, stopped: Stopped) -> None: ...


class _OwnGuard:
    """The fork's side of a `Sentry`.

    The seal's own threads stay free of the filter, because one thread that is older starts them.
    They can thus pass requests on, and give the children that Python starts a filter of their own.
    """

    def __init__(self) -> None:
        self.is_on = False
        """Whether the filter is on this process, as it also is on that process's forks."""
        self._line: socket.socket | None = None
        self._judge: Judge | None = None
        self._rule = Rule()
        self._reading = threading.Lock()
        self._deciding: set[threading.Thread] = set()

    def start(self, line: socket.socket) -> None:
        bell, ringer = socket.socketpair()
        on_own_thread(self._serve, line, bell, open_native_port())
        own_threads.hand_to_other_thread(ringer)
        os.register_at_fork(after_in_child=self._leave_to_parent)
        try:
            listener = filter_this_thread()
        except CannotFilter:  # the first child's start will say so
            return
        socket.send_fds(line, [b"!"], [listener])
        os.close(listener)
        self._line, self.is_on = line, True
        before_connecting.append(self._announce)

    def _announce(self, thread: int, descriptor: int) -> None:
        if self._line and threading.current_thread().name != SEAL_THREAD:  # which has no filter
            tell(self._line, OwnConnect(thread, descriptor))

    @contextmanager
    def judged_by(self, judge: Judge) -> Iterator[None]:
        """Has the outermost seal decide, if the filter is on this very process."""
        if self._line is None or self._judge:
            yield
            return
        self._judge = judge
        self.catch_up()
        try:
            yield
        finally:
            self._judge = None
            self._send_rule()

    def catch_up(self) -> None:
        """Settles all that was asked by now, and then tells the sentry of any change of rule."""
        if self._line:
            self._read_questions(self._line)
            for thread in list(self._deciding):
                thread.join()
            self._send_rule()

    def _send_rule(self) -> None:
        if self._line and (rule := self._judge.rule if self._judge else Rule()) != self._rule:
            self._rule = rule
            tell(self._line, rule)

    def _leave_to_parent(self) -> None:
        if self._line:
            self._line.close()
        self._line = None
        own_threads.take_back()

    def _serve(self, line: socket.socket, bell: socket.socket, port: socket.socket) -> None:
        """Takes C code's connections too, since a thread of their own would slow each case."""
        with bell, suppress(OSError, ValueError):
            while ready := readable(line, bell, port):
                if bell in ready:
                    own_threads.start_next(bell)
                if port in ready:
                    with suppress(ConnectionError):
                        own_threads.start_here(take_native, port.accept()[0])
                if line in ready and not self._read_questions(line):
                    return

    def _read_questions(self, line: socket.socket) -> bool:
        """Starts a thread for each question, since a decision may wait. Says if more may come."""
        with self._reading, suppress(BlockingIOError):
            while data := line.recv(MESSAGE_BYTES, socket.MSG_DONTWAIT):
                if isinstance(question := pickle.loads(data), Stopped):
                    if self._judge:
                        self._judge.note_stopped(question)
                    continue
                tell(line, Heard(question.call.key))
                self._deciding = {thread for thread in self._deciding if thread.is_alive()}
                thread = own_threads.start_here(self._decide, line, question, self._judge)
                self._deciding.add(thread)
            return False
        return True

    def _decide(self, line: socket.socket, question: Question, judge: Judge | None) -> None:
        address = None
        try:
            if question.call.attempt and not question.call.attempt.address:
                address = _decide_as_ancestor(question, judge)
            else:
                address = judge.decide(question) if judge else None
        finally:
            tell(line, Answer(question.call.key, address))


def _decide_as_ancestor(question: Question, judge: Judge | None) -> Address | None:
    """Reads and changes the address here, since Yama hides it from a sentry that stands beside."""
    call = question.call
    with suppress(OSError):
        call = read_connect(call)
    if call.attempt is None:
        return ("", 0)
    address = judge.decide(question._replace(call=call)) if judge else None
    readdress(call, address)
    return address


own_guard = _OwnGuard()


def guard_this_process(line: socket.socket) -> None:
    """Filters a new fork that has no thread yet. `line` leads to its parent's `Sentry`."""
    own_guard.start(line)


def guard_for_good() -> None:
    """Filters this process until it exits, if it has no thread yet and the kernel can."""
    if prepare_filters() and threading.active_count() == 1 and not own_guard.is_on:
        show_memory_to((sentry := Sentry()).stand_beside())
        own_guard.start(sentry.enter_fork())
