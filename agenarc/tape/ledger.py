"""What happened during one playing of a tape."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from agenarc._base.lenient import mapping, string
from agenarc._base.secrets import Secrets
from agenarc._base.text import plural
from agenarc._base.word_diffs import Diff
from agenarc.errors import RunFailed
from agenarc.tape.dialects.neutral import Message, Prompt, Reply
from agenarc.tape.file.descriptions import describe_stale, describe_turn
from agenarc.tape.file.format import Turn
from agenarc.tape.file.last_run import FLAG_FOR, NOT_KEPT
from agenarc.tape.wire import Request, Response, decode_reply, events_of

Outcome = Literal["played", "recorded", "drift", "miss", "refusal"]
_MAX_LISTED = 10


@dataclass
class Call:
    """One request as it was really sent, and what it got."""

    request: Request
    response: Response = field(repr=False)
    outcome: Outcome
    turn: int | None = None
    """The turn that answered, or for a miss the nearest one. The first is 1."""
    detail: str = ""
    """What is wrong, without secrets."""
    diffs: Sequence[Diff] = ()
    """For a drift or a miss, how it differs from its turn. Each is a line of `detail`."""
    changed: Sequence[str] = ()
    """For those, which of `model`, `tool result` and `prompt` differ."""
    maker: str = ""
    """What made it in the agent's place, if a case's `hook` or `check` function did."""

    @property
    def body(self) -> Any:
        """The request's JSON."""
        return self.request.json

    @property
    def prompt(self) -> Prompt | None:
        """The request in neutral form, or None if it is not a model call."""
        return self.request.prompt

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history that was sent, with the system prompt."""
        return self.prompt.messages if self.prompt else ()

    @property
    def offered_tools(self) -> dict[str, frozenset[str]]:
        """The tools that the model was offered, each with the names of its parameters."""
        dialect = self.request.dialect
        return dict(dialect.tools_of(self.request.for_dialect)) if dialect else {}

    @cached_property
    def reply(self) -> Reply | None:
        """What the caller was told, or None for an error or a plain HTTP response."""
        return decode_reply(self.response, self.request.dialect)

    @property
    def model_that_answered(self) -> str:
        """The model that the response names, if it names any."""
        events = events_of(self.response, self.request.dialect)
        parts = (mapping(p) for e in events for p in (e, e.get("message"), e.get("response")))
        names = (string(part.get("model") or part.get("modelVersion")) for part in parts)
        return next(filter(None, names), "")


@dataclass(frozen=True)
class Ledger:
    """The calls of one playing, and the turns that it left unused."""

    tape: str
    calls: Sequence[Call]
    unused: dict[int, Turn]
    """The turns that were not used, by number."""
    secrets: Secrets = field(repr=False, compare=False)
    stale: Sequence[int] = ()
    """The turns that `tape accept` has marked."""
    remarks: Sequence[str] = ()
    marks: Mapping[int, str] = field(default_factory=dict)
    """What was accepted for each of the stale turns."""
    is_proof: bool = False
    """Its tape is not in place yet, so there is nothing to accept."""
    is_acceptable: bool = True
    """Else `tape accept` would refuse it, whatever its options."""

    @property
    def notes(self) -> list[str]:
        """What a reader should know even of a clean run."""
        stale = (
            f"{plural(count, 'turn')} of {self.tape}: {describe_stale(mark)}. "
            "Record again to refresh."
            for mark, count in Counter(self.marks.values()).items()
        )
        return [*stale, *self.remarks]

    def of(self, *outcomes: Outcome) -> list[Call]:
        """Lists the calls that had one of these outcomes."""
        return [call for call in self.calls if call.outcome in outcomes]

    @property
    def misses(self) -> list[Call]:
        """The calls that no turn answered."""
        return self.of("miss")

    @property
    def drifts(self) -> list[Call]:
        """The calls whose system prompt, tool results or settings differ from their turn's."""
        return self.of("drift")

    @property
    def refusals(self) -> list[Call]:
        """The calls that were not let happen, such as a history that providers reject."""
        return self.of("refusal")

    @property
    def faults(self) -> list[Call]:
        """The misses, drifts and refusals, in order."""
        return self.of("miss", "drift", "refusal")

    @property
    def clean(self) -> bool:
        """Whether there was no fault, and every turn was used."""
        return not self.faults and not self.unused

    @property
    def summary(self) -> str:
        """The counts in one line, such as `3 calls, 1 miss`."""
        problems = [plural(len(self.misses), "miss", "es")] if self.misses else []
        others = {"drift": self.drifts, "refusal": self.refusals, "unused turn": self.unused}
        problems += [plural(len(found), noun) for noun, found in others.items() if found]
        return ", ".join([plural(len(self.calls), "call"), *(problems or ["ledger clean"])])

    def report(self) -> str:
        """Gives the summary, then each fault and unused turn."""
        faults = list(self._described_faults())
        unused = (
            f"turn {number} was not used: {' -> '.join(describe_turn(turn, self.secrets))}"
            for number, turn in self.unused.items()
        )
        lines = _shortened(faults, len(faults)) + _shortened(unused, len(self.unused)) + self.notes
        is_kept = not (self.is_proof or any(said.startswith(NOT_KEPT) for said in self.remarks))
        if self.drifts and is_kept and self.is_acceptable:
            command = shlex.join(["agenarc", "tape", "accept", self.tape, *self.accept_flags])
            lines.append(f"Record again, or keep the old replies: {command}")
        indented = ("  " + line.replace("\n", "\n    ") for line in lines)
        return "\n".join([f"{self.tape}: {self.summary}", *indented])

    @property
    def accept_flags(self) -> list[str]:
        """The options without which `tape accept` would not take its drift."""
        changed = {kind for call in self.drifts for kind in call.changed}
        return [flag for kind, flag in FLAG_FOR.items() if kind in changed]

    def _described_faults(self) -> Iterator[str]:
        """Tells a drift once, although it comes back in the history of each call that follows."""
        shown: set[str] = set()
        for number, call in enumerate(self.calls, 1):
            detail = call.detail
            if call.outcome == "drift":
                heading, *lines = detail.split("\n")
                new = [line for line in lines if line not in shown]
                shown.update(lines)
                if len(new) < len(lines):
                    heading = heading.removesuffix(":") + (
                        " as above, and:" if new else " as above."
                    )
                detail = "\n".join([heading, *new])
            if detail:
                yield f"call {number}: {call.outcome}: {detail}"


class LedgerError(RunFailed):
    """The run left the tape: a miss, a drift, a refusal or an unused turn."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.ledger = ledger

    def __str__(self) -> str:
        return self.ledger.report()


def _shortened(lines: Iterable[str], total: int) -> list[str]:
    more = [f"...and {total - _MAX_LISTED:,} more."] if total > _MAX_LISTED else []
    return [*islice(lines, _MAX_LISTED), *more]
