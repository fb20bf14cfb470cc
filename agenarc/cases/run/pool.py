"""Runs jobs in child processes, under their deadlines."""

import queue
import re
import shutil
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from agenarc._base.opened_files import OpenedFiles
from agenarc._base.process import forks, group
from agenarc._base.process.channel import frame
from agenarc._base.secrets import Secrets
from agenarc._base.user_modules import UserModules
from agenarc.cases.attempt import Attempt
from agenarc.cases.project import project_python
from agenarc.cases.run.jobs import (
    ANY_WORK_FOLDER,
    IMPORTING,
    POSTPONED,
    RECORDING_SECONDS,
    WAITING,
    Dependence,
    Job,
    ProgressNote,
    Unforkable,
)
from agenarc.cases.run.launch import worker_process
from agenarc.config import user_secrets
from agenarc.reports import Ending, Failure

T = TypeVar("T")
R = TypeVar("R")

_IMPORT_SECONDS = 60
_MOST_WORKERS = 8
_TAIL_BYTES = 6000
_LARGEST_QUEUED_JOB = 8192
"""Any pipe holds so many bytes, so that we never wait to write to a worker that hangs."""
_READ_BY_NATIVE_CODE = re.compile(
    r"(?:TZ|LANG|LANGUAGE)$|(?:LC|LD|OMP|KMP|MKL|NPY|OPENBLAS|OPENSSL|GRPC|CUDA|TF|RUST|POLARS)_"
)


class _Kind(NamedTuple):
    """What the cases that share a worker have in common."""

    hash_seed: int = 0
    python: str | None = None
    """Its interpreter, unless that is ours."""
    family: Hashable = None
    """All that decides which libraries the cases import first. None for a worker not yet used."""


class _Worker:
    def __init__(self, kind: _Kind) -> None:
        self.kind = kind
        self.dependence = Dependence()
        self.is_paused = True
        self.is_forking = False
        """Whether it has shown that it replaces, by itself, a process that a case has spoilt."""
        self.new_folders: list[object] = []
        """How its case's folders looked when they were made, while they are as good as new."""
        self.is_left_clean = True
        """Whether its last case has left the folders as they were, as the next one may too."""
        self.queued: Job | None = None
        """The job that it will begin by itself, as soon as the present one has ended."""
        self.python = kind.python
        self.process = worker_process(kind.hash_seed, kind.python)
        self.folder, self.child = self.process.folder, self.process.child
        self._progress = ProgressNote(self.folder)
        self._channel = self.child.channel()
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, job: Job) -> None:
        self.turn_to(job)
        self._progress.begin_job()
        self._write(frame(job))

    def queue(self, job: Job) -> None:
        job = replace(job, scratch=self.job.scratch, unforkable=self.job.unforkable)
        framed = frame(replace(job, expected_folders=self.new_folders))
        if len(framed) <= _LARGEST_QUEUED_JOB:
            self.queued = job
            self._write(framed)

    def turn_to(self, job: Job) -> None:
        self.job, self.is_paused, self.queued = job, job.is_pause, None
        self._secrets: Secrets | None = None

    def _write(self, framed: bytes) -> None:
        with suppress(OSError, ValueError):  # if it has died, the listener says so
            self._channel.send_frame(framed)

    def outcome(self) -> Attempt | Unforkable | None:
        """Waits for the end of its job. Gives None for a queued one that it has not begun."""
        least = RECORDING_SECONDS if self.job.mode.record else 0
        seconds = max(self.job.case.spec.deadline, least)
        limit = max(seconds, _IMPORT_SECONDS)
        end = time.monotonic() + limit
        while (left := end - time.monotonic()) > 0:
            try:
                message = self._messages.get(timeout=min(left, 0.2))
            except queue.Empty:
                if group.is_too_long(self.process.log):
                    most = group.MAX_OUTPUT_BYTES // 2**20
                    return self._end(f"it printed over {most} MiB")
                if self.child.is_running:
                    continue
                message = None  # a descendant holds the pipe open
            if isinstance(message, Attempt | Unforkable):
                return message
            if message == POSTPONED:
                return None
            if isinstance(message, Dependence):
                self.dependence, self.is_forking = message, True
                continue
            if isinstance(message, Secrets):  # if it dies, what it printed must be cleaned here
                self._secrets = message
                continue
            if message is None:
                self.child.wait(5)
                status = self.child.process.returncode
                return self._end(f"its process ended with status {status}")
            limit = max(seconds, _IMPORT_SECONDS) if message in (IMPORTING, WAITING) else seconds
            end = time.monotonic() + limit
        if hasattr(signal, "SIGUSR1"):  # it prints its stacks
            self.child.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
        return self._end(f"it was stopped at its deadline of {limit:g} s", Ending.HUNG)

    def stop(self) -> None:
        self.queued = None
        self.process.stop()

    def close(self) -> None:
        self._progress.close()
        self.process.close()

    def _listen(self) -> None:
        with closing(self._channel):
            for message in self._channel:
                self._messages.put(message)
        self._messages.put(None)

    def _end(self, what: str, ending: Ending = Ending.TARGET_FAILED) -> Attempt:
        self.stop()
        doing = self._progress.read()
        output = (self._secrets or user_secrets()).text(self.child.output())
        frames = re.findall(r'File "(.*?)", line (\d+) in (\S+)', output)
        near = (frame for frame in frames if Path(frame[0]).is_relative_to(self.job.case.folder))
        own = [frame for frame in near if "-packages" not in frame[0]]
        cause = "It was in {2}, at {0}:{1}.".format(*own[0]) if own else ""
        if self.python and doing == IMPORTING and not own:
            cause = f"It ran in {self.python}, whose libraries may not suit AgenArc."
        actual = f"{what}, while {'at ' * doing.startswith('step')}{doing}"
        failure = Failure("a case that runs to its end", actual, cause, output[-_TAIL_BYTES:])
        return Attempt([failure], ending, actual)


class Pool:
    """Keeps a worker for each hash seed and family of cases, and replaces one that has died.

    `while_first_runs` is called once, when this process would only wait for a worker's imports.
    """

    def __init__(self, while_first_runs: Callable[[], object] = lambda: None) -> None:
        self.opened: defaultdict[tuple[Path, str], OpenedFiles] = defaultdict(OpenedFiles)
        """The files of the jobs that note them, by the path and name of their case."""
        self._while_first_runs, self._has_run = while_first_runs, False
        self._workers: list[_Worker] = []
        """The longest unused comes first."""
        self._unforkable: dict[_Kind, frozenset[str]] = {}
        self._search_folders: dict[tuple[Path, str], Path] = {}
        self._under_way: _Worker | None = None
        self._jobs = 0
        self._spent: Path | None = None

    def warm_up(self) -> None:
        self._worker(_Kind(), {})

    def start(self, job: Job, hash_seed: int = 0) -> _Worker:
        """Lets a job begin early. The next `run` must be for that same job."""
        kind = self._kind_of(job, hash_seed)
        worker = self._worker(kind, job.variables(ANY_WORK_FOLDER))
        # Always the same path, since a library may note the current folder as it is imported.
        scratch = worker.folder / "case"
        job = replace(job, scratch=scratch, unforkable=self._unforkable.get(kind, frozenset()))
        if not worker.new_folders:
            job.make_folders()
            worker.new_folders = job.look_at_folders()
        worker.send(job)
        self._under_way = worker
        if self._spent:  # only now, so that the worker need not wait for it
            shutil.rmtree(self._spent, ignore_errors=True)
        return worker

    def run(self, job: Job, hash_seed: int = 0, then: Job | None = None) -> Attempt:
        """Runs a job to its end. `then` begins right after it, and the next `run` is for that."""
        worker = self._under_way or self.start(job, hash_seed)
        assert worker.job.case is job.case
        if then and self._may_follow(worker, then):
            worker.queue(then)
        if not self._has_run:
            self._has_run = True
            self._while_first_runs()
        while not isinstance(attempt := worker.outcome(), Attempt):  # the case has not begun
            self._prepare_again(worker, attempt)
            worker = self.start(job, hash_seed)
        if job.mode.notes_files:
            unknown = OpenedFiles(is_whole=False)
            self.opened[job.case.path, job.case.name].add(attempt.opened or unknown)
        if worker.queued:
            worker.turn_to(worker.queued)
            return attempt
        attempt.failures += self._finish(worker)
        if attempt.spoils_worker:
            worker.stop()
        if then:
            with suppress(Exception):  # it comes again, and is reported, as that job is run
                self.start(then)
        return attempt

    def _may_follow(self, worker: _Worker, then: Job) -> bool:
        """Whether a worker can go on to that job without a word from us, whatever happens."""
        specs = worker.job.case.spec, then.case.spec
        if any(spec.teardown or spec.databases or not spec.target.reload for spec in specs):
            return False
        with suppress(Exception):  # it comes again, and is reported, as that job is run
            return (
                worker.is_forking
                and worker.is_left_clean
                and then.variables(ANY_WORK_FOLDER) == worker.job.variables(ANY_WORK_FOLDER)
                and self._kind_of(then, 0) == worker.kind
            )
        return False

    def _prepare_again(self, worker: _Worker, outcome: Unforkable | None) -> None:
        if outcome is None:
            if worker.queued:
                worker.outcome()  # which is postponed too
            self._clear_up(worker)
            return
        if outcome.module:
            self._unforkable[worker.kind] = worker.job.unforkable | {outcome.module}
        worker.stop()

    def each(self, play: Callable[[T], R], takes: Sequence[T]) -> list[R]:
        """Calls `play`, which runs jobs here, on each take, and gives the results in order."""
        return list(map(play, takes))

    def interrupt(self) -> None:
        """Makes a `run` in another thread end soon, with its tear-down done."""
        if worker := self._under_way:
            worker.child.process.kill()

    def rest(self) -> None:
        """Keeps of each worker only its libraries, so that the next job finds files as they are."""
        self._search_folders.clear()
        for worker in [one for one in self._workers if not one.is_paused]:
            if not (forks.IS_SAFE and self._pause(worker)):
                self._workers.remove(worker)
                worker.close()
        if not self._workers and self._has_run:
            self.warm_up()

    def renew(self) -> None:
        """Ends the workers that have imported any case's libraries."""
        for worker in [one for one in self._workers if one.kind.family]:
            self._workers.remove(worker)
            worker.close()

    def _pause(self, worker: _Worker) -> bool:
        # The first ends the fork, and for the second the worker imports what that one had to.
        for _ in range(2):
            worker.job.make_folders()
            worker.send(replace(worker.job, is_pause=True))
            if isinstance(outcome := worker.outcome(), Unforkable) and outcome.module:
                self._unforkable[worker.kind] = worker.job.unforkable | {outcome.module}
            if not isinstance(outcome, Attempt) or outcome.failures:
                return False
        worker.new_folders = worker.job.look_at_folders()
        return True

    def close(self) -> None:
        try:
            if worker := self._under_way:
                worker.stop()
                self._finish(worker)
        finally:
            while self._workers:
                self._workers.pop().close()

    def _kind_of(self, job: Job, hash_seed: int) -> _Kind:
        project = project_python(job.case.folder) if job.case.spec.target.imports_agent else None
        python = project.path if project and not project.why_no_worker() else None
        return _Kind(hash_seed, python, self._family(job, job.variables(ANY_WORK_FOLDER)))

    def _family(self, job: Job, variables: dict[str, str]) -> Hashable:
        spec, folder = job.case.spec, job.case.folder
        modules = (spec.target.module, (spec.setup or "").rpartition(":")[0])
        return (
            type(spec.target),
            *((module, self._search_folder(folder, module)) for module in modules if module),
            spec.setup,
            # Modules that are not reloaded must not meet another file's of the same name.
            spec.target.reload or job.case.path,
            job.mode.record,
            job.is_guarded,
            job.dotfiles,
            frozenset(each for each in variables.items() if _READ_BY_NATIVE_CODE.match(each[0])),
        )

    def _search_folder(self, folder: Path, module: str) -> Path:
        if (folder, module) not in self._search_folders:
            self._search_folders[folder, module] = UserModules(folder).search_folder(module)
        return self._search_folders[folder, module]

    def _finish(self, worker: _Worker) -> list[Failure]:
        """Clears up after a job, and gives the failures of a late tear-down."""
        self._under_way = None  # first, so that an interrupt does not tear down a second time
        failures = self._tear_down_after(worker)
        self._clear_up(worker)
        return failures

    def _tear_down_after(self, worker: _Worker) -> list[Failure]:
        """Has another worker clean up for one that has died, and gives what went wrong there."""
        job, spec = worker.job, worker.job.case.spec
        if worker.child.is_running or not (spec.teardown or spec.databases):
            return []
        with suppress(OSError):  # the cleaner then says what it lacks
            job.make_folders()
        with closing(_Worker(_Kind(python=worker.python))) as cleaner:
            cleaner.send(replace(job, only_teardown=True))
            outcome = cleaner.outcome()
        return outcome.failures if isinstance(outcome, Attempt) else []

    def _clear_up(self, worker: _Worker) -> None:
        spec = worker.job.case.spec
        self._jobs, self._spent = self._jobs + 1, None
        # Most cases leave nothing there. Without `reload`, a child may yet write to them.
        worker.is_left_clean = worker.job.look_at_folders() == worker.new_folders
        if spec.target.reload and worker.is_left_clean:
            return
        worker.new_folders = []
        try:
            self._spent = worker.job.scratch.rename(worker.folder / str(self._jobs))
        except FileNotFoundError:
            pass
        except OSError:  # on Windows, something still has a file open
            worker.stop()

    def _worker(self, kind: _Kind, variables: dict[str, str]) -> _Worker:
        kinds = (kind, kind._replace(family=None))
        fit = (w for w in self._workers if w.kind in kinds and w.dependence.suits(variables))
        if worker := next(fit, None):
            self._workers.remove(worker)
            if not worker.process.is_fit:
                worker.close()
                worker = None
        if len(self._workers) >= _MOST_WORKERS:
            self._workers.pop(0).close()
        self._workers.append(worker := worker or _Worker(kind))
        worker.kind = kind
        return worker
