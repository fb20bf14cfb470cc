"""Reaches the text that a request or response holds in another form: in base64, or as tokens."""

import base64
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from agenarc._base.patterns import lazy_pattern
from agenarc._base.secrets import Edit, apply_edits

_DIGIT = "[A-Za-z0-9+/_-]"
_LINE_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
_BASE64 = lazy_pattern(
    rf"(?:(?<![\w+.\\-])|(?<=\\n))(?={_DIGIT}{{12}})"
    rf"(?:{_DIGIT}{{60,76}}+{_LINE_BREAK}(?={_DIGIT}))*+{_DIGIT}++={{0,2}}+",
    re.ASCII,
)
# A run may be no text as a whole: a word follows on the next line, or it ends a URL's path.
_FULL_LINE = lazy_pattern(rf"(?<!\\){_DIGIT}{{60,}}+")
_PART_OF_A_PATH = lazy_pattern(r"[\w+-]{16,}+=*", re.ASCII)
_LONGEST_IN_PIECES = 2048
_LONGEST_TEXT_BY_CHANCE = 48
_LONGEST_CUT_LETTER = 3
_BY_MARK = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]")
_WAS_WESTERN = b"__charset.cp1252__"
_GOES_ON = lazy_pattern(r"\.\w")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_TOKENS = lazy_pattern(r'"logprobs(?:Result)?": ?[\[{]')
_WITHOUT_TEXT = {"token": "", "tokenId": 0, "bytes": None, "tokens": []}


class EncodedText(NamedTuple):
    """A run of base64 within a text, and the text that it spells."""

    run: re.Match[str]
    plain: str
    charset: str
    says_charset: bool = False

    def replaced_by(self, plain: str, to_keep: bool = False) -> Edit:
        """Gives the edit that has it spell another text, in one line.

        One `to_keep` says its charset if it has lost the letters that showed it.
        """
        is_for_urls = "-" in self.run[0] or "_" in self.run[0]
        encode = base64.urlsafe_b64encode if is_for_urls else base64.b64encode
        spelled = plain.encode(
            self.charset, "surrogateescape" if self.charset == "utf-8" else "replace"
        )
        if to_keep and self.charset == "cp1252" and spelled.isascii():
            spelled += _WAS_WESTERN
        return *self.run.span(), encode(spelled).decode()


def texts_in_base64(text: str) -> Iterator[EncodedText]:
    """Finds those that a text holds, as an attachment, a file from an API or a tool's bytes."""
    for run in _BASE64.finditer(text):
        # The parts of a web token are left alone, since it is hidden as a whole or not at all.
        if _GOES_ON.match(text, run.end()):
            continue
        if whole := _decoded(run):
            yield whole
        elif len(run[0]) <= _LONGEST_IN_PIECES:
            pieces = _FULL_LINE if _is_wrapped(run) else _PART_OF_A_PATH
            parts = (one for one in pieces.finditer(text, *run.span()) if one[0] != run[0])
            yield from filter(None, map(_decoded, parts))


def _decoded(run: re.Match[str]) -> EncodedText | None:
    """Reads a run that is text, though it may be cut short or be in an older charset."""
    digits = (re.sub(_LINE_BREAK, "", run[0]) if _is_wrapped(run) else run[0]).rstrip("=")
    spelled = base64.urlsafe_b64decode(f"{digits[:-1] if len(digits) % 4 == 1 else digits}==")
    if spelled.endswith(_WAS_WESTERN):
        return EncodedText(
            run, spelled.removesuffix(_WAS_WESTERN).decode("latin-1"), "cp1252", True
        )
    if wide := _BY_MARK.get(spelled[:2]):
        with suppress(UnicodeError):
            return EncodedText(run, spelled.decode(wide), wide)
    # A PDF may read as text, but its offsets would be wrong after any change.
    if b"\0" in spelled or spelled.startswith(b"%PDF-"):
        return None
    readable = spelled.decode(errors="ignore")
    strays = len(spelled) - len(readable.encode())
    may_be_chance = len(spelled) < _LONGEST_TEXT_BY_CHANCE and strays > len(spelled) / 10
    if strays and (may_be_chance or _CONTROL.search(spelled)):
        return None
    if not strays or (strays <= _LONGEST_CUT_LETTER and not readable.isascii()):
        return EncodedText(run, spelled.decode(errors="surrogateescape"), "utf-8")
    if _NOT_WESTERN.search(spelled):  # only its ASCII is read, and the other bytes stay
        return EncodedText(run, spelled.decode("ascii", "surrogateescape"), "utf-8")
    return EncodedText(run, spelled.decode("cp1252"), "cp1252")


def _is_wrapped(run: re.Match[str]) -> bool:
    return "\n" in run[0] or "\\" in run[0]


def decoded_texts(data: Any) -> list[str]:
    """Lists the texts that the strings of JSON data hold in base64."""
    if isinstance(data, str):
        return [one.plain for one in texts_in_base64(data)]
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [text for item in items for text in decoded_texts(item)]


def edits_in_base64(
    text: str, editor: Callable[[str, None], list[Edit]], to_keep: bool = False
) -> list[Edit]:
    found = ((one, editor(one.plain, None)) for one in texts_in_base64(text))
    return [
        one.replaced_by(apply_edits(one.plain, edits), to_keep)
        for one, edits in found
        if edits or (one.says_charset and not to_keep)
    ]


@cache
def marks_in_base64(mark: bytes) -> tuple[bytes, ...]:
    """Gives for each way to spell and align a mark what its neighbours do not bear on."""
    wide = mark.decode().encode("utf-16-le")
    parts = (spelled[start:] for spelled in (mark, wide) for start in range(3))
    return tuple(base64.b64encode(part[: len(part) // 3 * 3]) for part in parts)


def lists_tokens(content: bytes) -> bool:
    return b"logprobs" in content and _TOKENS.search(content.decode("latin-1")) is not None


def without_tokens(data: Any, is_within: bool = False) -> Any:
    """Keeps of a reply's log probabilities only the numbers, since its tokens spell its text."""
    if isinstance(data, list):
        return [without_tokens(item, is_within) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: _WITHOUT_TEXT[key]
        if is_within and key in _WITHOUT_TEXT
        else without_tokens(value, is_within or key.startswith("logprobs"))
        for key, value in data.items()
    }
