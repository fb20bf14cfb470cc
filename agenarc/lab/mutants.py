"""Proving that a lab's checks can fail, by grading its mutants."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import wraps
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agenarc.errors import AgenArcError, FileError
from agenarc.lab.catalog import Lab, Mutant
from agenarc.lab.checks import Named, Unmet
from agenarc.lab.components import POSTGRES_VARIABLE, REDIS_VARIABLE
from agenarc.lab.components.postgres import postgres_server
from agenarc.lab.components.redis import redis_server
from agenarc.lab.course.starter import solution_files, starter_files, write_files
from agenarc.lab.interrupts import closed_whatever_happens, interrupts_deferred
from agenarc.lab.reports.terminal import Terminal
from agenarc.lab.results import LabResult
from agenarc.lab.runner import Options, find_tape, grade, load_framework
from agenarc.tape import Player
from agenarc.tape.format import SUFFIX, read_tape

_SERVERS = {
    "postgresql": (POSTGRES_VARIABLE, postgres_server),
    "redis": (REDIS_VARIABLE, redis_server),
}


def spoiling(assembly: Path) -> Callable[[Callable[[Any], Any]], Callable[..., Any]]:
    """Makes a mutant of a function that damages the app of `build` in this file, or wraps it."""

    def decorate(spoil: Callable[[Any], Any]) -> Callable[..., Any]:
        @wraps(spoil, assigned=("__name__", "__doc__"))
        def build(work: Path, **slots: Any) -> Any:
            app = Named(f"{assembly.name}:build", assembly.parent)(work, **slots)
            return spoil(app) or app

        del build.__wrapped__  # labs read the signature to see which slots they may vary
        return build

    return decorate


@dataclass(frozen=True)
class Finding:
    subject: str
    holds: bool
    detail: str


def try_mutants(lab: Lab, deadline: float) -> Iterator[Finding]:
    """Each mutant must fail exactly its checks, each check needs one, and the starter must fail."""
    if not lab.about.mutants:
        raise FileError(lab.folder / "lab.yaml", "lists no mutants.")
    load_framework(lab)
    checks: dict[str, None] = {}
    with closed_whatever_happens() as cleanup:
        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="agenarc-")))
        _share_servers(lab, cleanup)
        for number, mutant in enumerate(lab.about.mutants):
            app, tape = _prepare(lab, mutant, scratch / str(number))
            result = _graded_apart(lab, Options(app, tape, deadline, False))
            checks |= dict.fromkeys(check.id.partition("/")[2] for check in result.checks)
            yield _judge(mutant, result)
        if starter := starter_files(lab):
            write_files(starter, scratch)
            app = lab.app_at(scratch / lab.solution.relative_to(lab.folder))
            result = _graded_apart(lab, Options(app, None, deadline, False))
            failed = sum(check.verdict == "failed" for check in result.checks)
            yield Finding("the starter", failed > 0, f"fails {failed} of {len(checks)} checks")
    covered = {name for mutant in lab.about.mutants for name in mutant.fails}
    bare = ", ".join(name for name in checks if name not in covered)
    yield Finding("every check has a mutant", not bare, bare and f"none for {bare}")


def _judge(mutant: Mutant, result: LabResult) -> Finding:
    surprises = []
    checks = {check.id.partition("/")[2]: check for check in result.checks}
    for name, check in checks.items():
        if check.verdict != ("failed" if name in mutant.fails else "passed"):
            surprises.append(f"{name}: {check.verdict} ({check.evidence})")
    surprises += [f"{name}: no such check" for name in mutant.fails if name not in checks]
    return Finding(mutant.name, not surprises, "; ".join(surprises) or ", ".join(mutant.fails))


def _share_servers(lab: Lab, cleanup: ExitStack) -> None:
    for variable, server in (_SERVERS[need] for need in lab.about.needs if need in _SERVERS):
        if not os.environ.get(variable):
            with interrupts_deferred():
                os.environ[variable] = cleanup.enter_context(server())
                cleanup.callback(os.environ.pop, variable)


def _prepare(lab: Lab, mutant: Mutant, folder: Path) -> tuple[str | None, Path]:
    app = str(lab.folder / mutant.app) if mutant.app else None
    tape = lab.folder / mutant.tape if mutant.tape else find_tape(lab)
    if not mutant.edits:
        return app, tape
    files = solution_files(lab) | {"tape": tape.read_text("utf-8")}
    for edit in mutant.edits:
        if edit.old not in files.get(edit.file, ""):
            problem = f"the mutant '{mutant.name}' finds no {edit.old!r} in {edit.file}."
            raise FileError(lab.folder / "lab.yaml", problem)
        files[edit.file] = files[edit.file].replace(edit.old, edit.new)
    files[lab.id + SUFFIX] = files.pop("tape")
    write_files(files, folder)
    copy = lab.app_at(folder / lab.solution.relative_to(lab.folder))
    return app or copy, folder / (lab.id + SUFFIX)


def _graded_apart(lab: Lab, options: Options) -> LabResult:
    """In a fork, because a mutant may patch the framework, and a new process takes seconds."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_grade, args=(lab, options, sender))
    child.start()
    sender.close()
    try:
        outcome: LabResult | str = receiver.recv()
    except EOFError:
        outcome = f"Grading a mutant of lab {lab.id} crashed."
    except KeyboardInterrupt:
        child.terminate()
        raise
    finally:
        child.join()
    if isinstance(outcome, str):
        raise AgenArcError(outcome)
    if outcome.unmet:
        raise Unmet(outcome.unmet[0])
    return outcome


def _grade(lab: Lab, options: Options, sender: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    tape = options.tape or find_tape(lab)
    with suppress(KeyboardInterrupt):
        try:
            sender.send(grade(lab, Player(read_tape(tape), tape), options, Terminal()))
        except AgenArcError as error:
            sender.send(str(error))
