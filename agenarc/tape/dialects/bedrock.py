"""The dialect of Amazon Bedrock's Converse API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

from agenarc._base.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Json, ProviderRequest, halves, tool_name
from agenarc.tape.dialects.bedrock_shared import BedrockDialect
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.event_stream import AwsEventStream
from agenarc.tape.dialects.framing import Framing
from agenarc.tape.dialects.neutral import (
    Absence,
    Finish,
    HostedCall,
    Message,
    Prompt,
    Reply,
    ToolCall,
    Usage,
    role_of,
)
from agenarc.tape.dialects.stated_errors import FAILED_FINISHES

_STOP_REASONS: dict[Finish | None, str] = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
_FINISHES: dict[str, Finish | None] = {
    **{reason: finish for finish, reason in _STOP_REASONS.items()},
    "guardrail_intervened": "content_filter",
    "model_context_window_exceeded": "length",
    **dict.fromkeys(FAILED_FINISHES),
}
_KNOWN_EVENT = re.compile(r"(?:message|contentBlock)(?:Start|Delta|Stop)|metadata|\w+Exception")
_NO_MESSAGE = Absence("an output without a message")
_KNOWN_BLOCKS = {
    *("text", "toolUse", "toolResult", "reasoningContent", "citationsContent", "citation"),
    *("image", "document", "video", "audio", "guardContent", "cachePoint"),
}


class BedrockConverse(BedrockDialect):
    path_end = ("/converse", "/converse-stream")
    history_key = "messages"
    system_key = "system"
    unmatched_keys = frozenset({"requestMetadata"})
    framing: Framing = AwsEventStream()
    call_id_keys = frozenset({"toolUseId"})
    json_text_keys = frozenset({"input"})
    echoed_keys = frozenset({"toolUseId", "signature", "redactedContent"})
    noise_keys = frozenset({"usage", "metrics", "p"})  # `p` is random padding

    def recognises(self, body: Json) -> bool:
        messages = objects(body.get("messages"))
        has_blocks = any(isinstance(message.get("content"), list) for message in messages)
        return has_blocks or "promptVariables" in body

    def tools_of(self, request: ProviderRequest) -> list[tuple[str, frozenset[str]]]:
        tools = []
        for tool in objects(mapping(request.body.get("toolConfig")).get("tools")):
            if about := mapping(tool.get("toolSpec") or tool.get("systemTool")):
                schema = mapping(mapping(about.get("inputSchema")).get("json"))
                tools.append(
                    (string(about.get("name")), frozenset(mapping(schema.get("properties"))))
                )
        return tools

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        """Knows that a stored prompt has its own tools, and that Claude's come in another field."""
        if ":prompt/" in self.model_of(request):
            return None
        own = objects(mapping(request.body.get("additionalModelRequestFields")).get("tools"))
        return {name for name, _ in self.tools_of(request)} | set(map(tool_name, own))

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        choice = mapping(mapping(request.body.get("toolConfig")).get("toolChoice"))
        return {string(mapping(choice["tool"]).get("name"))} if "tool" in choice else None

    def read_item(self, item: Json, place: str) -> list[Message]:
        blocks, role = objects(item.get("content")), role_of(item)
        results = _of_kind(blocks, "toolResult") if role == "user" else []
        if not results:
            return [Message(role, _text(blocks), _client_calls(blocks))]
        messages = [
            Message(
                "tool",
                _result_text(result),
                call_id=string(result.get("toolUseId")),
                is_error=result.get("status") == "error",
                place=place,
                raw=result,
            )
            for result in results
        ]
        if rest := [block for block in blocks if "toolResult" not in block]:
            messages.append(Message(role, _text(rest), place=place, raw=item | {"content": rest}))
        return messages

    def request_fault(self, request: ProviderRequest) -> str | None:
        for index, message in enumerate(objects(request.body.get("messages"))):
            for block in objects(message.get("content")):
                if fault := _block_fault(block, "toolConfig" in request.body):
                    return f"messages[{index}] {fault}"
        return None

    def read_reply(self, body: Json) -> Reply:
        output = mapping(body.get("output"))
        blocks = objects(mapping(output.get("message")).get("content"))
        thoughts = [mapping(r.get("reasoningText")) for r in _of_kind(blocks, "reasoningContent")]
        unread = [f"a block of kind {key}" for b in blocks for key in b if key not in _KNOWN_BLOCKS]
        return Reply(
            chunks=(_text(blocks, ""),),
            thinking=text_of(thoughts, ""),
            calls=_client_calls(blocks),
            usage=_read_usage(mapping(body.get("usage"))),
            finish=_FINISHES.get(string(body.get("stopReason")), "stop"),
            signature=string(thoughts[0].get("signature")) if thoughts else "",
            hosted=_hosted_calls(blocks),
            unread=tuple(unread if "message" in output else [_NO_MESSAGE]),
        )

    def read_stream(self, events: list[Json]) -> Reply:
        ending: Json = {}
        blocks: dict[int, Json] = {}
        chunks = []
        for event in events:
            ending |= mapping(event.get("messageStop")) | mapping(event.get("metadata"))
            about = mapping(event.get("contentBlockStart") or event.get("contentBlockDelta"))
            if piece := mapping(about.get("start") or about.get("delta")):
                _extend(blocks.setdefault(count(about.get("contentBlockIndex")), {}), piece)
                chunks.append(string(piece.get("text")))
        reply = self.read_reply(ending | {"output": {"message": {"content": [*blocks.values()]}}})
        finish = reply.finish if "stopReason" in ending else None
        kinds = dict.fromkeys(kind for event in events for kind in event)
        odd = (f"an event of kind {kind}" for kind in kinds if not _KNOWN_EVENT.fullmatch(kind))
        unread = (*reply.unread, *odd)
        return replace(reply, chunks=tuple(filter(None, chunks)), finish=finish, unread=unread)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        blocks: list[Json] = []
        if reply.thinking:
            thought = {"text": reply.thinking, "signature": reply.signature or "tape"}
            blocks.append({"reasoningContent": {"reasoningText": thought}})
        if reply.text:
            blocks.append({"text": reply.text})
        blocks += ({"toolUse": _opening(call) | {"input": call.args}} for call in reply.calls)
        return {
            "output": {"message": {"role": "assistant", "content": blocks}},
            "stopReason": _STOP_REASONS.get(reply.finish),
            **_write_metadata(reply.usage),
        }

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        yield {"messageStart": {"role": "assistant"}}
        blocks = list(_streamed_blocks(reply))
        for index, (start, deltas) in enumerate(blocks):
            place = {"contentBlockIndex": index}
            if start:
                yield {"contentBlockStart": place | {"start": start}}
            yield from ({"contentBlockDelta": place | {"delta": delta}} for delta in deltas)
            if reply.finish or index < len(blocks) - 1:
                yield {"contentBlockStop": place}
        if reply.finish:
            yield {"messageStop": {"stopReason": _STOP_REASONS[reply.finish]}}
            yield {"metadata": _write_metadata(reply.usage)}

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        said = (message for message in prompt.messages if message.role != "system")
        messages = [{"role": m.role, "content": [{"text": m.text}]} for m in said]
        body = {"system": [{"text": prompt.system}], "messages": messages}
        return ProviderRequest(f"/model/{quote(prompt.model, safe='')}/converse", body, {})


def _block_fault(block: Json, offers_tools: bool) -> str | None:
    if block.get("text") == "":
        return "has an empty text block. Bedrock rejects that: leave the block out."
    if not offers_tools and ("toolUse" in block or "toolResult" in block):
        return "has a tool call or result. Bedrock rejects that without a toolConfig: send one."
    result = mapping(block.get("toolResult"))
    if result.get("status") == "error" and not result.get("content"):
        return "has a failed result with no content. Bedrock rejects that: say what failed."
    return None


def _of_kind(blocks: list[Json], kind: str) -> list[Json]:
    return objects([block.get(kind) for block in blocks])


def _text(blocks: list[Json], separator: str = "\n") -> str:
    def text_in(block: Json) -> str:
        guarded = mapping(mapping(block.get("guardContent")).get("text"))
        cited = text_of(mapping(block.get("citationsContent")).get("content"), "")
        return string(block.get("text") or guarded.get("text")) or cited

    return separator.join(filter(None, map(text_in, blocks)))


def _result_text(result: Json) -> str:
    parts = (part.get("text", part.get("json")) for part in objects(result.get("content")))
    return "\n".join(filter(None, map(arguments_text, parts)))


def _read_call(use: Json) -> ToolCall:
    arguments = arguments_text(use.get("input"))
    return ToolCall(string(use.get("toolUseId")), string(use.get("name")), arguments)


def _client_calls(blocks: list[Json]) -> tuple[ToolCall, ...]:
    uses = _of_kind(blocks, "toolUse")
    return tuple(_read_call(use) for use in uses if use.get("type") != "server_tool_use")


def _hosted_calls(blocks: list[Json]) -> tuple[HostedCall, ...]:
    results = {string(r.get("toolUseId")): r for r in _of_kind(blocks, "toolResult")}
    hosted = []
    for use in _of_kind(blocks, "toolUse"):
        if use.get("type") == "server_tool_use":
            call = _read_call(use)
            result = results.get(call.id, {})
            text, failed = _result_text(result) if result else None, result.get("status") == "error"
            hosted.append(HostedCall(call.id, call.name, call.arguments, text, failed))
    return tuple(hosted)


def _extend(block: Json, piece: Json) -> None:
    """Adds the start or a delta of a streamed block to what has come of it so far."""
    for kind, value in piece.items():
        if kind == "reasoningContent":
            whole = block.setdefault(kind, {"reasoningText": {}})["reasoningText"]
        elif kind in ("toolUse", "toolResult"):
            whole = block.setdefault(kind, {})
        else:
            block[kind] = value  # the text is taken from the deltas themselves
            continue
        if isinstance(value, list):
            whole["content"] = objects(whole.get("content")) + objects(value)
        for key, part in mapping(value).items():
            is_piece = key in ("input", "text", "signature")
            whole[key] = string(whole.get(key)) + arguments_text(part) if is_piece else part


def _opening(call: ToolCall) -> Json:
    return {"toolUseId": call.id, "name": call.name}


def _streamed_blocks(reply: Reply) -> Iterator[tuple[Json | None, list[Json]]]:
    """Gives each block's start, which only a call has, and its deltas."""
    if reply.thinking:
        parts = {"text": reply.thinking}, {"signature": reply.signature or "tape"}
        yield None, [{"reasoningContent": part} for part in parts]
    if reply.text:
        yield None, [{"text": chunk} for chunk in reply.chunks if chunk]
    for call in reply.calls:
        deltas = [{"toolUse": {"input": half}} for half in halves(call.arguments)]
        yield {"toolUse": _opening(call)}, deltas


def _read_usage(usage: Json) -> Usage:
    cached, written = (count(usage.get(f"cache{way}InputTokens")) for way in ("Read", "Write"))
    read = count(usage.get("inputTokens")) + cached + written
    counts = Usage(read, count(usage.get("outputTokens")), cached, written)
    return settled(counts, *(usage.get(f"{kind}Tokens") for kind in ("input", "output", "total")))


def _write_metadata(usage: Usage) -> Json:
    counts = {
        "inputTokens": usage.input - usage.cached - usage.cache_written,
        "outputTokens": usage.output,
        "totalTokens": usage.input + usage.output,
    }
    cache = {"cacheReadInputTokens": usage.cached, "cacheWriteInputTokens": usage.cache_written}
    return {"usage": counts | (cache if any(cache.values()) else {}), "metrics": {"latencyMs": 0}}
