"""Answers the kernel for a fork that is filtered as a whole, from outside that fork.

The fork cannot do it alone: C code may connect while it holds the interpreter's lock.
"""

import os
import pickle
import select
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenarc._base.process.seccomp import Address, HeldCall, next_call, prepare_filters, release
from agenarc.tape.adapters.scopes import LOOPBACK, AllowList
from agenarc.tape.seal.reach import is_allowed_address

MESSAGE_BYTES = 2**16
_SECONDS_TO_BE_HEARD = 3


class Rule(NamedTuple):
    """The `allow_hosts` of the fork itself, and those of its children."""

    own: tuple[str, ...] = LOOPBACK
    children: tuple[str, ...] = ()


class Question(NamedTuple):
    call: HeldCall
    is_own: bool
    """It is from the fork itself, and not from a descendant."""


class Heard(NamedTuple):
    key: int


class Answer(NamedTuple):
    key: int
    address: Address | None


def tell(line: socket.socket, message: object) -> None:
    with suppress(OSError):  # the other side has ended, or reads no more
        line.send(pickle.dumps(message))


class Sentry:
    """Lets a fork's own allowed connections pass, and asks its seal about all others.

    Make it before the fork, which gives `enter_fork()` to `guard_this_process`.
    """

    def __init__(self) -> None:
        prepare_filters()
        self._line, self._forks_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._pid = 0
        self._listener: int | None = None
        self._is_open = True
        self._own, self._children = map(AllowList, Rule())
        self._asked: dict[int, Question] = {}
        self._unheard: dict[int, float] = {}

    def enter_fork(self) -> socket.socket:
        self._line.close()
        return self._forks_end

    def watch(self, pid: int) -> None:
        self._pid = pid
        self._forks_end.close()
        self._line.setblocking(False)

    def close(self) -> None:
        """Whatever is left under the filter can make no connection after this."""
        self._line.close()
        if self._listener is not None:
            os.close(self._listener)

    def serve(self, others: "select.poll", milliseconds: int) -> dict[int, int]:
        """Waits once for work of its own or for `others`, and gives those that are ready."""
        own = [self._line.fileno()] * self._is_open
        own += [self._listener] if self._listener is not None else []
        for descriptor in own:
            others.register(descriptor, select.POLLIN)
        ready = dict(others.poll(milliseconds))
        listener = self._listener
        is_held = listener is not None and ready.get(listener, 0) & select.POLLIN
        call = next_call(listener) if listener is not None and is_held else None
        if call or self._line.fileno() in ready:
            self._read_line()  # the rule may have changed just before the call
        if call:
            self._take(call)
        for key in [key for key, end in self._unheard.items() if end < time.monotonic()]:
            self._decide_alone(self._asked[key])
        for descriptor in own:
            others.unregister(descriptor)
            ready.pop(descriptor, None)
        return ready

    def _read_line(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while self._is_open:
                data, listeners, _, _ = socket.recv_fds(self._line, MESSAGE_BYTES, 1)
                self._is_open = bool(data)
                if listeners:
                    self._listener = listeners[0]
                elif data:
                    self._note(pickle.loads(data))

    def _note(self, message: Rule | Heard | Answer) -> None:
        if isinstance(message, Rule):
            self._own, self._children = map(AllowList, message)
        elif isinstance(message, Heard):
            self._unheard.pop(message.key, None)
        elif question := self._asked.get(message.key):
            self._release(question.call, message.address)

    def _take(self, call: HeldCall) -> None:
        attempt, is_own = call.attempt, Path(f"/proc/{self._pid}/task/{call.thread}").exists()
        address = attempt.address if attempt else None
        if is_own:
            is_tcp = attempt and attempt.is_tcp
            is_plain = not (address and is_tcp) or is_allowed_address(self._own, *address)
        else:
            is_plain = not (attempt or call.listens)
        if is_plain:
            self._release(call._replace(attempt=None), None)
            return
        self._asked[call.key] = question = Question(call, is_own)
        self._unheard[call.key] = time.monotonic() + _SECONDS_TO_BE_HEARD
        tell(self._line, question)

    def _decide_alone(self, question: Question) -> None:
        """Goes by the rule alone. The fork enters a refusal once it can read the question."""
        attempt = question.call.attempt
        address = attempt.address if attempt and not question.is_own else None
        is_lookup = attempt and not attempt.is_tcp
        is_allowed = address and (is_lookup or is_allowed_address(self._children, *address))
        self._release(question.call, address if is_allowed else None)

    def _release(self, call: HeldCall, address: Address | None) -> None:
        assert self._listener is not None
        self._asked.pop(call.key, None)
        self._unheard.pop(call.key, None)
        release(self._listener, call, address)
