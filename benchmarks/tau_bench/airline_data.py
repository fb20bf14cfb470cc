"""The airline's database. Each run has its own, and parses only the records that it touches."""

import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Tables = dict[str, dict[str, Record]]

_BEFORE_A_KEY = b'\n    "'
"""In these files, only the key of a record starts a line with four spaces."""


@cache
def content_of(table: str) -> bytes:
    data = Path(os.environ["AGENARC_TAU_BENCH"], "tau_bench", "envs", "airline", "data")
    content = (data / f"{table}.json").read_bytes()
    if not content.startswith(b"{" + _BEFORE_A_KEY):
        content = json.dumps(json.loads(content), indent=4).encode()
    return content


def _stored(table: str, key: str) -> Record | None:
    content, label = content_of(table), f"\n    {json.dumps(key)}: ".encode()
    if (start := content.find(label)) < 0:
        return None
    end = content.index(b"\n    }", start) + len(b"\n    }")
    record: Record = json.loads(content[start + len(label) : end])
    return record


@cache
def all_flights() -> list[Record]:
    """Lists the flights, which no tool changes."""
    return list(json.loads(content_of("flights")).values())


class Database:
    """The tables `users`, `reservations` and `flights`, with any changes to them."""

    def __init__(self, changes: Tables | None = None) -> None:
        self._touched: Tables = {"users": {}, "reservations": {}, "flights": {}}
        for table, records in (changes or {}).items():
            self._touched[table] |= records

    def get(self, table: str, key: str) -> Record | None:
        """Gives a record. What is changed in it stays changed."""
        if key not in self._touched[table] and (record := _stored(table, key)):
            self._touched[table][key] = record
        return self._touched[table].get(key)

    def add(self, table: str, key: str, record: Record) -> None:
        self._touched[table][key] = record

    def changes(self) -> Tables:
        """Gives the records that are new, or differ from those in the files."""
        return {
            table: {key: record for key, record in records.items() if record != _stored(table, key)}
            for table, records in self._touched.items()
        }

    def part(self, like: Iterable[Tables]) -> Tables:
        """Gives its own version of each record that any of these changes has."""
        part: Tables = {table: {} for table in self._touched}
        for table, records in (entry for changes in like for entry in changes.items()):
            part[table] |= {key: own for key in records if (own := self.get(table, key))}
        return part
