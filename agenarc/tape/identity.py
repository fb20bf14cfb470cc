"""Works on each entry of a history only once, though every later request repeats it."""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")
_Entry = TypeVar("_Entry")
_MOST_STEPS_KEPT = 50_000


class ByIdentity(Generic[_T]):
    """What a function gives for each value, which must not change."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute
        self._known: dict[int, _T] = {}
        self._values: list[Any] = []  # so that no id is used again
        self._latest: tuple[list[Any], list[_T]] = [], []

    def of(self, value: Any) -> _T:
        if id(value) not in self._known:
            self._known[id(value)] = self._compute(value)
            self._values.append(value)
        return self._known[id(value)]

    def of_each(self, values: Sequence[Any]) -> list[_T]:
        """Is quickest for values that begin as the latest did."""
        earlier, found = self._latest
        same = common_start(earlier, values)
        found = found[:same] + list(map(self.of, values[same:]))
        if same or len(values) >= len(earlier):  # an excerpt does not take a history's place
            self._latest = list(values), found
        return list(found)


class Fold(Generic[_Entry, _T]):
    """What taking a `step` for each entry gives. Sequences that begin alike share those steps."""

    def __init__(
        self, start: _T, step: Callable[[_T, _Entry], _T], key: Callable[[_Entry], object]
    ) -> None:
        self._step, self._key = step, key
        self._known: dict[tuple[int, object], tuple[_T, _Entry]] = {}  # so that no id is used again
        self._latest: list[_Entry] = []
        self._states = [start]

    def over(self, entries: Sequence[_Entry]) -> _T:
        """Is quickest for entries that begin as the latest did."""
        if len(self._known) > _MOST_STEPS_KEPT:  # as when an early entry changes on every call
            self._known, self._latest = {}, []
        same = common_start(self._latest, entries)
        del self._latest[same:], self._states[same + 1 :]
        for entry in entries[same:]:
            if (key := (id(self._states[-1]), self._key(entry))) not in self._known:
                self._known[key] = self._step(self._states[-1], entry), entry
            self._states.append(self._known[key][0])
            self._latest.append(entry)
        return self._states[-1]


def common_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    """Counts the very same objects with which both begin."""
    return next(compress(count(), map(is_not, one, other)), min(len(one), len(other)))
