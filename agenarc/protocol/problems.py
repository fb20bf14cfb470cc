"""The errors and warnings that checking a bundle finds."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from agenarc._base.documents import format_mistake, mistakes_in
from agenarc.errors import AgenArcError, FileError, did_you_mean

# Looking for a near name reads every name, so doing it for each of many problems is quadratic.
_MOST_SUGGESTIONS = 50


class Problem(NamedTuple):
    """An error, which stops a run, or a warning. `edge` is a position in the file's list."""

    severity: Literal["error", "warning"]
    file: str
    message: str
    node: str | None = None
    edge: int | None = None

    @classmethod
    def of(cls, error: FileError) -> "Problem":
        return cls("error", error.where, error.problem)

    @property
    def text(self) -> str:
        node = "" if self.node is None else f"node '{self.node}': "
        edge = "" if self.edge is None else f"edges[{self.edge}]: "
        return f"{self.file}: {edge or node}{self.message}"

    def __str__(self) -> str:
        return f"{self.severity}: {self.text}"


def errors_in(problems: list[Problem]) -> list[str]:
    return [problem.text for problem in problems if problem.severity == "error"]


class ProblemLog(NamedTuple):
    """Adds the problems of one file to a list that a whole bundle shares."""

    file: str
    problems: list[Problem]

    def error(self, message: str, node: str | None = None, edge: int | None = None) -> None:
        self.problems.append(Problem("error", self.file, message, node, edge))

    def warn(self, message: str, node: str | None = None, edge: int | None = None) -> None:
        self.problems.append(Problem("warning", self.file, message, node, edge))

    def add_invalid(
        self, error: ValidationError, data: Any, model: type[BaseModel], **place: Any
    ) -> None:
        """Adds an error for each way in which `data` does not fit `model`."""
        for mistake in mistakes_in(error, data, model):
            self.error(format_mistake(mistake), **place)

    def warn_of_keys(self, keys: Iterable[str], model: type[BaseModel], **place: Any) -> None:
        """Warns of each key that `model` does not have."""
        known = keys_of(model)
        for key in keys:
            if key not in known:
                alike = [k for k in known if abs(len(k) - len(key)) <= 2 or key in k or k in key]
                self.warn(f"the unknown key '{key}' is ignored.{self.suggest(key, alike)}", **place)

    def suggest(self, word: str, choices: Iterable[str]) -> str:
        return did_you_mean(word, choices) if len(self.problems) < _MOST_SUGGESTIONS else ""


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


class InvalidBundle(AgenArcError):
    """A bundle cannot run. `problems` has its warnings as well as its errors."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        errors = errors_in(self.problems)
        if len(errors) == 1:
            return errors[0]
        return "\n  ".join([f"the bundle has {len(errors)} errors:", *errors])
