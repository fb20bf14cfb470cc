"""A model call in one form, whichever provider's protocol carried it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

from agenarc.tape.dialects.observations import Observation, observations_in

Role = Literal["system", "user", "assistant", "tool"]
Finish = Literal["stop", "tool_calls", "length", "content_filter"]


@dataclass(frozen=True)
class ToolCall:
    """A tool that the model calls."""

    id: str
    """Empty if the protocol gives none."""
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""

    @property
    def args(self) -> Any:
        """The parsed arguments, or their text if they are not JSON."""
        try:
            return json.loads(self.arguments or "{}")
        except (ValueError, RecursionError):
            return self.arguments


@dataclass(frozen=True)
class HostedCall(ToolCall):
    """A tool that the provider ran itself, such as a web search or a hosted MCP server's."""

    result: str | None = None
    """None if the reply does not show it."""
    is_error: bool = False


@dataclass(frozen=True)
class Message:
    """One entry of a history. Each tool result is a message of its own."""

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """For a tool result, the call that it answers."""
    is_error: bool = False
    place: str = field(default="", compare=False)
    """Where it stands in the request, such as `messages[2]`."""
    raw: Any = field(default=None, compare=False, repr=False)
    """The JSON that it was read from."""
    name: str = ""
    """For a tool result, the tool's name, where the protocol gives it."""

    @property
    def observations(self) -> list[Observation]:
        """The tool results that a user message holds as text."""
        return observations_in(self.text) if self.role == "user" else []

    @cached_property
    def word_count(self) -> int:
        """The words in its text."""
        return len(self.text.split())

    def answers(self, call: ToolCall) -> bool:
        """Whether this result can be the call's: by id, or by name where an id is lacking."""
        if self.call_id and call.id:
            return self.call_id == call.id
        return self.name == call.name if self.name else not (self.call_id or call.id)


@dataclass(frozen=True)
class Prompt:
    """What a model is asked."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[str, ...] = ()
    stream: bool = False
    continues_remotely: bool = False
    """The provider holds the earlier history, as with `previous_response_id`."""

    @property
    def system(self) -> str:
        """The text of all system messages."""
        return "\n".join(m.text for m in self.messages if m.role == "system")

    @property
    def user(self) -> str:
        """The latest run of user messages. Frameworks add their own after the person's."""
        run: list[str] = []
        for message in reversed(self.messages):
            if message.role == "user":
                run.append(message.text)
            elif run and message.role != "system":
                break
        return "\n".join(reversed(run))

    @property
    def tool_results(self) -> tuple[Message, ...]:
        """The results since the last assistant message."""
        latest = takewhile(lambda message: message.role != "assistant", reversed(self.messages))
        return tuple(message for message in latest if message.role == "tool")[::-1]


@dataclass(frozen=True)
class Usage:
    """The tokens that a call read and wrote. If both are 0, the provider did not say."""

    input: int = 0
    """All that it read, from a cache or not."""
    output: int = 0
    """All that it wrote, its reasoning too."""
    cached: int = 0
    """The part of `input` that was read from a cache."""
    cache_written: int = 0
    """The part of `input` that was written to a cache."""
    reasoning: int = 0
    """The part of `output` that was reasoning."""

    @property
    def total(self) -> int | None:
        """The tokens read and written, or None if they are unknown."""
        return self.input + self.output or None


@dataclass(frozen=True)
class ErrorReport:
    """An error as a provider states it, in place of a reply or in the middle of a stream."""

    status: int
    message: str
    code: str | None = None
    """The provider's own name for it, such as `context_length_exceeded`."""


class Absence(str):
    """Among a reply's `unread` parts, says that the body lacks what would make it a reply."""

    __slots__ = ()


@dataclass(frozen=True)
class Reply:
    """What a model answers. Its text is in `chunks`, as it was or will be streamed."""

    chunks: tuple[str, ...] = ()
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    """The calls that the client is to run."""
    usage: Usage = field(default_factory=Usage)
    finish: Finish | None = None
    """None if the reply broke off."""
    id: str = ""
    signature: str = ""
    """The provider's seal on the thinking, which a client has to send back."""
    hosted: tuple[HostedCall, ...] = ()
    refusal: str = ""
    """Why the model declines. A protocol that has no field for it sends it as text."""
    alternatives: tuple["Reply", ...] = ()
    """The choices after the first, if several were asked for. `usage` covers them all."""
    unread: tuple[str, ...] = ()
    """Names each part that the dialect does not understand. Checks then say "cannot check"."""

    @property
    def text(self) -> str:
        return "".join(self.chunks)


def role_of(item: dict[str, Any]) -> Role:
    role = item.get("role")
    if role in ("system", "developer"):
        return "system"
    return "assistant" if role == "assistant" else "user"
