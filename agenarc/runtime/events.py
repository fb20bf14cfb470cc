"""How an event from a plugin or a webhook enters a conversation, and leaves it."""

from contextlib import suppress
from typing import Any

from agenarc.engine.state import ExecutionContext
from agenarc.operators import TRIGGER_PORTS


def event_inputs(event: dict[str, Any]) -> dict[str, Any]:
    """Its keys start the context. Unless it has a payload, it is the payload too."""
    return {"payload": event, **event}


def without_event(context: ExecutionContext, event: dict[str, Any]) -> ExecutionContext:
    """Or the next event, lacking a `group_id`, would be answered in this one's group."""
    for key, value in event_inputs(event).items():
        with suppress(ValueError):  # Arrays compare item by item.
            if key in TRIGGER_PORTS or context.values.get(key) == value:
                context.values.pop(key, None)
    return context
