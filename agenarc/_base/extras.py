"""Turns a failed import of an optional requirement into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from agenarc.errors import MissingExtra


@contextmanager
def from_extra(extra: str, feature: str = "This") -> Iterator[None]:
    """Wraps the imports of what an extra installs, and names the extra if one fails."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"{feature} needs the {extra} extra ({error}). In a clone of AgenArc, run: "
            f'pip install ".[{extra}]"'
        ) from error
