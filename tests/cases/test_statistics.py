"""Intervals and comparisons, against scipy and in simulation."""

import random
from fractions import Fraction
from itertools import combinations
from statistics import fmean

import pytest
from scipy import stats

from agenarc.reports import CaseResult, Comparison, Stats, TakeResult
from agenarc.reports.inference import paired_difference, score_interval
from benchmarks.intervals import simulate


def case(name, *passes, **fields):
    def judged(has_passed):
        verdict = "passed" if has_passed else "failed"
        return {"id": str(name), "title": str(name), "verdict": verdict, "evidence": ""}

    takes = [TakeResult(**judged(one)) for one in passes] if len(passes) > 1 else []
    return CaseResult(**judged(all(passes)), takes=takes, **fields)


def run_of(passes, takes=4):
    return [case(n, *(k < count for k in range(takes))) for n, count in enumerate(passes)]


SPREAD = [0] * 14 + [1] * 12 + [2] * 10 + [3] * 4 + [4] * 10


def test_pass_k_and_pass_at_k_are_the_means_over_every_choice_of_takes():
    cases = run_of(SPREAD)
    found = Stats.of_run(cases)
    for k in range(1, 5):
        draws = [draw for one in cases for draw in combinations(one.takes, k)]
        assert found.pass_k[k - 1] == pytest.approx(fmean(map(all, draws)))
        assert found.pass_at_k[k - 1] == pytest.approx(fmean(map(any, draws)))
    assert (found.cases, found.takes, found.score, len(found.flaky)) == (50, 200, 0.42, 26)


def test_the_interval_is_over_cases_and_not_takes():
    shares = [count / 4 for count in SPREAD]
    by_cases = stats.ttest_1samp(shares, 0).confidence_interval()
    assert Stats.of_run(run_of(SPREAD)).interval == pytest.approx(by_cases, abs=0.01)
    same_takes = Stats.of_run(run_of([4] * 30 + [0] * 20)).interval
    assert same_takes == pytest.approx(Stats.of_run(run_of([1] * 30 + [0] * 20, 1)).interval)


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (0, 20), (7, 20), (20, 20), (9870, 10_000)])
def test_with_one_take_the_interval_is_the_exact_binomial_one(passed, cases):
    found = score_interval(passed / cases, [1] * passed + [0] * (cases - passed), cases)
    assert found == pytest.approx(stats.binomtest(passed, cases).proportion_ci(), abs=1e-8)


@pytest.mark.parametrize(("up", "down"), [(0, 5), (0, 6), (9, 10), (40, 61), (2900, 3060)])
def test_with_one_take_the_test_is_mcnemars(up, down):
    found = paired_difference([Fraction(1)] * up + [Fraction(-1)] * down + [Fraction(0)] * 30)
    assert found.p == pytest.approx(stats.binomtest(up, up + down).pvalue, rel=1e-3)
    assert (found.low <= 0 <= found.high) == (found.p >= 0.04)


def test_with_several_takes_it_is_the_permutation_test():
    rng = random.Random(0)
    for _ in range(5):
        moves = [Fraction(rng.randint(-2, 3), rng.choice([3, 4])) for _ in range(10)]
        exact = stats.permutation_test([list(map(float, moves))], sum, permutation_type="samples")
        assert paired_difference(moves).p == pytest.approx(exact.pvalue)


def test_in_many_cases_the_interval_of_a_difference_is_students():
    moves = [Fraction(n % 7 - 2, 4) for n in range(300)]
    found, students = paired_difference(moves), stats.ttest_1samp(list(map(float, moves)), 0)
    assert (found.low, found.high) == pytest.approx(students.confidence_interval(), abs=0.003)


@pytest.mark.parametrize(("cases", "takes"), [(20, 1), (20, 4), (100, 3), (500, 1)])
def test_in_simulation_alarms_are_rare_and_intervals_cover(cases, takes):
    false_alarms, covers_score, covers_difference = simulate(cases, takes, rounds=250)
    assert false_alarms <= 0.05
    assert min(covers_score, covers_difference) >= 0.93


@pytest.mark.parametrize("first", [14, 26, 40])
def test_ten_cases_that_stop_passing_are_worse_however_seldom_they_passed(first):
    before = run_of(SPREAD)
    after = run_of([0 if first <= n < first + 10 else count for n, count in enumerate(SPREAD)])
    found = Comparison.of(before, after)
    assert (found.verdict, len(found.moved)) == ("worse", 10)
    assert found.interval[0] < found.difference < found.interval[1] < 0
    assert Comparison.of(after, before).verdict == "better"


def test_more_takes_of_the_same_agent_are_not_worse():
    once = [case(n, True) for n in range(20)]
    often = [case(n, *[True] * 9, n % 2) for n in range(20)]
    found = Comparison.of(once, often)
    assert (found.verdict, len(found.uneven)) == ("cannot tell", 20)


def test_the_variants_of_a_case_are_not_further_cases():
    def run(passes):
        return [case(f"{n}[{v}]", passes, variant=v) for n in range(4) for v in "abc"]

    assert Comparison.of(run(True), run(False)).verdict == "cannot tell"
    found = Stats.of_run(run(True))
    assert found.interval == found.by_variant["a"].interval


def test_scores_by_tag_and_by_column():
    rows = [("en", True), ("en", True), ("pt", False), ("pt", True)]
    cases = [
        case(n, ok, row={"id": str(n), "locale": locale}, tags=["all", *["odd"] * (n % 2)])
        for n, (locale, ok) in enumerate(rows)
    ]
    for one in cases:
        one.row["question"] = one.row["locale"] * 40
    found = Stats.of_run(cases)
    assert {tag: one.score for tag, one in found.by_tag.items()} == {"all": 0.75, "odd": 1}
    assert list(found.by_column) == ["locale"]
    assert {k: one.score for k, one in found.by_column["locale"].items()} == {"en": 1, "pt": 0.5}
