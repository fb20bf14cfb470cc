"""What the user and the agent have said to each other in a case."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agenarc.cases.targets import StepResult

Speaker = Literal["user", "agent"]


@dataclass
class Dialogue:
    """The messages of the steps, and the agent's replies, in their order."""

    said: list[tuple[Speaker, Any]] = field(default_factory=list)

    def of(self, speaker: Speaker) -> list[Any]:
        """Lists what one of the two has said."""
        return [words for who, words in self.said if who == speaker]


@dataclass(frozen=True)
class JoinedResult(StepResult):
    """What a step of several turns gave. Its `reply` is the text of all its `replies`."""

    replies: tuple[Any, ...] = ()
