"""Finds the cells of a table that stand under a heading like `password`."""

import ast
import csv
import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, cast

from agenarc._base.credential_names import in_words, names_credential
from agenarc._base.patterns import lazy_pattern

_NAME = r"""[ "]*+\w[\w -]{0,60}+"?"""
# Indented names, and a last comma, are those of code. Only a table's bars may stand outside.
_HEADINGS = lazy_pattern(
    rf"^(?:(?! )|(?=[\w ]++\|))\|?{_NAME}([,;|\t])(?:{_NAME}\1)*+(?:{_NAME}|(?<=\|))\r?\n",
    re.MULTILINE,
)
_RULE = lazy_pattern(r"[-+=\u2500-\u257f]{3}")
_AS_BARS = str.maketrans("\u2502\u2503", "||")
_DATA_FRAME = lazy_pattern(r"^ {2}([\w ]++)\n((?:\d++ .*+\n?)++)", re.MULTILINE)
"""A table as pandas prints it."""
_ALIGNED_HEADINGS = lazy_pattern(
    r"^ *+(?:\w++(?:[ -]\w++){0,3}+ {2,}+)++[\w -]{0,60}+\r?\n", re.MULTILINE
)
_ALIGNED_CELL = lazy_pattern(r"\S++(?: \S++)*+")
_HTML_ROW = lazy_pattern(r"<tr\b", re.IGNORECASE)
_HTML_CELL = lazy_pattern(
    r"<t[dh]\b[^<>]*+>(?:\s*+<(?!/?t[dhr]\b)[^<>]*+>)*+([^<]*+)", re.IGNORECASE
)
_LINE = lazy_pattern(r".+\n?")
_HINTS = ("pass", "secret", "key", "token")
_HINT = lazy_pattern("|".join([*_HINTS, "auth"]))

_QUOTED = r"""(?:'[^'\n]{0,4096}+'|"[^"\n]{0,4096}+")"""
_CALL = rf"""\((?:{_QUOTED}|[^'"()\n]|\([^()\n]*+\))*+\)"""
_ROW = rf"""[(\[](?:{_QUOTED}|{_CALL}|[^'"()\[\]\n])*+[)\]]"""
_PRINTED_ROWS = lazy_pattern(rf"\[(?=[(\[]'){_ROW}(?:,\s*+{_ROW})++")
"""A list of rows as Python prints it, whose first may hold the headings."""
_HEADINGS_APART = lazy_pattern(rf"(?=\[')({_ROW})[\w\s:=,]{{1,20}}\[({_ROW}(?:,\s*+{_ROW})*+)")
_LIKE_A_HEADING = lazy_pattern(r"(?:[^\W\d]|[ ()/#.*?-]){0,40}+\d?")
_USUAL_HEADING = lazy_pattern(
    r"user|mail|login|account|(?:^|_)(?:id|name|host|server|service|site|url|env|db|database|role)$"
)
_SURE_HEADINGS = {
    "id",
    "user",
    "username",
    "user_name",
    "user_id",
    "email",
    "name",
    "host",
    "account",
}
_OF_BOTH_CASES = lazy_pattern(r"(?=.*[a-z])(?=.*[A-Z])[^_]+$")
_LOOKS_GENERATED = lazy_pattern(
    r"(?=\S{8,}+$)(?![\da-f-]{36}$)"
    r"(?:(?:\D*+\d++(?=[A-Za-z])){2}|(?=.*\d)(?=.*[a-z]).*[!#$%^&*]|(?:[^A-Z]*+[A-Z]++){5})"
)
"""Unlike `ThinkPadX1` and `base64Data`, it has a sign, or many numbers or capitals within."""
_SUBJECT = lazy_pattern(
    r"(?i)(?:forgot\w*|reset|change|lost|wrong|expired|invalid|missing|rotate|enter)\b"
)
_LONGEST_HEADING = 100
_LONGEST_ROW = 2000


class TableCell(NamedTuple):
    heading: str
    text: str
    is_sure: bool
    """Else what was taken for its heading could be data, so the cell has to be compared."""


class _Column(NamedTuple):
    heading: str
    width: int
    takes_any: bool
    """Else only a cell that looks generated counts."""
    is_sure: bool


def cells_in_text(text: str, lowered: str) -> Iterator[TableCell]:
    """Gives the heading and the text of each cell that may hold a credential."""
    if not any(map(lowered.__contains__, _HINTS)):
        return
    for printed in _PRINTED_ROWS.findall(text) if "[('" in text or "[['" in text else ():
        yield from cells_below_headings(_rows_printed_in(printed))
    for top, rows in _HEADINGS_APART.findall(text) if "['" in text else ():
        yield from cells_below_headings(_rows_printed_in(f"[{top}, {rows}"))
    for table in text.split("</table>") if "</td>" in lowered else ():
        rows = [_HTML_CELL.findall(row) for row in _HTML_ROW.split(table)[1:]]
        rows = [[html.unescape(cell).strip() for cell in row] for row in rows]
        yield from cells_below_headings(rows)
    if "\n" not in text:
        return
    text, at = text.translate(_AS_BARS).lstrip("\ufeff") if not text.isascii() else text, 0
    while found := _HEADINGS.search(text, at):
        at = found.end()
        headings = _cells(found[0], found[1])
        if any(map(heads_credentials, headings)):
            rows = [*(above := _row_above(found)), headings]
            while (line := _LINE.match(text, at)) and (found[1] in line[0] or _RULE.match(line[0])):
                at = line.end()
                rows.append(_cells(line[0], found[1]))
            yield from cells_below_headings(rows, starts_with_headings=not above)
    for frame in _DATA_FRAME.finditer(text) if "\n0 " in text else ():
        rows = [line.split()[1:] for line in frame[2].splitlines()]
        yield from cells_below_headings([frame[1].split(), *rows], starts_with_headings=True)
    yield from _in_aligned_columns(text) if "  " in text else ()


def _in_aligned_columns(text: str) -> Iterator[TableCell]:
    """Reads tables that only spaces lay out, down to the first line with other columns."""
    at = 0
    while found := _ALIGNED_HEADINGS.search(text, at):
        at, rows = found.end(), [_ALIGNED_CELL.findall(found[0])]
        if len(rows[0]) > 1 and any(map(heads_credentials, rows[0])):
            while line := _LINE.match(text, at):
                row = _ALIGNED_CELL.findall(line[0])
                if not (1 < len(row) <= len(rows[0]) or _RULE.search(line[0])):
                    break
                at = line.end()
                # With a cell left empty, the others would be taken for the wrong columns.
                rows.append(row if len(row) == len(rows[0]) else _by_place(line[0], found[0]))
            yield from cells_below_headings(rows)


def _by_place(line: str, headings: str) -> list[str]:
    cells = {cell.start(): cell[0] for cell in _ALIGNED_CELL.finditer(line)}
    return [cells.get(heading.start(), "") for heading in _ALIGNED_CELL.finditer(headings)]


def _row_above(line: re.Match[str]) -> list[list[str]]:
    """Gives the line above if it has as many cells, and is not the top of a box."""
    above = line.string[max(line.start() - _LONGEST_ROW, 0) : line.start()].splitlines()[-2:]
    if above and _RULE.search(above[-1]):
        above = above[:-1]
    alike = (one for one in above[-1:] if one.count(line[1]) == line[0].count(line[1]))
    return [_cells(one, line[1]) for one in alike]


def _rows_printed_in(printed: str) -> list[list[Any]]:
    """Gives None for a cell like `Decimal('1.50')`. A `repr` that is no Python spoils all."""
    with suppress(ValueError, SyntaxError, AttributeError):
        rows = cast(Any, ast.parse(f"{printed}]", mode="eval").body).elts
        return [[getattr(cell, "value", None) for cell in row.elts] for row in rows]
    return []


def cells_below_headings(
    rows: Sequence[Any], starts_with_headings: bool = False
) -> Iterator[TableCell]:
    """Reads a table whose headings may stand below a title or another table, or be missing."""
    columns: dict[int, _Column] = {}
    fullest, has_a_sentence = 0, False
    for number, row in enumerate(one for one in rows if isinstance(one, list | tuple)):
        for at, column in columns.items():
            # Some leave out a row's last cells if they are empty. A longer row may be prose.
            takes_any = column.takes_any and len(row) <= column.width
            is_there = at < len(row) and isinstance(row[at], str)
            if is_there and (takes_any or _LOOKS_GENERATED.match(row[at])):
                yield TableCell(column.heading, row[at], column.is_sure)
        filled = [str(cell).removesuffix(":") for cell in row if cell not in (None, "")]
        is_below_a_title = number and (len(filled) > fullest or (number == 1 and has_a_sentence))
        fullest = max(fullest, len(filled))
        has_a_sentence = not number and any(cell.count(" ") > 1 for cell in filled)
        if not any(map(heads_credentials, filled)):
            continue
        names = [in_words(cell) for cell in filled if _LIKE_A_HEADING.fullmatch(cell)]
        is_likely = is_below_a_title or any(map(_USUAL_HEADING.search, names))
        is_likely = is_likely and len(filled) - len(names) <= (0 if number else len(filled) / 2)
        takes_any = bool(is_likely or (starts_with_headings and not number))
        is_sure = takes_any and not number and not _SURE_HEADINGS.isdisjoint(names)
        for at, cell in enumerate(str(one).removesuffix(":") for one in row):
            if heads_credentials(cell):
                column = _Column(cell, len(row), takes_any, is_sure)
                old = columns.get(at, column)
                columns[at] = (old if old.takes_any else column)._replace(
                    width=max(old.width, len(row))
                )
        for at, (label, value) in enumerate(pairwise(filled)):
            # Further right, a label may be a way to sign in, and what follows a request's id.
            is_value = _LOOKS_GENERATED.match(value) and (not at or _OF_BOTH_CASES.match(value))
            if is_value and heads_credentials(label):
                yield TableCell(label, value, False)


def heads_credentials(cell: str) -> bool:
    """Whether a cell names one, and is no subject like `Forgot password`."""
    is_likely = len(cell) <= _LONGEST_HEADING and _HINT.search(cell.lower())
    return bool(is_likely) and names_credential(cell) and not _SUBJECT.match(cell)


def cells_in_rows(headings: Any, rows: Any) -> Iterator[tuple[str, str]]:
    for row in rows if isinstance(headings, list) and isinstance(rows, list) else ():
        if isinstance(row, list | tuple) and len(row) == len(headings):
            for heading, cell in zip(headings, row, strict=True):
                if (
                    isinstance(heading, str)
                    and isinstance(cell, str)
                    and heads_credentials(heading)
                ):
                    yield heading, cell


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line.rstrip()], delimiter=delimiter), [])]
    return []
