"""`agenarc lab run --watch`: runs again whenever a file is saved, in a process that stays warm."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path
from typing import NoReturn

from agenarc import cases
from agenarc import lab as course
from agenarc._base.opened_files import OpenedFiles, noting_opened_files
from agenarc._base.paths import PACKAGE
from agenarc._base.process.interrupts import closed_whatever_happens
from agenarc._base.project_files import project_of
from agenarc._base.saves import Saves, stamp
from agenarc._base.text import escape_controls, plural, some_of, with_short_paths
from agenarc._base.user_modules import loaded_files, stamps_of_packages, users_search_folders
from agenarc.cli import note
from agenarc.cli._lab_targets import RunOptions, sorted_targets
from agenarc.cli._own_output import GREETING, OwnOutput, scratch_rule
from agenarc.config import config_path, home
from agenarc.errors import AgenArcError
from agenarc.reports import CaseResult, ReportFiles, SuiteResult, Terminal

_MOST_TOLD_AT_ONCE = 5


def watch(
    targets: list[str],
    options: RunOptions,
    run: Callable[[RunOptions], SuiteResult],
    reports: ReportFiles,
) -> NoReturn:
    """Calls `run` now and after each save, until it is interrupted. `run` writes the `reports`."""
    refused = {"--failed": options.selection.failed, "--shard": options.shard, "--tx": options.tx}
    for name in filter(refused.get, refused):
        reason = "It keeps the verdict of every case on this machine, and reruns failures first."
        raise AgenArcError(f"--watch cannot go with {name}. {reason}")
    labs, paths = sorted_targets(targets, options)
    watcher = _Watcher(options, run, reports)
    watcher.saves.add_folders(_folders(labs, paths, options))
    Terminal().announce(f"{GREETING}\n")
    with closed_whatever_happens() as cleanup:
        cleanup.callback(watcher.runner.close)
        watcher.go_on_while_fit()
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def run_noting_files(
    options: RunOptions, run: Callable[[RunOptions], SuiteResult], notes: Path
) -> SuiteResult:
    """Calls `run` once, and writes what it read to `notes`, for a watcher in another process."""
    runner = cases.RerunningCaseRunner(options.jobs, lambda _: None)
    with closed_whatever_happens() as cleanup, noting_opened_files(scratch_rule()) as opened:
        cleanup.callback(runner.close)
        result = run(replace(options, runner=runner))
    opened.add(runner.opened)
    notes.write_text(json.dumps({"read": _inputs(opened), "is_whole": opened.is_whole}), "utf-8")
    return result


def _inputs(opened: OpenedFiles) -> list[str]:
    own = str(home() / "progress")
    read = [file for file in opened.read - opened.written if not file.startswith(own)]
    return [*read, str(config_path())]


class _Watcher:
    def __init__(
        self, options: RunOptions, run: Callable[[RunOptions], SuiteResult], reports: ReportFiles
    ) -> None:
        self.saves, self.runner = Saves(), cases.RerunningCaseRunner(options.jobs, self._tell_of)
        self._options, self._run, self._reports = options, run, reports
        self._terminal, self._output = Terminal(), OwnOutput(reports.paths)
        self._red: set[str] = set()
        """The ids of the cases and labs that did not pass when they last ran."""
        self._reruns = self._told = 0
        self._at_start = _read_at_start()

    def go_on_while_fit(self) -> None:
        """Returns when code has changed that this process holds, and cannot import again."""
        while True:
            opened = self._run_once()
            self.runner.rest()
            course.warm_up()
            saves, unsure = self._output.without_those_of_run(self.saves.take(), opened, note)
            if unsure:
                self._reports.remove_old()
                note("These verdicts may be out of date, so there is no report until the next run.")
            if not saves:
                self._terminal.announce("Waiting for a save.")
            while not saves:
                self.saves.wait()
                saves = self._output.without_reports(self.saves.take())
            names = some_of([with_short_paths(file) for file in saves])
            self._terminal.announce(f"\nChanged: {escape_controls(names)}")
            _drop_bytecode(saves := unsure | saves)
            if self._holds_any(saves) or self._at_start != _read_at_start():
                return
            self.runner.note_saves(saves)

    def _run_once(self) -> OpenedFiles:
        start, self._reruns, self._told = time.time(), 0, 0
        self.runner.opened = OpenedFiles()
        options = replace(self._options, runner=self.runner, first=frozenset(self._red))
        with noting_opened_files(self._output.is_scratch) as opened:
            try:
                self._note(self._run(options))
            except (AgenArcError, OSError) as error:  # a file may go while it is being read
                note(f"error: {error}")
        opened.add(self.runner.opened)
        self.saves.add_files(_inputs(opened), since=start)
        return opened

    def _note(self, result: SuiteResult) -> None:
        self._red = {case.id for case in result.cases if not case}
        self._red |= {lab.id for lab in result.labs if lab.pass_code is None}
        if kept := len(result.cases) - self._reruns:
            self._terminal.announce(f"Unaffected, and counted as before: {plural(kept, 'case')}.")

    def _tell_of(self, result: CaseResult) -> None:
        """Says at once how a failure's rerun went, since the rest of the run may be long."""
        self._reruns += 1
        if result.id in self._red and self._told < _MOST_TOLD_AT_ONCE:
            self._told += 1
            how = "Now passes" if result else "Still does not pass"
            self._terminal.announce(f"{how}: {escape_controls(result.id)}")

    def _holds_any(self, saves: dict[str, bool]) -> bool:
        """Whether AgenArc or an extension of it was saved. No agent is ever imported here."""
        if not (code := [Path(file).resolve() for file in saves if file.endswith(".py")]):
            return False
        held = set(map(Path.resolve, loaded_files()))
        return any(file in held or file.is_relative_to(PACKAGE) for file in code)


def _folders(labs: list[course.Lab], paths: list[str], options: RunOptions) -> set[Path]:
    """Lists the projects of all that is named, and the user's folders on Python's search path."""
    named = [Path(cases.split_address(path)[0]) for path in paths]
    named += [lab.folder for lab in labs if not lab.is_bundled]
    if options.app:
        app = Path(options.app.rpartition(":")[0] or options.app)
        named.append(app if app.exists() else Path())
    places = [path if path.is_dir() else path.parent for path in map(Path.resolve, named)]
    here = Path.cwd()
    folders = {project_of(place, [here] * place.is_relative_to(here)) for place in places}
    return folders | users_search_folders() | {lab.folder for lab in labs}


def _read_at_start() -> object:
    """Stamps what this process and its workers read only once. The config names the secrets."""
    return stamps_of_packages(), stamp(config_path())


def _drop_bytecode(files: dict[str, bool]) -> None:
    """Python takes bytecode for current if its source has the same size and second as it had."""
    for file in (Path(file) for file in files if file.endswith(".py")):
        for source in {file, file.resolve()}:
            with suppress(OSError):
                for compiled in Path(cache_from_source(source)).parent.iterdir():
                    if compiled.name.startswith(f"{source.stem}."):
                        compiled.unlink()
    invalidate_caches()
