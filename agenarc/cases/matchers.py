"""The one vocabulary in which a case says what a value should be.

A scalar must be equal. A list must match item by item. In a mapping every entry must hold: its key
is an operator, or else a JMESPath place whose value has a matcher of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from agenarc._base.text import shorten
from agenarc._base.values import UNREADABLE, as_text, json_or_none
from agenarc.cases.placeholders import Values, fill, fill_text

OPERATORS = ("equals", "contains", "matches", "not", "min", "max", "schema")
_LONGEST_SHOWN = 400


class Inapplicable(Exception):
    """The value is missing or of the wrong type, which `not` must not turn into a pass."""


def show(value: Any) -> str:
    return shorten(as_text([value])[1:-1], _LONGEST_SHOWN)


def describe(matcher: Any, values: Values) -> str:
    return show(fill(matcher, values))


def mismatch(matcher: Any, actual: Any, values: Values) -> str | None:
    """Says what was found instead, or gives None if the value matches."""
    return _Matching(values, forbids=False).lenient(matcher, actual)


def is_forbidden(matcher: Any, actual: Any, values: Values) -> bool:
    """Whether the value matches what is forbidden. Raises Inapplicable if that cannot be told."""
    return _Matching(values, forbids=True).mismatch(matcher, actual) is None


def search(place: str, data: Any) -> Any:
    """Finds the value at a JMESPath place. A key such as `llm-1` needs no quotes."""
    if isinstance(data, dict) and place in data:
        return data[place]
    return jmespath.search(as_jmespath(place), data)


def as_jmespath(place: str) -> str:
    is_plain_path = re.fullmatch(r"[\w :/-]+(\.[\w :/-]+)*", place)
    return ".".join(f'"{key}"' for key in place.split(".")) if is_plain_path else place


def literals_in(matcher: Any) -> Iterator[Any]:
    """Lists the plain values that a matcher compares a whole value, or its items, with."""
    if isinstance(matcher, dict):
        matcher = [matcher[key] for key in ("equals", "contains", "not") if key in matcher]
    if isinstance(matcher, list):
        for item in matcher:
            yield from literals_in(item)
    else:
        yield matcher


def texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from texts_in(item)
    elif data is not None:
        yield as_text(_readable(data))


def _readable(value: Any) -> Any:
    is_json = value is None or isinstance(value, str | int | float | list | dict)
    if not is_json or (isinstance(value, str) and value.startswith(UNREADABLE)):
        raise Inapplicable(f"{show(value)}, which cannot be checked, as it is not JSON data")
    return value


@dataclass(frozen=True)
class _Matching:
    values: Values
    forbids: bool
    """A match is the failure. So that doubt never gives a pass, matching is then at its widest."""

    def lenient(self, matcher: Any, actual: Any) -> str | None:
        try:
            return self.mismatch(matcher, actual)
        except Inapplicable as reason:
            return str(reason)

    def mismatch(self, matcher: Any, actual: Any) -> str | None:
        actual = _readable(actual)
        if isinstance(matcher, list):
            return None if self._fits_list(matcher, actual) else show(actual)
        if not isinstance(matcher, dict):
            return None if self._equal(fill(matcher, self.values), actual) else show(actual)
        for key, operand in matcher.items():
            if key not in OPERATORS:
                if found := self._mismatch_at(fill_text(key, self.values), operand, actual):
                    return found
            elif key == "schema" and actual is not None:
                from agenarc.cases.json_schemas import schema_problem

                if problem := schema_problem(fill(operand, self.values), actual):
                    return f"{show(actual)}, where {problem}"
            elif not self._holds(key, operand, actual):
                return show(actual)
        return None

    def _fits_list(self, matchers: list[Any], actual: Any) -> bool:
        if not isinstance(actual, list):
            return self.forbids and any(self.mismatch(m, actual) is None for m in matchers)
        pairs = zip(matchers, actual, strict=False)
        return len(actual) == len(matchers) and not any(self.lenient(*pair) for pair in pairs)

    def _mismatch_at(self, place: str, matcher: Any, actual: Any) -> str | None:
        if not isinstance(actual, dict | list):
            raise Inapplicable(f"{show(actual)}, which has no {place}")
        try:
            value = search(place, actual)
            found = self.mismatch(matcher, value)
        except (Inapplicable, JMESPathError) as reason:
            raise Inapplicable(f"{place} is {reason}") from None
        if found and value is None and not (isinstance(actual, dict) and place in actual):
            raise Inapplicable(f"no {place} in {show(actual)}")
        return found and f"{place} is {found}"

    def _holds(self, operator: str, operand: Any, actual: Any) -> bool:
        if operator == "equals":
            return self._equal(fill(operand, self.values), actual)
        if actual is None:
            raise Inapplicable("missing")
        if operator == "not":
            return _Matching(self.values, not self.forbids).mismatch(operand, actual) is not None
        if operator == "contains":
            parts = operand if isinstance(operand, list) else [operand]
            found = [self._contains(part, actual) for part in parts]
            return any(found) if self.forbids else all(found)
        if operator == "matches":
            pattern = _text(fill(operand, self.values, re.escape))
            texts = [as_text(actual), *(texts_in(actual) if self.forbids else ())]
            return any(re.search(pattern, text) for text in texts)
        bound, number = as_number(fill(operand, self.values)), as_number(actual)
        return number >= bound if operator == "min" else number <= bound

    def _contains(self, part: Any, actual: Any) -> bool:
        if isinstance(actual, str):
            return _text(fill(part, self.values)) in actual
        if not isinstance(actual, list | dict):
            raise Inapplicable(f"{show(actual)}, which is not text or a list")
        if not self.forbids:
            return any(self.lenient(part, item) is None for item in actual)
        if not isinstance(wanted := fill(part, self.values), dict | list):
            return any(_text(wanted) in text for text in texts_in(actual))
        reasons = []
        for item in actual:
            try:
                if self.mismatch(part, item) is None:
                    return True
            except Inapplicable as reason:
                reasons.append(reason)
        if actual and len(reasons) == len(actual):
            raise reasons[0]
        return False

    def _equal(self, expected: Any, actual: Any) -> bool:
        """Compares two values. Text equals the number that it spells, as a CSV has only text."""
        if isinstance(expected, str) and isinstance(actual, int | float):
            expected = json_or_none(expected.lower())
        if self.forbids and isinstance(actual, str) and isinstance(expected, int | float):
            actual = json_or_none(actual.lower())  # as a framework would coerce it
        if isinstance(expected, dict) and isinstance(actual, dict):
            same_keys = expected.keys() == actual.keys()
            return same_keys and all(self._equal(expected[key], actual[key]) for key in actual)
        if isinstance(expected, list) and isinstance(actual, list):
            return len(expected) == len(actual) and all(map(self._equal, expected, actual))
        return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _text(operand: Any) -> str:
    if operand in ("", None) or isinstance(operand, dict | list):
        raise Inapplicable(f"not checked, because {show(operand)} is no text to look for")
    return as_text(operand)


def as_number(value: Any) -> float:
    number = json_or_none(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise Inapplicable(f"{show(value)}, which is not a number like 1234.5")
    return number
