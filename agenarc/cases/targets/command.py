"""Any program as a target: the message goes to its standard input, and it prints the reply."""

import math
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from agenarc._base.process.group import MAX_OUTPUT_BYTES, ChildProcess, is_too_long
from agenarc._base.rest.watch import Leftover, Stake
from agenarc._base.values import as_text
from agenarc.cases.crashes import last_words
from agenarc.cases.placeholders import fill_text, names_in
from agenarc.cases.project import project_python
from agenarc.cases.targets import Action, StepResult, Target
from agenarc.cases.written_text import text_of_file
from agenarc.errors import AgenArcError

_OF_LATER_WORK = ("files", "calls", "tools", "sent", "tokens", "request")


class CommandTarget(Target):
    """A program, which each step starts anew."""

    calls_tape_server = True

    command: list[str] = Field(min_length=1)
    """The program and its arguments."""

    def load(self) -> None:
        program = self.command[0]
        if program in ("python", "python3"):
            python = project_python(self.scene.folder)
            program = python.path if python else sys.executable
        found = shutil.which(self.scene.folder / program) or shutil.which(program)
        if found is None:
            raise AgenArcError(f"There is no program '{program}' beside the case or on the PATH.")
        self._program = str(found)
        self._cut_short = ""

    def perform(self, action: Action) -> StepResult:
        # Files, not pipes: a child that it leaves behind would hold a pipe open.
        scratch = self.scene.scratch
        question, answer, log = scratch / "stdin", scratch / "stdout", scratch / "stderr"
        question.write_text(as_text(action.value) + "\n", "utf-8")
        log.write_bytes(b"")
        search_path = filter(None, [os.environ.get("PYTHONPATH"), str(self.scene.folder)])
        for_python = {"PYTHONUTF8": "1", "PYTHONPATH": os.pathsep.join(search_path)}
        with question.open("rb") as stdin, answer.open("wb") as stdout, log.open("a+b") as stderr:
            child = ChildProcess(
                [self._program, *map(self._argument, self.command[1:])],
                stderr,
                is_guarded=False,  # it ends with the worker, whose mark it bears
                stdin=stdin,
                stdout=stdout,
                env=os.environ | for_python,
            )
            try:
                while child.process.poll() is None and not is_too_long(stdout, stderr):
                    with suppress(subprocess.TimeoutExpired):
                        child.process.wait(0.1)
                if child.process.returncode == 0 and child.has_followers:
                    is_checked = any(key in self.scene.uses for key in _OF_LATER_WORK)
                    self._cut_short = self.unsettled(Stake.EFFECTS if is_checked else Stake.REPLY)
            finally:
                child.stop()
            if (status := child.process.returncode) and is_too_long(stdout, stderr):
                return StepResult(error=f"It printed over {MAX_OUTPUT_BYTES // 2**20} MiB.")
            if status:
                said = self.scene.player.without_secrets(child.output().rstrip("\n"))
                error = f"exit status {status}: {last_words(said)}"
                return StepResult(_read(answer), error=error, trace=said[-6000:])
        return self.answer(_read(answer))

    def settle(self) -> None:
        """Leaves it to `perform`, which ends the program's group."""

    def unsettled(self, stake: Stake, patience: float = math.inf) -> str:
        return self._cut_short or super().unsettled(stake, patience)

    def _leftovers(self) -> list[Leftover]:
        return self._left_in_children()

    def _argument(self, written: str) -> str:
        """Gives a file beside the case its whole path, since the program runs elsewhere."""
        beside = self.scene.folder / written
        with suppress(OSError):
            is_name = written not in ("", ".") and not any(names_in(written))
            if is_name and beside.exists() and not (self.workspace / written).exists():
                return str(beside)
        return fill_text(written, self.scene.values)


def _read(file: Path) -> str:
    return text_of_file(file).rstrip("\n")
