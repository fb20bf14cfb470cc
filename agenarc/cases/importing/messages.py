"""Reads a list of messages with the dialect whose shape each one has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from agenarc._base.lenient import arguments_text, mapping, objects, string
from agenarc._base.text import shorten
from agenarc.cases.importing.conversation import PastCall, Round, said_by_user, stretches
from agenarc.tape import Message, Prompt, Reply, dialect_named

Json = dict[str, Any]

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool", "function")},
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "ipython": "tool",
}
_ITEM_ENDINGS = ("_call", "_output", "reasoning")
_ANTHROPIC_BLOCKS = {"tool_use", "tool_result"}
_TEXT_PARTS = {"text", "input_text", "output_text"}
_READ_PARTS = {"thinking", "reasoning", "redacted_thinking", "refusal", *_ANTHROPIC_BLOCKS}
_KINDS_OF_PART = {*_TEXT_PARTS, *_READ_PARTS, "image_url", "image", "input_audio", "file"}
_UNPLAYED = "A script holds only text and the agent's own tool calls, so this is left out: {}."


class UnknownRole(ValueError):
    """Nobody can tell who said a message."""


def is_message(item: Any) -> bool:
    """Whether JSON is a message, or an item of the Responses API such as a function call."""
    item = mapping(item)
    return isinstance(item.get("role"), str) or string(item.get("type")).endswith(_ITEM_ENDINGS)


def are_parts(content: Any) -> bool:
    """Whether JSON is a list of content parts, and not data that happens to be a list."""
    parts = objects(content)
    kinds = {string(part.get("type")) for part in parts}
    return bool(parts) and len(parts) == len(content) and kinds <= _KINDS_OF_PART


def read_messages(items: Iterable[Json]) -> list[Message]:
    """Reads messages, and joins those that hold parts of one reply."""
    messages = [message for item in items for message in _read_item(item)]
    joined: list[Message] = []
    for index, message in enumerate(messages):
        if joined and _is_one_reply(joined[-1], messages, index):
            message = join_replies([joined.pop(), message])
        joined.append(message)
    return joined


def join_replies(messages: Sequence[Message]) -> Message:
    text = "\n".join(message.text for message in messages if message.text)
    calls = tuple(call for message in messages for call in message.calls)
    raw = {key: value for message in messages for key, value in mapping(message.raw).items()}
    return Message("assistant", text, calls, raw=raw)


def reply_of(message: Message) -> Reply:
    """Gives what the assistant said, with any reasoning, refusal, finish and usage beside it."""
    raw = mapping(message.raw)
    choice = {"message": raw, "finish_reason": raw.get("finish_reason")}
    read = dialect_named("openai-chat").read_reply({"choices": [choice], "usage": raw.get("usage")})
    refusals = (string(part.get("refusal")) for part in objects(raw.get("content")))
    chunks = (message.text,) if message.text else ()
    return replace(
        read, chunks=chunks, calls=message.calls, refusal=read.refusal or "".join(refusals)
    )


def unplayed_in(messages: Iterable[Message]) -> Iterator[str]:
    """Says which kinds of content the user or the model gave that no script can."""
    for message in (m for m in messages if m.role in ("user", "assistant")):
        raw = mapping(message.raw)
        kinds = [string(part.get("type")) for part in objects(raw.get("content"))]
        kinds += [] if message.calls or "role" in raw else [string(raw.get("type"))]
        unread = (kind for kind in kinds if kind and kind not in _TEXT_PARTS | _READ_PARTS)
        yield from (_UNPLAYED.format(shorten(kind, 40)) for kind in unread)


def add_calls(rounds: list[Round], messages: Sequence[Message], last: PastCall | None) -> None:
    """Adds a model call for each reply in the messages, and a round for each of the user's."""
    for heard, said in stretches(messages):
        if said is None:
            break
        if (text := said_by_user(heard)) is not None:
            rounds.append(Round(text))
        if rounds:  # what comes before the user's first message is a greeting, or an example
            asked = (Message("assistant", calls=last.reply.calls),) if last and last.reply else ()
            last = PastCall(Prompt("", (*asked, *heard)), reply_of(said), follows=last)
            rounds[-1].calls.append(last)


def _read_item(item: Json) -> list[Message]:
    if "role" not in item:
        return dialect_named("openai-responses").read_item(item, "")
    if not (role := _ROLES.get(string(item["role"]).strip().lower())):
        raise UnknownRole(f"a message has the role {shorten(repr(item['role']), 40)}")
    item, content = item | {"role": role}, item.get("content")
    if "parts" in item and role != "system":
        return dialect_named("gemini").read_item(item, "")
    if any(string(part.get("type")) in _ANTHROPIC_BLOCKS for part in objects(content)):
        return dialect_named("anthropic").read_item(item, "")
    if role not in ("tool", "function") and isinstance(content, list):
        item["content"] = [{"text": part} if isinstance(part, str) else part for part in content]
    elif not are_parts(content):
        item["content"] = arguments_text(content)
    if calls := objects(item.get("tool_calls")):
        item["tool_calls"] = list(map(_as_wire_call, calls))
    return dialect_named("openai-chat").read_item(item, "")


def _as_wire_call(call: Json) -> Json:
    """Logs often keep a call's name and arguments beside its id, and not under `function`."""
    if "function" in call or "custom" in call:
        return call
    arguments = call.get("arguments", call.get("args"))
    return {"id": call.get("id"), "function": {"name": call.get("name"), "arguments": arguments}}


def _is_one_reply(first: Message, messages: Sequence[Message], index: int) -> bool:
    """Whether the message at `index` goes on with the reply that `first` began."""
    second = messages[index]
    if not first.role == second.role == "assistant":
        return False
    if not first.calls:
        return bool(second.calls) or not (first.text and second.text)
    while index < len(messages) and messages[index].role == "assistant":
        index += 1
    results = messages[index : index + len(first.calls) + len(second.calls) + 16]
    return any(m.role == "tool" and m.answers(first.calls[0]) for m in results)
