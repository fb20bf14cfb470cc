"""The tapes that belong to a bundle, and how the IDE records one or adds a reply to it."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from textwrap import indent
from typing import Any

from agenarc._base.documents import format_yaml, parse_model, read_text
from agenarc._base.paths import (
    CASE_SUFFIX,
    TAPE_FOLDER_SUFFIXES,
    TAPE_SUFFIX,
    folder_beside,
    lineage_of,
)
from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, FileError
from agenarc.tape import Call, Exchange, GoLive, Player, Prompt, Recorder, TapeFile
from agenarc.visualization.workspace import Workspace

BLANK_TAPE = Path("(blank tape)")

_TESTS_FOLDER = "tests"
_MOST_EXPECTED = 3
_TURNS = re.compile(r"^turns: *(\[\])?(.*\n(?:[-#\s].*\n|\n)*)", re.MULTILINE)


class TapeShelf:
    """Knows a bundle's tapes, which of them is `played`, and which is the `recording`."""

    def __init__(self, workspace: Workspace, given: Path | None, secrets: Secrets) -> None:
        self._workspace = workspace
        self._given = given
        self._secrets = secrets
        self._last_recorded: bytes | None = None
        self._stamps: dict[str, int] | None = None
        self.played = given or next(iter(self._by_name().values()), None)
        self.recording: Path | None = None

    def find(self, name: str) -> Path | None:
        """Gives the tape that the page has named, or None for "", which is the blank one."""
        tape = self._by_name().get(name)
        if name and not tape:
            raise FileError(name, "is not one of this bundle's tapes.")
        return tape

    def name_for(self, tape: Path) -> str:
        """Gives the name by which `find` knows the tape that a stored run played."""
        if tape.name == BLANK_TAPE.name:
            return ""
        for name, path in self._by_name().items():
            if path.resolve() == tape:
                return name
        advice = "To go on with the run, start the IDE with that as its --tape."
        raise FileError(tape, f"is not one of this bundle's tapes. {advice}")

    def describe(self, current: Path | None) -> dict[str, Any]:
        """Lists the tapes for the page's switch, which stands on `current`."""
        tapes = self._by_name()
        name = next((name for name, path in tapes.items() if path == current), None)
        if current and not name:  # It is yet to be recorded, or has been deleted.
            name = Path(os.path.relpath(current, self._workspace.root)).as_posix()
            tapes[name] = current
        return {"tape": name, "tapes": list(tapes), "tapeIsWritable": self.is_writable(current)}

    def is_writable(self, tape: Path | None) -> bool:
        workspace = self._workspace
        return workspace.takes_files and (not tape or tape.is_relative_to(workspace.root))

    def have_changed(self) -> bool:
        """Says whether a tape has come, gone or been written since this was last asked."""
        before = self._stamps
        with suppress(OSError):
            self._stamps = {name: path.stat().st_mtime_ns for name, path in self._by_name().items()}
        return self._stamps != before

    def follow_rename(self, was: Path, now: Path) -> None:
        def followed(tape: Path | None) -> Path | None:
            return now / tape.relative_to(was) if tape and tape.is_relative_to(was) else tape

        if not was.exists():  # Or else only a link to it was renamed.
            self.played, self.recording = followed(self.played), followed(self.recording)

    def begin_recording(self) -> Path:
        workspace = self._workspace
        self.recording = workspace.locate(free_name(workspace, "recording") + TAPE_SUFFIX)
        self._last_recorded = None
        return self.recording

    def record(self, calls: Iterable[Call]) -> None:
        """Writes the whole recording again: under a new name if anything else has written to it."""
        tape = self.recording
        if not tape or (tape.exists() and tape.read_bytes() != self._last_recorded):
            tape = self.begin_recording()
        write_calls(calls, tape, self._secrets)
        self._last_recorded, self.played = tape.read_bytes(), tape

    def add_reply(self, prompt: Prompt, reply: str) -> None:
        """Adds a scripted turn to the played tape, or to a copy that is played from then on."""
        tape, workspace = self.played, self._workspace
        # A case fails if its tape has a turn that it does not use, so that tape is copied too.
        has_case = tape and folder_beside(lineage_of(tape)[-1], CASE_SUFFIX).exists()
        if tape and self.is_writable(tape) and not has_case:
            name = workspace.name_of(tape)
            old, version = workspace.read(name)
        else:
            name = free_name(workspace, "replies") + TAPE_SUFFIX
            old, version = read_text(tape) if tape else "", None
        workspace.save(name, _with_reply(old, name, prompt, reply, self._secrets), version)
        self.played = workspace.locate(name)

    def _by_name(self) -> dict[str, Path]:
        """Finds the tape of the command line, those named after the bundle, and those in it."""
        workspace, bundle = self._workspace, self._workspace.location.path
        stem = glob.escape(bundle.stem.removesuffix(".packed"))
        variants = sorted(bundle.parent.glob(f"{stem}.*{TAPE_SUFFIX}"))
        beside = [*bundle.parent.glob(stem + TAPE_SUFFIX), *variants]
        tapes = {f"../{path.name}": path for path in beside}
        for name in workspace.files():
            if name.endswith(TAPE_SUFFIX):
                with suppress(FileError):
                    tapes[name] = workspace.locate(name)
        if self._given and self._given not in tapes.values():
            return {Path(os.path.relpath(self._given, bundle)).as_posix(): self._given} | tapes
        return tapes


def free_name(workspace: Workspace, stem: str) -> str:
    """Finds a name in the tests folder that no tape or case has yet, without its suffix."""
    name, numbers = f"{_TESTS_FOLDER}/{stem}", count(2)
    suffixes = TAPE_SUFFIX, CASE_SUFFIX, *TAPE_FOLDER_SUFFIXES  # a new case must get no old takes
    while any(os.path.lexists(workspace.root / (name + suffix)) for suffix in suffixes):
        name = f"{_TESTS_FOLDER}/{stem}-{next(numbers)}"
    return name


def expected_messages(player: Player) -> list[str]:
    """Lists what the user could say next to stay on the tape."""
    messages = []
    standing = (t for t in player.tape.turns if not isinstance(t, Exchange) and t.times == "any")
    for turn in (*player.ledger.unused.values(), *standing):
        if not isinstance(turn, Exchange):
            messages.append(turn.when.user if turn.when else None)
        elif (prompt := turn.sent.prompt) and not prompt.tool_results:
            return [prompt.user] if prompt.user else []  # Later ones need this one's history.
    return list(dict.fromkeys(filter(None, messages)))[:_MOST_EXPECTED]


def write_calls(calls: Iterable[Call], path: Path, secrets: Secrets) -> None:
    """Records calls that have been made already, so they are scrubbed as any recording is."""
    recorder = Recorder(path, secrets=secrets)
    for call in calls:
        take, response = recorder.respond(call.request), call.response
        assert isinstance(take, GoLive)
        if response.status:
            take.begin(response.status, response.headers)
            take.feed(response.content)
        take.end(response.breaks)
    recorder.close()


def _with_reply(tape: str, name: str, prompt: Prompt, reply: str, secrets: Secrets) -> str:
    """Gives the text of a tape with one more scripted turn. Its comments and layout are kept."""
    results = prompt.tool_results
    key, text = ("tool_result", results[-1].text) if results else ("user", prompt.user)
    turn: dict[str, Any] = {"say": secrets.text(reply)}
    # No secret may go into a tape, so a message that has one is known by its longest other part.
    cuts = [0, *(at for start, end, _ in secrets.edits(text) for at in (start, end)), len(text)]
    part = max((text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)), key=len)
    if part.strip():
        turn = {"when": {key: part} | ({"whole": True} if part == text else {})} | turn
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
