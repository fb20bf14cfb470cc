"""The base class of a plugin that starts runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any

__all__ = ["EventCallback", "EventPlugin"]

EventCallback = Callable[[dict[str, Any]], Coroutine[Any, Any, None]]
"""Takes an event, and starts a run for it."""


class EventPlugin(ABC):
    """A source of events, built without arguments. Any class with `start` works as well."""

    def configure(self, config: dict[str, Any]) -> None:  # noqa: B027  (optional)
        """Gets the node's config, under the user's `plugins.NAME` settings, before `start`."""

    @abstractmethod
    async def start(self, callback: EventCallback) -> None:
        """Begins to watch, and returns. `callback(event)` may be awaited on any thread's loop."""

    async def stop(self) -> None:  # noqa: B027  (optional)
        """Stops watching. It is called when the service stops or the plugin reloads."""
