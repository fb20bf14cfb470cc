"""A model call in the form that both protocols share. Messages are in OpenAI's chat form."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from agenarc._base.text import shorten
from agenarc.engine import NodeFailure

ChatMessage = dict[str, Any]
OnText = Callable[[str], None]

INSTRUCTING_ROLES = ("system", "developer")
SCHEMA_DEMAND = "Answer with JSON alone, which must meet this JSON Schema:"


class Choice(NamedTuple):
    """What a node says of a provider to try."""

    name: str | None
    model: str | None


class ModelRequest(NamedTuple):
    model: str
    messages: list[ChatMessage]
    temperature: float | None
    max_tokens: int | None
    stream: bool
    tools: list[dict[str, Any]]
    """Each has a name, a description and parameters."""
    response_schema: dict[str, Any] | None


class ModelToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON, unless the model got it wrong."""


class ModelReply(NamedTuple):
    text: str
    tool_calls: list[ModelToolCall]
    prompt_tokens: int | None
    completion_tokens: int | None
    stop_reason: str | None
    """In the protocol's own words."""
    reasoning: dict[str, Any]
    """What the provider wants back with its tool calls, in the protocol's own form."""


def apart_from_reasoning(message: ChatMessage, model: str) -> tuple[ChatMessage, dict[str, Any]]:
    """Splits a copy of a message from an LLM_Task's `reasoning`, which only its model can read."""
    message = dict(message)
    reasoning = message.pop("reasoning") if isinstance(message.get("reasoning"), dict) else {}
    return message, reasoning if reasoning.get("model") == model else {}


def asking_for(schema: dict[str, Any], messages: list[ChatMessage]) -> list[ChatMessage]:
    """Puts a schema into the instructions, for a provider that cannot be given it."""
    text = json.dumps(schema, ensure_ascii=False)
    demand = f"{SCHEMA_DEMAND}\n{text}"
    first, *rest = messages
    # Some servers take one system message only.
    if first["role"] in INSTRUCTING_ROLES and isinstance(first["content"], str):
        return [first | {"content": f"{first['content']}\n\n{demand}"}, *rest]
    return [{"role": "system", "content": demand}, *messages]


async def unstreamed(response: Any) -> dict[str, Any] | None:
    """Gives the JSON with which a gateway has answered, if it ignored the wish for a stream."""
    if not response.headers.get("content-type", "").startswith("application/json"):
        return None
    content = await response.aread()
    return json.loads(content) if content.lstrip().startswith(b"{") else None


def cut_short() -> NodeFailure:
    return NodeFailure("the stream ended before the reply did.", "connection_error")


def not_a_reply(answer: Any) -> NodeFailure:
    """Explains an answer that holds no reply. Some gateways send their error with status 200."""
    error = getattr(answer, "error", None)
    said = error.get("message", error) if isinstance(error, dict) else error
    if said is None and not isinstance(answer, str):
        return NodeFailure("the answer has no message in it.", "api_error")
    shown = shorten(str(said or answer), 200)
    return NodeFailure(f"the answer is no model's reply: {shown}", "api_error")
