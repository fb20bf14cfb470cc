"""Copies of what an agent keeps: its state, its files or a database. They judge nothing.

Each has `comparable`, which gives it and a later one as two values for `differences`.
"""

import pickle
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path
from typing import Any, Self

from agenarc._base.values import UNREADABLE
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.base import AgentDatabase, NoDatabaseFile
from agenarc.cases.databases.tables import Table, aligned
from agenarc.cases.written_text import text_of_file

_LARGEST_TEXT = 2**20


@dataclass(frozen=True)
class Snapshot:
    """JSON data as it was at one moment."""

    data: Any

    def comparable(self, later: Self, varying: Collection[str] = ()) -> tuple[Any, Any]:
        return self.data, later.data


@dataclass(frozen=True)
class DatabaseSnapshot(Snapshot):
    """The committed rows of every table. They compare as `{table: {primary key: row}}`."""

    data: dict[str, Table]
    lack: NoDatabaseFile | None = None
    """Why it has no tables, if its file is not there."""

    def comparable(self, later: Self, varying: Collection[str] = ()) -> tuple[Any, Any]:
        """Rows without a primary key are the same row if they differ only in `varying` columns."""
        if later.lack:
            raise later.lack
        old, new = dict[str, Any](), dict[str, Any]()
        for name in self.data | later.data:
            before, after = aligned(self.data.get(name), later.data.get(name), varying)
            old |= {name: before} if name in self.data else {}
            new |= {name: after} if name in later.data else {}
        return old, new


def snapshot_of_state(state: Any) -> Snapshot:
    """Copies it, since a target may hand out what it goes on changing."""
    return Snapshot(pickle.loads(pickle.dumps(state)))


def snapshot_of_database(database: AgentDatabase) -> DatabaseSnapshot:
    try:
        return DatabaseSnapshot(database.tables())
    except NoDatabaseFile as lack:  # the agent may be about to make it
        return DatabaseSnapshot({}, lack)


def snapshot_of_files(folders: Sequence[Path]) -> Snapshot:
    """Gives each file's text, or else its digest, by folder and name. The first folder wins."""
    tree: dict[str, Any] = {}
    for folder in reversed(distinct := list(dict.fromkeys(folders))):
        if not folder.is_dir():
            raise CannotCheck("the files", f"{folder} is not a folder on this machine.")
        tree |= _tree(folder, distinct)
    return Snapshot(tree)


def _tree(folder: Path, apart: Collection[Path]) -> dict[str, Any]:
    paths = (path for path in sorted(folder.iterdir()) if path.name != "__pycache__")
    return {path.name: _content(path, apart) for path in paths if path not in apart}


def _content(path: Path, apart: Collection[Path]) -> Any:
    try:
        if path.is_symlink():
            return f"<link to {path.readlink()}>"
        if path.is_dir():
            return _tree(path, apart)
        if not path.is_file():
            return "<special file>"
        size = path.stat().st_size
        if size <= _LARGEST_TEXT and not (text := text_of_file(path)).startswith(UNREADABLE):
            return text
        with path.open("rb") as file:
            return f"<{size:,} bytes, SHA-256 {file_digest(file, 'sha256').hexdigest()[:16]}>"
    except OSError as error:
        return f"{UNREADABLE}file: {error.strerror}>"
