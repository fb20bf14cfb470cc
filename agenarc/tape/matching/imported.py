"""Finds what the user's modules worked out as they were imported, before any tape set the clock."""

import gc
import os
import sys
from collections.abc import Iterator
from datetime import date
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
        known, self._by_module, seen = self._by_module, {}, set[int]()
        for module in loaded_modules().values():
            if not issubclass(type(module), ModuleType):  # a test's stub
                continue
            if module not in known:
                held = _nearest_first(module, seen)
                known[module] = [value for value in held if issubclass(type(value), str | date)]
            self._by_module[module] = known[module]

    def __iter__(self) -> Iterator[str | date]:
        running = os.environ.get("PYTEST_CURRENT_TEST", "")
        for module, values in list(self._by_module.items()):
            name = module.__name__.rpartition(".")[2]
            if not (running and name.startswith("test_")) or f"{name}.py::" in running:
                yield from values  # what another test's module holds says nothing of this one


def _nearest_first(module: ModuleType, seen: set[int]) -> Iterator[Any]:
    waiting = [value for name, value in vars(module).copy().items() if not name.startswith("__")]
    for value in waiting:
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            if (room := _MOST_OBJECTS - len(waiting)) > 0:
                waiting += _parts_of(value, module.__name__)[:room]


def _parts_of(value: Any, module: str) -> list[object]:
    """Runs none of the value's own code, since a proxy may connect to a server when it is read."""
    kind = type(value)
    if kind is FunctionType:
        return [value.__defaults__, value.__kwdefaults__, getattr(value, "pytestmark", None)]
    is_foreign_class = issubclass(kind, type) and vars(value).get("__module__") != module
    return [] if is_foreign_class or issubclass(kind, ModuleType) else gc.get_referents(value)


imported_values = _ImportedValues()
