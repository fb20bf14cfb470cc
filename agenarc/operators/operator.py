"""The base class of a Python plugin's operators."""

from abc import ABC, abstractmethod
from typing import Any

from agenarc.engine.state import ExecutionContext
from agenarc.protocol.schema import Port

__all__ = ["IOperator"]


class IOperator(ABC):
    """An operator of a Python plugin. It is built once, and nodes name it by its class name."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        return "1.0.0"

    @property
    def description(self) -> str:
        return ""

    @abstractmethod
    def get_input_ports(self) -> list[Port]: ...

    @abstractmethod
    def get_output_ports(self) -> list[Port]: ...

    @abstractmethod
    async def execute(
        self, inputs: dict[str, Any], context: ExecutionContext
    ) -> dict[str, Any] | None:
        """Gives the outputs by port. The node's config is `context.get("_node_config")`."""

    async def prepare(self) -> None:  # noqa: B027  (optional)
        """Sets up before the first `execute`. If it raises, it is called again before the next."""

    async def validate(self, inputs: dict[str, Any]) -> bool:
        """Checks the inputs before each `execute`. False fails the node."""
        return True

    async def cleanup(self) -> None:  # noqa: B027  (optional)
        """Undoes a `prepare` that worked, when the engine closes or the plugin reloads."""
