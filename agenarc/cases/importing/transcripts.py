"""Finds the lists of messages in a file's JSON, and reads each as a conversation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agenarc._base.lenient import mapping, objects
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.importing.conversation import PastConversation, said_by_user, stretches
from agenarc.cases.importing.messages import (
    Json,
    UnknownRole,
    add_calls,
    is_message,
    read_messages,
    unplayed_in,
)
from agenarc.tape import ProviderRequest, dialect_named

_ID_KEYS = ("id", "conversation_id", "session_id", "thread_id", "custom_id")
_DEEPEST = 4
"""How far down in a record the messages are looked for."""


def read_transcripts(documents: list[Any]) -> list[PastConversation]:
    """Reads the values of a file: one for JSON, and one a line for JSON Lines."""
    data = documents[0] if len(documents) == 1 and not is_message(documents[0]) else documents
    found = list(_conversations_in(data, {}, "", _DEEPEST))
    for number, conversation in enumerate(found, 1):
        conversation.place = f"record {number}"
    return found


def _conversations_in(data: Any, outer: Json, name: str, depth: int) -> Iterator[PastConversation]:
    if items := _messages_in(data):
        yield _read(items, outer, name)
    elif isinstance(data, list) and depth:
        each = [list(_conversations_in(item, outer, "", depth - 1)) for item in data]
        for found in each if any(each) else ():
            yield from found or [PastConversation("", why_left_out="It holds no list of messages.")]
    elif isinstance(data, dict) and depth:
        record = outer | data
        own_id = next((as_text(data[key]) for key in _ID_KEYS if data.get(key) is not None), name)
        keys = [key for key in data if _messages_in(data[key])]
        if keys == ["prompt", "completion"]:
            yield _read([item for key in keys for item in _messages_in(data[key])], record, own_id)
        elif len(keys) == 1 or "messages" in keys:
            key = "messages" if "messages" in keys else keys[0]
            yield _read(_messages_in(data[key]), record, own_id)
        else:
            under = {k: list(_conversations_in(v, record, "", depth - 1)) for k, v in data.items()}
            is_by_name = sum(map(bool, under.values())) > 1
            for key, found in under.items():
                for conversation in found if len(found) == 1 else ():
                    parts = (own_id, key * is_by_name)
                    conversation.id = conversation.id or "-".join(filter(None, parts))
                yield from found


def _messages_in(value: Any) -> list[Json]:
    """Gives a list of messages, also from the JSON text as which a table's cell holds one."""
    if isinstance(value, str) and value.startswith("["):
        value = json_or_none(value)
    items = objects(value)
    has_roles = any(item.get("role") for item in items)
    is_whole = has_roles and len(items) == len(value) and all(map(_is_item, items))
    return items if is_whole else []


def _is_item(item: Json) -> bool:
    return (is_message(item) or "content" in item) and "messages" not in item


def _read(items: list[Json], record: Json, name: str) -> PastConversation:
    conversation = PastConversation("", name, record)
    try:
        if not all(map(is_message, items)):
            raise UnknownRole("a message has no role")
        messages = read_messages([*items, *_logged_reply(record, items)])
    except UnknownRole as error:
        conversation.why_left_out = f"Expected system, user, assistant or tool, but {error}."
        return conversation
    add_calls(conversation.rounds, messages, None)
    if not conversation.rounds:
        conversation.why_left_out = "No message of a user has an answer."
        return conversation
    conversation.lack(*unplayed_in(messages))
    if len(conversation.calls) < sum(message.role == "assistant" for message in messages):
        conversation.lack("What the assistant says before the user's first message is left out.")
    *_, (rest, _) = stretches(messages)
    conversation.parting = said_by_user(rest) or ""
    if tools := tools_named_in(record):
        for call in conversation.calls:
            call.prompt = replace(call.prompt, tools=tools)
    return conversation


def tools_named_in(body: Json) -> tuple[str, ...]:
    """Names the tools that a request offers."""
    request = ProviderRequest("", body, {})
    return tuple(name for name, _ in dialect_named("openai-chat").tools_of(request))


def _logged_reply(record: Json, items: list[Json]) -> list[Json]:
    """Finds the reply in a log that keeps the provider's response beside the request."""
    response = mapping(record.get("response")) or record
    choices = objects(response.get("choices"))
    if items[-1].get("role") == "assistant" or not (choices and choices[0].get("message")):
        return []
    ending = {"finish_reason": choices[0].get("finish_reason"), "usage": response.get("usage")}
    return [{"role": "assistant", **mapping(choices[0]["message"]), **ending}]
