"""Finds a model call's messages in a span, under any of the conventions for writing them there.

Each reader gives them in the form of OpenAI's chat completions, for that dialect to read.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agenarc._base.lenient import arguments_text, mapping, objects, string, text_of
from agenarc._base.values import json_or_none
from agenarc.cases.importing.messages import Json, are_parts
from agenarc.cases.importing.spans import Event, TraceSpan

HIDDEN = "__REDACTED__"
"""What OpenInference writes in place of content that it was told to hide."""

_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|developer|user|assistant|tool)\.message")
_LONGEST_KEY = 16
_ADK = "gcp.vertex.agent."


def attributes_of(span: TraceSpan) -> Json:
    """Gives a span's attributes, with those that an event holds in its place."""
    events = (event for event in span.events if event.name.startswith("gen_ai."))
    return {k: v for event in events for k, v in event.attributes.items()} | span.attributes


def messages_in(span: TraceSpan) -> tuple[list[Json], list[Json]]:
    """Gives what the model was sent and what it said. Either is empty if it was not captured."""
    attributes = attributes_of(span)
    readers: list[Callable[[Json], tuple[list[Json], list[Json]]]] = [
        _as_parts,
        lambda _: _in_events(span, attributes),
        _as_flat_keys,
        # A span keeps 128 attributes, so a long history is whole only in the request's own JSON.
        *((_as_bodies, _as_openinference) if span.has_dropped else (_as_openinference, _as_bodies)),
        _as_adk,
    ]
    found = [reader(attributes) for reader in readers]
    sent = next((sent for sent, _ in found if _has_content(sent)), [])
    said = next((said for _, said in found if _has_content(said)), [])
    return sent, said


def tools_in(attributes: Json) -> list[Json]:
    """Gives the tools that the model was offered, where the span has them."""
    schemas = (mapping(one.get("tool")) for one in objects(_nested(attributes, "llm.tools")))
    tools = objects(_data(attributes.get("gen_ai.tool.definitions")))
    tools += objects([_data(schema.get("json_schema")) for schema in schemas])
    tools += objects(_nested(attributes, "llm.request.functions"))
    return [{"type": "function", "function": tool.get("function", tool)} for tool in tools]


def _has_content(items: list[Json]) -> bool:
    """Whether there is more than roles, ids and names, which are kept when content is not."""
    for item in items:
        calls = (mapping(call.get("function", call)) for call in objects(item.get("tool_calls")))
        if any(call.get("arguments") not in (None, HIDDEN) for call in calls):
            return True
        if item.get("role") != "system" and item.get("content") not in (None, HIDDEN):
            return True
        if any(map(item.get, ("parts", "refusal", "function_call", "call_id"))):
            return True
    return False


def _data(value: Any) -> Any:
    """Reads a value that a span may hold as it is, or as JSON text."""
    return json_or_none(value) if isinstance(value, str) else value


def _nested(attributes: Json, prefix: str) -> Any:
    """Puts together what was flattened into keys such as `PREFIX.0.role`."""
    tree: Json = {}
    for key in (key for key in attributes if key.startswith(f"{prefix}.")):
        *path, last = key[len(prefix) + 1 :].split(".", _LONGEST_KEY)
        holder = tree
        for name in path:
            holder[name] = mapping(holder.get(name))
            holder = holder[name]
        holder[last] = attributes[key]
    return _with_lists(tree)


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if numbered := sorted((key for key in tree if key.isdecimal()), key=lambda k: (len(k), k)):
        return [_with_lists(tree[key]) for key in numbered]
    return {key: _with_lists(value) for key, value in tree.items()}


def _as_parts(attributes: Json) -> tuple[list[Json], list[Json]]:
    """Reads the current GenAI conventions, in which a message is a list of parts."""
    system = attributes.get("gen_ai.system_instructions")
    parts = objects(_data(system)) or [{"type": "text", "content": system}]
    sent = [{"role": "system", "parts": parts}] if system else []
    sent += objects(_data(attributes.get("gen_ai.input.messages")))
    said = objects(_data(attributes.get("gen_ai.output.messages")))
    if sum(bool(message.get("finish_reason")) for message in said) > 1:
        said = said[:1]  # they are choices
    return (
        [item for message in sent for item in _from_parts(message)],
        [item for message in said for item in _from_parts({"role": "assistant"} | message)],
    )


def _from_parts(message: Json) -> Iterator[Json]:
    if "parts" not in message:
        yield message
        return
    content, calls, thoughts, has_results = list[Json](), list[Json](), list[str](), False
    for part in objects(message["parts"]):
        kind, text = part.get("type"), string(part.get("content"))
        if kind == "tool_call_response":
            has_results, result = True, part.get("response", part.get("result"))
            called = {"tool_call_id": part.get("id"), "name": part.get("name")}
            yield {"role": "tool", **called, "content": result}
        elif kind == "tool_call":
            calls.append(part)
        elif kind in ("reasoning", "thinking"):
            thoughts.append(text)
        elif kind == "refusal":
            content.append({"type": kind, "refusal": text})
        elif kind != "text" or "content" in part:
            content.append({"type": kind, "text": text if kind == "text" else ""})
    if content or calls or not has_results:
        own = {"content": content or None, "tool_calls": calls, "reasoning": "".join(thoughts)}
        yield {"role": message.get("role"), "finish_reason": message.get("finish_reason"), **own}


def _in_events(span: TraceSpan, attributes: Json) -> tuple[list[Json], list[Json]]:
    """Reads the conventions that had an event, or a log record, for each message."""
    listed = objects(_data(attributes.get("events")))  # where a backend keeps no events
    events = [*span.events, *(Event(string(one.get("event.name")), one) for one in listed)]
    sent, said = list[Json](), list[Json]()
    for name, fields, body, _ in events:
        body = mapping(_data(body or fields.get("gen_ai.event.content"))) or fields
        if role := _MESSAGE_EVENT.fullmatch(name):
            calls = _data(body.get("tool_calls"))
            sent.append(
                body | {"role": role[1], "tool_call_id": body.get("id"), "tool_calls": calls}
            )
        elif name == "gen_ai.choice" and not said:
            ending = {key: body[key] for key in ("finish_reason", "tool_calls") if key in body}
            said.append(ending | mapping(_data(body.get("message"))) | {"role": "assistant"})
    return sent, said


def _as_flat_keys(attributes: Json) -> tuple[list[Json], list[Json]]:
    """Reads the first GenAI conventions: `gen_ai.prompt`, as JSON text or as numbered keys."""
    sent, said = (
        list(map(_with_parts, objects(_nested(attributes, key) or _data(attributes.get(key)))))
        for key in ("gen_ai.prompt", "gen_ai.completion")
    )
    return sent, [choice | {"role": "assistant"} for choice in said[:1]]


def _with_parts(message: Json) -> Json:
    parts = _data(message.get("content"))
    return {"role": "user"} | message | ({"content": parts} if are_parts(parts) else {})


def _as_openinference(attributes: Json) -> tuple[list[Json], list[Json]]:
    sent, said = (
        [_from_openinference(mapping(one.get("message"))) for one in objects(found)]
        for found in (_nested(attributes, f"llm.{side}_messages") for side in ("input", "output"))
    )
    settings = mapping(_data(attributes.get("llm.invocation_parameters")))
    ending = {"role": "assistant", "finish_reason": attributes.get("llm.finish_reason")}
    # The messages are the items of one reply, unless several choices were asked for.
    return sent, [item | ending for item in (said if settings.get("n") in (1, None) else said[:1])]


def _from_openinference(message: Json) -> Json:
    parts = [mapping(one.get("message_content")) for one in objects(message.get("contents"))]
    thoughts = [part for part in parts if part.get("type") in ("reasoning", "thinking")]
    calls = [mapping(one.get("tool_call")) for one in objects(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    content = message.get("content", [part for part in parts if part not in thoughts] or None)
    role = "tool" if message.get("tool_call_id") else message.get("role", "user")
    own = {"role": role, "content": content, "tool_calls": calls}
    return message | own | {"reasoning": text_of(thoughts, "")}


def _as_bodies(attributes: Json) -> tuple[list[Json], list[Json]]:
    """Reads the request and the response, which OpenInference keeps whole beside the messages."""
    request, response = (mapping(_data(attributes.get(f"{s}.value"))) for s in ("input", "output"))
    sent = objects(request.get("messages") or request.get("input"))
    choices = objects(response.get("choices"))[:1]
    said = [mapping(c.get("message")) | {"finish_reason": c.get("finish_reason")} for c in choices]
    return sent, said or objects(response.get("output"))


def _as_adk(attributes: Json) -> tuple[list[Json], list[Json]]:
    """Reads Google's Agent Development Kit, which keeps both sides in Gemini's form."""
    request, response = (
        mapping(_data(attributes.get(f"{_ADK}llm_{side}"))) for side in ("request", "response")
    )
    system = arguments_text(mapping(request.get("config")).get("system_instruction"))
    sent = [{"role": "user"} | item for item in objects(request.get("contents"))]
    said = [item | {"role": "assistant"} for item in objects([response.get("content")])]
    return [*[{"role": "system", "content": system}] * bool(system), *sent], said
