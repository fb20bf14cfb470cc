"""Replaces a tape on disk."""

from dataclasses import replace
from pathlib import Path

from agenarc._base.documents import read_text, write_atomically
from agenarc.tape.file.format import Tape, write_tape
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
