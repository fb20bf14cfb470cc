"""Brings a store's commits to the disk while the event loop goes on, and many of them at once."""

import asyncio
import os
from concurrent import futures
from contextlib import suppress
from pathlib import Path

from agenarc._base.sqlite import StoreError


class Flusher:
    """Makes the commits of a SQLite file that were not `durable` survive a power cut after all.

    It syncs the write-ahead log, as a durable commit does. Without a path it does nothing.
    """

    def __init__(self, database: Path | None) -> None:
        self._log = database and database.with_name(f"{database.name}-wal")
        self._thread: futures.ThreadPoolExecutor | None = None
        self._under_way: futures.Future[None] | None = None
        self._noted = self._flushed = 0

    def note(self) -> None:
        """Takes note of a commit that the next `flush` must cover."""
        self._noted += bool(self._log)

    async def flush(self, blocks: bool = False) -> None:
        """Waits until all that was noted is on the disk. If it `blocks`, it starts no thread."""
        wanted = self._noted
        while self._flushed < wanted:
            if blocks:
                self._sync()
                continue
            if self._under_way is None or self._under_way.done():
                self._thread = self._thread or futures.ThreadPoolExecutor(1, "agenarc-flush")
                self._under_way = self._thread.submit(self._sync)
            await asyncio.shield(asyncio.wrap_future(self._under_way))

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()
            self._thread = None

    def _sync(self) -> None:
        assert self._log
        covered = self._noted
        try:
            # SQLite holds no lock on this file, which closing it here would give up.
            with suppress(FileNotFoundError), self._log.open("r+b", buffering=0) as log:
                getattr(os, "fdatasync", os.fsync)(log.fileno())
        except OSError as error:
            raise StoreError(f"{self._log}: cannot be written: {error}. Check its disk.") from error
        self._flushed = max(self._flushed, covered)
