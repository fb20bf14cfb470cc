"""What goes to a worker, and what comes back."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from agenarc.cases.file.loader import Case
from agenarc.reports import Failure, Line

IMPORTING = "importing"
"""Tells the pool that the case's deadline does not run for now."""


@dataclass(frozen=True)
class CaseMode:
    """What is done with each case, besides playing it once."""

    sweep: bool = False
    cell: str | None = None
    """Only this cell of the sweep, such as `call-2:cut`."""
    repeat: int = 0
    record: Literal["all", "missing"] | None = None
    provider: str | None = None


class Fault(NamedTuple):
    """For a model fault, `at` is a turn of the tape and which of its playings."""

    kind: str
    at: tuple[int, int]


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


class FaultSite(NamedTuple):
    """A model call that was answered, and so can be made to fail."""

    at: tuple[int, int]
    calls_tools: bool


@dataclass
class Health:
    """What a fault must not damage, in a service or flow."""

    effects: Counter[str] = field(default_factory=Counter)
    lost_messages: int = 0
    messages: int = 0
    is_running: bool = False


@dataclass
class Attempt:
    """How one run of a case went."""

    failures: list[Failure] = field(default_factory=list)
    cannot_run: bool = False
    crashed_check: bool = False
    hung: bool = False
    error: str | None = None
    """A failure that the target itself reported, and the case did not expect."""
    left_tape: bool = False
    unused_turns: bool = False
    held: int = 0
    model_graded: int = 0
    replies: list[str] = field(default_factory=list)
    calls: int = 0
    tokens: int = 0
    transcript: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    health: Health = field(default_factory=Health)
    sites: list[FaultSite] = field(default_factory=list)
    checkpoints: int = 0
    fault_fired: bool = False
    said: list[str] = field(default_factory=list)
    """The model's texts."""
    spoils_worker: bool = False
    """It has left something behind that the next case could notice."""
    fingerprint: dict[str, str] = field(default_factory=dict)
