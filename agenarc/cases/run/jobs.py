"""What goes to a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agenarc.cases.file.loader import Case
from agenarc.cases.sweep import Fault
from agenarc.errors import FileError

IMPORTING = "importing"
"""Tells the pool that the case's deadline does not run for now."""
WAITING = "waiting for its threads and children"
"""Tells the pool the same, at the end of a case."""
RECORDING_SECONDS = 600
"""The least deadline of a case that is being recorded."""


@dataclass(frozen=True)
class CaseMode:
    """What is done with a case besides playing it once. These are `agenarc lab`'s options."""

    sweep: bool = False
    cell: str | None = None
    repeat: int = 0
    record: Literal["all", "missing"] | None = None
    provider: str | None = None

    def require_tape(self, case: Case) -> None:
        """Raises a FileError unless the case's tape can be played, or recorded, in this mode."""
        spec, tape = case.spec, case.tape_path()
        if self.record and tape:
            asks_model = any(check.asks_model for check in spec.checks)
            if (spec.target.needs_provider or asks_model) and not self.provider:
                raise FileError(case.path, "a service or a rubric needs --provider NAME to record.")
        elif tape and spec.tape and not tape.exists():
            advice = f"Write it, or run: agenarc lab record {case.path.name}"
            raise FileError(case.path, f"tape: there is no {tape}. {advice}")


@dataclass(frozen=True)
class Job:
    case: Case
    mode: CaseMode
    fault: Fault | None = None
    only_teardown: bool = False
    scratch: Path = Path()

    @property
    def work(self) -> Path:
        return self.scratch / "work"

    @property
    def sweeps(self) -> bool:
        return self.mode.sweep or self.mode.cell is not None
