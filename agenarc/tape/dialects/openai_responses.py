"""The dialect of OpenAI's Responses API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from agenarc._base.lenient import count, mapping, objects, string, text_of
from agenarc.tape.dialects import openai_items as items
from agenarc.tape.dialects.base import Json, ProviderRequest, halves
from agenarc.tape.dialects.framing import ServerSentEvents
from agenarc.tape.dialects.neutral import (
    Absence,
    ErrorReport,
    Finish,
    HostedCall,
    Message,
    Prompt,
    Reply,
    role_of,
)
from agenarc.tape.dialects.openai_shared import (
    OpenAIDialect,
    namespace_of,
    read_usage,
    tool_types,
    write_usage,
)
from agenarc.tape.dialects.stand_ins import CREATED

_COUNTS = ("input_tokens", "output_tokens")
_IN_BACKGROUND = "a response that goes on in the background"
_RESPONSE_PATH = re.compile(r"/responses/([^/]+)$")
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

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        """Knows that a stored prompt, and a stored search for tools, may hold more."""
        body, names = request.body, set(tool_types(request))
        is_remote = any(map(body.get, self.thread_keys))
        if "id" in mapping(body.get("prompt")) or (is_remote and "tool_search" in names):
            return None
        return names | {"computer"} if "computer_use_preview" in names else names

    def read_item(self, item: Json, place: str) -> list[Message]:
        kind = string(item.get("type"))
        if items.is_for_client(item):
            return [Message("assistant", calls=(items.read_call(item),), place=place, raw=item)]
        if kind.endswith("_output") or kind == "mcp_approval_response":
            return [items.read_result(item)]
        if "role" in item:
            return [Message(role_of(item), text_of(item.get("content")), place=place, raw=item)]
        return [Message("assistant", place=place, raw=item)]  # reasoning, or a provider-run tool

    def history_fault(self, prompt: Prompt) -> str | None:
        """Holds functions and custom tools to the rule. Other calls may be the provider's own."""
        if super().history_fault(prompt) is None:
            return None
        raws = [mapping(message.raw) for message in prompt.messages]
        if any(raw.get("async") for raw in raws):  # its result may come in any later request
            return None
        refers = any(raw.get("type") == "item_reference" or raw.keys() == {"id"} for raw in raws)
        paired = tuple(
            message
            for message, raw in zip(prompt.messages, raws, strict=True)
            if string(raw.get("type")).removesuffix("_output") in items.FUNCTION_CALLS
        )
        remote = prompt.continues_remotely or refers
        return super().history_fault(replace(prompt, messages=paired, continues_remotely=remote))

    def recalled_id(self, request: ProviderRequest) -> str | None:
        found = None if request.body else _RESPONSE_PATH.search(urlsplit(request.url).path)
        return found[1] if found else string(request.body.get("previous_response_id")) or None

    def recalled_history(self, reply: Json) -> list[Message]:
        place = "the previous response"
        return [m for item in objects(reply.get("output")) for m in self.read_item(item, place)]

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        path = urlsplit(request.url).path
        if method == "POST" and path.endswith("/responses/input_tokens"):
            return {"object": "response.input_tokens", "input_tokens": self.tokens_in(request)}
        if (
            method == "POST"
            and path.endswith("/conversations")
            and self.sdk_header in request.headers
        ):
            about = {"created_at": CREATED, "metadata": request.body.get("metadata") or {}}
            return {"id": "conv_tape", "object": "conversation"} | about
        return super().answer_aside(method, request)

    def read_reply(self, body: Json) -> Reply:
        output, status = objects(body.get("output")), body.get("status")
        messages = [item for item in output if item.get("type") == "message"]
        parts = [part for item in messages for part in objects(item.get("content"))]
        reasoning = [item for item in output if item.get("type") == "reasoning"]
        every_call = list(items.read_calls(output))
        calls = tuple(call for call in every_call if not isinstance(call, HostedCall))
        reason = mapping(body.get("incomplete_details")).get("reason")
        stopped_short = (finish for finish, name in _INCOMPLETE.items() if name == reason)
        finish: Finish | None = next(stopped_short, "tool_calls" if calls else "stop")
        unread = items.unread_items(output)
        if status in ("queued", "in_progress"):
            unread += (_IN_BACKGROUND,)
        elif "output" not in body and not body.get("error"):
            unread += (Absence("a body without output"),)
        return Reply(
            chunks=tuple(text_of(item.get("content"), "") for item in messages),
            thinking="".join(text_of(r.get("summary") or r.get("content"), "") for r in reasoning),
            calls=calls,
            hosted=tuple(call for call in every_call if isinstance(call, HostedCall)),
            refusal="".join(string(part.get("refusal")) for part in parts),
            usage=read_usage(body.get("usage"), *_COUNTS),
            finish=None if status == "failed" else finish,
            id=string(body.get("id")),
            signature="".join(string(item.get("encrypted_content")) for item in reasoning[:1]),
            unread=unread,
        )

    def read_stream(self, events: list[Json]) -> Reply:
        def of_kind(*kinds: str) -> list[Json]:
            return [event for event in events if event.get("type") in kinds]

        done = [mapping(event.get("item")) for event in of_kind("response.output_item.done")]
        for event in of_kind("response.completed", "response.incomplete"):
            response = mapping(event.get("response"))
            return self.read_reply(response | {"output": response.get("output") or done})
        # The provider goes on with a tool of its own that it has begun.
        closed = {count(e.get("output_index")) for e in of_kind("response.output_item.done")}
        added = of_kind("response.output_item.added")
        begun = (
            mapping(e.get("item")) for e in added if count(e.get("output_index")) not in closed
        )
        reply = self.read_reply({"output": done + [i for i in begun if not items.is_for_client(i)]})
        if any(mapping(e.get("response")).get("background") for e in of_kind("response.created")):
            reply = replace(reply, unread=(_IN_BACKGROUND,))
        return replace(
            reply,
            chunks=tuple(string(e.get("delta")) for e in of_kind("response.output_text.delta")),
            thinking="".join(string(event.get("delta")) for event in of_kind(*_THINKING_DELTAS)),
            finish=None,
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
            "output": list(_write_items(reply, request)),
            "parallel_tool_calls": True,
            "tool_choice": request.body.get("tool_choice") or "auto",
            "tools": [],
            "usage": write_usage(reply.usage, *_COUNTS),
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

    def write_broken_stream(
        self, reply: Reply, error: ErrorReport, request: ProviderRequest
    ) -> Iterator[Json]:
        events = list(self.write_stream(reply, request))
        report = self.write_report(error)
        yield from events
        # The specification has the fields at the top, and the API sends them under `error`.
        yield report["error"] | report | {"sequence_number": len(events)}


def _write_items(reply: Reply, request: ProviderRequest) -> Iterator[Json]:
    if reply.thinking:
        yield {
            "id": f"rs_{reply.id}",
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": reply.thinking}],
            "encrypted_content": reply.signature or None,
        }
    parts: list[Json] = [{"type": "refusal", "refusal": reply.refusal}] if reply.refusal else []
    if reply.text or not (reply.calls or reply.thinking or parts):
        parts.insert(0, {"type": "output_text", "text": reply.text, "annotations": []})
    if parts:
        about = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant"}
        yield about | {"status": "completed", "content": parts}
    for index, call in enumerate(reply.calls):
        item = items.write_call(call, f"fc_{reply.id}_{index}", tool_types(request))
        namespace = namespace_of(call.name, request)
        yield item | {"namespace": namespace} if namespace else item


def _stream_item(item: Json, reply: Reply) -> Iterator[tuple[str, Json]]:
    at: Json = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        for half in halves(item["arguments"]):
            yield "function_call_arguments.delta", at | {"delta": half}
        whole = {"name": item["name"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", at | whole
    elif item["type"] == "custom_tool_call":
        yield "output_item.added", {"item": item | {"status": "in_progress", "input": ""}}
        for half in halves(item["input"]):
            yield "custom_tool_call_input.delta", at | {"delta": half}
        yield "custom_tool_call_input.done", at | {"input": item["input"]}
    elif item["type"] == "reasoning":
        part, at = item["summary"][0], at | {"summary_index": 0}
        yield "output_item.added", {"item": item | {"summary": []}}
        yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", at | {"delta": reply.thinking}
        yield "reasoning_summary_text.done", at | {"text": reply.thinking}
        yield "reasoning_summary_part.done", at | {"part": part}
    elif item["type"] == "message":
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        for index, part in enumerate(item["content"]):
            yield from _stream_part(part, at | {"content_index": index}, reply)
    else:
        yield "output_item.added", {"item": item | {"status": "in_progress"}}
    yield "output_item.done", {"item": item}


def _stream_part(part: Json, at: Json, reply: Reply) -> Iterator[tuple[str, Json]]:
    if part["type"] == "refusal":
        yield "content_part.added", at | {"part": part | {"refusal": ""}}
        yield "refusal.delta", at | {"delta": reply.refusal}
        yield "refusal.done", at | {"refusal": reply.refusal}
    else:
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for chunk in filter(None, reply.chunks):
            yield "output_text.delta", at | {"delta": chunk, "logprobs": []}
        yield "output_text.done", at | {"text": reply.text, "logprobs": []}
    yield "content_part.done", at | {"part": part}
