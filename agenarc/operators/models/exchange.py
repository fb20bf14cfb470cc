"""A model call in the form that both protocols share. Messages are in OpenAI's chat form."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from agenarc.engine.operator import NodeFailure

Message = dict[str, Any]
OnText = Callable[[str], None]

RETRYABLE = ("rate_limit", "timeout", "connection_error", "api_error", "invalid_response")


class Request(NamedTuple):
    model: str
    messages: list[Message]
    temperature: float | None
    max_tokens: int | None
    stream: bool
    tools: list[dict[str, Any]]
    """Each has a name, a description and parameters."""
    response_schema: dict[str, Any] | None


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON, unless the model got it wrong."""


class Reply(NamedTuple):
    text: str
    tool_calls: list[ToolCall]
    prompt_tokens: int | None
    completion_tokens: int | None


def cut_short() -> NodeFailure:
    return NodeFailure("the stream ended before the reply did.", "connection_error")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
