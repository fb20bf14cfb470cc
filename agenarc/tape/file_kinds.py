"""Tells by its bytes what kind of file a request or a response holds."""

import re
from contextlib import suppress

from agenarc._base.patterns import lazy_pattern

PDF, ZIP = b"%PDF-", b"PK\3\4"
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
    """Whether it is a PDF or an archive, which has offsets or checksums, and is slow to read."""
    is_tar = content[257:263] in (b"ustar\0", b"ustar ")
    return is_tar or content.startswith((PDF, ZIP)) or unpacker_of(content) is not None


def unpacker_of(content: bytes) -> str | None:
    """Names the module that decompresses it, if there is one."""
    if content.startswith(b"BZh") and content[4:10] == b"1AY&SY":
        return "bz2"
    if content.startswith(b"\xfd7zXZ\0"):
        return "lzma"
    return "gzip" if content.startswith(b"\x1f\x8b\x08") else None


def is_closed(content: bytes) -> bool:
    """Whether it is Zstandard, 7z, RAR, Parquet, Avro or LZ4, which no module of Python's reads."""
    return content.startswith(_CLOSED)


def is_media(content: bytes) -> bool:
    return _MEDIA.match(content[:8].decode("latin-1")) is not None
