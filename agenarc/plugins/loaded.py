"""What the host needs from a plugin of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from agenarc.engine import NodeCall, Outputs
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError
from agenarc.protocol.schema import Port


class Loaded(ABC):
    """One version of a plugin. It starts when it is first used, and again after a `stop`."""

    is_exclusive = False
    """It may hold something, such as a port, that its next version cannot have as well."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.fingerprint = plugin.fingerprint()

    def check(self, function: str) -> None:  # noqa: B027  (optional)
        """Raises PluginError if the operator is missing, and that shows without starting."""

    @abstractmethod
    async def start(self, functions: Collection[str]) -> None:
        """Gets these operators ready, or raises PluginError."""

    @abstractmethod
    async def execute(self, function: str, call: NodeCall) -> Outputs: ...

    @abstractmethod
    async def stop(self) -> None: ...

    async def close(self) -> None:
        """Stops it for good."""
        await self.stop()

    def error(self, problem: str, kind: str = "PluginError") -> PluginError:
        return PluginError(self.plugin.name, problem, kind)

    def inputs(self, function: str, call: NodeCall, ports: Collection[Port] = ()) -> dict[str, Any]:
        """Gives the call's inputs, with the operator's own defaults on ports that nothing feeds."""
        entry = self.plugin.manifest.listed.get(function)
        declared = (*ports, *((entry and entry.inputs) or ()))
        defaults = {port.name: port.default for port in declared if port.default is not None}
        return defaults | call.inputs

    def outputs(self, function: str, result: Any) -> Outputs:
        if result is None:
            return {}
        if not isinstance(result, dict) or not all(isinstance(port, str) for port in result):
            problem = f"should give its outputs by port name, and gave a {type(result).__name__}."
            raise self.error(f"{function} {problem}")
        return result
