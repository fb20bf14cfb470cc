"""A Python function."""

import asyncio
import inspect
import traceback
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from typing import Any

from agenarc._base.user_modules import CannotImport, own_function
from agenarc._base.values import as_data
from agenarc.cases.file.schema import CaseStep
from agenarc.cases.targets.base import Driver, Seen
from agenarc.errors import RunFailed, describe_error


class PythonDriver(Driver):
    def load(self) -> None:
        self._function = own_function(str(self.target.python), self.job.case.folder)

    @contextmanager
    def running(self) -> Iterator[None]:
        # One loop for all steps, since a client that a step opened may serve the next.
        with asyncio.Runner() as self._runner:
            yield

    def perform(self, step: CaseStep, given: Any) -> Seen:
        try:
            return self.answered(self._settled(self._function(given)))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return Seen(error=describe_error(error), trace=traceback.format_exc())

    def read(self, key: str) -> Any:
        try:
            return as_data(
                self._settled(own_function(str(self.target.state), self.job.case.folder)())
            )
        except CannotImport:
            raise
        except Exception as error:
            raise RunFailed(f"{self.target.state} raised {describe_error(error)}") from error

    def _settled(self, result: Any) -> Any:
        """Awaits it, and joins the pieces of a stream."""
        if inspect.isawaitable(result):
            result = self._runner.run(_awaited(result))
        if inspect.isasyncgen(result):
            pieces = self._runner.run(_gathered(result))
        elif inspect.isgenerator(result):
            pieces = list(result)
        else:
            return result
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


async def _awaited(awaitable: Any) -> Any:
    return await awaitable


async def _gathered(pieces: AsyncIterable[Any]) -> list[Any]:
    return [piece async for piece in pieces]
