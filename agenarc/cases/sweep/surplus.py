"""Finds, in what two runs have left behind, an effect that one of them had once more."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from agenarc._base.text import shorten
from agenarc._base.values import json_or_none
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


def surplus(before: Any, once: Any, found: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Names each place where `found` has more of what was added between `before` and `once`.

    With each comes the entry that is there too often, or nothing for a number.
    """
    if _is_number(once) and _is_number(found):
        start = before if _is_number(before) else 0
        if (found - once) * (once - start) > 0:
            yield f"{place} is {found}, and not {once}", ""
        return
    if isinstance(once, str) and isinstance(found, str) and (data := json_or_none(once)):
        earlier = json_or_none(before) if isinstance(before, str) else None
        if (later := json_or_none(found)) is not None and not isinstance(data, str):
            yield from surplus(earlier, data, later, place)
            return
    earlier, usual = _entries(before), _entries(once)
    for entry, times in _entries(found).items():
        if times > usual[entry] > earlier[entry] and place:
            yield f"{place} has {times} of {shorten(entry, 200)!r}", entry
    if isinstance(once, dict) and isinstance(found, dict):
        for key in (key for key in once if key in found):
            inner = before.get(key) if isinstance(before, dict) else None
            yield from surplus(inner, once[key], found[key], f"{place}.{key}".lstrip("."))
    elif isinstance(once, list) and isinstance(found, list) and len(once) == len(found):
        for index, (one, other) in enumerate(zip(once, found, strict=True)):
            inner = before[index] if isinstance(before, list) and index < len(before) else None
            if isinstance(one, dict | list):
                yield from surplus(inner, one, other, f"{place}[{index}]")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _entries(value: Any) -> Counter[str]:
    """Counts a text's lines, a list's items or a mapping's values, apart from their own ids."""
    if isinstance(value, str):
        return Counter(without_ids(line) for line in value.splitlines() if line.strip())
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    bare = (
        {k: v for k, v in item.items() if k not in _OWN_KEYS} if isinstance(item, dict) else item
        for item in items
        if isinstance(value, list) or isinstance(item, dict | str)
    )
    return Counter(without_ids(json.dumps(item, ensure_ascii=False)) for item in bare)
