"""Finds, in what two runs have left behind, an effect that one of them had once more."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from agenarc._base.text import shorten
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.auditions import Traces

_FRESH = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|\b[0-9a-f]{8,}\b")
_OWN_KEYS = ("id", "rowid", "pk", "key", "number", "seq")


def without_ids(text: str) -> str:
    """Hides the UUIDs and long hexadecimal words, which may be new each time."""
    return _FRESH.sub("<id>", text)


def data_of(traces: Traces | None) -> dict[str, Any] | None:
    """Gives the state, files and databases, or None if they could not be read."""
    data = traces and json_or_none(traces.text.replace("<now>", "0"))
    return {k: v for k, v in data.items() if k != "sent"} if isinstance(data, dict) else None


class Surplus(NamedTuple):
    where: str
    is_the_tools: bool
    """It is a number, or an entry that holds what the tool was given. Others may be anyone's."""
    is_a_number: bool = False


def steady(once: Any, again: Any) -> Any:
    """Blanks the numbers in which two like runs differ, such as the time that they took."""
    if isinstance(once, str) and isinstance(again, str) and once != again:
        data = json_or_none(once)
        return once if data is None else as_text(steady(data, json_or_none(again)))
    if isinstance(once, dict) and isinstance(again, dict):
        return {key: steady(value, again.get(key)) for key, value in once.items()}
    if isinstance(once, list) and isinstance(again, list) and len(once) == len(again):
        return list(map(steady, once, again))
    return None if _is_number(once) and _is_number(again) and once != again else once


def surplus(
    before: Any, once: Any, found: Any, given: Collection[str] = (), place: str = ""
) -> Iterator[Surplus]:
    """Names each place where `found` has more of what was added between `before` and `once`.

    `given` has the values of a tool's arguments.
    """
    if _is_number(once) and _is_number(found):
        start = before if _is_number(before) else 0
        if (found - once) * (once - start) > 0:
            yield Surplus(f"{place} is {found}, and not {once}", True, is_a_number=True)
        return
    if isinstance(once, str) and isinstance(found, str) and (data := json_or_none(once)):
        earlier = json_or_none(before) if isinstance(before, str) else None
        if (later := json_or_none(found)) is not None and not isinstance(data, str):
            yield from surplus(earlier, data, later, given, place)
            return
    if place:
        yield from _among_entries(_entries(before), _entries(once), _entries(found), given, place)
    if isinstance(once, dict) and isinstance(found, dict):
        for key in (key for key in once if key in found):
            inner = before.get(key) if isinstance(before, dict) else None
            yield from surplus(inner, once[key], found[key], given, f"{place}.{key}".lstrip("."))
    elif isinstance(once, list) and isinstance(found, list) and len(once) == len(found):
        for index, (one, other) in enumerate(zip(once, found, strict=True)):
            inner = before[index] if isinstance(before, list) and index < len(before) else None
            if isinstance(one, dict | list):
                yield from surplus(inner, one, other, given, f"{place}[{index}]")


def _among_entries(
    before: list[Any], once: list[Any], found: list[Any], given: Collection[str], place: str
) -> Iterator[Surplus]:
    # A row's reference or time is new each time. Its status is not, and tells a try from an effect.
    rows = [row for row in found if isinstance(row, dict)]
    fields = (field for row in once if isinstance(row, dict) for field in row.items())
    fresh = {key for key, value in fields if all(row.get(key) != value for row in rows)}

    def lasting(entry: Any) -> str:
        if isinstance(entry, dict):
            entry = {key: value for key, value in entry.items() if key not in fresh}
        return without_ids(as_text(entry))

    earlier, usual, now = (Counter(map(lasting, entries)) for entries in (before, once, found))
    for entry, times in now.items():
        if times > usual[entry] > earlier[entry] and entry != "{}":
            is_the_tools = not given or any(value in entry for value in given)
            yield Surplus(f"{place} has {times} of {shorten(entry, 200)!r}", is_the_tools)
    if len(found) > len(once) > len(before):
        yield Surplus(f"{place} has {len(found)} entries, and not {len(once)}", False)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _entries(value: Any) -> list[Any]:
    """Gives a text's lines, a list's items or a mapping's values, apart from their own ids."""
    if isinstance(value, str):
        return [line for line in value.splitlines() if line.strip()]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [
        {k: v for k, v in item.items() if k not in _OWN_KEYS} if isinstance(item, dict) else item
        for item in items
        if isinstance(value, list) or isinstance(item, dict | str)
    ]
