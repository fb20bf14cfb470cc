"""Puts a recording on disk: each call in a journal as it ends, and at last the tape."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text, validate_model, write_atomically
from agenarc._base.values import json_or_none
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape, TapeFile, write_tape
from agenarc.tape.file.turns import RecordedTurn, ToolTurn, write_turn
from agenarc.tape.matching.view import Viewer


def save_tape(tape: Tape, path: Path) -> None:
    """Writes a tape, with only the `now` entries that its requests still hold."""
    if present := set(tape.now):
        viewer = Viewer(tape.ignore, [])
        views = (viewer.view(exchange.sent) for exchange in tape.exchanges.values())
        held = (token.text for view in views for _, token in view.tokens())
        tape = replace(tape, now=[text for text in dict.fromkeys(held) if text in present])
    write_tape(tape, path)


def back_up(path: Path) -> Path:
    """Copies the file to a name beside it, and replaces no earlier copy that differs."""
    text, copy = read_text(path), path.with_name(path.name + ".bak")
    while copy.exists() and read_text(copy) != text:
        copy = copy.with_name(copy.name + ".bak")
    write_atomically(copy, text)
    return copy


class RecordingJournal:
    """JSON lines beside the tape, so that a crash loses no call. A blank line starts an attempt."""

    def __init__(self, tape_path: Path) -> None:
        self.path = tape_path.with_name(tape_path.name + ".journal")
        self._gap = "\n\n"
        self._times_written = 0

    def check_writable(self) -> None:
        """Raises FileError if the journal cannot be written, before any call is paid for."""
        existed = self.path.exists()
        self._write("")
        if not existed:
            self.discard()

    def append(self, exchange: Exchange, present: Iterable[str]) -> None:
        new_times = list(present)[self._times_written :]
        self._times_written += len(new_times)
        self._write(self._gap + json.dumps({"turn": write_turn(exchange), "now": new_times}) + "\n")
        self._gap = ""

    def read(self) -> Tape:
        """Reads the successful calls, the latest attempt's first, and skips a line cut short."""
        attempts = self.path.read_bytes().split(b"\n\n") if self.path.exists() else []
        lines = [line for attempt in reversed(attempts) for line in attempt.splitlines()]
        entries: list[Any] = [e for e in map(json_or_none, lines) if isinstance(e, dict)]
        file = validate_model({"turns": [e["turn"] for e in entries]}, self.path, TapeFile)
        exchanges = [t.exchange() for t in file.turns if isinstance(t, RecordedTurn | ToolTurn)]
        successful = [e for e in exchanges if e.response.is_success and not e.response.breaks]
        return Tape(list(successful), now=[time for entry in entries for time in entry["now"]])

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def _write(self, text: str) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(text)
        except OSError as error:
            raise FileError(self.path, f"cannot be written: {error.strerror}.") from error
