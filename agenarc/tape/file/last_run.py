"""What a tape's last run sent that the tape lacked, kept for `tape accept`."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text, write_atomically
from agenarc._base.text import plural, some_of, with_short_paths
from agenarc.config import home
from agenarc.errors import AgenArcError, FileError
from agenarc.tape.file.exchange import Sent
from agenarc.tape.file.format import Tape

MODEL, TOOL_RESULT, PROMPT = "model", "tool result", "prompt"
FLAG_FOR = {MODEL: "--other-model", TOOL_RESULT: "--tool-results"}
"""The changes that `tape accept` takes only if it is told to."""
NOT_KEPT = "This run could not be kept for `tape accept`"

_DAY = 86400
_RUN_AGAIN = "Run it again, and accept that."


class NotAccepted(AgenArcError):
    """A tape has drift that `tape accept` will not take as it is."""


@dataclass(frozen=True)
class Proposal:
    """A request that could take the place of a turn's own."""

    outcome: str
    index: int
    sent: Sent
    diff: list[str]
    times: dict[str, str]
    """The time that the request holds in place of each of the turn's."""
    present: list[str]
    """The times in the request that were the present."""
    changed: list[str] = field(default_factory=list)
    """Which of `model`, `tool result` and `prompt` differ. Any other setting counts as prompt."""
    told: list[str] | None = None
    """The turn's new `told`, if the request holds this run's times and not the tape's."""


@dataclass(frozen=True)
class LastRun:
    """What one playing would change in a tape."""

    proposals: list[Proposal]
    used: list[int]
    digest: str = ""
    """That of the tape which was played."""
    lacked: list[str] = field(default_factory=list)
    """The tape's placeholders for variables whose secret the playing did not have."""

    def as_data(self) -> dict[str, Any]:
        """Gives it as JSON data."""
        return asdict(self)

    @classmethod
    def from_data(cls, data: Any) -> "LastRun":
        """Reads what `as_data` gave, or raises ValueError."""
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(data)


def remember(path: Path, run: LastRun | None, sources: Iterable[Path] = ()) -> str | None:
    """Keeps the run in place of the last, with the state of its files, or says why it cannot."""
    try:
        forget(path)  # first: if the rest fails, an earlier run must not pass for this one
        if run:
            kept = run.as_data() | {"sources": _keep_sources(path, sources)}
            write_atomically(_file_for(path), json.dumps(kept), mode=0o600)
    except (FileError, OSError, RuntimeError):
        return f"{NOT_KEPT}: {_CANNOT_WRITE}" if run else None
    return None


def forget(path: Path) -> None:
    _file_for(path).unlink(missing_ok=True)


def recall(path: Path, tape: Tape) -> LastRun | None:
    """Reads the last run, or gives None if it was clean or the tape has changed since.

    Raises NotAccepted if it is not a run of the files as they are now.
    """
    if why_none_are_kept() or not (file := _file_for(path)).exists():
        return None
    try:
        kept = json.loads(read_text(file, max_bytes=2**32))
        if (run := LastRun.from_data(kept)).digest != tape.digest:
            return None
        ran_at = file.stat().st_mtime
        if (days := int((time.time() - ran_at) / _DAY)) > 0:
            raise NotAccepted(f"{path}: its last run was {plural(days, 'day')} ago. {_RUN_AGAIN}")
        changed = _changed_since(path, kept.get("sources"), ran_at)
    except (ValueError, FileError):
        raise NotAccepted(f"{path}: its last run cannot be read. {_RUN_AGAIN}") from None
    if changed:
        problem = f"{with_short_paths(some_of(list(map(str, changed))))} changed after its last run"
        raise NotAccepted(f"{path}: {problem}. {_RUN_AGAIN}")
    return run


_CANNOT_WRITE = (
    "~/.agenarc/last-runs cannot be written. Mend that, or run with --json FILE and accept with "
    "--from FILE."
)


def why_none_are_kept() -> str | None:
    """Says why no run can be kept on this machine, if that is so."""
    with suppress(RuntimeError):
        folder = _folder()
        nearest = next(up for up in (folder, *folder.parents) if os.path.lexists(up))
        if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
            return None
    return f"No run could be kept: {_CANNOT_WRITE}"


def _folder() -> Path:
    """Gives a place in the home folder, so that a run leaves the checkout clean."""
    return home() / "last-runs"


def _file_for(tape_path: Path) -> Path:
    return _folder() / f"{hashlib.sha256(bytes(tape_path.resolve())).hexdigest()}.json"


def _keep_sources(path: Path, named: Iterable[Path]) -> list[str]:
    """Writes the checksums of the project's files, which the cases of a suite share."""
    from agenarc.tape.file import sources  # only a run that has left its tape needs it

    named = [source.resolve() for source in named]
    project = [source for source in sources.sources_of(path, named) if source not in named]
    files = {_folder() / f"{sources.stamp_of(part)}.sources": part for part in (named, project)}
    for file, part in files.items():
        if file.exists():
            file.touch()
            continue
        write_atomically(file, json.dumps(sources.checksums_of(part)), mode=0o600)
        if part is project:
            _sweep(older_than=file.stat().st_mtime - 2 * _DAY)  # a replay's clock may be a tape's
    return [file.name for file in files]


def _sweep(older_than: float) -> None:
    for file in _folder().glob("*.sources"):
        with suppress(OSError):
            if file.stat().st_mtime < older_than:
                file.unlink()


def _changed_since(path: Path, lists: list[str] | None, ran_at: float) -> list[Path]:
    from agenarc.tape.file import sources

    if lists is None:  # 1.0.0 kept no checksums
        return [source for source in sources.sources_of(path) if source.stat().st_mtime > ran_at]
    checksums = (json.loads(read_text(_folder() / name)) for name in lists)
    return [source for part in checksums for source in sources.changed_among(part)]
