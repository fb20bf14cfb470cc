"""A model that sells tea, in each provider's protocol.

It creates an order, looks that order up, and then answers. No reply is made with AgenArc's
dialects, so a mistake in one of them is not repeated here.
"""

import json
import re
import struct
import zlib
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit
from uuid import uuid4

from agenarc.tape.wire import Response

ANSWER = "Your tea is on its way."
CALLS = 3
TOKENS_IN, TOKENS_OUT = 11, 5
TOKENS = TOKENS_IN + TOKENS_OUT


@dataclass
class Move:
    """A call of a tool, or without one the answer."""

    tool: str = ""
    args: dict = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:24]}")
    is_malformed: bool = False

    @property
    def arguments(self):
        return '{"item": "te' if self.is_malformed else json.dumps(self.args)


def next_move(sent):
    if "status: shipped" in sent:
        # smolagents ends only by a tool
        return Move("final_answer", {"answer": ANSWER}) if '"final_answer"' in sent else Move()
    if order := re.search(r"created order ([0-9a-f-]{36})", sent):
        return Move("get_order", {"order_id": order[1]})
    return Move("create_order", {"item": "tea"})


def whole(body):
    return Response(200, {"content-type": "application/json"}, [json.dumps(body).encode()])


def openai_chat(move, body):
    message = {"role": "assistant", "content": None if move.tool else ANSWER}
    if move.tool:
        function = {"name": move.tool, "arguments": move.arguments}
        message["tool_calls"] = [
            {"index": 0, "id": move.id, "type": "function", "function": function}
        ]
    finish = "tool_calls" if move.tool else "stop"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS}
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1750000000, "model": body["model"]}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return whole({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunks = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    lines = [f"data: {event}\n\n".encode() for event in [*events, "[DONE]"]]
    return Response(200, {"content-type": "text/event-stream"}, lines)


def openai_responses(move, body):
    if move.tool:
        item = {"type": "function_call", "id": f"fc_{uuid4().hex}", "call_id": move.id}
        item |= {"name": move.tool, "arguments": move.arguments}
    else:
        item = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": ANSWER, "annotations": []}]
    return whole(
        {
            "id": f"resp_{uuid4().hex}",
            "object": "response",
            "created_at": 1750000000,
            "model": body["model"],
            "status": "completed",
            "output": [{**item, "status": "completed"}],
            "usage": {
                "input_tokens": TOKENS_IN,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": TOKENS_OUT,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": TOKENS,
            },
        }
    )


def anthropic(move, body):
    call = {"type": "tool_use", "id": move.id, "name": move.tool, "input": move.args}
    return whole(
        {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [call if move.tool else {"type": "text", "text": ANSWER}],
            "stop_reason": "tool_use" if move.tool else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
        }
    )


def gemini(move, body):
    call = {"functionCall": {"name": move.tool, "args": move.args}}
    content = {"role": "model", "parts": [call if move.tool else {"text": ANSWER}]}
    candidate = {"content": content, "finishReason": "STOP", "index": 0}
    if move.is_malformed:  # Gemini keeps such a call to itself
        candidate = {"finishReason": "MALFORMED_FUNCTION_CALL", "index": 0}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    return whole(
        {
            "candidates": [candidate],
            "usageMetadata": {**usage, "totalTokenCount": TOKENS},
            "responseId": uuid4().hex,
        }
    )


CONVERSE_METADATA = {
    "usage": {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT, "totalTokens": TOKENS},
    "metrics": {"latencyMs": 100},
}


def converse(move, body):
    call = {"toolUse": {"toolUseId": move.id, "name": move.tool, "input": move.args}}
    message = {"role": "assistant", "content": [call if move.tool else {"text": ANSWER}]}
    stop = "tool_use" if move.tool else "end_turn"
    return whole({"output": {"message": message}, "stopReason": stop, **CONVERSE_METADATA})


def aws_event(kind, payload):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


def converse_stream(move, body):
    block = {"contentBlockIndex": 0}
    start = {"toolUse": {"toolUseId": move.id, "name": move.tool}}
    delta = {"toolUse": {"input": json.dumps(move.args)}} if move.tool else {"text": ANSWER}
    events = [
        aws_event("messageStart", {"role": "assistant"}),
        *([aws_event("contentBlockStart", {**block, "start": start})] if move.tool else []),
        aws_event("contentBlockDelta", {**block, "delta": delta}),
        aws_event("contentBlockStop", block),
        aws_event("messageStop", {"stopReason": "tool_use" if move.tool else "end_turn"}),
        aws_event("metadata", CONVERSE_METADATA),
    ]
    return Response(200, {"content-type": "application/vnd.amazon.eventstream"}, events)


def ollama(move, body):
    message = {"role": "assistant", "content": "" if move.tool else ANSWER}
    if move.tool:
        message["tool_calls"] = [{"function": {"name": move.tool, "arguments": move.args}}]
    usage = {"prompt_eval_count": TOKENS_IN, "eval_count": TOKENS_OUT}
    end = {"done": True, "done_reason": "stop"}
    return whole({"model": body["model"], "message": message, **end, **usage})


def dashscope(move, body):
    message = {"role": "assistant", "content": "" if move.tool else ANSWER}
    if move.tool:
        function = {"name": move.tool, "arguments": move.arguments}
        message["tool_calls"] = [
            {"index": 0, "id": move.id, "type": "function", "function": function}
        ]
    choice = {"message": message, "finish_reason": "tool_calls" if move.tool else "stop"}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS}
    return whole({"request_id": str(uuid4()), "output": {"choices": [choice]}, "usage": usage})


PROTOCOLS = {
    "/v1/chat/completions": openai_chat,
    "/v1/responses": openai_responses,
    "/v1/messages": anthropic,
    "/v1(beta)?/models/[^/]+:generateContent": gemini,
    "/model/[^/]+/converse": converse,
    "/model/[^/]+/converse-stream": converse_stream,
    "/api/chat": ollama,
    "/api/v1/services/aigc/text-generation/generation": dashscope,
}


def answer(request, is_malformed=False):
    """Gives the next move. Where arguments are an object, a malformed call has none."""
    move = next_move(request.content.decode())
    move = replace(move, args={}, is_malformed=True) if is_malformed else move
    for path, protocol in PROTOCOLS.items():
        if re.fullmatch(path, urlsplit(request.url).path):
            return protocol(move, json.loads(request.content))
    return Response(404, {"content-type": "text/plain"}, [b"No such path."])
