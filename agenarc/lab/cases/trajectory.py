"""The tool calls of a case, read from what was sent to the model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agenarc.lab.cases.matchers import describe, mismatch, show
from agenarc.lab.cases.placeholders import Values, fill_text
from agenarc.lab.cases.playing import is_agents_model_call
from agenarc.lab.cases.schema import ExpectedTool, Trajectory
from agenarc.lab.results import Failure
from agenarc.tape import Call
from agenarc.tape.neutral import Message
from agenarc.tape.wire import parse_json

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
    asked_in: int
    """The index of the call in whose reply the model asked for it."""
    answered_in: int | None = None
    result: str | None = None
    state: State = "unanswered"

    def __str__(self) -> str:
        return f"{self.name}({show(self.args)})" + f" [{self.state}]" * (self.state != "done")


def read_trajectory(calls: Sequence[Call], reported: Mapping[str, State]) -> list[ToolUse]:
    """`reported` is what the target itself says of its calls, by id."""
    uses: list[ToolUse] = []
    waiting: dict[str, list[ToolUse]] = {}
    for index, call in enumerate(calls):
        for message in reversed(call.messages) if waiting else ():
            if message.role == "tool" and (same_id := waiting.get(message.call_id or "")):
                use = same_id.pop()
                use.answered_in, use.result = index, message.text
                use.state = "failed" if _has_failed(message) else "done"
                use.state = reported.get(message.call_id or "", use.state)
        waiting = {call_id: same_id for call_id, same_id in waiting.items() if same_id}
        if is_agents_model_call(call) and call.reply and call.reply.finish:
            for asked in call.reply.calls:
                uses.append(ToolUse(asked.name, asked.args, index))
                uses[-1].state = reported.get(asked.id, "unanswered")
                waiting.setdefault(asked.id, []).append(uses[-1])
    return uses


def _has_failed(result: Message) -> bool:
    data = parse_json(result.text)
    has_error_field = isinstance(data, dict) and bool(data.get("error"))
    return result.is_error or has_error_field or _SAYS_IT_FAILED.search(result.text) is not None


def trajectory_failures(
    rules: Trajectory | list[ExpectedTool], uses: list[ToolUse], values: Values
) -> Iterator[Failure]:
    rules = Trajectory.model_construct(exact=rules) if isinstance(rules, list) else rules
    for rule, expected in vars(rules).items():
        if expected is not None and not _holds(rule, expected, uses, values):
            listed = ", ".join(_describe(tool, values) for tool in expected)
            discounted = rule != "never" and any(u.state not in ("done", "waiting") for u in uses)
            yield Failure(
                f"tools, {rule.replace('_', ' ')}: [{listed}]",
                f"[{', '.join(map(str, uses))}]",
                "A call that failed, was denied or was never answered does not count." * discounted,
            )


def _holds(rule: str, expected: list[ExpectedTool], uses: list[ToolUse], values: Values) -> bool:
    if rule == "never":
        ran = [use for use in uses if use.state != "denied"]
        return not any(_is_call(tool, use, values) for tool in expected for use in ran)

    def fits(tool: ExpectedTool, use: ToolUse) -> bool:
        states = ("failed", "denied") if tool.failed else ("done", "waiting")
        return use.state in (states if tool.answered else ("unanswered",)) and _is_call(
            tool, use, values
        )

    counted = [
        u for u in uses if u.state in ("done", "waiting") or any(fits(t, u) for t in expected)
    ]
    if rule == "exact":
        return len(counted) == len(expected) and all(map(fits, expected, counted))
    if rule == "in_order":
        remaining = iter(counted)
        return all(any(fits(tool, use) for use in remaining) for tool in expected)
    return _each_has_its_own([[i for i, u in enumerate(counted) if fits(t, u)] for t in expected])


def _is_call(tool: ExpectedTool, use: ToolUse, values: Values) -> bool:
    if fill_text(tool.name, values) != use.name:
        return False
    if tool.args is not None and mismatch(tool.args, use.args, values):
        return False
    if tool.result is None:
        return True
    data = parse_json(use.result or "")
    # As data if it is JSON and the matcher looks inside it, and else as the text that was sent.
    looks_inside = isinstance(tool.result, dict) and not {"contains", "matches", "not"} & set(
        tool.result
    )
    as_data = data is not None and (looks_inside or not isinstance(tool.result, dict | str))
    return not mismatch(tool.result, data if as_data else use.result, values)


def _each_has_its_own(options: list[list[int]]) -> bool:
    """Bipartite matching: a loose expectation must not take a strict one's only call."""
    taken_by: dict[int, int] = {}

    def place(wanter: int, tried: set[int]) -> bool:
        for option in options[wanter]:
            if option not in tried:
                tried.add(option)
                if option not in taken_by or place(taken_by[option], tried):
                    taken_by[option] = wanter
                    return True
        return False

    return all(place(wanter, set()) for wanter in range(len(options)))


def _describe(tool: ExpectedTool, values: Values) -> str:
    args = "" if tool.args is None else f"({describe(tool.args, values)})"
    result = "" if tool.result is None else f" -> {describe(tool.result, values)}"
    return fill_text(tool.name, values) + args + result + " [failed]" * tool.failed
