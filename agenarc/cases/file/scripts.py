"""Reads the scripted turns of a case's tape file, and fills their placeholders."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from agenarc._base.documents import parse_model, read_text
from agenarc._base.text_edits import map_text
from agenarc._base.values import as_text
from agenarc.cases.placeholders import Values, fill, fill_text, names_in
from agenarc.errors import FileError
from agenarc.tape import ScriptedTurn, TapeFile

_TEXTS_OF_A_TURN = ("say", "think", "refuse", "choices", "message", "user", "system", "tool_result")


class ScriptToFill(NamedTuple):
    """A tape with braces in its scripted turns."""

    tape: TapeFile
    turn_of: dict[str, int]
    """For each name between braces, a turn that uses it."""


def script_at(path: Path) -> ScriptToFill | None:
    """Reads a tape if it has anything to fill."""
    with suppress(FileError):  # a tape that is missing or wrong is reported as it is played
        if "{{" in (text := read_text(path)):
            return _script_in(text, path)
    return None


def is_script(tape: TapeFile | Path) -> bool:
    """Whether a tape holds nothing that was recorded."""
    written = _parsed(read_text(tape), tape) if isinstance(tape, Path) else tape
    return all(isinstance(turn, ScriptedTurn) for turn in written.turns)


def is_to_fill(turn: object) -> bool:
    """Tells a scripted turn from what was recorded or imported, since a model may write braces."""
    return isinstance(turn, ScriptedTurn) and not turn.verbatim


def filled(written: TapeFile | ScriptedTurn, values: Values) -> Any:
    """Gives a tape or a turn as data, with its placeholders filled."""

    def one(text: str, key: str | None) -> Any:
        is_always_text = key is None or key in _TEXTS_OF_A_TURN
        return fill_text(text, values) if is_always_text else fill(text, values)

    return map_text(written.model_dump(exclude_unset=True, warnings=False), one)


@lru_cache(maxsize=64)
def _parsed(text: str, path: Path) -> TapeFile:
    return parse_model(text, path, TapeFile)


@lru_cache(maxsize=64)
def _script_in(text: str, path: Path) -> ScriptToFill | None:
    tape = _parsed(text, path)
    turns = {
        number: turn.model_dump(exclude_unset=True, warnings=False)
        for number, turn in enumerate(tape.turns)
        if is_to_fill(turn)
    }
    if "{{" not in as_text(turns):
        return None
    return ScriptToFill(tape, {name: n for n, turn in turns.items() for name in names_in(turn)})
