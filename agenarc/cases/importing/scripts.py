"""Writes a conversation as the turns of a scripted tape."""

from collections.abc import Iterator, Sequence
from typing import Any

from agenarc._base.documents import OneLine, fits_yaml
from agenarc._base.values import as_text, nested_too_deeply
from agenarc.cases.hidden_values import UNLIKE_VALUES, filled
from agenarc.cases.importing.conversation import PastCall, PastConversation
from agenarc.cases.importing.messages import Json
from agenarc.tape import USER_DONE, Reply, ToolCall, results_in_call_order

_DEEPEST_ARGUMENTS = 32


def script_of(conversation: PastConversation, has_user: bool, compares_results: bool) -> list[Json]:
    """Gives the turns. With `has_user` they hold the user's words too, for a `simulate` step."""
    turns, calls = list[Json](), conversation.calls
    for one in conversation.rounds:
        turns += [{"by": "user", "say": one.text or ""}] * has_user
        racing = [call for call in one.calls if call.is_concurrent]
        for call in one.calls:
            turn: Json = {"when": when} if (when := _when(call, racing, conversation)) else {}
            results = [result.text for result in results_in_call_order(call.prompt)]
            if compares_results and results and conversation.cut.isdisjoint(results):
                turn["results"] = results
            turn |= _said(call.reply, call.prompt.tools) if call.reply else {"error": call.fault}
            turns.append(turn | ({} if call.seconds is None else {"seconds": call.seconds}))
            if call.fault and not call.is_retried:
                turns += _repeats_of(call, calls[calls.index(call) + 1 :])
    turns += [{"by": "user", "say": f"{conversation.parting} {USER_DONE}".lstrip()}] * has_user
    return [turn | {"verbatim": True} if "{{" in as_text(turn) else turn for turn in turns]


def visible_parts(text: str) -> list[str]:
    """Gives what stands before, between and after the values that scrubbing has hidden."""
    return [part for part in filled(text, UNLIKE_VALUES[0]).split(UNLIKE_VALUES[0]) if part.strip()]


def written_arguments(call: ToolCall) -> Any:
    """Gives a call's arguments as keys and values, unless only their text would play the same."""
    args = call.args
    is_plain = isinstance(args, dict) and not nested_too_deeply(args, _DEEPEST_ARGUMENTS)
    return args if is_plain and fits_yaml(args) else call.arguments


def _said(reply: Reply, offered: Sequence[str]) -> Json:
    turn: Json = {"think": reply.thinking, "say": reply.text, "refuse": reply.refusal}
    turn["call"] = [
        {"name": call.name}
        | ({"args": args} if (args := written_arguments(call)) else {})
        | ({"unoffered": True} if offered and call.name not in offered else {})
        for call in reply.calls
    ]
    turn = {key: value for key, value in turn.items() if value} or {"say": ""}
    if reply.finish in ("length", "content_filter"):
        turn["finish"] = reply.finish
    if (usage := reply.usage).total:
        # Some count cached tokens apart from the input, as Anthropic does.
        tokens_read = usage.input + usage.cached * (usage.cached > usage.input)
        written = usage.output + usage.reasoning * (usage.reasoning > usage.output)
        parts = {"cached": usage.cached, "reasoning": usage.reasoning}
        turn["usage"] = OneLine({"input": tokens_read, "output": written})
        turn["usage"] |= {name: count for name, count in parts.items() if count}
    return turn


def _when(call: PastCall, racing: Sequence[PastCall], conversation: PastConversation) -> Json:
    """Tells a call from those that may overtake it, by its question and its system prompt."""
    if not call.is_concurrent:
        return {}
    user, system = call.prompt.user, call.prompt.system
    others = {other.prompt.system for other in racing if user in other.prompt.user} - {system}
    lines = (part for line in system.splitlines() for part in visible_parts(line))
    own = next((line for line in lines if not any(line in other for other in others)), None)
    asked = "" if user in conversation.cut else max(visible_parts(user), key=len, default="")
    when = {"user": asked, "system": own if others else None}
    return {key: text for key, text in when.items() if text}


def _repeats_of(call: PastCall, later: Sequence[PastCall]) -> Iterator[Json]:
    """Lets an SDK repeat a call that failed for good. One span covers all of its tries."""
    asked = max(visible_parts(call.prompt.user), key=len, default="")
    if not later:
        yield {"error": call.fault, "times": "any"}
    elif not any(asked in other.prompt.user for other in later):
        yield {"when": {"user": asked}, "error": call.fault, "times": "any"}
