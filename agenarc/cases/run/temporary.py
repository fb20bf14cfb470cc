"""Gives a case that runs the user's code a temporary folder that no other case has used."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agenarc._base.process import variables
from agenarc.cases.run.jobs import Job

_NAMES = ("TMPDIR", "TEMP", "TMP")
_LONGEST_PATH = 50
"""This leaves room for the name of a Unix socket, whose whole path may have 104 bytes."""
_DOWNLOADS = {
    "DATA_GYM_CACHE_DIR": "data-gym-cache",  # tiktoken's
    "FASTEMBED_CACHE_PATH": "fastembed_cache",
    "TFHUB_CACHE_DIR": "tfhub_modules",
}
"""The caches that libraries keep in the temporary folder. A replay could not fill them again."""


@contextmanager
def own_temporary_folder(job: Job) -> Iterator[None]:
    spec, usual = job.case.spec, tempfile.tempdir
    runs_code = spec.target.module or spec.target.calls_tape_server or spec.setup
    if not (runs_code and spec.target.reload):
        yield
        return
    with ExitStack() as stack:
        folder = None  # the case's own is read from its variables
        if _NAMES[0] not in spec.env:
            shared, folder = Path(tempfile.gettempdir()), _new_folder(job, stack)
            caches = {
                k: str(shared / name) for k, name in _DOWNLOADS.items() if k not in os.environ
            }
            stack.enter_context(variables.changed(dict.fromkeys(_NAMES, folder) | caches))
        tempfile.tempdir = folder
        stack.callback(setattr, tempfile, "tempdir", usual)
        yield


def _new_folder(job: Job, stack: ExitStack) -> str:
    folder = job.temporary
    if (
        len(os.fsencode(folder)) > _LONGEST_PATH
        and os.name == "posix"
        and os.access("/tmp", os.W_OK)
    ):
        short = tempfile.TemporaryDirectory(
            prefix="agenarc-", dir="/tmp", ignore_cleanup_errors=True
        )
        return stack.enter_context(short)
    return str(folder)
