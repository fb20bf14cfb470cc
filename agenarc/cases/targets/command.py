"""Any program: the message goes to its standard input, and its standard output is the reply."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from agenarc._base.process.trees import MAX_OUTPUT_BYTES, kill_tree
from agenarc._base.values import as_text
from agenarc.cases.file.placeholders import fill_text, names_in
from agenarc.cases.file.schema import CaseStep
from agenarc.cases.targets.base import Driver, Seen
from agenarc.errors import AgenArcError
from agenarc.tape import Player, child_environment, serving

_current: dict[str, Player] = {}
_for_good = ExitStack()


def _player_for(name: str) -> Player:
    if name not in _current:
        raise AgenArcError("this case has ended.")
    return _current[name]


@cache
def _server_url() -> str:
    """One server for all the cases of this worker. Each has a prefix of its own."""
    return _for_good.enter_context(serving(_player_for))


class CommandDriver(Driver):
    def load(self) -> None:
        program = (self.target.command or [])[0]
        beside = self.job.case.folder / program
        # The interpreter that runs the cases has the project's packages, active or not.
        found = (
            sys.executable
            if program in ("python", "python3")
            else shutil.which(beside) or shutil.which(program)
        )
        if found is None:
            raise AgenArcError(f"There is no program '{program}' beside the case or on the PATH.")
        self._program = str(found)
        _current.clear()
        _current[self.job.scratch.name] = self.player
        self._url = f"{_server_url()}/playing/{self.job.scratch.name}"

    def perform(self, step: CaseStep, given: Any) -> Seen:
        # Files, not pipes: a child that it leaves behind would hold a pipe open.
        question, answer, log = (self.job.scratch / name for name in ("stdin", "stdout", "stderr"))
        question.write_text(as_text(given) + "\n", "utf-8")
        with question.open("rb") as stdin, answer.open("wb") as stdout, log.open("wb") as stderr:
            process = subprocess.Popen(
                [self._program, *map(self._argument, (self.target.command or [])[1:])],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=self._environment(),
                start_new_session=True,
            )
            try:
                while process.poll() is None and not _too_big(answer, log):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.1)
            finally:
                kill_tree(process.pid)
        if process.wait() and _too_big(answer, log):
            return Seen(error=f"It printed over {MAX_OUTPUT_BYTES // 2**20} MiB.")
        if process.returncode:
            said = self.player.without_secrets(_read(log))
            last = "\n".join(said.splitlines()[-3:])[-1000:]
            return Seen(
                _read(answer), error=f"exit status {process.returncode}: {last}", trace=said[-6000:]
            )
        return self.answered(_read(answer))

    def _environment(self) -> dict[str, str]:
        search_path = filter(None, [os.environ.get("PYTHONPATH"), str(self.job.case.folder)])
        for_python = {"PYTHONUTF8": "1", "PYTHONPATH": os.pathsep.join(search_path)}
        return child_environment(self._url, self.player.is_recording) | for_python

    def _argument(self, written: str) -> str:
        """The program runs in the work folder, so a file beside the case needs its whole path."""
        if any(names_in(written)):
            return fill_text(written, self.values)
        beside = self.job.case.folder / written
        with suppress(OSError):
            if (
                written not in ("", ".")
                and beside.exists()
                and not (self.workspace / written).exists()
            ):
                return str(beside)
        return fill_text(written, self.values)


def _too_big(*files: Path) -> bool:
    return any(file.stat().st_size > MAX_OUTPUT_BYTES for file in files)


def _read(file: Path) -> str:
    return file.read_text("utf-8", errors="replace").rstrip("\n")
