"""Keeps parts of the seal in place from one case to the next, where no case could tell."""

import os
import tempfile
from contextlib import ExitStack

from agenarc._base.process import variables
from agenarc._base.process.group import OWNER_VARIABLE
from agenarc._base.saves import Stamp, stamp
from agenarc.cases.run.jobs import Job
from agenarc.tape import seal_kept_ready


class _LastingSeal:
    """A worker holds it as it forks, so that no fork need put those parts in place."""

    def __init__(self) -> None:
        self._held: ExitStack | None = None
        self._files: dict[str, Stamp] = {}
        """Its placeholder credentials, as they were written."""

    def suit(self, job: Job) -> None:
        """Holds them, unless the job's own variables or its real keys must come first."""
        spec = job.case.spec
        is_wanted = not (spec.env or job.mode.record or spec.target.calls_tape_server)
        if not is_wanted or any(stamp(file) != was for file, was in self._files.items()):
            self.let_go()
        if is_wanted and not self._held:
            self._hold()

    def _hold(self) -> None:
        self._held, usual, before = ExitStack(), tempfile.tempdir, variables.raw_variables()
        folder = tempfile.tempdir = os.environ[OWNER_VARIABLE]  # which goes if we are killed
        try:
            self._held.enter_context(seal_kept_ready())
        finally:
            tempfile.tempdir = usual
        values = filter(None, variables.changes_since(before).values())
        self._files = {value: stamp(value) for value in values if value.startswith(folder)}

    def let_go(self) -> None:
        if self._held:
            self._held.close()
        self._held, self._files = None, {}


lasting_seal = _LastingSeal()
