"""What the user's own modules and objects hold in memory, whether or not the case names it."""

import sqlite3
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agenarc._base.user_modules import loaded_modules

_MOST_VALUES = 200_000
_DEEPEST = 12


class TooMuchToRead(Exception):
    """The user's modules hold more than is worth comparing."""


def holdings(agent: object) -> dict[str, Any]:
    """Gives the plain data of each module, and of the agent. A library's objects are left out."""
    own = {name: vars(module) for name, module in loaded_modules().items()}
    reader = _PlainReader(set(own))
    public = ({k: v for k, v in own[name].items() if k[:2] != "__"} for name in sorted(own))
    return {"modules": [reader.read(space) for space in public], "agent": reader.read(agent)}


class _PlainReader:
    def __init__(self, own_modules: set[str]) -> None:
        self._own_modules, self._left = own_modules, _MOST_VALUES
        self._above: list[int] = []

    def read(self, value: Any) -> Any:
        self._left -= 1
        if self._left < 0:
            raise TooMuchToRead
        if value is None or isinstance(value, str | int | float):
            return value
        if len(self._above) > _DEEPEST or id(value) in self._above:
            return None
        self._above.append(id(value))
        try:
            return self._inside(value)
        finally:
            self._above.pop()

    def _inside(self, value: Any) -> Any:
        kind = value if isinstance(value, type) else type(value)
        if isinstance(value, dict):
            return self._entries(value)
        if isinstance(value, list | tuple | deque):
            return list(map(self.read, list(value)))
        if isinstance(value, set | frozenset):
            return sorted(str(self.read(item)) for item in list(value))
        if isinstance(value, sqlite3.Connection):
            with suppress(sqlite3.Error):  # it is closed, or another thread's
                return [value.total_changes, *map(self.read, value.iterdump())]
        if kind.__module__ in self._own_modules:
            return self._entries(getattr(value, "__dict__", {}))
        return str(value) if kind.__module__ in ("decimal", "datetime", "uuid") else None

    def _entries(self, data: Mapping[Any, Any]) -> dict[str, Any]:
        return {str(self.read(key)): self.read(item) for key, item in list(data.items())}
