"""Keeping one case from affecting the next in the same worker."""

import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from agenarc._base.user_modules import UserModules, installed_folders
from agenarc.cases.placeholders import fill_text
from agenarc.cases.run.jobs import Job


@contextmanager
def isolated(job: Job) -> Iterator[None]:
    """What a case changes in the process is undone: variables, folder, logging, own modules."""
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


def has_leftovers() -> bool:
    """A thread in the user's code, or a child process. A library's idle threads do no harm."""
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and thread.ident in frames:
            files = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(frames[thread.ident])
            )
            is_users = any(not file.startswith((*installed_folders(), "<")) for file in files)
            if is_users or isinstance(thread, threading.Timer):
                return True
    with suppress(psutil.Error):
        return any(child.status() != psutil.STATUS_ZOMBIE for child in psutil.Process().children())
    return False


def _variables() -> dict[Any, Any]:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # undecoded: 50 times as quick
