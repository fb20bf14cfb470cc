"""Finds each model call in a set of spans once, however many instrumentations saw it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from agenarc._base.lenient import string
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.importing.conventions import HIDDEN, attributes_of, messages_in, tools_in
from agenarc.cases.importing.conversation import Fault, PastCall
from agenarc.cases.importing.messages import (
    Json,
    UnknownRole,
    join_replies,
    read_messages,
    reply_of,
    unplayed_in,
)
from agenarc.cases.importing.spans import TraceSpan, whole_number
from agenarc.cases.importing.transcripts import tools_named_in
from agenarc.tape import Message, Prompt, Reply, Usage

_KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "AGENT", "agent"), "agent"),
}
_KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "llm.request.type")
_OF_A_MODEL_CALL = re.compile(
    r"gen_ai\.(?:prompt\b(?!\.name)|completion|(?:in|out)put\.messages|request\.model)"
    r"|llm\.(?:in|out)put_messages"
)
_USAGE_KEYS = {
    "input": r"usage\.(?:input|prompt)_tokens|token_count\.prompt",
    "output": r"usage\.(?:output|completion)_tokens|token_count\.completion",
    "cached": r"usage\.cache_read[._]input_tokens|token_count\.prompt_details\.cache_read",
    "reasoning": r"usage\.reasoning(?:\.output)?_tokens|token_count\.completion_details\.reasoning",
}
_FAULTS: dict[str, Fault] = {
    r"time.?out|timed out|deadline": "timeout",
    r"connect": "disconnect",
    r"rate.?limit|too many requests|throttl": 429,
    r"bad.?request|invalid.?request": 400,
    r"authentication": 401,
    r"permission": 403,
    r"not.?found": 404,
}
_STATUS = re.compile(r"(?:^|code\W{0,3}|status\W{0,3})([45]\d\d)\b", re.IGNORECASE | re.MULTILINE)
_STATUS_KEYS = ("http.response.status_code", "http.status_code", "error.type")
_MARKED_AS_CUT = re.compile(r"[\[(<.][^\n]{0,30}truncated[^\n]{0,30}\Z", re.IGNORECASE)
_SHORTEST_LIMIT = 32
_CUT = "Some values were cut short or hidden, so they are not expected or compared."
_DROPPED = "A span had more attributes or events than were kept."


@dataclass(eq=False)
class TracedCall:
    """A model call with the span that tells of it."""

    span: TraceSpan
    call: PastCall
    lacks: list[str] = field(default_factory=list)
    cut: set[str] = field(default_factory=set)


def kind_of(span: TraceSpan) -> str:
    """Says whether a span is of a model's call, a tool or an agent. Any other gives ''."""
    attributes = attributes_of(span)
    if named := [string(attributes[key]) for key in _KIND_KEYS if key in attributes]:
        return next(filter(None, map(_KINDS.get, named)), "")
    if "gen_ai.tool.name" in attributes:
        return "tool"
    has_choice = any(event.name == "gen_ai.choice" for event in span.events)
    return "model" if has_choice or any(map(_OF_A_MODEL_CALL.match, attributes)) else ""


def traced_calls(spans: list[TraceSpan], kinds: dict[TraceSpan, str]) -> list[TracedCall]:
    """Keeps the innermost of the spans round one call, with what only the outer ones hold."""
    calls = {span: _read(span) for span in spans if kinds[span] == "model"}
    _nest_duplicates(list(calls.values()))
    outer: set[TraceSpan] = set()
    for span in reversed(calls):  # the last try gave the outer span's reply
        for above in span.ancestors():
            if kinds[above] in ("tool", "agent"):
                break
            if above in calls:
                _complete(calls[span], calls[above], is_last=above not in outer)
                outer.add(above)
    return [traced for span, traced in calls.items() if span not in outer]


def _nest_duplicates(calls: list[TracedCall]) -> None:
    """Puts an SDK's span under a framework's, where the framework did not pass its context on."""
    running: list[TracedCall] = []
    for inner in calls:
        running = [outer for outer in running if outer.span.end >= inner.span.start]
        for outer in reversed(running):
            if _is_seen_twice(outer, inner) and outer.span not in inner.span.ancestors():
                inner.span.parent, inner.span.trace = outer.span, outer.span.trace
                running.remove(outer)
                break
        running.append(inner)


def _is_seen_twice(outer: TracedCall, inner: TracedCall) -> bool:
    if outer.span.scope == inner.span.scope or outer.span.end < inner.span.end:
        return False
    said = [
        (call.prompt.user, call.reply and (call.reply.text, [c.name for c in call.reply.calls]))
        for call in (outer.call, inner.call)
    ]
    return said[0] == said[1]


def _complete(inner: TracedCall, outer: TracedCall, is_last: bool) -> None:
    call, other = inner.call, outer.call
    if other.prompt.messages and (not call.prompt.messages or (inner.cut and not outer.cut)):
        call.prompt = other.prompt
        inner.cut |= outer.cut
    if is_last and other.reply and not call.fault:
        reply = call.reply or other.reply
        call.reply = reply if reply.usage.total else replace(reply, usage=other.reply.usage)
        inner.cut |= outer.cut if reply is other.reply else set()


def _read(span: TraceSpan) -> TracedCall:
    attributes = attributes_of(span)
    seconds = round((span.end - span.start) / 1e9, 3) if span.end > span.start else None
    traced = TracedCall(span, PastCall(Prompt("", ()), fault=_fault_of(span), seconds=seconds))
    try:
        sent, said = map(read_messages, messages_in(span))
    except UnknownRole as error:
        traced.lacks.append(f"A model call could not be read, since {error}.")
        return traced
    tools = () if span.has_dropped else tools_named_in({"tools": tools_in(attributes)})
    traced.call.prompt = Prompt("", tuple(sent), tools)
    if said and not traced.call.fault:
        traced.call.reply = _reply(join_replies(said), attributes)
    limit = _length_limit(attributes)
    traced.cut = {text for text in _texts([*sent, *said]) if _is_cut(text, limit)}
    traced.lacks += [*unplayed_in([*sent, *said]), *[_DROPPED] * span.has_dropped]
    traced.lacks += [_CUT] if traced.cut or limit else []
    return traced


def _reply(said: Message, attributes: Json) -> Reply:
    reply, counts = reply_of(said), {}
    for name, pattern in _USAGE_KEYS.items():
        keys = (key for key in attributes if re.fullmatch(rf"(?:gen_ai|llm)\.(?:{pattern})", key))
        counts[name] = max((whole_number(attributes[key]) for key in keys), default=0)
    reasons = as_text(attributes.get("gen_ai.response.finish_reasons")).lower()
    finish = "length" if re.search("length|max_tokens", reasons) else reply.finish
    return replace(reply, usage=Usage(**counts), finish=finish)


def _fault_of(span: TraceSpan) -> Fault | None:
    if span.failure is None and "error.type" not in span.attributes:
        return None
    raised = (event.attributes for event in span.events if event.name == "exception")
    signs: list[Any] = [span.attributes.get(key) for key in _STATUS_KEYS]
    signs += (one.get(f"exception.{part}") for one in raised for part in ("type", "message"))
    text = "\n".join(map(as_text, filter(None, [*signs, span.failure])))
    if status := _STATUS.search(text):
        return int(status[1])
    return next((fault for sign, fault in _FAULTS.items() if re.search(sign, text, re.I)), 500)


def _length_limit(attributes: Json) -> int | None:
    """Finds the length at which the SDK cut values, which it does without a mark."""
    texts = {value for value in attributes.values() if isinstance(value, str)}
    longest = max(map(len, texts), default=0)
    at_limit = [text for text in texts if len(text) == longest >= _SHORTEST_LIMIT]
    structured = (v for k, v in attributes.items() if k.endswith((".value", ".messages")))
    is_broken = any(v in at_limit and v[0] in "[{" and json_or_none(v) is None for v in structured)
    is_round = bool(at_limit) and (longest % 500 == 0 or longest.bit_count() == 1)
    return longest if is_broken or (is_round and len(at_limit) > 1) else None


def _texts(messages: list[Message]) -> Iterator[str]:
    for message in messages:
        yield from (message.text, *(call.arguments for call in message.calls))


def _is_cut(text: str, limit: int | None) -> bool:
    return len(text) == limit or text == HIDDEN or bool(_MARKED_AS_CUT.search(text[-80:]))
