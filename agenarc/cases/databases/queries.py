"""A case's SQL, with each placeholder made a parameter."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agenarc._base.values import as_text, json_or_none
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.placeholders import Values, fill, fill_text

_TOKEN = re.compile(
    r"""(?P<placeholder> \{\{.*?\}\} )
      | (?P<gap> \s+ | --[^\n]* | /\*.*?\*/ )
      | (?P<escaped> [eE]'(?:[^'\\]|\\.|'')*' )
      | (?P<quoted> '(?:\{\{[^{}]*\}\}|[^']|'')*' | "(?:[^"]|"")*" | `[^`]*` )
      | (?P<dollars> (?P<tag>\$\w*\$) .*? (?P=tag) )
      | (?P<word> \w+ )
      | (?P<sign> . )""",
    re.VERBOSE | re.DOTALL,
)
_READS = ("select", "with", "values", "table")
_LIMITS = ("limit", "offset", "fetch")
_LARGEST_INTEGER = 2**63 - 1


class BoundQuery(NamedTuple):
    """SQL as the texts between its parameters, and their values."""

    texts: list[str]
    parameters: list[Any]

    def text(self, mark: Callable[[int], str]) -> str:
        """Joins the texts, with the driver's mark for the first parameter, the second and so on."""
        rest = (mark(number) + text for number, text in enumerate(self.texts[1:], 1))
        return self.texts[0] + "".join(rest)


class Query:
    """One query that only reads. Making it of anything else raises ValueError."""

    def __init__(self, written: str) -> None:
        self._tokens = list(_TOKEN.finditer(written))
        while self._tokens and (self._tokens[-1]["gap"] or self._tokens[-1][0] == ";"):
            self._tokens.pop()
        self._outer_words: dict[str, int] = {}
        depth = 0
        for place, token in enumerate(self._tokens):
            depth += (token[0] == "(") - (token[0] == ")")
            if token[0] == ";" or depth < 0:
                raise ValueError("this is not one whole query. For several, give `sql` a list")
            if token["word"] and not depth:
                self._outer_words.setdefault(token[0].lower(), place)
        if next((one[0].lower() for one in self._tokens if one["word"]), "") not in _READS:
            raise ValueError("a query only reads, so it begins with SELECT or WITH")

    @property
    def is_ordered(self) -> bool:
        return "order" in self._outer_words

    @property
    def is_limited(self) -> bool:
        return any(word in self._outer_words for word in _LIMITS)

    def bound(self, values: Values, has_limit: bool = True) -> BoundQuery:
        """Takes the placeholders out of the text, each with the quotes that it stands in."""
        limits = [self._outer_words[word] for word in _LIMITS if word in self._outer_words]
        texts, parameters = [""], []
        for token in self._tokens[: None if has_limit else min(limits, default=None)]:
            if token["gap"] or "{{" not in token[0]:
                texts[-1] += " " if token["gap"] else token[0]
                continue
            for number, value in enumerate(_parameters(token, values)):
                texts[-1] += ", " * bool(number)
                texts.append("")
                parameters.append(value)
        return BoundQuery(texts, parameters)


def _parameters(token: re.Match[str], values: Values) -> list[Any]:
    text = token[0]
    if token["placeholder"]:
        if (value := fill(text, values)) is None or value == []:
            raise CannotCheck("sql", f"{text} is empty, so no row could match it. Give it a value.")
        return list(map(_unquoted, value if isinstance(value, list) else [value]))
    if token["dollars"]:
        return [fill_text(text[len(token["tag"]) : -len(token["tag"])], values)]
    if token["escaped"]:
        raise CannotCheck("sql", f"{text} cannot be a parameter. Put it in plain quotes.")
    return [fill_text(text[1:-1].replace(text[0] * 2, text[0]), values)]


def _unquoted(value: Any) -> Any:
    """Makes a number of text that spells one, as SQL would, since a CSV row holds only text."""
    number = json_or_none(value) if isinstance(value, str) else value
    is_number = isinstance(number, int | float) and abs(number) <= _LARGEST_INTEGER
    return number if is_number and as_text(number) == as_text(value) else as_text(value)
