"""Writes JSON data as its difference from earlier data, so that a loop stores what each lap adds.

A delta is the new value itself, or one of these:

    {"$": "same", "v": null}                  the earlier value
    {"$": "patch", "v": {KEY: DELTA}}         the earlier object, with these keys changed or added
    {"$": "splice", "v": [A, B, [DELTA], N]}  earlier[A:B], new items, and its last N items

Each new item of a splice is a delta from the earlier item in its place, counted from B.
"""

from typing import Any

from agenarc._base.values import spelling_of, tagged

_SAME = tagged("same", None)
_SHORT_TEXT = 20


def delta(old: Any, new: Any) -> Any:
    """Gives what `patched` needs to make `new` from `old`, exactly."""
    if isinstance(new, str):
        return _SAME if len(new) > _SHORT_TEXT and old == new else new
    if not (new and old and type(new) is type(old) and isinstance(new, dict | list)):
        return new
    if _is_same(old, new):
        return _SAME
    return _splice(old, new) if isinstance(new, list) else _patch(old, new)


def patched(old: Any, change: Any) -> Any:
    """Gives the value that a delta stands for. It shares its unchanged parts with `old`."""
    kind = change.get("$") if isinstance(change, dict) else None
    if kind == "same":
        return old
    if kind == "patch":
        return old | {key: patched(old.get(key), part) for key, part in change["v"].items()}
    if kind != "splice":
        return change
    start, stop, middle, kept = change["v"]
    items = [patched(_item(old, stop + place), part) for place, part in enumerate(middle)]
    return old[start:stop] + items + old[len(old) - kept :]


def _is_same(old: Any, new: Any) -> bool:
    """Compares more strictly than `==`, to which true is 1 and the order of keys is nothing."""
    try:
        return bool(old == new) and spelling_of(old) == spelling_of(new)
    except ValueError:  # It holds a subclass of str.
        return False


def _patch(old: dict[str, Any], new: dict[str, Any]) -> Any:
    if list(new)[: len(old)] != list(old):
        return new
    changed = (key for key, value in new.items() if key not in old or not _is_same(old[key], value))
    return tagged("patch", {key: delta(old.get(key), new[key]) for key in changed})


def _splice(old: list[Any], new: list[Any]) -> Any:
    # A history that keeps its newest messages loses its start.
    start = old.index(new[0]) if new[0] in old else 0
    head = _common(old[start:], new)
    tail = _common(old[start + head :][::-1], new[head:][::-1])
    middle = new[head : len(new) - tail]
    parts = [delta(_item(old, start + head + place), item) for place, item in enumerate(middle)]
    if not (head or tail) and all(part is item for part, item in zip(parts, new, strict=True)):
        return new
    return tagged("splice", [start, start + head, parts, tail])


def _common(old: list[Any], new: list[Any]) -> int:
    """Counts the items with which both lists begin."""
    most = min(len(old), len(new))
    if _is_same(old[:most], new[:most]):
        return most
    count = next((place for place in range(most) if old[place] != new[place]), most)
    return count if _is_same(old[:count], new[:count]) else 0


def _item(items: list[Any], place: int) -> Any:
    return items[place] if place < len(items) else None
