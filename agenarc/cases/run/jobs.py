"""What goes to a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agenarc.cases.file.loader import Case
from agenarc.cases.sweep.faults import Fault

IMPORTING = "importing"
"""Tells the pool that the case's deadline does not run for now."""


@dataclass(frozen=True)
class Job:
    case: Case
    record: Literal["all", "missing"] | None = None
    provider: str | None = None
    fault: Fault | None = None
    sweeps: bool = False
    fingerprints: bool = False
    only_teardown: bool = False
    scratch: Path = Path()

    @property
    def work(self) -> Path:
        return self.scratch / "work"
