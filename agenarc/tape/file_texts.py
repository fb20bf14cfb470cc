"""Reads what a file says, to search it: a PDF, an archive, an office document or other bytes."""

import html
import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import IO, Any

from agenarc._base.patterns import lazy_pattern
from agenarc.tape.encoded_text import runs_of_base64
from agenarc.tape.file_kinds import (
    CONTROL_BYTE,
    PDF,
    ZIP,
    is_closed,
    is_media,
    is_packed,
    is_plain_text,
    unpacker_of,
)

MOST_BYTES_UNPACKED = 64 * 2**20
_MOST_LEVELS = 6
_OLDER_CHARSETS = (
    *("gb18030", "cp950", "cp932", "euc_jp", "cp949", "cp1251", "cp1250", "cp1254", "cp1253"),
    *("cp1255", "cp1256", "cp1257", "cp874", "koi8_r", "iso8859_2"),
)
_PLAIN_BYTES = bytes([0, 10, *range(32, 127)])
_NO_TEXT = r"[^\0-\x08\x0e-\x1f\x7f\ufffd]"
_STRINGS = lazy_pattern(f"{_NO_TEXT}{{6,}}")
_STRINGS_BEYOND_CHANCE = lazy_pattern(f"{_NO_TEXT}{{24,}}")
_WIDE_STRINGS = lazy_pattern(r"(?:[ -~]\0){6,}")
# A word processor cuts a sentence into runs wherever it was edited.
_END_OF_A_BLOCK = lazy_pattern(r"</(?!(?:\w+:)?(?:t|r|rPr|span|hyperlink)>)|<\w+:(?:br|tab)\b")
_TAG = lazy_pattern(r"<[^<>]*>")
_LINK = lazy_pattern(r'(?:Target|href)="((?:mailto|tel|https?):[^"]*)"')
_SAID_IN_A_PDF = ("/Contents", "/V", "/T", "/URI")


class _TooMuch(Exception):
    pass


class FileTexts:
    """All that can be read in a file, and in the files within it."""

    def __init__(self, content: bytes) -> None:
        self.texts: list[str] = []
        """What a person would read."""
        self.raw: list[bytes] = []
        """Bytes that may fit a pattern by chance, such as pixels, offsets and markup."""
        self.has_closed_part = False
        self.is_too_large = False
        self._room = MOST_BYTES_UNPACKED
        try:
            self._read(content, 0)
        except _TooMuch:
            self.is_too_large = True

    def _read(self, content: bytes, level: int) -> None:
        if level > _MOST_LEVELS:
            raise _TooMuch
        if is_plain_text(content):
            return self._read_text(content.decode(), level)
        self.raw.append(content)
        if is_packed(content):
            try:
                for inner in self._unpacked(content):
                    self._read(inner, level + 1)
                return None
            except _TooMuch:
                raise
            except Exception:  # it is damaged or has a password, and each library has its errors
                self.has_closed_part = True
        self.has_closed_part |= is_closed(content)
        if not CONTROL_BYTE.search(content):
            self._read_text(content.decode("cp1252", "replace"), level)
            foreign = b"\n".join(line for line in content.splitlines() if not line.isascii())
            self.texts += (foreign.decode(name, "replace") for name in ("utf-8", *_OLDER_CHARSETS))
        elif not is_media(content):
            self.texts += _in_wide_charsets(content) or _strings_in(content)
        return None

    def _read_text(self, text: str, level: int) -> None:
        self.texts.append(text)
        for run in runs_of_base64(text):
            if run.may_be_a_file:  # as in an email
                self._read(run.content, level + 1)

    def _unpacked(self, content: bytes) -> Iterator[bytes]:
        """Gives the files within it, and takes note of their names and its own text."""
        file = io.BytesIO(content)
        if content.startswith(PDF):
            yield from self._of_pdf(file)
        elif content.startswith(ZIP):
            yield from self._of_zip(file)
        elif unpacker := unpacker_of(content):
            yield self._all_of(import_module(unpacker).open(file))
        else:
            import tarfile

            with tarfile.open(fileobj=file, mode="r:") as archive:
                self.texts.append("\n".join(archive.getnames()))
                members = (archive.extractfile(member) for member in archive if member.isfile())
                yield from map(self._all_of, filter(None, members))

    def _of_zip(self, file: IO[bytes]) -> Iterator[bytes]:
        from zipfile import ZipFile

        with ZipFile(file) as archive:
            names = archive.namelist()
            self.texts.append("\n".join(names))
            is_document = "[Content_Types].xml" in names or "mimetype" in names
            for member in archive.infolist():
                content = self._all_of(archive.open(member))
                if is_document and member.filename.endswith((".xml", ".rels", ".xhtml")):
                    self.raw.append(content)
                    self.texts.append(_without_markup(content.decode(errors="replace")))
                else:
                    yield content

    def _of_pdf(self, file: IO[bytes]) -> Iterator[bytes]:
        from pypdf import PdfReader

        with _silenced("pypdf"):
            reader: Any = PdfReader(file)
            about = reader.metadata or {}
            said = [about[key] for key in about if not key.endswith("Date")]
            for page in reader.pages:
                self._spend(len(text := page.extract_text()))
                self.texts.append(text)
                for note in page.annotations or ():
                    said += _said_in(note.get_object())
            said += (field.value for field in (reader.get_fields() or {}).values())
            self.texts.append("\n".join(text for text in said if isinstance(text, str)))
            attached = [content for files in reader.attachments.values() for content in files]
        self._spend(sum(map(len, attached)))
        yield from attached

    def _all_of(self, file: Any) -> bytes:
        """Reads a file that is being unpacked, as far as it goes if it is cut short."""
        pieces = []
        try:
            while piece := file.read1(2**16):
                self._spend(len(piece))
                pieces.append(piece)
        except (EOFError, OSError):
            self.has_closed_part = True
        return b"".join(pieces)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _TooMuch


def _in_wide_charsets(content: bytes) -> list[str]:
    texts = []
    for charset in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        with suppress(UnicodeError):
            text = content.decode(charset).removeprefix("\ufeff")
            if re.search("[ -~]", text) and "".join(text.split()).isprintable():
                texts.append(text)
    return texts


def _strings_in(content: bytes) -> list[str]:
    """Gives the texts in a database or the like. Among random bytes only long ones count."""
    is_random = len(content.translate(None, _PLAIN_BYTES)) > 0.4 * len(content)
    text = content.decode(errors="replace")
    found = (_STRINGS_BEYOND_CHANCE if is_random else _STRINGS).findall(text)
    wide = () if is_random else (run.replace("\0", "") for run in _WIDE_STRINGS.findall(text))
    return ["\n".join([*found, *wide])]


def _without_markup(xml: str) -> str:
    text = _TAG.sub("", _END_OF_A_BLOCK.sub(r"\n\g<0>", xml.replace("<text:s/>", " ")))
    return html.unescape("\n".join([text, *_LINK.findall(xml)]))


def _said_in(note: Any) -> list[Any]:
    """Gives the text of a PDF's comment, link or field."""
    holders = [note, note["/A"]] if "/A" in note else [note]
    return [holder[key] for holder in holders for key in _SAID_IN_A_PDF if key in holder]


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Keeps a library's remarks on a file out of the agent's log."""
    level = (logger := logging.getLogger(name)).level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
