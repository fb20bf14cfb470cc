"""The checks that compare one value with a matcher."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from agenarc._base.rest.watch import Stake
from agenarc.cases.attempt import Subject
from agenarc.cases.blind_spots import CannotCheck, is_unread_model_call
from agenarc.cases.checks import Check, Context, MatcherCheck
from agenarc.cases.dialogue import JoinedResult
from agenarc.cases.matcher_mistakes import Matcher, NumberMatcher, TextMatcher
from agenarc.cases.matchers import literals_in
from agenarc.cases.placeholders import fill_text
from agenarc.cases.places import meant_by
from agenarc.cases.trajectory import agents_calls, tokens_of
from agenarc.cases.written_text import text_of_file
from agenarc.errors import RunFailed, did_you_mean
from agenarc.reports import Failure
from agenarc.tape import Call

Budget = Annotated[
    NumberMatcher, BeforeValidator(lambda b: b if isinstance(b, dict) else {"max": b})
]


class _EvidenceCheck(MatcherCheck):
    def actual(self, context: Context) -> Any:
        """Refuses a status or node that does not exist, which under `not` would always pass."""
        possible = context.target.possible_values(self.label) if context.target else ()
        for name in literals_in(context.fill(self.root)) if possible else ():
            if isinstance(name, str) and name not in possible:
                advice = did_you_mean(name, possible) or f" It can have: {', '.join(possible)}."
                raise RunFailed(f"{self.label} can never have '{name}'.{advice}")
        return context.read(self.label)


def _check_of(
    evidence: str,
    matcher: Any,
    meaning: str,
    subject: Subject = "effect",
    stake: Stake = Stake.REPLY,
    is_history: bool = False,
) -> type[Check]:
    """Makes the check that holds a target's evidence of this name against a kind of matcher."""
    name, root = f"{evidence.title()}Check", (matcher, ...)
    check = create_model(name, __base__=_EvidenceCheck, __doc__=meaning, root=root)
    check.label, check.needs = evidence, frozenset({evidence})
    check.subject, check.stake, check.reads_whole_history = subject, stake, is_history
    return check


class ReplyCheck(MatcherCheck):
    """The reply."""

    label, needs, stake, subject = "reply", frozenset({"reply"}), Stake.REPLY, "answer"
    root: TextMatcher

    def failures(self, context: Context) -> Iterable[Failure]:
        matcher, result = self.root, context.result
        found = list(context.compare(self.label, matcher, context.reply))
        if not found and isinstance(result, JoinedResult) and isinstance(matcher, dict):
            # Joined with others, a reply would escape a rule for how it starts or what it equals.
            for number, reply in enumerate(result.replies if "not" in matcher else (), 1):
                found += context.compare(f"reply {number}", {"not": matcher["not"]}, reply)
        return found


JsonCheck = _check_of(
    "json", Matcher, "A response's body, or all that the target gave, as data.", "answer"
)
HttpCheck = _check_of("http", NumberMatcher, "A request's status code.", "answer")
ErrorCheck = _check_of("error", TextMatcher, "The step fails, with this message.", "turn")
StatusCheck = _check_of(
    "status", TextMatcher, "The status of a service's session or a flow's run.", "turn"
)
FinishCheck = _check_of("finish", TextMatcher, "Why a service's reply ended.", "turn")
StateCheck = _check_of(
    "state",
    Matcher,
    "A session's state, a flow's context, or `state`'s value.",
    stake=Stake.EFFECTS,
)
MessagesCheck = _check_of(
    "messages", Matcher, "A service's stored messages.", stake=Stake.EFFECTS, is_history=True
)
OutputsCheck = _check_of("outputs", Matcher, "The outputs of a flow's nodes, by node and port.")
PathCheck = _check_of("path", Matcher, "A flow's nodes, as they ran in turn.", is_history=True)
ApprovalsCheck = _check_of("approvals", Matcher, "The requests for which a flow waits.")
MemoryCheck = _check_of(
    "memory", Matcher, "The keys that a flow's Memory_I/O nodes have stored.", stake=Stake.EFFECTS
)


class FilesCheck(MatcherCheck):
    """The text of files in the agent's workspace or the work folder, by name."""

    label, needs = "file", frozenset({"files"})
    root: dict[str, TextMatcher] = Field(min_length=1)

    def failures(self, context: Context) -> Iterator[Failure]:
        folders = context.folders
        for written, matcher in self.root.items():
            name = fill_text(written, context.values)
            paths = [folder / name for folder in folders]
            fetched = context.target.fetch_file(name) if context.target else None
            if found := fetched or next(filter(os.path.lexists, paths), None):
                yield from context.compare(f"file {name}", matcher, text_of_file(found))
                continue
            failures = list(context.compare(f"file {name}", matcher, None))
            if not failures and (doubt := _why_maybe_there(name, folders)):
                raise CannotCheck(f"that there is no file {name}", doubt)
            yield from failures


def _why_maybe_there(name: str, folders: list[Path]) -> str | None:
    """Finds the file that a name which nothing has was likely meant for."""
    if "*" in name or "?" in name:
        return "a name is not a pattern. Name each file."
    for folder in folders:
        for part in Path(name).parts:
            if folder.is_dir() and not (folder / part).exists():
                if meant := meant_by(part, sorted(path.name for path in folder.iterdir())):
                    return f"there is no '{part}', but there is '{meant}'. Did you mean that?"
                break
            folder /= part
    return None


class BudgetCheck(MatcherCheck):
    """A bound on what the model calls spent."""

    needs, stake, subject = frozenset({"calls"}), Stake.CALLS, "budget"
    root: Budget


class CallsCheck(BudgetCheck):
    """The number of model calls. A plain number is a maximum."""

    label = "calls"

    def actual(self, context: Context) -> int:
        context.require_readable("calls")
        return len(context.calls)


class TokensCheck(BudgetCheck):
    """The tokens that the model calls report. A plain number is a maximum."""

    label, reads_whole_history = "tokens", True

    def actual(self, context: Context) -> int:
        context.require_readable("tokens")
        if (tokens := tokens_of(context.calls)) is None:
            raise CannotCheck(
                "tokens",
                "a reply reports no token usage, or only part of it. "
                "An OpenAI stream reports it with stream_options={'include_usage': True}.",
            )
        return tokens


class SentCheck(MatcherCheck):
    """The last request to the model, and under `all` every one."""

    label, needs, reads_whole_history = "sent", frozenset({"calls"}), True
    stake, subject = Stake.CALLS, "turn"

    def actual(self, context: Context) -> dict[str, Any] | None:
        if any(map(is_unread_model_call, agents_calls(context.player.calls[context.first_call :]))):
            context.require_readable("sent")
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
