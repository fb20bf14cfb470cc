"""How far the learner has come on this machine. A file for each lab, so that runs cannot race."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agenarc._base.documents import write_atomically
from agenarc.config import home
from agenarc.errors import AgenArcError
from agenarc.lab.catalog import Lab

if TYPE_CHECKING:
    from agenarc.reports import LabResult


class Progress(NamedTuple):
    passed: int = 0
    checks: int = 0

    @property
    def complete(self) -> bool:
        return 0 < self.passed == self.checks

    def __str__(self) -> str:
        if self.complete:
            return "passed"
        return f"{self.passed} of {self.checks} checks" if self.checks else "-"


def progress_of(lab: Lab) -> Progress:
    try:
        stored = json.loads(_file(lab).read_bytes())
        return Progress(int(stored["passed"]), int(stored["checks"]))
    except (OSError, RuntimeError, ValueError, KeyError, TypeError):
        return Progress()


def save_progress(lab: Lab, result: "LabResult") -> None:
    """A lab that was passed stays passed. A home folder that cannot be written costs no verdict."""
    verdicts = [check.verdict for check in result.checks]
    if lab.is_bundled and set(verdicts) != {"skipped"} and not progress_of(lab).complete:
        with suppress(OSError, RuntimeError, AgenArcError):
            progress = Progress(verdicts.count("passed"), len(verdicts))
            write_atomically(_file(lab), json.dumps({"version": 1, **progress._asdict()}) + "\n")


def _file(lab: Lab) -> Path:
    return home() / "progress" / f"{lab.id}.json"
