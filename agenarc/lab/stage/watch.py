"""Notes which of the learner's lines raise in a service's process, where no check can look."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

from agenarc.lab.slips import LearnersCode


@dataclass
class SlipLog:
    """A file that the services of one lab add to, and that its grader reads."""

    path: Path
    lab_folder: Path
    _taken: int = 0

    def watch(self, build: Callable[..., Any]) -> "SlipWatch":
        """Begins to watch this process."""
        watch = SlipWatch(self.path, LearnersCode.around(build, self.lab_folder))
        logging.getLogger("as").addHandler(watch)
        return watch

    def take(self) -> list[str]:
        lines = self.path.read_text().split("\n")[self._taken : -1] if self.path.exists() else []
        self._taken += len(lines)
        return list(map(json.loads, lines))


class SlipWatch(logging.Handler):
    """Sees the exceptions that an app raises, and those that AgentScope only logs."""

    def __init__(self, path: Path, code: LearnersCode) -> None:
        super().__init__(logging.WARNING)
        self._path = path
        self._code = code

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self._note(record.exc_info[1])

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._note(error)
            raise

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Watches an app, or any other function whose result is awaited."""

        @wraps(function, updated=())  # AgentScope reads a factory's signature
        async def watched(*args: Any, **options: Any) -> Any:
            with self.noting():
                return await function(*args, **options)

        return watched

    def wrap_factories(self, state: Any) -> None:
        """Watches the app's factories, whose failures AgentScope may neither store nor log."""
        for name in ("extra_agent_tools", "extra_agent_middlewares"):
            if factory := getattr(state, name, None):
                setattr(state, name, self.around(factory))

    def _note(self, error: BaseException) -> None:
        if slip := self._code.slip_behind(error):
            with self._path.open("a") as file:
                file.write(json.dumps(slip) + "\n")
