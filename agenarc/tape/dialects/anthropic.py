"""The dialect of Anthropic's Messages API."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from itertools import groupby
from urllib.parse import unquote, urlsplit

from agenarc._base.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.config import KNOWN_ADDRESSES
from agenarc.tape.dialects.base import (
    BOOKKEEPING_KEYS,
    Dialect,
    Json,
    ProviderRequest,
    halves,
    tool_name,
)
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.framing import ServerSentEvents
from agenarc.tape.dialects.neutral import (
    Absence,
    ErrorReport,
    Finish,
    HostedCall,
    Message,
    Prompt,
    Reply,
    ToolCall,
    Usage,
    role_of,
)
from agenarc.tape.dialects.stand_ins import CREATED_AS_TEXT, SCRIPTED_MODEL

_STOP_REASONS: dict[Finish | None, str] = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_FINISHES = {reason: finish for finish, reason in _STOP_REASONS.items()}
_FINISHES["model_context_window_exceeded"] = "length"
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
_KNOWN_BLOCKS = (
    *("text", "thinking", "redacted_thinking", "tool_use", *_HOSTED_CALLS),
    *("compaction", "container_upload", "fallback", "mcp_tool_listing"),
)
_TOOLSET = re.compile(r"_toolset_\d")
_MODELS = re.compile(r"/models(?:/(.+))?$")


class AnthropicMessages(Dialect):
    path_end = "/messages"
    history_key = "messages"
    system_key = "system"
    unmatched_keys = BOOKKEEPING_KEYS
    framing = ServerSentEvents(name_key="type")
    model_endpoints = r"/messages/count_tokens$"
    account_endpoints = r"(?<=/v1)/(?:models|files|messages)\b.*"
    sdk_header = "x-stainless-lang"
    address, address_variable = KNOWN_ADDRESSES["anthropic"], "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)

    def recognises(self, body: Json) -> bool:
        return "messages" in body and "model" in body  # mail and chat services have /messages too

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers

    def authorise(self, headers: dict[str, str], key: str) -> None:
        super().authorise(headers, key)
        headers.pop("x-api-key", None)
        if key:
            headers["x-api-key"] = key

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        said = [{"role": m.role, "content": m.text} for m in prompt.messages if m.role != "system"]
        body = {"system": prompt.system, "messages": said, "max_tokens": 1024}
        headers = {"anthropic-version": "2023-06-01"}
        return ProviderRequest("/v1/messages", body | {"model": prompt.model}, headers)

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        """Follows the history's additions and removals. A built-in toolset names no tools."""
        tools = objects(request.body.get("tools"))
        names = set(map(tool_name, tools))
        for message in objects(request.body.get("messages")):
            for block in objects(message.get("content")):
                named = mapping(block.get("tool"))
                if block.get("type") == "tool_addition":
                    tools.append(mapping(named.get("definition")) or named)
                    names.add(tool_name(tools[-1]))
                elif block.get("type") == "tool_removal":
                    names.discard(tool_name(named))
        return None if any(_TOOLSET.search(string(t.get("type"))) for t in tools) else names

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        choice = mapping(request.body.get("tool_choice"))
        if choice.get("type") == "tool":
            return {string(choice.get("name"))}
        return set() if choice.get("type") == "none" else None

    def read_item(self, item: Json, place: str) -> list[Message]:
        content = item.get("content")
        if isinstance(content, str):
            return [Message(role_of(item), content, place=place, raw=item)]
        calls = tuple(map(_read_call, _blocks(content, "tool_use")))
        results = _blocks(content, "tool_result")
        if not results or not isinstance(content, list):
            return [Message(role_of(item), text_of(content), calls, place=place, raw=item)]
        messages = []
        for block in results:
            text, call_id = text_of(block.get("content")), string(block.get("tool_use_id"))
            failed = bool(block.get("is_error"))
            messages.append(Message("tool", text, (), call_id, failed, place=place, raw=block))
        rest = item | {"content": [b for b in content if mapping(b).get("type") != "tool_result"]}
        if rest == {"role": "user", "content": []}:
            return messages
        remark = Message(role_of(item), text_of(rest["content"]), calls, place=place, raw=rest)
        # Text ahead of the results stays ahead of them, because the provider refuses that.
        return [*messages, remark] if content[0] is results[0] else [remark, *messages]

    def request_fault(self, request: ProviderRequest) -> str | None:
        if request.body.get("messages") == []:
            return "messages is empty. Anthropic rejects that: send at least one."
        for index, message in enumerate(objects(request.body.get("messages"))):
            if fault := _message_fault(message):
                return f"messages[{index}] {fault}"
        return None

    def history_fault(self, prompt: Prompt) -> str | None:
        """Takes assistant messages in a row as one, as Anthropic does."""
        if super().history_fault(prompt) is None:
            return None
        messages: list[Message] = []
        for role, group in groupby(prompt.messages, key=lambda message: message.role):
            run = list(group)
            if role == "assistant":
                first = next((message for message in run if message.calls), run[0])
                run = [replace(first, calls=tuple(call for m in run for call in m.calls))]
            messages += run
        return super().history_fault(replace(prompt, messages=tuple(messages)))

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        path = urlsplit(request.url).path
        if method == "POST" and path.endswith("/messages/count_tokens"):
            return {"input_tokens": self.tokens_in(request)}
        found = _MODELS.search(path)
        if method != "GET" or not found or "anthropic-version" not in request.headers:
            return None
        name = unquote(found[1] or SCRIPTED_MODEL)
        model = {"id": name, "type": "model", "display_name": name, "lifecycle": "active"}
        model["created_at"] = CREATED_AS_TEXT
        page = {"data": [model], "has_more": False, "first_id": name, "last_id": name}
        return dict(model if found[1] else page)

    def write_report(self, error: ErrorReport) -> Json:
        """Puts the code in the error's `type`, which is the only name that Anthropic gives it."""
        body = self.write_error(error.status, error.message)
        if error.code and isinstance(inner := body.get("error"), dict):
            return body | {"error": inner | {"type": error.code}}
        return body

    def read_reply(self, body: Json) -> Reply:
        content = body.get("content")
        thoughts = _blocks(content, "thinking")
        return Reply(
            chunks=tuple(string(block.get("text")) for block in _blocks(content, "text")),
            thinking="".join(string(block.get("thinking")) for block in thoughts),
            calls=tuple(map(_read_call, _blocks(content, "tool_use"))),
            hosted=tuple(_read_hosted(objects(content))),
            unread=_unread(body),
            usage=_read_usage(mapping(body.get("usage"))),
            finish=_FINISHES.get(string(body.get("stop_reason")), "stop"),
            id=string(body.get("id")),
            signature="".join(string(block.get("signature")) for block in thoughts[:1]),
        )

    def read_stream(self, events: list[Json]) -> Reply:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, tuple[Json, list[Json]]] = {}
        for event in events:
            kind, index = event.get("type"), count(event.get("index"))
            if kind == "content_block_start":
                blocks[index] = (mapping(event.get("content_block")), [])
            elif kind == "content_block_delta" and index in blocks:
                blocks[index][1].append(mapping(event.get("delta")))
            elif kind in ("message_start", "message_delta"):
                message |= mapping(event.get("message") or event.get("delta"))
                counts = mapping(event.get("usage") or message.get("usage"))
                usage |= {name: value for name, value in counts.items() if value is not None}
        content = objects(message.get("content"))  # a call from the model's code comes whole
        content += (_join_block(block, deltas) for block, deltas in blocks.values())
        reply = self.read_reply(message | {"content": content, "usage": usage})
        return reply if message.get("stop_reason") else replace(reply, finish=None)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        return {
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": self.model_of(request),
            "content": [_join_block(block, deltas, True) for block, deltas in _write_blocks(reply)],
            "stop_reason": _STOP_REASONS.get(reply.finish),
            "stop_sequence": None,
            "usage": _write_usage(reply.usage),
        }

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        read = replace(reply.usage, output=0, reasoning=0)
        begun = self.write_reply(Reply(id=reply.id, usage=read), request)
        yield {"type": "message_start", "message": begun}
        blocks = list(_write_blocks(reply))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            if reply.finish or index < len(blocks) - 1:
                yield {"type": "content_block_stop", "index": index}
        if reply.finish:
            delta = {"stop_reason": _STOP_REASONS[reply.finish], "stop_sequence": None}
            usage = {k: v for k, v in _write_usage(reply.usage).items() if k.startswith("output")}
            yield {"type": "message_delta", "delta": delta, "usage": usage}
            yield {"type": "message_stop"}


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in objects(content) if block.get("type") == kind]


def _read_call(block: Json) -> ToolCall:
    arguments = arguments_text(block.get("input"))
    return ToolCall(string(block.get("id")), string(block.get("name")), arguments)


def _message_fault(message: Json) -> str | None:
    role, blocks = message.get("role"), objects(message.get("content"))
    if role not in ("user", "assistant", "system"):
        return (
            f"has the role {role!r}. Anthropic rejects that: use user or assistant, and send a "
            "result as a tool_result block."
        )
    if not blocks:
        return None
    if any(block.get("text") == "" for block in _blocks(blocks, "text")):
        return "has an empty text block. Anthropic rejects that: leave the block out."
    ids = [string(block.get("id")) for block in _blocks(blocks, "tool_use")]
    if len(set(ids)) < len(ids):
        return "has two tool_use blocks with one id. Anthropic rejects that: keep the model's ids."
    results = _blocks(blocks, "tool_result")
    if results and role != "user":
        return "has a tool_result. Anthropic rejects that: only a user message may have one."
    if blocks[: len(results)] != results:
        return "has a block ahead of a tool_result. Anthropic rejects that: put the results first."
    return None


def _is_hosted_result(block: Json) -> bool:
    return string(block.get("type")).endswith("_tool_result")


def _read_hosted(blocks: list[Json]) -> Iterator[HostedCall]:
    """Reads the provider's own calls. A result whose call was in an earlier reply has no name."""
    calls = {
        call.id: call for call in (_read_call(b) for b in blocks if b.get("type") in _HOSTED_CALLS)
    }
    results = {string(b.get("tool_use_id")): b for b in blocks if _is_hosted_result(b)}
    for call_id in calls | results:
        call, result = calls.get(call_id, ToolCall(call_id, "", "")), results.get(call_id, {})
        content = result.get("content")
        failed = result.get("is_error") or string(mapping(content).get("type")).endswith("_error")
        text = text_of(content) or arguments_text(content) or None
        yield HostedCall(call.id, call.name, call.arguments, text, bool(failed))


def _unread(body: Json) -> tuple[str, ...]:
    if not isinstance(body.get("content"), list):
        return () if "error" in body else (Absence("a body without content"),)
    kinds = (b.get("type") for b in objects(body["content"]) if not _is_hosted_result(b))
    return tuple(f"a block of the type {kind!r}" for kind in kinds if kind not in _KNOWN_BLOCKS)


def _read_counts(usage: Json) -> Usage:
    cached = count(usage.get("cache_read_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    thought = count(mapping(usage.get("output_tokens_details")).get("thinking_tokens"))
    read = count(usage.get("input_tokens")) + cached + written
    return Usage(read, count(usage.get("output_tokens")), cached, written, thought)


def _read_usage(usage: Json) -> Usage:
    """Adds what the top counts leave out: the cache, and passes such as a compaction's."""
    passes = objects(usage.get("iterations"))
    others = (one for one in passes if one.get("type") not in ("message", "fallback_message"))
    counts = (astuple(_read_counts(one)) for one in (usage, *others))
    summed = Usage(*map(sum, zip(*counts, strict=True)))
    return settled(summed, usage.get("input_tokens"), usage.get("output_tokens"))


def _write_usage(usage: Usage) -> Json:
    fresh = usage.input - usage.cached - usage.cache_written
    written: Json = {"input_tokens": fresh, "output_tokens": usage.output}
    if usage.cached or usage.cache_written:
        written["cache_read_input_tokens"] = usage.cached
        written["cache_creation_input_tokens"] = usage.cache_written
    if usage.reasoning:
        written["output_tokens_details"] = {"thinking_tokens": usage.reasoning}
    return written


def _join_block(block: Json, deltas: list[Json], parse_input: bool = False) -> Json:
    whole = dict(block)
    for key in ("text", "thinking", "signature"):
        if added := "".join(string(delta.get(key)) for delta in deltas):
            whole[key] = string(block.get(key)) + added
    if arguments := "".join(string(delta.get("partial_json")) for delta in deltas):
        whole["input"] = ToolCall("", "", arguments).args if parse_input else arguments
    return whole


def _write_blocks(reply: Reply) -> Iterator[tuple[Json, list[Json]]]:
    """Gives each block as a stream opens it, with the deltas that fill it."""
    if reply.thinking:
        deltas = [
            {"type": "thinking_delta", "thinking": reply.thinking},
            {"type": "signature_delta", "signature": reply.signature or "tape"},
        ]
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if reply.text:
        deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.chunks if chunk]
        yield {"type": "text", "text": ""}, deltas
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in halves(call.arguments)]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas
