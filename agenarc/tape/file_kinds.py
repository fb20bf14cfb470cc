"""Tells by its bytes what kind of file a request or a response holds."""

import re
import zlib
from contextlib import suppress
from typing import Literal

from agenarc._base.patterns import lazy_pattern

Packing = Literal["pdf", "zip", "tar", "sqlite", "zlib", "gzip", "bz2", "lzma"]
"""The last three are the modules that open them."""
_PACKINGS: dict[bytes, Packing] = {
    b"%PDF-": "pdf",
    b"PK\3\4": "zip",
    b"SQLite format 3\0": "sqlite",
    b"\x1f\x8b\x08": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "lzma",
    **dict.fromkeys((b"x\x01", b"x\x9c", b"x\xda"), "zlib"),
}
_ENOUGH_TO_TELL = 2**16
CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
"""No text in a narrow charset has one."""
_MEDIA = lazy_pattern(
    r"(?s)\x89PNG|\xff\xd8\xff|GIF8|RIFF|ID3|\xff[\xf2\xf3\xfb]|OggS|fLaC|\x1aE\xdf\xa3|.{4}ftyp"
)
_CLOSED = (b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a", b"PAR1", b"Obj\1", b"\x04\x22\x4d\x18")


def is_plain_text(content: bytes) -> bool:
    """Whether bytes are UTF-8 in which an edit breaks nothing."""
    with suppress(UnicodeError):
        return "\0" not in content.decode() and not is_packed(content)
    return False


def is_packed(content: bytes) -> bool:
    """Whether it has offsets or checksums that an edit would break, and is slow to read."""
    return packing_of(content) is not None


def packing_of(content: bytes) -> Packing | None:
    if content[257:263] in (b"ustar\0", b"ustar "):
        return "tar"
    if content.startswith(tuple(_PACKINGS)):
        kind = next(kind for start, kind in _PACKINGS.items() if content.startswith(start))
        is_chance = (kind == "bz2" and content[4:10] != b"1AY&SY") or (
            kind == "zlib" and not _inflates(content)
        )
        return None if is_chance else kind
    # Servers put a byte order mark or a warning before a PDF, and readers pass over it.
    has_late_start = b"%PDF-" in content[:1024] and content.rstrip().endswith(b"%%EOF")
    return "pdf" if has_late_start else None


def _inflates(content: bytes) -> bool:
    with suppress(zlib.error):
        (unpacker := zlib.decompressobj()).decompress(content, _ENOUGH_TO_TELL)
        return unpacker.eof or bool(unpacker.unconsumed_tail)
    return False


def is_closed(content: bytes) -> bool:
    """Whether it is Zstandard, 7z, RAR, Parquet, Avro or LZ4, which no module of Python's reads."""
    return content.startswith(_CLOSED)


def is_media(content: bytes) -> bool:
    return _MEDIA.match(content[:8].decode("latin-1")) is not None
