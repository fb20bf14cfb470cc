"""Reads the two sides of a tape that holds the markers of a merge conflict."""

import re
from contextlib import suppress
from pathlib import Path

from agenarc.errors import FileError
from agenarc.tape.file.format import Tape, parse_tape

_CONFLICT = re.compile(
    r"^<{7}(?: .*)?\n((?s:.*?))(?:^\|{7}(?: .*)?\n(?s:.*?))?^={7}\n((?s:.*?))^>{7}(?: .*)?\n?", re.M
)


def side_texts(text: str) -> tuple[str, str]:
    """Gives the text with our side of each conflict, and with theirs."""
    text = text.replace("\r\n", "\n")
    return _CONFLICT.sub(r"\1", text), _CONFLICT.sub(r"\2", text)


def sides_of(text: str, path: Path) -> list[Tape]:
    """Gives the sides that open, ours first. The changes that git did merge may not fit one."""
    sides = []
    for side in side_texts(text):
        with suppress(FileError):
            sides.append(parse_tape(side, path))
    return sides


def has_base(text: str) -> bool:
    """Whether a conflict also shows the lines from which both sides began."""
    return "\n|||||||" in text


def conflict_between(ours: str, theirs: str) -> str:
    """Writes two whole tapes as one conflict."""
    return f"<<<<<<< ours\n{ours}=======\n{theirs}>>>>>>> theirs\n"
