"""A table's rows, and which of them are the same row at two moments."""

import sys
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from agenarc._base.values import as_text

COLUMNS = "(columns)"
"""Stands among the rows for the list of columns, if that has changed and no row would show it."""

_Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    primary_key: list[str]
    rows: _Rows


def aligned(
    old: Table | None, new: Table | None, varying: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives each table's rows by a key that a row keeps: its primary key, else `#` and a number."""
    either = old or new
    assert either
    old, new = (one or Table(either.columns, either.primary_key, []) for one in (old, new))
    key = old.primary_key if old.primary_key == new.primary_key else []
    before, after = (_by_key(table.rows, key) for table in (old, new))
    if before is None or after is None:
        before, after = _numbered(old.rows, new.rows, varying)
    if set(old.columns) != set(new.columns) and not (old.rows and new.rows):
        before[COLUMNS], after[COLUMNS] = old.columns, new.columns
    return before, after


def rows_by_key(table: dict[str, Any]) -> _Rows:
    """Lists the rows of what `aligned` gives, in an order that no database has a say in."""

    def rank(key: str) -> list[tuple[int, str]]:
        parts = key.removeprefix("#").split(",")
        return [(len(part), part) if part.isdecimal() else (sys.maxsize, part) for part in parts]

    return [table[key] for key in sorted(table.keys() - {COLUMNS}, key=rank)]


def _by_key(rows: _Rows, key: Sequence[str]) -> dict[str, Any] | None:
    keyed = {",".join(as_text(row[column]) for column in key): row for row in rows if key}
    return keyed if key and len(keyed) == len(rows) else None  # SQLite lets null keys repeat


def _numbered(
    old: _Rows, new: _Rows, varying: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Pairs equal rows, as often as each is there, and then those equal but for `varying`."""
    before = {f"#{number}": row for number, row in enumerate(sorted(old, key=repr), 1)}
    after: dict[str, Any] = {}
    left = sorted(new, key=repr)
    for ignored in ((), varying):
        free = defaultdict[str, deque[str]](deque)
        for name, row in before.items():
            if name not in after:
                free[_spelling(row, ignored)].append(name)
        unpaired, left = left, []
        for row in unpaired:
            if names := free[_spelling(row, ignored)]:
                after[names.popleft()] = row
            else:
                left.append(row)
    return before, after | {f"#{n}": row for n, row in enumerate(left, len(before) + 1)}


def _spelling(row: dict[str, Any], ignored: Collection[str]) -> str:
    return repr([entry for entry in row.items() if entry[0] not in ignored])
