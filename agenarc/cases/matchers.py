"""The one vocabulary in which a case says what a value should be.

A scalar must be equal. A list must match item by item. In a mapping every entry must hold: its key
is an operator, or else a JMESPath place whose value has a matcher of its own.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jmespath.exceptions import JMESPathError

from agenarc._base.text import shorten
from agenarc._base.text_edits import map_text
from agenarc._base.values import UNREADABLE, as_text, json_or_none
from agenarc.cases.hidden_values import (
    UNLIKE_VALUES,
    filled,
    has_match,
    has_text,
    hidden_in,
    is_text,
)
from agenarc.cases.placeholders import Values, fill, fill_text
from agenarc.cases.places import as_jmespath, look_up, meant_by

OPERATORS = ("equals", "contains", "matches", "not", "min", "max", "schema")
_LONGEST_SHOWN = 400
_NOWHERE = object()
_OF_A_WORD = "".join(map(chr, range(ord("!"), ord("~") + 1))).replace('"', "")


class Inapplicable(Exception):
    """The value is missing or of the wrong type, which `not` must not turn into a pass."""

    def __init__(self, reason: str, places: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.places = places
        """The places, one inside another, that lead to the value."""


class Unreadable(Inapplicable):
    """The value is there, but is neither text nor JSON data."""


class HiddenValue(Unreadable):
    """The verdict depends on a value of which the tape has only a placeholder or a stand-in."""


def _known(verdict: bool | None, text: str) -> bool:
    if verdict is None:
        raise HiddenValue(
            f"{show(text)}, where the verdict depends on the value behind {hidden_in(text)[0]}, "
            "which this run does not have. Let the tool that gives it run for real"
        )
    return verdict


def _any(test: Callable[[Any], Any], items: Iterable[Any]) -> bool:
    """Whether an item passes. A hidden value matters only if no other item does."""
    doubt = None
    for item in items:
        try:
            if test(item):
                return True
        except HiddenValue as reason:
            doubt = doubt or reason
    if doubt:
        raise doubt
    return False


def _all(test: Callable[[Any], Any], items: Iterable[Any]) -> bool:
    return not _any(lambda item: not test(item), items)


def show(value: Any) -> str:
    return shorten(as_text([value])[1:-1], _LONGEST_SHOWN)


def show_around(value: Any, patterns: Iterable[str]) -> str:
    """Shows a value. Of a long one it shows the part around the first pattern that is found."""
    if len(whole := as_text([value])[1:-1]) > _LONGEST_SHOWN:
        for found in filter(None, map(partial(re.search, string=as_text(value)), patterns)):
            if found.end() > _LONGEST_SHOWN // 2:
                part = _excerpt(found.string, *found.span())
                return as_text([part])[1:-1] if isinstance(value, str) else part
    return shorten(whole, _LONGEST_SHOWN)


def _excerpt(text: str, start: int, end: int) -> str:
    """Cuts between words, because half a secret would not be recognised as one."""
    margin = _LONGEST_SHOWN // 3
    before = text[: max(start - margin, 0)].rstrip(_OF_A_WORD)
    after = text[min(end, start + margin) + margin :].lstrip(_OF_A_WORD)
    return "..." * bool(before) + text[len(before) : len(text) - len(after)] + "..." * bool(after)


def _sought_by(matcher: Any, values: Values) -> Iterator[str]:
    """Lists, as regular expressions, the texts that a matcher looks for inside a value."""
    for key, operand in matcher.items() if isinstance(matcher, dict) else ():
        for part in operand if isinstance(operand, list) else [operand]:
            if key == "matches":
                yield as_text(fill(part, values, re.escape))
            elif key == "contains" and not isinstance(part, dict):
                yield re.escape(as_text(fill(part, values)))
            elif key != "not":
                yield from _sought_by(part, values)


def describe(matcher: Any, values: Values) -> str:
    return show(fill(matcher, values))


def mismatch(matcher: Any, actual: Any, values: Values) -> str | None:
    """Says what was found instead, or gives None if the value matches. Raises Unreadable."""
    try:
        return _Matching(values, forbids=False).mismatch(matcher, actual)
    except Unreadable:
        raise
    except Inapplicable as reason:
        return str(reason)


def is_forbidden(matcher: Any, actual: Any, values: Values) -> bool:
    """Whether the value matches what is forbidden. Raises Inapplicable if that cannot be told."""
    return _Matching(values, forbids=True).mismatch(matcher, actual) is None


def only_forbids(matcher: Any) -> bool:
    """Whether a matcher says only what a value must not be."""
    if not (isinstance(matcher, dict) and matcher):
        return False
    places = {key: part for key, part in matcher.items() if key != "not"}
    return all(key not in OPERATORS and only_forbids(part) for key, part in places.items())


def literals_in(matcher: Any) -> Iterator[Any]:
    """Lists the plain values that a matcher compares a whole value, or its items, with."""
    if isinstance(matcher, dict):
        matcher = [matcher[key] for key in ("equals", "contains", "not") if key in matcher]
    if isinstance(matcher, list):
        for item in matcher:
            yield from literals_in(item)
    else:
        yield matcher


def _leaves(data: Any) -> Iterator[Any]:
    """Lists the keys and plain values inside data."""
    if isinstance(data, dict | list):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _leaves(item)
    elif data is not None:
        yield data


def _is_readable(value: Any) -> bool:
    if isinstance(value, str):
        return not value.startswith(UNREADABLE)
    return value is None or isinstance(value, int | float | list | dict)


def _readable(value: Any) -> Any:
    if type(value) in (int, float) and hidden_in(str(value)):
        _known(None, str(value))
    if not _is_readable(value):
        raise Unreadable(f"{show(value)}, which cannot be checked, as it is not text or JSON data")
    return value


def _has_leaf(data: Any, fits: Callable[[Any], Any]) -> bool:
    """Whether any key or plain value fits. It takes all of them to say that none does."""
    leaves = list(_leaves(data))
    if _any(fits, filter(_is_readable, leaves)):
        return True
    _require_readable_leaves(leaves)
    return False


def _require_readable_leaves(data: Any) -> None:
    for leaf in _leaves(data):
        _readable(leaf)


def _with_value(value: str, text: str, key: str | None) -> str:
    return filled(text, value)


def _expects_null(matcher: Any) -> bool:
    return matcher is None or matcher == {"equals": None}


@dataclass(frozen=True)
class _Matching:
    values: Values
    forbids: bool
    """A match is the failure. So that doubt never gives a pass, matching is then at its widest."""
    is_searching: bool = False
    """The value is one item among others, which one entry that differs is enough to rule out."""

    def mismatch(self, matcher: Any, actual: Any) -> str | None:
        if _expects_null(matcher):
            return None if actual is None else show(actual)
        if isinstance(matcher, dict):
            return self._first(partial(self._entry, *entry, actual) for entry in matcher.items())
        if isinstance(matcher, list):
            return None if self._fits_list(matcher, _readable(actual)) else show(actual)
        return None if self._equal(fill(matcher, self.values), actual) else show(actual)

    def _first(self, tests: Iterable[Callable[[], str | None]]) -> str | None:
        """Gives the first mismatch. Their order decides no verdict."""
        found, reasons = [], []
        for test in tests:
            try:
                found.append(test())
            except Inapplicable as reason:
                reasons.append(reason)
        first = next(filter(None, found), None)
        if first:
            reasons = [one for one in reasons if not isinstance(one, HiddenValue)]
        if reasons and not (first and self.is_searching):
            raise next((one for one in reasons if isinstance(one, Unreadable)), reasons[0])
        return first

    def _entry(self, key: str, operand: Any, actual: Any) -> str | None:
        if key not in OPERATORS:
            return self._mismatch_at(fill_text(key, self.values), operand, _readable(actual))
        if key == "schema" and actual is not None:
            from agenarc.cases.json_schemas import schema_problem

            _require_readable_leaves(actual)
            problem = schema_problem(schema := fill(operand, self.values), actual)
            for value in UNLIKE_VALUES if hidden_in(text := as_text(actual)) else ():
                other = map_text(actual, partial(_with_value, value))
                if bool(schema_problem(schema, other)) != bool(problem):
                    _known(None, text)
            return problem and f"{show(actual)}, where {problem}"
        if self._holds(key, operand, actual):
            return None
        return show_around(actual, _sought_by(operand, self.values) if key == "not" else ())

    def _fits_list(self, matchers: list[Any], actual: Any) -> bool:
        if not isinstance(actual, list):
            return self.forbids and any(self.mismatch(m, actual) is None for m in matchers)
        if len(actual) != len(matchers):
            return False
        pairs = zip(matchers, actual, strict=True)
        return not self._first(partial(self.mismatch, *pair) for pair in pairs)

    def _mismatch_at(self, place: str, matcher: Any, actual: Any) -> str | None:
        if not isinstance(actual, dict | list):
            raise Inapplicable(f"{show(actual)}, which has no {place}")
        try:
            value, lacking, beside = look_up(place, actual)
        except JMESPathError as reason:
            raise Inapplicable(f"{place} is not there: {reason}", (place,)) from None
        if lacking is not None:
            meant = meant_by(lacking, beside or ())
            if beside is None or meant or not _expects_null(matcher):
                what = place if value is None else f"{lacking} for {place}"
                advice = f". Did you mean '{meant}'?" if meant else ""
                raise Inapplicable(f"no {what} in {show(actual)}{advice}", (place,))
        try:
            if value is None and place not in actual and not _is_plain(place):
                raise Inapplicable("missing")
            found = self.mismatch(matcher, value)
        except Inapplicable as reason:
            raise type(reason)(f"{place} is {reason}", (place, *reason.places)) from None
        return found and f"{place} is {found}"

    def _holds(self, operator: str, operand: Any, actual: Any) -> bool:
        if operator == "equals":
            return self._equal(fill(operand, self.values), actual)
        if operator == "not" and _expects_null(operand):
            return actual is not None
        if _readable(actual) is None:
            raise Inapplicable("missing")
        if operator == "not":
            opposite = _Matching(self.values, not self.forbids)
            return opposite.mismatch(operand, actual) is not None
        if operator == "contains":
            parts = operand if isinstance(operand, list) else [operand]
            return self._contains_parts(parts, actual)
        if operator == "matches":
            pattern = re.compile(_text(fill(operand, self.values, re.escape)))

            def find(value: Any) -> bool:
                return _known(has_match(text := as_text(value), pattern), text)

            return _any(lambda search: search(actual), (partial(_has_leaf, fits=find), find))
        bound, number = as_number(fill(operand, self.values)), as_number(actual)
        return number >= bound if operator == "min" else number <= bound

    def _contains_parts(self, parts: list[Any], actual: Any) -> bool:
        """Whether it has all parts, or any forbidden one. All are tried, to show a mistake."""
        found, doubts = [], []
        for part in parts:
            try:
                found.append(self._contains(part, actual))
            except HiddenValue as reason:
                doubts.append(reason)
        if doubts and self.forbids not in found:
            raise doubts[0]
        return any(found) if self.forbids else all(found)

    def _contains(self, part: Any, actual: Any) -> bool:
        wanted = fill(part, self.values)
        if isinstance(actual, str):
            return _known(has_text(actual, _text(wanted)), actual)
        if not isinstance(actual, list | dict):
            raise Inapplicable(f"{show(actual)}, which is not text or a list")
        items = [*actual, *actual.values(), actual] if isinstance(actual, dict) else actual
        if wanted is None or isinstance(wanted, dict | list):
            return self._has_item(part, items)
        text = _text(wanted)

        def holds_it(leaf: Any) -> bool:
            if isinstance(leaf, str) and hidden_in(leaf):
                return _known(has_text(leaf, text), leaf)
            is_searched = self.forbids or isinstance(leaf, str)
            return self._equal(wanted, leaf) or (is_searched and text in as_text(leaf))

        if self.forbids or isinstance(actual, dict):
            return _has_leaf(actual, holds_it)
        # A list of names has `refund` only as a whole item, and not in `refund_status`.
        records = [item for item in actual if isinstance(item, dict | list)]
        is_item = _any(partial(self._equal, wanted), filter(_is_readable, actual))
        if is_item or _has_leaf(records, holds_it):
            return True
        _require_readable_leaves(actual)
        return False

    def _has_item(self, matcher: Any, items: list[Any]) -> bool:
        """Whether an item matches. Items of another shape do not, unless none has the shape."""
        searching, reasons = replace(self, is_searching=True), []
        for item in items:
            try:
                if searching.mismatch(matcher, item) is None:
                    return True
            except Inapplicable as reason:
                reasons.append((reason, item))
        for doubt, item in reasons:
            has_odd_value = doubt.places and _value_at(doubt.places, item) not in (None, _NOWHERE)
            if isinstance(doubt, Unreadable) or has_odd_value or len(reasons) == len(items):
                raise doubt
        for places, doubt in {doubt.places: doubt for doubt, _ in reasons}.items():
            if all(_value_at(places, item) is _NOWHERE for item in items):
                raise doubt
        return False

    def _equal(self, expected: Any, actual: Any) -> bool:
        """Compares two values. Text equals the number that it spells, as a CSV has only text."""
        if expected is not None:
            _readable(actual)
        is_spelled = isinstance(expected, str) or (self.forbids and type(expected) in (int, float))
        if is_spelled and isinstance(actual, str) and hidden_in(actual):
            return _known(is_text(actual, as_text(expected)), actual)
        if isinstance(expected, str) and isinstance(actual, int | float):
            expected = json_or_none(expected.lower())
        if self.forbids and isinstance(actual, str) and isinstance(expected, int | float):
            actual = json_or_none(actual.lower())  # as a framework would coerce it
        if isinstance(expected, dict) and isinstance(actual, dict):
            same_keys = expected.keys() == actual.keys()
            return same_keys and _all(lambda key: self._equal(expected[key], actual[key]), actual)
        if isinstance(expected, list) and isinstance(actual, list):
            pairs = zip(expected, actual, strict=False)
            return len(expected) == len(actual) and _all(lambda pair: self._equal(*pair), pairs)
        return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _is_plain(place: str) -> bool:
    """Whether a place has only keys and indexes, so that its null is one that the data holds."""
    return not re.search(r"[*?|(:]|\[\]", place) or as_jmespath(place) != place


def _value_at(places: tuple[str, ...], data: Any) -> Any:
    for place in places:
        try:
            data, lacking, _ = look_up(place, data)
        except JMESPathError:
            return _NOWHERE
        if lacking is not None:
            return _NOWHERE
    return data


def _text(operand: Any) -> str:
    if operand in ("", None) or isinstance(operand, dict | list):
        raise Inapplicable(f"not checked, because {show(operand)} is no text to look for")
    return as_text(operand)


def as_number(value: Any) -> float:
    number = json_or_none(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or number != number:
        raise Inapplicable(f"{show(value)}, which is not a number like 1234.5")
    return number
