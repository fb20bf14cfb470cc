"""Reads a file as text, and writes one whole or not at all."""

import gc
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agenarc.errors import FileError

MAX_FILE_BYTES = 256 * 2**20

Place = tuple[str | int, ...]
"""The keys and list positions that lead from the top of a file to a value."""


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Reads the file as UTF-8, without its byte order mark and with plain line ends."""
    try:
        if (size := path.stat().st_size) > max_bytes:
            problem = f"is {size:,} bytes, over the limit of {max_bytes:,}. Split it up."
            raise FileError(path, problem)
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise FileError(path, "there is no such file. Check the path.") from None
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, "is not UTF-8 text. Save it as UTF-8.", line) from error


def write_atomically(path: Path, data: str | bytes, mode: int | None = None) -> None:
    """Replaces the file in one step, so that a reader or a crash never sees half of it.

    An existing file keeps its permissions unless `mode` is given.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    content = data.encode() if isinstance(data, str) else data
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
            path.write_bytes(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if mode is None and target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        permissions = 0o666 if mode is None else mode
        try:
            with open(draft, "xb", opener=lambda p, flags: os.open(p, flags, permissions)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                draft.chmod(mode)  # the umask may have narrowed it
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}.") from error


@contextmanager
def collection_paused() -> Iterator[None]:
    """Turns the cycle collector off: loading a file makes many objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
