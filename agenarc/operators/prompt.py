"""The Prompt_Builder node, which keeps a conversation's history."""

import json
from copy import deepcopy
from typing import Any

from pydantic import Field

from agenarc._base.values import as_text
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Traits
from agenarc.operators.histories import history_key
from agenarc.operators.models.exchange import ChatMessage


class PromptBuilder(Operator):
    """Adds a turn to a conversation that is kept in the context."""

    group = "Conversation"
    traits = Traits(
        inputs=("user", "assistant", "tool_calls", "tool_results"),
        outputs=("messages", "error"),
        uses_context=True,
    )

    class Settings(NodeSettings):
        history: str | None = Field(None, description="Its name; by default the node's id.")
        max_history: int = Field(100, ge=1, description="How many of the newest messages to keep.")

    def run(self, call: NodeCall) -> Outputs:
        key = history_key(call)
        if call.inputs.get("user") == {}:
            raise NodeFailure("nothing came in on 'user'. Is the payload empty?")
        history = call.context.peek(key) or []
        if not isinstance(history, list) or not all(isinstance(m, dict) for m in history):
            raise NodeFailure(f"the context's '{key}' is not a conversation; pick another history.")
        added = _new_messages(call.inputs)
        if added and "tool_calls" in added[0]:
            added[0] |= _reasoning_behind(call.inputs["tool_calls"], call.context.node_outputs)
        role = added[0]["role"] if added else None
        if role == "user":
            # A loop that comes by again brings the message that it has added already.
            is_repeat = call.number > 1 and history[-1:] == added
            added = [] if is_repeat else [*_missing_results(history), *added]
        elif role == "assistant" and history and history[-1].get("role") == role:
            error = "Two assistant messages in a row: the second was left out."
            if not call.step.failure_is_data:
                call.warn(error)
            return {"messages": deepcopy(history), "error": error}
        messages = _newest(history + added, call.settings.max_history)
        call.context.set(key, messages)
        return {"messages": messages}


def _new_messages(inputs: dict[str, Any]) -> list[ChatMessage]:
    if inputs.get("user") is not None:
        return [{"role": "user", "content": inputs["user"]}]
    if calls := inputs.get("tool_calls"):
        requests = []
        for call in _records(calls, "tool_calls", ("id", "name", "arguments")):
            arguments = json.dumps(call["arguments"], ensure_ascii=False)
            function = {"name": call["name"], "arguments": arguments}
            requests.append({"id": call["id"], "type": "function", "function": function})
        content = inputs.get("assistant") or None
        return [{"role": "assistant", "content": content, "tool_calls": requests}]
    if inputs.get("assistant") is not None:
        return [{"role": "assistant", "content": inputs["assistant"]}]
    return [
        {"role": "tool", "tool_call_id": result["id"], "content": as_text(result["content"])}
        for result in _records(inputs.get("tool_results") or [], "tool_results", ("id", "content"))
    ]


def _reasoning_behind(calls: list[dict[str, Any]], by_node: dict[str, Outputs]) -> ChatMessage:
    """Finds what the model thought as it made these calls, which its provider wants back."""
    ids = {call["id"] for call in calls}
    for outputs in by_node.values():
        made = outputs.get("tool_calls") if isinstance(outputs.get("reasoning"), dict) else None
        if isinstance(made, list) and any(isinstance(c, dict) and c.get("id") in ids for c in made):
            return {"reasoning": outputs["reasoning"]}
    return {}


def _missing_results(history: list[ChatMessage]) -> list[ChatMessage]:
    """Answers the calls that a broken turn left open, or providers would refuse all turns."""
    answered = set()
    for message in reversed(history):
        if message.get("role") != "tool":
            asked = [call.get("id") for call in message.get("tool_calls") or ()]
            no_result = {"role": "tool", "content": "No result: the turn ended first."}
            return [no_result | {"tool_call_id": each} for each in asked if each not in answered]
        answered.add(message.get("tool_call_id"))
    return []


def _records(items: Any, port: str, keys: tuple[str, ...]) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(
        isinstance(item, dict) and item.keys() >= set(keys) for item in items
    ):
        raise NodeFailure(f"{port} should be a list of objects with the keys {', '.join(keys)}.")
    return items


def _newest(messages: list[ChatMessage], limit: int) -> list[ChatMessage]:
    """Gives the last `limit` messages, or more if a tool's result would lose its call."""
    start = max(len(messages) - limit, 0)
    while start and messages[start].get("role") == "tool":
        start -= 1
    return messages[start:]
