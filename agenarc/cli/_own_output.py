"""Tells the files that a watched run has written from those that its user has saved."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agenarc import cases
from agenarc._base.opened_files import OpenedFiles
from agenarc._base.project_files import is_report
from agenarc._base.text import escape_controls, some_of, with_short_paths

GREETING = "AgenArc reruns what each saved file affects, until Ctrl-C."

_RUNS_TO_BE_SURE, _RUNS_TO_BE_SURE_OF_SOURCE = 3, 10
_BYTES_READ = 2**16


class OwnOutput:
    """Knows a run's reports, and learns what its agents write, which would set it off for ever."""

    def __init__(self, reports: list[Path]) -> None:
        self._reports = set(map(os.path.realpath, reports))
        self._read: set[str] = set()
        self._runs: dict[str, int] = {}
        """In how many runs in a row each place has changed, with no sign of who changed it."""

    def without_reports(self, changes: dict[str, bool]) -> dict[str, bool]:
        """Gives the saves among the changes that came while nothing ran."""
        saves = {file: how for file, how in changes.items() if not self._is_report(file)}
        for file, came_or_went in saves.items():
            self._runs.pop(_place(file, came_or_went), None)
        return saves

    def without_those_of_run(
        self, changes: dict[str, bool], opened: OpenedFiles, tell: Callable[[str], None]
    ) -> dict[str, bool]:
        """Gives the saves among the changes that came during a run. Any doubt counts as a save."""
        self._read |= opened.read
        written = set(map(os.path.realpath, opened.written)) if changes else ()
        doubtful = {
            file: _place(file, came_or_went)
            for file, came_or_went in changes.items()
            if not (self._is_report(file) or os.path.realpath(file) in written)
        }
        self._runs = {place: self._runs.get(place, 0) + 1 for place in doubtful.values()}
        output = [file for file, place in doubtful.items() if self._runs[place] >= _enough(file)]
        if output:
            names = escape_controls(some_of(list(map(with_short_paths, output))))
            tell(f"Taken for output, as every run changes it: {names}. If it was you, save again.")
        return {file: changes[file] for file in doubtful if file not in output}

    def _is_report(self, file: str) -> bool:
        if os.path.realpath(file) in self._reports or file.startswith(scratch_prefix()):
            return True
        for stream in (1, 2):
            with suppress(OSError):
                if os.path.samestat(os.fstat(stream), os.stat(file)):  # noqa: PTH116
                    return True
        with suppress(OSError), Path(file).open("rb") as opened:
            start = opened.read(_BYTES_READ)
            is_our_log = GREETING.encode() in start[:200]  # as `tee` keeps it
            return is_our_log or (file not in self._read and is_report(Path(file), start))
        return False


def scratch_prefix() -> str:
    """Gives the start of the path of each of a run's temporary files."""
    return str(Path(tempfile.gettempdir(), "agenarc-").resolve())


def _place(file: str, came_or_went: bool) -> str:
    """Gives a new file's folder, since each run may write one with another name."""
    return str(Path(file).parent) if came_or_went else file


def _enough(file: str) -> int:
    return _RUNS_TO_BE_SURE_OF_SOURCE if file.endswith(cases.SOURCE_SUFFIXES) else _RUNS_TO_BE_SURE
