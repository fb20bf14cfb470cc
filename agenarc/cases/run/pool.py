"""Runs jobs in child processes, under their deadlines."""

import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from agenarc._base.paths import PACKAGE
from agenarc._base.process import group
from agenarc._base.secrets import Secrets
from agenarc.cases.attempt import Attempt
from agenarc.cases.project import own_library_folders, project_python
from agenarc.cases.run.jobs import IMPORTING, RECORDING_SECONDS, WAITING, Job
from agenarc.config import user_secrets
from agenarc.reports import Ending, Failure

_Key = tuple[int, str | None, str | None]
"""A worker's hash seed, its family of cases, and its interpreter unless that is ours."""
_SPARE: _Key = (0, None, None)
_IMPORT_SECONDS = 60
_MOST_WORKERS = 8
_TAIL_BYTES = 6000
_START = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv.pop()); "
    "from agenarc.cases.run.worker import main; main()"
)
# Ours come last, so that a library which both need is the project's.
_START_IN_PROJECT = (
    "import gc, site, sys; gc.disable(); own = sys.argv[1:]; del sys.argv[1:]; "
    "[site.addsitedir(folder) for folder in own[1:]]; sys.path.append(own[0]); "
    "from agenarc.cases.run.worker import main; main(own)"
)
_NOT_INHERITED = ("AGENARC_CHECKPOINT_DIR", "AGENARC_TAPE_URL", "PYTEST_CURRENT_TEST")


def _inherited() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}


class _Worker:
    def __init__(self, hash_seed: int, python: str | None) -> None:
        self.python = python
        self.folder = Path(tempfile.mkdtemp(prefix="agenarc-")).resolve()
        self._log = (self.folder / "output").open("a+b", buffering=0)
        self.inherited = _inherited()
        own = {"PYTHONHASHSEED": str(hash_seed), group.OWNER_VARIABLE: str(self.folder)}
        flags = "-Pu" + "B" * sys.dont_write_bytecode
        command = [python or sys.executable, flags, "-c", _START_IN_PROJECT if python else _START]
        self.child = group.ChildProcess(
            [*command, str(PACKAGE.parent), *(own_library_folders() if python else ())],
            self._log,
            request=0,  # if we die, the end of its input tells it to clean up
            grace=5,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.inherited | own,
        )
        self._channel = self.child.channel()
        self._messages: queue.SimpleQueue[str | Secrets | Attempt | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, job: Job) -> None:
        self.job = job
        self._log.truncate(0)
        self._secrets: Secrets | None = None
        with suppress(OSError, ValueError):  # if it has died, the listener says so
            self._channel.send(job)

    def outcome(self) -> Attempt:
        least = RECORDING_SECONDS if self.job.mode.record else 0
        seconds = max(self.job.case.spec.deadline, least)
        doing, limit = IMPORTING, max(seconds, _IMPORT_SECONDS)
        end = time.monotonic() + limit
        while (left := end - time.monotonic()) > 0:
            try:
                message = self._messages.get(timeout=min(left, 0.2))
            except queue.Empty:
                if group.is_too_long(self._log):
                    most = group.MAX_OUTPUT_BYTES // 2**20
                    return self._end(f"it printed over {most} MiB", doing)
                if self.child.is_running:
                    continue
                message = None  # a descendant holds the pipe open
            if isinstance(message, Attempt):
                return message
            if isinstance(message, Secrets):  # if it dies, what it printed must be cleaned here
                self._secrets = message
                continue
            if message is None:
                self.child.wait(5)
                status = self.child.process.returncode
                return self._end(f"its process ended with status {status}", doing)
            is_paused = message in (IMPORTING, WAITING)
            if is_paused or doing == IMPORTING:
                limit = max(seconds, _IMPORT_SECONDS) if is_paused else seconds
                end = time.monotonic() + limit
            doing = message
        if hasattr(signal, "SIGUSR1"):  # it prints its stacks
            self.child.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
        return self._end(f"it was stopped at its deadline of {limit:g} s", doing, Ending.HUNG)

    def stop(self) -> None:
        self.child.stop(grace=0)
        group.kill_strays(str(self.folder))

    def close(self) -> None:
        self.stop()
        self._log.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _listen(self) -> None:
        with closing(self._channel):
            for message in self._channel:
                self._messages.put(message)
        self._messages.put(None)

    def _end(self, what: str, doing: str, ending: Ending = Ending.TARGET_FAILED) -> Attempt:
        self.stop()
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
    """Keeps a worker for each hash seed and family of cases, and replaces one that has died."""

    def __init__(self) -> None:
        self._workers: dict[_Key, _Worker] = {}
        self._jobs = 0
        self._under_way: _Worker | None = None
        self._spent: Path | None = None

    def warm_up(self) -> None:
        self._worker(_SPARE)

    def start(self, job: Job, hash_seed: int = 0) -> _Worker:
        """Lets a job begin early. The next `run` must be for that same job."""
        # An agent may change a library's settings, so only cases of one module share a process.
        # Modules that are not reloaded must not meet another file's of the same name.
        target = job.case.spec.target
        family = target.module if target.reload else str(job.case.path)
        project = project_python(job.case.folder) if target.imports_agent else None
        python = project.path if project and not project.why_no_worker() else None
        worker = self._worker((hash_seed, family, python))
        self._jobs += 1
        job = replace(job, scratch=worker.folder / str(self._jobs))
        job.work.mkdir(parents=True)
        worker.send(job)
        self._under_way = worker
        if self._spent:  # only now, so that the worker need not wait for it
            shutil.rmtree(self._spent, ignore_errors=True)
        return worker

    def run(self, job: Job, hash_seed: int = 0) -> Attempt:
        worker = self._under_way or self.start(job, hash_seed)
        assert worker.job.case is job.case
        attempt = worker.outcome()
        self._clear_up(worker)
        if attempt.spoils_worker:
            worker.stop()
        return attempt

    def close(self) -> None:
        try:
            if self._under_way:
                self._under_way.stop()
                self._clear_up(self._under_way)
        finally:
            while self._workers:
                self._workers.popitem()[1].close()

    def _clear_up(self, worker: _Worker) -> None:
        self._under_way, self._spent = None, worker.job.scratch
        if not worker.child.is_running and worker.job.case.spec.teardown:
            with closing(_Worker(0, worker.python)) as cleaner:
                cleaner.send(replace(worker.job, only_teardown=True))
                cleaner.outcome()

    def _worker(self, key: _Key) -> _Worker:
        worker = self._workers.pop(key, None)
        if worker is None and key[0] == 0 and key[2] is None:
            worker = self._workers.pop(_SPARE, None)
        if worker and not (worker.child.is_running and worker.inherited == _inherited()):
            worker.close()
            worker = None
        if len(self._workers) >= _MOST_WORKERS:
            self._workers.pop(next(iter(self._workers))).close()  # the longest unused
        self._workers[key] = worker or _Worker(key[0], key[2])
        return self._workers[key]
