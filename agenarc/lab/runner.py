"""Runs a lab's checks on pytest, sealed off from the user's own pytest settings."""

import gc
import hashlib
import inspect
import io
import logging
import os
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from agenarc._base.documents import collection_paused
from agenarc._base.paths import BUNDLED, TAPE_SUFFIX
from agenarc._base.process.forks import call_in_fork
from agenarc._base.process.interrupts import closed_whatever_happens, interrupts_deferred
from agenarc._base.sealed_pytest import CannotCollect, run_sealed
from agenarc._base.user_modules import CannotImport, UserModules
from agenarc.config import Provider, user_secrets
from agenarc.errors import AgenArcError, FileError, RunFailed
from agenarc.lab.catalog import Lab, names_flow, save_progress
from agenarc.lab.checks import FunctionReference, LabRun
from agenarc.lab.components import passwords
from agenarc.lab.grader import Grader
from agenarc.lab.seal import sealed_for_lab
from agenarc.lab.slips import place_of
from agenarc.lab.warmth import call_noting_imports
from agenarc.reports import LabResult, Terminal, overall
from agenarc.tape import (
    LedgerError,
    Player,
    Proof,
    Recorder,
    RecordingOptions,
    SetAside,
    Upstream,
    open_player,
    read_unproven,
    tape_named,
)

_FOR_FLOWS = ("agenarc.lab.stage.flow", "httpcore2", "openai.resources.chat.completions")
# A workspace starts a child as it opens, for which the seal makes a certificate authority.
_FOR_SERVICE_PROCESSES = ("agenarc.lab.stage.service", "trustme")


@dataclass(frozen=True)
class LabOptions:
    """The options of `agenarc lab run` that apply to labs."""

    app: str | None
    tape: Path | None
    deadline: float
    traceback: bool


@dataclass(frozen=True)
class LabRecording:
    """The options of `agenarc lab record` that apply to labs."""

    missing: bool
    stale: bool
    proves: bool
    keep_failures: bool


def find_tape(lab: Lab) -> Path:
    """Finds the tape of the lab's name in the tape folder, else the lab's own."""
    name = lab.id + TAPE_SUFFIX
    places = (tape_named(lab.id), lab.folder / name, BUNDLED / "tapes" / name)
    return next((path for path in places if path.exists()), places[1])


def run_lab(lab: Lab, options: LabOptions, terminal: Terminal) -> LabResult:
    """Grades a lab in a fork of this process, and saves the learner's progress."""
    path = options.tape or find_tape(lab)
    player = open_player(path, secrets=user_secrets())
    load_framework(lab)
    result = call_noting_imports(lambda: grade(lab, player, options, terminal))
    save_progress(lab, result)
    return result


def record_lab(
    lab: Lab, provider: Provider, how: LabRecording, options: LabOptions, terminal: Terminal
) -> LabResult:
    """Records a lab where `run` looks first. The tape is written only if the lab passes."""
    if lab.about.scripted:
        raise AgenArcError(
            f"Lab {lab.id} cannot be recorded: its checks rely on replies and faults that no "
            f"provider gives on demand. To change them, edit a copy of {find_tape(lab)} and pass "
            "it with --tape."
        )
    own = lab.folder / (lab.id + TAPE_SUFFIX)
    path = options.tape or (own if find_tape(lab) == own and own.exists() else tape_named(lab.id))
    note = f"Lab {lab.id}, recorded against {provider.model} at the provider '{provider.name}'."
    upstream = Upstream.of(provider)
    own_options = RecordingOptions(
        stale=how.stale, keep_failures=how.keep_failures, backs_off=True, sets_aside=True
    )

    def record() -> tuple[LabResult, SetAside | None]:
        recorder = Recorder(
            path,
            missing=how.missing,
            upstream=upstream,
            note=note,
            secrets=user_secrets(),
            options=own_options,
        )
        return grade(lab, recorder, options, terminal), recorder.set_aside

    load_framework(lab)
    with Proof(path) as proof:
        result, recorded = call_in_fork(record)
        if recorded:
            varies = _proven(lab, path, options, proof) if how.proves else None
            result.notes.append(outcome := proof.accept(recorded, varies))
            terminal.announce(outcome)
    return result


def _proven(lab: Lab, path: Path, options: LabOptions, proof: Proof) -> list[str]:
    """Grades the lab again on its new tape, and gives what varied, or raises RunFailed."""

    def replay() -> tuple[str, list[str]]:
        player = Player(read_unproven(path), path, secrets=user_secrets(), proves=True)
        with redirect_stdout(io.StringIO()):
            again = grade(lab, player, options, Terminal())
        failed = (f"{c.title}: {c.evidence}" for c in again.checks if c.verdict != "passed")
        problem = "\n".join(failed) if player.ledger.clean else player.ledger.report()
        return player.without_secrets(problem), player.varies

    problem, varies = call_in_fork(replay)
    if problem:
        raise RunFailed(f"The recording does not replay: {problem}\n{proof.reject(problem)}")
    return varies


def grade(
    lab: Lab, player: Player, options: LabOptions, terminal: Terminal, *plugins: object
) -> LabResult:
    player.secrets.add(passwords())
    result = LabResult(id=lab.id, title=lab.about.title, possible_xp=lab.about.xp)
    load_framework(lab)
    with closed_whatever_happens() as cleanup:
        _quieten(cleanup, show_logs=options.traceback)
        cleanup.enter_context(UserModules(lab.folder))
        with interrupts_deferred():
            folder = tempfile.TemporaryDirectory(prefix="agenarc-", ignore_cleanup_errors=True)
            scratch = Path(cleanup.enter_context(folder)).resolve()
        if hasattr(os, "fork"):  # forks end with no clean-up, and would leave the seal's files
            cleanup.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = str(scratch)
        mismatch = _mismatch(lab, options.app)
        subject = _subject(lab, None if mismatch else options.app)
        work = scratch / "work"
        run = LabRun(subject, lab.folder, work, lab.id, player, options.deadline, result, cleanup)
        if lab.about.processes and not hasattr(os, "fork"):
            result.unmet.append("this lab forks processes, so on Windows run it in WSL")
        obstacle = mismatch or next(iter(result.unmet), None)
        stage = None if obstacle else _set_up(lab, run, options)
        grader = Grader(run, terminal.show_check, stage, obstacle)
        player.made("folder", work)
        terminal.start_lab(result, player.path, options.app)
        try:
            has_run = run_sealed([str(lab.checks_file)], lab.folder, [grader, *plugins])
        except CannotCollect as error:
            reason = str(error).splitlines()[-1].lstrip("E ")
            raise FileError(lab.checks_file, f"cannot be loaded: {reason}") from None
    if not has_run:
        raise FileError(lab.checks_file, "ran no checks. Name them test_...")
    with suppress(LedgerError):  # the checks have said so
        player.close(failed=overall(result.checks) != "passed")
    if not isinstance(player, Recorder):
        result.notes.extend(player.ledger.notes)
    elif not player.set_aside:
        result.notes.append(player.outcome)
    result.notes.extend(_stale_hash(lab, result, options))
    terminal.finish_lab(result)
    return result


def load_framework(lab: Lab) -> None:
    """Imports what the lab runs on. A flow's lab does without AgentScope."""
    known = len(sys.modules)
    with collection_paused():
        if lab.grades_flow:
            for module in _FOR_FLOWS:
                import_module(module)
        else:
            _load_agentscope(lab)
        if len(sys.modules) > known:
            gc.freeze()  # or each fork's collections would walk it all, and copy every page


def _load_agentscope(lab: Lab) -> None:
    from agenarc import service

    if lab.about.processes:
        service.warm_up()
        for module in _FOR_SERVICE_PROCESSES:
            import_module(module)
        import_module("sqlalchemy.orm").configure_mappers()
    if "postgresql" in lab.about.needs:
        with suppress(ImportError):  # its checks are then skipped, and say why
            import_module("asyncpg")


def _mismatch(lab: Lab, app: str | None) -> str | None:
    """Says why `--app` does not fit this lab, as under `run all` it may not."""
    if app is None or names_flow(app) == lab.grades_flow:
        return None
    wanted = "a flow's bundle" if lab.grades_flow else "an assembly, MODULE:FUNCTION"
    return f"--app must be {wanted}, for this lab"


def _subject(lab: Lab, app: str | None) -> FunctionReference | Path:
    name, folder = (app, Path.cwd()) if app else (lab.about.app, lab.folder)
    if not lab.grades_flow:
        return FunctionReference(name, folder)
    if not (folder / name).exists():
        raise FileError(name, f"does not exist. For a flow to begin with: lab start {lab.id} DIR")
    return folder / name


def _set_up(lab: Lab, run: LabRun, options: LabOptions) -> object:
    """Gives the `stage` fixture, for a lab that has one."""
    if lab.grades_flow:
        from agenarc.lab.stage.flow import FlowStage

        flow_stage = FlowStage(run, lab.about.processes)
        run.cleanup.enter_context(sealed_for_lab(run.player))
        return flow_stage
    from agenarc.service import registered

    stage = None
    if lab.about.processes:
        from agenarc.lab.stage.service import Stage

        # First, so that each of its processes imports the assembly afresh.
        stage = Stage(run, show_output=options.traceback)
    run.cleanup.enter_context(sealed_for_lab(run.player))  # importing the assembly may call a model
    try:
        inspect.signature(run.build).bind(Path())
    except TypeError as error:
        where = place_of(run.build)
        raise CannotImport(
            f"'{run.assembly.name}' must be a function that takes a work folder and returns "
            f"an app, but calling it so fails: {error}." + f" See {where}." * bool(where)
        ) from None
    run.cleanup.enter_context(registered(lab.id, run.player))
    return stage


def _stale_hash(lab: Lab, result: LabResult, options: LabOptions) -> list[str]:
    """Tells a lab's author that its page would refuse its code."""
    if result.pass_code is None or options.app or not (lab.folder / "lesson.yaml").exists():
        return []
    digest = hashlib.sha256(result.pass_code.encode()).hexdigest()
    advice = f"The lesson page will refuse this code. In lab.yaml, set pass_hash: {digest}"
    return [] if digest == lab.about.pass_hash else [advice]


def _quieten(cleanup: ExitStack, show_logs: bool) -> None:
    """Keeps bytecode from being written beside the user's files, and hides frameworks' logs."""
    cleanup.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
    sys.dont_write_bytecode = True
    for log in [] if show_logs else [logging.getLogger("as"), logging.getLogger()]:
        cleanup.callback(setattr, log, "handlers", log.handlers)
        log.handlers = [logging.NullHandler()]
