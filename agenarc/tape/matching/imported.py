"""Finds what the user's modules worked out as they were imported, before any tape set the clock."""

import gc
import sys
from collections.abc import Iterator
from datetime import date
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from agenarc._base.user_modules import loaded_modules

_MOST_OBJECTS = 2000
"""For each module. A prompt lies near the top, and a table of data is not worth the search."""


class _ImportedValues:
    """The texts and days that each module held when the first tape opened after its import."""

    def __init__(self) -> None:
        self._by_module: dict[ModuleType, list[str | date]] = {}
        self._newest: object = None

    def note_new_modules(self) -> None:
        if self._newest is (newest := list(sys.modules.values())[-1]):
            return
        self._newest = newest
        known, self._by_module = self._by_module, {}
        for module in loaded_modules().values():
            if module not in known:
                held = islice(_nearest_first(module), _MOST_OBJECTS)
                known[module] = [value for value in held if issubclass(type(value), str | date)]
            self._by_module[module] = known[module]

    def __iter__(self) -> Iterator[str | date]:
        return (value for values in list(self._by_module.values()) for value in values)


def _nearest_first(module: ModuleType) -> Iterator[Any]:
    waiting = [value for name, value in vars(module).copy().items() if not name.startswith("__")]
    seen = set[int]()
    for value in waiting:
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            waiting += islice(_parts_of(value, module.__name__), _MOST_OBJECTS)


def _parts_of(value: Any, module: str) -> list[object]:
    """Runs none of the value's own code, since a proxy may connect to a server when it is read."""
    kind = type(value)
    if kind is FunctionType:
        return [value.__defaults__, value.__kwdefaults__]
    is_foreign_class = issubclass(kind, type) and vars(value).get("__module__") != module
    return [] if is_foreign_class or issubclass(kind, ModuleType) else gc.get_referents(value)


imported_values = _ImportedValues()
