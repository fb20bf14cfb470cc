"""Running a lab's checks on pytest, sealed off from the user's own pytest settings."""

import gc
import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from agenarc.config import Provider
from agenarc.documents.files import collection_paused
from agenarc.errors import FileError
from agenarc.lab.catalog import BUNDLED, Lab
from agenarc.lab.checks import LabRun
from agenarc.lab.grading import Grader
from agenarc.lab.importing import CannotImport, import_function
from agenarc.lab.reports.terminal import Terminal
from agenarc.lab.results import LabResult, overall
from agenarc.tape import LedgerError, Player, Recorder
from agenarc.tape.folder import tape_named
from agenarc.tape.format import SUFFIX, read_tape
from agenarc.tape.recording.upstream import Upstream


@dataclass(frozen=True)
class Options:
    app: str | None
    tape: Path | None
    deadline: float
    traceback: bool


def find_tape(lab: Lab) -> Path:
    """The tape folder's tape of the lab's name, else the lab's own."""
    name = lab.id + SUFFIX
    places = (tape_named(lab.id), lab.folder / name, BUNDLED / "tapes" / name)
    return next((path for path in places if path.exists()), places[1])


def run_lab(lab: Lab, options: Options, terminal: Terminal) -> LabResult:
    path = options.tape or find_tape(lab)
    return grade(lab, Player(read_tape(path), path), options, terminal)


def record_lab(
    lab: Lab, provider: Provider, missing: bool, options: Options, terminal: Terminal
) -> LabResult:
    """The tape goes where `run` looks first, and is written only if the lab passes."""
    own = lab.folder / (lab.id + SUFFIX)
    path = options.tape or (own if find_tape(lab) == own and own.exists() else tape_named(lab.id))
    note = f"Lab {lab.id}, recorded against {provider.model} at the provider '{provider.name}'."
    recorder = Recorder(path, missing=missing, upstream=Upstream.of(provider), note=note)
    return grade(lab, recorder, options, terminal)


def grade(lab: Lab, player: Player, options: Options, terminal: Terminal) -> LabResult:
    result = LabResult(lab.id, lab.about.title, lab.about.xp)
    service = _load_service()
    with (
        _sealed(show_logs=options.traceback),
        TemporaryDirectory(prefix="agenarc-", ignore_cleanup_errors=True) as scratch,
        service.registered(lab.id, player),
    ):
        build = _load_assembly(lab, options.app)
        run = LabRun(build, Path(scratch).resolve() / "work", lab.id, player, options.deadline)
        player.made("folder", run.work_folder)
        terminal.start(result, player.path, options.app)
        grader = Grader(run, result, terminal.check)
        status = pytest.main(_pytest_arguments(lab, Path(scratch)), plugins=[grader])
    if grader.collection_errors:
        raise FileError(lab.checks_file, f"cannot be loaded: {grader.collection_errors[0]}")
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise FileError(lab.checks_file, f"ran no checks ({status!r}). Name them test_...")
    with suppress(LedgerError):  # the checks have said so
        player.close(failed=overall(result.checks) != "passed")
    result.notes.extend([player.outcome] if isinstance(player, Recorder) else player.ledger.notes)
    terminal.finish(result)
    return result


def _load_service() -> Any:
    """Most of a run is AgentScope's import. Frozen, its objects are not walked again at exit."""
    with collection_paused():
        from agenarc import service

        gc.freeze()
    return service


def _load_assembly(lab: Lab, app: str | None) -> Callable[..., Any]:
    build = import_function(app, Path()) if app else import_function(lab.about.app, lab.folder)
    try:
        inspect.signature(build).bind(Path())
    except TypeError as error:
        raise CannotImport(
            f"'{app or lab.about.app}' must be a function that takes a work folder and returns "
            f"an app, but calling it so fails: {error}."
        ) from None
    return build


def _pytest_arguments(lab: Lab, scratch: Path) -> list[str]:
    settings = scratch / "pytest.ini"
    settings.write_text("[pytest]\nfilterwarnings = ignore\n")
    unwanted = ("terminal", "cacheprovider", "faulthandler", "logging")
    return [
        str(lab.checks_file),
        f"--config-file={settings}",
        f"--rootdir={lab.folder}",
        f"--confcutdir={lab.folder}",
        f"--basetemp={scratch / 'tmp'}",
        "--import-mode=importlib",
        "--disable-plugin-autoload",
        *(f"-pno:{plugin}" for plugin in unwanted),
    ]


@contextmanager
def _sealed(show_logs: bool) -> Iterator[None]:
    """No pytest variables come in, and no bytecode or framework log goes out."""
    variables = {name: os.environ.pop(name) for name in list(os.environ) if name[:7] == "PYTEST_"}
    log = logging.getLogger("as")
    before = sys.dont_write_bytecode, log.handlers
    sys.dont_write_bytecode = True
    if not show_logs:
        log.handlers = [logging.NullHandler()]
    try:
        yield
    finally:
        sys.dont_write_bytecode, log.handlers = before
        os.environ.update(variables)
