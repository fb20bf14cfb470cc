"""Reads a large YAML file line by line, if it is laid out as `format_yaml` writes.

That takes under half the time of libyaml's events. Only the indentation and the simplest values
are read here. Any other value goes to the real parser, and at any doubt the whole file does.
"""

import marshal
import re
from collections.abc import Callable
from typing import Any

_HEAD = re.compile(r"( *)((?:- )*)(?:([\w$][\w$.-]{0,100}):(?: |$))?")
_OTHER_BREAKS = "\r\x85\u2028\u2029"
_MAX_LEVELS = 50  # of indentation, and again of brackets: together, within the parser's limit


class Unusual(Exception):
    """The text needs the real parser."""


class LineReader:
    """`parse` is the real parser, and `resolve` gives the value of a scalar without quotes."""

    def __init__(self, parse: Callable[[str], Any], resolve: Callable[[str], Any]) -> None:
        self._parse = parse
        self._resolve = resolve
        self._parsed: dict[str, bytes] = {}
        self._open: list[tuple[int, Any]] = [(-1, [])]
        """Each list or mapping that has not ended, with its column."""
        self._key: str | None = None
        self._awaits_value = True

    def read(self, text: str) -> Any:
        *lines, unfinished = text.split("\n")
        if unfinished or any(character in text for character in _OTHER_BREAKS):
            raise Unusual
        documents = self._open[0][1]
        lines.reverse()
        while lines:
            head: Any = _HEAD.match(line := lines.pop())
            spaces, dashes, key = head.groups()
            column, rest = len(spaces), line[head.end() :]
            for _ in dashes[::2]:
                self._enter(column, list, None)
                column += 2
            if key:
                self._enter(column, dict, key)
            elif not dashes:
                if rest and not (rest[0] == "#" and rest.isprintable()):
                    raise Unusual
                continue
            if rest:
                self._put(self._block(rest, lines) if rest[0] == "|" else self._value(rest))
        if self._awaits_value:
            raise Unusual
        return documents[0]

    def _enter(self, column: int, kind: Any, key: str | None) -> None:
        """Begins an item or a key, in a new list or mapping if a value is awaited."""
        at, top = self._open[-1]
        if self._awaits_value:
            is_inside = column > at or (column == at and kind is list and type(top) is dict)
            if not is_inside or len(self._open) > _MAX_LEVELS:
                raise Unusual
            self._put(top := kind())
            self._open.append((column, top))
        else:
            while at > column or (at == column and kind is dict and type(top) is list):
                self._open.pop()
                at, top = self._open[-1]
            if at != column or type(top) is not kind or (key and key in top):
                raise Unusual
        self._key, self._awaits_value = key, True

    def _put(self, value: Any) -> None:
        if self._key is None:
            self._open[-1][1].append(value)
        else:
            self._open[-1][1][self._key] = value
        self._awaits_value = False

    def _value(self, text: str) -> Any:
        first, last = text[0], text[-1]
        if text.isprintable():
            if first.isalnum() and last not in ": " and "#" not in text and ": " not in text:
                return self._resolve(text)
            if first == last == "'" and len(text) > 1 and "'" not in (inner := text[1:-1]):
                return inner
        is_nested = first in "{[" and text.count("{") + text.count("[") > _MAX_LEVELS
        if is_nested or first in " \t&*!>#" or (first in "{[" and "*" in text and "&" in text):
            raise Unusual
        if text not in self._parsed:
            self._parsed[text] = marshal.dumps(self._parse(f"k: {text}\n")["k"])
        return marshal.loads(self._parsed[text])

    def _block(self, header: str, lines: list[str]) -> Any:
        column = self._open[-1][0]
        margin, own = " " * (column + 1), [f"k: {header}"]
        while lines and (lines[-1].startswith(margin) or not lines[-1].strip(" ")):
            own.append(lines.pop()[column:])
        return self._parse("\n".join(own) + "\n")["k"]
