"""Proves that a lab's checks can fail, by grading its mutants."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

import pytest

from agenarc._base.documents import read_text
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.process.forks import call_in_fork
from agenarc._base.process.interrupts import closed_whatever_happens, interrupts_deferred
from agenarc.errors import FileError
from agenarc.lab.catalog import Lab, Mutant
from agenarc.lab.checks import FunctionReference, Unmet
from agenarc.lab.components import POSTGRES_VARIABLE, REDIS_VARIABLE
from agenarc.lab.components.postgres import postgres_server
from agenarc.lab.components.redis import redis_server
from agenarc.lab.course.starter import solution_files, starter_files, write_files
from agenarc.lab.grader import NOT_RUN
from agenarc.lab.runner import LabOptions, find_tape, grade, load_framework
from agenarc.reports import CheckResult, LabResult, Terminal
from agenarc.tape import Player, read_tape

__all__ = ["instead_of"]


def instead_of(owner: object, name: str) -> Callable[[Callable[..., Any]], Callable[[], Any]]:
    """Makes a mutant's `patch` of a function, which is given the original and its arguments."""

    def decorate(broken: Callable[..., Any]) -> Callable[[], Any]:
        original = getattr(owner, name)

        @wraps(original)
        def replacement(*args: Any, **options: Any) -> Any:
            return broken(original, *args, **options)

        return partial(mock.patch.object, owner, name, replacement)

    return decorate


class Finding(NamedTuple):
    subject: str
    holds: bool
    detail: str


@dataclass(eq=False)
class _Trial:
    """One grading. As a pytest plugin, it leaves out the checks that cannot add to the proof."""

    options: LabOptions
    patch: FunctionReference | None = None
    only: list[str] | None = None
    stops_at_failure: bool = False
    collected: list[str] = field(default_factory=list)

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        by_name = {item.name.removeprefix("test_"): item for item in items}
        self.collected = list(by_name)
        config.option.maxfail = int(self.stops_at_failure)
        if self.only and set(self.only) <= set(by_name):
            items[:] = [item for name, item in by_name.items() if name in self.only]


def try_mutants(lab: Lab, deadline: float) -> Iterator[Finding]:
    """Finds out whether each mutant fails its checks, each check has one, and the starter fails."""
    if not lab.about.mutants:
        raise FileError(lab.folder / "lab.yaml", "lists no mutants.")
    load_framework(lab)
    with closed_whatever_happens() as cleanup:
        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="agenarc-")))
        _share_servers(lab, cleanup)
        for number, mutant in enumerate(lab.about.mutants):
            app, tape = _prepare(lab, mutant, scratch / str(number))
            patch = FunctionReference(mutant.patch, lab.folder) if mutant.patch else None
            only = mutant.fails if mutant.saying else None
            result, checks = _try(lab, _Trial(LabOptions(app, tape, deadline, False), patch, only))
            yield _judge(mutant, result)
        if starter := starter_files(lab):
            write_files(starter, scratch)
            app = lab.app_at(scratch / lab.solution.relative_to(lab.folder))
            options = LabOptions(app, None, deadline, False)
            last = _try(lab, _Trial(options, stops_at_failure=True))[0].checks[-1]
            detail = f"{last.id} {last.verdict} ({' '.join(_said(last).split())[-100:]})"
            yield Finding("the starter", last.verdict == "failed", detail)
    covered = {name for mutant in lab.about.mutants for name in mutant.fails}
    bare = ", ".join(name for name in checks if name not in covered)
    yield Finding("every check has a mutant", not bare, bare and f"none for {bare}")


def _said(check: CheckResult) -> str:
    if (failure := check.failure) is None:
        return check.evidence
    return "; ".join(filter(None, [failure.expected, failure.actual, failure.cause]))


def _judge(mutant: Mutant, result: LabResult) -> Finding:
    checks = {check.id.partition("/")[2]: check for check in result.checks}
    surprises = [f"{name}: no such check" for name in mutant.fails if name not in checks]
    for name, check in checks.items():
        said = _said(check)
        wanted = "failed" if name in mutant.fails else "passed"
        if check.verdict != wanted or (mutant.saying or "") not in said:
            surprises.append(f"{name}: {check.verdict} ({said})")
    return Finding(mutant.name, not surprises, "; ".join(surprises) or ", ".join(mutant.fails))


def _share_servers(lab: Lab, cleanup: ExitStack) -> None:
    for need, variable, server in (
        ("postgresql", POSTGRES_VARIABLE, postgres_server),
        ("redis", REDIS_VARIABLE, redis_server),
    ):
        if need in lab.about.needs and not os.environ.get(variable):
            with interrupts_deferred():
                os.environ[variable] = cleanup.enter_context(server())
                cleanup.callback(os.environ.pop, variable)


def _prepare(lab: Lab, mutant: Mutant, folder: Path) -> tuple[str | None, Path]:
    app = str(lab.folder / mutant.app) if mutant.app else None
    tape = lab.folder / mutant.tape if mutant.tape else find_tape(lab)
    if not mutant.edits:
        return app, tape
    files = solution_files(lab) | {"tape": read_text(tape)}
    for edit in mutant.edits:
        if edit.old not in files.get(edit.file, ""):
            problem = f"the mutant '{mutant.name}' finds no {edit.old!r} in {edit.file}."
            raise FileError(lab.folder / "lab.yaml", problem)
        files[edit.file] = files[edit.file].replace(edit.old, edit.new)
    files[lab.id + TAPE_SUFFIX] = files.pop("tape")
    write_files(files, folder)
    copy = lab.app_at(folder / lab.solution.relative_to(lab.folder))
    return app or copy, folder / (lab.id + TAPE_SUFFIX)


def _try(lab: Lab, trial: _Trial) -> tuple[LabResult, list[str]]:
    """Grades the lab in a fork. Gives the result, and the names of all the lab's checks."""

    def quietly() -> tuple[LabResult, list[str]]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.dont_write_bytecode = True
        tape = trial.options.tape or find_tape(lab)
        with trial.patch() if trial.patch else nullcontext():
            result = grade(lab, Player(read_tape(tape), tape), trial.options, Terminal(), trial)
        if result.unmet:
            raise Unmet(result.unmet[0])
        result.checks = [check for check in result.checks if check.evidence != NOT_RUN]
        return result, trial.collected

    return call_in_fork(quietly)
