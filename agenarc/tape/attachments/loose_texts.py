"""Finds the text in bytes whose charset or format nothing tells."""

import re
from contextlib import suppress

from agenarc._base.patterns import lazy_pattern

_OLDER_CHARSETS = (
    *("gb18030", "cp950", "cp932", "euc_jp", "cp949", "cp1251", "cp1250", "cp1254", "cp1253"),
    *("cp1255", "cp1256", "cp1257", "cp874", "koi8_r", "iso8859_2"),
)
_PLAIN_BYTES = bytes([0, 10, *range(32, 127)])
_LETTER = r"[^\0-\x08\x0e-\x1f\x7f\ufffd]"
_STRING = lazy_pattern(f"{_LETTER}{{6,}}")
_LONG_STRING = lazy_pattern(f"{_LETTER}{{12,}}")
_UNLIKE_NOISE = lazy_pattern(r"[a-z]{4}|[\d-]{7}|.{24}")
_WIDE_STRING = lazy_pattern(r"(?:[ -~]\0{1,3}(?=[ -~])){5,}+[ -~]")
# As msgpack and pickle write a mapping: a name, a few bytes that give a length, and its value.
_FIELD = lazy_pattern(
    r"(?<![\w-])([\w-]{0,40}(?:[Kk]ey|[Tt]oken|[Ss]ecret|[Pp]assword))[^ -~]{1,6}([!-~]{6,})"
)


def in_older_charsets(content: bytes) -> list[str]:
    """Gives each way in which the lines that are not ASCII could read."""
    foreign = b"\n".join(line for line in content.splitlines() if not line.isascii())
    return [foreign.decode(name, "replace") for name in ("utf-8", *_OLDER_CHARSETS)]


def in_wide_charsets(content: bytes) -> list[str]:
    texts = []
    for charset in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        with suppress(UnicodeError):
            text = content.decode(charset).removeprefix("\ufeff")
            if re.search("[ -~]", text) and "".join(text.split()).isprintable():
                texts.append(text)
    return texts


def strings_in(content: bytes, has_fields: bool) -> list[str]:
    """Among bytes that look random, such as numbers, it takes only what chance would not give."""
    text = content.decode(errors="replace")
    if len(content.translate(None, _PLAIN_BYTES)) > 0.4 * len(content):
        found = list(filter(_UNLIKE_NOISE.search, _LONG_STRING.findall(text)))
    else:
        wide = (run.replace("\0", "") for run in _WIDE_STRING.findall(text))
        found = [*_STRING.findall(text), *wide]
    if has_fields and any(word in text for word in ("ey", "oken", "ecret", "assword")):
        found += (f"{name}={value}" for name, value in _FIELD.findall(text))
    return ["\n".join(found)]
