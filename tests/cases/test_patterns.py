"""What failing cases have in common."""

import random

from agenarc.reports import CaseResult
from agenarc.reports.patterns import patterns_in


def case(number, fails, file="quiz", variant=None, tags=(), **row):
    name = f"{file}.case.yaml::{number}" + f"[{variant}]" * bool(variant)
    verdict = "failed" if fails else "passed"
    fields = {"variant": variant, "tags": tags, "row": {"id": str(number), **row}}
    return CaseResult(id=name, title=name, verdict=verdict, evidence="", **fields)


def told(cases):
    return list(map(str, patterns_in(list(cases))))


def test_the_value_behind_the_failures_is_named_and_one_that_travels_with_it_is_not():
    cases = (
        case(n, n < 30, locale="pt-BR" if n < 30 else "en", region="south" if n < 90 else "north")
        for n in range(2000)
    )
    assert told(cases) == ["All 30 rows with locale = pt-BR fail, against none of the other 1,970."]


def test_values_that_cannot_be_told_apart_are_all_named():
    def row(n):
        return {"locale": "pt" if n < 30 else "en", "money": "BRL" if n < 30 else "USD"}

    cases = (case(n, n < 33, said="no" if n < 33 else "yes", **row(n)) for n in range(200))
    assert told(cases) == [
        "All 33 rows with said = no fail, against none of the other 167.",
        "All 30 rows with locale = pt (and money = BRL) fail, against 3 of the other 170.",
    ]


def test_a_second_pattern_is_found_and_each_variant_stands_alone():
    cases = [
        case(n, name == "small" and (n < 18 or n >= 90), variant=name, **traits)
        for name in ("small", "large")
        for n in range(100)
        for traits in [{"tags": ["billing"] * (n < 20), "note": "" if n >= 90 else "a"}]
    ]
    assert told(cases) == [
        "18 of the 20 cases with the tag billing fail in the variant small, "
        "against 10 of the other 80.",
        "All 10 rows with no note fail in the variant small, against 18 of the other 90.",
    ]


def test_a_broken_file_is_not_blamed_on_its_rows():
    broken = [case(n, True, "broken", city="AB"[n % 2]) for n in range(40)]
    assert told(broken + [case(n, False, city="CD"[n % 2]) for n in range(40)]) == []


def test_failures_at_random_make_no_pattern():
    dice, alarms = random.Random(1), 0
    sizes = {"a": 2, "b": 3, "c": 5, "d": 12, "e": 40}
    cases = [
        case(n, False, **{name: str(dice.randrange(size)) for name, size in sizes.items()})
        for n in range(120)
    ]
    for run in range(400):
        for one in cases:
            one.verdict = "failed" if dice.random() < (0.03, 0.2, 0.5, 0.9)[run % 4] else "passed"
        alarms += bool(patterns_in(cases))
    assert alarms <= 4
    assert told(case(n, n < 2, kind="ab"[n < 2]) for n in range(6)) == []
