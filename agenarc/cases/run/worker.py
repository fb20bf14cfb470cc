"""The child process that runs cases until its parent goes, each untouched by those before it."""

import faulthandler
import gc
import logging
import os
import queue
import shutil
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import NoReturn

from agenarc._base.opened_files import noting_opened_files
from agenarc._base.process import forks, variables
from agenarc._base.process.census import has_had_children
from agenarc._base.process.channel import Channel, frame
from agenarc._base.process.group import OWNER_VARIABLE, kill_strays, kill_tree
from agenarc._base.secrets import Secrets
from agenarc._base.user_modules import UserModules, users_code
from agenarc.cases.attempt import Attempt
from agenarc.cases.project import withhold_packages
from agenarc.cases.run.certificates import load_roots_late
from agenarc.cases.run.jobs import IMPORTING, WAITING, Job, ProgressNote, Unforkable, next_job
from agenarc.cases.run.lasting_seal import lasting_seal
from agenarc.cases.run.playthrough import Playthrough
from agenarc.cases.run.template import Farewell, WarmWorker
from agenarc.cases.run.temporary import own_temporary_folder
from agenarc.cases.run.warming import ImportLog, ImportsMade, Libraries
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError, describe_error
from agenarc.reports import Ending, Failure
from agenarc.tape import patches

_OBJECTS_BETWEEN_COLLECTIONS = 5000
"""A short case then ends before its fork has collected anything."""
_sending = threading.Lock()  # any thread that calls a model may have a secret to tell


def main(withheld: Sequence[str] = ()) -> None:
    """Serves the parent. The agent cannot import what only the `withheld` folders hold."""
    if withheld:
        withhold_packages(withheld)
    parent, folder = Channel.to_parent(), os.environ[OWNER_VARIABLE]
    faulthandler.enable()
    known_to_all = user_secrets()
    load_roots_late()
    note = ProgressNote(Path(folder))
    with patches.held():
        gc.freeze()
        gc.enable()  # it was off for the imports
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        if not forks.IS_SAFE:
            _serve_in_place(parent, note, known_to_all, folder)
        with suppress(EOFError, BrokenPipeError):
            serve = partial(_serve_in_fork, parent, note, known_to_all)
            WarmWorker(parent, partial(next_job, parent, note), serve).run()
        _leave(folder)


def _serve_in_fork(
    parent: Channel,
    note: ProgressNote,
    known_to_all: Secrets,
    libraries: Libraries,
    take_job: Callable[[], Job],
) -> Farewell:
    log, own = ImportLog(libraries), os.getpid()
    users_code.before_first = log.users_code_begins
    has_run = False
    while True:
        job = take_job()
        if job.is_pause:
            lesson = log.lesson(job) if has_run else None
            lesson = (lesson or ImportsMade([], {}))._replace(is_before_pause=True)
            return Farewell(frame(Attempt()), lesson, has_had_children())
        has_run = True
        lasting_seal.suit(job)
        attempt = _run(job, known_to_all, parent, note, libraries.changes, log)
        if os.getpid() == own and not job.mode.record and (module := log.misled_module):
            parent.send(Unforkable(module))
            os._exit(0)
        if attempt.spoils_worker or os.getpid() != own:
            attempt.spoils_worker = False  # it was only this fork
            return Farewell(frame(attempt), log.lesson(job), has_had_children())
        parent.send(attempt)


def _serve_in_place(
    parent: Channel, note: ProgressNote, known_to_all: Secrets, folder: str
) -> NoReturn:
    """Runs cases in this process, which the pool replaces after one that has spoilt it."""
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    def listen() -> None:
        for job in parent:
            jobs.put(job)
        _leave(folder)

    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        parent.send(_run(jobs.get(), known_to_all, parent, note, {}, None))


def _leave(folder: str) -> NoReturn:
    """Cleans up for a parent that has gone, maybe in the middle of a case."""
    kill_strays(folder)
    shutil.rmtree(folder, ignore_errors=True)
    kill_tree(os.getpid())
    os._exit(1)  # where there are no process groups


def _run(
    job: Job,
    known_to_all: Secrets,
    parent: Channel,
    note: ProgressNote,
    of_libraries: variables.Changes,
    log: ImportLog | None,
) -> Attempt:
    secrets, told = copy(known_to_all), known_to_all.known

    def progress(doing: str | None, secrets: Secrets) -> None:
        nonlocal told
        if log and doing == "starting":
            log.target_is_loaded()
        with _sending:
            if secrets.known != told:
                parent.send(secrets)
                told = secrets.known
            if doing:
                if doing in (IMPORTING, WAITING) or note.read() == IMPORTING:
                    parent.send(doing)  # the pool starts its clock anew
                note.write(doing)

    changes = {**job.variables(), **of_libraries}
    with variables.changed(changes), _in_work_folder(job), own_temporary_folder(job):
        secrets.watch_environment(partial(progress, None))  # the agent may print one and die
        if changes:
            progress(IMPORTING, secrets)
        noting = job.mode.notes_files and noting_opened_files(job.is_scratch)
        with noting or nullcontext() as opened:
            attempt = _attempt(Playthrough(job, secrets, progress), job, secrets)
        if opened:
            opened.is_whole = forks.IS_SAFE and not has_had_children()
            attempt.opened = opened
        secrets.stop_watching()
    attempt.spoils_worker |= _is_spoilt_by(job, attempt)
    return attempt


def _attempt(playthrough: Playthrough, job: Job, secrets: Secrets) -> Attempt:
    try:
        return playthrough.only_tear_down() if job.only_teardown else playthrough.run()
    except AgenArcError as error:
        attempt = Attempt([Failure("a case that can run", str(error))], Ending.CANNOT_RUN)
    except Exception as error:
        failure = Failure("a check that runs", describe_error(error), "", traceback.format_exc())
        attempt = Attempt([failure], Ending.CHECK_CRASHED)
    attempt.clean(secrets.text)
    return attempt


@contextmanager
def _in_work_folder(job: Job) -> Iterator[None]:
    """Afterwards undoes what could point into that folder, for a process that runs on."""
    os.chdir(job.work)
    handlers, level = list(logging.root.handlers), logging.root.level
    try:
        with UserModules(job.case.folder, forgets=False):
            yield
    finally:
        os.chdir(job.scratch.parent)
        if (logging.root.handlers, logging.root.level) != (handlers, level):
            logging.root.handlers = handlers
            logging.root.setLevel(level)


def _is_spoilt_by(job: Job, attempt: Attempt) -> bool:
    """Whether the next case could notice this one, if it ran in the same process."""
    spec = job.case.spec
    if not spec.target.reload:
        return False
    # A library may keep a live connection that belongs to the case's event loop.
    has_gone_live = job.mode.record is not None and attempt.calls > 0
    is_extended = not all(
        type(part).__module__.startswith("agenarc.") for part in (spec.target, *spec.checks)
    )
    return users_code.has_run or has_gone_live or is_extended or spec.target.calls_tape_server
