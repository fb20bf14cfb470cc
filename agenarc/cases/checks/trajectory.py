"""The tool calls of a case, read from what was sent to the model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from agenarc._base.values import json_or_none
from agenarc.cases.checks.matchers import show
from agenarc.cases.sweep.faults import is_agents_model_call
from agenarc.tape import Call, Message, mapping, objects

State = Literal["done", "waiting", "failed", "denied", "unanswered"]

# Only Anthropic's protocol has a flag for it. Elsewhere, frameworks say so in their own words.
_SAYS_IT_FAILED = re.compile(
    r"\A\s*(?:\w*(?:Error|Exception)\b[^\n]{0,80}:|error:|ERROR:|Traceback \()"
    r"|\AAn error occurred while"
    r"|(?:[Ff]ix the errors? and try again|Please fix your mistakes)\.\s*\Z"
)


@dataclass
class ToolUse:
    name: str
    args: Any
    offered: dict[str, set[str]]
    """The tools that the model was offered, each with the names of its parameters."""
    asked_in: int
    """The index of the call in whose reply the model asked for it."""
    answered_in: int | None = None
    result: str | None = None
    state: State = "unanswered"

    def __str__(self) -> str:
        return f"{self.name}({show(self.args)})" + f" [{self.state}]" * (self.state != "done")


class Reported(NamedTuple):
    """What the target itself says of a call."""

    state: State
    edited_args: Any = None


def read_trajectory(calls: Sequence[Call], reported: Mapping[str, Reported]) -> list[ToolUse]:
    uses: list[ToolUse] = []
    waiting: dict[str, list[ToolUse]] = {}
    for index, call in enumerate(calls):
        for message in reversed(call.messages) if waiting else ():
            if message.role == "tool" and (same_id := waiting.get(message.call_id or "")):
                use = same_id.pop()
                use.answered_in, use.result = index, message.text
                use.state = _state_of(message, reported.get(message.call_id or ""))
        waiting = {call_id: same_id for call_id, same_id in waiting.items() if same_id}
        if is_agents_model_call(call) and call.reply and call.reply.finish:
            for asked in call.reply.calls:
                state, edited = reported.get(asked.id, Reported("unanswered"))
                args = asked.args if edited is None else edited
                uses.append(ToolUse(asked.name, args, _offered_by(call), index, state=state))
                waiting.setdefault(asked.id, []).append(uses[-1])
    return uses


def _state_of(result: Message, reported: Reported | None) -> State:
    if reported and reported.state != "done":
        return reported.state
    data = json_or_none(result.text)
    has_error_field = isinstance(data, dict) and bool(data.get("error"))
    says_so = not reported and _SAYS_IT_FAILED.search(result.text)
    return "failed" if result.is_error or has_error_field or says_so else "done"


def _offered_by(call: Call) -> dict[str, set[str]]:
    offered = {}
    for tool in objects(call.body.get("tools")):
        about = mapping(tool.get("function")) or tool
        schema = mapping(about.get("parameters") or about.get("input_schema"))
        offered[str(about.get("name"))] = set(mapping(schema.get("properties")))
    return offered
