"""What can be known to be wrong with a matcher before anything runs."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, ValidationError
from pydantic_core import PydanticCustomError

from agenarc._base.documents import Place, unknown_key
from agenarc.cases.matchers import OPERATORS, as_number
from agenarc.cases.placeholders import names_in
from agenarc.cases.places import as_jmespath

_NOT_JSON = "this is not JSON data. Write a tuple or set as a list, and a pattern or key as text"


def validate_matcher(matcher: Any, *, is_text: bool = False, has_places: bool = True) -> Any:
    """Gives the matcher back, or raises a ValidationError that has each of its mistakes."""
    is_json = json.loads(json.dumps(matcher, default=repr, skipkeys=True)) == matcher
    found = _mistakes(matcher, (), is_text, has_places) if is_json else [((), _NOT_JSON)]
    errors: list[Any] = [
        {"type": "value_error", "loc": place, "input": None, "ctx": {"error": ValueError(problem)}}
        if problem
        else {"type": "string_type", "loc": place, "input": None}  # the loader takes it as typed
        for place, problem in found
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
            yield (*at, key), unknown_key(key, OPERATORS)
        else:
            try:
                _validate_place(key)
            except ValueError as problem:
                yield (*at, key), str(problem)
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
            from agenarc.cases.json_schemas import check_schema

            check_schema(operand)
        else:
            as_number(operand)
    except Exception as error:
        kind = {"matches": "a regular expression", "schema": "a JSON Schema"}.get(operator)
        return f"this is not {kind}: {str(error).splitlines()[0]}" if kind else "expected a number"
    return None


def _validate_place(place: str) -> str:
    try:
        if not any(names_in(place)):
            jmespath.compile(as_jmespath(place))
    except JMESPathError:
        raise ValueError(f"'{place}' is not a JMESPath expression, such as items[0].name") from None
    return place


def unknown_key_error(known: Iterable[str], *place: str) -> ValidationError:
    """Makes pydantic's own error for an unknown key, where the keys are not a model's fields."""
    kind = PydanticCustomError("extra_forbidden", "unknown key", {"known": list(known)})
    return ValidationError.from_exception_data("key", [{"type": kind, "loc": place, "input": None}])


_without_places = partial(validate_matcher, has_places=False)
Matcher = Annotated[Any, AfterValidator(validate_matcher)]
TextMatcher = Annotated[Any, AfterValidator(partial(_without_places, is_text=True))]
NumberMatcher = Annotated[Any, AfterValidator(_without_places)]
JmesPath = Annotated[str, AfterValidator(_validate_place)]
