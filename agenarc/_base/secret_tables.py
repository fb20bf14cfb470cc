"""Finds the cells under a heading like `password`, in CSV, Markdown and a query's result."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from agenarc._base.credential_names import names_credential
from agenarc._base.patterns import lazy_pattern

_NAME = r"""[ "]*+\w[\w -]{0,60}+"?"""
# Indented names, and a last comma, are those of code. Only a table's bars may stand outside.
_HEADINGS = lazy_pattern(
    rf"^(?:(?! )|(?=[\w ]++\|))\|?{_NAME}([,;|\t])(?:{_NAME}\1)*+(?:{_NAME}|(?<=\|))\r?\n",
    re.MULTILINE,
)
_LINE = lazy_pattern(r".+\n?")
_HINTS = ("pass", "secret", "key", "token")


def cells_in_text(text: str, lowered: str) -> Iterator[tuple[str, str]]:
    """Gives the heading and the text of each cell that may hold a credential."""
    if "\n" not in text or not any(map(lowered.__contains__, _HINTS)):
        return
    at = 0
    while found := _HEADINGS.search(text, at):
        at = found.end()
        headings = _cells(found[0], found[1])
        if any(map(names_credential, headings)):
            while (line := _LINE.match(text, at)) and found[1] in line[0]:
                at = line.end()
                yield from cells_in_rows(headings, [_cells(line[0], found[1])])


def cells_in_list(name: Any, items: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Gives the items of a list like `api_keys`, and the value of a pair, as headers have them."""
    if isinstance(name, str) and name.endswith("s") and names_credential(name[:-1]):
        yield from ((name[:-1], item) for item in items if isinstance(item, str))
    if len(items) == 2:
        yield from cells_in_rows([items[0]], [items[1:]])


def labelled_value(pair: dict[Any, Any]) -> Iterator[tuple[str, str]]:
    """Reads an object like `{"Name": "/prod/DB_PASSWORD", "Value": ...}`."""
    value = pair.get("value", pair.get("Value"))
    for label in map(pair.get, ("name", "Name", "key", "Key")):
        if isinstance(label, str) and isinstance(value, str):
            yield label.rpartition("/")[2], value


def cells_in_rows(headings: Any, rows: Any) -> Iterator[tuple[str, str]]:
    for row in rows if isinstance(headings, list) and isinstance(rows, list) else ():
        if isinstance(row, list | tuple) and len(row) == len(headings):
            for heading, cell in zip(headings, row, strict=True):
                if isinstance(heading, str) and isinstance(cell, str) and names_credential(heading):
                    yield heading, cell


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line.rstrip()], delimiter=delimiter), [])]
    return []
