"""The one vocabulary in which a case says what a value should be.

A scalar must be equal. A list must match item by item. In a mapping every entry must hold: its key
is an operator, or else a JMESPath place whose value has a matcher of its own.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import ValidationError

from agenarc.errors import did_you_mean
from agenarc.lab.cases.placeholders import Values, as_text, fill, fill_text, names_in
from agenarc.tape.wire import parse_json

OPERATORS = ("equals", "contains", "matches", "not", "min", "max", "schema")
_LONGEST_SHOWN = 400

Place = tuple[str | int, ...]


class _Inapplicable(Exception):
    """The value is missing or of the wrong type, which `not` must not turn into a pass."""


def show(value: Any) -> str:
    text = as_text([value])[1:-1]
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def describe(matcher: Any, values: Values) -> str:
    return show(fill(matcher, values))


def mismatch(matcher: Any, actual: Any, values: Values) -> str | None:
    """What was found instead, or None if it matches."""
    try:
        return _mismatch(matcher, actual, values)
    except _Inapplicable as reason:
        return str(reason)


def search(place: str, data: Any) -> Any:
    """A key such as `llm-1` or `cart.count` that is there as it stands needs no quotes."""
    if isinstance(data, dict) and place in data:
        return data[place]
    return jmespath.search(_quoted(place), data)


def _quoted(place: str) -> str:
    is_plain_path = re.fullmatch(r"[\w :/-]+(\.[\w :/-]+)*", place)
    return ".".join(f'"{key}"' for key in place.split(".")) if is_plain_path else place


def _mismatch(matcher: Any, actual: Any, values: Values) -> str | None:
    if isinstance(matcher, list):
        if not isinstance(actual, list) or len(actual) != len(matcher):
            return show(actual)
        fits = all(
            mismatch(m, item, values) is None for m, item in zip(matcher, actual, strict=True)
        )
        return None if fits else show(actual)
    if not isinstance(matcher, dict):
        return None if _equal(fill(matcher, values), actual) else show(actual)
    for key, operand in matcher.items():
        if key not in OPERATORS:
            if found := _mismatch_at(fill_text(key, values), operand, actual, values):
                return found
        elif not _holds(key, operand, actual, values):
            return show(actual)
    return None


def _mismatch_at(place: str, matcher: Any, actual: Any, values: Values) -> str | None:
    if not isinstance(actual, dict | list):
        raise _Inapplicable(f"{show(actual)}, which has no {place}")
    try:
        value = search(place, actual)
        found = _mismatch(matcher, value, values)
    except (_Inapplicable, JMESPathError) as reason:
        raise _Inapplicable(f"{place} is {reason}") from None
    if found and value is None:
        raise _Inapplicable(f"no {place} in {show(actual)}")
    return found and f"{place} is {found}"


def _holds(operator: str, operand: Any, actual: Any, values: Values) -> bool:
    if operator == "equals":
        return _equal(fill(operand, values), actual)
    if actual is None:
        raise _Inapplicable("missing")
    if operator == "not":
        return _mismatch(operand, actual, values) is not None
    if operator == "contains":
        return _contains(operand if isinstance(operand, list) else [operand], actual, values)
    if operator == "schema":
        from jsonschema.exceptions import best_match

        error = best_match(
            _validator(operand)(operand, registry=_no_downloads()).iter_errors(actual)
        )
        return error is None
    if operator == "matches":
        return re.search(_text(fill(operand, values, re.escape)), as_text(actual)) is not None
    bound, number = _number(fill(operand, values)), _number(actual)
    return number >= bound if operator == "min" else number <= bound


def _contains(wanted: list[Any], actual: Any, values: Values) -> bool:
    if isinstance(actual, str):
        return all(_text(fill(part, values)) in actual for part in wanted)
    if not isinstance(actual, list | dict):
        raise _Inapplicable(f"{show(actual)}, which is not text or a list")
    return all(any(mismatch(part, item, values) is None for item in actual) for part in wanted)


def _equal(expected: Any, actual: Any) -> bool:
    """Expected text also equals the number or boolean that it spells: a CSV has only text."""
    if isinstance(expected, str) and isinstance(actual, int | float):
        expected = parse_json(expected.lower())
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            _equal(expected[k], actual[k]) for k in actual
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_equal, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _text(operand: Any) -> str:
    if operand in ("", None) or isinstance(operand, dict | list):
        raise _Inapplicable(f"not checked, because {show(operand)} is no text to look for")
    return as_text(operand)


def _number(value: Any) -> float:
    number = parse_json(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise _Inapplicable(f"{show(value)}, which is not a number like 1234.5")
    return number


def _validator(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, validators

    return validators.validator_for(schema, default=Draft202012Validator)


def _no_downloads() -> Any:
    from referencing import Registry

    return Registry()


def checked(matcher: Any, *, is_text: bool = False, has_places: bool = True) -> Any:
    """For pydantic: the matcher, or an error for each of its mistakes."""
    errors: list[Any] = [
        {"type": "value_error", "loc": place, "input": None, "ctx": {"error": ValueError(problem)}}
        if problem
        else {"type": "string_type", "loc": place, "input": None}  # the loader takes it as typed
        for place, problem in _mistakes(matcher, (), is_text, has_places)
    ]
    if errors:
        raise ValidationError.from_exception_data("matcher", errors)
    return matcher


def _mistakes(matcher: Any, at: Place, is_text: bool, places: bool) -> Iterator[tuple[Place, str]]:
    if is_text and isinstance(matcher, int | float):
        yield at, ""
    elif matcher == {}:
        yield at, "this expects nothing. For an empty mapping, write {equals: {}}"
    elif isinstance(matcher, list):
        for index, item in enumerate(matcher):
            yield from _mistakes(item, (*at, index), is_text, True)
    for key, operand in matcher.items() if isinstance(matcher, dict) else ():
        if key in OPERATORS:
            yield from _operand_mistakes(key, operand, (*at, key), is_text, places)
        elif not places or get_close_matches(key, ("equals", "contains", "matches"), cutoff=0.85):
            advice = did_you_mean(key, OPERATORS) or f" The keys here are: {', '.join(OPERATORS)}."
            yield (*at, key), f"unknown key '{key}'.{advice}"
        else:
            if problem := place_mistake(key):
                yield (*at, key), problem
            yield from _mistakes(operand, (*at, key), False, True)


def _operand_mistakes(
    operator: str, operand: Any, at: Place, is_text: bool, places: bool
) -> Iterator[tuple[Place, str]]:
    if operator == "not":
        yield from _mistakes(operand, at, is_text, places)
    elif operator in ("contains", "matches") and operand in ("", [], None):
        yield at, "this is empty, so it could never fail"
    elif operator == "contains":
        yield from _mistakes(operand, at, True, True)
    elif operator == "equals":
        yield from [(at, "")] * (is_text and isinstance(operand, int | float))
    elif operator == "matches" and not isinstance(operand, str):
        yield at, ""
    elif not any(names_in(operand)) and (problem := _unusable(operator, operand)):
        yield at, problem


def _unusable(operator: str, operand: Any) -> str | None:
    try:
        if operator == "matches":
            re.compile(operand)
        elif operator == "schema":
            _validator(operand).check_schema(operand)
        else:
            _number(operand)
    except Exception as error:
        kind = {"matches": "a regular expression", "schema": "a JSON Schema"}.get(operator)
        return f"this is not {kind}: {str(error).splitlines()[0]}" if kind else "expected a number"
    return None


def place_mistake(place: str) -> str | None:
    try:
        if not any(names_in(place)):
            jmespath.compile(_quoted(place))
    except JMESPathError:
        return f"'{place}' is not a JMESPath expression, such as items[0].name"
    return None
