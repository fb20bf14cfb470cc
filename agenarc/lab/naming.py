"""File names made from the names of tests and rows."""

import re


def file_name(name: str, trusted: int = 0) -> str:
    """Safe on every system. Names that differ only in punctuation or case stay apart.

    The first `trusted` characters are an identifier, whose capitals need no mark.
    """
    safe = re.sub(r"^\.|[^\w.\[\]-]", "_", name)[:100]
    if safe == name and name[trusted:] == name[trusted:].lower():
        return safe
    from hashlib import sha256

    return f"{safe}-{sha256(name.encode(errors='backslashreplace')).hexdigest()[:8]}"
