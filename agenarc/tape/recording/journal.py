"""Keeps each answer of a recording on disk from the moment that it has come.

The file is JSON lines, and a blank line starts an attempt. A line holds a `turn`. If its request is
a JSON object, that is written apart, so that what each request repeats is stored once:

    values  the values that the attempt has not seen yet, numbered on from the earlier ones
    body    for each key, a value's number. For a history, a list of numbers and of slices
            [HISTORY, START, STOP] of the attempt's earlier histories

A line may instead be `sealed` as a whole, with a key in the home folder.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby, repeat
from operator import eq
from pathlib import Path
from typing import Any

from agenarc._base.documents import validate_model, write_atomically
from agenarc._base.keys import key_in, seal, unseal
from agenarc._base.values import json_or_none
from agenarc.config import home
from agenarc.errors import FileError
from agenarc.tape.failures import is_answer
from agenarc.tape.file.exchange import HISTORY_KEYS, TOOL_METHOD, Exchange
from agenarc.tape.file.format import Tape, TapeFile
from agenarc.tape.file.turns import RecordedTurn, ToolTurn, write_turn
from agenarc.tape.identity import ByIdentity

Json = dict[str, Any]
_GAP = b"\n\n"


class RecordingJournal:
    """The journal beside a tape, to which one recording adds an attempt."""

    def __init__(self, tape_path: Path) -> None:
        self.path = tape_path.with_name(tape_path.name + ".journal")
        self._earlier = self.path.stat().st_size if self.path.is_file() else 0
        self._attempt = _JournalWriter()
        self.sealed = 0
        """How many answers this attempt has sealed."""

    @property
    def has_earlier_attempts(self) -> bool:
        return bool(self._earlier) or self._elsewhere().is_file()

    def check_writable(self) -> None:
        """Raises FileError if the journal cannot be written, before any call is paid for."""
        existed = self.path.exists()
        _append(self.path, b"")
        if not existed:
            self.path.unlink()

    def append(self, answer: Exchange, about: Tape) -> None:
        """Adds an answer, with the tape's clock and its `now`. Raises FileError if it cannot."""
        try:
            _append(self.path, self._attempt.line(answer, about))
        except FileError:
            self._attempt = _JournalWriter()  # no line may lean on one that is cut short
            raise

    def append_elsewhere(self, answer: Exchange, about: Tape) -> Path:
        """Keeps in the home folder an answer for which the tape's disk has no room."""
        _append(self._elsewhere(), _JournalWriter().line(answer, about))
        return self._elsewhere()

    def append_sealed(self, answer: Exchange, about: Tape) -> None:
        """Keeps in the home folder, encrypted, an answer that still holds something private."""
        sealed = seal(_JournalWriter().line(answer, about).decode(), _sealing_key())
        gap = b"" if self.sealed else _GAP
        _append(self._elsewhere(), gap + json.dumps({"sealed": sealed}).encode() + b"\n")
        self.sealed += 1

    def rewrite_attempt(self, answers: Iterable[Exchange], about: Tape) -> None:
        """Puts these in the place of what this recording has added."""
        attempt, earlier = _JournalWriter(), _bytes_of(self.path)[: self._earlier]
        write_atomically(self.path, earlier + b"".join(attempt.line(a, about) for a in answers))
        self._attempt = attempt

    def read(self) -> Tape:
        """Reads the whole answers, the latest attempt's first, on that attempt's clock."""
        text = _bytes_of(self._elsewhere()) + _GAP + _bytes_of(self.path)
        entries = [entry for attempt in text.split(_GAP)[::-1] for entry in _entries(attempt)]
        file = validate_model({"turns": [e["turn"] for e in entries]}, self.path, TapeFile)
        answers = []
        for turn, entry in zip(file.turns, entries, strict=True):
            assert isinstance(turn, RecordedTurn | ToolTurn)
            answer = turn.exchange()
            if "body" in entry:
                sent = replace(answer.sent, form="body", content=entry["body"])
                answer = replace(answer, sent=sent)
            if is_answer(answer) and not answer.response.breaks:
                answers.append(answer)
        latest = entries[0] if answers else {}
        began = datetime.fromisoformat(latest["at"]) if latest.get("at") else None
        now = [time for entry in entries for time in entry["now"]]
        return Tape(list(answers), now=now, recorded_at=began, zone=latest.get("zone"))

    def put_away(self) -> Path | None:
        """Copies the earlier attempts to the home folder, if it can be written."""
        earlier = _bytes_of(self._elsewhere()) + _GAP + _bytes_of(self.path)[: self._earlier]
        with suppress(FileError, RuntimeError):
            name = f"{hashlib.sha256(earlier).hexdigest()[:16]}-{self.path.name}"
            write_atomically(copy := home() / "journals" / "unused" / name, earlier, mode=0o600)
            return copy
        return None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        with suppress(OSError):
            self._elsewhere().unlink()

    def _elsewhere(self) -> Path:
        name = hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:16]
        return home() / "journals" / f"{name}.journal"


class _JournalWriter:
    """Makes the lines of one attempt."""

    def __init__(self) -> None:
        self._is_begun = False
        self._times_written = 0
        self._numbers: dict[bytes, int] = {}
        self._number = ByIdentity(self._new_number)
        self._new_values: list[Any] = []
        self._histories: list[list[int]] = []
        self._first_in: dict[int, int] = {}
        """For each value, the history that brought it."""

    def line(self, answer: Exchange, about: Tape) -> bytes:
        entry: Json = {"now": about.now[self._times_written :]}
        if not self._is_begun and about.recorded_at:
            entry |= {"at": about.recorded_at.isoformat(), "zone": about.zone}
        sent = answer.sent
        if isinstance(sent.content, dict) and sent.method != TOOL_METHOD:
            entry["values"] = self._new_values = []
            entry["body"] = {
                key: self._history(value)
                if key in HISTORY_KEYS and isinstance(value, list)
                else self._number.of(value)
                for key, value in sent.content.items()
            }
            answer = replace(answer, sent=replace(sent, form="text", content=""))
        gap = b"" if self._is_begun else _GAP
        self._is_begun, self._times_written = True, len(about.now)
        return gap + json.dumps({"turn": write_turn(answer), **entry}).encode() + b"\n"

    def _new_number(self, value: Any) -> int:
        digest = hashlib.blake2b(json.dumps(value).encode(), digest_size=16).digest()
        if digest not in self._numbers:
            self._numbers[digest] = len(self._numbers)
            self._new_values.append(value)
        return self._numbers[digest]

    def _history(self, items: list[Any]) -> list[Any]:
        numbers = self._number.of_each(items)
        packed = self._packed(numbers)
        for number in packed:
            if isinstance(number, int):
                self._first_in[number] = len(self._histories)
        self._histories.append(numbers)
        return packed

    def _packed(self, numbers: list[int]) -> list[Any]:
        latest = self._histories[-1] if self._histories else []
        if latest and numbers[: len(latest)] == latest:
            return [[len(self._histories) - 1, 0, len(latest)], *numbers[len(latest) :]]
        # The history that it continues is the one that brought its newest known item.
        base = max(map(self._first_in.get, numbers, repeat(-1)), default=-1)
        earlier = self._histories[base] if base >= 0 else []
        packed: list[Any] = []
        same = map(eq, numbers, chain(earlier, repeat(None)))
        start = 0
        for is_same, run in groupby(same):
            stop = start + len(list(run))
            packed += [[base, start, stop]] if is_same else numbers[start:stop]
            start = stop
        return packed


def _entries(attempt: bytes) -> Iterator[Json]:
    """Reads an attempt's lines with their bodies made whole, and skips a line that is cut short."""
    values: list[Any] = []
    histories: list[list[Any]] = []

    def whole(packed: Any) -> Any:
        if isinstance(packed, int):
            return values[packed]
        items: list[Any] = []
        for part in packed:
            items += (
                [whole(part)] if isinstance(part, int) else histories[part[0]][slice(*part[1:])]
            )
        histories.append(items)
        return items

    for entry in map(json_or_none, attempt.splitlines()):
        if isinstance(entry, dict) and "sealed" in entry:
            yield from _entries((unseal(entry["sealed"], _sealing_key()) or "").encode())
        elif isinstance(entry, dict):
            values += entry.get("values", ())
            if "body" in entry:
                try:
                    entry["body"] = {key: whole(packed) for key, packed in entry["body"].items()}
                except IndexError:  # a line that it leans on is gone
                    return
            yield entry


def _sealing_key() -> bytes:
    return key_in(home() / "journals" / "journal.key")


def _bytes_of(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _append(path: Path, data: bytes) -> None:
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}.") from error
