"""Edits spans of a text, and the texts and numbers within JSON data."""

from collections.abc import Callable, Iterable
from typing import Any

Edit = tuple[int, int, str]
"""The start and end of a span of text, and what takes its place."""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    if not edits:
        return text
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def map_text(data: Any, change: Callable[[str, str | None], str], key: str | None = None) -> Any:
    """A copy of JSON data in which each string, keys too, went through `change(text, its key)`."""
    if isinstance(data, str):
        return change(data, key)
    if isinstance(data, dict):
        return {map_text(k, change): map_text(v, change, k) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [map_text(item, change, key) for item in data]
    return data


def map_numbers(data: Any, change: Callable[[str], str], wanted: Callable[[Any], bool]) -> Any:
    """A copy of JSON data in which a `wanted` number is text, if `change` alters its digits."""
    if isinstance(data, dict):
        return {key: map_numbers(value, change, wanted) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_numbers(item, change, wanted) for item in data]
    return changed if wanted(data) and (changed := change(str(data))) != str(data) else data
