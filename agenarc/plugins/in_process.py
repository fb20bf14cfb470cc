"""Python plugins, which run in the engine's own process."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agenarc._base.documents import explain
from agenarc.engine import NodeCall, Outputs
from agenarc.errors import Halt
from agenarc.operators import ask_model
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError, no_such_operator
from agenarc.plugins.importing import PrivatePackage
from agenarc.plugins.loaded import Loaded
from agenarc.protocol.schema import Port

HOOK_SECONDS = 30


class PythonPlugin(Loaded):
    """A plugin that is imported as this is made. `warn` hears of failures outside any node."""

    is_exclusive = True

    def __init__(self, plugin: Plugin, warn: Callable[[str], None]) -> None:
        super().__init__(plugin)
        self._warn = warn
        self._package = PrivatePackage(plugin.entry)
        self._instances: dict[str, Any] = {}
        self._prepared: list[str] = []
        self._preparing = asyncio.Lock()
        try:
            with self._blamed(f"importing {plugin.manifest.entry}"):
                installed = plugin.module
                self._module = import_module(installed) if installed else self._package.load()
        except BaseException:
            self._package.unload()
            raise

    def check(self, function: str) -> None:
        found = getattr(self._module, function, None)
        if not _is_class_with(found, "execute") and not _is_class_with(found, "start"):
            raise no_such_operator(self.plugin.name, function, self._classes_with("execute"))
        if inspect.isabstract(found):
            missing = ", ".join(sorted(getattr(found, "__abstractmethods__", ())))
            raise self.error(f"{function} has yet to define {missing}.")

    def source_class(self) -> type | None:
        """Finds the first listed class that can be started, or else the first in the module."""
        package = self._module.__name__.partition(".")[0]
        listed = [getattr(self._module, name, None) for name in self.plugin.manifest.listed]
        startable = (getattr(self._module, name) for name in self._classes_with("start"))
        own = [found for found in startable if found.__module__.partition(".")[0] == package]
        return next((found for found in listed + own if _is_class_with(found, "start")), None)

    def only_a_source(self, name: str) -> type | None:
        """Finds the class of this name, if it can be started and is no operator."""
        found = getattr(self._module, name, None)
        is_source = _is_class_with(found, "start") and not _is_class_with(found, "execute")
        return found if is_source else None

    def _classes_with(self, method: str) -> list[str]:
        members = vars(self._module).items()
        return [n for n, c in members if _is_class_with(c, method) and not inspect.isabstract(c)]

    def instance(self, made_from: type) -> Any:
        with self._blamed(f"{made_from.__name__}()"):
            return made_from()

    async def start(self, functions: Collection[str]) -> None:
        for function in functions:
            if hasattr(getattr(self._module, function), "execute"):
                await self._ready(function, HOOK_SECONDS)

    async def _ready(self, function: str, seconds: float | None = None) -> Any:
        async with self._preparing:
            if function not in self._instances:
                self._instances[function] = self.instance(getattr(self._module, function))
            if function not in self._prepared:
                await self.call(self._instances[function], "prepare", seconds=seconds)
                self._prepared.append(function)
        return self._instances[function]

    async def execute(self, function: str, call: NodeCall) -> Outputs:
        self.check(function)
        if not hasattr(getattr(self._module, function), "execute"):
            return {}  # The node names a source of events by its class.
        operator = await self._ready(function)
        ports = await self.call(operator, "get_input_ports") or ()
        inputs = _copy(self.inputs(function, call, [p for p in ports if isinstance(p, Port)]))
        if await self.call(operator, "validate", inputs) is False:
            raise self.error(f"{function}.validate refused the inputs.", "ValidationError")
        call.context.ask_model = partial(ask_model, call)
        try:
            result = await self.call(operator, "execute", inputs, call.context)
        finally:
            call.context.ask_model = None
        return self.outputs(function, _copy(result))

    async def call(
        self, instance: Any, method: str, *arguments: Any, seconds: float | None = None
    ) -> Any:
        """Calls a method that may be missing, and may or may not be a coroutine."""
        if (function := getattr(instance, method, None)) is None:
            return None
        doing = f"{type(instance).__name__}.{method}"
        try:
            async with asyncio.timeout(seconds):
                with self._blamed(doing):
                    result = function(*arguments)
                    return await result if inspect.isawaitable(result) else result
        except TimeoutError:
            raise self.error(f"{doing} did not return in {seconds} s.", "timeout") from None

    async def wind_up(self, instance: Any, method: str) -> None:
        """Calls `cleanup` or `stop`, whose failure must not keep the others from their turn."""
        try:
            await self.call(instance, method, seconds=HOOK_SECONDS)
        except PluginError as error:
            self._warn(error.message)

    def ending_of(self, instance: Any, kind: str, error: BaseException) -> str:
        """Says that a task or a thread of the instance has raised."""
        problem = f"a {kind} of {type(instance).__name__} has ended: {self._explain(error)}"
        return self.error(problem).message

    async def stop(self) -> None:
        while self._prepared:
            await self.wind_up(self._instances[self._prepared.pop()], "cleanup")

    async def close(self) -> None:
        await self.stop()
        self._package.unload()

    @contextmanager
    def _blamed(self, doing: str) -> Iterator[None]:
        """Turns whatever the plugin raises, `sys.exit()` too, into a PluginError."""
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            if isinstance(error, Halt):  # as when it asks a model, and no provider is set up
                raise
            problem = f"{doing} raised {self._explain(error)}"
            raise self.error(problem, type(error).__name__) from error

    def _explain(self, error: BaseException) -> str:
        text = explain(error) if isinstance(error, ValidationError) else str(error)
        places = [
            f" ({Path(frame.filename).relative_to(self.plugin.folder)}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(self.plugin.folder)
            and self.plugin.origin != "built-in"
        ]
        return f"{type(error).__name__}{f': {text}' if text else ''}{''.join(places[-1:])}"


def _is_class_with(found: Any, method: str) -> bool:
    return isinstance(found, type) and callable(getattr(found, method, None))


def _copy(value: Any) -> Any:
    """Copies the data that nodes share, and lets a live object, such as a connection, through."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(_copy, value))
    return value
