"""One line a check, as it finishes, then a summary."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from agenarc._base.text import escape_controls
from agenarc.reports.layout import failure_lines
from agenarc.reports.results import CheckResult, Failure, LabResult, SuiteResult, overall, tally

LABELS = {
    "passed": ("PASS", "green"),
    "failed": ("FAIL", "red"),
    "error": ("ERROR", "red"),
    "skipped": ("SKIP", "yellow"),
}
_TITLE_WIDTH = 30
_INDENT = " " * 11


@contextmanager
def _reader_may_leave() -> Iterator[None]:
    """Under `| head`, grading goes on to its verdict."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Terminal:
    def __init__(self, show_tracebacks: bool = False) -> None:
        self._show_tracebacks = show_tracebacks
        self._number = 0
        self._explained: dict[Failure, int] = {}

    @_reader_may_leave()
    def start(self, lab: LabResult, tape: Path, app: str | None) -> None:
        self._number, self._explained = 0, {}
        typer.secho(f"Lab {lab.id.upper()}: {lab.title}", bold=True)
        shown = tape.resolve()
        shown = shown.relative_to(Path.cwd()) if shown.is_relative_to(Path.cwd()) else shown
        typer.echo(f"tape {shown}" + (f", app {app}" if app else "") + "\n")

    @_reader_may_leave()
    def check(self, check: CheckResult) -> None:
        self._number += 1
        label, colour = LABELS[check.verdict]
        head = f"  {typer.style(f'{label:5}', fg=colour, bold=True)} {self._number:2} "
        title = f"{escape_controls(check.title):{_TITLE_WIDTH}}"
        if check.failure is None:
            typer.echo(f"{head}{title}  {escape_controls(check.evidence)}")
        elif first := self._explained.get(check.failure):
            typer.echo(f"{head}{title}  for the same reason as check {first}")
        else:
            self._explained[check.failure] = self._number
            typer.echo(head + title.rstrip())
            self._explain(check.failure)

    @_reader_may_leave()
    def finish(self, lab: LabResult) -> None:
        colour = LABELS[overall(lab.checks)][1]
        typer.echo()
        for note in lab.notes:
            typer.secho(f"Note: {note}", fg="yellow")
        typer.secho(f"{tally(lab.checks)}. XP: {lab.xp} of {lab.possible_xp}.", fg=colour)
        if lab.pass_code:
            typer.echo(f"Pass code: {typer.style(lab.pass_code, bold=True)}")
        else:
            typer.echo("No pass code: that takes every check passing.")

    @_reader_may_leave()
    def total(self, run: SuiteResult) -> None:
        earned, possible = sum(x.xp for x in run.labs), sum(x.possible_xp for x in run.labs)
        typer.secho(f"\nAll labs: {tally(run.checks)}. XP: {earned} of {possible}.", bold=True)

    def _explain(self, failure: Failure) -> None:
        for line in failure_lines(failure, self._show_tracebacks):
            typer.echo(_INDENT + line)
