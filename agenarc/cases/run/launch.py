"""Starts a worker's process. This imports little, so that a command can do it first of all."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agenarc._base.paths import PACKAGE
from agenarc._base.process.group import OWNER_VARIABLE, ChildProcess, kill_strays
from agenarc._base.process.variables import changed, raw_variables
from agenarc.cases.project import own_library_folders

LOG_NAME = "output"
"""The file in a worker's folder that gets what its case prints."""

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
_NOT_INHERITED = (
    *("AGENARC_CHECKPOINT_DIR", "AGENARC_TAPE_URL"),
    *("PYTEST_CURRENT_TEST", "PYTEST_VERSION"),
)
_RAW_NOT_INHERITED = (*_NOT_INHERITED, *map(os.fsencode, _NOT_INHERITED))


class WorkerProcess:
    """A worker, with its own folder and log. Its interpreter is ours, unless `python` names one."""

    def __init__(self, hash_seed: int = 0, python: str | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="agenarc-")).resolve()
        self.log = (self.folder / LOG_NAME).open("a+b", buffering=0)
        self._inherited = _inherited()
        own = {"PYTHONHASHSEED": str(hash_seed), OWNER_VARIABLE: str(self.folder)}
        flags = "-Pu" + "B" * sys.dont_write_bytecode
        command = [python or sys.executable, flags, "-c", _START_IN_PROJECT if python else _START]
        self.child = ChildProcess(
            [*command, str(PACKAGE.parent), *(own_library_folders() if python else ())],
            self.log,
            request=0,  # if we die, the end of its input tells it to clean up
            grace=5,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={k: v for k, v in os.environ.items() if k not in _NOT_INHERITED} | own,
        )

    @property
    def is_fit(self) -> bool:
        """Whether it runs, with the variables that a new one would get."""
        return self.child.is_running and self._inherited == _inherited()

    def stop(self) -> None:
        self.child.stop(grace=0)
        kill_strays(str(self.folder))

    def close(self) -> None:
        self.stop()
        self.log.close()
        shutil.rmtree(self.folder, ignore_errors=True)


_early: list[WorkerProcess] = []


@contextmanager
def worker_started_early() -> Iterator[None]:
    """Starts the worker of the block's first case, so that it loads while this process does."""
    # The sealed pytest that runs the cases has none of these.
    with changed({name: None for name in os.environ if name.startswith("PYTEST_")}):
        _early.append(WorkerProcess())
    try:
        yield
    finally:
        _discard_early()


def worker_process(hash_seed: int, python: str | None) -> WorkerProcess:
    """Gives the one that was started early if it will do, or else a new one."""
    if _early and not (hash_seed or python) and _early[0].is_fit:
        return _early.pop(0)
    _discard_early()
    return WorkerProcess(hash_seed, python)


def _discard_early() -> None:
    while _early:
        (unused := _early.pop()).close()
        unused.child.channel().close()


def _inherited() -> dict[Any, Any]:
    variables = raw_variables()
    for name in _RAW_NOT_INHERITED:
        variables.pop(name, None)
    return variables
