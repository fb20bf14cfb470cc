"""Holds a new recording aside until a second run has replayed it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from agenarc._base.documents import read_text, write_atomically
from agenarc.errors import FileError
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.recording.lock import TapeLock
from agenarc.tape.recording.saving import (
    put_in_place,
    unproven_path,
    values_in,
    with_unproven_among,
)

_REASON = "# not proven: "


class SetAside(NamedTuple):
    """What a recorder says of the tape that it has written for a proof."""

    outcome: str
    is_changed: bool
    backup: str | None
    """The old tape's text without its secrets, if it has any."""


class Proof:
    """Holds a tape's lock over two runs, which other processes may make.

    The first has a `Recorder` that `sets_aside`. The second plays `read_unproven(path)` with a
    player that `proves`. Then `accept` or `reject` ends the recording.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, TapeLock(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """Lets others record the tape."""
        self._lock.release()

    def accept(self, recorded: SetAside, varies: list[str] | None) -> str:
        """Puts the tape in place and says so. `varies` is None if there was no second run."""
        tape = read_unproven(self._path)
        gains_proof = tape.varies is None and varies is not None and tape.recorded_at
        if varies is not None:
            tape = replace(tape, varies=list(dict.fromkeys([*_kept_for_spares(tape), *varies])))
        new = tape if recorded.is_changed or gains_proof else None
        return recorded.outcome + put_in_place(new, self._path, recorded.backup)

    def reject(self, reason: str) -> str:
        """Leaves the tape aside, with the reason at its top, and says what to do."""
        aside = unproven_path(self._path)
        with suppress(FileError):
            lines = "".join(f"{_REASON}{_printable(line)}\n" for line in reason.splitlines())
            write_atomically(aside, lines + read_text(aside))
        state = "is unchanged" if self._path.exists() else "was not written"
        return (
            f"{self._path} {state}, and the new recording is kept as {aside.name}. Make the agent "
            "send the same on each run, or name what differs under `volatile:` or `ignore:` in "
            "that file. Then record only the missing turns, which uses the answers that were paid "
            "for."
        )


def read_unproven(path: Path) -> Tape:
    """Reads the recording that waits to take this tape's place."""
    tape = read_tape(unproven_path(path))
    lines = tape.comments.splitlines(keepends=True)
    return replace(tape, comments="".join(one for one in lines if not one.startswith(_REASON)))


def _kept_for_spares(tape: Tape) -> list[str]:
    """Gives what an earlier proof saw, if the tape has turns that this run did not play."""
    played = [turn for turn in tape.exchanges.values() if not turn.spare]
    if len(played) == len(tape.exchanges):
        return []
    unseen = {*values_in(tape)}.difference(values_in(replace(tape, turns=[*played])))
    return with_unproven_among(unseen, tape).varies or []


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in line[:500])
