"""The dialect of OpenAI's chat completions, which many providers copy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agenarc._base.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Json, ProviderRequest, halves
from agenarc.tape.dialects.neutral import (
    Absence,
    Finish,
    HostedCall,
    Message,
    Reply,
    ToolCall,
    role_of,
)
from agenarc.tape.dialects.openai_shared import (
    OpenAIDialect,
    read_usage,
    tool_types,
    write_usage,
)
from agenarc.tape.dialects.stand_ins import CREATED
from agenarc.tape.dialects.stated_errors import FAILED_FINISHES

_FINISHES: dict[str, Finish] = {
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    "length": "length",
    "content_filter": "content_filter",
}
_ROLES = ("developer", "system", "user", "assistant", "tool", "function")
_CONTENT = (str, list, type(None))
_COUNTS = ("prompt_tokens", "completion_tokens")
_KNOWN_PARTS = ("text", "thinking", "reasoning", "refusal", "reference", "image_url")
_NO_MESSAGE = Absence("a choice without a message")
_MOST_CHOICES = 128


class OpenAIChat(OpenAIDialect):
    path_end = "/chat/completions"
    history_key = "messages"
    may_omit_finish = True  # in the streams of some that copy it

    def read_item(self, item: Json, place: str) -> list[Message]:
        text = text_of(item.get("content"))
        if item.get("role") in ("tool", "function"):
            call_id, name = string(item.get("tool_call_id")), string(item.get("name"))
            return [Message("tool", text, call_id=call_id, place=place, raw=item, name=name)]
        calls = tuple(map(_read_call, _wire_calls(item)))
        return [Message(role_of(item), text, calls, place=place, raw=item)]

    def choices_wanted(self, request: ProviderRequest) -> int:
        return min(count(request.body.get("n")) or 1, _MOST_CHOICES)

    def request_fault(self, request: ProviderRequest) -> str | None:
        body = request.body
        if body.get("messages") == []:
            return "messages is empty. Providers reject that: send at least one."
        if body.get("stream_options") is not None and not body.get("stream"):
            return "stream_options is set without stream. Providers reject that: leave it out."
        for index, tool in enumerate(objects(body.get("tools"))):
            if (kind := tool.get("type")) in ("function", "custom") and kind not in tool:
                return (
                    f"tools[{index}] has no '{kind}'. Providers reject that: in chat completions, "
                    f"a tool's name and parameters go under '{kind}'."
                )
        for index, message in enumerate(objects(body.get("messages"))):
            if fault := _message_fault(message):
                return f"messages[{index}] {fault}"
        return None

    def read_reply(self, body: Json) -> Reply:
        replies = []
        for choice in sorted(objects(body.get("choices")), key=lambda c: count(c.get("index"))):
            reason = choice.get("finish_reason")
            reply = _read_choice([mapping(choice.get("message"))], reason)
            unread = reply.unread if "message" in choice else (_NO_MESSAGE,)
            replies.append(replace(reply, finish=reply.finish if reason else "stop", unread=unread))
        return _with_envelope(replies, [body])

    def read_stream(self, events: list[Json]) -> Reply:
        by_index: dict[int, list[Json]] = {}
        for choice in (choice for event in events for choice in objects(event.get("choices"))):
            by_index.setdefault(count(choice.get("index")), []).append(choice)
        replies = [
            _read_choice(
                [mapping(piece.get("delta") or piece.get("message")) for piece in pieces],
                _last(piece.get("finish_reason") for piece in pieces),
            )
            for _, pieces in sorted(by_index.items())
        ]
        return _with_envelope(replies, events)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        choices = [
            {
                "index": index,
                "message": _write_message(one, request),
                "logprobs": _write_logprobs(one.chunks, request),
                "finish_reason": _finish_reason(one, request),
            }
            for index, one in enumerate((reply, *reply.alternatives))
        ]
        envelope = _envelope("chat.completion", reply, request)
        return envelope | {"choices": choices, "usage": write_usage(reply.usage, *_COUNTS)}

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json | str]:
        envelope = _envelope("chat.completion.chunk", reply, request)
        for index, one in enumerate((reply, *reply.alternatives)):
            for delta in _write_deltas(one, request):
                choice = {"index": index, "delta": delta, "finish_reason": None}
                if (text := delta.get("content")) and (odds := _write_logprobs((text,), request)):
                    choice["logprobs"] = odds
                yield envelope | {"choices": [choice]}
            if not reply.finish:
                return
            choice = {"index": index, "delta": {}, "finish_reason": _finish_reason(one, request)}
            yield envelope | {"choices": [choice]}
        if mapping(request.body.get("stream_options")).get("include_usage"):
            yield envelope | {"choices": [], "usage": write_usage(reply.usage, *_COUNTS)}
        yield "[DONE]"


def _message_fault(message: Json) -> str | None:
    if (role := message.get("role")) not in _ROLES:
        return f"has the role {role!r}. Providers reject that: use one of {', '.join(_ROLES)}."
    if not isinstance(message.get("content"), _CONTENT):
        return "has content that is neither text nor a list. Providers reject that: send text."
    if message.get("tool_calls") == []:
        return "has an empty tool_calls. Providers reject that: leave the key out."
    return None


def _last(values: Iterator[Any]) -> Any:
    return next(filter(None, reversed(list(values))), None)


def _with_envelope(choices: list[Reply], events: list[Json]) -> Reply:
    """Joins the choices into one reply, with what the body or the events say of them all."""
    if not choices:
        is_known = any("error" in event or event.get("choices") == [] for event in events)
        choices = [Reply(unread=() if is_known else (Absence("a body without choices"),))]
    # Groq and Moonshot put a stream's usage in places of their own.
    places = (p for e in events for p in (mapping(e.get("x_groq")), *objects(e.get("choices")), e))
    return replace(
        choices[0],
        alternatives=tuple(choices[1:]),
        unread=tuple(part for choice in choices for part in choice.unread),
        usage=read_usage(_last(place.get("usage") for place in places), *_COUNTS),
        id=string(_last(event.get("id") for event in events)),
    )


def _read_choice(pieces: list[Json], reason: Any) -> Reply:
    """Reads a choice from its deltas, or from its whole message as the only one."""
    calls = _joined_calls([call for piece in pieces for call in _wire_calls(piece)])
    kinds = {
        string(part.get("type")) or None
        for piece in pieces
        for part in objects(piece.get("content"))
    }
    unread = sorted(f"content of the type {kind!r}" for kind in kinds if kind not in _KNOWN_PARTS)
    if reason and not all(call.name for call in calls):
        unread.append("a tool call without a name")
    has_ended = reason and reason not in FAILED_FINISHES
    return Reply(
        chunks=tuple(text for piece in pieces if (text := text_of(piece.get("content"), ""))),
        thinking="".join(map(_thinking, pieces)),
        calls=calls,
        hosted=_read_hosted(pieces),
        refusal="".join(string(piece.get("refusal")) for piece in pieces),
        finish=_FINISHES.get(string(reason), "stop") if has_ended else None,
        unread=tuple(unread),
    )


def _joined_calls(pieces: list[Json]) -> tuple[ToolCall, ...]:
    calls: list[ToolCall] = []
    places: dict[int, int] = {}
    for wire in pieces:
        piece, index = _read_call(wire), count(wire.get("index"))
        open_call = calls[places[index]] if index in places else None
        # Some providers give every call the same index, or none.
        if open_call is None or (
            piece.name
            and open_call.name
            and (piece.id not in ("", open_call.id) or wire.get("index") is None)
        ):
            places[index] = len(calls)
            calls.append(piece)
        else:
            named = piece.id or open_call.id, piece.name or open_call.name
            calls[places[index]] = ToolCall(*named, open_call.arguments + piece.arguments)
    return tuple(calls)


def _read_hosted(pieces: list[Json]) -> tuple[HostedCall, ...]:
    """Reads Groq's executed tools. A search model shows its search only by what it cites."""
    executed = (tool for piece in pieces for tool in objects(piece.get("executed_tools")))
    latest = {count(tool.get("index")): tool for tool in executed}  # a stream sends each twice
    hosted = tuple(
        HostedCall(
            "",
            string(tool.get("name") or tool.get("type")),
            arguments_text(tool.get("arguments")),
            string(tool.get("output")) or None,
        )
        for tool in latest.values()
    )
    notes = (note for piece in pieces for note in objects(piece.get("annotations")))
    if not hosted and any(note.get("type") == "url_citation" for note in notes):
        return (HostedCall("", "web_search", ""),)
    return hosted


def _thinking(message: Json) -> str:
    parts = (text_of(part.get("thinking"), "") for part in objects(message.get("content")))
    return string(message.get("reasoning_content") or message.get("reasoning")) or "".join(parts)


def _wire_calls(message: Json) -> list[Json]:
    calls = objects(message.get("tool_calls"))
    if not calls and isinstance(older_form := message.get("function_call"), dict):
        return [{"index": 0, "function": older_form}]
    return calls


def _read_call(call: Json) -> ToolCall:
    function = mapping(call.get("function") or call.get("custom"))
    arguments = arguments_text(function.get("arguments", function.get("input")))
    return ToolCall(string(call.get("id")), string(function.get("name")), arguments)


def _takes_older_form(reply: Reply, request: ProviderRequest) -> bool:
    """Whether the call goes in `function_call`, which has room for only one."""
    body = request.body
    return len(reply.calls) == 1 and bool(body.get("functions")) and not body.get("tools")


def _finish_reason(reply: Reply, request: ProviderRequest) -> str | None:
    is_older = reply.finish == "tool_calls" and _takes_older_form(reply, request)
    return "function_call" if is_older else reply.finish


def _write_message(reply: Reply, request: ProviderRequest) -> Json:
    text = reply.text or (None if reply.calls or reply.refusal else "")
    message: Json = {"role": "assistant", "content": text}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    if reply.refusal:
        message["refusal"] = reply.refusal
    if _takes_older_form(reply, request):
        (call,) = reply.calls
        message["function_call"] = {"name": call.name, "arguments": call.arguments}
    elif reply.calls:
        message["tool_calls"] = [_write_call(call, request) for call in reply.calls]
    return message


def _write_deltas(reply: Reply, request: ProviderRequest) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if reply.calls or reply.refusal else ""}
    if reply.thinking:
        yield {"reasoning_content": reply.thinking}
    yield from ({"content": chunk} for chunk in reply.chunks if chunk)
    if reply.refusal:
        yield {"refusal": reply.refusal}
    for index, call in enumerate(reply.calls):
        if _takes_older_form(reply, request):
            yield {"function_call": {"name": call.name, "arguments": ""}}
            yield from ({"function_call": {"arguments": half}} for half in halves(call.arguments))
            continue
        opening = _write_call(replace(call, arguments=""), request)
        yield {"tool_calls": [{"index": index, **opening}]}
        kind, key = _call_keys(call, request)
        for half in halves(call.arguments):
            yield {"tool_calls": [{"index": index, kind: {key: half}}]}


def _call_keys(call: ToolCall, request: ProviderRequest) -> tuple[str, str]:
    """Gives the call's type, and the key of its arguments."""
    is_custom = tool_types(request).get(call.name) == "custom"
    return ("custom", "input") if is_custom else ("function", "arguments")


def _write_call(call: ToolCall, request: ProviderRequest) -> Json:
    kind, key = _call_keys(call, request)
    return {"id": call.id, "type": kind, kind: {"name": call.name, key: call.arguments}}


def _write_logprobs(chunks: tuple[str, ...], request: ProviderRequest) -> Json | None:
    """Writes each chunk as one token of which the model was certain, if that is asked for."""
    if not request.body.get("logprobs"):
        return None
    tokens = [{"token": c, "logprob": 0.0, "bytes": list(c.encode())} for c in chunks if c]
    wants_top = bool(request.body.get("top_logprobs"))
    content = [token | {"top_logprobs": [token] * wants_top} for token in tokens]
    return {"content": content, "refusal": None}


def _envelope(kind: str, reply: Reply, request: ProviderRequest) -> Json:
    model = request.body.get("model", "")
    return {"id": reply.id, "object": kind, "created": CREATED, "model": model}
