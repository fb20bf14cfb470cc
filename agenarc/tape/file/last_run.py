"""What a tape's last run sent that the tape lacked, kept for `tape accept`."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from agenarc._base.documents import read_text, write_atomically
from agenarc.config import home
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Sent
from agenarc.tape.file.format import Tape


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


@dataclass(frozen=True)
class LastRun:
    proposals: list[Proposal]
    used: list[int]


def _file_for(tape_path: Path) -> Path:
    """Gives a path in the home folder, so that a run leaves the checkout clean."""
    return home() / "last-runs" / f"{hashlib.sha256(bytes(tape_path.resolve())).hexdigest()}.json"


def remember(path: Path, tape: Tape, proposals: list[Proposal], used: list[int]) -> None:
    # Without a home folder to write in, a run is still judged; only `tape accept` has nothing.
    with suppress(FileError, OSError, RuntimeError):
        if not proposals:
            forget(path)
            return
        run = {"digest": tape.digest, **asdict(LastRun(proposals, used))}
        write_atomically(_file_for(path), json.dumps(run), mode=0o600)


def forget(path: Path) -> None:
    _file_for(path).unlink(missing_ok=True)


def recall(path: Path, tape: Tape) -> LastRun | None:
    """Reads the last run, or gives None if it was clean or the tape has changed since."""
    if not (file := _file_for(path)).exists():
        return None
    run = json.loads(read_text(file, max_bytes=2**32))
    if run["digest"] != tape.digest:
        return None
    proposals = [Proposal(**p | {"sent": Sent(**p["sent"])}) for p in run["proposals"]]
    return LastRun(proposals, run["used"])
