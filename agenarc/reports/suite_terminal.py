"""A suite of cases in the terminal: a progress bar, then failures, sweeps and a summary."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from tabulate import tabulate

from agenarc._base.text import escape_controls, plural
from agenarc.reports.layout import SUMMARY_HEADERS, failure_lines, headline, matrices, summary_rows
from agenarc.reports.results import BaselineComparison, CheckResult, SuiteResult
from agenarc.reports.terminal import LABELS

_MOST_SHOWN = 20
_OUTCOME_COLOURS = {"recovered": "green", "left the tape": "yellow", "broken": "red"}

OnResult = Callable[[CheckResult, int], None]
"""Is given each result as it arrives, and the number of cases in all."""


class _Tally:
    def __init__(self) -> None:
        self.done = self.failed = self.calls = self.tokens = 0

    def add(self, result: CheckResult) -> None:
        self.done += 1
        self.failed += result.verdict != "passed"
        self.calls += result.detail.calls
        self.tokens += result.detail.tokens

    def __str__(self) -> str:
        return f"{self.failed} failed, {plural(self.calls, 'call')}, {plural(self.tokens, 'token')}"


@contextmanager
def progress(recording: bool) -> Iterator[OnResult]:
    """A bar on a terminal. In a log, only a recording is slow enough to want a line a case."""
    so_far = _Tally()
    if not sys.stderr.isatty():

        def log(result: CheckResult, total: int) -> None:
            so_far.add(result)
            if recording:
                typer.echo(
                    f"[{so_far.done}/{total}] {escape_controls(result.id)}: {so_far}", err=True
                )

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}")
    # A stream of its own, because pytest swaps the standard ones while it runs.
    with Progress(*columns, console=Console(file=sys.stderr), transient=True) as bar:
        task = bar.add_task("", total=None)

        def advance(result: CheckResult, total: int) -> None:
            so_far.add(result)
            bar.update(task, total=total, completed=so_far.done, description=str(so_far))

        yield advance


def show_suite(run: SuiteResult, show_tracebacks: bool, show_transcripts: bool) -> None:
    for case in run.cases if show_transcripts else ():
        _show_transcript(case)
    failed = [case for case in run.cases if case.failure]
    for case in failed[:_MOST_SHOWN]:
        _show_failures(case, show_tracebacks)
    if len(failed) > _MOST_SHOWN:
        typer.echo(f"...and {len(failed) - _MOST_SHOWN:,} more. --html FILE shows them all.\n")
    swept = [case for case in run.cases if case.detail.cells]
    for case in sorted(swept, key=lambda case: case.verdict == "passed")[:_MOST_SHOWN]:
        _show_sweep(case)
    rows = [(escape_controls(file), *counts) for file, *counts in summary_rows(run.cases)]
    alignment = ("left", *["right"] * (len(SUMMARY_HEADERS) - 1))
    typer.echo(tabulate(rows, SUMMARY_HEADERS, disable_numparse=True, colalign=alignment) + "\n")
    for note in run.notes[:_MOST_SHOWN]:
        typer.secho(f"Note: {escape_controls(note)}", fg="yellow")
    typer.secho(headline(run), fg=LABELS[run.verdict][1], bold=True)


def show_comparison(comparison: BaselineComparison) -> None:
    typer.echo(f"\nAgainst the baseline: {comparison.summary}")
    lists = {"broke": comparison.broke, "fixed": comparison.fixed}
    lists["tokens"] = [f"{name}: {a:,} -> {b:,}" for name, a, b in comparison.token_changes]
    for label, entries in lists.items():
        for entry in entries[:_MOST_SHOWN]:
            typer.echo(f"  {label:7}{escape_controls(entry)}")
        if len(entries) > _MOST_SHOWN:
            typer.echo(f"  {label:7}...and {len(entries) - _MOST_SHOWN:,} more")


def _show_transcript(case: CheckResult) -> None:
    typer.secho(escape_controls(case.id), bold=True)
    for role, text in case.detail.transcript:
        for number, line in enumerate(text.splitlines() or [""]):
            typer.echo(f"  {'' if number else role:12} {escape_controls(line)}")
    typer.echo()


def _show_failures(case: CheckResult, show_tracebacks: bool) -> None:
    label, colour = LABELS[case.verdict]
    title = "" if case.title == case.id else f"  {case.title}"
    typer.echo(f"{typer.style(label, fg=colour, bold=True)} {escape_controls(case.id + title)}")
    for failure in case.failures:
        for line in failure_lines(failure, show_tracebacks):
            typer.echo(f"  {line}")
        typer.echo()


def _show_sweep(case: CheckResult) -> None:
    typer.secho(f"Sweep of {escape_controls(case.id)}", bold=True)
    for matrix in matrices(case.detail.cells):
        rows = [
            [site, *(c and typer.style(c.outcome, _OUTCOME_COLOURS.get(c.outcome)) for c in cells)]
            for site, cells in matrix.rows.items()
        ]
        typer.echo(tabulate(rows, ["", *matrix.faults], missingval="-", disable_numparse=True))
        typer.echo()
