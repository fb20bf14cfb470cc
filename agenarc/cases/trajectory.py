"""What the agent did, read from what went to and from the model."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agenarc._base.values import as_text, json_or_none
from agenarc.cases.matchers import Inapplicable, is_forbidden, show
from agenarc.cases.placeholders import Values
from agenarc.tape import Call, Message

State = Literal["done", "waiting", "failed", "denied", "unanswered"]

JUDGE_HEADER = "x-agenarc-judge"
MALFORMED_CALL_ID = "call_malformed"

_FAILED_STATUS = re.compile(r"(?<!\bno.)(?:error|fail(?:ed|ure)?)(?:$|:)|^[45]\d\d$")
# Few protocols have a flag for it. Elsewhere, exceptions and frameworks say so in their own words.
_SAYS_IT_FAILED = re.compile(
    r"""\A\s* (?: [\w.]*(?:Error|Exception) (?: \( | \s*\Z
                   | \b(?![ ](?:rate|count|budget|log|report)s?\b) [^\n]{0,80}: )
                | error: | ERROR: | Traceback[ ]\( | An[ ]error[ ]occurred[ ]while
                | Tool[ ]\S+[ ]failed\b )
      | (?: [Ff]ix[ ]the[ ]errors?[ ]and[ ]try[ ]again | Please[ ]fix[ ]your[ ]mistakes )\.\s*\Z""",
    re.VERBOSE,
)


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

    def __str__(self) -> str:
        return f"{self.name}({show(self.args)})" + f" [{self.state}]" * (self.state != "done")


class Reported(NamedTuple):
    """What the target itself says of a call."""

    state: State
    edited_args: Any = None


def is_agents_model_call(call: Call) -> bool:
    """Whether the agent made this model call, and a sweep did not make it fail."""
    is_injected = call.outcome == "played" and call.turn is None
    is_judges = JUDGE_HEADER in call.request.headers
    return bool(call.request.dialect) and not (is_judges or is_injected)


def tokens_of(calls: Sequence[Call]) -> int:
    return sum(call.reply.usage.input + call.reply.usage.output for call in calls if call.reply)


@dataclass(frozen=True)
class FailureRule:
    """Decides whether a tool's result, or an agent's reply, says that it failed.

    A case's matcher `fails_when` takes the place of the usual signs, wherever it can be applied.
    """

    fails_when: Any = None
    values: Values = field(default_factory=dict)

    def sign_in(self, result: str, reads_prose: bool = True) -> str | None:
        """Names what says that the result is a failure. Cutting the rest off gives no new sign."""
        data = json_or_none(result)
        fits = []
        for form in () if self.fails_when is None else (result, result if data is None else data):
            with suppress(Inapplicable):
                fits.append(is_forbidden(self.fails_when, form, self.values))
        if fits:
            return "what fails_when matches" if any(fits) else None
        for name, value in data.items() if isinstance(data, dict) else ():
            key = name.lower().replace("_", "")
            if (
                (key in ("error", "errors", "exception", "iserror") and value)
                or (key in ("ok", "success") and value is False)
                or (key == "status" and _FAILED_STATUS.search(str(value).lower()))
            ):
                return f"{name}: {show(value)}"
        wording = _SAYS_IT_FAILED.search(result) if reads_prose else None
        return show(wording[0].strip()) if wording else None

    def signs_in_reply(self, reply: str) -> list[str]:
        """Finds the signs in a reply and in its parts, since an agent may wrap a result."""
        data = json_or_none(reply)
        parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
        texts = [reply, *(as_text(part) for part in parts if isinstance(part, dict))]
        return list(filter(None, map(self.sign_in, texts)))


def read_trajectory(
    calls: Sequence[Call], reported: Mapping[str, Reported], rule: FailureRule
) -> list[ToolUse]:
    uses: list[ToolUse] = []
    waiting: dict[str, list[ToolUse]] = {}
    for index, call in enumerate(calls):
        for message in reversed(call.messages) if waiting else ():
            if message.role == "tool" and (same_id := waiting.get(message.call_id or "")):
                use = same_id.pop()
                use.answered_in, use.result = index, message.text
                use.state = _state_of(message, reported.get(message.call_id or ""), rule)
        waiting = {call_id: same_id for call_id, same_id in waiting.items() if same_id}
        if is_agents_model_call(call) and call.reply and call.reply.finish:
            for asked in call.reply.calls:
                state, edited = reported.get(asked.id, Reported("unanswered"))
                args = asked.args if edited is None else edited
                uses.append(ToolUse(asked.name, args, call.offered_tools, index, state=state))
                waiting.setdefault(asked.id, []).append(uses[-1])
    return uses


def _state_of(result: Message, reported: Reported | None, rule: FailureRule) -> State:
    if reported and reported.state != "done":
        return reported.state
    # A target that reports on its calls has said that this one raised nothing.
    has_sign = rule.sign_in(result.text, reads_prose=reported is None)
    return "failed" if result.is_error or has_sign else "done"
