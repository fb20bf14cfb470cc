"""Keeping one case from affecting the next in the same worker."""

import logging
import os
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import agenarc
from agenarc.cases.file.placeholders import fill_text
from agenarc.cases.run.jobs import Job

_INSTALLED = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(agenarc.__file__).parent,
    )
)


@contextmanager
def isolated(job: Job) -> Iterator[None]:
    """What a case changes in the process is undone: variables, folder, logging, own modules."""
    variables, search_path, modules = _variables(), list(sys.path), set(sys.modules)
    values = {**job.case.row, "work": str(job.work)}
    os.environ.update({name: fill_text(text, values) for name, text in job.case.spec.env.items()})
    os.chdir(job.work)
    handlers, level = list(logging.root.handlers), logging.root.level
    try:
        yield
    finally:
        os.chdir(job.scratch.parent)
        sys.path[:] = search_path
        if (logging.root.handlers, logging.root.level) != (handlers, level):
            logging.root.handlers = handlers
            logging.root.setLevel(level)
        if _variables() != variables:
            os.environ.clear()
            os.environ.update({os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()})
        if len(sys.modules) != len(modules) and job.case.spec.target.reload:
            _forget_own_modules(sys.modules.keys() - modules)


def has_leftovers() -> bool:
    """A thread in the user's code, or a child process. A library's idle threads do no harm."""
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and thread.ident in frames:
            files = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(frames[thread.ident])
            )
            is_users = any(not file.startswith((*_INSTALLED, "<")) for file in files)
            if is_users or isinstance(thread, threading.Timer):
                return True
    with suppress(psutil.Error):
        return any(child.status() != psutil.STATUS_ZOMBIE for child in psutil.Process().children())
    return False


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
