"""Gives sets an order that does not depend on the hash seed."""

from collections.abc import Iterable, Iterator
from typing import Any


def in_order(items: Iterable[Any]) -> list[Any]:
    def key(item: Any) -> tuple[str, Any]:
        is_number = isinstance(item, int | float)
        return ("", item) if is_number else (type(item).__name__, repr(with_ordered_sets(item)))

    return sorted(items, key=key)


class _Set(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(in_order(super().__iter__()))

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (list(self),)


class _FrozenSet(frozenset[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(in_order(super().__iter__()))

    def __repr__(self) -> str:
        return f"frozenset({_Set(self)!r})" if self else "frozenset()"

    def __reduce__(self) -> tuple[Any, ...]:
        return frozenset, (list(self),)


def with_ordered_sets(value: Any) -> Any:
    """For a value that is about to be printed, or handed to a script."""
    kind = type(value)
    if kind is dict:
        return {key: with_ordered_sets(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind(map(with_ordered_sets, value))
    if kind is set or kind is frozenset:
        return (_Set if kind is set else _FrozenSet)(map(with_ordered_sets, value))
    return value
