"""The child process that runs cases, one after another, until its parent goes."""

import faulthandler
import gc
import os
import pickle
import queue
import shutil
import signal
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import agenarc
from agenarc.errors import AgenArcError
from agenarc.lab.cases.attempt import CaseRun
from agenarc.lab.cases.jobs import Attempt, Job
from agenarc.lab.cases.placeholders import fill_text
from agenarc.lab.cases.processes import OWNER_VARIABLE, kill_strays, kill_tree, messages_from
from agenarc.lab.cases.targets.base import describe_error
from agenarc.lab.results import Failure
from agenarc.tape.adapters.interception import patches

_INSTALLED = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(agenarc.__file__).parent,
    )
)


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


def _run(job: Job, progress: Any) -> Attempt:
    try:
        with _isolated(job):
            run = CaseRun(job, progress)
            if job.only_teardown:
                run.tear_down()
                return Attempt()
            return run.run()
    except AgenArcError as error:
        return Attempt([Failure("a case that can run", str(error))], cannot_run=True)
    except Exception as error:
        failure = Failure("a check that runs", describe_error(error), "", traceback.format_exc())
        return Attempt([failure], crashed_check=True)


@contextmanager
def _isolated(job: Job) -> Iterator[None]:
    """What a case changes in the process is undone: variables, folder and the user's modules."""
    variables, search_path, modules = _variables(), list(sys.path), set(sys.modules)
    values = {**job.case.row, "work": str(job.work)}
    os.environ.update({name: fill_text(text, values) for name, text in job.case.spec.env.items()})
    os.chdir(job.work)
    try:
        yield
    finally:
        os.chdir(job.scratch.parent)
        sys.path[:] = search_path
        if _variables() != variables:
            os.environ.clear()
            os.environ.update({os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()})
        if len(sys.modules) != len(modules) and job.case.spec.target.reload:
            _forget_own_modules(sys.modules.keys() - modules)


def _variables() -> dict[Any, Any]:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # undecoded: 50 times as quick


def _forget_own_modules(loaded: set[str]) -> None:
    """Installed libraries stay warm. So does a package with compiled parts: it loads once."""
    places = {name: _place_of(sys.modules[name]) for name in loaded}
    own = {
        name: place for name, place in places.items() if place and not place.startswith(_INSTALLED)
    }
    compiled = {
        name.partition(".")[0] for name, place in own.items() if place.endswith((".so", ".pyd"))
    }
    for name in own:
        if name.partition(".")[0] not in compiled:
            del sys.modules[name]


def _place_of(module: Any) -> str:
    found = getattr(module, "__dict__", {})
    return str(found.get("__file__") or next(iter(found.get("__path__", ())), ""))
