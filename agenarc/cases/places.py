"""Finds the part of a value that a JMESPath place names, and says where there is none."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

import jmespath
from jmespath.visitor import TreeInterpreter


class Lookup(NamedTuple):
    """What a place gave."""

    value: Any
    lacking: str | None = None
    """A key of the place that nothing has. JMESPath gives null for it, or leaves the item out."""
    beside: tuple[str, ...] | None = None
    """The keys that stand where it should, if it ends the place and its mapping is there."""


def search(place: str, data: Any) -> Any:
    """Finds the value at a JMESPath place. A key such as `llm-1` needs no quotes."""
    return look_up(place, data).value


def look_up(place: str, data: Any) -> Lookup:
    """Finds the value at a place, and any key of the place that it looked for in vain."""
    if isinstance(data, dict) and place in data:
        return Lookup(data[place])
    tree, reader = jmespath.compile(as_jmespath(place)).parsed, _KeyWatcher()
    value = reader.visit(tree, data)
    lacking = [key for key in reader.missed if key not in reader.found]
    if not lacking:
        return Lookup(value)
    last = tree
    while last["type"] == "subexpression":
        last = last["children"][-1]
    holder = reader.missed[lacking[0]]
    is_at_end = len(lacking) == 1 and lacking[0][0] == id(last) and isinstance(holder, dict)
    return Lookup(value, lacking[0][1], tuple(holder) if is_at_end else None)


def as_jmespath(place: str) -> str:
    is_plain_path = re.fullmatch(r"[\w :/-]+(\.[\w :/-]+)*", place)
    return ".".join(f'"{key}"' for key in place.split(".")) if is_plain_path else place


def meant_by(written: str, names: Iterable[str]) -> str | None:
    """Finds the name that has letters swapped, or one more or less. `get_x` is no `set_x`."""
    ours, numbers = Counter(written.lower()), re.findall(r"\d+", written)
    for name in names:
        theirs = Counter(name.lower())
        is_alike = ((ours - theirs) + (theirs - ours)).total() <= 1 and name != written
        is_near = is_alike and get_close_matches(written.lower(), [name.lower()], cutoff=0.75)
        if is_near and re.findall(r"\d+", name) == numbers:
            return name
    return None


class _KeyWatcher(TreeInterpreter):
    """Evaluates a place, and notes which of its keys were ever there."""

    def __init__(self) -> None:
        super().__init__()
        self.found: set[tuple[int, str]] = set()
        self.missed: dict[tuple[int, str], Any] = {}

    def visit_field(self, node: Any, value: Any) -> Any:
        key = id(node), node["value"]
        if isinstance(value, dict) and node["value"] in value:
            self.found.add(key)
        else:
            self.missed.setdefault(key, value)
        return super().visit_field(node, value)

    def visit_index(self, node: Any, value: Any) -> Any:
        key = id(node), f"item {node['value']}"
        if isinstance(value, list) and -len(value) <= node["value"] < len(value):
            self.found.add(key)
        else:
            self.missed.setdefault(key, None)
        return super().visit_index(node, value)

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        missed = dict(self.missed)
        result = super().visit_function_expression(node, value)
        if node["value"] == "not_null" and result is not None:
            self.missed = missed
        return result

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        """Lets `a || b` do without `a`, as it is written to."""
        missed = dict(self.missed)
        first = self.visit(node["children"][0], value)
        self.missed = missed
        is_false = first is None or first is False or first in ("", [], {})
        return self.visit(node["children"][1], value) if is_false else first
