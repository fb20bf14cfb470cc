"""Short descriptions of turns and requests, for ledgers and `tape show`."""

import json
from collections.abc import Iterable

from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, plural
from agenarc.tape.dialects.base import arguments_text
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_text
from agenarc.tape.file.scripted import ScriptedTurn
from agenarc.tape.wire import Request, decode_reply


def quote(text: str, secrets: Secrets, limit: int = 80) -> str:
    """Quotes a text on one short line. Secrets go first, because a cut one is not recognised."""
    text = secrets.text(text)
    shown = json.dumps(text if len(text) <= limit else text[:limit] + "...", ensure_ascii=False)
    return escape_controls(shown)


def describe_request(request: Request, secrets: Secrets) -> str:
    """Says in a few words what a request asks for."""
    return describe_sent(Sent.of(request), secrets)


def describe_sent(sent: Sent, secrets: Secrets | None = None) -> str:
    secrets = secrets or Secrets()
    if sent.method == TOOL_METHOD:
        return "@taped " + _describe_call(sent.url, arguments_text(sent.content), secrets)
    if (prompt := sent.prompt) is None:
        return f"{escape_controls(sent.method)} {quote(sent.url, secrets, 120)[1:-1]}"
    if results := prompt.tool_results:
        return "tool result " + ", ".join(quote(result.text, secrets, 40) for result in results)
    return f"user {quote(prompt.user, secrets)}"


def describe_turn(turn: ScriptedTurn | Exchange, secrets: Secrets) -> tuple[str, str]:
    """Says what the turn waits for, and what it then does."""
    if isinstance(turn, ScriptedTurn):
        return _describe_scripted(turn, secrets)
    response = turn.response
    if reply := decode_reply(response, turn.sent.dialect):
        calls = [(call.name, call.arguments) for call in reply.calls]
        does = _describe_reply(
            reply.thinking, reply.text or (None if calls else ""), calls, secrets
        )
    elif response.status:
        form, text = as_text(response.content)
        shown = quote(text, secrets) if form == "text" else plural(len(response.content), "byte")
        does = [shown if turn.sent.method == TOOL_METHOD else f"status {response.status} {shown}"]
    else:
        does = []
    if response.breaks:
        does.append("partial" if response.breaks == "closed" else response.breaks)
    return describe_sent(turn.sent, secrets), ", ".join(does)


def _describe_reply(
    thinking: str, text: str | None, calls: Iterable[tuple[str, str]], secrets: Secrets
) -> list[str]:
    parts = [f"think {quote(thinking, secrets, 40)}"] if thinking else []
    if text is not None:
        parts.append(f"say {quote(text, secrets)}")
    return parts + [_describe_call(name, arguments, secrets) for name, arguments in calls]


def _describe_call(name: str, arguments: str, secrets: Secrets) -> str:
    shown = quote(arguments, secrets)[1:-1].replace('\\"', '"')
    return f"call {escape_controls(name)}({shown})"


def _describe_scripted(turn: ScriptedTurn, secrets: Secrets) -> tuple[str, str]:
    conditions = turn.when.model_dump(exclude_none=True) if turn.when else {}
    waits = ", ".join(f"{key} has {quote(text, secrets)}" for key, text in conditions.items())
    text = None if turn.say is None else "".join(turn.say)
    calls = [(call.name, arguments_text(call.args)) for call in turn.call or []]
    does = _describe_reply(turn.think or "", text, calls, secrets)
    if turn.error:
        does.append(f"error {turn.error}")
    if turn.cut or turn.finish:
        does.append(turn.finish or "cut")
    if turn.times != 1:
        does.append(f"times {turn.times}")
    return waits or "in order", ", ".join(does)
