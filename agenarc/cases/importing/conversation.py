"""A conversation in one form, whichever kind of file held it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agenarc.tape import Message, Prompt, Reply

Fault = int | Literal["timeout", "disconnect"]


@dataclass(eq=False)
class PastCall:
    """One call of a model. Its prompt may hold only the latest part of the history."""

    prompt: Prompt
    reply: Reply | None = None
    fault: Fault | None = None
    seconds: float | None = None
    follows: "PastCall | None" = field(default=None, repr=False)
    """The call whose reply its history goes on from."""
    is_delegated: bool = False
    """A sub-agent made it, while a tool of the main agent ran."""
    is_concurrent: bool = False
    """It may come before or after its neighbours."""
    is_retried: bool = False


@dataclass
class Round:
    """A message of the user, and the model calls that it led to."""

    text: str | None
    """None if the file does not hold it."""
    calls: list[PastCall] = field(default_factory=list)
    has_failed: bool = False
    """The agent ended with an error."""


@dataclass
class PastConversation:
    """What a user and an agent said and did, from the first message to the last."""

    place: str
    """Where it stands in the file, such as `record 3`."""
    id: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    """The record that holds it, or its spans' attributes."""
    rounds: list[Round] = field(default_factory=list)
    parting: str = ""
    """A last message of the user, which nobody answered."""
    lacks: dict[str, None] = field(default_factory=dict)
    """What the file does not hold of it, each said once."""
    cut: set[str] = field(default_factory=set)
    """Texts of which the file holds only a part."""
    why_left_out: str = ""

    @property
    def calls(self) -> list[PastCall]:
        return [call for one in self.rounds for call in one.calls]

    def lack(self, *what: str) -> None:
        self.lacks |= dict.fromkeys(what)


def stretches(messages: Sequence[Message]) -> Iterator[tuple[Sequence[Message], Message | None]]:
    """Pairs each message of the assistant with those since its last one. None pairs the rest."""
    start = 0
    for index, message in enumerate(messages):
        if message.role == "assistant":
            yield messages[start:index], message
            start = index + 1
    yield messages[start:], None


def said_by_user(messages: Sequence[Message]) -> str | None:
    """Joins the user's messages, but for those in which a framework brings a tool's result."""
    texts = [m.text for m in messages if m.role == "user" and not m.observations]
    return "\n".join(texts) if texts else None
