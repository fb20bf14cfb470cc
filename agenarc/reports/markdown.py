"""A report for a pull request. What a user or model wrote only ever stands in code."""

import re
from collections.abc import Iterable, Iterator, Sequence

from agenarc._base.text import escape_controls, shorten, some_of
from agenarc.reports import audits, figures, layout
from agenarc.reports.comparison import Comparison
from agenarc.reports.formats import Report
from agenarc.reports.patterns import patterns_in
from agenarc.reports.results import CheckResult, Failure
from agenarc.reports.suite import SuiteResult

MAX_CHARACTERS = 60_000  # GitHub refuses a comment of over 65,536
_MOST_LISTED = 30
_LONGEST_FAILURE = 3000
_BOLD = {"broken": "**broken**", "broke": "**broke**"}


class MarkdownReport(Report):
    def render(self, result: SuiteResult) -> str:
        return within_limit(_blocks(result), "The HTML report has it all.")


def within_limit(blocks: Iterable[str], where_the_rest_is: str) -> str:
    """Joins as many blocks as a comment on a pull request can hold."""
    text = ""
    for block in blocks:
        if len(text) + len(block) > MAX_CHARACTERS:
            return text + f"The rest is left out for length. {where_the_rest_is}\n"
        text += block + "\n\n"
    return text.rstrip("\n") + "\n"


def _blocks(run: SuiteResult) -> Iterator[str]:
    yield f"## AgenArc: {run.verdict}\n\n{layout.headline(run, quoted=code)}"
    yield from (f"Why: {code(reason)}" for reason in run.reasons[:_MOST_LISTED])
    shared = layout.SharedDrift(run.cases)
    for ids, diffs in shared.groups[:_MOST_LISTED]:
        names = some_of(list(map(code, ids)))
        lines = shorten("\n".join(map(str, diffs)), _LONGEST_FAILURE)
        yield f"### Drift in {len(ids):,} cases\n\n{fenced(lines)}\n\n{names}"
    if shared.groups:
        yield code(shared.advice)
    if run.baseline:
        yield from _comparison(run.baseline)
    yield from _statistics(run)
    if run.labs:
        labs = [(_cell(lab.id), layout.tally(lab.checks)) for lab in run.labs]
        yield _table(("Lab", "Checks"), labs)
    if run.cases:
        rows = sorted(layout.summary_rows(run.cases), key=lambda row: row[2] == "100%")
        yield _table(layout.SUMMARY_HEADERS, [(_cell(file), *counts) for file, *counts in rows])
    if audit := audits.table(run.cases):
        yield _table(*audit)
        for heading, listed in audits.blind_spots(run.cases):
            yield f"{heading}: {some_of(list(map(code, listed)), _MOST_LISTED)}"
    yield from (f"Note: {code(note)}" for note in layout.notes_of(run)[:_MOST_LISTED])
    yield from (_failure(check, rest) for check in run.checks if (rest := shared.rest_of(check)))
    for case in run.cases:
        for matrix in layout.matrices(case.sweep):
            outcomes = [[site, *(_BOLD.get(o, o) for o in row)] for site, row in matrix.outcomes]
            yield f"### Sweep of {code(case.id)}\n\n{_table(['', *matrix.faults], outcomes)}"


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield "Against the baseline: " + " ".join(figures.comparison_lines(comparison))
    changes = figures.changes(comparison)
    if rows := [(_cell(name), _BOLD.get(word, word), amount) for word, name, amount in changes]:
        yield _table(("Case", "Change", ""), rows)


def _statistics(run: SuiteResult) -> Iterator[str]:
    if not (stats := run.stats):
        return
    yield from layout.measures(run.cases, stats)
    yield from (code(str(pattern)) for pattern in patterns_in(run.cases))
    variants = figures.variant_table(run.cases, stats)
    reliability = None if variants else figures.reliability_table(stats)
    for headers, rows in filter(None, [variants, reliability, figures.group_table(stats)]):
        yield _table(map(_cell, headers), [[_cell(name), *rest] for name, *rest in rows])
    if stats.scores and not variants:
        means = [(_cell(name), f"{mean:.3g}") for name, mean in stats.scores.items()]
        yield _table(("Score", "Mean"), means)
    if flaky := layout.flaky_names(run.cases):
        yield f"{len(flaky):,} flaky: {some_of(list(map(code, flaky)), _MOST_LISTED)}"


def _failure(check: CheckResult, failures: list[Failure]) -> str:
    text = "\n".join(line for failure in failures for line in layout.failure_lines(failure))
    heading = f"### {check.verdict.title()}: {code(check.id)}"
    return f"{heading}\n\n{fenced(shorten(text, _LONGEST_FAILURE))}"


def fenced(text: str, language: str = "text") -> str:
    """Makes a block of code that nothing in the text can end."""
    fence = "``" + _ticks(text)
    return f"{fence}{language}\n{text}\n{fence}"


def _table(headers: Iterable[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [list(headers), ["---"] * len(rows[0]), *rows[:_MOST_LISTED]]
    more = f"\n\n...and {len(rows) - _MOST_LISTED:,} more." * (len(rows) > _MOST_LISTED)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + more


def _cell(text: str) -> str:
    # Backslashes are doubled first: before a pipe, one of the text's own would undo its escape.
    return re.sub(r"(\\*)\|", r"\1\1\\|", code(text))


def code(text: str) -> str:
    text = escape_controls(text)
    return f"{_ticks(text)} {text} {_ticks(text)}" if "`" in text else f"`{text}`"


def _ticks(text: str) -> str:
    """Gives more backticks than the text holds in a row."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
