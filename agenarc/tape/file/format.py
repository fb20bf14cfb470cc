"""Reads and writes the tape file, `NAME.tape.yaml`."""

import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator

from agenarc._base import documents
from agenarc._base.lenient import mapping
from agenarc._base.paths import TAPE_SUFFIX
from agenarc.errors import FileError
from agenarc.tape.file import store
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange
from agenarc.tape.file.replies import without_echoes
from agenarc.tape.file.shared import BULKY, Packer, Unpacker
from agenarc.tape.file.stencils import STORED_PART
from agenarc.tape.file.turns import (
    Moment,
    RecordedResponse,
    RecordedTurn,
    ScriptedTurn,
    ToolTurn,
    write_turn,
)
from agenarc.tape.identity import ByIdentity

VERSION = 2

_CONFLICT_MARK = re.compile(r"\n(?:<{7}|={7}|>{7})(?=[ \n])")
_LARGE_EMBEDDING = 500  # bytes

Turn = ScriptedTurn | Exchange


class MergeConflict(FileError):
    """A tape holds the markers of an unfinished merge. Recording it again mends it."""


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


Pattern = Annotated[str, AfterValidator(_compiles)]


class TapeFile(documents.StrictModel):
    """A stand-in for a model: what it answers, turn by turn."""

    version: Literal[1, 2] = 1
    """The version of the format."""
    note: str | None = None
    """Free text, such as what made the tape."""
    recorded_at: Moment | None = None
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
    constants: dict[str, list[str]] = Field(default_factory=dict)
    """The UUIDs and times in the requests that a file or a variable spelled out, and where."""
    shared: dict[str, Any] = Field(default_factory=dict)
    """The values that several recorded requests hold."""
    stored: dict[str, str] = Field(default_factory=dict)
    """More such values, which are large: for each name, the file of `_shared/` that holds it."""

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
    constants: Mapping[str, list[str]] = field(default_factory=dict)
    shared: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The values that the file had names for. Writing the tape again keeps those names."""

    @property
    def exchanges(self) -> dict[int, Exchange]:
        return {index: turn for index, turn in enumerate(self.turns) if isinstance(turn, Exchange)}

    @property
    def has_script(self) -> bool:
        return any(isinstance(turn, ScriptedTurn) for turn in self.turns)


def expand(
    file: TapeFile,
    path: Path,
    comments: str = "",
    digest: str = "",
    read: store.ReadFile = store.read_stored_file,
) -> Tape:
    """Makes a tape from a checked file, by resolving its references. Errors name `path`."""
    if twice := file.shared.keys() & file.stored.keys():
        raise FileError(path, f"'{min(twice)}' is under both `shared:` and `stored:`. Keep one.")
    stored = {name: store.read_value(where, path, read) for name, where in file.stored.items()}
    shared = file.shared | stored
    unpacker, turns, echoes = Unpacker(shared), list[Turn](), dict[str, str]()
    for turn in file.turns:
        if not isinstance(turn, RecordedTurn):
            turns.append(turn if isinstance(turn, ScriptedTurn) else turn.exchange())
            continue
        body, response = turn.request.body, turn.response
        try:
            sent = turn.request.sent(unpacker.unpack(body, turn.id) if type(body) is dict else body)
        except ValueError as error:
            problem = f"turns[{len(turns)}]: {error}. Undo the edit, or record again."
            raise FileError(path, problem) from None
        if response.stored is not None:
            response = _with_stored_body(response, path, read)
        for name in STORED_PART.findall(response.wire or ""):
            echoes[name] = echoes.get(name) or str(store.read_value(name, path, read))
        try:
            turns.append(turn.marked(sent, response.response(sent, echoes)))
        except ValueError as error:
            raise FileError(path, f"turns[{len(turns)}]: {error}.") from None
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
        constants=file.constants,
        shared=shared if file.version > 1 else {},  # version 1 named each by its content
    )


def _with_stored_body(
    response: RecordedResponse, path: Path, read: store.ReadFile
) -> RecordedResponse:
    body = store.read_value(response.stored or "", path, read)
    head = response.model_dump(include={"status", "headers", "ends"})
    return documents.validate_model(
        body | head if type(body) is dict else body, path, type(response)
    )


def read_tape(path: Path) -> Tape:
    """Reads and checks a tape file, or raises FileError."""
    return parse_tape(documents.read_text(path), path)


@documents.collection_paused()
def parse_tape(text: str, path: Path, read: store.ReadFile = store.read_stored_file) -> Tape:
    """Makes a tape from the text of the file at `path`. `read` gives the files that it names."""
    text = text.removeprefix("\ufeff")
    text = text.replace("\r\n", "\n") if "\r" in text else text
    may_conflict = any(sign * 7 in text for sign in "<=>")
    if may_conflict and (found := _CONFLICT_MARK.search(f"\n{text}\n")):
        problem = "holds the markers of a merge conflict. Take one side, or record it again."
        raise MergeConflict(path, problem, text.count("\n", 0, found.start()) + 1)
    top = takewhile(lambda line: line.startswith("#"), text[:65536].splitlines(keepends=True))
    digest = f"{len(text)}:{zlib.crc32(text.encode())}"
    return expand(documents.parse_model(text, path, TapeFile), path, "".join(top), digest, read)


def write_tape(tape: Tape, path: Path) -> None:
    """Writes a tape. Under a name that is not a tape's, such as a backup's, it needs no store."""
    data, values = lay_out(tape, path)
    write_files(tape.comments + documents.format_yaml(data), values, path)


def write_files(text: str, values: Mapping[str, Any], path: Path) -> None:
    """Writes the stored values first, so that a tape opens wherever the writing stops."""
    if len(content := text.encode()) > (limit := documents.MAX_FILE_BYTES):
        raise FileError(path, f"would be over the limit of {limit:,} bytes. Split the run.")
    store.write_values(values, path)
    documents.write_atomically(path, content)


def tape_text(tape: Tape) -> str:
    """Gives the text of a tape that needs no other file."""
    return tape.comments + documents.format_yaml(lay_out(tape, Path())[0])


def standalone_text(path: Path) -> str:
    """Gives a tape file's text for a copy, with its stored values written in if it opens."""
    text = documents.read_text(path)
    with suppress(FileError):
        if store.STORED_NAME.search(text):
            return tape_text(parse_tape(text, path))
    return text


def lay_out(tape: Tape, path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the data of a tape's file, and the values for the store by their files' names."""
    has_store = path.name.endswith(TAPE_SUFFIX)
    turns = [
        write_turn(turn, shows_reply=True)
        if isinstance(turn, Exchange)
        else turn.model_dump(exclude_defaults=True)
        for turn in tape.turns
    ]
    recorded = [turn for turn in turns if "request" in turn]
    packer = _pack(recorded, tape.shared, has_store)
    shared = {name: value for name, value in packer.shared.items() if name not in packer.to_store}
    large = {name: value for name, value in packer.shared.items() if name in packer.to_store}
    stored = {name: store.stored_name(name, value) for name, value in large.items()}
    values = {stored[name]: value for name, value in large.items()}
    for turn in recorded if has_store else ():
        values |= _take_large_body(turn) | _take_echoes(turn, stored)
    data = {
        "version": VERSION,
        "note": tape.note,
        "recorded_at": tape.recorded_at and tape.recorded_at.isoformat(),
        "zone": tape.zone,
        "clock": None if tape.clock == "recorded" else tape.clock,
        "varies": tape.varies,
        "redact": tape.redact,
        "ignore": tape.ignore,
        "volatile": tape.volatile,
        "turns": turns,
        "now": tape.now,
        "constants": documents.tighten(dict(tape.constants), 1),
        "shared": shared,
        "stored": stored,
    }
    said_if_empty = ("turns",) if tape.varies is None else ("turns", "varies")
    return {key: value for key, value in data.items() if value or key in said_if_empty}, values


def _pack(turns: list[dict[str, Any]], before: Mapping[str, Any], has_store: bool) -> Packer:
    """Packs the requests in place, and returns the packer, which knows what they share."""
    entries = ByIdentity(documents.fits_yaml)
    for request in (turn["request"] for turn in turns):
        body = request.get("body")
        keys = [key for key in HISTORY_KEYS if isinstance(mapping(body).get(key), list)]
        rest = body | dict.fromkeys(keys) if keys else body
        parts = rest.values() if isinstance(body, dict) else [body]
        fitting = [documents.fits_yaml(dict.fromkeys(mapping(body))), *map(entries.of, parts)]
        if not (all(fitting) and all(all(entries.of_each(body[key])) for key in keys)):
            request["text"] = json.dumps(request.pop("body"))
    packable = [turn for turn in turns if isinstance(turn["request"].get("body"), dict)]
    packer = Packer([turn["request"]["body"] for turn in packable], before, has_store)
    for turn in packable:
        turn["request"]["body"] = packer.pack(turn["request"]["body"])
    for position, turn_id in packer.ids.items():
        turn, rest = packable[position], dict(packable[position])
        turn.clear()
        turn |= {"id": turn_id, **rest}
    return packer


def _take_echoes(turn: dict[str, Any], stored: Mapping[str, str]) -> dict[str, str]:
    """Moves out of a reply the stored values that it repeats, as OpenAI's Responses API does."""
    body, response, echoes = mapping(turn["request"].get("body")), turn["response"], {}

    def keep(key: str, text: str) -> str:
        echoes[name := store.stored_name(f"repeated_{key}", text)] = text
        return name

    keys = [key for key, value in body.items() if mapping(value).get("$shared") in stored]
    if keys and "wire" in response:
        response["wire"] = without_echoes(response, keys, keep)
    return echoes


def _take_large_body(turn: dict[str, Any]) -> dict[str, Any]:
    """Moves embeddings, or any bulky raw body, out of a turn. Gives it by its file's name."""
    response, is_embedding = turn["response"], "embed" in turn["request"]["url"].lower()
    body = {form: response[form] for form in ("text", "base64") if form in response}
    size = sum(map(len, body.values()))
    if "events" in response or size < (_LARGE_EMBEDDING if is_embedding else BULKY):
        return {}
    name = store.stored_name("embeddings" if is_embedding else "body", body)
    turn["response"] = {key: response[key] for key in response if key not in body} | {
        "stored": name
    }
    return {name: body}
