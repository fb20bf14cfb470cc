"""Keeps parts of the seal in place from one case to the next, where no case could tell."""

import os
import tempfile
from contextlib import ExitStack

from agenarc._base.process.group import OWNER_VARIABLE
from agenarc.cases.run.jobs import Job
from agenarc.tape import seal_kept_ready


class _LastingSeal:
    """A worker holds it as it forks, so that no fork need put those parts in place."""

    def __init__(self) -> None:
        self._held: ExitStack | None = None

    def suit(self, job: Job) -> None:
        """Holds them, unless the job's own variables or its real keys must come first."""
        spec = job.case.spec
        if spec.env or job.mode.record or spec.target.calls_tape_server:
            self.let_go()
        elif not self._held:
            self._held, usual = ExitStack(), tempfile.tempdir
            tempfile.tempdir = os.environ[OWNER_VARIABLE]  # their files must go if we are killed
            try:
                self._held.enter_context(seal_kept_ready())
            finally:
                tempfile.tempdir = usual

    def let_go(self) -> None:
        if self._held:
            self._held.close()
        self._held = None


lasting_seal = _LastingSeal()
