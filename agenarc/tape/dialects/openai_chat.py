"""The dialect of OpenAI's chat completions, which many providers copy."""

from collections.abc import Iterator
from typing import Any

from agenarc.config import KNOWN_ADDRESSES
from agenarc.tape.dialects.base import BOOKKEEPING_KEYS, Dialect, Json, ProviderRequest, halves
from agenarc.tape.dialects.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.neutral import Finish, Message, Prompt, Reply, ToolCall, Usage, role_of

CREATED = 1_700_000_000
"""The time on every made-up reply."""
_PROVIDERS = "OPENAI AZURE_OPENAI DEEPSEEK OPENROUTER GEMINI GROQ MISTRAL DASHSCOPE XAI TOGETHER"
_FINISHES: dict[str, Finish] = {
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    "length": "length",
    "content_filter": "content_filter",
}


class OpenAIDialect(Dialect):
    """What OpenAI's two protocols share: the addresses, the keys and the other endpoints."""

    thread_keys = frozenset({"previous_response_id", "conversation"})
    unmatched_keys = BOOKKEEPING_KEYS
    model_endpoints = (
        r"/(?:(?:deployments/[^/]+/)?embeddings|(?<=/v1/)completions|moderations"
        r"|audio/(?:speech|transcriptions|translations)|images/(?:generations|edits))$"
    )
    account_endpoints = (
        r"(?<=/v1)/(?:responses|conversations|models|files|batches|uploads|vector_stores)\b.*"
    )
    sdk_header = "x-stainless-lang"
    address, address_variable = KNOWN_ADDRESSES["openai"], "OPENAI_BASE_URL"
    key_variables = tuple(f"{provider}_API_KEY" for provider in _PROVIDERS.split())

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        azure = {} if recording else {"AZURE_OPENAI_ENDPOINT": url}
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1", **azure}

    def path_under(self, base: str, path: str) -> str:
        return base + path.removeprefix("/v1")  # a base URL holds the version, whichever it is

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        """Asks for a chat completion, which the providers of both protocols answer."""
        messages = [{"role": m.role, "content": m.text} for m in prompt.messages]
        body = {"messages": messages, "model": prompt.model}
        return ProviderRequest("/chat/completions", body, {})


class OpenAIChat(OpenAIDialect):
    path_end = "/chat/completions"
    history_key = "messages"

    def read_item(self, item: Json, place: str) -> list[Message]:
        text = text_of(item.get("content"))
        if item.get("role") in ("tool", "function"):
            call_id = string(item.get("tool_call_id"))
            return [Message("tool", text, call_id=call_id, place=place, raw=item)]
        calls = tuple(map(_read_call, _wire_calls(item)))
        return [Message(role_of(item), text, calls, place=place, raw=item)]

    def read_reply(self, body: Json) -> Reply:
        choice = _first_choice(body)
        message = mapping(choice.get("message"))
        return Reply(
            chunks=(text_of(message.get("content"), ""),),
            thinking=_thinking(message),
            calls=tuple(map(_read_call, _wire_calls(message))),
            usage=_read_usage(body.get("usage")),
            finish=_FINISHES.get(string(choice.get("finish_reason")), "stop"),
            id=string(body.get("id")),
        )

    def read_stream(self, events: list[Json]) -> Reply:
        choices = [_first_choice(event) for event in events]
        deltas = [mapping(choice.get("delta")) for choice in choices]
        pieces: dict[int, list[ToolCall]] = {}
        for call in (call for delta in deltas for call in _wire_calls(delta)):
            pieces.setdefault(count(call.get("index")), []).append(_read_call(call))
        reason = _last(string(choice.get("finish_reason")) for choice in choices)
        return Reply(
            chunks=tuple(text for delta in deltas if (text := text_of(delta.get("content"), ""))),
            thinking="".join(map(_thinking, deltas)),
            calls=tuple(map(_joined, pieces.values())),
            usage=_read_usage(_last(event.get("usage") for event in events)),
            finish=_FINISHES.get(reason, "stop") if reason else None,
            id=string(_last(event.get("id") for event in events)),
        )

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.thinking:
            message["reasoning_content"] = reply.thinking
        if reply.calls:
            message["content"] = reply.text or None
            message["tool_calls"] = [_write_call(call, call.arguments) for call in reply.calls]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reply.finish}
        envelope = _envelope("chat.completion", reply, request)
        return envelope | {"choices": [choice], "usage": _write_usage(reply.usage)}

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json | str]:
        envelope = _envelope("chat.completion.chunk", reply, request)

        def event(delta: Json, finish: Finish | None = None) -> Json:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return envelope | {"choices": [choice]}

        yield event({"role": "assistant", "content": None if reply.calls else ""})
        if reply.thinking:
            yield event({"reasoning_content": reply.thinking})
        yield from (event({"content": chunk}) for chunk in reply.chunks if chunk)
        for index, call in enumerate(reply.calls):
            yield event({"tool_calls": [{"index": index, **_write_call(call, "")}]})
            for half in halves(call.arguments):
                yield event({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        if reply.finish:
            yield event({}, reply.finish)
            if mapping(request.body.get("stream_options")).get("include_usage"):
                yield envelope | {"choices": [], "usage": _write_usage(reply.usage)}
            yield "[DONE]"


def _last(values: Iterator[Any]) -> Any:
    return next(filter(None, reversed(list(values))), None)


def _joined(pieces: list[ToolCall]) -> ToolCall:
    call_id, name = _last(piece.id for piece in pieces), _last(piece.name for piece in pieces)
    return ToolCall(call_id or "", name or "", "".join(piece.arguments for piece in pieces))


def _first_choice(body: Json) -> Json:
    return next((c for c in objects(body.get("choices")) if not c.get("index")), {})


def _thinking(message: Json) -> str:
    return string(message.get("reasoning_content") or message.get("reasoning"))


def _wire_calls(message: Json) -> list[Json]:
    if isinstance(older_form := message.get("function_call"), dict):
        return [{"function": older_form}]
    return objects(message.get("tool_calls"))


def _read_call(call: Json) -> ToolCall:
    function = mapping(call.get("function") or call.get("custom"))
    arguments = arguments_text(function.get("arguments", function.get("input")))
    return ToolCall(string(call.get("id")), string(function.get("name")), arguments)


def _write_call(call: ToolCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _read_usage(value: Any) -> Usage:
    usage = mapping(value)
    return Usage(count(usage.get("prompt_tokens")), count(usage.get("completion_tokens")))


def _write_usage(usage: Usage) -> Json:
    total = usage.input + usage.output
    return {"prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": total}


def _envelope(kind: str, reply: Reply, request: ProviderRequest) -> Json:
    model = request.body.get("model", "")
    return {"id": reply.id, "object": kind, "created": CREATED, "model": model}
