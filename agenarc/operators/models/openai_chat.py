"""The OpenAI chat completions protocol."""

from typing import Any

import openai as sdk

from agenarc.operators.models import exchange
from agenarc.operators.models.exchange import ModelReply, ModelRequest, ModelToolCall, OnText

Client = sdk.AsyncOpenAI
HttpClient = sdk.DefaultAsyncHttpx2Client

_USUAL_TEMPERATURE = 0.7


async def send(client: Client, request: ModelRequest, on_text: OnText) -> ModelReply:
    answer = await client.chat.completions.create(**_parameters(request))
    if request.stream:
        async with answer:
            return await _read_stream(answer, on_text)
    if not getattr(answer, "choices", None) or answer.choices[0].message is None:
        raise exchange.not_a_reply(answer)
    message, stop_reason = answer.choices[0].message, answer.choices[0].finish_reason
    asked = message.tool_calls or ()
    calls = [ModelToolCall(c.id, c.function.name, c.function.arguments) for c in asked]
    text = message.content or message.refusal or ""
    return ModelReply(text, calls, *_tokens(answer.usage), stop_reason)


def _parameters(request: ModelRequest) -> dict[str, Any]:
    parameters: dict[str, Any] = {
        "model": request.model,
        "messages": request.messages,
        "temperature": _USUAL_TEMPERATURE if request.temperature is None else request.temperature,
    }
    if request.max_tokens:
        parameters["max_tokens"] = request.max_tokens
    if request.stream:
        parameters |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        parameters["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if request.response_schema is not None:
        schema = {"name": "response", "schema": request.response_schema}
        parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
    return parameters


async def _read_stream(chunks: Any, on_text: OnText) -> ModelReply:
    texts: list[str] = []
    calls: dict[Any, ModelToolCall] = {}
    usage = stop_reason = None
    async for chunk in chunks:
        usage = chunk.usage or usage
        for choice in chunk.choices or ():
            stop_reason = choice.finish_reason or stop_reason
            if not choice.delta:
                continue
            if text := choice.delta.content or choice.delta.refusal:
                texts.append(text)
                on_text(text)
            for part in choice.delta.tool_calls or ():
                _add_to_call(calls, part)
    if not stop_reason:
        raise exchange.cut_short()
    return ModelReply("".join(texts), list(calls.values()), *_tokens(usage), stop_reason)


def _add_to_call(calls: dict[Any, ModelToolCall], part: Any) -> None:
    # Some servers send each call whole, with no index.
    slot = part.id if part.index is None else part.index
    call = calls.get(slot, ModelToolCall("", "", ""))
    name, arguments = (part.function.name, part.function.arguments) if part.function else ("", "")
    so_far = call.arguments + (arguments or "")
    calls[slot] = ModelToolCall(call.id or part.id, call.name or name, so_far)


def _tokens(usage: Any) -> tuple[int | None, int | None]:
    return (None, None) if usage is None else (usage.prompt_tokens, usage.completion_tokens)
