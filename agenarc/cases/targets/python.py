"""A Python function as a target."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from typing import Any

from agenarc._base.rest.tasks import noting_task
from agenarc._base.rest.watch import Leftover
from agenarc._base.values import as_data
from agenarc.cases.project import project_python
from agenarc.cases.targets import Action, StepResult, Target
from agenarc.errors import AgenArcError, RunFailed, describe_error


class PythonTarget(Target):
    """A Python function."""

    offers = Target.offers | {"state"}
    imports_agent = True

    python: str
    """MODULE:FUNCTION, sync or async. The function may be dotted."""
    state: str | None = None
    """MODULE:FUNCTION that gives the agent's state."""

    @property
    def module(self) -> str:
        return self.python.rpartition(":")[0]

    def why_not(self, name: str, action: str | None) -> str | None:
        if name == "state" and not self.state:
            return "name the function that gives it, as the target's `state`."
        return super().why_not(name, action)

    def load(self) -> None:
        if (python := project_python(self.scene.folder)) and (problem := python.why_no_worker()):
            raise AgenArcError(problem)
        self._function = self.scene.function(self.python)

    @contextmanager
    def running(self) -> Iterator[None]:
        # One loop for all steps, since a client that a step opened may serve the next.
        with asyncio.Runner() as self._runner:
            self._runner.get_loop().set_task_factory(noting_task)
            self._residents = set(threading.enumerate())
            yield

    def perform(self, action: Action) -> StepResult:
        try:
            result = self.answer(self._settled(self._function(action.value)))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return StepResult(error=describe_error(error), trace=traceback.format_exc())
        self.settle()
        return result

    def _leftovers(self) -> list[Leftover]:
        return self._left_in_process(self._runner.get_loop(), self._residents)

    def _let_run(self, seconds: float) -> None:
        self._runner.run(asyncio.sleep(seconds))  # the agent's own tasks run meanwhile

    def read(self, evidence: str) -> Any:
        function = self.scene.function(str(self.state))
        try:
            return as_data(self._settled(function()))
        except Exception as error:
            raise RunFailed(f"{self.state} raised {describe_error(error)}") from error

    def _settled(self, result: Any) -> Any:
        """Awaits the result, and joins the pieces of a stream."""
        if inspect.isawaitable(result):
            result = self._runner.run(asyncio.wait_for(result, None))  # `run` needs a coroutine
        if inspect.isasyncgen(result):
            pieces = self._runner.run(_gathered(result))
        elif inspect.isgenerator(result):
            pieces = list(result)
        else:
            return result
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


async def _gathered(pieces: AsyncIterable[Any]) -> list[Any]:
    return [piece async for piece in pieces]
