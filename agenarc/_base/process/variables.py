"""Reads, changes and watches this process's environment variables."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

Changes = Mapping[str, str | None]
"""New values of variables. None removes one."""


def raw_variables() -> dict[Any, Any]:
    """Copies the variables without decoding them, which is 50 times as quick."""
    return dict(os.environ._data)  # type: ignore[attr-defined]


def copy_of(variables: Mapping[str, str]) -> dict[str, str]:
    """Copies any variables. Those of this process are decoded again only if they have changed."""
    raw = getattr(variables, "_data", None) if variables is os.environ else None
    return dict(variables if raw is None else _decoded(tuple(raw.copy().items())))


@lru_cache(maxsize=2)
def _decoded(raw: tuple[tuple[Any, Any], ...]) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in raw}


def changes_since(before: dict[Any, Any]) -> dict[str, str | None]:
    """Compares the variables with what `raw_variables` gave."""
    return _changes(before, raw_variables())


def apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def restore(before: dict[Any, Any]) -> None:
    """Puts back what `raw_variables` gave."""
    apply(_changes(raw_variables(), before))


@contextmanager
def changed(changes: Changes) -> Iterator[None]:
    """Makes the changes for a block, and then undoes them and the block's own."""
    before = raw_variables()
    try:
        apply(changes)
        yield
    finally:
        restore(before)


@contextmanager
def watched(on_read: Callable[[str | None], None]) -> Iterator[None]:
    """Reports each name that Python code looks up in the block, and None for a listing of all."""
    plain: Any = type(os.environ)

    class Watched(plain):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            on_read(name)
            return super().__getitem__(name)

        def __iter__(self) -> Any:
            on_read(None)
            return super().__iter__()

    os.environ.__class__ = Watched
    try:
        yield
    finally:
        os.environ.__class__ = plain


def _changes(old: dict[Any, Any], new: dict[Any, Any]) -> dict[str, str | None]:
    names = () if old == new else {name for name, _ in old.items() ^ new.items()}
    return {os.fsdecode(name): os.fsdecode(new[name]) if name in new else None for name in names}
