"""How an event from a plugin or a webhook enters a conversation, and leaves it."""

from typing import Any

from agenarc.engine.state import ExecutionContext
from agenarc.operators import drop_inputs

__all__ = ["event_inputs", "without_event"]


def event_inputs(event: dict[str, Any]) -> dict[str, Any]:
    """Makes a run's inputs from an event's keys. Without a `payload`, the event is that too."""
    return {"payload": event, **event}


def without_event(context: ExecutionContext, event: dict[str, Any]) -> ExecutionContext:
    """Removes an event's keys from a context, and returns the context.

    Otherwise a later event with no `group_id` would be answered in this one's group.
    """
    drop_inputs(context.values, event_inputs(event))
    return context
