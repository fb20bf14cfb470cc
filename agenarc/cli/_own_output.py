"""Tells the files that a watched run has written from those that its user has saved."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenarc import cases
from agenarc._base.opened_files import OpenedFiles
from agenarc._base.project_files import is_report
from agenarc._base.text import escape_controls, some_of, with_short_paths

GREETING = "AgenArc reruns what each saved file affects, until Ctrl-C."

_RUNS_FOR_LIKELY_OUTPUT, _RUNS_FOR_OTHER_FILES = 3, 10
_BYTES_READ = 2**16


class ChangesOfRun(NamedTuple):
    """Files that changed during a run, each with whether it came or went."""

    saves: dict[str, bool]
    unsure: dict[str, bool]
    """These have changed too often to start another run, but the verdicts may rest on them."""


class OwnOutput:
    """Knows a run's reports, and learns what its agents write, which would set it off for ever."""

    def __init__(self, reports: list[Path]) -> None:
        self.is_scratch = scratch_rule()
        self._reports = set(map(os.path.realpath, reports))
        self._read: set[str] = set()
        self._runs: dict[str, int] = {}
        """In how many runs in a row each place has changed, with no sign of who changed it."""
        self._young: set[str] = set()
        """The files that came during a run or changed in the first, and never between runs."""
        self._output: set[str] = set()
        self._has_run = False

    def without_reports(self, changes: dict[str, bool]) -> dict[str, bool]:
        """Gives the saves among the changes that came while nothing ran."""
        saves = {file: how for file, how in changes.items() if not self._is_report(file)}
        for file, came_or_went in saves.items():
            self._runs.pop(_place(file, came_or_went), None)
        self._young -= saves.keys()
        self._output -= saves.keys()
        return saves

    def without_those_of_run(
        self, changes: dict[str, bool], opened: OpenedFiles, tell: Callable[[str], None]
    ) -> ChangesOfRun:
        """Sorts the changes that came during a run. Any doubt counts as a save."""
        self._read |= opened.read
        written = set(map(os.path.realpath, opened.written)) if changes else ()
        doubtful = {
            file: _place(file, came_or_went)
            for file, came_or_went in changes.items()
            if not (self._is_report(file) or os.path.realpath(file) in written)
        }
        self._young.update(file for file in doubtful if changes[file] or not self._has_run)
        self._runs = {place: self._runs.get(place, 0) + 1 for place in doubtful.values()}
        self._has_run = True
        found, output = ChangesOfRun({}, {}), []
        for file, place in doubtful.items():
            enough = self._runs_to_be_output(file)
            if self._runs[place] < enough:
                found.saves[file] = changes[file]
                continue
            output.append(file)
            if self._runs[place] == enough == _RUNS_FOR_OTHER_FILES:
                found.unsure[file] = changes[file]
        self._output.update(output)
        if output:
            names = escape_controls(some_of(list(map(with_short_paths, output))))
            tell(f"Taken for output, as every run changes it: {names}. If it was you, save again.")
        return found

    def _runs_to_be_output(self, file: str) -> int:
        """An editor that saves as its user types changes a prompt in many runs in a row."""
        is_input = file in self._read or file.endswith(cases.SOURCE_SUFFIXES)
        is_likely = file in self._output or (file in self._young and not is_input)
        return _RUNS_FOR_LIKELY_OUTPUT if is_likely else _RUNS_FOR_OTHER_FILES

    def _is_report(self, file: str) -> bool:
        if os.path.realpath(file) in self._reports or self.is_scratch(file):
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


def scratch_rule() -> Callable[[str], bool]:
    """Tells the temporary files of later runs. A folder such as /tmp/agenarc-demo is the user's."""
    folder = Path(tempfile.gettempdir()).resolve()
    # A worker may have started already. Its folder holds its log.
    older = (one for one in folder.glob("agenarc-*") if not os.path.isfile(one / "output"))  # noqa: PTH113
    prefix, users = str(folder / "agenarc-"), tuple(f"{one}{os.sep}" for one in older)
    return lambda file: file.startswith(prefix) and not file.startswith(users)


def _place(file: str, came_or_went: bool) -> str:
    """Gives a new file's folder and type, since each run may write one with another name."""
    return str(Path(file).parent / f"*{Path(file).suffix}") if came_or_went else file
