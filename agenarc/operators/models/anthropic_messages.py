"""The Anthropic messages protocol."""

import json
import re
from typing import Any

import anthropic as sdk

from agenarc._base.values import as_text
from agenarc.config import Habits
from agenarc.operators.models import exchange
from agenarc.operators.models.exchange import (
    ChatMessage,
    ModelReply,
    ModelRequest,
    ModelToolCall,
    OnText,
)
from agenarc.operators.models.habits import THOUGHT_BLOCKS
from agenarc.operators.models.schemas import restricted

Client = sdk.AsyncAnthropic
HttpClient = sdk.DefaultAsyncHttpxClient

# The protocol has no default.
_USUAL_MAX_TOKENS = 4096
_DATA_URL = re.compile(r"data:([^;,]+)(?:;[^;,]+)*?;base64,(.*)", re.DOTALL)
_NOT_IN_AN_ID = re.compile(r"[^\w-]", re.ASCII)


async def send(
    client: Client, request: ModelRequest, habits: Habits, on_text: OnText
) -> ModelReply:
    answer = await client.messages.create(**_parameters(request, habits))
    if request.stream:
        async with answer:
            if (whole := await exchange.unstreamed(answer.response)) is None:
                return await _read_stream(answer, on_text)
        answer = sdk.types.Message.construct(**whole)
    if getattr(answer, "content", None) is None:
        raise exchange.not_a_reply(answer)
    text = "".join(block.text for block in answer.content if block.type == "text")
    if text and request.stream:
        on_text(text)
    uses = (block for block in answer.content if block.type == "tool_use")
    calls = [ModelToolCall(use.id, use.name, json.dumps(use.input)) for use in uses]
    thoughts = [block.to_dict() for block in answer.content if block.type in THOUGHT_BLOCKS]
    usage = answer.usage
    sent, received = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
    return ModelReply(text, calls, sent, received, answer.stop_reason, _reasoning(thoughts))


def _parameters(request: ModelRequest, habits: Habits) -> dict[str, Any]:
    messages, schema = request.messages, request.response_schema
    if schema is not None and habits.schemas != "as_written":
        accepted = restricted(schema) if habits.schemas == "restricted" else None
        messages = messages if accepted else exchange.asking_for(schema, messages)
        schema = accepted
    system = [_text(m["content"]) for m in messages if m["role"] in exchange.INSTRUCTING_ROLES]
    said = [m for m in messages if m["role"] not in exchange.INSTRUCTING_ROLES]
    parameters: dict[str, Any] = {
        "model": request.model,
        "messages": _messages(said, request.model, habits),
        "max_tokens": request.max_tokens or _USUAL_MAX_TOKENS,
    }
    if system:
        parameters["system"] = "\n\n".join(system)
    if request.temperature is not None:
        # The SDK has no such argument, and newer models refuse it: so only when asked for.
        parameters["extra_body"] = {"temperature": request.temperature}
    if request.stream:
        parameters["stream"] = True
    if request.tools:
        parameters["tools"] = [
            {"input_schema" if key == "parameters" else key: value for key, value in tool.items()}
            for tool in request.tools
        ]
    if schema is not None:
        parameters["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return parameters


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n\n".join(as_text(part.get("text", part)) for part in content)
    return as_text(content)


def _messages(messages: list[ChatMessage], model: str, habits: Habits) -> list[ChatMessage]:
    converted: list[ChatMessage] = []
    previous_role = None
    for given in messages:
        message, reasoning = exchange.apart_from_reasoning(given, model)
        role, content = message["role"], message["content"]
        if isinstance(content, list):
            content = [_block(part) for part in content]
        if role == "tool":
            if previous_role != "tool":
                converted.append({"role": "user", "content": []})
            result = {"type": "tool_result", "tool_use_id": _id(message["tool_call_id"])}
            converted[-1]["content"].append(result | {"content": content})
        elif calls := message.get("tool_calls"):
            if not isinstance(content, list):
                content = [{"type": "text", "text": content}] if content else []
            thoughts = reasoning.get("blocks", []) if habits.reasoning != "refused" else []
            converted.append({"role": role, "content": [*thoughts, *content, *map(_use, calls)]})
        elif content or role != "assistant":  # The API refuses an empty turn.
            converted.append({"role": role, "content": content})
        previous_role = role
    return converted


def _block(part: dict[str, Any]) -> dict[str, Any]:
    """Converts an image or a file that is written as OpenAI takes it."""
    given = part.get(part["type"])
    if part["type"] == "image_url":
        return {"type": "image", "source": _source(given["url"] if type(given) is dict else given)}
    if part["type"] == "file" and isinstance(given, dict) and "file_data" in given:
        return {"type": "document", "source": _source(given["file_data"])}
    return part


def _source(url: Any) -> dict[str, Any]:
    if inline := _DATA_URL.fullmatch(url):
        return {"type": "base64", "media_type": inline[1], "data": inline[2]}
    return {"type": "url", "url": url}


def _use(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"] or "{}")
    return {"type": "tool_use", "id": _id(call["id"]), "name": name, "input": arguments}


def _id(call_id: Any) -> str:
    """Makes another provider's id, such as `functions.search:0`, one that the API takes."""
    return _NOT_IN_AN_ID.sub("_", str(call_id))


def _reasoning(thoughts: list[dict[str, Any]]) -> dict[str, Any]:
    return {"blocks": thoughts} if thoughts else {}


async def _read_stream(events: Any, on_text: OnText) -> ModelReply:
    texts: list[str] = []
    calls: dict[int, ModelToolCall] = {}
    thoughts: dict[int, dict[str, Any]] = {}
    sent = received = stop_reason = None
    async for event in events:
        if event.type == "message_start":
            sent = event.message.usage.input_tokens
        elif event.type == "content_block_start":
            if (block := event.content_block).type == "tool_use":
                calls[event.index] = ModelToolCall(block.id, block.name, "")
            elif block.type in THOUGHT_BLOCKS:
                thoughts[event.index] = block.to_dict()
        elif event.type == "content_block_delta":
            if (delta := event.delta).type == "text_delta":
                texts.append(delta.text)
                on_text(delta.text)
            elif call := calls.get(event.index):
                calls[event.index] = call._replace(arguments=call.arguments + delta.partial_json)
            elif thought := thoughts.get(event.index):
                key = delta.type.removesuffix("_delta")
                thought[key] = (thought.get(key) or "") + getattr(delta, key)
        elif event.type == "message_delta":
            received = event.usage.output_tokens
            stop_reason = event.delta.stop_reason or stop_reason
    if not stop_reason:
        raise exchange.cut_short()
    reasoning = _reasoning(list(thoughts.values()))
    return ModelReply("".join(texts), list(calls.values()), sent, received, stop_reason, reasoning)
