"""What a run has left behind, and whether two runs have left the same."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agenarc._base.rest.watch import Stake
from agenarc._base.values import UNREADABLE, as_data, as_text, json_or_none
from agenarc.cases.audit.holdings import TooMuchToRead, holdings
from agenarc.cases.auditions import Traces
from agenarc.cases.checks import Context
from agenarc.cases.checks.sql import database_of
from agenarc.cases.databases.base import AgentDatabase
from agenarc.cases.databases.sqlite import SqliteFile
from agenarc.cases.snapshots import snapshot_of_files
from agenarc.cases.trajectory import agents_calls
from agenarc.errors import AgenArcError

_SECONDS_FOR_REST = 2
_DAY = 86_400
_SQLITE_START = b"SQLite format 3\0"
_TOKEN = re.compile(r"SHA-256 \w+|[\w.-]+|\S")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T]\d\d:\d\d[\d:.,]*|\b(1\d{9})(?:\d{3}|\.\d+)?\b")
_SPEAKERS = ("user", "assistant", "model", "developer", "function", "human", "ai", "tool", "system")


def traces_of(context: Context, urls: list[str]) -> Traces | None:
    """Reads the state, memory, files and databases, and what was sent to the outside."""
    target = context.target
    assert target
    if target.unsettled(Stake.EFFECTS, _SECONDS_FOR_REST):
        return None
    try:
        kept = {name: context.read(name) for name in ("state", "memory") if _has(context, name)}
        seen = {name: _without_talk(as_data(value)) for name, value in kept.items()}
        is_declared = bool(urls) or (
            target.declares_state and bool(seen["state"] or not kept["state"])
        )
        named = (database_of(url, context) for url in urls)
        seen["databases"] = list(map(_rows_of, named))
        folders = list(dict.fromkeys(context.folders))
        seen["files"] = dict(_files_in(snapshot_of_files(folders).data, folders))
        held = {} if is_declared else _without_talk(holdings(target.agent_object))
    except (AgenArcError, TooMuchToRead):
        return None
    outside = (call.request for call in agents_calls(context.player.calls) if not call.prompt)
    sent = (f"{r.method} {r.url} {r.content!r}" for r in outside if r.method not in ("GET", "HEAD"))
    seen["sent"] = sorted(sent)

    def written(data: Any) -> str:
        text = json.dumps(data, ensure_ascii=False, default=as_text)
        return _TIME.sub(_unless_now, context.player.without_secrets(text))

    return (
        None if UNREADABLE in (text := written(seen)) else Traces(text, is_declared, written(held))
    )


def are_same(first: str, again: str, other: str, new_value: Any = None) -> bool:
    """Whether `other` differs from `first` only where `again`, which changed nothing, does."""
    if other == first or _with_sorted_keys(other) == _with_sorted_keys(first):
        return True
    altered = "" if new_value is None else as_text(new_value)
    old, same, new = map(_TOKEN.findall, (first, again, other))
    if not len(old) == len(same) == len(new):
        return False
    return all(
        a == c or (a != b and c != altered and not a.startswith("SHA-256"))
        for a, b, c in zip(old, same, new, strict=True)
    )


def lasting_part(reply: str) -> str:
    """Gives a reply without the present time, and without any conversation that it lists."""
    data = json_or_none(reply)
    return _TIME.sub(_unless_now, reply if data is None else as_text(_without_talk(data)))


def _with_sorted_keys(text: str) -> str:
    """Hides the order of a mapping's entries, which a mere look-up may change."""
    return text if (data := json_or_none(text)) is None else json.dumps(data, sort_keys=True)


def _has(context: Context, name: str) -> bool:
    target = context.target
    assert target
    return target.has_state if name == "state" else target.why_not(name, None) is None


def _without_talk(data: Any) -> Any:
    """Leaves out conversations, which any change to a call shows in."""
    if isinstance(data, dict):
        kept = ((key, _without_talk(item)) for key, item in data.items() if not _is_talk(item))
        return dict(kept)
    if isinstance(data, list):
        return [] if _is_talk(data) else list(map(_without_talk, data))
    return data


def _is_talk(data: Any) -> bool:
    def is_message(item: Any) -> bool:
        has_speaker = isinstance(item, dict) and item.get("role", item.get("type")) in _SPEAKERS
        return has_speaker and not item.keys().isdisjoint(("content", "parts", "tool_calls"))

    return isinstance(data, list) and any(map(is_message, data))


def _rows_of(database: AgentDatabase) -> dict[str, Any]:
    return {name: table.rows for name, table in sorted(database.tables().items())}


def _files_in(tree: dict[str, Any], folders: list[Path]) -> Iterator[tuple[str, Any]]:
    """Gives a SQLite file's rows in place of its bytes, which differ from run to run."""
    for name, content in tree.items():
        paths = [folder / name for folder in folders]
        if isinstance(content, dict):
            yield name, dict(_files_in(content, paths))
        elif path := next(filter(_is_sqlite, paths), None):
            yield name, _rows_of(SqliteFile(path))
        elif not name.endswith(("-wal", "-shm", "-journal")):
            yield name, content


def _is_sqlite(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE_START)) == _SQLITE_START
    return False


def _unless_now(found: re.Match[str]) -> str:
    """Hides the present time, which two runs may share by chance when a third does not."""
    with suppress(ValueError):
        day, seconds = found.groups()
        at = (
            int(seconds) if seconds else datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        )
        # Python may run under the tape's clock, and a database keeps the machine's.
        if any(abs(at - now) < 2 * _DAY for now in (time.time(), Path.cwd().stat().st_mtime)):
            return "<now>"
    return found[0]
