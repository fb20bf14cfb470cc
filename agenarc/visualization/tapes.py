"""The tapes that belong to a bundle, and the two ways in which the IDE writes one."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from textwrap import indent
from typing import Any

from agenarc._base.documents.models import parse_model
from agenarc._base.documents.yaml_writer import format_yaml
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, FileError
from agenarc.tape import Call, Exchange, Player, Prompt, Recorder, Take, TapeFile
from agenarc.visualization.workspace import Workspace

TESTS_FOLDER = "tests"
CASE_SUFFIX = ".case.yaml"

_MOST_EXPECTED = 3
_LONGEST_CONDITION = 200
_TURNS = re.compile(r"^turns: *(\[\])?(.*\n(?:[-#\s].*\n|\n)*)", re.MULTILINE)


def find_tapes(workspace: Workspace, given: Path | None) -> dict[str, Path]:
    """By name: the one from the command line, those named after the bundle, and those in it."""
    bundle = workspace.location.path
    stem = glob.escape(bundle.stem.removesuffix(".packed"))
    beside = [
        *bundle.parent.glob(stem + TAPE_SUFFIX),
        *sorted(bundle.parent.glob(f"{stem}.*{TAPE_SUFFIX}")),
    ]
    tapes = {f"../{path.name}": path for path in beside}
    for name in workspace.files():
        if name.endswith(TAPE_SUFFIX):
            with suppress(FileError):
                tapes[name] = workspace.locate(name)
    if given and given not in tapes.values():
        return {Path(os.path.relpath(given, bundle)).as_posix(): given} | tapes
    return tapes


def free_name(workspace: Workspace, stem: str) -> str:
    """A name in the tests folder that no tape or case has yet, without its suffix."""
    names = (f"{TESTS_FOLDER}/{stem}{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(
        name
        for name in names
        if not any(os.path.lexists(workspace.root / (name + s)) for s in (TAPE_SUFFIX, CASE_SUFFIX))
    )


def belongs_to_a_case(tape: Path) -> bool:
    return tape.with_name(tape.name.removesuffix(TAPE_SUFFIX) + CASE_SUFFIX).exists()


def expected_messages(player: Player) -> list[str]:
    """What the user could say next to stay on the tape."""
    messages = []
    standing = (t for t in player.tape.turns if not isinstance(t, Exchange) and t.times == "any")
    for turn in (*player.ledger.unused.values(), *standing):
        if not isinstance(turn, Exchange):
            messages.append(turn.when.user if turn.when else None)
        elif (prompt := turn.sent.prompt) and not prompt.tool_results:
            return [prompt.user] if prompt.user else []  # Later ones need this one's history.
    return list(dict.fromkeys(filter(None, messages)))[:_MOST_EXPECTED]


def write_calls(calls: Iterable[Call], path: Path) -> None:
    """Records calls that have been made already, so they are scrubbed as any recording is."""
    recorder = Recorder(path)
    for call in calls:
        take, response = recorder.respond(call.request), call.response
        assert isinstance(take, Take)
        if response.status:
            take.begin(response.status, response.headers)
            take.feed(response.content)
        take.end(response.breaks)
    recorder.close()


def with_reply(tape: str, name: str, prompt: Prompt, reply: str, redactor: Secrets) -> str:
    """The text of a tape with one more scripted turn. Its comments and layout are kept."""
    results = prompt.tool_results
    key, text = ("tool_result", results[-1].text) if results else ("user", prompt.user)
    turn: dict[str, Any] = {"say": redactor.text(reply)}
    if text and not redactor.edits(text):
        turn = {"when": {key: text[:_LONGEST_CONDITION]}} | turn
    tape = (tape or "version: 1\nturns: []").removesuffix("\n") + "\n"
    before = parse_model(tape, Path(name), TapeFile).turns
    if found := _TURNS.search(tape):
        first = re.search(r"^( *)-", found[2], re.MULTILINE)
        lines = indent(format_yaml([turn]), first[1] if first else "  ")
        longer = f"{tape[: found.start()]}turns:{found[2]}{lines}{tape[found.end() :]}"
        with suppress(FileError):
            if parse_model(longer, Path(name), TapeFile).turns[:-1] == before:
                return longer
    raise AgenArcError(f"{name}: its turns are not one to a line, so add this one in the editor.")
