"""Works on each entry of a history only once, though every later request repeats it."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class ByIdentity(Generic[_T]):
    """What a function gives for each value, which must not change."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute
        self._known: dict[int, _T] = {}
        self._values: list[Any] = []  # so that no id is used again

    def of(self, value: Any) -> _T:
        if id(value) not in self._known:
            self._known[id(value)] = self._compute(value)
            self._values.append(value)
        return self._known[id(value)]

    def of_each(self, values: Sequence[Any]) -> list[_T]:
        """Runs no Python code for a value that it knows."""
        found: list[Any] = list(map(self._known.get, map(id, values)))
        at = -1
        for _ in range(found.count(None)):
            at = found.index(None, at + 1)
            found[at] = self.of(values[at])
        return found
