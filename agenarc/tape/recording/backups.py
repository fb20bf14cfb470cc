"""Sees to it that a replaced tape can be had back: from git, or from a copy without secrets."""

import glob
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from agenarc._base.documents import parse_yaml, read_text, write_atomically
from agenarc._base.project_files import repository_of
from agenarc._base.text_edits import apply_edits
from agenarc.errors import FileError
from agenarc.tape.file.conflicts import conflict_between, has_base, side_texts, sides_of
from agenarc.tape.file.format import Tape, read_tape, standalone_text, tape_text
from agenarc.tape.file.git import ask_git
from agenarc.tape.file.store import STORED_NAME, store_of
from agenarc.tape.redact_key import KeyNeeded
from agenarc.tape.scrubber import Scrubber


def back_up(path: Path, text: str | None) -> str:
    """Says how to have a tape back. Unless git has it, it copies the file, or `text` if given."""
    if command := _restoring_command(path):
        return f"To have the old tape back: {command}"
    try:
        content = (text or standalone_text(path)).encode()
    except FileError:
        content = path.read_bytes()
    copies = (path.with_name(path.name + f".{n}" * (n > 1) + ".bak") for n in count(1))
    copy = next(copy for copy in copies if not copy.exists() or copy.read_bytes() == content)
    write_atomically(copy, content)
    return f"The old tape is kept as {copy.name}: rename that to have it back."


def backup_text(path: Path, old: Tape | None, scrubber: Scrubber) -> str | None:
    """Gives a tape's text without its secrets, or None if the file will do as it is.

    `old` is what the file holds, and None if it does not open.
    """
    if old and (cleaned := _without_secrets(old, scrubber)):
        return scrubber.clean_file(tape_text(cleaned))
    if old and not old.has_script:
        return None
    with suppress(FileError):
        text = standalone_text(path)
        clean = scrubber.clean_file(text) if old else _clean_damaged(text, path, scrubber)
        return clean if clean != text else None
    return None


def clean_backups(path: Path, scrubber: Scrubber) -> None:
    """Takes out of a tape's earlier copies what has since become known as private."""
    for copy in backups_of(path):
        with suppress(FileError, KeyNeeded):
            if text := backup_text(copy, _opened(copy), scrubber):
                write_atomically(copy, text)


def backups_of(path: Path) -> list[Path]:
    name = re.compile(rf"{re.escape(path.name)}(?:\.\d+)?\.bak")
    copies = path.parent.glob(f"{glob.escape(path.name)}*.bak")
    return sorted(copy for copy in copies if name.fullmatch(copy.name))


def _opened(copy: Path) -> Tape | None:
    with suppress(FileError):
        return read_tape(copy)
    return None


def _restoring_command(path: Path) -> str | None:
    """Gives the git command, if the last commit has the tape and its shared values as they are."""
    tape = path.resolve()
    if (top := repository_of(tape.parent)) is None:
        return None
    try:
        stored = {store_of(tape) / name[0] for name in STORED_NAME.finditer(read_text(tape))}
        names = [file.relative_to(top).as_posix() for file in (tape, *sorted(stored))]
        commit = (ask_git(top, "rev-parse", "--short=12", "HEAD") or b"").decode().strip()
        then = commit and ask_git(top, "rev-parse", *(f"{commit}:{name}" for name in names))
        if not then or then != ask_git(top, "hash-object", "--", *names):
            return None
    except (FileError, OSError, ValueError):
        return None
    places = ((":(top,literal)" if {*name} & {*"*?[\\"} else ":/") + name for name in names)
    return shlex.join(["git", "restore", f"--source={commit}", *places])


def _without_secrets(tape: Tape, scrubber: Scrubber) -> Tape | None:
    """Gives the cleaned tape, if it holds what this run knows to be secret."""
    known = -1
    while known != scrubber.secrets.known:  # a later turn may show what an earlier one holds
        known = scrubber.secrets.known
        cleaned = {index: scrubber.clean_stored(turn) for index, turn in tape.exchanges.items()}
    pairs = ((turn, cleaned[index]) for index, turn in tape.exchanges.items())
    if all(a.sent == b.sent and a.response.content == b.response.content for a, b in pairs):
        return None
    return replace(tape, turns=[cleaned.get(i, turn) for i, turn in enumerate(tape.turns)])


def _clean_damaged(text: str, path: Path, scrubber: Scrubber) -> str:
    """Cleans each side of a conflict as a tape, since a stream may hold a secret in pieces."""
    sides = sides_of(text, path)
    for turn in (turn for side in sides for turn in side.exchanges.values()):
        scrubber.learn_sent(turn.sent)
        scrubber.learn_response(turn.response, turn.sent.dialect)
    if len(sides) == 2:
        cleaned = [_without_secrets(side, scrubber) for side in sides]
        if any(cleaned) or (has_base(text) and scrubber.secrets.find(text)):
            ours, theirs = (tape_text(a or b) for a, b in zip(cleaned, sides, strict=True))
            text = conflict_between(ours, theirs)
        return scrubber.clean_file(text)
    for side in side_texts(text):
        with suppress(FileError):
            scrubber.learn_fields(parse_yaml(side, path))
    found = scrubber.secrets.find(text)
    return apply_edits(text, ((a, b, scrubber.names.placeholder(s)) for a, b, s in found))
