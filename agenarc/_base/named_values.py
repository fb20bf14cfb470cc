"""Finds what stands under a name like `password`: in tables, lines, XML and code."""

import ast
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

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
_LINE = lazy_pattern(r".+\n?")
_HINTS = ("pass", "secret", "key", "token")
_HINT = lazy_pattern("|".join([*_HINTS, "auth"]))

SCHEME = r"(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|splunk)"
"""The word before the credentials in an `Authorization` header."""
_WHOLE_LINE = lazy_pattern(
    r"""^[ \t]*+(?:export |- )?([\w.-]{3,60}+)(?:=|: )([^\s"']{6,4096}+)[ \t]*\r?$""", re.MULTILINE
)
_ENDS_A_WORD = lazy_pattern(r"[\\,;&()\[\]{}<>`]")
"""Within a line of other text, a value without quotes ends at one of these."""
MORE_THAN_A_VALUE = lazy_pattern(
    r"[\w.$]*[(\[{<].*[)\]}>](?:\.\w+)*;?|[\w.-]+[;)\]}]+|.*,|\^.*\$|.*[&;,][\w-]+[=:].*"
    r"|`.*"
)
"""Code, as in `load(path2),`, or further fields."""
_HEADER_IN_TEXT = lazy_pattern(
    rf"""(authorization|cookie) \\?["']? [\ \t]{{0,40}}+ [:=] [\ \t]{{0,40}}+ \\?["']?
    ( {SCHEME}\ +[\w.~+/=:-]*[\w=] | [\w.-]+=[^\s;"'\\]*+ (?:;\ ?[\w.-]+=[^\s;"'\\]*+)* )""",
    re.VERBOSE | re.IGNORECASE,
)
_ELEMENT = lazy_pattern(r"<(?:\w+:)?([\w-]+)(?: [^<>]*)?>(?:<!\[CDATA\[)?([^<]+?)(?:\]\]>)?(?=</)")
_BETWEEN_SEMICOLONS = lazy_pattern(r";[ \t]*(pwd|password)=([^;\s\"'\\]+)", re.IGNORECASE)
_QUOTED_PAIR = r"""b?['"]([\w-]{3,60}+)['"], b?['"]([^'"\n\\]{6,4096}+)['"] ?[)\]]"""
_ANY_PAIR = lazy_pattern(rf"[(\[]{_QUOTED_PAIR}")
_QUOTED = r"""(?:'[^'\n]{0,4096}+'|"[^"\n]{0,4096}+")"""
_CALL = rf"""\((?:{_QUOTED}|[^'"()\n]|\([^()\n]*+\))*+\)"""
_ROW = rf"""[(\[](?:{_QUOTED}|{_CALL}|[^'"()\[\]\n])*+[)\]]"""
_PRINTED_ROWS = lazy_pattern(rf"\[(?=[(\[]'){_ROW}(?:,\s*+{_ROW})++")
"""A list of rows as Python prints it, whose first may hold the headings."""
_HEADINGS_APART = lazy_pattern(rf"(?=\[')({_ROW})[\w\s:=,]{{1,20}}\[({_ROW}(?:,\s*+{_ROW})*+)")
_ACCOUNT = r"id|user(?:name)?|e?mail|login|account"
_NAMES_AN_ACCOUNT = lazy_pattern(rf"(?:\w+_)?(?:{_ACCOUNT})|user_name")
_USUAL_HEADING = lazy_pattern(
    rf"(?:\w+_)?(?:{_ACCOUNT}|name|host|server|service|site|url|env\w*|database|db|phone|role|owner)"
)
_LOOKS_GENERATED = lazy_pattern(
    r"(?=\S{8,}+$)(?![\da-f-]{36}$)(?:(?:\D*+\d++(?=[A-Za-z])){2}|(?=.*\d)(?=.*[a-z]).*[!#$%^&*])"
)
"""Unlike `ThinkPadX1` and `base64Data`, it has several numbers within, or a sign."""
_SUBJECT = lazy_pattern(
    r"(?i)(?:forgot\w*|reset|change|lost|wrong|expired|invalid|missing|rotate|enter)\b"
)
_LONGEST_HEADING = 100
_LONGEST_ROW = 2000
_SHORTEST_IN_AN_ACCOUNT = 10
# Each pattern gives a name and a value, and is tried only on a text that holds one of its hints.
_SIDE_BY_SIDE = {
    # A pair that stands alone may be a list of two names, and `('PASS', ...)` is a verdict.
    ("[(", "[[", "(("): lazy_pattern(rf"(?:[(\[]|[)\]],\s++)[(\[](?!(?i:.pass\W)){_QUOTED_PAIR}"),
    ("define(", "env(", "environ."): lazy_pattern(
        rf"(?:define|[gs]etenv|environ\.(?:get|setdefault))\( ?{_QUOTED_PAIR}"
    ),
    ("value",): lazy_pattern(  # as Kubernetes and .NET have them
        r"""(?:name: |key=)"?([\w.-]{3,60}+)"?\s++value(?:: |=)["']?([^\s"']{6,4096}+)"""
    ),
    ("ENV ", "configure set ", "machine "): lazy_pattern(  # Dockerfiles, the AWS CLI and `.netrc`
        r"""(?:ENV|configure set|login \S++)\s++(\w{3,60}+) ["']?([^\s"'\\]{6,4096}+)"""
    ),
    ("-[ RECORD",): lazy_pattern(r"(?m)^(\w{3,60}+) ++\| (\S{6,4096}+)\r?$"),  # psql's
    ("PASSWORD '",): lazy_pattern(r"(PASSWORD) '([^'\n]{6,4096}+)'"),
}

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
        if is_cut_elsewhere and not MORE_THAN_A_VALUE.fullmatch(value):
            yield name.rpartition(".")[2], value


def pairs_in(text: str) -> Iterator[Named]:
    """Gives the names and values that stand side by side, with no sign between them."""
    for hints, pattern in _SIDE_BY_SIDE.items():
        if any(map(text.__contains__, hints)):
            yield from pattern.findall(text)


def lone_pairs_in(text: str) -> list[Named]:
    """Lists each two quoted texts in brackets, which may as well be two names."""
    return _ANY_PAIR.findall(text) if "', " in text or '", ' in text else []


def cells_in_text(text: str, lowered: str) -> Iterator[Named]:
    """Gives the heading and the text of each cell that may hold a credential."""
    if not any(map(lowered.__contains__, _HINTS)):
        return
    for printed in _PRINTED_ROWS.findall(text) if "[('" in text or "[['" in text else ():
        yield from cells_below_headings(_rows_printed_in(printed))
    for top, rows in _HEADINGS_APART.findall(text) if "['" in text else ():
        yield from cells_below_headings(_rows_printed_in(f"[{top}, {rows}"))
    if "\n" not in text:
        return
    text, at = text.translate(_AS_BARS).lstrip("\ufeff") if not text.isascii() else text, 0
    while found := _HEADINGS.search(text, at):
        at = found.end()
        headings = _cells(found[0], found[1])
        if any(map(heads_credentials, headings)):
            rows = [headings]
            while (line := _LINE.match(text, at)) and (found[1] in line[0] or _RULE.match(line[0])):
                at = line.end()
                rows.append(_cells(line[0], found[1]))
            yield from cells_below_headings(rows, starts_with_headings=not _is_a_later_row(found))
    for frame in _DATA_FRAME.finditer(text) if "\n0 " in text else ():
        rows = [line.split()[1:] for line in frame[2].splitlines()]
        yield from cells_in_rows(frame[1].split(), rows)


def _is_a_later_row(line: re.Match[str]) -> bool:
    """Whether the line above has as many cells, unless that is the top of a box."""
    above = line.string[max(line.start() - _LONGEST_ROW, 0) : line.start()].splitlines()[-2:]
    if above and _RULE.search(above[-1]):
        above = above[:-1]
    return bool(above) and above[-1].count(line[1]) == line[0].count(line[1])


def _rows_printed_in(printed: str) -> list[list[Any]]:
    """Gives None for a cell like `Decimal('1.50')`. A `repr` that is no Python spoils all."""
    with suppress(ValueError, SyntaxError, AttributeError):
        rows = cast(Any, ast.parse(f"{printed}]", mode="eval").body).elts
        return [[getattr(cell, "value", None) for cell in row.elts] for row in rows]
    return []


def cells_below_headings(
    rows: Sequence[Any], starts_with_headings: bool = False
) -> Iterator[Named]:
    """Reads a table in which any row may be the headings, or may only look like them.

    A row surely is if it also has a usual one, such as `user`. Below or beside another, a cell
    counts only if it looks generated.
    """
    columns: dict[tuple[int, int], tuple[str, bool]] = {}  # by the row's length, and the place
    for number, row in enumerate(rows):
        cells = (
            [c if isinstance(c, str) else "" for c in row] if isinstance(row, list | tuple) else []
        )
        for (length, at), (heading, is_sure) in columns.items():
            if length == len(cells) and (is_sure or _LOOKS_GENERATED.match(cells[at])):
                yield heading, cells[at]
        if named := [at for at, cell in enumerate(cells) if heads_credentials(cell)]:
            tells = _NAMES_AN_ACCOUNT if len(cells) == 2 else _USUAL_HEADING
            is_first = starts_with_headings and not number
            if is_sure := is_first or any(
                tells.fullmatch(in_words(c)) for c in cells if len(c) < 40
            ):
                columns = {place: (heading, False) for place, (heading, _) in columns.items()}
            for at in named:
                # In a list of pairs, the next line's value has another name.
                if is_sure or (len(cells) > 2 and (len(cells), at) not in columns):
                    columns[len(cells), at] = cells[at], is_sure
                beside = next(filter(None, cells[at + 1 :]), "")
                yield from [(cells[at], beside)] * bool(_LOOKS_GENERATED.match(beside))


def cells_in_list(name: Any, items: Sequence[Any]) -> Iterator[Named]:
    """Gives the items of a list like `api_keys`, and the value of a pair, as headers have them."""
    if isinstance(name, str) and name.endswith("s") and names_credential(name[:-1]):
        yield from ((name[:-1], item) for item in items if isinstance(item, str))
    if len(items) == 2:
        if (
            name == "auth"
            and isinstance(items[1], str)
            and len(items[1]) >= _SHORTEST_IN_AN_ACCOUNT
        ):
            yield "password", items[1]
        yield from cells_in_rows([items[0]], [items[1:]])


def labelled_value(pair: dict[Any, Any]) -> Iterator[Named]:
    """Reads an object like `{"Name": "/prod/DB_PASSWORD", "Value": ...}`."""
    value = pair.get("value", pair.get("Value"))
    for label in map(pair.get, ("name", "Name", "key", "Key")):
        if isinstance(label, str) and isinstance(value, str):
            yield label.rpartition("/")[2], value


def heads_credentials(cell: str) -> bool:
    """Whether a cell names one, and is no subject like `Forgot password`."""
    is_likely = len(cell) <= _LONGEST_HEADING and _HINT.search(cell.lower())
    return bool(is_likely) and names_credential(cell) and not _SUBJECT.match(cell)


def cells_in_rows(headings: Any, rows: Any) -> Iterator[Named]:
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
