"""Runs several jobs at once, for threads that each look after a case or a take."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from agenarc.cases.attempt import Attempt
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_BETWEEN_KILLS = 0.05


class SharedPool(Pool):
    """Gives each job to whichever of its `size` pools is free.

    Its threads take turns, and let another go on only while they wait. So no code that they run
    need be safe for threads, but that of a pool.
    """

    def __init__(self, size: int, while_first_runs: Callable[[], object]) -> None:
        super().__init__()
        self._turn, self._is_closed = threading.Lock(), False
        self._pools = [Pool(self._in_turn(while_first_runs)) for _ in range(size)]
        self._free: queue.LifoQueue[Pool] = queue.LifoQueue()  # the last one used is the warmest
        for pool in self._pools:
            pool.opened = self.opened
            self._free.put(pool)
        # With more cases in hand than pools, a take is ready whenever a pool falls free.
        self._for_cases, self._for_takes = ThreadPoolExecutor(2 * size), ThreadPoolExecutor(size)

    def side_by_side(self, run: Callable[[T], R], cases: Sequence[T]) -> Iterator[tuple[T, R]]:
        """Calls `run` on each case, and gives each with its result as that comes."""
        started = {self._for_cases.submit(self._in_turn(run), case): case for case in cases}
        return ((started[done], done.result()) for done in as_completed(started))

    def each(self, play: Callable[[T], R], takes: Sequence[T]) -> list[R]:
        started: list[Future[R]] = [self._for_takes.submit(self._in_turn(play), t) for t in takes]
        with self._waiting():
            return [one.result() for one in started]

    def run(self, job: Job, hash_seed: int = 0, then: Job | None = None) -> Attempt:
        with self._waiting():
            pool = self._free.get()
            try:
                if self._is_closed:
                    raise CancelledError
                return pool.run(job, hash_seed)
            finally:
                self._free.put(pool)

    def warm_up(self) -> None:
        for pool in reversed(self._pools):
            pool.warm_up()

    def rest(self) -> None:
        for pool in self._pools:
            pool.rest()

    def renew(self) -> None:
        for pool in self._pools:
            pool.renew()

    def close(self) -> None:
        self._is_closed = True
        for threads in (self._for_cases, self._for_takes):
            threads.shutdown(wait=False, cancel_futures=True)
        with ExitStack() as stack:
            for _ in self._pools:
                stack.callback(self._free.put, pool := self._first_to_stop())
                stack.callback(pool.close)

    def _first_to_stop(self) -> Pool:
        while True:
            for pool in self._pools:
                pool.interrupt()
            with suppress(queue.Empty):
                return self._free.get(timeout=_SECONDS_BETWEEN_KILLS)

    def _in_turn(self, function: Callable[..., R]) -> Callable[..., R]:
        def call(*arguments: object) -> R:
            with self._turn:
                return function(*arguments)

        return call

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()
