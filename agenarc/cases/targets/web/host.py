"""Keeps an ASGI app running on an event loop, in the process that calls it.

The loop runs only while a method does. All that the methods take and give can be pickled.
"""

import asyncio
import inspect
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from agenarc._base.rest.tasks import (
    frames_of,
    leftover_of,
    noting_task,
    sleeps_for,
    waits_for_others,
)
from agenarc._base.rest.watch import Leftover, Outlook, Stake, Watch
from agenarc._base.values import as_data
from agenarc.cases.targets import Scene, StillWorking, TargetBroke, stop_on
from agenarc.cases.targets.web.calls import (
    AppFailure,
    AppRequest,
    AppResponse,
    OpenRequest,
    place_of_error,
)
from agenarc.cases.targets.web.lifespan import Lifespan
from agenarc.errors import AgenArcError, RunFailed, describe_error

T = TypeVar("T")
LookAround = Callable[[asyncio.AbstractEventLoop, Collection[threading.Thread]], list[Leftover]]

_SECONDS_TO_CANCEL = 0.5
_SECONDS_TO_NOTICE = 0.05
_ENDLESS = (Outlook.PATROLS, Outlook.BEATS, Outlook.WILL_BEAT, Outlook.IDLES)
_serving: ContextVar[OpenRequest | None] = ContextVar("agenarc_serving", default=None)


class AppHost:
    """One life of the named app. `look_around` finds its threads, tasks and children."""

    def __init__(self, name: str, scene: Scene, look_around: LookAround) -> None:
        self._name, self._scene, self._look_around = name, scene, look_around
        self._watch = Watch(self._leftovers, self.let_run)
        self._calls: list[OpenRequest] = []
        self._deserted: list[OpenRequest] = []
        self._failed_tasks: list[asyncio.Task[Any]] = []
        self._lifespan: Lifespan | None = None
        self._undo = ExitStack()

    def load(self) -> None:
        """Imports the app, or its factory."""
        self._app = self._scene.function(self._name)
        self._factorys_arguments = _arguments_for(self._app, self._name, self._scene.work)

    def start(self) -> None:
        """Makes the app, and runs its start-up. Call `stop` afterwards, whatever this raises."""
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(self._noting_task)
        self._undo.callback(self._loop.close)
        self._undo.callback(asyncio.set_event_loop, None)
        asyncio.set_event_loop(self._loop)
        self._undo.callback(logging.setLogRecordFactory, usual := logging.getLogRecordFactory())
        logging.setLogRecordFactory(lambda *given, **named: _noted(usual(*given, **named)))
        self._residents = set(threading.enumerate())
        starting = self._run_for(self._start(), self._scene.seconds_left())
        if not starting.done():
            raise StillWorking(f"The start-up of {self._name} had not ended by the deadline.")
        if crash := starting.result():
            problem = f"The start-up of {self._name} failed: {crash.error}"
            raise TargetBroke("an app that starts", problem, crash.trace)

    async def _start(self) -> AppFailure | None:
        if self._factorys_arguments is not None:
            try:
                self._app = await _awaited(self._app(*self._factorys_arguments))
            except (Exception, SystemExit) as error:
                return AppFailure.of("factory", error)
            if not callable(self._app) or _arguments_for(self._app, self._name, Path()) is not None:
                kind = type(self._app).__name__
                raise AgenArcError(f"{self._name} returned a {kind}, and not an ASGI app.")
        self._scene.runs_here(partial(stop_on, self._loop, self._lose_client))
        self._lifespan = Lifespan(self._app)
        return await self._lifespan.start()

    def begin(self, asked: AppRequest) -> None:
        """Makes a request, on which the app starts once the loop runs."""
        assert self._lifespan
        self._calls.append(call := OpenRequest(asked))
        self._latest = call
        (context := copy_context()).run(_serving.set, call)
        context.run(self._loop.create_task, call.run(self._app, self._lifespan.state))

    def answer(self, seconds: float) -> AppResponse | None:
        """Gives the latest request's response as soon as it has ended, or None if it has not."""
        call = self._latest
        if not self._run_for(call.is_answered.wait(), seconds).done():
            return None
        if call.answer.status >= 500:  # its exception comes after it
            self._run_for(call.tasks[0], _SECONDS_TO_CANCEL)
        return call.answer

    def hang_up(self) -> AppResponse:
        """Disconnects the latest request's client, and gives what had come by then."""
        self._latest.answer.is_given_up = not self._latest.is_answered.is_set()
        self._latest.disconnect()
        return self._latest.answer

    def crashes(self) -> list[AppFailure]:
        """Gives what has gone wrong in any request since it was last asked."""
        ended = [call for call in self._calls if call.tasks[0].done()]
        self._calls = [call for call in self._calls if call not in ended]
        return [call.crash for call in ended if call.crash]

    def wait(self, seconds: float, stake: Stake = Stake.REPLY) -> list[Leftover]:
        """Waits as `Watch.wait` does."""
        # A request whose client has left mostly ends at once, and a look at it would take longer.
        deserted, self._deserted = [call.tasks[0] for call in self._deserted], []
        if deserted:
            self.awaited(asyncio.wait(deserted, timeout=_SECONDS_TO_NOTICE))
        return [Leftover(one.name, one.outlook) for one in self._watch.wait(seconds, stake)]

    def let_run(self, seconds: float) -> None:
        self.awaited(asyncio.sleep(seconds))

    def awaited(self, work: Awaitable[T]) -> T:
        return self._loop.run_until_complete(work)

    def read(self, function: str) -> Any:
        """Gives, as JSON data, what a function of the user's returns. It may take the app."""
        found = self._scene.function(function)

        async def call() -> Any:
            return as_data(await _awaited(found(*[self._app] * (_required_of(found) == 1))))

        try:
            return self.awaited(call())
        except Exception as error:
            raise RunFailed(f"{function} raised {describe_error(error)}") from error

    def variable(self, name: str) -> str | None:
        return os.environ.get(name)

    def stop(self) -> None:
        """Cuts off the open requests and shuts the app down. Raises if that goes wrong."""
        with self._undo:
            for call in self._calls:
                call.disconnect()
            self._cancel({call.tasks[0] for call in self._calls})
            crash = self._shut_down(self._lifespan) if self._lifespan else None
            self._cancel(asyncio.all_tasks(self._loop))
            self._run_for(self._loop.shutdown_asyncgens(), _SECONDS_TO_CANCEL)
        if crash:
            problem = f"The shutdown of {self._name} failed: {crash.error}"
            raise TargetBroke("an app that shuts down", problem, crash.trace)

    def unheard_errors(self) -> list[str]:
        """Describes the exceptions of the user's tasks that nothing has awaited."""
        errors = (task.exception() for task in self._failed_tasks if _is_unheard(task))
        return [
            f"A task of the app raised {describe_error(error)}{place}, and nothing awaited it."
            for error in errors
            if error and (place := place_of_error(error))
        ]

    def _lose_client(self) -> bool:
        self._deserted = [call for call in self._calls if not call.is_answered.is_set()]
        for call in self._deserted:
            call.disconnect()
        return bool(self._deserted)

    def _shut_down(self, lifespan: Lifespan) -> AppFailure | None:
        seconds = max(self._scene.seconds_left(), _SECONDS_TO_CANCEL)
        if (stopping := self._run_for(lifespan.stop(), seconds)).done():
            return stopping.result()
        return AppFailure("shutdown", "it had not ended by the deadline.")

    def _noting_task(self, loop: Any, coroutine: Any, **options: Any) -> "asyncio.Task[Any]":
        task = noting_task(loop, coroutine, depth=2, **options)
        task.add_done_callback(self._note_end)
        if call := _serving.get():
            call.tasks.append(task)
        return task

    def _note_end(self, task: "asyncio.Task[Any]") -> None:
        if _is_unheard(task):
            self._failed_tasks.append(task)

    def _cancel(self, tasks: "set[asyncio.Task[Any]]") -> None:
        for task in tasks:
            task.cancel()
        if tasks:
            self._run_for(asyncio.wait(tasks), _SECONDS_TO_CANCEL)

    def _run_for(self, work: Awaitable[T], seconds: float) -> "asyncio.Future[T]":
        future = asyncio.ensure_future(work, loop=self._loop)
        self.awaited(asyncio.wait([future], timeout=max(seconds, 0.25)))
        return future

    def _leftovers(self) -> list[Leftover]:
        around = self._look_around(self._loop, self._residents)
        found = [one for one in around if not (self._lifespan and one.key is self._lifespan.task)]
        horizon = self._scene.horizon
        for call in self._calls:
            if _is_at_work(call, horizon) or (call.close_dropped_stream() and self._has_work()):
                found.append(Leftover(f"the work of {call.asked}", Outlook.WORKS, call))
        return found

    def _has_work(self) -> bool:
        """Whether the loop has anything but the app's lifespan, or may have."""
        tasks = asyncio.all_tasks(self._loop) - {self._lifespan and self._lifespan.task}
        return bool(tasks or getattr(self._loop, "_ready", True))


def _is_at_work(call: OpenRequest, horizon: float) -> bool:
    own, *started = call.tasks
    if own.done() or _rests(own, horizon):
        return False
    # Under a middleware the route runs in a task group, whose end is all that is left to wait for.
    awaits_group = any(frame.f_code.co_name == "__aexit__" for frame in frames_of(own))
    return not (awaits_group and any(_rests(task, horizon) for task in started))


def _rests(task: "asyncio.Task[Any]", horizon: float) -> bool:
    """Whether a request's task is one that will never end, and so cannot be waited out."""
    if task.done():
        return False
    left = leftover_of(task, horizon)
    is_endless = left is not None and left.outlook in _ENDLESS
    return is_endless or waits_for_others(task) or sleeps_for(task) >= horizon


def _is_unheard(task: "asyncio.Task[Any]") -> bool:
    """Whether it has raised, and nothing has taken its exception."""
    return bool(getattr(task, "_log_traceback", False))


def _noted(record: logging.LogRecord) -> logging.LogRecord:
    if record.exc_info and (call := _serving.get()):
        call.logged = record.exc_info[1]
    return record


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


def _required_of(function: Any) -> int | None:
    """Counts the arguments that a function must be given, or gives None if it takes any number."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    if any(one.kind is one.VAR_POSITIONAL for one in parameters):
        return _required_of(function.__wrapped__) if hasattr(function, "__wrapped__") else None
    return sum(one.default is one.empty and one.kind is not one.VAR_KEYWORD for one in parameters)


def _arguments_for(found: Any, name: str, work: Path) -> list[Path] | None:
    """Gives what to call a factory with, or None if this is the app itself."""
    if (required := _required_of(found)) == 2:
        advice = "Wrap it in asgiref.wsgi.WsgiToAsgi, and name that."
        raise AgenArcError(f"{name} takes two arguments, as a WSGI app does. {advice}")
    return [work] * required if required is not None and required < 2 else None
