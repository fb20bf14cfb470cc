"""A matcher and its negation never both hold, and neither holds on what cannot be seen."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agenarc.cases import ExpectationFailed, assert_matches

WORDS = st.sampled_from(["tea", "teapot", "7", "7.0", "true", "a\nb"])
SCALARS = WORDS | st.sampled_from([0, 7, 17, 2.5, True, False])
KEYS = st.sampled_from(["a", "b", "tea"])
DATA = st.recursive(
    SCALARS | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
ANY_MATCHER = st.recursive(
    SCALARS
    | st.fixed_dictionaries({"equals": DATA})
    | st.dictionaries(st.sampled_from(["contains", "matches"]), WORDS, min_size=1)
    | st.dictionaries(st.sampled_from(["min", "max"]), st.integers(0, 9), min_size=1)
    | st.just({"schema": {"type": "object"}}),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.fixed_dictionaries({"not": inner})
        | st.fixed_dictionaries({"contains": st.fixed_dictionaries({"a": inner})})
        | st.fixed_dictionaries({"contains": st.lists(WORDS, min_size=1, max_size=2)})
        | st.dictionaries(KEYS | st.sampled_from(["[0]", "[*].a", "a.b"]), inner, min_size=1)
    ),
    max_leaves=4,
)
quickly = settings(max_examples=120, deadline=None, derandomize=True, database=None)


@st.composite
def matchers_for(draw, value, depth=0):
    """Draws a matcher that asks only what can be asked of this value, and is never widened."""
    options = [st.just({"equals": value}), st.just({"equals": [[]]})]
    if value is not None:
        options.append(st.just({"schema": {"type": "object"}}))
        options.append(st.fixed_dictionaries({"matches": WORDS}))
    if isinstance(value, str | dict):
        options.append(st.fixed_dictionaries({"contains": st.sampled_from(["tea", "pot", "pie"])}))
    if type(value) in (int, float):
        options.append(st.fixed_dictionaries({"min": st.integers(0, 9), "max": st.integers(0, 20)}))
    if isinstance(value, dict) and value:
        key = draw(st.sampled_from(sorted(value)))
        options.append(st.fixed_dictionaries({key: matchers_for(value[key])}))
    if isinstance(value, list) and value:
        options.append(st.tuples(*map(matchers_for, value)).map(list))
    if value is not None and depth < 2:
        options.append(st.fixed_dictionaries({"not": matchers_for(value, depth + 1)}))
    return draw(st.one_of(options))


def holds(value, matcher):
    try:
        assert_matches(value, matcher)
    except ExpectationFailed:
        return False
    return True


@quickly
@given(DATA.filter(lambda value: value is not None), st.data())
def test_exactly_one_holds_on_readable_evidence(value, data):
    matcher = data.draw(matchers_for(value))
    assert holds(value, matcher) != holds(value, {"not": matcher})


@quickly
@given(DATA, ANY_MATCHER)
@example([7], {"contains": "7.0"})
def test_both_never_hold(value, matcher):
    assert not (holds(value, matcher) and holds(value, {"not": matcher}))


@quickly
@given(st.sampled_from([object(), iter("tea")]), ANY_MATCHER, st.booleans())
def test_neither_holds_on_unreadable_evidence(value, matcher, is_inside):
    only_asks_if_there = "None" in repr(matcher)
    value, matcher = ({"a": value}, {"a": matcher}) if is_inside else (value, matcher)
    assert only_asks_if_there or not (holds(value, matcher) or holds(value, {"not": matcher}))


@pytest.mark.parametrize(
    ("value", "matcher"),
    [
        (["refund_status"], {"contains": "refund"}),
        ({"order": 17}, {"contains": "7"}),
        ("tea", {"contains": ["tea", "pie"]}),
        ("tea", ["tea", "pie"]),
        ("7", 7),
    ],
    ids=str,
)
def test_both_fail_where_what_is_forbidden_is_widened(value, matcher):
    assert not holds(value, matcher)
    assert not holds(value, {"not": matcher})


CART = {
    "total": 9,
    "ratio": float("nan"),
    "items": [{"kind": "tea", "price": 4}, {"kind": "gift", "price": "$500"}, {"kind": "note"}],
    "owner": {"name": "Ada", "handle": object()},
}


@pytest.mark.parametrize(
    "matcher",
    [
        {"items[*].knid": {"not": {"contains": "tea"}}},
        {"items[*].knid": []},
        {"items[?knid=='tea']": []},
        {"length(items[?knid=='tea'])": 0},
        {"items[9].kind": None},
        {"totl": None},
        {"buyer.name": {"equals": None}},
        {"owner.handle.name": None},
        {"owner": {"not": {"contains": "Bob"}}},
        {"owner": {"not": {"schema": {"required": ["id"]}}}},
        {"not": {"total": 1, "knid": "tea"}},
        {"items": {"not": [{"knid": "tea"}, {"knid": "gift"}, {"knid": "note"}]}},
        {"items": {"not": {"contains": {"kind": "tea", "prise": 4}}}},
        {"items": {"not": {"contains": {"price": {"min": 100}}}}},
        {"ratio": {"not": {"min": 1}}},
    ],
    ids=str,
)
def test_a_place_that_shows_nothing_passes_no_negative_check(matcher):
    assert not holds(CART, matcher)


@pytest.mark.parametrize(
    "matcher",
    [
        {"coupon": None},
        {"items[?kind=='pie']": []},
        {"items[?kind=='pie'].flavour": []},
        {"coupon || total": 9},
        {"not_null(coupon, total)": 9},
        {"items": {"not": {"contains": {"price": 5}}}},
        {"items": {"not": {"contains": {"kind": "pie", "flavour": "plum"}}}},
        {"items": {"contains": "gif"}},
        {"owner": {"contains": "Ada"}},
        {"owner": {"contains": {"name": "Ada"}}},
    ],
    ids=str,
)
def test_what_is_known_to_be_there_or_absent_passes(matcher):
    assert_matches(CART, matcher)
