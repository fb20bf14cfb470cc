"""Notes which of the user's files the Python code of this process opens."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from typing import Any

from agenarc._base.user_modules import installed_folders, loaded_files

_NO_FILES = ("/dev/", "/proc/", "/sys/")


@dataclass
class OpenedFiles:
    """The absolute paths that were opened, or tried. C code and other processes go unseen."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    is_whole: bool = True
    """No other process had a part in the work."""

    def add(self, other: "OpenedFiles") -> None:
        self.read |= other.read
        self.written |= other.written
        self.is_whole &= other.is_whole


@contextmanager
def noting_opened_files(
    is_scratch: Callable[[str], bool], lasts: bool = False
) -> Iterator[OpenedFiles]:
    """Gives those of a block, but for scratch files.

    Python source counts as read for the rest of the process's life, which keeps what it made of it.
    So does every file, if the block's work `lasts`.
    """
    opened, (open_blocks, source) = OpenedFiles(), _notes()
    open_blocks.append(opened)
    try:
        yield opened
    finally:
        open_blocks.pop()
        not_users = (*installed_folders(), *_NO_FILES)
        opened.read = set(map(_source_of, opened.read))  # an import that fails reads only that
        for paths in (opened.read, opened.written):
            paths -= {p for p in paths if p.startswith(not_users) or "__pycache__" in p}
            paths -= {path for path in paths if is_scratch(path)}
        opened.read -= {path for path in opened.read if _is_no_file(path)}
        source.update(path for path in opened.read if lasts or path.endswith(".py"))
        opened.read |= source | set(map(str, loaded_files()))


def _is_no_file(path: str) -> bool:
    """Whether it is a folder, a pipe or the like. A missing one may yet become a file."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113


def _source_of(path: str) -> str:
    with suppress(ValueError):
        return source_from_cache(path) if path.endswith(".pyc") else path
    return path


@cache
def _notes() -> tuple[list[OpenedFiles], set[str]]:
    open_blocks: list[OpenedFiles] = []

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename") and open_blocks:
            is_opened = event == "open"  # a careful program writes a draft, and renames it
            with suppress(OSError, TypeError, ValueError):
                path = os.path.abspath(os.fsdecode(arguments[0 if is_opened else 1]))  # noqa: PTH100
                writes = not is_opened or arguments[2] & (os.O_WRONLY | os.O_RDWR)
                (open_blocks[-1].written if writes else open_blocks[-1].read).add(path)

    sys.addaudithook(note)
    return open_blocks, set()
