"""Scores, amounts and comparisons in words, the same in every report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from agenarc._base.text import plural
from agenarc.reports.comparison import Comparison
from agenarc.reports.results import CaseResult
from agenarc.reports.statistics import Estimate, Stats, by_variant

_MOST_KS = 8


class FigureTable(NamedTuple):
    """Rows of text. Only a row's first cell, and the headers, may hold what a user wrote."""

    headers: list[str]
    rows: list[list[str]]


def percent(rate: float) -> str:
    """Formats a rate rounded down, so that 100% means all."""
    return f"{int(rate * 1000 + 1e-9) / 10:g}%"


def dollars(cost: float) -> str:
    """Formats a cost, with enough digits for a fraction of a cent."""
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.{4 if cost >= 0.001 else 6}f}"


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s"


def total(amounts: Iterable[float | None], shown: Callable[[float], str] = "{:,}".format) -> str:
    """Adds up amounts, of which None is unknown: `12`, `at least 12` or `unknown`."""
    listed = list(amounts)
    known = sum(filter(None, listed))
    if None not in listed:
        return shown(known)
    return f"at least {shown(known)}" if known else "unknown"


def interval(estimate: Estimate) -> str:
    return "{:.1%} to {:.1%}".format(*estimate.interval)


def reliability_table(stats: Estimate) -> FigureTable | None:
    """Gives pass^k and pass@k, if every case has several takes. The last k is always shown."""
    if (most := len(stats.pass_k)) < 2:
        return None
    ks = sorted({*range(1, min(most, _MOST_KS)), most})
    series = {"pass^k (all pass)": stats.pass_k, "pass@k (any passes)": stats.pass_at_k}
    rows = [[name, *(f"{values[k - 1]:.3f}" for k in ks)] for name, values in series.items()]
    return FigureTable(["Takes", *(f"k={k}" for k in ks)], rows)


def variant_table(cases: Sequence[CaseResult], stats: Stats) -> FigureTable | None:
    """Sets the variants side by side, and holds each against the first."""
    if len(variants := by_variant(cases)) < 2:
        return None
    (first, baseline), *_ = variants.items()
    most = min(len(own.pass_k) for own in stats.by_variant.values())
    headers = ["Variant", "Cases", "Score", "95% interval", *[f"pass^{most}"] * (most > 1)]
    rows = []
    for name, own in variants.items():
        found = stats.by_variant[name]
        rows.append([name, *_cells(found), *[f"{found.pass_k[most - 1]:.3f}"] * (most > 1)])
        rows[-1] += (f"{found.scores[s]:.3g}" if s in found.scores else "-" for s in stats.scores)
        rows[-1] += _amounts_per_take(own)
        against = Comparison.of(baseline, own)
        is_paired = name != first and against.difference is not None
        rows[-1].append(f"{against.verdict} ({_points(against.difference)})" if is_paired else "-")
    return FigureTable(
        [*headers, *stats.scores, "Tokens", "Cost", "Time", f"Against {first}"], rows
    )


def group_table(stats: Stats) -> FigureTable | None:
    """Gives the score of each tag, and of each value of a column. The lowest comes first."""
    groups = {f"tag {tag}": found for tag, found in stats.by_tag.items()}
    for column, values in stats.by_column.items():
        groups |= {f"{column} = {value}": found for value, found in values.items()}
    if all(found.score == stats.score for found in groups.values()):
        return None
    surest_low_first = sorted(groups.items(), key=lambda group: group[1].interval[1])
    rows = [[name, *_cells(found)] for name, found in surest_low_first]
    return FigureTable(["Group", "Cases", "Score", "95% interval"], rows)


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """Sums up a comparison in a few sentences, the verdict first. They hold no user's text."""
    if comparison.score and comparison.interval and comparison.p is not None:
        (old, new), (low, high) = comparison.score, comparison.interval
        p = f"p = {comparison.p:.2g}" if comparison.p >= 0.001 else "p < 0.001"
        yield (
            f"{comparison.verdict}. Score {percent(old)} -> {percent(new)} over "
            f"{plural(comparison.cases, 'case')}: {_points(comparison.difference)} "
            f"(95% interval {low * 100:+.1f} to {high * 100:+.1f}, {p})."
        )
    counts = comparison.broke, comparison.fixed, comparison.new, comparison.gone
    tokens = [sum(pair[side] for pair in comparison.tokens.values()) for side in (0, 1)]
    yield (
        "{} broke, {} fixed, {} new, {} not run. ".format(*map(len, counts))
        + f"Tokens of the cases in both: {_change(tokens if comparison.tokens else None)}."
    )
    if comparison.cases:
        cost, time = (
            _change(comparison.cost, dollars),
            _change(comparison.recorded_seconds, duration),
        )
        yield f"Cost: {cost}. Recorded time: {time}."
    if count := len(comparison.unlike):
        yield (
            f"{plural(count, 'case')} failed a sweep or another trial that only one run had. "
            "Only their plain replays are compared."
        )
    if count := len(comparison.uneven):
        yield f"In {plural(count, 'case')}, only as many takes as both runs have are compared."
    if count := len(comparison.unfinished):
        yield (
            f"In one of the runs, {plural(count, 'case')} crashed, left the tape or could not be "
            "checked. That counts as failing, but says nothing of the model."
        )
    if names := comparison.newly_unfinished:
        yield f"{plural(len(names), 'case')} did so only in the new run."


def changes(comparison: Comparison) -> Iterator[tuple[str, str, str]]:
    """Lists what lies behind a comparison: a word for the change, the id or name, and how much."""
    words = dict.fromkeys(comparison.broke, "broke") | dict.fromkeys(comparison.fixed, "fixed")
    for name, (old, new) in comparison.moved.items():
        amount = f"{percent(old)} -> {percent(new)} of takes" * (abs(new - old) < 1)
        yield words.pop(name, "fell" if new < old else "rose"), name, amount
    yield from ((word, name, "") for name, word in words.items())
    for name, (old, new) in comparison.scores.items():
        yield "score", name, f"{old:.3g} -> {new:.3g}"
    for name, old, new in comparison.token_changes:
        yield "tokens", name, f"{old:,} -> {new:,}"


def _cells(found: Estimate) -> list[str]:
    return [f"{found.cases:,}", percent(found.score), interval(found)]


def _amounts_per_take(cases: Sequence[CaseResult]) -> list[str]:
    """Gives the tokens, cost and time of one take of each case, so that variants are alike."""
    forms = {"tokens": "{:,.0f}".format, "cost": dollars, "recorded_seconds": duration}
    return [
        total((getattr(c, name) and getattr(c, name) / len(c.all_takes) for c in cases), shown)
        for name, shown in forms.items()
    ]


def _points(difference: float | None) -> str:
    return f"{(difference or 0) * 100:+.1f} points"


def _change(pair: Sequence[float] | None, shown: Callable[[float], str] = "{:,}".format) -> str:
    if pair is None:
        return "unknown"
    old, new = pair
    share = f" ({(new - old) / old:+.1%})" if old and shown(old) != shown(new) else ""
    return f"{shown(old)} -> {shown(new)}{share}"
