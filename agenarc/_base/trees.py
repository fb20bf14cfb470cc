"""Walks JSON data: its lists and objects, and the plain values at their ends."""

from collections.abc import Callable, Iterator
from typing import Any

Steps = tuple[str | int, ...]
"""The keys and positions that lead to a place."""


def children(value: Any) -> dict[str | int, Any]:
    """Gives what is inside JSON data, by key or position."""
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def parts_of(data: Any) -> Iterator[Any]:
    """Gives the data and every value inside it, the outermost first."""
    waiting = [data]
    for part in waiting:
        yield part
        waiting += children(part).values()


def leaves(data: Any, items: int | None = None) -> Iterator[tuple[Steps, Any]]:
    """Finds the plain values but null, in their order. Of a list it reads the first `items`."""
    waiting: list[tuple[Steps, Any]] = [((), data)]
    while waiting:
        steps, part = waiting.pop()
        if isinstance(part, dict | list):
            inside = children(part[:items] if isinstance(part, list) else part)
            waiting += (((*steps, step), item) for step, item in reversed(inside.items()))
        elif part is not None:
            yield steps, part


def map_leaves(data: Any, change: Callable[[Any], Any]) -> Any:
    """Copies the data, with each plain value passed through `change`. Keys stay as they are."""
    if isinstance(data, dict):
        return {key: map_leaves(item, change) for key, item in data.items()}
    return [map_leaves(item, change) for item in data] if isinstance(data, list) else change(data)
