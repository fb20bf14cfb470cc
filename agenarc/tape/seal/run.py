"""An open tape with all that its run has started, which it outlasts."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenarc._base.process.census import has_children, take_census
from agenarc._base.process.seccomp import Address
from agenarc._base.user_modules import runs_users_code
from agenarc.tape.adapters.interception import checked_threads
from agenarc.tape.adapters.native import native_port
from agenarc.tape.adapters.plumbing import on_own_thread
from agenarc.tape.adapters.scopes import AllowList, Scope, is_inside, is_model_call, leave, off_tape
from agenarc.tape.file.format import Tape
from agenarc.tape.player import Player
from agenarc.tape.seal.forks import ParentsPlayer, serve_fork
from agenarc.tape.seal.lookout import Lookout
from agenarc.tape.seal.own_guard import own_guard
from agenarc.tape.seal.reach import Reach, Stopped
from agenarc.tape.seal.sentry import Question, Rule
from agenarc.tape.wire import Request, Response

if TYPE_CHECKING:
    from agenarc.tape.seal.enclosure import Enclosure

ALLOW_BY_SETTING = 'allow_hosts: ["{}"]'
"""How a case or a Python caller allows an address."""
ALLOW_BY_OPTION = "--allow-host {}"
"""How a command's user allows an address."""
PATIENCE = 30
"""The seconds for which a run waits at its end for what is still at work."""
_SECONDS_TO_WAIT = 2
_STARTED_FROM_C = (
    "C code started a process, which the kernel could not guard. If that ignores the proxy "
    "variables, it could call a provider unseen."
)

late_calls: list[str] = []
"""What was refused after its run had been judged. Whoever reports them takes them out."""


class _Ended(Player):
    def __init__(self, path: Path, allowed: AllowList) -> None:
        super().__init__(Tape(), path)
        self._allowed = allowed

    def answer(self, request: Request) -> Response:
        return self.refuse(request, f"the run that played {self.path} has ended.")

    def refuse(self, request: Request, reason: str) -> Response:
        if request.method == "CONNECT" or is_model_call(request, self._allowed):
            late_calls.append(late := f"A call came after the end of {self.path}, and was refused.")
            logging.getLogger("agenarc").warning(late)
        return super().refuse(request, reason)


def why_unfinished(at_work: list[str], seconds: float) -> str:
    return (
        f"{', '.join(at_work)} was still at work {seconds:g} s after the run, and might yet have "
        "called a model. Wait for it, or stop it, before the run ends."
    )


class Seal(Scope):
    """Keeps the threads, tasks and child processes of a run on its tape, for as long as they last.

    The kernel keeps children to `child_hosts`. At the end, what is still at work gets `patience`.
    """

    player: Player
    allowed: AllowList

    def __init__(
        self,
        player: Player,
        allowed: AllowList,
        child_hosts: AllowList,
        advice: str,
        patience: float = PATIENCE,
    ) -> None:
        super().__init__(player, allowed)
        self._child_hosts, self._advice, self._patience = child_hosts, advice, patience
        self.gap: str | None = None
        """Once it has ended, how a child of it could have called a model unseen, if one could."""
        self._has_waited = self._has_forked = False
        self._stand_ins: tuple[int, ...] = ()
        self._census = take_census()
        self._enclosure: Enclosure | None = None
        self._lock = threading.RLock()
        self._threads: set[threading.Thread] = set()
        self._pool_threads: set[threading.Thread] = set()
        self._jobs: set[Future[Any]] = set()
        self._older_tasks = _tasks()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._lookout: Lookout | None = None
        self.belongings = ExitStack()
        """What is closed once all that the run has started has ended."""

    def look_out(self) -> None:
        """Watches older processes and this one's C code, where the kernel cannot guard them."""
        if not own_guard.is_on and "*" not in self.allowed.entries:
            self._lookout = Lookout(lambda: self.player, self.allowed, self._advice)

    def note_pool_process(self, pid: int) -> None:
        if self._lookout:
            self._lookout.spare(pid)

    def note_stopped(self, stopped: Stopped) -> None:
        Reach(lambda: self.player, 0, self.allowed, self._advice).note_stopped(stopped)

    def _find_gap(self) -> str | None:
        if not own_guard.is_on and take_census().shows_stranger_since(self._census):
            return _STARTED_FROM_C
        return self._enclosure.gap if self._enclosure else None

    @contextmanager
    def only_model_calls(self) -> Iterator[None]:
        """Lets this process's other traffic be real in the block, to whatever address."""
        own_guard.catch_up()
        before, self.allowed = self.allowed, AllowList("*")
        own_guard.catch_up()
        try:
            yield
        finally:
            self.allowed = before
            own_guard.catch_up()

    @property
    def rule(self) -> Rule:
        return Rule(self.allowed.entries, self._child_hosts.entries, native_port(), self._stand_ins)

    def count_as_own(self, pid: int) -> None:
        """Lets a fork that runs the agent in this process's place reach what this process may."""
        self._stand_ins += (pid,)
        own_guard.catch_up()

    def decide(self, question: Question) -> Address | None:
        """Gives where a connection under this process's own filter goes, or None to refuse."""
        if question.call.attempt and question.call.thread in checked_threads:
            return question.call.attempt.address
        with self.enclosing() as enclosure:
            pass  # the decision may take a while, and need not keep others waiting
        return enclosure.decide(question, self.allowed)

    def _adopt_strangers(self) -> None:
        """Under this process's own filter, finds what C code or a fork has left at work."""
        if not own_guard.is_on:
            return
        now = take_census()
        has_stranger = now.accounted == self._census.accounted and has_children()
        if self._has_forked or has_stranger or now.shows_stranger_since(self._census):
            from agenarc.tape.seal.leftovers import strays_at_work

            for pid in strays_at_work():
                with self.enclosing() as enclosure:
                    enclosure.adopt(pid)

    @property
    def has_children(self) -> bool:
        """Whether the run has started a process."""
        return self._enclosure is not None

    @property
    def has_started_any(self) -> bool:
        """Whether there may be a thread or a child to wait for."""
        return bool(self._enclosure or self._threads or self._jobs)

    @contextmanager
    def enclosing(self) -> Iterator["Enclosure"]:
        """Gives one thread at a time the enclosure, which is made for the first child."""
        with self._lock:
            if self._enclosure is None:
                from agenarc.tape.seal.enclosure import Enclosure

                with off_tape():
                    self._enclosure = Enclosure(
                        lambda: self.player,
                        self._child_hosts,
                        is_recording=self.player.is_recording,
                        advice=self._advice,
                    )
            yield self._enclosure

    def take_native(self, connection: socket.socket) -> None:
        """Serves a connection that C code in this process made to its proxy."""
        with self.enclosing() as enclosure:
            enclosure.take_native(connection, self.allowed)

    def covers_caller(self) -> bool:
        return not self.is_backstop or self.has_started_caller()

    def has_started_caller(self) -> bool:
        thread = threading.current_thread()
        return is_inside(self) or thread in self._threads or thread in self._pool_threads

    def note_thread(self, thread: threading.Thread) -> None:
        self._threads.add(thread)

    def note_job(self, job: Future[Any]) -> None:
        """Notes work in a pool of threads, which may be older than the run and may outlive it."""
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)

    @contextmanager
    def on_pool_thread(self) -> Iterator[None]:
        self._pool_threads.add(thread := threading.current_thread())
        try:
            yield
        finally:
            self._pool_threads.discard(thread)

    def prepare_fork(self) -> tuple[socket.socket, socket.socket]:
        """Starts to serve the next fork, and gives our end of the line to it, and its end."""
        ours, theirs = socket.socketpair()
        self._has_forked = True
        with self.enclosing() as enclosure:
            on_own_thread(self._serve_fork, ours, enclosure)
        return ours, theirs

    def _serve_fork(self, line: socket.socket, enclosure: "Enclosure") -> None:
        enclosure.admit_fork(line)
        serve_fork(line, lambda: self.player)

    def enter_fork(self, line: socket.socket) -> None:
        """In a new fork, hands the calls and the connections over to the parent."""
        assert self._enclosure
        self._enclosure.leave_as_fork(line)
        self._enclosure, self._lock, self._lookout = None, threading.RLock(), None
        self.belongings = ExitStack()
        self._threads, self._jobs = {threading.current_thread()}, set()
        self.player.answer_from(ParentsPlayer(line, self.player.is_recording))

    def end(self, held: ExitStack, has_failed: bool = False) -> None:
        """Waits for what the run has started. What outlives that keeps `held` open.

        From then on it gets no answer from the tape, and none from a provider.
        """
        self._adopt_strangers()
        tasks = _tasks()
        self._tasks = (tasks or set()) - (self._older_tasks or set())
        # Waiting would hold up an event loop, on which the others may depend.
        if tasks is not None or has_failed:
            has_ended = self._wait_unless_at_rest(_SECONDS_TO_WAIT if tasks is None else 0)
        elif not (has_ended := self.wait()) and self._has_waited and (at_work := self._at_work()):
            self.player.refuse(Request("WAIT", "//run"), why_unfinished(at_work, self._patience))
        has_ended = has_ended and not self._has_daemons()
        own_guard.catch_up()
        self.gap = self._find_gap()
        remarks = self._enclosure.settle() if self._enclosure else []
        if lookout := self._lookout:
            self._lookout = None
            remarks += lookout.close(has_seen_stranger=self.gap == _STARTED_FROM_C)
        self.player.remarks += dict.fromkeys(filter(None, [self.gap, *remarks]))
        if not has_ended and tasks is None:
            self.player.remarks.append(
                f"A thread or child process outlived {self.player.path}. Its model calls are "
                "refused from then on."
            )
        if has_ended and not self._has_tasks():
            self._close()
            return
        if self.player.is_recording:
            self.allowed = AllowList("*")
        self.player, self.is_backstop = _Ended(self.player.path, self.allowed), True
        leave(self)
        with off_tape():
            threading.Thread(target=self._linger, args=(held.pop_all(),), daemon=True).start()

    def wait(self) -> bool:
        """Waits for what is at work, and a little for what is idle. Says if all has ended."""
        has_ended = not self.has_started_any or self._wait_for_work()
        if self._lookout and self.player.ledger.unused:  # they may have been asked of a provider
            self.look_back()
        return has_ended

    def look_back(self) -> None:
        """Enters in the ledger what the lookout has seen by now."""
        if self._lookout:
            self._lookout.judge()

    def _wait_for_work(self) -> bool:
        end = time.monotonic() + (0 if self._has_waited else self._patience)
        has_ended = self._wait_unless_at_rest(min(_SECONDS_TO_WAIT, self._patience))
        while (not has_ended or self._has_daemons()) and self._at_work():
            if time.monotonic() >= end:
                self._has_waited = True
                return False
            time.sleep(0.1)
            has_ended = self._wait_for_all(0)
        return has_ended or self._wait_for_all(0)

    def _wait_unless_at_rest(self, seconds: float) -> bool:
        """Waits as `_wait_for_all` does, but not for what can only be waiting for orders."""
        end, pause = time.monotonic() + seconds, 0.05
        while not self._wait_for_all(min(pause, end - time.monotonic())):
            # Asked twice, since one look may miss work that is passing between two hands.
            if time.monotonic() >= end or (self._is_at_rest() and self._is_at_rest()):
                return False
            pause *= 2
        return True

    def _is_at_rest(self) -> bool:
        from agenarc._base.rest.threads import awaits_orders
        from agenarc.tape.seal.leftovers import process_rests

        threads = (thread for thread in self._running_threads() if not thread.daemon)
        if self._jobs or not all(map(awaits_orders, threads)):
            return False
        return not self._enclosure or all(map(process_rests, self._enclosure.family()))

    def watch_later_processes(self) -> Callable[[], list[str]]:
        """Gives a function that names the processes from now on that have something to finish."""
        earlier = self._enclosure.family() if self._enclosure else ()
        return lambda: self._enclosure.at_work(earlier) if self._enclosure else []

    def _at_work(self, samples: int = 2) -> list[str]:
        from agenarc._base.rest.threads import is_at_work

        threads = (one for one in self._running_threads() if is_at_work(one, self._patience))
        found = [f"the thread {thread.name}" for thread in threads]
        found += ["a job in a pool of threads or processes"] * bool(self._jobs)
        found += self._enclosure.at_work() if self._enclosure else []
        if found or samples == 1:
            return found
        time.sleep(0.05)  # work may have been between two hands
        return self._at_work(samples - 1)

    def _wait_for_all(self, seconds: float) -> bool:
        """Waits for the run's children and threads, daemons apart. Says if all have ended."""
        end = time.monotonic() + seconds
        while self._jobs or any(not thread.daemon for thread in self._running_threads()):
            if time.monotonic() >= end:
                return False
            time.sleep(0.005)
        return not self._enclosure or self._enclosure.wait(max(0.05, end - time.monotonic()))

    def _running_threads(self) -> list[threading.Thread]:
        caller = threading.current_thread()
        return [one for one in list(self._threads) if one.is_alive() and one is not caller]

    def _has_daemons(self) -> bool:
        """Passes over a library's daemon, which serves the whole process and may never end."""
        return any(one.daemon and runs_users_code(one) for one in self._running_threads())

    def _has_tasks(self) -> bool:
        return any(not (task.done() or task.get_loop().is_closed()) for task in self._tasks)

    def _linger(self, held: ExitStack) -> None:
        with held:
            pause = 0.05
            while self._has_tasks() or self._has_daemons() or not self._wait_for_all(0):
                time.sleep(pause := min(pause * 1.1, 2))
            self._close()

    def _close(self) -> None:
        self.belongings.close()
        if self._enclosure:
            self._enclosure.close()


def _tasks() -> "set[asyncio.Task[Any]] | None":
    """Gives the tasks of the running event loop, or None if none runs."""
    with suppress(RuntimeError):
        return asyncio.all_tasks()
    return None
