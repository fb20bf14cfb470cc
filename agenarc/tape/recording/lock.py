"""Lets one process at a time write a tape."""

import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from agenarc.errors import FileError


class TapeLock:
    """Holds a tape from now until it is released. The system frees that of a killed process."""

    def __init__(self, tape: Path) -> None:
        from filelock import FileLock, Timeout  # slow to import, and a replay has no use for it

        target = tape.resolve()
        path = target.with_name(f".{target.name}.lock")
        lock = FileLock(path, timeout=0, thread_local=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            problem = "is being recorded by another run. Wait for that to end, and try again."
            raise FileError(tape, problem) from None
        except OSError as error:
            raise FileError(tape, f"cannot be written: {error.strerror}.") from error
        self.release = weakref.finalize(self, _release, lock, path, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _release(lock: Any, path: Path, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):  # first, or it might be the next holder's file
            path.unlink()
        lock.release()
