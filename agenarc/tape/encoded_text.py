"""Reaches the text that a request or response holds in another form: in base64, or as tokens."""

import base64
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from agenarc._base.patterns import lazy_pattern
from agenarc._base.text_edits import Edit, apply_edits
from agenarc.tape.file_kinds import CONTROL_BYTE, is_packed

_DIGIT = "[A-Za-z0-9+/_-]"
_LINE_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
# A PDF, an archive or a hidden file is known by its start, even if indented, quoted or escaped.
_FILE_START = "UEsDB|JVBERi|H4sI|U1FMaXRl|/Td6WF|QlpoO|UEFSM|KLUv|X19yZWRh"
_ESCAPE = r"%2[BF]|\\++(?:/|u002[Bb])"
_ESCAPED_DIGIT = f"(?:{_DIGIT}|{_ESCAPE})"
_INDENTED_BREAK = r"(?:[\r\n]|\\+[rn]|&#(?:1[03]|x[ADad]);|%0[AD])++(?:[ \t>]|\\+t)*+"
_BASE64 = lazy_pattern(
    rf"(?={_FILE_START})(?:(?<![\w+.\\-])|(?<=\\n)|(?<=%2[2C]))(?={_ESCAPED_DIGIT}{{12}})"
    rf"(?:{_ESCAPED_DIGIT}{{60,128}}+{_INDENTED_BREAK}(?={_ESCAPED_DIGIT}))*+"
    rf"(?:{_DIGIT}++|{_ESCAPE})++(?:=|%3D){{0,2}}+"
    rf"|(?!2[2C](?:{_FILE_START}))(?:(?<![\w+.\\-])|(?<=\\n))(?={_DIGIT}{{12}})"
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
_TOKENS = lazy_pattern(r'"logprobs(?:Result)?": ?[\[{]')
_WITHOUT_TEXT = {"token": "", "tokenId": 0, "bytes": None, "tokens": []}


class Base64Run(NamedTuple):
    """A run of base64 digits within a text, and the bytes that it spells."""

    found: re.Match[str]
    content: bytes

    @property
    def may_be_a_file(self) -> bool:
        """Whether it is unlike a word or an id, which spells a few bytes too."""
        found = self.found
        is_announced = found[0].endswith("=") or found.string.endswith("base64,", 0, found.start())
        return len(self.content) >= _LONGEST_TEXT_BY_CHANCE or is_announced

    def replaced_by(self, content: bytes) -> Edit:
        """Gives the edit that has it spell other bytes, in one line."""
        is_for_urls = "-" in self.found[0] or "_" in self.found[0]
        encode = base64.urlsafe_b64encode if is_for_urls else base64.b64encode
        return *self.found.span(), encode(content).decode()


class EncodedText(NamedTuple):
    """A run of base64 that spells a text."""

    run: Base64Run
    plain: str
    charset: str
    says_charset: bool = False

    def spelled(self, plain: str) -> bytes:
        return plain.encode(
            self.charset, "surrogateescape" if self.charset == "utf-8" else "replace"
        )

    def replaced_by(self, plain: str, to_keep: bool = False) -> Edit:
        """Gives the edit that has it spell another text.

        One `to_keep` says its charset if it has lost the letters that showed it.
        """
        spelled = self.spelled(plain)
        if to_keep and self.charset == "cp1252" and spelled.isascii():
            spelled += _WAS_WESTERN
        return self.run.replaced_by(spelled)


FileEditor = Callable[[Base64Run, list[EncodedText]], Edit | None]
"""A function that may replace a run as a whole, given the texts that it spells."""


def runs_of_base64(text: str) -> Iterator[Base64Run]:
    for found in _BASE64.finditer(text):
        # The parts of a web token are left alone, since it is hidden as a whole or not at all.
        if not _GOES_ON.match(text, found.end()):
            yield _run(found)


def texts_in_base64(text: str) -> Iterator[EncodedText]:
    """Finds those that a text holds, as an attachment, a file from an API or a tool's bytes."""
    for run in runs_of_base64(text):
        yield from _texts_in(run)


def _texts_in(run: Base64Run) -> list[EncodedText]:
    if is_packed(run.content):  # it may read as text, but its offsets would be wrong after a change
        return []
    return [whole] if (whole := _decoded(run)) else list(_texts_in_pieces(run.found))


def _texts_in_pieces(run: re.Match[str]) -> Iterator[EncodedText]:
    if len(run[0]) <= _LONGEST_IN_PIECES:
        pieces = _FULL_LINE if _is_wrapped(run) else _PART_OF_A_PATH
        parts = (one for one in pieces.finditer(run.string, *run.span()) if one[0] != run[0])
        yield from filter(None, (_decoded(_run(part)) for part in parts))


def _run(found: re.Match[str]) -> Base64Run:
    digits = found[0]
    if _is_wrapped(found):
        digits = re.sub(r"\\+u002[Bb]", "+", re.sub(_INDENTED_BREAK, "", digits)).replace("\\", "")
    digits = unquote(digits).rstrip("=")
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return Base64Run(found, base64.urlsafe_b64decode(f"{whole}=="))


def _decoded(run: Base64Run) -> EncodedText | None:
    """Reads a run that is text, though it may be cut short or be in an older charset."""
    spelled = run.content
    if spelled.endswith(_WAS_WESTERN):
        return EncodedText(
            run, spelled.removesuffix(_WAS_WESTERN).decode("latin-1"), "cp1252", True
        )
    if wide := _BY_MARK.get(spelled[:2]):
        with suppress(UnicodeError):
            return EncodedText(run, spelled.decode(wide), wide)
    if b"\0" in spelled:
        return None
    readable = spelled.decode(errors="ignore")
    strays = len(spelled) - len(readable.encode())
    may_be_chance = len(spelled) < _LONGEST_TEXT_BY_CHANCE and strays > len(spelled) / 10
    if strays and (may_be_chance or CONTROL_BYTE.search(spelled)):
        return None
    if not strays or (strays <= _LONGEST_CUT_LETTER and not readable.isascii()):
        return EncodedText(run, spelled.decode(errors="surrogateescape"), "utf-8")
    if _NOT_WESTERN.search(spelled):  # only its ASCII is read, and the other bytes stay
        return EncodedText(run, spelled.decode("ascii", "surrogateescape"), "utf-8")
    return EncodedText(run, spelled.decode("cp1252"), "cp1252")


def _is_wrapped(run: re.Match[str]) -> bool:
    return any(map(run[0].__contains__, ("\n", "\r", "\\", "&", "%0")))


def decoded_texts(data: Any) -> list[str]:
    """Lists the texts that the strings of JSON data hold in base64."""
    if isinstance(data, str):
        return [one.plain for one in texts_in_base64(data)]
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [text for item in items for text in decoded_texts(item)]


def edits_in_base64(
    text: str, editor: Callable[[str, None], list[Edit]], files: FileEditor, to_keep: bool = False
) -> list[Edit]:
    """Has `files` replace each run as a whole, or else `editor` edit the text that it spells."""
    edits = []
    for run in runs_of_base64(text):
        texts = _texts_in(run)
        if run.may_be_a_file and (whole := files(run, texts)):
            edits.append(whole)
            continue
        for one in texts:
            if (within := editor(one.plain, None)) or (one.says_charset and not to_keep):
                edits.append(one.replaced_by(apply_edits(one.plain, within), to_keep))
    return edits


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
