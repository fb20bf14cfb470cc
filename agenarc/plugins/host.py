"""Holds the plugins that one runtime has loaded, and swaps in new versions of them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from weakref import WeakSet

from agenarc._base.secrets import Secrets
from agenarc._base.user_modules import users_code
from agenarc.engine import NodeCall, Outputs, Plan
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError
from agenarc.plugins.in_process import PythonPlugin
from agenarc.plugins.loaded import Loaded

_Key = tuple[Path, str]
_Use = tuple[Plugin, list[str]]
"""A plugin, and those of its operators that a plan calls."""


class PluginHost:
    """The loaded plugins of one runtime. It adds the secrets in their manifests to `secrets`.

    `warn` is told of failures that have no node to fail, such as a `cleanup` that raises.
    """

    def __init__(self, warn: Callable[[str], None], secrets: Secrets) -> None:
        self.warn = warn
        self._secrets = secrets
        self._versions: dict[_Key, Loaded] = {}
        self._seen: WeakSet[Plan] = WeakSet()
        self._loading = asyncio.Lock()

    async def load_once(self, plan: Plan) -> None:
        """Loads a plan's plugins before its first run, so a reopened bundle gets them anew."""
        if plan not in self._seen:
            await self.load(plan)

    async def load(
        self,
        plan: Plan,
        *,
        sources: bool = False,
        start: bool = False,
        trial: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Loads those of the plan's plugins that are new or have changed: all of them, or none.

        With `sources`, those that it only takes events from too. With `start`, each must also
        start. `trial` runs with the new versions in place, and by raising brings back the old.
        """
        users_code.begins()
        async with self._loading:
            for key in [key for key in self._versions if not key[0].exists()]:
                await self._versions.pop(key).close()
            before = dict(self._versions)
            try:
                await self._bring_in(_uses(plan, sources), before, start)
                if trial:
                    await trial()
            except BaseException:
                before, self._versions = self._versions, before
                raise
            finally:
                for key, version in before.items():
                    if self._versions.get(key) is not version:
                        await version.close()
            self._seen.add(plan)

    async def _bring_in(self, uses: list[_Use], old: dict[_Key, Loaded], start: bool) -> None:
        for plugin, functions in uses:
            if plugin.key not in old or old[plugin.key].fingerprint != plugin.fingerprint():
                self._versions[plugin.key] = self._build(plugin)
            for function in functions:
                self.loaded(plugin).check(function)
        for plugin, functions in uses:
            previous, new = old.get(plugin.key), self.loaded(plugin)
            if previous is new:
                continue
            if previous and new.is_exclusive:
                await previous.stop()
            if start:
                await new.start(functions)

    def _build(self, plugin: Plugin) -> Loaded:
        self._secrets.add(plugin.manifest.secrets)
        if plugin.manifest.kind == "python":
            return PythonPlugin(plugin, self.warn)
        if plugin.manifest.kind == "http":
            from agenarc.plugins.over_http import HttpPlugin

            return HttpPlugin(plugin, self._secrets)
        from agenarc.plugins.over_stdio import StdioPlugin

        return StdioPlugin(plugin, self._secrets)

    def loaded(self, plugin: Plugin) -> Loaded:
        if plugin.key not in self._versions:
            raise PluginError(plugin.name, f"its folder {plugin.folder} is gone.")
        return self._versions[plugin.key]

    async def start_children(self, plan: Plan) -> None:
        """Starts the plugins' processes now, since their files may change before a first call."""
        await self.load(plan, sources=True)
        for plugin, functions in _uses(plan, sources=False):
            if plugin.manifest.kind == "cpp" or plugin.manifest.config.command:
                await self.loaded(plugin).start(functions)

    async def execute(self, call: NodeCall) -> Outputs:
        return await self.loaded(call.step.traits.plugin).execute(call.settings.function, call)

    async def retire(self, old: Plan, new: Plan) -> None:
        """Stops the plugins that only `old` uses."""
        kept = {plugin.key for plugin in plugins_of(new)}
        for key in {plugin.key for plugin in plugins_of(old)} - kept:
            if key in self._versions:
                await self._versions[key].stop()

    async def aclose(self) -> None:
        self._seen.clear()
        while self._versions:
            await self._versions.popitem()[1].close()


def plugins_of(plan: Plan) -> Iterator[Plugin]:
    """Gives each plugin that the plan or its subgraphs use."""
    return (plugin for plugin, _ in _uses(plan, sources=True))


def _uses(plan: Plan, sources: bool) -> list[_Use]:
    uses: dict[_Key, _Use] = {}
    for member in plan.family():
        for step in member.steps:
            if (plugin := step.traits.plugin) is None:
                continue
            function = step.config.get("function")
            if function or (sources and member is plan):
                _, functions = uses.setdefault(plugin.key, (plugin, []))
                functions += [str(function)] if function and function not in functions else []
    return list(uses.values())
