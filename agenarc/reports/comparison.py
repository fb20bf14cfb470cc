"""Pairs the cases of two runs, and says whether the newer is better, worse or neither for sure."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from statistics import fmean, mean
from typing import Literal, NamedTuple, Self

from agenarc.reports.inference import REAL_BELOW, paired_difference
from agenarc.reports.results import CaseResult, CheckResult, Ending, ResultModel

_RED = ("failed", "error")


class _Pair(NamedTuple):
    old: CaseResult
    new: CaseResult

    @property
    def shares(self) -> tuple[Fraction, Fraction]:
        return _share(self.old, self.new), _share(self.new, self.old)


class Comparison(ResultModel):
    """What has changed since an earlier run. Each pair of values is the old one and the new.

    Tokens, cost and time are those of a case's average take, so runs may differ in their takes.
    """

    verdict: Literal["better", "worse", "cannot tell"] = "cannot tell"
    cases: int = 0
    """How many cases both runs have. Only they are compared."""
    score: tuple[float, float] | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    """The difference's 95% interval."""
    p: float | None = None
    """How often the same agent would give a difference at least this large, either way."""
    moved: dict[str, tuple[float, float]] = {}
    """The share of takes that pass, for each case in which it has changed. The worst is first."""
    broke: list[str]
    fixed: list[str]
    new: list[str]
    gone: list[str]
    unlike: list[str] = []
    """The cases that failed a trial, such as the sweep, which the other run did not ask for.
    They are compared by their plain replays."""
    uneven: list[str] = []
    """The cases with more takes in one run. Only as many as the other has are compared."""
    unfinished: list[str] = []
    """The cases that crashed, left their tape or could not be checked, in either run."""
    newly_unfinished: list[str] = []
    """Those of them that had finished in the old run. No verdict makes up for one."""
    tokens: dict[str, tuple[int, int]] = {}
    """For each case that both runs know it of."""
    cost: tuple[float, float] | None = None
    """That of all the cases, if both runs know it of each."""
    recorded_seconds: tuple[float, float] | None = None
    scores: dict[str, tuple[float, float]] = {}
    """Each named score's mean, over the cases that have it in both runs."""

    @classmethod
    def of(cls, earlier: Sequence[CheckResult], now: Sequence[CheckResult]) -> Self:
        """Pairs checks by their ids, or by their addresses if each run is of one variant."""
        is_across = all(len(_variants_in(run)) <= 1 for run in (earlier, now))

        def key(check: CheckResult) -> str:
            return check.address if is_across and isinstance(check, CaseResult) else check.id

        before, after = ({key(check): check for check in run} for run in (earlier, now))
        both = [(before[name], check) for name, check in after.items() if name in before]
        verdicts = [(new.id, _verdict(old, new), _verdict(new, old)) for old, new in both]
        comparison = cls(
            broke=[name for name, old, new in verdicts if old == "passed" and new in _RED],
            fixed=[name for name, old, new in verdicts if old in _RED and new == "passed"],
            new=[check.id for name, check in after.items() if name not in before],
            gone=[check.id for name, check in before.items() if name not in after],
            unlike=[new.id for old, new in both if _is_unlike(old, new) or _is_unlike(new, old)],
        )
        pairs = [
            _Pair(old, new)
            for old, new in both
            if isinstance(old, CaseResult) and isinstance(new, CaseResult)
        ]
        if pairs:
            comparison._judge(pairs)
            comparison._add_up(pairs)
        return comparison

    @property
    def token_changes(self) -> list[tuple[str, int, int]]:
        """Each case whose tokens changed, with the count before and after. The largest is first."""
        changed = [(name, old, new) for name, (old, new) in self.tokens.items() if old != new]
        return sorted(changed, key=lambda change: -abs(change[2] - change[1]))

    def _judge(self, pairs: list[_Pair]) -> None:
        shares = [pair.shares for pair in pairs]
        by_case: dict[str, list[Fraction]] = {}  # a case's variants do not move independently
        for pair, (old, new) in zip(pairs, shares, strict=True):
            by_case.setdefault(pair.new.address, []).append(new - old)
        found = paired_difference([mean(m) if len(m) > 1 else m[0] for m in by_case.values()])
        if found.p < REAL_BELOW:
            self.verdict = "better" if found.mean > 0 else "worse"
        self.cases = len(pairs)
        self.score = fmean(old for old, _ in shares), fmean(new for _, new in shares)
        self.difference, self.interval, self.p = found.mean, (found.low, found.high), found.p
        moved = [
            (pair.new.id, (float(old), float(new)))
            for pair, (old, new) in zip(pairs, shares, strict=True)
            if old != new
        ]
        self.moved = dict(sorted(moved, key=lambda entry: entry[1][1] - entry[1][0]))
        self.uneven = [new.id for old, new in pairs if len(old.all_takes) != len(new.all_takes)]
        self.unfinished = [pair.new.id for pair in pairs if any(map(_is_unfinished, pair))]
        self.newly_unfinished = [
            new.id for old, new in pairs if _is_unfinished(new) and not _is_unfinished(old)
        ]

    def _add_up(self, pairs: list[_Pair]) -> None:
        for pair in pairs:
            if tokens := _totals([pair], lambda case: case.tokens):
                self.tokens[pair.new.id] = round(tokens[0]), round(tokens[1])
        self.cost = _totals(pairs, lambda case: case.cost)
        self.recorded_seconds = _totals(pairs, lambda case: case.recorded_seconds)
        named: dict[str, list[tuple[float, float]]] = {}
        for old, new in pairs:
            for name in filter(old.scores.__contains__, new.scores):
                named.setdefault(name, []).append((old.scores[name], new.scores[name]))
        for name, values in named.items():
            self.scores[name] = fmean(old for old, _ in values), fmean(new for _, new in values)


def _variants_in(run: Sequence[CheckResult]) -> set[str]:
    return {check.variant for check in run if isinstance(check, CaseResult) and check.variant}


def _is_unlike(check: CheckResult, other: CheckResult) -> bool:
    """Whether it failed only a trial that was not asked of the other."""
    if isinstance(check, CaseResult) and isinstance(other, CaseResult):
        return check.failed_trial is not None and check.failed_trial not in other.trials
    return False


def _verdict(check: CheckResult, other: CheckResult) -> str:
    return "passed" if _is_unlike(check, other) else check.verdict


def _share(case: CaseResult, other: CaseResult) -> Fraction:
    """Counts as many takes as both have: the test is exact only if the sides could be swapped."""
    takes = case.all_takes[: len(other.all_takes)]
    if not case.failed_trial or (case.takes and _is_unlike(case, other)):
        return Fraction(sum(map(bool, takes)), len(takes))
    return Fraction(_is_unlike(case, other))


def _is_unfinished(case: CaseResult) -> bool:
    return any(take.ending not in (Ending.FINISHED, Ending.STALE_TAPE) for take in case.all_takes)


def _totals(
    pairs: list[_Pair], amount_of: Callable[[CaseResult], float | None]
) -> tuple[float, float] | None:
    totals = [0.0, 0.0]
    for pair in pairs:
        for side, case in enumerate(pair):
            if (amount := amount_of(case)) is None:
                return None
            totals[side] += amount / len(case.all_takes)
    return totals[0], totals[1]
