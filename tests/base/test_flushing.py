import asyncio
import os
import threading

import pytest

from agenarc._base.flushing import Flusher
from agenarc._base.sqlite import StoreError


@pytest.fixture
def flusher(tmp_path):
    (tmp_path / "a.sqlite3-wal").touch()
    yield (flusher := Flusher(tmp_path / "a.sqlite3"))
    flusher.close()


def test_commits_share_a_sync_but_never_one_that_began_before_them(flusher, monkeypatch):
    syncs, has_begun, may_end = [], threading.Event(), threading.Event()

    def sync(file):
        has_begun.set()
        syncs.append(may_end.wait(60))

    async def commit():
        flusher.note()
        await flusher.flush()
        return len(syncs)

    async def go():
        first = asyncio.create_task(commit())
        await asyncio.to_thread(has_begun.wait, 60)
        others = [asyncio.create_task(commit()) for _ in range(9)]
        await asyncio.sleep(0)
        may_end.set()
        await first
        return await asyncio.gather(*others)

    monkeypatch.setattr(os, "fdatasync", sync, raising=False)
    assert asyncio.run(go()) == [2] * 9


@pytest.mark.parametrize("blocks", [False, True])
def test_a_disk_that_fails_is_reported(flusher, monkeypatch, blocks):
    monkeypatch.setattr(os, "fdatasync", lambda file: os.fsync(-1 % 2**20), raising=False)
    flusher.note()
    with pytest.raises(StoreError, match="cannot be written"):
        asyncio.run(flusher.flush(blocks))
