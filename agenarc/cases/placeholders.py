"""`{{name}}` in a case: a row's value, a captured one, or one that the harness provides.

Every `{{` without a backslash before it opens a placeholder, so none can stay behind as text.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from jmespath.exceptions import JMESPathError

from agenarc._base.text import shorten
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.places import look_up
from agenarc.errors import AgenArcError, did_you_mean

_PLACEHOLDER = re.compile(
    r"""\\\{\{
    | \{\{(?!\{) (?: (?P<name> (?: [^{}] | \{[^{}]*\} | \{(?!\{) | \}(?!\}) )*+ ) \}\}
                   | (?P<unclosed>) )""",
    re.VERBOSE,
)
_INDEX = re.compile(r"\[(-?\d{1,9})\]")
_UNCLOSED = "\0"  # what stands for the name of a placeholder that never ends
_MISSING: Any = object()
_FOR_BRACES = "For plain braces, write \\{{."

# Under these keys an empty value forbids nothing, and as their operand it demands nothing.
_FORBIDDING = ("not", "never")
_DEMANDING = ("contains", "matches", "min", "max", "schema", "rubric")

Values = Mapping[str, Any]


class UnknownPlaceholder(AgenArcError):
    def __init__(self, name: str, known: Values) -> None:
        if name == _UNCLOSED:
            super().__init__(f"a '{{{{' has no '}}}}' to close it. {_FOR_BRACES}")
            return
        advice = did_you_mean(name, known) or f" The names here are: {', '.join(known)}."
        if outer := next((key for key, _ in _starts(name, known)), None):
            advice = f" '{outer}' holds no JSON with that place."
        super().__init__(f"{{{{{shorten(name, 80)}}}}} has no value.{advice} {_FOR_BRACES}")


def names_in(data: Any) -> Iterator[str]:
    """Lists what stands between the braces, in the texts and keys of JSON data."""
    waiting = [data]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            for found in _PLACEHOLDER.finditer(item) if "{{" in item else ():
                if found.lastgroup:
                    yield _name(found)
        elif isinstance(item, dict):
            waiting += reversed([*item, *item.values()])
        elif isinstance(item, list):
            waiting += reversed(item)


def fill_text(text: str, values: Values, escape: Callable[[str], str] = str) -> str:
    """Fills a text in one pass, so that braces in a value stay as they are."""

    def filled(found: re.Match[str]) -> str:
        return escape(as_text(value_of(_name(found), values))) if found.lastgroup else "{{"

    return _PLACEHOLDER.sub(filled, text) if "{{" in text else text


def fill(data: Any, values: Values, escape: Callable[[str], str] = str) -> Any:
    """Fills JSON data. A text that is just one placeholder becomes the value, of any type."""
    if isinstance(data, dict):
        return {fill_text(key, values): fill(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [fill(item, values) for item in data]
    if not isinstance(data, str) or "{{" not in data:
        return data
    whole = _PLACEHOLDER.fullmatch(data)
    if whole and whole.lastgroup:
        return value_of(_name(whole), values)
    return fill_text(data, values, escape)


def value_of(name: str, values: Values) -> Any:
    """Gives the value of that name, or else the one at a place inside a value, as `a.b[0]` is."""
    if (value := _find(name, values)) is _MISSING:
        raise UnknownPlaceholder(name, values)
    return value


def has_value(name: str, values: Values) -> bool:
    return _find(name, values) is not _MISSING


def may_be_in(name: str, names: Values) -> bool:
    """Whether a placeholder is one of these names or a place inside one, whatever they hold."""
    return has_value(name, dict.fromkeys(names)) or any(_starts(name, names))


def plain_form(name: str) -> str:
    """Gives the form that two names share if they look the same to a reader."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def why_vacuous(expectation: Any, values: Values) -> str | None:
    """Says which empty value leaves an expectation nothing to look for, if one does.

    Raises UnknownPlaceholder for a name with no value, even if matching would never come to it.
    """
    if not [value_of(name, values) for name in names_in(expectation)]:
        return None
    for name in _needing_content(expectation, is_needed=False):
        value = value_of(name, values)
        if (value.strip() if isinstance(value, str) else value) in ("", None, [], {}):
            return f"{{{{{name}}}}} is empty, so there is nothing to look for. Give it a value."
    return None


def _needing_content(written: Any, is_needed: bool) -> Iterator[str]:
    """Lists all the placeholders but those that a value must equal, which may well be empty."""
    if isinstance(written, dict):
        for key, operand in written.items():
            yield from names_in([key, operand] if key in _FORBIDDING else key)
            if key != "equals":
                yield from _needing_content(operand, key in _DEMANDING)
    elif isinstance(written, list):
        for item in written:
            yield from _needing_content(item, is_needed)
    elif is_needed:
        yield from names_in(written)


def _name(found: re.Match[str]) -> str:
    return _UNCLOSED if found["name"] is None else found["name"].strip() or " "


def _find(name: str, values: Values) -> Any:
    if (key := _key_for(name, values)) is not None:
        return values[key]
    for key, place in _starts(name, values):
        return _inside(values[key], place)
    return _MISSING


def _key_for(name: str, values: Values) -> str | None:
    if name in values:
        return name
    wanted = plain_form(name)
    alike = [key for key in values if plain_form(str(key)) == wanted]
    return alike[0] if len(alike) == 1 else None


def _starts(name: str, values: Values) -> Iterator[tuple[str, str]]:
    """Splits a name into a key and a place in its value. The longest key comes first."""
    for cut in reversed([mark.start() for mark in re.finditer(r"[.\[]", name)]):
        if (key := _key_for(name[:cut], values)) is not None:
            yield key, name[cut:]


def _inside(value: Any, place: str) -> Any:
    """Follows plain keys and positions, which tell null from missing, and else JMESPath."""
    if not place:
        return value
    data, found = json_or_none(value) if isinstance(value, str) else value, _MISSING
    if isinstance(data, dict) and place.startswith("."):
        found = _find(place[1:], data)
    elif isinstance(data, list) and (index := _INDEX.match(place)):
        with suppress(IndexError):
            found = _inside(data[int(index[1])], place[index.end() :])
    if found is _MISSING and isinstance(data, dict | list):
        with suppress(JMESPathError):
            searched = look_up(f"@{place}", data)
            if searched.value is not None and searched.lacking is None:
                return searched.value
    return found
