"""`{{name}}` in a case: a row's value, a captured one, or one that the harness provides."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agenarc._base.values import as_text
from agenarc.errors import AgenArcError, did_you_mean

_PLACEHOLDER = re.compile(r"\\\{\{|\{\{ *([^\W\d][\w .-]*?) *\}\}")

Values = Mapping[str, Any]


class UnknownPlaceholder(AgenArcError):
    def __init__(self, name: str, known: Values) -> None:
        advice = did_you_mean(name, known) or f" The names here are: {', '.join(known)}."
        super().__init__(f"{{{{{name}}}}} has no value.{advice} For plain braces, write \\{{{{.")


def names_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield from filter(None, _PLACEHOLDER.findall(data))
    elif isinstance(data, dict | list):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from names_in(item)


def fill_text(text: str, values: Values, escape: Callable[[str], str] = str) -> str:
    """Fills a text in one pass, so that braces in a value stay as they are."""
    return _PLACEHOLDER.sub(
        lambda found: escape(as_text(_value(found[1], values))) if found[1] else "{{", text
    )


def fill(data: Any, values: Values, escape: Callable[[str], str] = str) -> Any:
    """Fills JSON data. A text that is just one placeholder becomes the value, of any type."""
    if isinstance(data, dict):
        return {fill_text(key, values): fill(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [fill(item, values) for item in data]
    if not isinstance(data, str):
        return data
    whole = _PLACEHOLDER.fullmatch(data)
    return _value(whole[1], values) if whole and whole[1] else fill_text(data, values, escape)


def _value(name: str, values: Values) -> Any:
    if name not in values:
        raise UnknownPlaceholder(name, values)
    return values[name]
