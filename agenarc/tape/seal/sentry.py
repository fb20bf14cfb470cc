"""Answers the kernel for a fork that is filtered as a whole, from outside that fork.

The fork cannot do it alone: C code may connect while it holds the interpreter's lock.
"""

import os
import pickle
import select
import signal
import socket
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agenarc._base.process.seccomp import (
    Address,
    Connecting,
    HeldCall,
    next_call,
    prepare_filters,
    release,
)
from agenarc.tape.adapters.plumbing import on_own_thread
from agenarc.tape.adapters.scopes import LOOPBACK, AllowList, is_on_this_machine
from agenarc.tape.seal.reach import Stopped, is_allowed_address, is_quic_refused
from agenarc.tape.seal.taps import Serve, Taps

MESSAGE_BYTES = 2**16
_SECONDS_TO_BE_HEARD = 3


class Rule(NamedTuple):
    """The `allow_hosts` of the fork itself, and those of its children."""

    own: tuple[str, ...] = LOOPBACK
    children: tuple[str, ...] = ()
    proxy_port: int | None = None
    """The proxy of its C code, or None while no tape is open."""
    stand_ins: tuple[int, ...] = ()
    """The ids of its own forks that run the agent in its place, and have its rights."""


class OwnConnect(NamedTuple):
    """Python is about to connect, and will check what it writes itself."""

    thread: int
    descriptor: int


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
        self._note(Rule())
        self._checked: set[OwnConnect] = set()
        self._taps: Taps | None = None
        self._tap_processes: list[int] = []
        self._watcher = 0
        self._asked: dict[int, Question] = {}
        self._unheard: dict[int, float] = {}

    def enter_fork(self) -> socket.socket:
        self._line.close()
        return self._forks_end

    def stand_beside(self) -> int:
        """Watches the caller from a process that is not its child, and gives that one's id."""
        caller = os.getpid()
        if middle := os.fork():
            os.waitpid(middle, 0)
            return int(self.enter_fork().recv(MESSAGE_BYTES))
        try:
            os.setsid()  # Ctrl-C is for the caller, which may still connect as it winds up
            if not os.fork():
                self._line.send(b"%d" % os.getpid())
                self.watch(caller)
                _drop_files_but(self._line.fileno())
                self.serve_to_the_end()
        finally:
            os._exit(0)

    def watch(self, pid: int) -> None:
        self._pid, self._watcher = pid, os.getpid()
        self._forks_end.close()
        self._line.setblocking(False)

    def close(self) -> None:
        """Whatever is left under the filter can make no connection after this."""
        self._line.close()
        if self._listener is not None:
            os.close(self._listener)
        for pid in self._tap_processes if os.getpid() == self._watcher else ():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def serve_to_the_end(self) -> None:
        while self._is_open:
            self.serve(select.poll(), 500)
        self.close()

    def serve(self, others: "select.poll", milliseconds: int) -> dict[int, int]:
        """Waits once for work of its own or for `others`, and gives those that are ready."""
        # A new rule need not wake it, since that is read before any call is judged.
        awaits_word = self._listener is None or bool(self._asked)
        own = {self._line.fileno(): select.POLLIN * awaits_word} if self._is_open else {}
        own |= {self._listener: select.POLLIN} if self._listener is not None else {}
        for descriptor, events in own.items():
            others.register(descriptor, events)
        ready = dict(others.poll(milliseconds))
        listener = self._listener
        is_held = listener is not None and ready.get(listener, 0) & select.POLLIN
        call = next_call(listener) if listener is not None and is_held else None
        self._read_line()  # only now, since the rule may have changed just before the call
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

    def _note(self, message: Rule | OwnConnect | Heard | Answer) -> None:
        if isinstance(message, Rule):
            self._own, self._children = AllowList(message.own), AllowList(message.children)
            self._proxy_port, self._stand_ins = message.proxy_port, message.stand_ins
        elif isinstance(message, OwnConnect):
            self._checked.add(message)
        elif isinstance(message, Heard):
            self._unheard.pop(message.key, None)
        elif question := self._asked.get(message.key):
            self._release(question.call, message.address)

    def _take(self, call: HeldCall) -> None:
        attempt, own = call.attempt, (self._pid, *self._stand_ins)
        is_own = any(Path(f"/proc/{pid}/task/{call.thread}").exists() for pid in own)
        address = attempt.address if attempt else None
        checked = OwnConnect(call.thread, call.arguments[0]) if call.arguments else None
        is_checked = checked in self._checked
        self._checked -= {checked}
        if attempt and attempt.kind == "quic":
            self._release(call, self._route_quic(attempt))
            return
        if is_own:
            is_tcp = attempt and attempt.kind == "tcp"
            is_plain = not (address and is_tcp) or is_allowed_address(self._own, *address)
        else:
            is_plain = attempt.kind == "unix" if attempt else not call.listens
        if is_plain and attempt and address and not is_checked and self._needs_tap(attempt):
            self._taps = self._taps or Taps(self._pid, self._start_tap, partial(tell, self._line))
            program = "C code" if is_own else attempt.program
            self._release(call, self._taps.route(attempt._replace(program=program), self._own))
            return
        if is_plain:
            self._release(call._replace(attempt=None), None)
            return
        self._asked[call.key] = question = Question(call, is_own)
        self._unheard[call.key] = time.monotonic() + _SECONDS_TO_BE_HEARD
        tell(self._line, question)

    def _route_quic(self, attempt: Connecting) -> Address | None:
        assert attempt.address
        if not is_quic_refused(attempt, self._own):
            return attempt.address
        tell(self._line, Stopped("QUIC", attempt.program, attempt.address))
        return None

    def _needs_tap(self, attempt: Connecting) -> bool:
        assert attempt.address
        host, port = attempt.address
        if self._proxy_port is None or attempt.kind == "lookup" or "*" in self._own.entries:
            return False
        if attempt.kind == "unix":
            return True
        is_unnamed = is_on_this_machine(host) and not is_allowed_address(
            self._own.named, host, port
        )
        return is_unnamed and port != self._proxy_port

    def _start_tap(self, listener: socket.socket, serve: Serve) -> None:
        """Gives it a process, since this one may start no thread."""
        if pid := os.fork():
            listener.close()
            self._tap_processes.append(pid)
            return
        try:
            _drop_files_but(listener.fileno(), self._line.fileno())
            on_own_thread(serve, (never := socket.socketpair())[0])
            (waiting := select.poll()).register(self._line, 0)  # only its end is ours to see
            waiting.poll()
            never[1].close()
        finally:
            os._exit(0)

    def _decide_alone(self, question: Question) -> None:
        """Goes by the rule alone. The fork enters a refusal once it can read the question."""
        attempt = question.call.attempt
        address = attempt.address if attempt and not question.is_own else None
        is_lookup = attempt and attempt.kind == "lookup"
        is_allowed = address and (is_lookup or is_allowed_address(self._children, *address))
        self._release(question.call, address if is_allowed else None)

    def _release(self, call: HeldCall, address: Address | None) -> None:
        assert self._listener is not None
        self._asked.pop(call.key, None)
        self._unheard.pop(call.key, None)
        release(self._listener, call, address)


def _drop_files_but(*kept: int) -> None:
    """In a fork, lets go of what it has inherited. The numbers stay taken, as objects hold them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - {*kept}:
        os.dup2(nothing, descriptor)
