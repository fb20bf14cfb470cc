"""Talking to child processes, and ending them with all that they started."""

import os
import pickle
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import psutil

MAX_OUTPUT_BYTES = 64 * 2**20
OWNER_VARIABLE = "AGENARC_CASE_WORKER"
"""Names a worker's folder. All that the worker starts inherits it."""


def messages_from(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def kill_tree(pid: int) -> None:
    """The process must lead its own group, which also holds descendants whose parent has died."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        if not hasattr(os, "killpg"):
            process.kill()
    with suppress(AttributeError, ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def kill_strays(owner: str) -> None:
    """Ends what a worker started that has since lost its parent and left the group."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(OWNER_VARIABLE) == owner:
                process.kill()
