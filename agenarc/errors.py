"""The base errors. Each package derives its own from these.

AgenArcError        could not run: exit code 2
├── FileError       a file is missing or malformed
├── Halt            a flow's run was stopped, and can be resumed
│   └── MissingExtra    an optional requirement is not installed
└── RunFailed       ran and failed: exit code 1
"""

from collections.abc import Iterable
from os import PathLike

__all__ = ["AgenArcError", "FileError", "Halt", "MissingExtra", "RunFailed", "describe_error"]

EXIT_PASSED = 0
EXIT_FAILED = 1
EXIT_COULD_NOT_RUN = 2


class AgenArcError(Exception):
    """Anything that AgenArc reports. The message names the cause and what to do next."""

    exit_code = EXIT_COULD_NOT_RUN


class FileError(AgenArcError):
    """A file cannot be used. `line` is the place of its first problem, where that is known."""

    def __init__(self, path: str | PathLike[str], problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path = path
        self.problem = problem
        self.line = line

    @property
    def where(self) -> str:
        """The file and the line, as in `flow.json:3`."""
        return f"{self.path}:{self.line}" if self.line else str(self.path)

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}"


class RunFailed(AgenArcError):
    """The thing under test ran, and the result is wrong."""

    exit_code = EXIT_FAILED


class Halt(AgenArcError):
    """Stops a flow's run where it is. No error handling applies, and the run can be resumed."""


class MissingExtra(Halt):
    """A feature needs a package that only one of the distribution's extras installs."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Gives a sentence to append to a message, or nothing if no choice is near `word`."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), by_lower := {c.lower(): c for c in choices}, n=1)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""


def describe_error(error: BaseException) -> str:
    """Gives an exception's type and message, as a report shows them."""
    while isinstance(error, BaseExceptionGroup):  # Its own message says only that a task failed.
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}"
