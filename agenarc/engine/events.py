"""Everything that a run tells its listener, in the order in which it happens.

`scope` is the ids of the SubGraph and Map nodes that a node is inside, outermost first. A Map's id
is followed by the item's index, as in `each[2]`. Within one scope, `NodeFinished` and `NodeGated`
come in the same order on every run. The other events of nodes that overlap arrive as they happen.
Values are shared with the run: read them and leave them as they are.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

__all__ = [
    "AttemptFailed", "CheckpointSaved", "Event", "Listener", "ModelCalled", "NodeFinished",
    "NodeGated", "NodeStarted", "Printed", "RunFinished", "RunStarted", "Scope", "Status",
    "TextStreamed",
]  # fmt: skip

Scope = tuple[str, ...]
Status = Literal["success", "partial", "failed", "waiting"]


class RunStarted(NamedTuple):
    """A run begins, or is resumed."""

    run_id: str
    resumed: bool


class NodeStarted(NamedTuple):
    """One attempt begins. If it is `replayed`, its result comes from a checkpoint."""

    scope: Scope
    node: str
    inputs: dict[str, Any]
    replayed: bool


class AttemptFailed(NamedTuple):
    """An attempt has failed, and the node will be tried again."""

    scope: Scope
    node: str
    error: str


class NodeFinished(NamedTuple):
    """A node has ended. A `completed` one has an `error` if the flow takes failure as data."""

    scope: Scope
    node: str
    state: Literal["completed", "skipped", "failed"]
    outputs: dict[str, Any]
    error: str | None


class NodeGated(NamedTuple):
    """No live edge led to the node, so it did not run."""

    scope: Scope
    node: str


class TextStreamed(NamedTuple):
    """A piece of a model's streamed reply has arrived."""

    scope: Scope
    node: str
    text: str


class ModelCalled(NamedTuple):
    """A provider has answered or failed. Token counts are None where it gave none."""

    scope: Scope
    node: str
    provider: str
    model: str
    prompt_tokens: int | None
    completion_tokens: int | None
    error: str | None


class Printed(NamedTuple):
    """A script or a plugin's process wrote this, or a node has a warning."""

    scope: Scope
    node: str
    text: str


class CheckpointSaved(NamedTuple):
    """The run can now be resumed from here. A node with an effect is saved on both sides."""

    scope: Scope
    node: str
    when: Literal["before", "after"]


class RunFinished(NamedTuple):
    """The run has ended, or is `waiting` for an approval. This is its last event."""

    run_id: str
    status: Status
    error: str | None


Event = (
    RunStarted
    | NodeStarted
    | AttemptFailed
    | NodeFinished
    | NodeGated
    | TextStreamed
    | ModelCalled
    | Printed
    | CheckpointSaved
    | RunFinished
)
Listener = Callable[[Event], None]
