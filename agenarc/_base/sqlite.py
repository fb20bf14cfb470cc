"""A SQLite file that only its owner can read, with a format version."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agenarc.errors import Halt

_BUSY_SECONDS = 60


class StoreError(Halt):
    """A store cannot be used, whatever the run."""


class Database:
    """Opened at first use; without a path it lives in memory.

    Each of `migrations` takes the format one version up. Append to them, and never edit one.
    """

    def __init__(self, path: Path | None, migrations: Sequence[Sequence[str]]) -> None:
        self.path = path
        self._migrations = migrations
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(
        self, writes: bool = True, durable: bool = True
    ) -> Iterator[sqlite3.Connection]:
        """Any commit survives a kill. A `durable` one waits for the disk, against power cuts."""
        try:
            connection = self._connection = self._connection or self._open()
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with connection:
                # A writer locks at once: SQLite does not wait to upgrade a read lock.
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except (sqlite3.Error, OSError) as error:
            advice = "Check that it can be written; if it is damaged, move it away."
            raise StoreError(f"{self.path}: cannot be used: {error}. {advice}") from error

    def _open(self) -> sqlite3.Connection:
        if self.path and not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(
            self.path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None
        )
        try:
            if self._version(connection) < len(self._migrations):
                _use_write_ahead_log(connection)
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise StoreError(
                f"{self.path}: has format {version}, and this AgenArc reads up to "
                f"{len(self._migrations)}. Upgrade AgenArc."
            )
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Read again under the lock: another process may have just done this.
            for statements in self._migrations[self._version(connection) :]:
                for statement in statements:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait its turn for this one change, and two first runs may make it at once."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
