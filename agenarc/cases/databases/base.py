"""What every kind of database offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import Any

from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.queries import BoundQuery
from agenarc.cases.databases.tables import Table

Row = dict[str, Any]

MOST_ROWS = 1_000_000
SECONDS_FOR_A_LOCK = 3
SECONDS_FOR_A_QUERY = 20


class NoDatabaseFile(CannotCheck):
    """A SQLite file is not there."""


class AgentDatabase(ABC):
    """Each read has a connection of its own, and so sees only what was committed."""

    name: str
    """What a report calls it. It has no password."""

    @abstractmethod
    def rows(self, statement: BoundQuery) -> list[Row]:
        """Runs a query, and gives its rows as JSON data. Raises `CannotCheck` if it cannot."""

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """Reads every table, as of one moment."""

    def _cannot_read(self, reason: str) -> CannotCheck:
        return CannotCheck(f"the database {self.name}", reason)

    def _require_few(self, rows: int) -> None:
        if rows > MOST_ROWS:
            raise self._cannot_read(f"over {MOST_ROWS:,} rows would be read. Use a narrower `sql`.")

    def _require_distinct(self, columns: Iterable[str]) -> None:
        for name, uses in Counter(columns).items():
            if uses > 1:
                raise self._cannot_read(f"two columns are called '{name}'. Rename one with AS.")
