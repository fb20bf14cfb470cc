"""Proposes a case's steps and expectations from what happened in all of its takes."""

from collections.abc import Iterator, Sequence
from typing import Any

from agenarc._base.text import escape_braces
from agenarc._base.text_edits import map_text
from agenarc._base.values import as_text
from agenarc.cases.failure_rule import FailureRule
from agenarc.cases.hidden_values import hidden_in
from agenarc.cases.importing.conversation import PastCall, PastConversation, Round
from agenarc.cases.importing.messages import Json
from agenarc.cases.importing.scripts import visible_parts, written_arguments
from agenarc.cases.matchers import OPERATORS
from agenarc.tape import CARRY_THE_REPLY, Message, ToolCall

_UNKNOWN_MESSAGE = "{{what the user said}}"
"""It has no value, so the case does not load until someone has written the message."""
_NO_RESULTS = "No result was captured for some tool calls, so those are not compared."
_GOAL = "Get what this user wanted, who wrote:\n"


def needs_simulation(takes: Sequence[PastConversation]) -> bool:
    """Whether the user said different things in the takes, so that no fixed steps fit them all."""
    return len({tuple(one.text for one in take.rounds) for take in takes}) > 1


def propose_steps(takes: Sequence[PastConversation], expects: bool) -> list[Json]:
    """Gives a step for each message of the user, or one in which a model plays the user."""
    if needs_simulation(takes):
        goal = _GOAL + "\n".join(f"- {one.text}" for one in takes[0].rounds)
        longest = max(len(take.rounds) for take in takes)
        return [{"simulate": {"goal": _as_plain_text(goal), "turns": 2 * longest}}]
    steps = []
    for number, first in enumerate(takes[0].rounds):
        step: Json = {
            "chat": _UNKNOWN_MESSAGE if first.text is None else _as_plain_text(first.text)
        }
        each = [_expected_of(take.rounds[number], take) for take in takes]
        if expects and (expected := _common(each)):
            step["expect"] = _as_plain_text(expected)
        steps.append(step)
    return steps


def propose_ending(takes: Sequence[PastConversation], is_simulated: bool) -> Json:
    """Gives what is to hold of the whole case: a budget of calls, and what no step expects."""
    expected: Json = {}
    if is_simulated:
        each = [[t for one in take.rounds for t in _tools_of(one, take)] for take in takes]
        expected = _as_plain_text(_common([{"tools": {"any_order": tools}} for tools in each]))
    calls = [call for take in takes for call in take.calls]
    if all(call.is_retried for call in calls if call.fault):  # else an SDK decides how many
        expected["calls"] = max(len(take.calls) for take in takes)
    return expected


def note_missing_results(conversation: PastConversation) -> None:
    for one in conversation.rounds:
        if any(result is None and goes_on for _, result, goes_on in _outcomes(one)):
            conversation.lack(_NO_RESULTS)


def _as_plain_text(data: Any) -> Any:
    return map_text(data, lambda text, _: escape_braces(text))


def _expected_of(one: Round, conversation: PastConversation) -> Json:
    tools = list(_tools_of(one, conversation))
    is_racing = any(call.is_concurrent for call in one.calls)
    expected: Json = {"tools": {"any_order": tools} if is_racing and len(tools) > 1 else tools}
    if one.has_failed:
        return expected | {"error": {"matches": "."}}
    own = [call for call in one.calls if not call.is_delegated]
    reply = own[-1].reply if own and not own[-1].is_concurrent else None
    if reply and not reply.calls and reply.text not in conversation.cut:
        if (parts := visible_parts(reply.text)) == [reply.text.strip()]:
            expected["reply"] = reply.text
        elif parts:
            expected["reply"] = {"contains": [part.strip() for part in parts]}
    return expected


def _common(each: Sequence[Json]) -> Json:
    """Keeps the expectations that hold in every take."""
    first = each[0]
    common = {key: first[key] for key in first if all(o.get(key) == first[key] for o in each)}
    listed = [e["tools"] for e in each]
    if "tools" not in common or listed[0] == {"any_order": []}:
        shared, *others = (list(t["any_order"] if isinstance(t, dict) else t) for t in listed)
        for tools in others:
            shared = _in_both(shared, tools)
        common = {key: value for key, value in common.items() if key != "tools"}
        common |= {"tools": {"any_order": shared}} if shared else {}
    return common


def _in_both(first: list[Any], second: list[Any]) -> list[Any]:
    """Pairs equal tool calls, and then those that differ only in their arguments."""
    paired = []
    for form in (lambda tool: tool, _without_args):
        unpaired, second = [], list(map(form, second))
        for tool in map(form, first):
            if tool in second:
                paired.append(second.pop(second.index(tool)))
            else:
                unpaired.append(tool)
        first = unpaired
    return paired


def _without_args(tool: Json | str) -> Json | str:
    if isinstance(tool, str):
        return tool
    rest = {key: value for key, value in tool.items() if key != "args"}
    return rest if len(rest) > 1 else str(rest["name"])


def _outcomes(one: Round) -> Iterator[tuple[ToolCall, Message | None, bool]]:
    """Gives each tool call of a round, its result, and whether the model was asked again."""
    followers: dict[PastCall | None, PastCall] = {c.follows: c for c in reversed(one.calls)}
    for number, call in enumerate(one.calls):
        later = followers.get(call)
        results = list(later.prompt.tool_results) if later else []
        is_unseen = not call.prompt.messages and number + 1 < len(one.calls)
        for asked in call.reply.calls if call.reply else ():
            result = next((r for r in results if r.answers(asked)), None)
            result = result or next((r for r in results if not (r.call_id or r.name)), None)
            results = [r for r in results if r is not result]
            yield asked, result, bool(later) or is_unseen


def _tools_of(one: Round, conversation: PastConversation) -> Iterator[Json | str]:
    for call, result, goes_on in _outcomes(one):
        if call.name.startswith(CARRY_THE_REPLY) and not goes_on:
            continue
        args = None if call.arguments in conversation.cut else _matcher_for(written_arguments(call))
        tool: Json = {"name": call.name} | ({"args": args} if args else {})
        if not goes_on:
            tool["answered"] = False
        elif result and (result.is_error or FailureRule().sign_in(result.text)):
            tool["failed"] = True
        yield tool if len(tool) > 1 else call.name


def _matcher_for(args: Any) -> Json | None:
    """Writes arguments so that none reads as an operator or a place. Hidden ones are left out."""
    if not isinstance(args, dict):
        return None
    if not all(key.isidentifier() and key not in OPERATORS for key in args):
        return None if hidden_in(as_text(args)) else {"equals": args}
    shown = {key: value for key, value in args.items() if not hidden_in(as_text([key, value]))}
    return {k: {"equals": v} if isinstance(v, dict | list) else v for k, v in shown.items()}
