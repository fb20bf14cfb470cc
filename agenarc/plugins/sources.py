"""Starts and stops the event plugins that a flow names."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from copy import deepcopy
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


class _Wanted(NamedTuple):
    """What a source is made from. It is left running for as long as all of this stays the same."""

    owner: PythonPlugin
    made_from: type
    settings: dict[str, Any]


class _Running(NamedTuple):
    wanted: _Wanted
    instance: Any
    starting: "asyncio.Task[None]"


class EventSources(AbstractAsyncContextManager["EventSources"]):
    """The running sources of a flow's events. Leaving its `async with` block stops them all."""

    def __init__(self, host: PluginHost, config: Config, on_event: OnEvent) -> None:
        self._host = host
        self._config = config
        self._on_event = on_event
        self._running: dict[str, _Running] = {}

    async def __aexit__(self, *exc_info: object) -> None:
        await self.stop()

    @property
    def running(self) -> dict[str, Any]:
        """Each source's instance, by the id of its node."""
        return {node: source.instance for node, source in self._running.items()}

    async def start(self, plan: Plan) -> None:
        """Makes the plan's sources the running ones. On a PluginError, those from before run on."""
        await self._host.load(plan, sources=True, trial=partial(self.follow, plan))

    async def stop(self) -> None:
        await self._become({})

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
                old = self._running.pop(node)
                await old.wanted.owner.wind_up(old.instance, "stop")
                old.starting.cancel()
                await asyncio.wait([old.starting], timeout=_START_SECONDS)
        for node, source in wanted.items():
            if node not in self._running:
                await self._start(node, source)

    async def _start(self, node: str, wanted: _Wanted) -> None:
        owner = wanted.owner
        instance = owner.instance(wanted.made_from)
        await owner.call(instance, "configure", deepcopy(wanted.settings), seconds=HOOK_SECONDS)
        starting = asyncio.create_task(owner.call(instance, "start", self._callback(node)))
        self._running[node] = _Running(wanted, instance, starting)
        await asyncio.wait([starting], timeout=_START_SECONDS)
        if not starting.done():
            starting.add_done_callback(self._report)
        elif error := starting.exception():
            del self._running[node]
            raise error
        owner.watch_tasks(instance)

    def _report(self, starting: "asyncio.Task[None]") -> None:
        if not starting.cancelled() and (error := starting.exception()):
            self._host.warn(str(error))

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
