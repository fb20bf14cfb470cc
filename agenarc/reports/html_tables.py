"""The page's tables of scores, and the links from them to the results."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from agenarc.reports import layout
from agenarc.reports.comparison import Comparison
from agenarc.reports.figures import (
    FigureTable,
    changes,
    dollars,
    duration,
    interval,
    percent,
    reliability_table,
    total,
    variant_table,
)
from agenarc.reports.patterns import Pattern
from agenarc.reports.results import CaseResult
from agenarc.reports.statistics import Estimate, Stats

_HEADERS = ("Cases", "Score", "95% interval")


class ScoreRow(NamedTuple):
    """One group of cases. Its cells begin with those of `_HEADERS`."""

    name: str
    link: str
    estimate: Estimate
    cells: list[str]


class ScoreTable(NamedTuple):
    """The scores of the groups into which one thing, such as a column, sorts the cases."""

    subject: str
    headers: list[str]
    rows: list[ScoreRow]
    is_open: bool = True
    is_column: bool = False


def link(**filters: object) -> str:
    """Gives the address of the results that these filters leave."""
    given = {name: value for name, value in filters.items() if value is not None}
    return "#" + urlencode(given, errors="backslashreplace")


def link_to_pattern(pattern: Pattern) -> str:
    trait = pattern.traits[0]
    value = trait.value if trait.kind == "column" else None
    return link(**{trait.kind: trait.name}, value=value, variant=pattern.variant)


def amounts(cases: Sequence[CaseResult]) -> dict[str, str]:
    """Adds up what the cases used, under the name of each amount."""
    return {
        "Calls": total(case.calls for case in cases),
        "Tokens": total(case.tokens for case in cases),
        "Cost": total((case.cost for case in cases), dollars),
        "Recorded time": total((case.recorded_seconds for case in cases), duration),
    }


def changes_by_word(comparison: Comparison) -> dict[str, dict[str, str]]:
    """Sorts what lies behind a comparison by the word for it, such as "broke", and then by id."""
    found = defaultdict[str, dict[str, str]](dict)
    for word, name, amount in changes(comparison):
        found[word][name] = amount.replace("->", "→")
    return found


def reliability(stats: Stats) -> Iterator[tuple[str, FigureTable]]:
    """Gives pass^k and pass@k for all the cases, and for each variant."""
    variants = stats.by_variant if len(stats.by_variant) > 1 else {}
    for name, own in [("All cases", stats), *variants.items()]:
        if table := reliability_table(own):
            yield name, table


def score_tables(
    cases: list[CaseResult], stats: Stats, patterns: Sequence[Pattern]
) -> Iterator[ScoreTable]:
    """Gives a table for the variants, the files, the tags and each column that has a few values."""
    if table := variant_table(cases, stats):
        rows = [ScoreRow(n, link(variant=n), stats.by_variant[n], own) for n, *own in table.rows]
        yield ScoreTable("variant", table.headers[1:], rows)
    if len(files := layout.by_file(cases)) > 1:
        scores = {name: Estimate.of(own) for name, own in files.items()}
        headers, rows = _table(scores, {}, "file")
        for row in rows:
            row.cells.extend(amounts(files[row.name]).values())
        yield ScoreTable("file", [*headers, *amounts([])], rows, is_open=len(files) < len(cases))
    variants = stats.by_variant if len(stats.by_variant) > 1 else {}
    if stats.by_tag:
        parts = {name: own.by_tag for name, own in variants.items()}
        yield ScoreTable("tag", *_table(stats.by_tag, parts, "tag"))
    telling = {trait.name for one in patterns for trait in one.traits if trait.kind == "column"}
    for column, values in stats.by_column.items():
        parts = {name: own.by_column.get(column, {}) for name, own in variants.items()}
        headers, rows = _table(values, parts, "value", column=column)
        yield ScoreTable(column, headers, rows, is_open=column in telling, is_column=True)


def _table(
    groups: Mapping[str, Estimate],
    variants: Mapping[str, Mapping[str, Estimate]],
    key: str,
    **filters: str,
) -> tuple[list[str], list[ScoreRow]]:
    """Gives the headers, and the rows with the lowest score first."""
    k = min(len(found.pass_k) for found in groups.values())
    named = list(dict.fromkeys(name for found in groups.values() for name in found.scores))
    rows = []
    for name, found in sorted(groups.items(), key=lambda group: group[1].score):
        cells = [f"{found.cases:,}", percent(found.score), interval(found)]
        cells += [f"{found.pass_k[k - 1]:.3f}", f"{found.pass_at_k[k - 1]:.3f}"] * (k > 1)
        cells += (f"{found.scores[s]:.3g}" if s in found.scores else "-" for s in named)
        cells += (percent(own[name].score) if name in own else "-" for own in variants.values())
        rows.append(ScoreRow(name, link(**filters, **{key: name}), found, cells))
    return [*_HEADERS, *[f"pass^{k}", f"pass@{k}"] * (k > 1), *named, *variants], rows
