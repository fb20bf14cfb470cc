"""Keeps a worker's own process free of cases, by giving each of them a fork of it."""

import faulthandler
import gc
import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

from agenarc._base.process.channel import Channel
from agenarc._base.process.forks import Fork
from agenarc._base.process.group import OWNER_VARIABLE, kill_strays
from agenarc._base.process.pages import Pages, merge_pages, own_pages, unshare
from agenarc.cases.run.jobs import Job, Unforkable
from agenarc.cases.run.lasting_seal import lasting_seal
from agenarc.cases.run.rehearsal import rehearse_opening
from agenarc.cases.run.warming import ImportsMade, Libraries
from agenarc.tape import Sentry, guard_this_process

_MILLISECONDS_BETWEEN_LOOKS = 100
_FORKS_WORTH_A_MERGE = 40
"""To merge pages takes about as long as it then saves on so many forks."""


class Farewell(NamedTuple):
    """A fork's last message: how its last case went, and what the template should know of it."""

    attempt: bytes
    """As `frame` gives it. To read it, the template would have to copy many pages."""
    lesson: ImportsMade | None
    has_started_processes: bool
    pages: Pages | None = None
    """Those that it has written to, if the template does not know that yet of a fork like it."""


Serve = Callable[[Libraries, Callable[[], Job]], Farewell]
"""Takes jobs from the given function, and runs them until one has made the process unfit."""


class WarmWorker:
    """Has imported the cases' libraries, runs no case, and starts no thread.

    A fork talks to the pool itself. The next one is made while it runs, and waits for its turn.
    The kernel shows this process each connection of a fork that replays.
    """

    def __init__(self, pool: Channel, next_job: Callable[[], Job], serve: Serve) -> None:
        self._pool, self._next_job, self._serve = pool, next_job, serve
        self._libraries = Libraries(self._give_up)
        self._forks: list[Fork] = []
        """The one whose turn it is, and then the one that waits."""
        self._leaving: list[Fork] = []
        self._sentries: dict[Fork, Sentry] = {}
        self._pages: Pages | None = None
        self._forks_served = 0
        self._is_guarded = True
        """Whether its forks are. It is the same for all cases that share a worker."""

    def run(self) -> NoReturn:
        """Serves the pool. Raises EOFError once that has gone."""
        self._begin_with(self._libraries.prepare)
        while True:
            farewell = self._farewell()
            self._dismiss_first()
            if farewell.has_started_processes:
                kill_strays(os.environ[OWNER_VARIABLE], [fork.pid for fork in self._forks])
            self._pool.send_frame(farewell.attempt)
            if farewell.lesson or not self._forks:
                while self._forks:
                    self._dismiss_first()
                self._begin_with(partial(self._libraries.learn, lesson=farewell.lesson))
            else:
                self._forks[0].channel.send("go")
                self._pages = farewell.pages if self._pages is None else self._pages
                self._forks_served += 1
                if self._forks_served == _FORKS_WORTH_A_MERGE:
                    merge_pages()
            self._forks.append(self._fork(None))

    def _begin_with(self, warm: Callable[[Job], None]) -> None:
        """Waits for a job before it imports anything, since there may be none."""
        job = self._next_job()
        faulthandler.register(signal.SIGUSR1)
        lasting_seal.let_go()
        warm(job)
        lasting_seal.suit(job)
        rehearse_opening(job)
        self._pages, self._forks_served, self._is_guarded = None, 0, job.is_guarded
        faulthandler.unregister(signal.SIGUSR1)
        self._pool.send(self._libraries.dependence)
        gc.freeze()  # or a fork's collections would copy every page
        self._forks.append(self._fork(job))

    def _fork(self, job: Job | None) -> Fork:
        fork = Fork(partial(self._be_fork, job, sentry := Sentry()))
        sentry.watch(fork.pid)
        self._sentries[fork] = sentry
        signal.signal(signal.SIGUSR1, self._pass_on)
        return fork

    def _be_fork(self, job: Job | None, sentry: Sentry, template: Channel) -> None:
        for other in self._forks:
            other.channel.close()
            self._sentries[other].close()
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        faulthandler.register(signal.SIGUSR1)
        own, line = os.getpid(), sentry.enter_fork()
        with suppress(EOFError):
            unshare(self._pages or ())
            if self._is_guarded:
                guard_this_process(line)
            if not job:
                template.receive()
            in_hand = [job] if job else []
            farewell = self._serve(
                self._libraries, lambda: in_hand.pop() if in_hand else self._next_job()
            )
            if os.getpid() == own:  # and not a fork that the agent made
                is_asked = self._pages is None and not farewell.lesson
                template.send(farewell._replace(pages=own_pages() if is_asked else None))

    def _pass_on(self, number: int, _: object) -> None:
        for fork in self._forks[:1]:
            fork.send_signal(number)

    def _farewell(self) -> Farewell:
        fork, waiting = self._forks[0], select.poll()
        waiting.register(fork.channel, select.POLLIN)
        waiting.register(self._pool, 0)  # only its end is ours to see
        while True:
            # A process that the fork has left behind may hold its channel open.
            has_ended = fork.exit_code(waits=False) is not None
            patience = 0 if has_ended else _MILLISECONDS_BETWEEN_LOOKS
            ready = self._sentries[fork].serve(waiting, patience)
            if self._pool.fileno() in ready:
                raise EOFError
            if ready or has_ended:
                with suppress(EOFError):
                    if ready:
                        farewell: Farewell = fork.channel.receive()
                        return farewell
                self._end_as(fork)

    def _dismiss_first(self) -> None:
        """Kills a fork. Taking it apart takes the kernel a while, so it is reaped later."""
        self._leaving = [fork for fork in self._leaving if fork.exit_code(waits=False) is None]
        self._leaving.append(fork := self._forks.pop(0))
        fork.send_signal(signal.SIGKILL)
        self._sentries.pop(fork).close()
        fork.channel.close()

    def _end_as(self, fork: Fork) -> NoReturn:
        """Ends as a fork has, in the middle of its case, so that the pool sees how."""
        status = fork.exit_code() or 0
        while self._forks:
            self._dismiss_first()
        if status < 0:
            faulthandler.disable()
            with suppress(OSError):  # SIGKILL has no handler to put back
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)

    def _give_up(self, module: str | None) -> NoReturn:
        self._pool.send(Unforkable(module))
        os._exit(0)
