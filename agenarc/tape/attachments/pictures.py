"""Finds the properties of a JPEG or a PNG, such as its author, among the pixels."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from agenarc.tape.attachments.contents import FileContents

_APPLICATION_DATA, _COMMENT, _PIXELS = range(0xE0, 0xF0), 0xFE, 0xDA
_LONGEST_UNPACKED = 2**24


def properties_of(content: bytes, into: FileContents) -> Iterator[bytes]:
    if content.startswith(b"\x89PNG"):
        yield from _of_png(content, into)
    elif content.startswith(b"\xff\xd8"):
        yield from _of_jpeg(content)


def _of_jpeg(content: bytes) -> Iterator[bytes]:
    at = 2
    while at + 4 <= len(content) and content[at] == 0xFF and content[at + 1] != _PIXELS:
        end = at + 2 + int.from_bytes(content[at + 2 : at + 4])
        if content[at + 1] in (*_APPLICATION_DATA, _COMMENT):
            # EXIF ends in a thumbnail, whose pixels would spell texts by chance.
            yield content[at + 4 : end].partition(b"\xff\xd8\xff")[0]
        at = end


def _of_png(content: bytes, into: FileContents) -> Iterator[bytes]:
    at = 8
    while at + 8 <= len(content):
        kind, end = content[at + 4 : at + 8], at + 8 + int.from_bytes(content[at : at + 4])
        data, at = content[at + 8 : end], end + 4
        name, _, rest = data.partition(b"\0")
        if kind == b"zTXt" or (kind == b"iTXt" and rest.startswith(b"\1")):
            packed = rest[1:] if kind == b"zTXt" else rest[2:].split(b"\0", 2)[-1]
            with suppress(zlib.error):
                into.count(len(text := zlib.decompressobj().decompress(packed, _LONGEST_UNPACKED)))
                yield name + b"\0" + text
        elif kind in (b"tEXt", b"iTXt", b"eXIf"):
            yield data
