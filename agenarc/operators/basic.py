"""The Trigger, Log, Context_Set and Context_Get nodes."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import Field

from agenarc.engine import NodeCall, NodeSettings, Operator, Outputs, Traits

_EVENT_FIELDS: dict[str, Any] = {
    "source": "manual",
    "user_id": None,
    "group_id": 0,
    "message": None,
    "message_type": "private",
    "raw": None,
    "timestamp": 0,
    "token": None,
}
TRIGGER_PORTS = ("payload", *_EVENT_FIELDS)


class Trigger(Operator):
    """Starts the flow with the run's input."""

    group = "Conversation"
    traits = Traits(outputs=TRIGGER_PORTS)

    def run(self, call: NodeCall) -> Outputs:
        payload = call.context.peek("payload")
        is_event = isinstance(payload, dict)
        outputs = {"payload": {} if payload is None else payload}
        for port, default in _EVENT_FIELDS.items():
            value = (is_event and payload.get(port)) or call.context.peek(port)
            outputs[port] = default if value is None else value
        if is_event or payload is None:
            outputs["raw"] = outputs["payload"].get("raw", outputs["payload"])
        else:
            outputs["message"] = payload
        return deepcopy(outputs)


class Log(Operator):
    """Shows a message and data. The last Log that has either gives the flow's answer."""

    group = "Conversation"
    traits = Traits(inputs=("message", "data"), outputs=("message", "data"))

    def run(self, call: NodeCall) -> Outputs:
        return {"message": call.inputs.get("message", ""), "data": call.inputs.get("data")}

    @staticmethod
    def said(outputs: Outputs) -> Any:
        message, data = outputs.get("message"), outputs.get("data")
        return data if message is None or (message == "" and data is not None) else message


class ContextSet(Operator):
    """Stores a value in the context."""

    group = "State"
    traits = Traits(inputs=("key", "value"), outputs=("success",), uses_context=True)

    class Settings(NodeSettings):
        key: str | None = Field(None, alias="_context_key", description="Used if no key comes in.")

    def run(self, call: NodeCall) -> Outputs:
        key = key_text(call.inputs.get("key")) or call.settings.key
        if key:
            call.context.set(key, call.inputs.get("value"))
        return {"success": bool(key)}


class ContextGet(Operator):
    """Reads a value from the context."""

    group = "State"
    traits = Traits(inputs=("key", "default"), outputs=("value",))

    def run(self, call: NodeCall) -> Outputs:
        value = deepcopy(call.context.peek(key_text(call.inputs.get("key"))))
        return {"value": call.inputs.get("default") if value is None else value}


def drop_inputs(values: dict[str, Any], inputs: dict[str, Any]) -> None:
    """Removes a run's inputs from its context, but for those that the flow has made its own."""
    for key, value in inputs.items():
        with suppress(ValueError):  # Arrays compare item by item.
            if key in TRIGGER_PORTS or values.get(key) == value:
                values.pop(key, None)


def key_text(key: Any) -> str:
    """Gives a key as text, so that the user id 41 and a template's "41" name the same one."""
    return "" if key is None else str(key)
