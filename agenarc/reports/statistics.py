"""A run's score with its interval, overall and for each variant, tag and value of a column."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Self

from agenarc.reports.inference import pass_all, pass_any, score_interval
from agenarc.reports.results import CaseResult, ResultModel

MOST_VALUES = 50
"""A column with more values than this is not summed up."""
_LONGEST_LABEL = 60
"""A column with a longer value holds texts or data, which name no groups and may be cut short."""


class Estimate(ResultModel):
    """How well some cases did."""

    cases: int
    takes: int
    score: float
    """The mean over the cases of the share of their takes that passed."""
    interval: tuple[float, float]
    """The score's 95% interval, taken over the cases."""
    pass_k: list[float]
    """pass^1, pass^2 and so on, up to the fewest takes that a case has: all of k takes pass."""
    pass_at_k: list[float]
    """pass@1, pass@2 and so on: at least one of k takes passes."""
    scores: dict[str, float]
    """Each named score's mean, over the cases that have it."""

    @classmethod
    def of(cls, cases: Sequence[CaseResult], **more: object) -> Self:
        """Sums up at least one case. The variants of a case count as one in the interval."""
        tallies = Counter((case.passes, len(case.all_takes)) for case in cases)
        takes = sum(made * count for (_, made), count in tallies.items())
        ks = range(1, min(made for _, made in tallies) + 1)

        def mean_of(chance: Callable[[int, int, int], float], k: int) -> float:
            return sum(chance(*tally, k) * count for tally, count in tallies.items()) / len(cases)

        score = mean_of(pass_all, 1)
        alike = grouped(cases, lambda case: [case.address]).values()
        shares = [fmean([case.share for case in variants]) for variants in alike]
        scored = grouped(cases, lambda case: case.scores)
        return cls(
            cases=len(cases),
            takes=takes,
            score=score,
            interval=score_interval(score, shares, takes),
            pass_k=[mean_of(pass_all, k) for k in ks],
            pass_at_k=[mean_of(pass_any, k) for k in ks],
            scores={name: fmean(c.scores[name] for c in having) for name, having in scored.items()},
            **more,
        )


class Stats(Estimate):
    """How well a run's cases did, as a whole and in their parts."""

    flaky: list[str]
    """The ids of the cases of which some takes passed, and some did not."""
    by_tag: dict[str, Estimate]
    by_column: dict[str, dict[str, Estimate]]
    """By the column and then its value, for the columns that sort the rows into a few groups."""
    by_variant: dict[str, "Stats"]

    @classmethod
    def of_run(cls, cases: Sequence[CaseResult], splits_variants: bool = True) -> "Stats":
        """Sums up at least one case."""
        variants = by_variant(cases) if splits_variants else {}
        return cls.of(
            cases,
            flaky=[case.id for case in cases if case.is_flaky],
            by_tag=_estimates(grouped(cases, lambda case: case.tags)),
            by_column={name: _estimates(groups) for name, groups in _by_column(cases).items()},
            by_variant={name: cls.of_run(own, False) for name, own in variants.items()},
        )


def grouped(
    cases: Iterable[CaseResult], keys_of: Callable[[CaseResult], Iterable[str]]
) -> dict[str, list[CaseResult]]:
    """Lists the cases under each of their keys, in the order in which they come."""
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        for key in keys_of(case):
            groups.setdefault(key, []).append(case)
    return groups


def by_variant(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    """Lists the cases of each variant. One that has no variants is in none."""
    return grouped(cases, lambda case: [case.variant] if case.variant else [])


def _by_column(cases: Sequence[CaseResult]) -> dict[str, dict[str, list[CaseResult]]]:
    columns: dict[str, dict[str, list[CaseResult]]] = {}
    for case in cases:
        for name, value in case.row.items():
            columns.setdefault(name, {}).setdefault(value, []).append(case)
    return {
        name: groups
        for name, groups in columns.items()
        if 1 < len(groups) <= MOST_VALUES and max(map(len, groups)) <= _LONGEST_LABEL
        if any(case.address != group[0].address for group in groups.values() for case in group)
    }


def _estimates(groups: dict[str, list[CaseResult]]) -> dict[str, Estimate]:
    return {name: Estimate.of(groups[name]) for name in sorted(groups)}
