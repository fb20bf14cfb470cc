"""Reads what a file says, to search it."""

import io
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib import import_module

from agenarc.tape import file_kinds
from agenarc.tape.attachments.contents import FileContents, FileTooLarge
from agenarc.tape.attachments.loose_texts import in_older_charsets, in_wide_charsets, strings_in
from agenarc.tape.attachments.office import OfficeDocument
from agenarc.tape.attachments.pdf import read_pdf
from agenarc.tape.attachments.pictures import properties_of
from agenarc.tape.encoded_text import runs_of_base64

_MOST_LEVELS = 6
_LONGEST_ID = 32
_LONGEST_MOCK = 128
_MOST_OF_A_ZLIB_STREAM = 2**27


def read_file(content: bytes) -> FileContents:
    contents = FileContents()
    try:
        _read(content, contents, 0)
    except FileTooLarge:
        contents.is_too_large = True
    return contents


def _read(content: bytes, into: FileContents, level: int) -> None:
    if level > _MOST_LEVELS:
        raise FileTooLarge
    if file_kinds.is_plain_text(content):
        return _read_text(content.decode(), into, level)
    into.raw.append(content)
    if kind := file_kinds.packing_of(content):
        try:
            for inner in _unpacked(kind, content, into):
                _read(inner, into, level + 1)
            if kind != "sqlite":  # its free pages may hold rows that were deleted
                return None
        except FileTooLarge:
            raise
        except Exception:  # it is damaged or has a password, and each library has its own errors
            into.has_closed_part |= (
                b"/Filter" in content if kind == "pdf" else not _is_mock(content)
            )
    into.has_closed_part |= file_kinds.is_closed(content) and not _is_mock(content)
    if not file_kinds.CONTROL_BYTE.search(content):
        _read_text(content.decode("cp1252", "replace"), into, level)
        into.texts += in_older_charsets(content)
    elif not file_kinds.is_media(content):
        into.texts += in_wide_charsets(content) or strings_in(content, has_fields=not kind)
    else:
        into.texts += strings_in(b"\0\0".join(properties_of(content, into)), has_fields=True)
    return None


def _is_mock(content: bytes) -> bool:
    """Whether it only begins like a file, as those of tests do, and its bytes show all of it."""
    return len(content.rstrip(b"\0")) <= _LONGEST_MOCK or not file_kinds.CONTROL_BYTE.search(
        content
    )


def _read_text(text: str, into: FileContents, level: int) -> None:
    into.texts.append(text)
    for run in runs_of_base64(text):
        if run.may_be_a_file:  # as in an email
            _read(run.content, into, level + 1)


def _unpacked(kind: file_kinds.Packing, content: bytes, into: FileContents) -> Iterator[bytes]:
    """Gives the files within one, and takes note of their names and its own text."""
    if kind == "zlib":
        into.count(len(inner := zlib.decompressobj().decompress(content, _MOST_OF_A_ZLIB_STREAM)))
        yield inner
    elif reader := {"pdf": read_pdf, "zip": _of_zip, "tar": _of_tar, "sqlite": _of_sqlite}.get(
        kind
    ):
        yield from reader(content, into)
    else:
        yield into.all_of(import_module(kind).open(io.BytesIO(content)))


def _of_zip(content: bytes, into: FileContents) -> Iterator[bytes]:
    from zipfile import ZipFile

    with ZipFile(io.BytesIO(content)) as archive:
        into.add_lines(names := archive.namelist())
        members = ((one.filename, into.all_of(archive.open(one))) for one in archive.infolist())
        if "[Content_Types].xml" in names or "mimetype" in names:
            yield from OfficeDocument(dict(members)).read(into)
        else:
            yield from (member for _, member in members)


def _of_tar(content: bytes, into: FileContents) -> Iterator[bytes]:
    import tarfile

    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        into.add_lines(archive.getnames())
        members = (archive.extractfile(member) for member in archive if member.isfile())
        yield from map(into.all_of, filter(None, members))


def _of_sqlite(content: bytes, into: FileContents) -> Iterator[bytes]:
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content[:18] + b"\1\1" + content[20:])  # without a log beside it
        database.text_factory = lambda text: text.decode(errors="replace")
        tables = database.execute(
            "select name from sqlite_master where rootpage and type = 'table'"
        )
        for (table,) in tables.fetchall():
            with suppress(sqlite3.Error):  # it needs an extension, and its bytes are still read
                cursor = database.execute('select * from "{}"'.format(table.replace('"', '""')))
                rows = cursor.fetchall()
                said = [list(map(_text_of_cell, row)) for row in rows]
                into.add_lines(cell for row in said for cell in row)
                into.add_table([[column[0] for column in cursor.description], *said])
                blobs = (cell for row in rows for cell in row if isinstance(cell, bytes))
                yield from (blob for blob in blobs if len(blob) > _LONGEST_ID)


def _text_of_cell(cell: object) -> str:
    """pandas stores whole numbers as fractions, if their column has a gap."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else ""
    return str(cell) if isinstance(cell, str | int) else ""
