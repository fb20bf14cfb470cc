"""What a lab's checks are written with. They get the pytest fixtures `lab` and `evidence`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from agenarc.errors import RunFailed
from agenarc.tape import Player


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
        """`stable` goes into the pass code. `varying`, such as an id, is only shown."""
        self.stable.append(stable)
        self.shown.append(f"{stable}, {varying}" if varying else stable)


@dataclass(frozen=True)
class LabRun:
    """What is being graded."""

    build: Callable[..., Any]
    """The assembly: a function from a work folder to an app."""
    work_folder: Path
    tape: str
    """The name under which a tape credential finds `player`."""
    player: Player
    deadline: float

    def require_slot(self, slot: str) -> None:
        """Skips the check unless the assembly lets it choose what goes into this slot."""
        try:
            inspect.signature(self.build).bind(self.work_folder, **{slot: None})
        except TypeError:
            pytest.skip(f"the assembly takes no `{slot}` keyword, so that slot cannot be varied")
