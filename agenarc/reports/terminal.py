"""A run in the terminal: a line for each check of a lab, and a progress bar for cases."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import typer

from agenarc._base.text import escape_controls, plural, shorten, some_of, with_short_paths
from agenarc.reports import audits, figures, layout, results
from agenarc.reports.comparison import Comparison
from agenarc.reports.patterns import patterns_in
from agenarc.reports.results import CaseResult, CheckResult, Failure, LabResult
from agenarc.reports.suite import SuiteResult

_LABELS = {"passed": "PASS", "failed": "FAIL", "error": "ERROR", "skipped": "SKIP"}
_COLOURS = {
    **dict.fromkeys(("passed", "recovered", "caught", "better"), "green"),
    **dict.fromkeys(("skipped", "left the tape", "cannot tell"), "yellow"),
    **dict.fromkeys(("failed", "error", "broken", "survived", "worse"), "red"),
}
_TITLE_WIDTH = 30
_MOST_SHOWN = 20
_MOST_GROUPS = 10
_MOST_OF_TAKES = 4
_LONGEST_NAME = 200

OnResult = Callable[[CaseResult, int], None]
"""A function that is given each result as it arrives, and the number of cases in all."""


def _say(text: str = "", colour: str | None = None, bold: bool | None = None) -> None:
    try:
        typer.secho(text, fg=colour, bold=bold)
    except BrokenPipeError:  # under `| head`, the run goes on to its verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _label(check: CheckResult, width: int = 0) -> str:
    return typer.style(_LABELS[check.verdict].ljust(width), _COLOURS[check.verdict], bold=True)


def _show_table(rows: list[list[str]], headers: list[str], **options: Any) -> None:
    from tabulate import tabulate  # a lab's run needs none

    _say(tabulate(rows, headers, disable_numparse=True, **options) + "\n")


def _show_figures(rows: Sequence[Sequence[str]], headers: Sequence[str]) -> None:
    named = [[escape_controls(shorten(name, _LONGEST_NAME)), *rest] for name, *rest in rows]
    alignment = ("left", *["right"] * (len(headers) - 1))
    _show_table(named, list(map(escape_controls, headers)), colalign=alignment)


class Terminal:
    """Prints results for a person to read."""

    def __init__(self, show_tracebacks: bool = False, show_transcripts: bool = False) -> None:
        self._show_tracebacks = show_tracebacks
        self._show_transcripts = show_transcripts
        self._number = 0
        self._explained: dict[Failure, int] = {}

    def start_lab(self, lab: LabResult, tape: Path, app: str | None) -> None:
        self._number, self._explained = 0, {}
        _say(f"Lab {lab.id.upper()}: {lab.title}", bold=True)
        _say(f"tape {with_short_paths(str(tape.resolve()))}" + f", app {app}" * bool(app) + "\n")

    def show_check(self, check: CheckResult) -> None:
        self._number += 1
        title = escape_controls(check.title).ljust(_TITLE_WIDTH)
        line = f"  {_label(check, 5)} {self._number:2} {title}"
        if check.failure is None:
            _say(f"{line}  {escape_controls(check.evidence)}")
        elif first := self._explained.get(check.failure):
            _say(f"{line}  for the same reason as check {first}")
        else:
            self._explained[check.failure] = self._number
            _say(line.rstrip())
            self._explain(check.failure, indent=11)

    def finish_lab(self, lab: LabResult) -> None:
        _say()
        self._show_notes(lab.notes)
        summary = f"{layout.tally(lab.checks)}. XP: {lab.xp} of {lab.possible_xp}."
        _say(summary, _COLOURS[results.overall(lab.checks)])
        if lab.pass_code:
            _say(f"Pass code: {typer.style(lab.pass_code, bold=True)}")
        else:
            _say("No pass code: that takes every check passing.")

    def sum_up_labs(self, run: SuiteResult) -> None:
        earned, possible = sum(x.xp for x in run.labs), sum(x.possible_xp for x in run.labs)
        _say(f"\nAll labs: {layout.tally(run.checks)}. XP: {earned} of {possible}.", bold=True)

    @contextmanager
    def showing_progress(self, recording: bool) -> Iterator[OnResult]:
        """Shows a bar on a terminal. In a log, only a recording is slow enough to need lines."""
        done = failed = calls = known = 0
        all_known = True

        def advance(result: CaseResult, total: int) -> None:
            nonlocal done, failed, calls, known, all_known
            done, failed = done + 1, failed + (result.verdict != "passed")
            calls, known = calls + result.calls, known + (result.tokens or 0)
            all_known &= result.tokens is not None
            tokens = layout.describe_tokens([known] if all_known else [known, None])
            so_far = f"{failed} failed, {plural(calls, 'call')}, {tokens}"
            if bar:
                bar.update(task, total=total, completed=done, description=so_far)
            elif recording:
                typer.echo(f"[{done}/{total}] {escape_controls(result.id)}: {so_far}", err=True)

        with ExitStack() as stack:
            bar = None
            if sys.stderr.isatty():
                from rich import console, progress

                counts = progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
                columns = (progress.BarColumn(), *counts, "{task.description}")
                # A stream of its own, because pytest swaps the standard ones while it runs.
                screen = console.Console(file=sys.stderr)
                bar = progress.Progress(*columns, console=screen, transient=True)
                task = stack.enter_context(bar).add_task("", total=None)
            yield advance

    def show_cases(self, run: SuiteResult) -> None:
        for case in run.cases if self._show_transcripts else ():
            for number, take in enumerate(case.all_takes, 1):
                self._show_transcript(case.id + f", take {number}" * bool(case.takes), take)
        shared = layout.SharedDrift(run.cases)
        self._show_shared_drift(shared)
        failed = [case for case in run.cases if shared.rest_of(case)]
        if len(failed) > _MOST_SHOWN:  # what no score excuses must be among those shown
            failed.sort(key=lambda case: case.only_scored_low)
        for case in failed[:_MOST_SHOWN]:
            title = "" if case.title == case.id else f"  {case.title}"
            _say(f"{_label(case)} {escape_controls(case.id + title)}")
            self._show_failures(case, shared.rest_of(case))
        if len(failed) > _MOST_SHOWN:
            _say(f"...and {len(failed) - _MOST_SHOWN:,} more. --html FILE shows them all.\n")
        swept = [case for case in run.cases if case.sweep]
        for case in sorted(swept, key=lambda case: case.verdict == "passed")[:_MOST_SHOWN]:
            self._show_sweep(case)
        self._show_audit(run.cases)
        self._show_files(run.cases)
        self._show_statistics(run)
        self._show_notes((notes := layout.notes_of(run))[:_MOST_SHOWN])
        if (more := len(notes) - _MOST_SHOWN) > 0:
            _say(f"...and {plural(more, 'more note')}.", "yellow")
        self.show_reasons(run)
        _say(escape_controls(layout.headline(run)), _COLOURS[run.verdict], bold=True)

    def show_reasons(self, run: SuiteResult) -> None:
        for reason in run.reasons:
            _say(escape_controls(reason), _COLOURS[run.verdict])

    def announce(self, text: str) -> None:
        _say(text, "yellow")

    def show_comparison(self, comparison: Comparison, what: str = "\nAgainst the baseline") -> None:
        first, *rest = figures.comparison_lines(comparison)
        _say(f"{what}: {first}", _COLOURS.get(comparison.verdict), bold=True)
        _say("\n".join(rest))
        by_word: dict[str, list[str]] = {}
        for word, name, amount in figures.changes(comparison):
            by_word.setdefault(word, []).append(": ".join(filter(None, [name, amount])))
        for word, entries in by_word.items():
            for entry in entries[:_MOST_SHOWN]:
                _say(f"  {word:7}{escape_controls(entry)}")
            if len(entries) > _MOST_SHOWN:
                _say(f"  {word:7}...and {len(entries) - _MOST_SHOWN:,} more")

    def _show_failures(self, case: CaseResult, failures: list[Failure]) -> None:
        """Shows only the gravest of many takes' failures. Those of a trial come last, so stay."""
        shown = failures[:_MOST_OF_TAKES] if case.takes and not case.trials else failures
        for failure in shown:
            self._explain(failure, indent=2)
            _say()
        if more := len(failures) - len(shown):
            _say(f"  ...and {more:,} more. --take N shows those of one take.\n")

    def _show_statistics(self, run: SuiteResult) -> None:
        if not (stats := run.stats):
            return
        variants = figures.variant_table(run.cases, stats)
        reliability = None if variants else figures.reliability_table(stats)
        for table in filter(None, [figures.group_table(stats), variants, reliability]):
            _show_figures(table.rows[:_MOST_GROUPS], table.headers)
            if (more := len(table.rows) - _MOST_GROUPS) > 0:
                _say(f"...and {more:,} more. --html FILE shows them all.\n")
        for pattern in patterns_in(run.cases):
            _say(str(pattern), "yellow")
        if flaky := layout.flaky_names(run.cases):
            _say(f"{len(flaky):,} flaky: {escape_controls(some_of(flaky))}", "yellow")
        if stats.scores and not variants:
            means = (f"{name} {mean:.3g}" for name, mean in stats.scores.items())
            _say(f"Mean scores: {escape_controls(', '.join(means))}.")
        for sentence in layout.measures(run.cases, stats):
            _say(sentence)

    def _show_shared_drift(self, shared: layout.SharedDrift) -> None:
        for ids, diffs in shared.groups[:_MOST_SHOWN]:
            _say(f"Drift in {len(ids):,} cases: {escape_controls(some_of(ids))}", "red", True)
            _say("".join(f"  {diff}\n" for diff in diffs))
        if len(shared.groups) > _MOST_SHOWN:
            _say(f"...and {len(shared.groups) - _MOST_SHOWN:,} more. --html FILE shows them all.\n")
        if shared.groups:
            _say(f"{shared.advice}\n")

    def _show_files(self, cases: list[CaseResult]) -> None:
        """Shows a row for each file. Of many, it shows the worst, and counts the others."""
        files = list(layout.by_file(cases).values())
        failing = [rows for rows in files if not all(rows)]
        shown = files
        if len(files) > _MOST_SHOWN:
            shown = sorted(failing, key=lambda rows: fmean(r.share for r in rows))[:_MOST_SHOWN]
        if shown:
            summary = layout.summary_rows([case for rows in shown for case in rows])
            _show_figures(list(summary), layout.SUMMARY_HEADERS)
        if shown is not files:
            if more := len(failing) - len(shown):
                _say(f"In {plural(more, 'more file')}, a case did not pass.")
            if passed := len(files) - len(failing):
                _say(f"In {plural(passed, 'other file' if shown else 'file')}, every case passed.")
            _say()

    def _explain(self, failure: Failure, indent: int) -> None:
        for line in layout.failure_lines(failure, self._show_tracebacks):
            _say(" " * indent + line)

    def _show_notes(self, notes: list[str]) -> None:
        for note in notes:
            _say(f"Note: {escape_controls(note)}", "yellow")

    def _show_transcript(self, heading: str, take: results.TakeResult) -> None:
        _say(escape_controls(heading), bold=True)
        for entry in take.transcript:
            for number, line in enumerate(entry.text.splitlines() or [""]):
                _say(f"  {'' if number else entry.role:12} {escape_controls(line)}")
        _say()

    def _show_audit(self, cases: list[CaseResult]) -> None:
        if not (table := audits.table(cases)):
            return
        for case in cases if self._show_transcripts else ():
            for one in case.audit:
                outcome = typer.style(one.shown_outcome.ljust(10), _COLOURS.get(one.shown_outcome))
                _say(f"  {outcome} {escape_controls(f'{one.name}  {audits.told(one)}')}")
            _say()
        _show_figures(table[1], table[0])
        for heading, names in audits.blind_spots(cases):
            _say(f"{heading}:", "yellow")
            listed = [*names[:_MOST_GROUPS], f"...and {len(names) - _MOST_GROUPS:,} more"]
            _say("".join(f"  {escape_controls(name)}\n" for name in listed[: len(names)]))

    def _show_sweep(self, case: CaseResult) -> None:
        _say(f"Sweep of {escape_controls(case.id)}", bold=True)
        for matrix in layout.matrices(case.sweep):
            rows = [
                [site, *(typer.style(outcome, _COLOURS.get(outcome)) for outcome in outcomes)]
                for site, outcomes in matrix.outcomes
            ]
            _show_table(rows, ["", *matrix.faults])
