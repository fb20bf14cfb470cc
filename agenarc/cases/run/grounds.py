"""Tells whether a worker's libraries are still what a new worker would import, after a save."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import invalidate_caches
from pathlib import Path

from agenarc._base.opened_files import noting_opened_files
from agenarc._base.saves import stamp
from agenarc._base.top_imports import TopImports
from agenarc._base.user_modules import loaded_files, stamps_of_packages
from agenarc.cases.run.jobs import Job


class Grounds:
    """What the user's files said as a worker chose its libraries, searching `folders` first."""

    def __init__(self, imports: TopImports, job: Job, folders: list[str]) -> None:
        self._imports = imports.leading, imports.later
        self._since, self._packages = time.time_ns(), stamps_of_packages()
        self._folders = [*folders, str(job.case.folder)]
        self._modules = self._modules_in_folders()
        self._stamps = {file: stamp(file) for file in (*job.dotfiles, *loaded_files())}

    @contextmanager
    def noting_files(self, job: Job) -> Iterator[None]:
        """Adds the files that libraries read as the block imports them, such as a `.env`."""
        start = time.time_ns()
        with noting_opened_files(job.is_scratch, lasts=True) as opened:
            yield
        for file in map(Path, opened.read):
            now = stamp(file)
            self._stamps.setdefault(file, () if now and now[-1] >= start else now)

    def hold(self, imports: TopImports, job: Job) -> bool:
        """Whether the imports are the same, none is now shadowed, and nothing held was saved."""
        invalidate_caches()
        held = (*self._stamps, *job.dotfiles, *loaded_files())
        return (
            self._imports == (imports.leading, imports.later)
            and self._packages == stamps_of_packages()
            and sys.modules.keys().isdisjoint(self._modules_in_folders() - self._modules)
            and all(map(self._is_unchanged, held))
        )

    def _is_unchanged(self, file: Path) -> bool:
        now = stamp(file)
        if file in self._stamps:
            return now == self._stamps[file]
        return now is not None and now[-1] < self._since  # an extension that was loaded later

    def _modules_in_folders(self) -> set[str]:
        names: set[str] = set()
        for folder in self._folders:
            with suppress(OSError):
                names.update(name.removesuffix(".py") for name in os.listdir(folder))  # noqa: PTH208
        return names
