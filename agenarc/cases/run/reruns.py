"""Runs a suite again and again, but only the cases that a saved file may have changed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from agenarc._base.opened_files import OpenedFiles
from agenarc._base.paths import CASE_SUFFIXES, TAPE_SUFFIX
from agenarc._base.saves import LINK
from agenarc.cases.file.case import Case
from agenarc.cases.project import stamps_of_project
from agenarc.cases.run.jobs import CaseMode
from agenarc.cases.run.runner import CaseRunner
from agenarc.reports import CaseResult

SOURCE_SUFFIXES = (".py", TAPE_SUFFIX, *CASE_SUFFIXES)
"""Files that only Python code reads, where it is seen. Any other may be read by C code."""


class _Kept(NamedTuple):
    result: CaseResult
    sources: frozenset[str] | None
    """The real paths of those that it has read, or None if they are not known."""


class RerunningCaseRunner(CaseRunner):
    """Gives a case's last result until a file that it may rest on is saved.

    Its workers outlast a run. `on_rerun` is told each result that is new.
    """

    def __init__(self, jobs: int, on_rerun: Callable[[CaseResult], None]) -> None:
        super().__init__(jobs)
        self._is_warm = False
        self.opened = OpenedFiles()
        """What the cases have opened, for the owner to take."""
        self._on_rerun = on_rerun
        self._kept: dict[tuple[Path, str], _Kept] = {}
        self._projects: dict[Path, object] = {}
        """For each folder of cases, its project's packages as they were before any of them ran."""

    def note_saves(self, saves: Mapping[str, bool]) -> None:
        """Drops the results that these files affect. Each has whether it came or went."""
        real = set(map(os.path.realpath, saves))
        # What asks whether a file exists, or lists a folder, is not seen.
        is_traceable = all(
            file.endswith(CASE_SUFFIXES if came_or_went else SOURCE_SUFFIXES) and LINK not in file
            for file, came_or_went in saves.items()
        )
        before, self._projects = (
            self._projects,
            {at: stamps_of_project(at) for at in self._projects},
        )
        is_traceable &= before == self._projects
        # A library may have looked for it as it was imported, or may now be shadowed by it.
        if any(saves[file] and not file.endswith((TAPE_SUFFIX, *CASE_SUFFIXES)) for file in saves):
            self._pool.renew()
        self._kept = {
            name: kept
            for name, kept in self._kept.items()
            if is_traceable and kept.sources is not None and real.isdisjoint(kept.sources)
        }

    def rest(self) -> None:
        """Gets the workers ready for the next run."""
        self._pool.rest()

    def warm_up(self) -> None:
        if not self._is_warm:
            self._is_warm = True
            super().warm_up()

    def expect(self, case: Case, mode: CaseMode) -> None:
        if (case.path, case.name) not in self._kept:
            self._note_project(case)
            super().expect(case, replace(mode, notes_files=True))

    def run(
        self, case: Case, mode: CaseMode | None = None, case_id: str | None = None
    ) -> CaseResult:
        if kept := self._kept.get((case.path, case.name)):
            self._expected = None
            return kept.result
        self._note_project(case)
        result = super().run(case, replace(mode or CaseMode(), notes_files=True), case_id)
        opened = self._pool.opened.pop((case.path, case.name), OpenedFiles(is_whole=False))
        opened.read.update(map(str, (case.path, *case.tapes())))
        self.opened.add(opened)
        sources = (os.path.realpath(file) for file in opened.read if file.endswith(SOURCE_SUFFIXES))
        # A case that stopped early may not have reached the file whose mending it waits for.
        is_known = opened.is_whole and result.verdict != "error"
        self._kept[case.path, case.name] = _Kept(result, frozenset(sources) if is_known else None)
        self._on_rerun(result)
        return result

    def _note_project(self, case: Case) -> None:
        if case.folder not in self._projects:
            self._projects[case.folder] = stamps_of_project(case.folder)
