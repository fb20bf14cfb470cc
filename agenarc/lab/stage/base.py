"""What every `stage` can do: serve the lab's tape on a socket, and run `agenarc` for real."""

import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from agenarc._base.process.forks import fork_server
from agenarc._base.process.group import ProcessGroup
from agenarc._base.process.interrupts import interrupts_deferred
from agenarc.errors import AgenArcError
from agenarc.lab.checks import CheckFailed, LabRun
from agenarc.lab.seal import SealedFork
from agenarc.lab.stage.gate import Gate
from agenarc.tape import PLACEHOLDER_KEY, ForkDoor, placeholder_keys

_SECONDS_TO_CLEAN_UP = 10
_RUN_A_FLOW = ("run", "resume", "shell", "serve")


class CommandOutcome(NamedTuple):
    code: int | None
    """None if the process was killed."""
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Command:
    child: ProcessGroup
    folder: Path

    @property
    def has_ended(self) -> bool:
        return not self.child.is_running

    def kill(self) -> None:
        """Ends it with SIGKILL, so that nothing is saved on the way out."""
        self.child.stop(grace=0)

    @property
    def outcome(self) -> CommandOutcome:
        files = (self.folder / name for name in CommandOutcome._fields)
        code, stdout, stderr = (file.read_text("utf-8") for file in files)
        return CommandOutcome(int(code) if code else None, stdout, stderr)


class Processes:
    """The part that all stages share. Whatever it starts is stopped when the lab ends."""

    def __init__(self, lab: LabRun, forks: bool = True) -> None:
        self._lab = lab
        if forks:
            with interrupts_deferred():
                # Held from here, since a fork that is killed could not remove the keys' files.
                if not lab.player.is_recording:
                    lab.cleanup.enter_context(placeholder_keys.held())
                self._door = lab.cleanup.enter_context(closing(ForkDoor()))
                self._spawn = lab.cleanup.enter_context(fork_server())
            self._door.open(lab.player)

    def _spawn_sealed(
        self, tape_url: str, function: Callable[[], object], request: int
    ) -> ProcessGroup:
        """Starts a process whose model calls go to the lab's player, unless to this tape server."""
        player, door = self._lab.player, self._door.descriptor
        sealed = SealedFork(function, tape_url, door, player.path, player.is_recording)
        return self._spawn(sealed, request)

    @cached_property
    def gate(self) -> Gate:
        return Gate(self._lab.player, self._lab.deadline, self._lab.cleanup)

    def until(self, has_happened: Callable[[], object], what: str, deadlines: int = 1) -> None:
        """Waits for something that the check cannot hurry."""
        seconds = self._lab.deadline * deadlines
        patience = time.monotonic() + seconds
        while not has_happened():
            if time.monotonic() > patience:
                raise CheckFailed(what, f"nothing within {seconds:g} s")
            time.sleep(0.02)

    def start(self, *arguments: object, home: Path, **variables: str) -> Command:
        """Starts `agenarc ARGUMENTS` with this home folder, and none of the user's providers."""
        if not hasattr(self, "_spawn"):
            raise AgenArcError("Commands need `processes: true` in lab.yaml.")
        home.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=home))
        for name in CommandOutcome._fields:
            (folder / name).touch()
        variables |= {"HOME": str(home), "TMPDIR": str(folder), "NO_COLOR": "1"}
        with interrupts_deferred():
            run = partial(_run, list(map(str, arguments)), variables, folder)
            runs_flow = arguments[0] in _RUN_A_FLOW  # a case, or a tape's command, seals itself
            spawn = partial(self._spawn_sealed, self.gate.url) if runs_flow else self._spawn
            child = spawn(run, signal.SIGINT)
            self._lab.cleanup.callback(child.stop, _SECONDS_TO_CLEAN_UP)
        return Command(child, folder)

    def command(
        self, *arguments: object, home: Path, deadlines: int = 1, **variables: str
    ) -> CommandOutcome:
        """Runs `agenarc ARGUMENTS` as `start` does, and waits for its end."""
        started = self.start(*arguments, home=home, **variables)
        self.until(lambda: started.has_ended, f"`agenarc {arguments[0]}` to end", deadlines)
        return started.outcome


def _run(arguments: list[str], variables: dict[str, str], folder: Path) -> None:
    for name in list(os.environ):
        if name.startswith(("AGENARC_", "OPENAI_", "ANTHROPIC_")) or name[-6:].lower() == "_proxy":
            del os.environ[name]
    os.environ.update(variables, OPENAI_API_KEY=PLACEHOLDER_KEY, ANTHROPIC_API_KEY=PLACEHOLDER_KEY)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    create = partial(open, mode="w", encoding="utf-8")
    with create(folder / "stdout") as sys.stdout, create(folder / "stderr") as sys.stderr:
        os.dup2(sys.stdout.fileno(), 1)
        os.dup2(sys.stderr.fileno(), 2)
        code: object = 0
        try:
            import_module("agenarc.cli").main(arguments)  # by name, as the command's script does
        except SystemExit as end:
            code = end.code or 0
        except Exception:
            traceback.print_exc()
            code = 1
    (folder / "code").write_text(str(code))
