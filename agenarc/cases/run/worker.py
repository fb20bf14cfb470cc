"""The child process that runs cases, one after another, until its parent goes."""

import faulthandler
import gc
import os
import queue
import shutil
import signal
import threading
import traceback

from agenarc._base.process.channel import Channel
from agenarc._base.process.group import OWNER_VARIABLE, kill_strays, kill_tree
from agenarc._base.secrets import Secrets, environment_secrets
from agenarc.cases.run.playthrough import CaseRun, Progress
from agenarc.cases.run.isolation import has_leftovers, isolated
from agenarc.cases.run.jobs import Attempt, Job
from agenarc.errors import AgenArcError, describe_error
from agenarc.reports import Failure
from agenarc.tape import patches


def main() -> None:
    parent = Channel.to_parent()
    faulthandler.enable()
    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, jobs), daemon=True).start()
    with patches.held():
        gc.freeze()
        gc.enable()  # it was off for the imports
        while True:
            parent.send(_run(jobs.get(), parent.send))


def _listen(parent: Channel, jobs: "queue.SimpleQueue[Job]") -> None:
    folder = os.environ[OWNER_VARIABLE]
    for job in parent:
        jobs.put(job)
    # The parent is gone, maybe in the middle of a case.
    kill_strays(folder)
    shutil.rmtree(folder, ignore_errors=True)
    kill_tree(os.getpid())
    os._exit(1)  # where there are no process groups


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
