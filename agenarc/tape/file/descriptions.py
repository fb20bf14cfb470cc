"""Short descriptions of turns and requests, for ledgers and `tape show`."""

import json
from collections.abc import Iterable

from agenarc._base.secrets import Secrets, environment_secrets
from agenarc._base.text import escape_controls, plural
from agenarc.tape.dialects.base import arguments_text
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_text
from agenarc.tape.file.scripted import ScriptedTurn
from agenarc.tape.wire import decode_reply


def quote(text: str, limit: int = 80) -> str:
    """On one line and without control characters. Secrets go first: a cut one is not recognised."""
    text = Secrets(environment_secrets()).text(text)
    shown = json.dumps(text if len(text) <= limit else text[:limit] + "...", ensure_ascii=False)
    return escape_controls(shown)


def describe_sent(sent: Sent) -> str:
    if sent.method == TOOL_METHOD:
        return "@taped " + describe_reply("", None, [(sent.url, arguments_text(sent.content))])[0]
    if (prompt := sent.prompt) is None:
        return f"{escape_controls(sent.method)} {quote(sent.url, 120)[1:-1]}"
    if results := prompt.tool_results:
        return "tool result " + ", ".join(quote(result.text, 40) for result in results)
    return f"user {quote(prompt.user)}"


def describe_turn(turn: ScriptedTurn | Exchange) -> tuple[str, str]:
    """What the turn waits for, and what it then does."""
    if isinstance(turn, ScriptedTurn):
        return _describe_scripted(turn)
    response = turn.response
    if reply := decode_reply(response, turn.sent.dialect):
        calls = [(call.name, call.arguments) for call in reply.calls]
        does = describe_reply(reply.thinking, reply.text or (None if calls else ""), calls)
    elif response.status:
        form, text = as_text(response.content)
        shown = quote(text) if form == "text" else plural(len(response.content), "byte")
        does = [shown if turn.sent.method == TOOL_METHOD else f"status {response.status} {shown}"]
    else:
        does = []
    if response.breaks:
        does.append("partial" if response.breaks == "closed" else response.breaks)
    return describe_sent(turn.sent), ", ".join(does)


def describe_reply(thinking: str, text: str | None, calls: Iterable[tuple[str, str]]) -> list[str]:
    parts = [f"think {quote(thinking, 40)}"] if thinking else []
    if text is not None:
        parts.append(f"say {quote(text)}")
    for name, arguments in calls:
        shown = quote(arguments)[1:-1].replace('\\"', '"')
        parts.append(f"call {escape_controls(name)}({shown})")
    return parts


def _describe_scripted(turn: ScriptedTurn) -> tuple[str, str]:
    conditions = turn.when.model_dump(exclude_none=True) if turn.when else {}
    waits = ", ".join(f"{key} has {quote(text)}" for key, text in conditions.items())
    text = None if turn.say is None else "".join(turn.say)
    calls = [(call.name, arguments_text(call.args)) for call in turn.call or []]
    does = describe_reply(turn.think or "", text, calls)
    if turn.error:
        does.append(f"error {turn.error}")
    if turn.cut or turn.finish:
        does.append(turn.finish or "cut")
    if turn.times != 1:
        does.append(f"times {turn.times}")
    return waits or "in order", ", ".join(does)
