"""The dialect of Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from agenarc.config import KNOWN_ADDRESSES
from agenarc.tape.dialects.base import BOOKKEEPING_KEYS, Dialect, Json, ProviderRequest, halves
from agenarc.tape.dialects.framing import ServerSentEvents
from agenarc.tape.dialects.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.neutral import Finish, Message, Prompt, Reply, ToolCall, Usage, role_of

_STOP_REASONS: dict[Finish | None, str] = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_FINISHES = {reason: finish for finish, reason in _STOP_REASONS.items()}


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

    def read_item(self, item: Json, place: str) -> list[Message]:
        content = item.get("content")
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

    def read_reply(self, body: Json) -> Reply:
        content, usage = body.get("content"), mapping(body.get("usage"))
        thoughts = _blocks(content, "thinking")
        return Reply(
            chunks=tuple(string(block.get("text")) for block in _blocks(content, "text")),
            thinking="".join(string(block.get("thinking")) for block in thoughts),
            calls=tuple(map(_read_call, _blocks(content, "tool_use"))),
            usage=Usage(count(usage.get("input_tokens")), count(usage.get("output_tokens"))),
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
        content = [_join_block(block, deltas) for block, deltas in blocks.values()]
        reply = self.read_reply(message | {"content": content, "usage": usage})
        return reply if message.get("stop_reason") else replace(reply, finish=None)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        return {
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": request.body.get("model", ""),
            "content": [_join_block(block, deltas, True) for block, deltas in _write_blocks(reply)],
            "stop_reason": _STOP_REASONS.get(reply.finish),
            "stop_sequence": None,
            "usage": {"input_tokens": reply.usage.input, "output_tokens": reply.usage.output},
        }

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        begun = self.write_reply(Reply(id=reply.id, usage=Usage(reply.usage.input)), request)
        yield {"type": "message_start", "message": begun}
        blocks = list(_write_blocks(reply))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            if reply.finish or index < len(blocks) - 1:
                yield {"type": "content_block_stop", "index": index}
        if reply.finish:
            delta = {"stop_reason": _STOP_REASONS[reply.finish], "stop_sequence": None}
            usage = {"output_tokens": reply.usage.output}
            yield {"type": "message_delta", "delta": delta, "usage": usage}
            yield {"type": "message_stop"}


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in objects(content) if block.get("type") == kind]


def _read_call(block: Json) -> ToolCall:
    arguments = arguments_text(block.get("input"))
    return ToolCall(string(block.get("id")), string(block.get("name")), arguments)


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
