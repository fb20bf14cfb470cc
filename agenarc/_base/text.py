"""Shapes text for people to read, and for use as a file's name."""

import os
import re
from collections.abc import Sequence
from pathlib import Path


def file_name(name: str, trusted: int = 0) -> str:
    """Makes a file name that is safe on every system.

    Names that differ only in punctuation or case stay apart, by a hash at the end. The first
    `trusted` characters are an identifier, whose capitals need no hash.
    """
    safe = re.sub(r"^\.|[^\w.\[\]-]", "_", name)[:100]
    if safe == name and name[trusted:] == name[trusted:].lower():
        return safe
    from hashlib import sha256

    return f"{safe}-{sha256(name.encode(errors='backslashreplace')).hexdigest()[:8]}"


def with_short_paths(text: str) -> str:
    """Makes the paths in the text relative to the current folder."""
    here = Path.cwd()
    return text.replace(f"{here}{os.sep}", "") if here.name else text


def escape_controls(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plural(number: int, noun: str, suffix: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else suffix}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Lists the first few names, and counts the rest."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def shorten(text: str, limit: int) -> str:
    """Cuts long text between words, because half a secret would not be recognised as one."""
    return text if len(text) <= limit else re.sub(r"[!#-~]+$", "", text[:limit]) + "..."


def unfenced(text: str) -> str:
    """Takes JSON out of the block of Markdown code in which a model may have put it."""
    fenced = re.fullmatch(r"```(?:json)?\n(.*)```", text.strip(), re.DOTALL)
    return fenced[1] if fenced else text


def without_thought(text: str) -> str:
    """Drops the reasoning that some models write, in tags, ahead of their answer."""
    tagged = r"\s*<(think|thinking|reasoning|thought)>.*?(?:</\1>\s*|\Z)"
    # Some servers put the opening tag in the prompt.
    thought = re.match(tagged, text, re.S | re.I) or re.match(r".*</think>\s*", text, re.S)
    return text[thought.end() :] if thought else text


def escape_braces(text: str) -> str:
    """Writes text for a case file, so that nothing in it is filled as a placeholder."""
    return text.replace("{{", "\\{{")
