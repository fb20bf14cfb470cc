"""Settles the token counts that a provider states, so that a part is not taken for the whole."""

from dataclasses import replace
from typing import Any

from agenarc._base.lenient import count
from agenarc.tape.dialects.neutral import Usage


def settled(usage: Usage, read: Any, written: Any, total: Any = None) -> Usage:
    """Adds what only the total holds. Short of that, usage that lacks a count is unknown."""
    if (uncounted := count(total) - usage.input - usage.output) > 0:
        return replace(usage, output=usage.output + uncounted)
    return usage if isinstance(read, int) and isinstance(written, int) else Usage()
