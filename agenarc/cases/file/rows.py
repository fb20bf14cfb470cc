"""Data sets: the rows that fill a case."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text
from agenarc.cases.placeholders import may_be_in, plain_form
from agenarc.errors import FileError

MAX_ROWS = 1_000_000
_DELIMITERS = ",;\t"
_ROWS_BEFORE_HEADER = 20

_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall)[ -]?)?(?:totals?|sum|average|avg|mean|count)(?: result)?"
    r"|(?:gesamt|zwischen)?(?:summe|ergebnis)|gesamt|insgesamt|(?:sous-)?total général|somme"
    r"|totale|totaal|totalt|suma|soma|summa|razem|toplam|итого?|всего|合计|总计|小计|合計|總計"
    r"|総計|小計|합계|총계|(?P<loose>.{1,40} total|totals? .{1,40}|all(?: \w+)?|overall|combined)"
)
_PLAINLY_TOTAL = ("total", "totals", "subtotal", "grand total")
_NUMBER = re.compile(r"[-+−($€£¥ ]*\d[\d.,' \xa0\u202f]*+(?:e[-+]?\d+)?[ %)$€£¥]*", re.IGNORECASE)
_UNIT = re.compile(
    r"\([^\W\d][^()]{0,20}\)|\[[^\W\d][^\[\]]{0,20}\]|[(\[]?(?:[-–—%#$€£¥]|°[CF]"
    r"|(?:in )?(?:[kmµ]?g|[kcm]?m|m?[ls]|sec|min|h|[kMG]B|USD|EUR|GBP|units?|tokens|seconds)"
    r"(?:/\w{1,5})?|count"
    r"|text|str|string|int|integer|float|number|bool|boolean)[)\]]?"
)

Row = dict[str, Any]


def read_rows(path: Path, needed: set[str]) -> list[Row]:
    """Reads a data set. The columns that the case has `needed` show where a table's header is."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".jsonl", ".ndjson"):
        raise FileError(path, "rows must be a .csv, .tsv or .jsonl file. Save it as CSV in UTF-8.")
    found = _table(path, needed) if suffix in (".csv", ".tsv") else _json_lines(path)
    if len(rows := list(islice(found, MAX_ROWS + 1))) > MAX_ROWS:
        raise FileError(path, f"has over the limit of {MAX_ROWS:,} rows. Split it up.")
    return rows


def _json_lines(path: Path) -> Iterator[Row]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() == "[":
            raise FileError(path, "is a JSON list. Write one object on each line.", number)
        if line.strip():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise FileError(path, f"is not one JSON object: {error}.", number) from None
            if not isinstance(row, dict):
                raise FileError(path, "each line must be a JSON object.", number)
            yield row


def _table(path: Path, needed: set[str]) -> Iterator[Row]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter, skipped, header = _find_header(text, needed, path)
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: dict[int, Row] = {}
    try:
        for cells in islice((c for c in reader if "".join(c).strip()), MAX_ROWS + 1):
            line = skipped + reader.line_num
            if "".join(cells[len(header) :]).strip() or any(header[len(cells) :]):
                problem = f"has {len(cells)} cells, but the header has {len(header)}."
                raise FileError(path, f"{problem} Quote text that holds '{delimiter}'.", line)
            rows[line] = {k: cell.strip() for k, cell in zip(header, cells, strict=False) if k}
    except csv.Error as error:
        raise FileError(path, f"{error}. Check the quotes.", skipped + reader.line_num) from None
    for line, kind in _rows_that_are_no_cases(rows):
        advice = "Delete it. If it is a case, give it an `id` that is its own."
        raise FileError(path, f"looks like {kind}, and not a case. {advice}", line)
    yield from rows.values()


def _find_header(text: str, needed: set[str], path: Path) -> tuple[str, int, list[str]]:
    """Finds the first row, and the delimiter, that name the most needed columns."""
    best: tuple[tuple[int, int, int], str, list[str]] | None = None
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in islice(reader, _ROWS_BEFORE_HEADER):
                names = dict.fromkeys(header := _spelt_as_needed(cells, needed))
                found = sum(may_be_in(name, names) for name in needed)
                rank = found, -reader.line_num, len(header)
                if any(header) and (best is None or rank > best[0]):
                    best = rank, delimiter, header
    if best is None:
        raise FileError(path, "is empty. Its first line should name the columns.")
    (_, line_before, _), delimiter, header = best
    if repeated := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise FileError(path, f"the column '{repeated[0]}' is given twice.", -line_before)
    return delimiter, -line_before, header


def _spelt_as_needed(cells: list[str], needed: set[str]) -> list[str]:
    """Gives a column the capitals that the case writes it with, unless they tell columns apart."""
    header = [cell.strip() for cell in cells]
    folded = list(map(_folded, header))
    starts = {name[: mark.start()] for name in needed for mark in re.finditer(r"[.\[]", name)}
    wanted = {*needed, *starts, "id"}
    for name in sorted(wanted.difference(header)):
        if folded.count(_folded(name)) == 1:
            column = folded.index(_folded(name))
            header[column] = header[column] if header[column] in wanted else name
    return header


def _folded(text: str) -> str:
    return plain_form(text).casefold()


def _rows_that_are_no_cases(rows: dict[int, Row]) -> Iterator[tuple[int, str]]:
    """Finds the lines that a spreadsheet has for its reader: units, totals, the header again."""
    first, last = next(iter(rows), 0), next(reversed(rows), 0)
    for line, row in rows.items() if first != last else ():
        if line == first and _gives_units(row, list(rows.values())[1:]):
            yield line, "a row of units"
        elif line != first and _gives_totals(line, rows, is_last=line == last):
            yield line, "a row of totals"
        elif len(row) > 1 and all(k.casefold() == cell.casefold() for k, cell in row.items()):
            yield line, "the header again"


def _gives_units(row: Row, below: list[Row]) -> bool:
    """Whether it has only words for the columns of numbers, or only units, and nothing else."""
    filled = {name: cell for name, cell in row.items() if cell}
    if not filled or any(map(_NUMBER.fullmatch, filled.values())):
        return False
    units = {name for name, cell in filled.items() if _UNIT.fullmatch(cell)}
    if "id" in filled.keys() - units:
        return False
    above_numbers = {name for name in filled if _are_numbers([other[name] for other in below])}
    if len(row) > 1 and units & above_numbers:
        return True
    if units | above_numbers != filled.keys() or (len(row) == 1 and not units & above_numbers):
        return False
    has_like = any(all(_UNIT.fullmatch(other[name]) for name in filled) for other in below)
    return not has_like and (units == filled.keys() or len(filled) < len(row) or bool(units))


def _gives_totals(line: int, rows: dict[int, Row], is_last: bool) -> bool:
    """Whether it has a label such as Total, or no label and the sums of its columns."""
    row = rows[line]
    words = list(islice((c for c in row.values() if c and not _NUMBER.fullmatch(c)), 2))
    if len(row) == 1:
        return False
    if len(words) > 1:
        is_named = _folded(row.get("id") or words[0]).strip(" :*") in _PLAINLY_TOTAL
        return is_named and (is_last or "" in row.values() or _sums_up(line, rows))
    label = _TOTAL.fullmatch(_folded(words[0]).strip(" :*")) if words else None
    if words and not label:
        return False
    has_gaps = "" in row.values()
    if label and not label["loose"] and (has_gaps or is_last):
        return not _NUMBER.fullmatch(row.get("id", ""))
    return bool(label or (is_last and has_gaps)) and _sums_up(line, rows)


def _sums_up(line: int, rows: dict[int, Row]) -> bool:
    above = [row for number, row in rows.items() if number < line]
    numbers = {name: cell for name, cell in rows[line].items() if _NUMBER.fullmatch(cell)}
    with suppress(ValueError):
        return len(above) > 1 and any(
            0 != float(cell) == round(sum(float(row[name] or 0) for row in above), 6)
            for name, cell in numbers.items()
            if name != "id"
        )
    return False


def _are_numbers(cells: list[str]) -> bool:
    return any(cells) and all(_NUMBER.fullmatch(cell) for cell in cells if cell)
