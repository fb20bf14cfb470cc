"""Reads and writes the tape file, `NAME.tape.yaml`."""

import json
import re
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator

from agenarc._base import documents
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.shared import Packer, Unpacker
from agenarc.tape.file.turns import RecordedTurn, ScriptedTurn, ToolTurn, write_turn

VERSION = 2

Turn = ScriptedTurn | Exchange


def _kind_of_turn(turn: Any) -> str:
    keys = turn if isinstance(turn, dict) else ()
    if "request" in keys or "response" in keys:
        return "(recorded)"
    return "(tool)" if "tool" in keys else "(scripted)"


def _compiles(pattern: str) -> str:
    try:
        matches_nothing = re.fullmatch(pattern, "")
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    if matches_nothing:
        raise ValueError("this pattern matches empty text. Use + in place of *")
    return pattern


def _is_moment(text: str) -> str:
    try:
        if datetime.fromisoformat(text).tzinfo:
            return text
    except ValueError:
        pass
    raise ValueError("expected a time with its offset, such as 2026-03-01T09:30:00+01:00")


Pattern = Annotated[str, AfterValidator(_compiles)]


class TapeFile(documents.StrictModel):
    """A stand-in for a model: what it answers, turn by turn."""

    version: Literal[1, 2] = 1
    """The version of the format."""
    note: str | None = None
    """Free text, such as what made the tape."""
    recorded_at: Annotated[str, AfterValidator(_is_moment)] | None = None
    """When the recording began, such as 2026-03-01T09:30:00+01:00."""
    zone: str | None = None
    """The time zone of the recording, such as Europe/Paris."""
    clock: Literal["recorded", "real"] = "recorded"
    """With `real`, Python code replays under the machine's clock and zone."""
    varies: list[str] | None = None
    """What differed when the recording was proven. Absent if it was not."""
    redact: list[Pattern] = Field(default_factory=list)
    """Regular expressions for data that a recording replaces with stand-ins."""
    ignore: list[str] = Field(default_factory=list)
    """Paths in a request that are not matched, such as `seed` or `messages[*].name`."""
    volatile: list[Pattern] = Field(default_factory=list)
    """Regular expressions for values that differ on every run."""
    turns: list[
        Annotated[
            Annotated[ScriptedTurn, Tag("(scripted)")]
            | Annotated[RecordedTurn, Tag("(recorded)")]
            | Annotated[ToolTurn, Tag("(tool)")],
            Discriminator(_kind_of_turn),
        ]
    ]
    now: list[str] = Field(default_factory=list)
    """The dates and times in the requests that were the present when recorded."""
    shared: dict[str, Any] = Field(default_factory=dict)
    """The values that several recorded requests hold."""

    @field_validator("version", mode="before")
    @classmethod
    def _is_known_version(cls, version: Any) -> Any:
        if isinstance(version, int) and version > VERSION:
            raise ValueError(f"this release reads version {VERSION}. Upgrade AgenArc")
        if version in ("1", "2"):
            raise ValueError("expected a number. Remove the quotes")
        return version


@dataclass(frozen=True)
class Tape:
    """A tape in memory, with every reference expanded. Playing does not change it."""

    turns: list[Turn] = field(default_factory=list)
    note: str | None = None
    ignore: list[str] = field(default_factory=list)
    volatile: list[str] = field(default_factory=list)
    now: list[str] = field(default_factory=list)
    comments: str = ""
    """The lines of comment at the top of the file."""
    digest: str = ""
    """A checksum of the file that it was read from."""
    recorded_at: datetime | None = None
    """When the recording began, with its offset."""
    zone: str | None = None
    varies: list[str] | None = None
    """The recorded values and fields that differed in the proof. None if there was no proof."""
    redact: list[str] = field(default_factory=list)
    clock: Literal["recorded", "real"] = "recorded"

    @property
    def exchanges(self) -> dict[int, Exchange]:
        return {index: turn for index, turn in enumerate(self.turns) if isinstance(turn, Exchange)}

    @property
    def has_script(self) -> bool:
        return any(isinstance(turn, ScriptedTurn) for turn in self.turns)


def expand(file: TapeFile, path: Path, comments: str = "", digest: str = "") -> Tape:
    """Makes a tape from a checked file, by resolving its references. Errors name `path`."""
    unpacker, turns = Unpacker(file.shared), list[Turn]()
    for turn in file.turns:
        if isinstance(turn, RecordedTurn) and isinstance(body := turn.request.body, dict):
            try:
                whole = unpacker.unpack(body, turn.id)
            except ValueError as error:
                problem = f"turns[{len(turns)}]: {error}. Undo the edit, or record again."
                raise FileError(path, problem) from None
            sent = turn.request.sent().with_content(whole)
            turns.append(turn.marked(sent, turn.response.response()))
        else:
            turns.append(turn if isinstance(turn, ScriptedTurn) else turn.exchange())
    return Tape(
        turns,
        file.note,
        file.ignore,
        file.volatile,
        file.now,
        comments,
        digest,
        recorded_at=datetime.fromisoformat(file.recorded_at) if file.recorded_at else None,
        zone=file.zone,
        varies=file.varies,
        redact=file.redact,
        clock=file.clock,
    )


@documents.collection_paused()
def read_tape(path: Path) -> Tape:
    """Reads and checks a tape file, or raises FileError."""
    text = documents.read_text(path)
    top = takewhile(lambda line: line.startswith("#"), text[:65536].splitlines(keepends=True))
    digest = f"{len(text)}:{zlib.crc32(text.encode())}"
    return expand(documents.parse_model(text, path, TapeFile), path, "".join(top), digest)


def write_tape(tape: Tape, path: Path) -> None:
    turns = [
        write_turn(turn) if isinstance(turn, Exchange) else turn.model_dump(exclude_defaults=True)
        for turn in tape.turns
    ]
    shared = _pack([turn for turn in turns if "request" in turn])
    settings = {
        "note": tape.note,
        "recorded_at": tape.recorded_at and tape.recorded_at.isoformat(),
        "zone": tape.zone,
        "clock": None if tape.clock == "recorded" else tape.clock,
        "varies": tape.varies,
        "redact": tape.redact,
        "ignore": tape.ignore,
        "volatile": tape.volatile,
    }
    data = {"version": VERSION, **settings, "turns": turns, "now": tape.now, "shared": shared}
    said_if_empty = ("turns",) if tape.varies is None else ("turns", "varies")
    data = {key: value for key, value in data.items() if value or key in said_if_empty}
    content = (tape.comments + documents.format_yaml(data)).encode()
    if len(content) > (limit := documents.MAX_FILE_BYTES):
        raise FileError(path, f"would be over the limit of {limit:,} bytes. Split the run.")
    documents.write_atomically(path, content)


def _pack(turns: list[dict[str, Any]]) -> dict[str, Any]:
    """Packs the requests in place, and returns what they share."""
    for request in (turn["request"] for turn in turns):
        if not documents.fits_yaml(request.get("body")):
            request["text"] = json.dumps(request.pop("body"))
    packable = [turn for turn in turns if isinstance(turn["request"].get("body"), dict)]
    packer = Packer([turn["request"]["body"] for turn in packable])
    for turn in packable:
        turn["request"]["body"] = packer.pack(turn["request"]["body"])
    for position, turn_id in packer.ids.items():
        turn, rest = packable[position], dict(packable[position])
        turn.clear()
        turn |= {"id": turn_id, **rest}
    return packer.shared
