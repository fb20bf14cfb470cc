"""Reads a SQLite file."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from agenarc.cases.databases.base import (
    MOST_ROWS,
    SECONDS_FOR_A_LOCK,
    SECONDS_FOR_A_QUERY,
    AgentDatabase,
    NoDatabaseFile,
    Row,
)
from agenarc.cases.databases.queries import BoundQuery
from agenarc.cases.databases.tables import Table
from agenarc.errors import did_you_mean

# A virtual table has no page, and may need an extension. What it stores is in ordinary ones.
_TABLES = r"""
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""
_PRIMARY_KEY = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
_STEPS_BETWEEN_LOOKS = 100_000


class SqliteFile(AgentDatabase):
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)

    def rows(self, statement: BoundQuery) -> list[Row]:
        with self._reading() as connection:
            return self._fetch(connection, statement.text("?{}".format), statement.parameters)[1]

    def tables(self) -> dict[str, Table]:
        tables, total = {}, 0
        with self._reading() as connection:
            connection.execute("BEGIN")
            for (name,) in connection.execute(_TABLES).fetchall():
                key = [column for (column,) in connection.execute(_PRIMARY_KEY, [name])]
                quoted = name.replace('"', '""')
                columns, rows = self._fetch(connection, f'SELECT * FROM "{quoted}"')
                self._require_few(total := total + len(rows))
                tables[name] = Table(columns, key, rows)
        return tables

    def _fetch(
        self, connection: sqlite3.Connection, query: str, parameters: Sequence[Any] = ()
    ) -> tuple[list[str], list[Row]]:
        with closing(connection.execute(query, parameters)) as cursor:
            self._require_distinct(columns := [column[0] for column in cursor.description])
            self._require_few(len(rows := cursor.fetchmany(MOST_ROWS + 1)))
        return columns, [dict(zip(columns, map(_as_data, row), strict=True)) for row in rows]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if not self._path.is_file():
            advice = did_you_mean(
                self._path.name, (one.name for one in self._path.parent.glob("*"))
            )
            raise NoDatabaseFile(f"the database {self.name}", f"there is no such file.{advice}")
        # With a log, `rw` would merge it into the file. Without one, `ro` would leave one behind.
        mode = "ro" if Path(f"{self._path.resolve()}-wal").exists() else "rw"
        address, end = f"{self._path.as_uri()}?mode={mode}", time.monotonic() + SECONDS_FOR_A_QUERY
        try:
            with closing(sqlite3.connect(address, SECONDS_FOR_A_LOCK, uri=True)) as connection:
                connection.execute("PRAGMA query_only = ON")
                connection.text_factory = lambda text: text.decode(errors="backslashreplace")
                connection.set_progress_handler(
                    lambda: time.monotonic() > end, _STEPS_BETWEEN_LOOKS
                )
                yield connection
        except (sqlite3.Error, UnicodeError) as error:
            is_late = time.monotonic() > end
            reason = f"reading it took over {SECONDS_FOR_A_QUERY} s" if is_late else error
            raise self._cannot_read(f"{reason}.") from None


def _as_data(value: Any) -> Any:
    return f"\\x{value.hex()}" if isinstance(value, bytes) else value  # as PostgreSQL writes them
