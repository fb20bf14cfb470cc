"""What a sample of cases says of an agent: intervals, pass^k, and whether a difference is real."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from operator import add
from statistics import NormalDist, fmean
from typing import NamedTuple

REAL_BELOW = 0.04
"""The p below which a difference is real. At 0.05, chance would often take false alarms past 5%."""
_OUTSIDE = 0.05
_MOST_EXACT_WORK = 2_000_000


class Difference(NamedTuple):
    """The mean of paired differences, its 95% interval, and the two-sided p of there being none."""

    mean: float
    low: float
    high: float
    p: float


def pass_all(passes: int, takes: int, k: int) -> float:
    """Gives pass^k: the chance that k takes, drawn from these, all pass."""
    return math.comb(passes, k) / math.comb(takes, k)


def pass_any(passes: int, takes: int, k: int) -> float:
    """Gives pass@k: the chance that at least one of k takes passes."""
    return 1 - pass_all(takes - passes, takes, k)


def score_interval(score: float, shares: Sequence[float], takes: int) -> tuple[float, float]:
    """Gives a score's 95% interval, from each case's share of passing takes.

    It is Clopper and Pearson's, at the number of independent takes that would vary as much as
    these cases do (Korn and Graubard, 1998). With one take a case, that is the number of cases.
    """
    # A small sample may lack the cases that always fail or always pass, so one of each is added.
    padded = [*shares, 0.0, 1.0]
    mean = fmean(padded)
    variance = fmean([(share - mean) ** 2 for share in padded])
    size = min(len(shares) * mean * (1 - mean) / variance, takes)
    passes, fails = score * size, (1 - score) * size
    low = _beta_quantile(_OUTSIDE / 2, passes, fails + 1) if score > 0 else 0.0
    high = 1 - _beta_quantile(_OUTSIDE / 2, fails, passes + 1) if score < 1 else 1.0
    return low, high


def paired_difference(differences: Sequence[Fraction]) -> Difference:
    """Judges each case's new share less its old one. For single takes, p is McNemar's exact one."""
    count, ratios = len(differences), [one.as_integer_ratio() for one in differences]
    scale = math.lcm(*{below for _, below in ratios})
    moved = [above * (scale // below) for above, below in ratios if above]  # in whole numbers
    total, squares = sum(moved) / scale, sum(one * one for one in moved) / scale**2
    # One typical move each way is added (Bonett and Price, 2012), so that few moves stay unsure.
    padded, typical_square = count + 2, squares / len(moved) if moved else 1.0
    error = math.sqrt(squares + 2 * typical_square - total * total / padded) / padded
    margin = _students_t(count + 1) * error * math.sqrt(padded / (count + 1))
    mean, p = total / count, _sign_flip_p(moved)
    low, high = min(total / padded - margin, mean), max(total / padded + margin, mean)
    # The test is exact and the interval is not, so the test says on which side of zero it lies.
    if p >= REAL_BELOW:
        low, high = min(low, 0), max(high, 0)
    elif mean > 0:
        low = max(low, 0)
    else:
        high = min(high, 0)
    return Difference(mean, max(low, -1), min(high, 1), p)


def _sign_flip_p(moves: Sequence[int]) -> float:
    """Gives the chance of a sum as far from zero, if each move could as well go the other way."""
    if not moves:
        return 1.0
    unit = math.gcd(*moves)
    steps = [move // unit for move in moves]
    sizes = list(map(abs, steps))
    lesser_side = (sum(sizes) - abs(sum(steps))) // 2
    if len(sizes) * lesser_side > _MOST_EXACT_WORK:
        spread = math.sqrt(sum(size * size for size in sizes))
        return min(2 * NormalDist().cdf((1 - abs(sum(steps))) / spread), 1.0)
    ways = [1] + [0] * lesser_side  # to reach each sum of the moves that go the lesser way
    ones = sizes.count(1)
    for taken in range(min(ones, lesser_side)):
        ways[taken + 1] = ways[taken] * (ones - taken) // (taken + 1)
    for size in sizes:
        if size > 1:
            ways[size:] = map(add, ways[size:], ways[:-size])
    return min(2 * sum(ways) / (1 << len(sizes)), 1.0)


def _students_t(degrees: int) -> float:
    """Gives the t within which 95% lie."""
    beyond = _beta_quantile(_OUTSIDE, degrees / 2, 0.5)
    return math.sqrt(degrees * (1 - beyond) / beyond)


@lru_cache(maxsize=1024)
def _beta_quantile(chance: float, a: float, b: float) -> float:
    if b == 1:  # as when every case passes, for which the series is slowest
        return float(chance ** (1 / a))
    low, high = 0.0, 1.0
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if _beta_cdf(middle, a, b) < chance else (low, middle)
    return (low + high) / 2


def _beta_cdf(x: float, a: float, b: float) -> float:
    """Sums the hypergeometric series of the incomplete beta function, from its nearer end."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    term = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    total, n = 0.0, 0
    while term > total * 1e-14:
        total += term
        term *= x * (a + b + n) / (a + 1 + n)
        n += 1
    return total
