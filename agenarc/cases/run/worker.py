"""The child process that runs cases, one after another, until its parent goes."""

import faulthandler
import gc
import logging
import os
import queue
import shutil
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any

import psutil

from agenarc._base.process.channel import Channel
from agenarc._base.process.group import OWNER_VARIABLE, kill_strays, kill_tree
from agenarc._base.secrets import Secrets, environment_secrets
from agenarc._base.user_modules import UserModules, runs_users_code
from agenarc.cases.attempt import Attempt
from agenarc.cases.placeholders import fill_text
from agenarc.cases.project import withhold_packages
from agenarc.cases.run.jobs import IMPORTING, Job
from agenarc.cases.run.playthrough import Playthrough
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError, describe_error
from agenarc.reports import Ending, Failure
from agenarc.tape import patches

_sending = threading.Lock()  # any thread that calls a model may have a secret to tell


def main(withheld: Sequence[str] = ()) -> None:
    """Serves the parent. The agent cannot import what only the `withheld` folders hold."""
    if withheld:
        withhold_packages(withheld)
    parent = Channel.to_parent()
    faulthandler.enable()
    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, jobs), daemon=True).start()
    known_to_all = user_secrets()
    with patches.held():
        gc.freeze()
        gc.enable()  # it was off for the imports
        while True:
            parent.send(_run(jobs.get(), known_to_all, parent))


def _listen(parent: Channel, jobs: "queue.SimpleQueue[Job]") -> None:
    folder = os.environ[OWNER_VARIABLE]
    for job in parent:
        jobs.put(job)
    # The parent is gone, maybe in the middle of a case.
    kill_strays(folder)
    shutil.rmtree(folder, ignore_errors=True)
    kill_tree(os.getpid())
    os._exit(1)  # where there are no process groups


def _run(job: Job, known_to_all: Secrets, parent: Channel) -> Attempt:
    secrets, told = copy(known_to_all), known_to_all.known

    def progress(doing: str | None, secrets: Secrets) -> None:
        nonlocal told
        with _sending:
            if secrets.known != told:
                parent.send(secrets)
                told = secrets.known
            if doing:
                parent.send(doing)

    with _isolated(job):
        if job.case.spec.env:
            secrets.add(environment_secrets())
            progress(IMPORTING, secrets)
        attempt = _attempt(Playthrough(job, secrets, progress), job, secrets)
    if job.case.spec.target.module and job.case.spec.target.reload:
        # A library may keep a live connection that belongs to the case's event loop.
        has_gone_live = job.mode.record is not None and attempt.calls > 0
        attempt.spoils_worker = has_gone_live or _has_leftovers()
    return attempt


def _attempt(playthrough: Playthrough, job: Job, secrets: Secrets) -> Attempt:
    try:
        if not job.only_teardown:
            return playthrough.run()
        playthrough.only_tear_down()
        return Attempt()
    except AgenArcError as error:
        attempt = Attempt([Failure("a case that can run", str(error))], Ending.CANNOT_RUN)
    except Exception as error:
        failure = Failure("a check that runs", describe_error(error), "", traceback.format_exc())
        attempt = Attempt([failure], Ending.CHECK_CRASHED)
    secrets.add(environment_secrets())
    attempt.clean(secrets.text)
    return attempt


@contextmanager
def _isolated(job: Job) -> Iterator[None]:
    """Undoes what a case changes in the process: variables, folder, logging, own modules."""
    variables = _variables()
    values = {**job.case.row, "work": str(job.work)}
    os.environ.update({name: fill_text(text, values) for name, text in job.case.spec.env.items()})
    os.chdir(job.work)
    handlers, level = list(logging.root.handlers), logging.root.level
    try:
        with UserModules(job.case.folder, forgets=job.case.spec.target.reload):
            yield
    finally:
        os.chdir(job.scratch.parent)
        if (logging.root.handlers, logging.root.level) != (handlers, level):
            logging.root.handlers = handlers
            logging.root.setLevel(level)
        if _variables() != variables:
            os.environ.clear()
            os.environ.update({os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()})


def _has_leftovers() -> bool:
    """Whether a child process, or a thread in the user's code, is still running."""
    if any(map(runs_users_code, set(threading.enumerate()) - {threading.current_thread()})):
        return True
    with suppress(psutil.Error):
        return any(child.status() != psutil.STATUS_ZOMBIE for child in psutil.Process().children())
    return False


def _variables() -> dict[Any, Any]:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # undecoded: 50 times as quick
