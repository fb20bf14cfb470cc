"""Short descriptions of turns and requests, for ledgers and `tape show`."""

import json
from collections.abc import Iterable

from agenarc.redaction import Redactor, environment_secrets
from agenarc.tape.dialects.base import arguments_text
from agenarc.tape.scripted import ScriptedTurn
from agenarc.tape.wire import Request


def quote(text: str, limit: int = 80) -> str:
    """On one line and without control characters. Secrets go first: a cut one is not recognised."""
    text = Redactor(environment_secrets()).text(text)
    shown = json.dumps(text if len(text) <= limit else text[:limit] + "...", ensure_ascii=False)
    return printable(shown)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plural(number: int, noun: str, suffix: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else suffix}"


def describe_request(request: Request) -> str:
    if request.prompt is None:
        return printable(f"{request.method} {request.url.partition('?')[0]}")
    if results := request.prompt.tool_results:
        return "tool result " + ", ".join(quote(result.text, 40) for result in results)
    return f"user {quote(request.prompt.user)}"


def describe_reply(thinking: str, text: str | None, calls: Iterable[tuple[str, str]]) -> list[str]:
    parts = [f"think {quote(thinking, 40)}"] if thinking else []
    if text is not None:
        parts.append(f"say {quote(text)}")
    for name, arguments in calls:
        shown = quote(arguments)[1:-1].replace('\\"', '"')
        parts.append(f"call {printable(name)}({shown})")
    return parts


def describe_scripted(turn: ScriptedTurn) -> tuple[str, str]:
    """What the turn waits for, and what it then does."""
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
