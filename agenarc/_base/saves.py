"""Notices saved files by looking at them, which needs no library and works on any disk."""

import os
import time
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

from agenarc._base.project_files import files_around
from agenarc.errors import AgenArcError

Stamp = tuple[int, ...] | None
MOST_FILES = 100_000
LINK = " -> "

_SECONDS_BETWEEN_LOOKS = 0.025
_SHARE_OF_A_CORE = 0.02
_QUIET_SECONDS = 0.015
_MOST_QUIET_PERIODS = 60
_COARSEST_CLOCK_SECONDS = 2


def stamp(path: str | Path) -> Stamp:
    """Gives a value that changes when the file does, or None if the file is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    # A program may put back the time of the last write, but not that of the last change.
    return status.st_mtime_ns, status.st_size, status.st_ino, status.st_ctime_ns


class Saves:
    """Tells which files have been saved, added or removed, in some folders or among those named."""

    def __init__(self) -> None:
        self._folders: set[Path] = set()
        self._named: set[str] = set()
        self._stamps: dict[str, Stamp] = {}
        self._seconds_to_list = 0.0

    def add_folders(self, folders: Iterable[Path]) -> None:
        """Watches these too, from now on."""
        for folder in sorted(folders):
            if not any(map(folder.is_relative_to, self._folders)):
                self._folders.add(folder)
                self._stamps = _stamps_under(folder) | self._stamps

    def add_files(self, files: Iterable[str], since: float) -> None:
        """Watches these too, and most closely. One that has changed `since` counts as saved."""
        for file in set(files) - self._named:
            self._named.add(file)
            if file not in self._stamps:
                now = _wary_stamp(file)
                self._stamps[file] = () if now and now[3] >= since * 1e9 else now

    def take(self) -> dict[str, bool]:
        """Gives what has changed since the last time, each with whether it came or went.

        A link also counts as `PATH -> TARGET`, which goes when it is pointed elsewhere.
        """
        before, self._stamps = self._stamps, self._stamp_all()
        return {
            file: None in (before.get(file), self._stamps.get(file))
            for file in _differing(before, self._stamps)
        }

    def wait(self) -> None:
        """Returns once a file has changed, and whatever is saving it has finished."""
        listed = time.monotonic()
        while True:
            start = time.monotonic()
            changed = [file for file in self._named if _wary_stamp(file) != self._stamps.get(file)]
            pause = (time.monotonic() - start) / _SHARE_OF_A_CORE
            if not changed and start - listed > self._seconds_to_list / _SHARE_OF_A_CORE:
                changed, listed = _differing(self._stamps, self._stamp_all()), time.monotonic()
            if changed:
                return _wait_for_quiet(changed)
            time.sleep(max(_SECONDS_BETWEEN_LOOKS, min(pause, 0.5)))

    def _stamp_all(self) -> dict[str, Stamp]:
        start = time.thread_time()
        stamps: dict[str, Stamp] = {}
        for folder in self._folders:
            stamps |= _stamps_under(folder)
        stamps |= {file: _wary_stamp(file) for file in self._named - stamps.keys()}
        self._seconds_to_list = time.thread_time() - start
        return stamps


def _stamps_under(folder: Path) -> dict[str, Stamp]:
    links: list[Path] = []
    found = files_around(folder, folder, with_databases=True, links=links)
    files = list(map(str, islice(found, MOST_FILES)))
    if len(files) == MOST_FILES:
        advice = "Move the cases to a smaller project, or the bulk of the files out of this one."
        raise AgenArcError(f"{folder} has too many files to watch: over {MOST_FILES:,}. {advice}")
    stamps = {file: _wary_stamp(file) for file in files}
    return stamps | {f"{link}{LINK}{os.path.realpath(link)}": () for link in links}


def _wary_stamp(file: str) -> Stamp:
    """Where times are in whole seconds, a file changes once more as its second is surely over."""
    if (found := stamp(file)) is None or found[3] % 10**9:
        return found
    return (*found, time.time() - found[3] / 1e9 > _COARSEST_CLOCK_SECONDS)


def _differing(before: dict[str, Stamp], after: dict[str, Stamp]) -> list[str]:
    changed = {file for file, _ in before.items() ^ after.items()}
    return sorted(file for file in changed if before.get(file) != after.get(file))


def _wait_for_quiet(files: Collection[str]) -> None:
    for _ in range(_MOST_QUIET_PERIODS):
        stamps = list(map(stamp, files))
        time.sleep(_QUIET_SECONDS)
        if list(map(stamp, files)) == stamps:
            return
