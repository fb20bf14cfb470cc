"""Data sets: the rows that fill a case."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text
from agenarc.errors import FileError

MAX_ROWS = 1_000_000
_DELIMITERS = ",;\t"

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
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if reader.line_num <= skipped or not "".join(cells).strip():
                continue
            if "".join(cells[len(header) :]).strip() or any(header[len(cells) :]):
                problem = f"has {len(cells)} cells, but the header has {len(header)}."
                advice = f"Quote text that holds '{delimiter}'."
                raise FileError(path, f"{problem} {advice}", reader.line_num)
            yield {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise FileError(path, f"{error}. Check the quotes.", reader.line_num) from None


def _find_header(text: str, needed: set[str], path: Path) -> tuple[str, int, list[str]]:
    """Finds the first line, and the delimiter, that name the most needed columns."""
    spelling = {name.casefold(): name for name in (*needed, "id")}
    best: tuple[tuple[int, int, int], str, list[str]] | None = None
    for number, line in enumerate(text.split("\n", 20)[:20], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [spelling.get(cell.strip().casefold(), cell.strip()) for cell in cells]
            rank = len(needed.intersection(names)), -number, len(names)
            if any(names) and (best is None or rank > best[0]):
                best = rank, delimiter, names
    if best is None:
        raise FileError(path, "is empty. Its first line should name the columns.")
    (_, line_before, _), delimiter, header = best
    if repeated := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise FileError(path, f"the column '{repeated[0]}' is given twice.", -line_before)
    return delimiter, -line_before, header
