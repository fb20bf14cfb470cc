"""How often `lab compare` raises a false alarm, and how often the intervals cover the truth.

python -m benchmarks.intervals
"""

import random
from collections.abc import Callable
from fractions import Fraction
from statistics import fmean

from agenarc.reports.inference import REAL_BELOW, paired_difference, score_interval

# Each has its true score, and draws one case's chance of passing.
POPULATIONS: list[tuple[float, Callable[[random.Random], float]]] = [
    (0.5, lambda rng: 0.5),
    (0.95, lambda rng: 0.95),
    (0.4, lambda rng: rng.betavariate(0.4, 0.6)),
    (0.882, lambda rng: 0.98 * (rng.random() < 0.9)),
]
WEAKER = 0.8


def simulate(cases: int, takes: int, rounds: int) -> tuple[float, float, float]:
    """Gives the share of false alarms, and how often each of the two intervals covers."""
    rng = random.Random(1)
    moves = {change: Fraction(change, takes) for change in range(-takes, takes + 1)}

    def passes(chances: list[float], skill: float = 1) -> list[int]:
        return [sum([rng.random() < p * skill for _ in range(takes)]) for p in chances]

    outcomes = []
    for truth, draw in POPULATIONS * rounds:
        chances = [draw(rng) for _ in range(cases)]
        first = passes(chances)
        shares = [count / takes for count in first]
        low, high = score_interval(fmean(shares), shares, cases * takes)
        same, weaker = (
            paired_difference([moves[new - old] for old, new in zip(first, run, strict=True)])
            for run in (passes(chances), passes(chances, WEAKER))
        )
        loss = (WEAKER - 1) * truth
        outcomes.append(
            (same.p < REAL_BELOW, low <= truth <= high, weaker.low <= loss <= weaker.high)
        )
    alarms, covers_score, covers_difference = map(fmean, zip(*outcomes, strict=True))
    return alarms, covers_score, covers_difference


if __name__ == "__main__":
    print("Cases  Takes  False alarms  Covers the score  Covers the difference")
    for cases in (20, 50, 100, 500):
        for takes in (1, 4, 10):
            shares = simulate(cases, takes, rounds=500)
            print("{:5}  {:5}  {:12.1%}  {:16.1%}  {:21.1%}".format(cases, takes, *shares))
