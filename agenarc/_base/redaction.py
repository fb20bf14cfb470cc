"""Finds what `redact:` patterns match, and makes the stand-in for each value."""

import hmac
import html
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import pbkdf2_hmac
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from agenarc._base.keys import key_for
from agenarc._base.patterns import lazy_pattern
from agenarc._base.redacted_groups import ESCAPED_LETTER, GroupFinder

STAND_IN = re.compile(r"__redacted\.([a-p]{4})[a-p]{12}__")
"""Its first letters tell which key made it."""
MADE_UP_NUMBER = re.compile(r"(?<!\d)909090\d{9}(?!\d)")
"""What an agent is given for a hidden number that its run does not have."""

_HAS_CONTEXT = lazy_pattern(r"\(\?(?:P<value>|<?[=!])|(?<![\[\\])\^|(?<!\\)\$|\\[AZ]")
_BOUNDARY = lazy_pattern(r"(?<!\\)\\[bB]")
_ROUNDS = 4000  # Stored stand-ins depend on it.
_START = 3
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_JSON_ESCAPE = r'\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
_URL_ESCAPE = r"(?:%[0-9A-F]{2})+"
_HTML_ESCAPE = r"&#0?(?:64|46|x40|x2[eE]);"  # with which pages keep addresses from robots
_ESCAPE = lazy_pattern(f"{_JSON_ESCAPE}|{_URL_ESCAPE}|{_HTML_ESCAPE}")


class RedactKey(NamedTuple):
    """A key for stand-ins, and the variable or the file that it came from."""

    text: str | None
    source: str = ""

    @property
    def name(self) -> str:
        """The letters with which each of its stand-ins begins."""
        return "aaaa" if self.text is None else _letters("", os.fsencode(self.text))[:4]


EMPTY_KEY = RedactKey("")
"""What made the stand-ins of the earliest tapes that have any."""
LACKING_KEY = RedactKey(None)
"""With it, values are only numbered as they come. That will do for a report, but for no tape."""


class Redaction:
    """A stand-in is a keyed hash, so nobody who lacks the key can try likely values."""

    def __init__(
        self, patterns: Sequence[str], key: RedactKey, earlier: "Redaction | None" = None
    ) -> None:
        self.patterns, self.key = tuple(patterns), key
        self._compiled = [re.compile(pattern) for pattern in patterns]
        self._numbers: dict[str, int] = earlier._numbers if earlier else {}
        self.in_files: dict[str, None] = earlier.in_files if earlier else {}
        """The private values of files, which may hold far more than a run repeats."""
        self._by_start: dict[str, list[str]] = earlier._by_start if earlier else {}
        self.recorded: Collection[str] = earlier.recorded if earlier else ()
        """The stand-ins of the tape that plays. An older one's may reach past a string's end."""

    def stand_in(self, value: str) -> str:
        return f"__redacted.{self.checksum(value)}__"

    def checksum(self, value: str) -> str:
        if self.key.text is None:
            number = self._numbers.setdefault(value, len(self._numbers))
            letters = f"{number:012x}".translate(_AS_LETTERS)
        else:
            letters = _letters(value, os.fsencode(self.key.text))[:12]
        return self.key.name + letters

    def stand_in_for_file(self, content: bytes) -> str:
        digest = hmac.digest(key_for("stand-in", self.key.text or ""), content, "sha256").hex()
        if self.key.text is None:
            return self.stand_in(digest)
        return f"__redacted.{self.key.name}{digest[:12].translate(_AS_LETTERS)}__"

    def expect(self, values: Iterable[str]) -> None:
        """Takes note of a file's values, for `expected_in` to find."""
        for value in values:
            if value not in self.in_files:
                self.in_files[value] = None
                self._by_start.setdefault(value[:_START], []).append(value)

    def expected_in(self, text: str) -> list[str]:
        if not self._by_start:
            return []
        plain = without_escapes(text)
        starts = {plain[at : at + n] for n in (_START - 1, _START) for at in range(len(plain))}
        alike = (self._by_start[start] for start in sorted(starts & self._by_start.keys()))
        return [value for values in alike for value in values if value in plain]

    def may_miss_one_in(self, text: str) -> bool:
        """Whether a text that it has cleaned may still hold a value, for want of its context."""
        unbounded = (_BOUNDARY.sub("(?:)", p) for p in self.patterns if _BOUNDARY.search(p))
        has_context = any(map(_HAS_CONTEXT.search, self.patterns))
        return has_context or any(re.search(pattern, text) for pattern in unbounded)

    def covers(self, text: str) -> bool:
        return any(pattern.fullmatch(text) for pattern in self._compiled)

    def matches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Gives each span and its value, which may have the escapes of JSON, HTML or a URL."""
        plain, places = _unescaped(text)
        for pattern in self._compiled:
            if "value" in pattern.groupindex:
                spans = GroupFinder(text, plain, places).spans(pattern, self._is_recorded)
            else:
                spans = ((*found.span(), False) for found in pattern.finditer(plain))
            for start, end, is_nested in spans:
                if any(map(str.isalnum, value := plain[start:end])):
                    yield places[start], places[end], _out_of_nesting(value) if is_nested else value

    def _is_recorded(self, value: str) -> bool:
        return bool(self.recorded) and self.stand_in(value) in self.recorded


def checksum_of(value: str) -> str:
    """Gives eight letters by which a long random value is known again, and which hide it."""
    return _letters(value, b"")[:8]


def number_for(placeholder: str) -> str:
    """Makes up a number for a placeholder, with few enough digits for JavaScript."""
    return f"909090{crc32(placeholder.encode()) % 10**9:09}"


@lru_cache(maxsize=65536)
def _letters(value: str, key: bytes) -> str:
    digest = pbkdf2_hmac("sha256", value.encode(errors="surrogatepass"), b"agenarc" + key, _ROUNDS)
    return digest.hex().translate(_AS_LETTERS)


def without_escapes(text: str) -> str:
    return _unescaped(text)[0]


def _out_of_nesting(value: str) -> str:
    """Unescapes once, and again for as long as a letter is left escaped."""
    plain = without_escapes(value)
    return _out_of_nesting(plain) if plain != value and ESCAPED_LETTER.search(plain) else plain


def _unescaped(text: str) -> tuple[str, Sequence[int]]:
    """Gives the text without escapes, and where each of its characters was, and its end."""
    if "\\" not in text and "%" not in text and "&#" not in text:
        return text, range(len(text) + 1)
    pieces, places, done = list[str](), list[int](), 0
    for found in _ESCAPE.finditer(text):
        meant = _meaning(found[0])
        pieces += [text[done : found.start()], meant]
        places += range(done, found.start())
        at = found.start()
        for character in meant:
            places.append(at)
            at += 3 * len(character.encode(errors="replace")) if meant != found[0] else 1
        done = found.end()
    return "".join([*pieces, text[done:]]), [*places, *range(done, len(text) + 1)]


def _meaning(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    try:
        return unquote(escape, errors="strict") if escape[0] == "%" else json.loads(f'"{escape}"')
    except ValueError:
        return escape
