"""Starts and stops the event plugins that a flow names, and restarts those that die."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from agenarc.config import Config
from agenarc.engine import Plan, Step, environment_value
from agenarc.plugins.errors import PluginError
from agenarc.plugins.event_plugin import EventCallback
from agenarc.plugins.host import PluginHost
from agenarc.plugins.in_process import HOOK_SECONDS, PythonPlugin
from agenarc.plugins.node import own_config

OnEvent = Callable[[str, dict[str, Any]], Awaitable[None]]
"""Gets the id of the source's node and the event, always on the loop that started the sources."""

# A `start` that takes longer is taken to be the plugin's main loop, and left to run.
_START_SECONDS = 2
# The pause before a restart doubles each time, unless the source has outlived the longest pause.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


class _Wanted(NamedTuple):
    """What a source is made from. It is left running for as long as all of this stays the same."""

    owner: PythonPlugin
    made_from: type
    settings: dict[str, Any]


@dataclass
class _Running:
    wanted: _Wanted
    instance: Any
    starting: "asyncio.Task[None]"
    pause: float
    """How long it lies dead before it is started again."""
    began: float = field(default_factory=time.monotonic)
    is_alive: bool = True
    is_stopped: bool = False


class SourceHealth(NamedTuple):
    is_alive: bool
    restarts: int


class EventSources(AbstractAsyncContextManager["EventSources"]):
    """The running sources of a flow's events. Leaving its `async with` block stops them all."""

    def __init__(self, host: PluginHost, config: Config, on_event: OnEvent) -> None:
        self._host = host
        self._config = config
        self._on_event = on_event
        self._running: dict[str, _Running] = {}
        self._revivals: dict[str, asyncio.Task[None]] = {}
        self._restarts = Counter[str]()
        self._unhook: Callable[[], None] | None = None

    async def __aexit__(self, *exc_info: object) -> None:
        await self.stop()

    @property
    def running(self) -> dict[str, Any]:
        """Each source's instance, by the id of its node."""
        return {node: source.instance for node, source in self._running.items()}

    @property
    def health(self) -> dict[str, SourceHealth]:
        """Whether each source is alive, and how often it has been started again."""
        sources = self._running.items()
        return {node: SourceHealth(each.is_alive, self._restarts[node]) for node, each in sources}

    async def start(self, plan: Plan) -> None:
        """Makes the plan's sources the running ones. On a PluginError, those from before run on."""
        await self._host.load(plan, sources=True, trial=partial(self.follow, plan))

    async def stop(self) -> None:
        await self._become({})
        if self._unhook:
            self._unhook()
            self._unhook = None

    async def follow(self, plan: Plan) -> None:
        """Does the work of `start`, for a plan whose plugins the host has loaded already."""
        wanted = self._wanted(plan)
        before = {node: source.wanted for node, source in self._running.items()}
        try:
            await self._become(wanted)
        except PluginError:
            try:
                await self._become(before)
            except PluginError as error:
                self._host.warn(error.message)
            raise

    def _wanted(self, plan: Plan) -> dict[str, _Wanted]:
        found: dict[str, _Wanted] = {}
        for step, owner, made_from in self._source_nodes(plan):
            wanted = _Wanted(owner, made_from, self._settings(plan, step))
            if wanted not in found.values():
                found[step.id] = wanted
        return found

    def _source_nodes(self, plan: Plan) -> list[tuple[Step, PythonPlugin, type]]:
        sources: list[tuple[Step, PythonPlugin, type]] = []
        unfed: list[tuple[Step, PythonPlugin]] = []
        for step in plan.steps:
            owner = step.traits.plugin and self._host.loaded(step.traits.plugin)
            if not isinstance(owner, PythonPlugin):
                continue
            if not step.config.get("function"):
                if (made_from := owner.source_class()) is None:
                    raise owner.error("it has no class with a start method, so it gives no events.")
                sources.append((step, owner, made_from))
            elif not any(link.source_port for link in plan.graph.incoming[step.number]):
                unfed.append((step, owner))
        # Published flows also name an event plugin in a node that nothing feeds.
        marked = {made_from for _, _, made_from in sources}
        for step, owner in unfed:
            if (named := owner.only_a_source(step.config["function"])) and named not in marked:
                sources.append((step, owner, named))
        for step, owner in unfed:
            is_idle = owner.plugin.manifest.type == "event" and all(s[1] != owner for s in sources)
            if is_idle and (made_from := owner.source_class()):
                sources.append((step, owner, made_from))
        return sources

    def _settings(self, plan: Plan, step: Step) -> dict[str, Any]:
        lookup = partial(environment_value, plan)
        filled = {key: value.expand(lookup) for key, value in step.templated.items()}
        name, sections = step.traits.plugin.name, self._config.get("plugins", {})
        users = (sections.get(name) or {}) if isinstance(sections, dict) else None
        if not isinstance(users, dict):
            raise PluginError(name, f"plugins.{name} in config.yaml should be `key: value` lines.")
        return own_config(step.config | filled) | users

    async def _become(self, wanted: dict[str, _Wanted]) -> None:
        for node in reversed(list(self._running)):
            if self._running[node].wanted != wanted.get(node):
                if revival := self._revivals.pop(node, None):
                    revival.cancel()
                    await asyncio.wait([revival])
                await _wind_up(self._running.pop(node))
        for node, source in wanted.items():
            if node not in self._running:
                try:
                    await self._start(node, source, _FIRST_PAUSE)
                except PluginError:
                    self._running.pop(node, None)
                    raise

    async def _start(self, node: str, wanted: _Wanted, pause: float) -> None:
        self._unhook = self._unhook or self._hook_threads()
        owner = wanted.owner
        instance = owner.instance(wanted.made_from)
        await owner.call(instance, "configure", deepcopy(wanted.settings), seconds=HOOK_SECONDS)
        starting = asyncio.create_task(owner.call(instance, "start", self._callback(node)))
        source = self._running[node] = _Running(wanted, instance, starting, pause)
        await asyncio.wait([starting], timeout=_START_SECONDS)
        if starting.done() and (error := starting.exception()):
            source.is_alive, source.is_stopped = False, True
            raise error
        # Of a task that fails while something holds it, asyncio says nothing.
        for task in (starting, *_held(instance, asyncio.Task)):
            task.add_done_callback(partial(self._task_ended, node, source))

    def _task_ended(self, node: str, source: _Running, task: "asyncio.Task[Any]") -> None:
        if not task.cancelled() and (error := task.exception()):
            problem = source.wanted.owner.ending_of(source.instance, "task", error)
            self._died(node, source, str(error) if task is source.starting else problem)

    def _hook_threads(self) -> Callable[[], None]:
        """Hears of each thread that raises, until the function that it returns is called."""
        loop, usual = asyncio.get_running_loop(), threading.excepthook

        def hook(ending: threading.ExceptHookArgs) -> None:
            usual(ending)
            with suppress(RuntimeError):  # The loop is closed.
                loop.call_soon_threadsafe(self._thread_ended, ending.thread, ending.exc_value)

        def unhook() -> None:
            if threading.excepthook is hook:
                threading.excepthook = usual

        threading.excepthook = hook
        return unhook

    def _thread_ended(self, thread: threading.Thread | None, error: BaseException | None) -> None:
        for node, source in self._running.items():
            if error and thread in _held(source.instance, threading.Thread):
                self._died(
                    node, source, source.wanted.owner.ending_of(source.instance, "thread", error)
                )

    def _died(self, node: str, source: _Running, problem: str) -> None:
        if source.is_stopped or not source.is_alive:
            self._host.warn(problem)
            return
        source.is_alive = False
        has_lasted = time.monotonic() - source.began > _LONGEST_PAUSE
        pause = _FIRST_PAUSE if has_lasted else source.pause
        self._host.warn(f"{problem} It is started again in {pause:g} s.")
        if earlier := self._revivals.get(node):
            earlier.cancel()
        self._revivals[node] = asyncio.create_task(self._revive(node, source, pause))

    async def _revive(self, node: str, dead: _Running, pause: float) -> None:
        await _wind_up(dead)
        while True:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            self._restarts[node] += 1
            try:
                return await self._start(node, dead.wanted, pause)
            except PluginError as error:
                self._host.warn(f"{error.message} It is started again in {pause:g} s.")

    def _callback(self, node: str) -> EventCallback:
        loop = asyncio.get_running_loop()

        async def deliver(event: Any) -> None:
            try:
                await self._on_event(node, event if isinstance(event, dict) else {"payload": event})
            except Exception as error:
                # A thread that never looks at its future would not notice.
                self._host.warn(f"an event from '{node}' was refused: {error}")
                raise

        async def callback(event: dict[str, Any]) -> None:
            if asyncio.get_running_loop() is loop:
                await deliver(event)
            else:
                await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(deliver(event), loop))

        return callback


async def _wind_up(source: _Running) -> None:
    was_stopped, source.is_stopped = source.is_stopped, True
    try:
        if not was_stopped:
            await source.wanted.owner.wind_up(source.instance, "stop")
    finally:
        source.starting.cancel()
    await asyncio.wait([source.starting], timeout=_START_SECONDS)


def _held(instance: Any, kind: type) -> Iterator[Any]:
    """Finds the objects of a kind in an instance's attributes, and in collections there."""
    for held in list(getattr(instance, "__dict__", {}).values()):
        members = held.values() if isinstance(held, dict) else held
        for each in list(members) if isinstance(held, list | tuple | set | dict) else [held]:
            if isinstance(each, kind):
                yield each
