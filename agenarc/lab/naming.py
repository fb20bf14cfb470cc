"""File names for tests and rows, and paths as reports show them."""

import os
import re
from pathlib import Path


def file_name(name: str, trusted: int = 0) -> str:
    """Safe on every system. Names that differ only in punctuation or case stay apart.

    The first `trusted` characters are an identifier, whose capitals need no mark.
    """
    safe = re.sub(r"^\.|[^\w.\[\]-]", "_", name)[:100]
    if safe == name and name[trusted:] == name[trusted:].lower():
        return safe
    from hashlib import sha256

    return f"{safe}-{sha256(name.encode(errors='backslashreplace')).hexdigest()[:8]}"


def with_short_paths(text: str) -> str:
    """With the paths in it made relative to the current folder."""
    here = Path.cwd()
    return text.replace(f"{here}{os.sep}", "") if here.name else text
