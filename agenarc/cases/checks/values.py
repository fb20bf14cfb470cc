"""The checks that compare one value with a matcher."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from agenarc.cases.checks import Context, MatcherCheck
from agenarc.cases.matcher_mistakes import NumberMatcher, TextMatcher
from agenarc.cases.matchers import literals_in
from agenarc.cases.placeholders import fill_text
from agenarc.cases.trajectory import tokens_of
from agenarc.errors import RunFailed, did_you_mean
from agenarc.reports import Failure
from agenarc.tape import Call

Budget = Annotated[
    NumberMatcher, BeforeValidator(lambda b: b if isinstance(b, dict) else {"max": b})
]


class _EvidenceCheck(MatcherCheck):
    def __init_subclass__(cls, evidence: str) -> None:
        cls.label, cls.needs = evidence, frozenset({evidence})

    def actual(self, context: Context) -> Any:
        """Refuses a status or node that does not exist, which under `not` would always pass."""
        possible = context.target.possible_values(self.label) if context.target else ()
        for name in literals_in(context.fill(self.root)) if possible else ():
            if isinstance(name, str) and name not in possible:
                advice = did_you_mean(name, possible) or f" It can have: {', '.join(possible)}."
                raise RunFailed(f"{self.label} can never have '{name}'.{advice}")
        return context.read(self.label)


class ReplyCheck(_EvidenceCheck, evidence="reply"):
    """The reply."""

    root: TextMatcher


class JsonCheck(_EvidenceCheck, evidence="json"):
    """A response's body, or all that the target gave, as data."""


class HttpCheck(_EvidenceCheck, evidence="http"):
    """A request's status code."""

    root: NumberMatcher


class ErrorCheck(_EvidenceCheck, evidence="error"):
    """The step fails, with this message."""

    root: TextMatcher


class StatusCheck(_EvidenceCheck, evidence="status"):
    """The status of a service's session, or of a flow's run."""

    root: TextMatcher


class FinishCheck(_EvidenceCheck, evidence="finish"):
    """Why a service's reply ended."""

    root: TextMatcher


class StateCheck(_EvidenceCheck, evidence="state"):
    """A session's stored state, a flow's context, or what a `state` function gives."""


class MessagesCheck(_EvidenceCheck, evidence="messages"):
    """A service's stored messages."""

    reads_whole_history = True


class OutputsCheck(_EvidenceCheck, evidence="outputs"):
    """The outputs of a flow's nodes, by node and port."""


class PathCheck(_EvidenceCheck, evidence="path"):
    """A flow's nodes in the order that they ran."""

    reads_whole_history = True


class MemoryCheck(_EvidenceCheck, evidence="memory"):
    """The keys that a flow's Memory_I/O nodes have stored."""


class FilesCheck(MatcherCheck):
    """The text of files in the agent's workspace or the work folder, by name."""

    label, needs = "file", frozenset({"files"})
    root: dict[str, TextMatcher] = Field(min_length=1)

    def failures(self, context: Context) -> Iterator[Failure]:
        folders = context.folders
        for written, matcher in self.root.items():
            name = fill_text(written, context.values)
            found = next((folder / name for folder in folders if (folder / name).is_file()), None)
            text = found and found.read_text("utf-8-sig", errors="replace")
            yield from context.compare(f"file {name}", matcher, text)


class CallsCheck(MatcherCheck):
    """The number of model calls. A plain number is a maximum."""

    label, needs = "calls", frozenset({"calls"})
    root: Budget

    def actual(self, context: Context) -> int:
        return len(context.calls)


class TokensCheck(MatcherCheck):
    """The tokens that the model calls report. A plain number is a maximum."""

    label, needs, reads_whole_history = "tokens", frozenset({"calls"}), True
    root: Budget

    def actual(self, context: Context) -> int:
        finished = [call for call in context.calls if call.reply and call.reply.finish]
        if not all(tokens_of([call]) for call in finished):
            raise RunFailed(
                "A reply reports no token usage, so the budget cannot be checked. An OpenAI stream "
                "reports it with stream_options={'include_usage': True}."
            )
        return tokens_of(context.calls)


class SentCheck(MatcherCheck):
    """The last request to the model, and under `all` every one."""

    label, needs, reads_whole_history = "sent", frozenset({"calls"}), True

    def actual(self, context: Context) -> dict[str, Any] | None:
        every = list(map(_as_sent, context.calls))
        return every[-1] | {"all": every} if every else None


def _as_sent(call: Call) -> dict[str, Any]:
    """Gives the request's own fields, with the ones that differ between dialects made alike."""
    assert call.prompt
    return {
        **call.body,
        "model": call.prompt.model,
        "system": call.prompt.system,
        "user": call.prompt.user,
        "tools": list(call.prompt.tools),
        "messages": [{"role": message.role, "text": message.text} for message in call.messages],
        "body": call.body,
    }
