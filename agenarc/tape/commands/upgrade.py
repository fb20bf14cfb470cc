"""Does `tape upgrade`, which rewrites the recorded turns of a tape in the newest format."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from textwrap import indent
from typing import Any

from agenarc._base import documents
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import VERSION, Tape, lay_out, parse_tape, write_files
from agenarc.tape.recording.lock import TapeLock

_AS_RECORDED = re.compile(r"( *)- \w+:.*\n")  # a recorder never writes a turn in braces


def upgrade_tape(path: Path) -> str:
    """Rewrites a tape in one step, if nothing is lost by that, and says what it did."""
    text = documents.read_text(path)
    old, before = parse_tape(text, path), documents.parse_yaml(text, path)
    if before.get("version") == VERSION:
        return f"{path}: already version {VERSION}"
    if not any("request" in turn for turn in before["turns"]):
        return f"{path}: needs no upgrade, as it has no recorded request"
    after, values = lay_out(old, path)
    new_text = _spliced(text, before, after, path)

    def read_value(file: Path) -> str:
        return documents.format_yaml({"value": values[file.name]})

    is_same = False
    with suppress(FileError):
        is_same = _essence(parse_tape(new_text, path, read_value)) == _essence(old)
    if not is_same:
        return f"{path}: left as it is, to keep what was written by hand. It still plays"
    with TapeLock(path):
        if documents.read_text(path) != text:
            raise FileError(path, "changed during the upgrade. Run the command again.")
        write_files(new_text, values, path)
    return f"{path}: upgraded to version {VERSION}"


def _spliced(text: str, before: dict[str, Any], after: dict[str, Any], path: Path) -> str:
    """Replaces only what a recorder wrote. Gives no text if that is nothing."""
    lines = text.removesuffix("\n").removesuffix("\n...").split("\n")
    line_at = documents.lines_of(text, path)
    starts = {n for place, n in line_at.items() if place and place[:-1] in ((), ("turns",))}
    edges = sorted({1, *starts, len(lines) + 1})
    parts = {start: "\n".join(lines[start - 1 : end - 1]) + "\n" for start, end in pairwise(edges)}
    has_recorded = False
    for index, turn in enumerate(before["turns"]):
        if "request" in turn and (start := line_at.get(("turns", index))):
            own, comments = _without_last_comments(parts[start])
            if (found := _AS_RECORDED.match(own)) and not documents.has_comment(own):
                parts[start] = indent(documents.format_yaml([after["turns"][index]]), found[1])
                parts[start] += comments
                has_recorded = True
    if not has_recorded:
        return ""
    if start := line_at.get(("shared",)):
        own, parts[start] = _without_last_comments(parts[start])
        if documents.has_comment(own):
            return ""
    if start := line_at.get(("version",)):
        parts[start] = re.sub(r"\b1\b", str(VERSION), parts[start], count=1)
    else:
        parts[min(starts)] = f"version: {VERSION}\n{parts[min(starts)]}"
    values = {key: after[key] for key in ("shared", "stored") if key in after}
    return "".join(parts.values()) + (documents.format_yaml(values) if values else "")


def _without_last_comments(part: str) -> tuple[str, str]:
    """Splits off the comments that stand ahead of the next turn or key."""
    depth = len(part) - len(part.lstrip(" "))
    found = re.search(rf"^ {{0,{depth}}}#.*\n(?: *(?:#.*)?\n)*\Z", part, re.MULTILINE)
    return (part[: found.start()], found[0]) if found else (part, "")


def _essence(tape: Tape) -> object:
    """Gives all that a playing depends on."""
    turns = [
        (
            replace(turn, response=replace(turn.response, chunks=[turn.response.content])),
            (turn.sent.headers, turn.response.is_success, turn.started, turn.seconds),
        )
        if isinstance(turn, Exchange)
        else turn
        for turn in tape.turns
    ]
    return turns, replace(tape, turns=[], digest="")
