"""The dialect of OpenAI's Responses API."""

from collections.abc import Iterator

from agenarc.tape.dialects.base import Json, ProviderRequest, halves
from agenarc.tape.dialects.framing import ServerSentEvents
from agenarc.tape.dialects.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.neutral import Finish, Message, Reply, ToolCall, Usage, role_of
from agenarc.tape.dialects.openai_chat import CREATED, OpenAIDialect

_CLIENT_CALLS = ("function_call", "custom_tool_call")
_CLIENT_RESULTS = ("function_call_output", "custom_tool_call_output")
_INCOMPLETE: dict[Finish | None, str] = {
    "length": "max_output_tokens",
    "content_filter": "content_filter",
}
_THINKING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class OpenAIResponses(OpenAIDialect):
    path_end = "/responses"
    history_key = "input"
    system_key = "instructions"
    results_follow_calls = False
    framing = ServerSentEvents(name_key="type")

    def recognises(self, body: Json) -> bool:
        names_model = "model" in body or "previous_response_id" in body
        return names_model or "id" in mapping(body.get("prompt"))  # others have /responses too

    def read_item(self, item: Json, place: str) -> list[Message]:
        kind = string(item.get("type"))
        if kind in _CLIENT_CALLS:
            return [Message("assistant", calls=(_read_call(item),), place=place, raw=item)]
        if kind.endswith("_output"):
            call_id = string(item.get("call_id")) if kind in _CLIENT_RESULTS else None
            text = text_of(item.get("output"))
            return [Message("tool", text, call_id=call_id, place=place, raw=item)]
        if "role" in item:
            return [Message(role_of(item), text_of(item.get("content")), place=place, raw=item)]
        return [Message("assistant", place=place, raw=item)]  # reasoning, or a provider-run tool

    def read_reply(self, body: Json) -> Reply:
        output = objects(body.get("output"))
        messages = [item for item in output if item.get("type") == "message"]
        reasoning = [item for item in output if item.get("type") == "reasoning"]
        calls = tuple(_read_call(item) for item in output if item.get("type") in _CLIENT_CALLS)
        usage = mapping(body.get("usage"))
        reason = mapping(body.get("incomplete_details")).get("reason")
        stopped_short = (finish for finish, name in _INCOMPLETE.items() if name == reason)
        return Reply(
            chunks=tuple(text_of(item.get("content"), "") for item in messages),
            thinking="".join(text_of(r.get("summary") or r.get("content"), "") for r in reasoning),
            calls=calls,
            usage=Usage(count(usage.get("input_tokens")), count(usage.get("output_tokens"))),
            finish=next(stopped_short, "tool_calls" if calls else "stop"),
            id=string(body.get("id")),
            signature="".join(string(item.get("encrypted_content")) for item in reasoning[:1]),
        )

    def read_stream(self, events: list[Json]) -> Reply:
        def of_kind(*kinds: str) -> list[Json]:
            return [event for event in events if event.get("type") in kinds]

        items = [mapping(event.get("item")) for event in of_kind("response.output_item.done")]
        for event in of_kind("response.completed", "response.incomplete"):
            response = mapping(event.get("response"))
            return self.read_reply(response | {"output": response.get("output") or items})
        return Reply(
            chunks=tuple(string(e.get("delta")) for e in of_kind("response.output_text.delta")),
            thinking="".join(string(event.get("delta")) for event in of_kind(*_THINKING_DELTAS)),
            calls=tuple(_read_call(item) for item in items if item.get("type") in _CLIENT_CALLS),
        )

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        reason = _INCOMPLETE.get(reply.finish)
        return {
            "id": reply.id,
            "object": "response",
            "created_at": CREATED,
            "model": request.body.get("model", ""),
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": list(_write_items(reply)),
            "parallel_tool_calls": True,
            "tool_choice": request.body.get("tool_choice") or "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.usage.input,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": reply.usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": reply.usage.input + reply.usage.output,
            },
        }

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        response = self.write_reply(reply, request)
        begun: Json = response | {"status": "in_progress", "output": [], "usage": None}
        opening: Json = {"response": begun}
        events = [("created", opening), ("in_progress", opening)]
        for index, item in enumerate(response["output"]):
            events += ((kind, {"output_index": index} | f) for kind, f in _stream_item(item, reply))
        if reply.finish:
            events.append((response["status"], {"response": response}))
        while not reply.finish and events[-1][0].endswith(".done"):
            events.pop()
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields


def _read_call(item: Json) -> ToolCall:
    arguments = arguments_text(item.get("arguments", item.get("input")))
    return ToolCall(string(item.get("call_id")), string(item.get("name")), arguments)


def _write_items(reply: Reply) -> Iterator[Json]:
    if reply.thinking:
        yield {
            "id": f"rs_{reply.id}",
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": reply.thinking}],
            "encrypted_content": reply.signature or None,
        }
    if reply.text or not (reply.calls or reply.thinking):
        yield {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
    for index, call in enumerate(reply.calls):
        yield {
            "id": f"fc_{reply.id}_{index}",
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }


def _stream_item(item: Json, reply: Reply) -> Iterator[tuple[str, Json]]:
    at: Json = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        for half in halves(item["arguments"]):
            yield "function_call_arguments.delta", at | {"delta": half}
        whole = {"name": item["name"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", at | whole
    elif item["type"] == "reasoning":
        part, at = item["summary"][0], at | {"summary_index": 0}
        yield "output_item.added", {"item": item | {"summary": []}}
        yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", at | {"delta": reply.thinking}
        yield "reasoning_summary_text.done", at | {"text": reply.thinking}
        yield "reasoning_summary_part.done", at | {"part": part}
    else:
        part, at = item["content"][0], at | {"content_index": 0}
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for chunk in filter(None, reply.chunks):
            yield "output_text.delta", at | {"delta": chunk, "logprobs": []}
        yield "output_text.done", at | {"text": reply.text, "logprobs": []}
        yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"item": item}
