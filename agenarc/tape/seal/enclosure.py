"""What stands around a run's child processes: their variables, the proxy and the kernel's guard."""

import asyncio
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

import psutil

from agenarc._base.http import listen, url_of
from agenarc._base.process.group import possible_descendants
from agenarc._base.process.seccomp import Address, CannotFilter, filter_this_thread, supervise
from agenarc.tape.adapters.native import PROXY_EXCEPTIONS, PROXY_VARIABLES
from agenarc.tape.adapters.plumbing import on_own_thread, readable
from agenarc.tape.adapters.scopes import AllowList, off_tape
from agenarc.tape.player import Player
from agenarc.tape.seal.authority import authority
from agenarc.tape.seal.detours import Detours
from agenarc.tape.seal.leftovers import surely_at_work
from agenarc.tape.seal.own_guard import own_guard
from agenarc.tape.seal.reach import Arrival, Reach
from agenarc.tape.seal.sentry import Question
from agenarc.tape.seal.variables import child_environment

T = TypeVar("T")

_GREETING_BYTES = 200


class Enclosure:
    """Starts children that reach the tape, whatever address they call. The caller closes it.

    The kernel stops the connections that go round the proxy, unless they are
    for `allowed`. `advice` says how to allow the address `{}`. Calls go to `player`, but
    `player_for` may choose, as in `serving`, for those that are addressed to the tape itself.
    """

    def __init__(
        self,
        player: Callable[[], Player],
        allowed: AllowList,
        *,
        is_recording: bool,
        advice: str,
        player_for: Callable[[str], Player] | None = None,
    ) -> None:
        self._player, self._is_recording = player, is_recording
        self._player_for = player_for or (lambda _: player())
        self._listener = listen()
        self._port = self._listener.getsockname()[1]
        self.reach = Reach(player, self._port, allowed, advice)
        self._is_guarded = "*" not in allowed.entries
        self._native_reach = Reach(player, self._port, allowed, advice)
        self._kernels_gap: str | None = None
        self._stop, self._stopper = socket.socketpair()
        self._bell, self._ringer = socket.socketpair()
        self._arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()
        self._detours = Detours(self.reach, self._stop, self._take_detoured)
        self._children: set[psutil.Process] = set()
        self._launches: queue.SimpleQueue[Callable[[], None] | None] | None = None
        self._launching = threading.Lock()
        self._filters: set[int] = set()
        self._supervisors: list[threading.Thread] = []
        self._server = on_own_thread(self._serve)

    @property
    def gap(self) -> str | None:
        """If a child could have called a model unseen, a sentence that says how."""
        if self._kernels_gap or not self.reach.unread:
            return self._kernels_gap
        return (
            f"HTTPS to the run's own {', '.join(sorted(self.reach.unread))} was not read, since "
            "its client trusts a certificate of its own. Name that in SSL_CERT_FILE instead."
        )

    def settle(self) -> list[str]:
        """Enters the refusals that had to wait for the run's end, and gives the remarks."""
        for reach in (self.reach, self._native_reach):
            reach.settle_doubts()
        return [*filter(None, [self.gap]), *self.reach.remarks]

    def take_native(self, connection: socket.socket, allowed: AllowList) -> None:
        """Serves a connection that C code in this process made to its proxy."""
        self._native_reach.allowed = allowed
        self._take(Arrival(connection, self._native_reach, is_native=True))

    def decide(self, question: Question, allowed: AllowList) -> Address | None:
        """Routes a connection under this process's own filter, for which `allowed` holds."""
        call, attempt = question.call, question.call.attempt
        if call.listens:
            self.reach.note_listener(call.listens)
        if not (attempt and question.is_own):
            return self._detours.route(attempt) if attempt else None
        self._native_reach.allowed = allowed
        is_allowed = self._native_reach.may_connect(attempt._replace(program="C code"))
        return attempt.address if is_allowed else None

    def _take_detoured(self, connection: socket.socket, server: Address) -> None:
        self._take(Arrival(connection, self.reach, server))

    def _take(self, arrival: Arrival) -> None:
        self._arrivals.put(arrival)
        try:
            self._ringer.sendall(b"!")
        except OSError:  # the run has ended
            arrival.connection.close()

    def environment(self, given: Mapping[str, str] = os.environ) -> dict[str, str]:
        """Points a child's variables at the tape, and all its other HTTP at the proxy."""
        url = url_of("127.0.0.1", self._listener)
        variables = child_environment(url, self._is_recording, given)
        for name in PROXY_EXCEPTIONS:
            variables.pop(name, None)
        proxies = dict.fromkeys(PROXY_VARIABLES, url) | {"NODE_USE_ENV_PROXY": "1"}
        return variables | proxies | authority().variables(given)

    def launch(self, start: Callable[[], T]) -> T:
        """Calls a function that starts a child, in such a way that the child is guarded."""
        start = off_tape()(start)
        if not self._is_guarded:
            return start()
        # A filter belongs to one thread and to what that starts, so this process stays free.
        with self._launching:
            if self._launches is None:
                self._launches = queue.SimpleQueue()
                on_own_thread(_work_through, self._launches)
                try:
                    self._watch(_call_through(self._launches, filter_this_thread))
                except CannotFilter as error:
                    self._note_gap(str(error))
            return _call_through(self._launches, start)

    def leave_as_fork(self, line: socket.socket) -> None:
        """In a new fork, tells `admit_fork` who it is, and hands over a filter of its own."""
        self._close_sockets()
        for inherited in self._filters:
            os.close(inherited)
        listeners, problem = [], ""
        # A recording's fork calls the provider.
        if self._is_guarded and not (self._is_recording or own_guard.is_on):
            try:
                listeners.append(filter_this_thread())
            except CannotFilter as error:
                problem = str(error)
        greeting = f"{os.getpid()} {problem}".encode()[:_GREETING_BYTES].ljust(_GREETING_BYTES)
        socket.send_fds(line, [greeting], listeners)
        for listener in listeners:
            os.close(listener)
        line.recv(1)

    def admit_fork(self, line: socket.socket) -> None:
        with suppress(OSError, ValueError):  # the fork has failed, or has died already
            greeting, listeners, _, _ = socket.recv_fds(line, _GREETING_BYTES, 1)
            pid, _, problem = greeting.decode(errors="replace").strip().partition(" ")
            self.adopt(int(pid))
            for listener in listeners:
                os.set_inheritable(listener, False)
                self._watch(listener)
            if problem:
                self._note_gap(problem)
            line.sendall(b"!")

    def _note_gap(self, reason: str) -> None:
        self._kernels_gap = (
            f"The kernel cannot guard child processes here ({reason}), so one that ignores the "
            "proxy variables could call a provider unseen."
        )

    def _watch(self, listener: int) -> None:
        """Decides on the connections of the processes under a filter."""
        self._filters.add(listener)
        self._supervisors.append(on_own_thread(self._supervise, listener))

    def _supervise(self, listener: int) -> None:
        try:
            supervise(listener, self._stop, self._detours.route, self.reach.note_listener)
        finally:
            self._filters.remove(listener)
            os.close(listener)

    def adopt(self, pid: int) -> None:
        """Counts a child among those that `wait` waits for."""
        with suppress(psutil.Error):
            self._children.add(psutil.Process(pid))

    def wait(self, seconds: float) -> bool:
        """Waits until the children have ended, under the guard with all that they started."""
        end = time.monotonic() + seconds
        while any(map(_is_running, list(self._children))):
            if time.monotonic() >= end:
                return False
            time.sleep(0.01)
        self._dismiss_launcher()  # no sooner: a child may have asked to die with its parent thread
        for supervisor in self._supervisors:
            supervisor.join(max(0, end - time.monotonic()))
        return not any(supervisor.is_alive() for supervisor in self._supervisors)

    def family(self) -> set[psutil.Process]:
        """Finds the run's processes, orphans too."""
        url, family = url_of("127.0.0.1", self._listener), set()
        for child in list(self._children):
            with suppress(psutil.Error):
                family |= {child, *child.children(recursive=True)}
        leaders = {child.pid for child in list(self._children)}
        for process in possible_descendants():
            with suppress(psutil.Error, OSError):
                # One that is just starting a program shows no variables, but has kept its group.
                is_led = os.name == "posix" and os.getpgid(process.pid) in leaders
                if is_led or process.environ().get("AGENARC_TAPE_URL") == url:
                    family.add(process)
        return set(filter(_is_running, family))

    def at_work(self, spared: Iterable[psutil.Process] = ()) -> list[str]:
        """Names those that still have something to finish, but for `spared` and their children."""
        others = set[psutil.Process]()
        for process in spared:
            with suppress(psutil.Error):
                others |= {process, *process.children(recursive=True)}
        return surely_at_work(lambda: self.family() - others)

    def close(self) -> None:
        """Ends the server. A guarded child that still runs can make no connection after this."""
        self._dismiss_launcher()
        self._stopper.shutdown(socket.SHUT_WR)
        for thread in (self._server, *self._supervisors):
            thread.join()
        self._close_sockets()

    def _close_sockets(self) -> None:
        for own in (self._listener, self._stop, self._stopper, self._bell, self._ringer):
            own.close()

    def _dismiss_launcher(self) -> None:
        with self._launching:
            launches, self._launches = self._launches, None
        if launches:
            launches.put(None)

    def _serve(self) -> None:
        # Many children never call, and the server's libraries take long to import.
        if self._stop not in readable(self._listener, self._bell, self._stop):
            from agenarc.tape.seal.proxy import Proxy

            proxy = Proxy(self._player, self._player_for, self.reach, self._port)
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(proxy.serve(self._listener, self._bell, self._arrivals, self._stop))


def _work_through(calls: "queue.SimpleQueue[Callable[[], None] | None]") -> None:
    while call := calls.get():
        call()


def _call_through(
    calls: "queue.SimpleQueue[Callable[[], None] | None]", function: Callable[[], T]
) -> T:
    outcome = Future[T]()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    calls.put(call)
    return outcome.result()


def _is_running(child: psutil.Process) -> bool:
    try:
        return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
