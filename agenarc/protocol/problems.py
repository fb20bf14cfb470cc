"""What validation finds."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from agenarc.errors import AgenArcError, did_you_mean

# Looking for a near name reads every name, so doing it for each of many problems is quadratic.
_MOST_SUGGESTIONS = 50


class Problem(NamedTuple):
    """An error stops a run and a warning does not. `edge` is a position in the file's list."""

    severity: Literal["error", "warning"]
    file: str
    message: str
    node: str | None = None
    edge: int | None = None

    @property
    def text(self) -> str:
        node = "" if self.node is None else f"node '{self.node}': "
        edge = "" if self.edge is None else f"edges[{self.edge}]: "
        return f"{self.file}: {edge or node}{self.message}"

    def __str__(self) -> str:
        return f"{self.severity}: {self.text}"


class ProblemLog:
    """Adds the problems of one file to a list that a whole bundle shares."""

    def __init__(self, file: str, problems: list[Problem]) -> None:
        self.file = file
        self.problems = problems

    def error(self, message: str, node: str | None = None, edge: int | None = None) -> None:
        self.problems.append(Problem("error", self.file, message, node, edge))

    def warn(self, message: str, node: str | None = None, edge: int | None = None) -> None:
        self.problems.append(Problem("warning", self.file, message, node, edge))

    def suggest(self, word: str, choices: Iterable[str]) -> str:
        return did_you_mean(word, choices) if len(self.problems) < _MOST_SUGGESTIONS else ""


class InvalidBundle(AgenArcError):
    """A bundle cannot run. `problems` has its warnings as well as its errors."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        errors = [problem.text for problem in self.problems if problem.severity == "error"]
        if len(errors) == 1:
            return errors[0]
        return "\n  ".join([f"the bundle has {len(errors)} errors:", *errors])
