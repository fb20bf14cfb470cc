"""SQLite as a store that only its owner can read, and as a lock between processes."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agenarc.errors import Halt

_BUSY_SECONDS = 60


class StoreError(Halt):
    """A store cannot be used, whatever the run."""


class Database:
    """A SQLite file with a format version, opened at first use. Without a path it is in memory.

    Each of `migrations` takes the format one version up. Append to them, and never edit one.
    """

    is_scratch: bool = False
    """Nobody would open it after a power cut, so nothing waits for the disk."""

    def __init__(self, path: Path | None, migrations: Sequence[Sequence[str]]) -> None:
        self.path = path
        self._migrations = migrations
        self._connection: sqlite3.Connection | None = None
        self._level: str | None = None

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Opens a transaction. Any commit survives a kill, and a `durable` one a power cut too."""
        try:
            connection = self._connection = self._connection or self._open()
            level = "OFF" if self.is_scratch else "FULL" if durable else "NORMAL"
            if level != self._level:
                connection.execute(f"PRAGMA synchronous = {level}")
                self._level = level
            with connection:
                # It locks at once: SQLite does not wait to upgrade a read lock.
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        """Runs one statement that changes no data."""
        try:
            connection = self._connection = self._connection or self._open()
            return connection.execute(query, parameters).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> StoreError:
        advice = "Check that it can be written; if it is damaged, move it away."
        return StoreError(f"{self.path}: cannot be used: {error}. {advice}")

    def rewrite(self, table: str, column: str, text: str, change: Callable[[str], str]) -> None:
        """Changes each value of a column that holds the text, and erases the old from the disk."""
        with self.transaction(durable=False) as database:
            query = f"SELECT {column}, rowid FROM {table} WHERE instr({column}, ?)"
            rows = [(change(old), row) for old, row in database.execute(query, (text,)).fetchall()]
            if not rows:
                return
            database.execute("PRAGMA secure_delete = ON")
            database.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", rows)
        with suppress(sqlite3.Error):  # a reader may hold the log, which then goes on closing
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _open(self) -> sqlite3.Connection:
        if self.path and not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        file = self.path or ":memory:"
        connection = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            if self.is_scratch:
                connection.execute("PRAGMA synchronous = OFF")
            if self._version(connection) < len(self._migrations):
                _use_write_ahead_log(connection)
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > (newest := len(self._migrations)):
            problem = f"has format {version}, and this AgenArc reads up to {newest}"
            raise StoreError(f"{self.path}: {problem}. Upgrade AgenArc.")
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
            self._connection = self._level = None


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switches to WAL, with retries: SQLite does not wait its turn for this one change."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def try_lock(path: Path | None, wait: float) -> sqlite3.Connection | None:
    """Locks an empty file until the result is closed. None if another holds it for `wait` s.

    SQLite's lock is portable, and a killed process gives it up. Without a path nobody shares it.
    """
    try:
        if path and not path.parent.is_dir():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = sqlite3.connect(path or ":memory:", timeout=wait, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{path}: cannot be made: {error}. Check its folder.") from error
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        return None
    return lock
