"""The ways in which a node fails or a resumed run stops."""

from typing import Any

from agenarc.errors import AgenArcError, Halt


class NodeFailure(AgenArcError):
    """One attempt at a node failed. `details` is JSON data for `Operator.failure_outputs`."""

    def __init__(self, message: str, kind: str = "NodeFailure", details: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.details = details


class Unresumable(Halt):
    """A stored run cannot go on as things stand. Nothing of it has been done again."""


class InFlight(Halt):
    """A resumed run has come to a node that may have had its effect, and must not have it twice."""

    def __init__(self, node: str, run_id: str) -> None:
        self.reason = (
            f"Node '{node}' was under way when the run stopped, and is marked "
            "idempotent: false, so it may already have had its effect."
        )
        advice = f"Check, and to run it again: agenarc resume {run_id} --rerun-in-flight"
        super().__init__(f"{self.reason} {advice}")


class JournalEnded(Halt):
    """A run that may only be replayed has come to an attempt that was never finished."""
