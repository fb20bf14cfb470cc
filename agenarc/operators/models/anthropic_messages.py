"""The Anthropic messages protocol."""

import json
from typing import Any

import anthropic as sdk

from agenarc._base.values import as_text
from agenarc.operators.models import exchange
from agenarc.operators.models.exchange import ModelReply, ModelRequest, ModelToolCall, OnText

Client = sdk.AsyncAnthropic
HttpClient = sdk.DefaultAsyncHttpxClient

# The protocol has no default.
_USUAL_MAX_TOKENS = 4096


async def send(client: Client, request: ModelRequest, on_text: OnText) -> ModelReply:
    answer = await client.messages.create(**_parameters(request))
    if request.stream:
        async with answer:
            return await _read_stream(answer, on_text)
    if getattr(answer, "content", None) is None:
        raise exchange.not_a_reply(answer)
    text = "".join(block.text for block in answer.content if block.type == "text")
    uses = (block for block in answer.content if block.type == "tool_use")
    calls = [ModelToolCall(use.id, use.name, json.dumps(use.input)) for use in uses]
    usage = answer.usage
    sent, received = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
    return ModelReply(text, calls, sent, received, answer.stop_reason)


def _parameters(request: ModelRequest) -> dict[str, Any]:
    system = [as_text(m["content"]) for m in request.messages if m["role"] == "system"]
    parameters: dict[str, Any] = {
        "model": request.model,
        "messages": _messages([m for m in request.messages if m["role"] != "system"]),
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
    if request.response_schema is not None:
        form = {"type": "json_schema", "schema": request.response_schema}
        parameters["output_config"] = {"format": form}
    return parameters


def _messages(messages: list[exchange.ChatMessage]) -> list[exchange.ChatMessage]:
    converted: list[exchange.ChatMessage] = []
    previous_role = None
    for message in messages:
        role, content = message["role"], message["content"]
        if role == "tool":
            if previous_role != "tool":
                converted.append({"role": "user", "content": []})
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
            converted[-1]["content"].append(result | {"content": content})
        elif calls := message.get("tool_calls"):
            text = [{"type": "text", "text": content}] if content else []
            converted.append({"role": role, "content": text + [_tool_use(call) for call in calls]})
        else:
            converted.append({"role": role, "content": content})
        previous_role = role
    return converted


def _tool_use(call: dict[str, Any]) -> dict[str, Any]:
    function = call["function"]
    arguments = json.loads(function["arguments"] or "{}")
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": arguments}


async def _read_stream(events: Any, on_text: OnText) -> ModelReply:
    texts: list[str] = []
    calls: dict[int, ModelToolCall] = {}
    sent = received = stop_reason = None
    async for event in events:
        if event.type == "message_start":
            sent = event.message.usage.input_tokens
        elif event.type == "content_block_start" and event.content_block.type == "tool_use":
            calls[event.index] = ModelToolCall(event.content_block.id, event.content_block.name, "")
        elif event.type == "content_block_delta" and event.delta.type == "text_delta":
            texts.append(event.delta.text)
            on_text(event.delta.text)
        elif event.type == "content_block_delta" and event.index in calls:
            call = calls[event.index]
            calls[event.index] = call._replace(arguments=call.arguments + event.delta.partial_json)
        elif event.type == "message_delta":
            received = event.usage.output_tokens
            stop_reason = event.delta.stop_reason or stop_reason
    if not stop_reason:
        raise exchange.cut_short()
    return ModelReply("".join(texts), list(calls.values()), sent, received, stop_reason)
