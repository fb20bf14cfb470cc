"""Reads the text of a PDF."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from agenarc.tape.attachments.contents import FileContents
from agenarc.tape.attachments.office import without_markup

_SAID_IN_A_NOTE = ("/Contents", "/V", "/T", "/URI")


def read_pdf(content: bytes, into: FileContents) -> list[bytes]:
    """Gives the files that are attached to it."""
    from pypdf import PdfReader  # slow to import

    before, start, rest = content.partition(b"%PDF-")
    with _silenced("pypdf"):
        reader: Any = PdfReader(io.BytesIO(start + rest))
        about = reader.metadata or {}
        said = [before.decode(errors="replace"), *(about[k] for k in about if k[-4:] != "Date")]
        for page in reader.pages:
            into.count(len(text := page.extract_text()))
            into.texts.append(text)
            into.rejoined += (gap.join(map(str.strip, text.splitlines())) for gap in ("", " "))
            for note in page.annotations or ():
                said += _said_in(found) if isinstance(found := note.get_object(), dict) else ()
        said += (field.value for field in (reader.get_fields() or {}).values())
        said += _titles_in(reader.outline)
        with suppress(KeyError, AttributeError):  # it has none
            more = reader.trailer["/Root"]["/Metadata"].get_data()
            said.append(without_markup(more.decode(errors="replace")))
        into.add_lines(said)
        attached = [file for files in reader.attachments.values() for file in files]
    into.count(sum(map(len, attached)))
    return attached


def _said_in(note: Any) -> list[Any]:
    """Gives the text of a comment, a link or a field."""
    holders = [note, note["/A"]] if "/A" in note else [note]
    return [holder[key] for holder in holders for key in _SAID_IN_A_NOTE if key in holder]


def _titles_in(outline: list[Any]) -> Iterator[Any]:
    for entry in outline:
        yield from _titles_in(entry) if isinstance(entry, list) else [entry.title]


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Keeps a library's remarks on a file out of the agent's log."""
    level = (logger := logging.getLogger(name)).level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
