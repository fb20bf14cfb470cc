"""What a lab's checks are written with. They get the pytest fixtures `lab` and `evidence`."""

import inspect
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import pytest

from agenarc._base.documents import write_atomically
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.process.interrupts import interrupts_deferred
from agenarc._base.secrets import Secrets
from agenarc._base.text import shorten
from agenarc._base.user_modules import CannotImport, UserModules
from agenarc.errors import AgenArcError, RunFailed
from agenarc.lab.slips import LearnersCode
from agenarc.reports import LabResult
from agenarc.tape import Call, Player, ScriptedTurn, off_tape, read_tape

__all__ = ["CheckFailed", "Evidence", "FunctionReference", "LabRun", "Unmet", "expect"]

T = TypeVar("T")
_LONGEST_SHOWN = 600


class Unmet(AgenArcError):
    """A component that is not installed or cannot be used. The message says how to get it."""


class CheckFailed(RunFailed):
    """A check saw the wrong thing."""

    def __init__(self, expected: str, actual: str, cause: str = "") -> None:
        super().__init__(f"expected {expected}, but got {actual}")
        self.expected = expected
        self.actual = actual
        self.cause = cause


@dataclass
class Evidence:
    """What a check saw. A check that gives none does not pass."""

    shown: list[str] = field(default_factory=list)
    stable: list[str] = field(default_factory=list)

    def __call__(self, stable: str, varying: str = "") -> None:
        """Notes what was seen. `stable` goes into the pass code, and `varying` is only shown."""
        self.stable.append(stable)
        self.shown.append(f"{stable}, {varying}" if varying else stable)


def expect(what: str, actual: object, expected: object, cause: str = "") -> None:
    """Fails the check unless the two are equal. `cause` says what usually lies behind that."""
    if actual != expected:
        raise CheckFailed(f"{what}: {_shown(expected)}", _shown(actual), cause)


def _shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, default=str), _LONGEST_SHOWN)


@dataclass(frozen=True)
class FunctionReference:
    """A function that is imported when it is called, so that another process can be handed it."""

    name: str
    folder: Path

    def load(self) -> Callable[..., Any]:
        """Imports the function."""
        try:
            return UserModules(self.folder).function(self.name)
        except CannotImport as error:
            if slip := LearnersCode().slip_behind(error):
                raise CannotImport(f"Cannot load '{self.name}'. {slip}") from error.__cause__
            raise

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.load()(*args, **options)


Named = FunctionReference  # the name that copies of the labs of 1.0.0 import


@dataclass(frozen=True)
class LabRun:
    """One grading of a lab, which its checks get as the fixture `lab`."""

    subject: FunctionReference | Path
    """The assembly, or the flow's bundle."""
    folder: Path
    """The lab's own folder."""
    work_folder: Path
    tape: str
    """The name under which a tape credential finds `player`."""
    player: Player
    deadline: float
    result: LabResult
    cleanup: ExitStack
    """Closed when the lab ends, however it ends, and safe from a second Ctrl-C."""

    @property
    def secrets(self) -> Secrets:
        """What no report of this grading may show, the servers' passwords included."""
        return self.player.secrets

    @property
    def assembly(self) -> FunctionReference:
        """The assembly, in a form that can be handed to another process."""
        assert isinstance(self.subject, FunctionReference), "this lab grades a flow"
        return self.subject

    @property
    def build(self) -> Callable[..., Any]:
        """The assembly: a function from a work folder to an app."""
        return self.assembly.load()

    @property
    def flow(self) -> Path:
        """The bundle that is being graded."""
        assert isinstance(self.subject, Path), "this lab grades an assembly"
        return self.subject

    def calls_about(self, text: str) -> list[Call]:
        """Lists the model calls so far whose latest user messages hold this text."""
        return [call for call in self.player.calls if call.prompt and text in call.prompt.user]

    def fill_in(self, placeholder: str, value: object, player: Player | None = None) -> None:
        """Completes the tape's tool calls with what only a run knows, such as a path."""
        tape = (player or self.player).tape
        turns = (turn for turn in tape.turns if isinstance(turn, ScriptedTurn))
        for call in (call for turn in turns for call in turn.call or []):
            if isinstance(call.args, dict):
                call.args |= {
                    name: text.replace(placeholder, str(value))
                    for name, text in call.args.items()
                    if isinstance(text, str)
                }

    def require_slot(self, slot: str) -> None:
        """Skips the check unless the assembly lets it choose what goes into this slot."""
        try:
            inspect.signature(self.build).bind(self.work_folder, **{slot: None})
        except TypeError:
            pytest.skip(f"the assembly takes no `{slot}` keyword, so that slot cannot be varied")

    def require_exercise(self, name: str) -> None:
        """Skips the check unless the assembly's module has this name, as the starter's does."""
        if not hasattr(inspect.getmodule(self.build), name):
            pytest.skip(f"the assembly has no `{name}`, which is this lab's exercise")

    def side_tape(self, *turns: dict[str, Any]) -> Player:
        """Makes a player of these scripted turns, for a check that the lab's tape has none for."""
        path = self.work_folder / f"side-{uuid4().hex}{TAPE_SUFFIX}"
        write_atomically(path, json.dumps({"version": 1, "turns": turns}))
        return Player(read_tape(path), path)

    def require(self, component: AbstractContextManager[T]) -> T:
        """Enters a component until the lab ends. If it is missing, the check is skipped."""
        try:
            with interrupts_deferred(), off_tape():  # it is the lab's own, and not graded
                return self.cleanup.enter_context(component)
        except Unmet as missing:
            if str(missing) not in self.result.unmet:
                self.result.unmet.append(str(missing))
            pytest.skip(str(missing))
