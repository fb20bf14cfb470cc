"""Finds what stands under a name like `password`: in tables, lines, XML and commands."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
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

SCHEME = r"(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|splunk)"
"""The word before the credentials in an `Authorization` header."""
_WHOLE_LINE = lazy_pattern(
    r"""^[ \t]*+(?:export |- )?([\w.-]{3,60}+)(?:=|: )([^\s"']{6,4096}+)[ \t]*\r?$""", re.MULTILINE
)
_ENDS_A_WORD = lazy_pattern(r"[\\,;&()\[\]{}<>]")
"""Within a line of other text, a value without quotes ends at one of these."""
_MORE_THAN_A_VALUE = lazy_pattern(
    r"[\w.$]*[(\[{<].*[)\]}>](?:\.\w+)*;?|[\w.-]+[;)\]}]+|.*,|\^.*\$|.*[&;,][\w-]+[=:].*"
)
"""Code, as in `load(path2),`, or further fields."""
_HEADER_IN_TEXT = lazy_pattern(
    rf"""(authorization|cookie) \\?["']? [\ \t]{{0,40}}+ [:=] [\ \t]{{0,40}}+ \\?["']?
    ( {SCHEME}\ +[\w.~+/=:-]*[\w=] | [\w.-]+=[^\s;"'\\]*+ (?:;\ ?[\w.-]+=[^\s;"'\\]*+)* )""",
    re.VERBOSE | re.IGNORECASE,
)
_ELEMENT = lazy_pattern(r"<(?:\w+:)?([\w-]+)(?: [^<>]*)?>(?:<!\[CDATA\[)?([^<]+?)(?:\]\]>)?(?=</)")
_BETWEEN_SEMICOLONS = lazy_pattern(r";[ \t]*(pwd|password)=([^;\s\"'\\]+)", re.IGNORECASE)
_OPTION = lazy_pattern(
    r"""--(?<![^\s"']--) (\w[\w-]{2,60}+)
    (?: \ ++(?:\\*+["'])? | \\*+["'],\s*+\\*+["'] )  # on a line, or in a printed list
    (?![-$`]) ([^\s"'`\\]{6,4096}+)""",
    re.VERBOSE,
)
_ACCOUNT_OF_CURL = lazy_pattern(
    r"""curl\b(?:[^\n|;]|(?<=\\)\n){0,500}?\s(?:-u *|--user[ =])(?:\\*+["'])?"""
    r"""([^\s:"'`\\]*+):([^\s"'`\\]*+)"""
)
_PAIR = lazy_pattern(r"""[(\[]b?'([\w-]{3,60}+)', b?'([^'\n\\]{6,4096}+)'[)\]]""")

Named = tuple[str, str]
"""What a secret is called, and its value."""


def elements_in(text: str) -> list[Named]:
    """Lists the name and text of each XML element that holds only text."""
    return [(name, value.strip()) for name, value in _ELEMENT.findall(text)]


def whole_values_in(text: str) -> Iterator[Named]:
    """Gives the values whose end is beyond doubt: those of headers, elements and whole lines."""
    yield from _HEADER_IN_TEXT.findall(text)
    yield from elements_in(text) if "</" in text else ()
    yield from (("password", value) for _, value in _BETWEEN_SEMICOLONS.findall(text))
    for name, value in _WHOLE_LINE.findall(text):
        is_cut_elsewhere = _ENDS_A_WORD.search(value) and re.search(r"\d", value)
        if is_cut_elsewhere and not _MORE_THAN_A_VALUE.fullmatch(value):
            yield name.rpartition(".")[2], value


def arguments_in(text: str) -> Iterator[Named]:
    """Gives the credentials of a command's options, and of the pairs that Python prints."""
    options = ((name, value.rstrip(".,;)")) for name, value in _OPTION.findall(text))
    yield from ((name, value) for name, value in options if not _MORE_THAN_A_VALUE.fullmatch(value))
    for user, password in _ACCOUNT_OF_CURL.findall(text):
        yield "password", password or user  # a key may stand for the name
    yield from _PAIR.findall(text) if "', " in text else ()


def cells_in_text(text: str, lowered: str) -> Iterator[Named]:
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


def cells_in_list(name: Any, items: Sequence[Any]) -> Iterator[Named]:
    """Gives the items of a list like `api_keys`, a header's value, and those of options."""
    if isinstance(name, str) and name.endswith("s") and names_credential(name[:-1]):
        yield from ((name[:-1], item) for item in items if isinstance(item, str))
    if len(items) == 2:
        yield from cells_in_rows([items[0]], [items[1:]])
    for option, value in pairwise(items):
        if isinstance(option, str) and option.startswith("--") and isinstance(value, str):
            yield option[2:], value


def labelled_value(pair: dict[Any, Any]) -> Iterator[Named]:
    """Reads an object like `{"Name": "/prod/DB_PASSWORD", "Value": ...}`."""
    value = pair.get("value", pair.get("Value"))
    for label in map(pair.get, ("name", "Name", "key", "Key")):
        if isinstance(label, str) and isinstance(value, str):
            yield label.rpartition("/")[2], value


def cells_in_rows(headings: Any, rows: Any) -> Iterator[Named]:
    for row in rows if isinstance(headings, list) and isinstance(rows, list) else ():
        if isinstance(row, list | tuple) and len(row) == len(headings):
            for heading, cell in zip(headings, row, strict=True):
                if isinstance(heading, str) and isinstance(cell, str) and names_credential(heading):
                    yield heading, cell


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line.rstrip()], delimiter=delimiter), [])]
    return []
