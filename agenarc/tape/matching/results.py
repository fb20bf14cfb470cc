"""Compares the tool results that a request brings with those that a scripted turn waits for."""

import json
import re
from collections.abc import Sequence

from agenarc._base.secrets import SECRET_PLACEHOLDER, Secrets
from agenarc._base.text import plural
from agenarc._base.values import json_or_none
from agenarc.tape.dialects.neutral import Message, Prompt
from agenarc.tape.matching.diffs import text_diff

_VARIES = "\0"


def results_in_call_order(prompt: Prompt) -> list[Message]:
    """Gives the latest tool results in the order of their calls, however they finished."""
    calls = next((m.calls for m in reversed(prompt.messages) if m.role == "assistant"), ())

    def place(result: Message) -> int:
        return next((n for n, call in enumerate(calls) if result.answers(call)), len(calls))

    return sorted(prompt.tool_results, key=place)


def why_results_differ(
    wanted: Sequence[str], prompt: Prompt, secrets: Secrets, volatile: Sequence[str]
) -> str | None:
    """Says how the first result differs from the one that is wanted, if any does."""
    sent = [result.text for result in results_in_call_order(prompt)]
    if len(sent) != len(wanted):
        return f"wants {plural(len(wanted), 'tool result')}, but the request has {len(sent)}"
    for number, (old, new) in enumerate(zip(wanted, sent, strict=True)):
        if old == new or _fits(old, new, volatile) or _fits(old, secrets.text(new), volatile):
            continue
        shown = (secrets.text(_canonical(text)) for text in (old, new))
        return f"wants another tool result, at {text_diff(f'results[{number}]', *shown)}"
    return None


def _canonical(text: str) -> str:
    """Spells JSON in one way, since a trace may have written it anew."""
    data = json_or_none(text)
    is_data = isinstance(data, dict | list)
    return json.dumps(data, ensure_ascii=False, sort_keys=True) if is_data else text


def _fits(wanted: str, sent: str, volatile: Sequence[str]) -> bool:
    """Whether two results are equal, but for volatile values and what placeholders stand for."""
    wanted, sent = _canonical(wanted), _canonical(sent)
    for pattern in volatile:
        wanted, sent = re.sub(pattern, _VARIES, wanted), re.sub(pattern, _VARIES, sent)
    *before, last = map(
        re.escape, SECRET_PLACEHOLDER.split(wanted)[:: SECRET_PLACEHOLDER.groups + 1]
    )
    if not before:
        return wanted == sent
    between = "".join(f"(?>.+?{part})" for part in before[1:])
    return re.fullmatch(f"{before[0]}{between}.+{last}", sent, re.DOTALL) is not None
