"""What the agent did, read from what went to and from the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from agenarc._base.values import json_or_none
from agenarc.cases.blind_spots import CannotCheck, is_unread_model_call
from agenarc.cases.failure_rule import FailureRule
from agenarc.cases.matchers import show
from agenarc.tape import CARRY_THE_REPLY, Call, Message, Reply, ToolCall

State = Literal["done", "waiting", "failed", "may have failed", "denied", "unanswered"]

MALFORMED_CALL_ID = "call_malformed"


@dataclass
class ToolUse:
    """A tool call that the model asked for, and what became of it."""

    name: str
    args: Any
    offered: Mapping[str, frozenset[str]]
    """The tools that the model was offered, each with the names of its parameters."""
    asked_in: int
    """The index of the call in whose reply the model asked for it."""
    answered_in: int | None = None
    result: str | None = None
    state: State = "unanswered"
    result_is_hidden: bool = False
    """It ran, but its own result is not shown: the provider keeps it, or it is among others'."""

    def shown_result(self) -> str:
        """Gives the result, or raises `CannotCheck`."""
        if self.result_is_hidden:
            raise CannotCheck(f"the result of {self.name}", "it is not shown on its own.")
        if self.result is None:
            raise CannotCheck(f"the result of {self.name}", "it never went to the model.")
        return self.result

    def __str__(self) -> str:
        is_shown = self.result is not None and not self.result_is_hidden
        data = json_or_none(self.result or "")
        result = f" -> {show(self.result if data is None else data)}" * is_shown
        state = f" [{self.state}]" * (self.state != "done")
        return f"{self.name}({show(self.args)}){result}{state}"


class Reported(NamedTuple):
    """What the target itself says of a call."""

    state: State
    edited_args: Any = None


def is_harness_call(call: Call) -> bool:
    """Whether a judge, a simulated user, a hook or a check function made it, and not the agent."""
    return bool(call.maker) or call.request.is_of_harness


def agents_calls(calls: Iterable[Call]) -> list[Call]:
    """Leaves out the calls of the harness."""
    return [call for call in calls if not is_harness_call(call)]


def disown(calls: Iterable[Call], maker: Literal["hook", "check"]) -> None:
    """Notes that these calls, which no header marks, are not the agent's."""
    for call in calls:
        call.maker = maker


def is_agents_model_call(call: Call) -> bool:
    """Whether the agent made this model call, and a sweep did not make it fail."""
    is_injected = call.outcome == "played" and call.turn is None
    return bool(call.request.dialect) and not (is_injected or is_harness_call(call))


def tokens_of(calls: Sequence[Call]) -> int | None:
    """Adds up the tokens of model calls, or gives None if those of any are unknown."""
    total = 0
    for call in calls:
        if is_unread_model_call(call):
            return None
        if call.request.dialect and call.response.status == 200:
            reply, response = call.reply, call.response
            is_whole = reply and (reply.finish or (response.is_success and not response.breaks))
            if not (reply and is_whole and reply.usage.total):
                return None
            total += reply.usage.total
    return total


def read_trajectory(
    calls: Sequence[Call], reported: Mapping[str, Reported], rule: FailureRule
) -> list[ToolUse]:
    reader = _TrajectoryReader(calls, reported, rule)
    for index, call in enumerate(calls):
        if is_harness_call(call):
            continue  # a judge may be shown a result that the agent's model never was
        if reader.waiting and not (index and _is_retry(call, calls[index - 1])):
            reader.read_results(index)
            reader.read_results_in_text(index)
        if is_agents_model_call(call):
            reader.read_reply(index)
    return [a.use for a in reader.asked if not a.is_doubtful or a.use.answered_in is not None]


def _is_retry(call: Call, previous: Call) -> bool:
    return not previous.response.is_success and call.messages == previous.messages


@dataclass(eq=False)
class _Asked:
    call: ToolCall
    use: ToolUse
    is_doubtful: bool = False
    """The reply broke off, so the call counts only if the agent answers it."""

    @property
    def is_open(self) -> bool:
        return not self.use.result


class _TrajectoryReader:
    """Pairs the calls in each reply with the results in later requests."""

    def __init__(
        self, calls: Sequence[Call], reported: Mapping[str, Reported], rule: FailureRule
    ) -> None:
        self._calls, self._reported, self._rule = calls, reported, rule
        self.asked: list[_Asked] = []
        self.waiting: list[_Asked] = []

    def read_reply(self, index: int) -> None:
        call = self._calls[index]
        if (reply := call.reply) is None:
            return
        self._read_hosted(reply, index)
        is_doubtful = not (reply.finish or call.response.is_success)
        firsts = [(asked.name, asked.arguments) for asked in reply.calls]
        others = [asked for choice in reply.alternatives for asked in choice.calls]
        for asked in (*reply.calls, *others):
            state, edited = self._reported.get(asked.id, Reported("unanswered"))
            args = asked.args if edited is None else edited
            use = ToolUse(asked.name, args, call.offered_tools, index, state=state)
            is_repeat = asked not in reply.calls and (asked.name, asked.arguments) in firsts
            self.asked.append(_Asked(asked, use, is_doubtful or is_repeat))
            self.waiting.append(self.asked[-1])

    def read_results(self, index: int) -> None:
        messages, prompt = self._calls[index].messages, self._calls[index].prompt
        by_id: dict[str | None, list[_Asked]] = {}
        for asked in self.waiting:
            by_id.setdefault(asked.call.id, []).append(asked)
        for message in reversed(messages):
            if message.role == "tool" and message.call_id and (same := by_id.get(message.call_id)):
                self._answer(same.pop(), index, message)
        if not (prompt and self.waiting):
            return
        # Where the protocol has no ids or the client makes its own, results go by name, in order.
        known = {asked.call.id for asked in self.asked} - {""}
        names = {call.id: call.name for m in messages for call in m.calls if call.id}
        for result in (r for r in prompt.tool_results if r.call_id not in known):
            name = result.name or names.get(result.call_id or "", "")
            open_calls = self._continued_by(index) or [a for a in self.waiting if not a.call.id]
            fitting = [asked for asked in open_calls if name in ("", asked.call.name)]
            latest = [a for a in fitting if a.use.asked_in == fitting[-1].use.asked_in]
            if latest and (name or not result.call_id):
                self._answer(latest[0], index, result)

    def read_results_in_text(self, index: int) -> None:
        """Takes the first observation that is new since a reply for the answer to its calls."""
        messages = self._calls[index].messages
        if not self.waiting or any(message.calls for message in messages):
            return
        seen = [found for message in messages for found in message.observations]
        open_calls = self._continued_by(index) if seen else []
        open_calls = [a for a in open_calls if not a.call.name.startswith(CARRY_THE_REPLY)]
        if not open_calls:
            return
        asked_in = open_calls[-1].use.asked_in
        group = sorted(
            (a for a in open_calls if a.use.asked_in == asked_in), key=lambda a: a.call.id
        )
        earlier = sum(len(message.observations) for message in self._calls[asked_in].messages)
        for text, is_error in seen[earlier : earlier + 1]:
            lines = text.split("\n")  # smolagents joins the results in the order of their ids
            can_split = len(lines) == len(group) and all(a.call.id for a in group) and not is_error
            for number, asked in enumerate(group):
                own = lines[number] if can_split else text
                self._answer(asked, index, Message("tool", own, is_error=is_error))
                asked.use.result_is_hidden = len(group) > 1 and not can_split

    def _continued_by(self, index: int) -> list[_Asked]:
        """Lists the waiting calls that were made in the conversation which a request continues."""
        later = self._calls[index].messages
        return [a for a in self.waiting if _continues(later, self._calls[a.use.asked_in].messages)]

    def _read_hosted(self, reply: Reply, index: int) -> None:
        for call in reply.hosted:
            # It may finish a call of an earlier reply, which paused or waited for approval.
            same = (a for a in self.asked if call.id and a.call.id == call.id)
            asked = next((a for a in same if call.name in ("", a.call.name) and a.is_open), None)
            if asked is None and call.name:
                use = ToolUse(call.name, call.args, self._calls[index].offered_tools, index)
                self.asked.append(asked := _Asked(call, use))
            if asked:
                result = Message("tool", call.result or "", is_error=call.is_error)
                self._answer(asked, index, result)
                asked.use.result_is_hidden = call.result is None

    def _answer(self, asked: _Asked, index: int, result: Message) -> None:
        if asked in self.waiting:
            self.waiting.remove(asked)
        asked.use.answered_in, asked.use.result = index, result.text
        reported = self._reported.get(result.call_id or asked.call.id)
        asked.use.state = _state_of(result, reported, self._rule)


def _continues(later: Sequence[Message], earlier: Sequence[Message]) -> bool:
    """Whether a history goes on from another: it is no shorter, and has the same question."""
    first, same = (next((m.text for m in h if m.role == "user"), "") for h in (earlier, later))
    return same.startswith(first) and len(later) >= len(earlier) and tuple(later) != tuple(earlier)


def _state_of(result: Message, reported: Reported | None, rule: FailureRule) -> State:
    if reported and reported.state != "done":
        return reported.state
    if result.is_error:
        return "failed"
    # A target that reports on its calls, like a protocol's flag, has said that nothing was raised.
    raw = result.raw if isinstance(result.raw, dict) else {}
    is_vouched_for = reported is not None or raw.get("is_error") is False
    sign = rule.sign_in(result.text, reads_prose=not is_vouched_for)
    return "done" if sign is None else "failed" if sign.is_certain else "may have failed"
