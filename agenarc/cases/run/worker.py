"""The child process that runs cases, one after another, until its parent goes."""

import faulthandler
import gc
import os
import pickle
import queue
import shutil
import signal
import threading
import traceback
from typing import IO

from agenarc._base.process.trees import OWNER_VARIABLE, kill_strays, kill_tree, messages_from
from agenarc._base.secrets import Secrets, environment_secrets
from agenarc.cases.run.attempt import CaseRun, Progress
from agenarc.cases.run.isolation import has_leftovers, isolated
from agenarc.cases.run.jobs import Attempt, Job
from agenarc.errors import AgenArcError, describe_error
from agenarc.reports import Failure
from agenarc.tape import patches


def main() -> None:
    # The pipes move aside, so that a target may print and read as it likes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, jobs), daemon=True).start()

    def send(message: str | Attempt) -> None:
        pickle.dump(message, outgoing)
        outgoing.flush()

    with patches.held():
        gc.freeze()
        gc.enable()  # it was off for the imports
        while True:
            send(_run(jobs.get(), send))


def _listen(incoming: IO[bytes], jobs: "queue.SimpleQueue[Job]") -> None:
    folder = os.environ[OWNER_VARIABLE]
    for job in messages_from(incoming):
        jobs.put(job)
    # The parent is gone, maybe in the middle of a case.
    kill_strays(folder)
    shutil.rmtree(folder, ignore_errors=True)
    kill_tree(os.getpid())


def _run(job: Job, progress: Progress) -> Attempt:
    with isolated(job):
        attempt = _attempt(job, progress)
    if job.case.spec.target.kind in ("python", "service") and job.case.spec.target.reload:
        # A library may keep a live connection that belongs to the case's event loop.
        has_gone_live = job.record is not None and attempt.calls > 0
        attempt.spoils_worker = has_gone_live or has_leftovers()
    return attempt


def _attempt(job: Job, progress: Progress) -> Attempt:
    try:
        run = CaseRun(job, progress)
        if job.only_teardown:
            run.tear_down()
            return Attempt()
        return run.run()
    except AgenArcError as error:
        failure = Failure("a case that can run", Secrets(environment_secrets()).text(str(error)))
        return Attempt([failure], cannot_run=True)
    except Exception as error:
        clean = Secrets(environment_secrets()).text
        what, trace = clean(describe_error(error)), clean(traceback.format_exc())
        return Attempt([Failure("a check that runs", what, "", trace)], crashed_check=True)
