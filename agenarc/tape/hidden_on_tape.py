"""Reads which placeholders and stand-ins a tape holds."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from agenarc._base.secrets import SECRET_PLACEHOLDER
from agenarc.tape.encoded_text import texts_in_base64
from agenarc.tape.file.exchange import Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.placeholders import (
    MADE_WITH_KEY,
    MARK,
    SHORT_CHECKSUM,
    WRITTEN_BACK,
    checksum_in,
    has_mark_in_base64,
    names_in,
    stand_ins_in,
)

_PROVIDERS_KEY = re.compile(r"[?&]key=%5BREDACTED%5D")


class HiddenOnTape:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape

    @cached_property
    def requests(self) -> dict[int, str]:
        """The text of each recorded request that has something hidden in it, by its turn."""
        sents = {index: turn.sent for index, turn in self.tape.exchanges.items()}
        texts: dict[int, str] = {}  # by identity: a history repeats the messages before it
        marked = {index: "".join(_marked(s, texts)) for index, s in sents.items()}
        return {index: text for index, text in marked.items() if text}

    @cached_property
    def placeholders(self) -> set[str]:
        turns = self.tape.exchanges.values()
        said = (f"{t.response.headers}{t.response.content.decode('latin-1')}" for t in turns)
        texts = (*self.requests.values(), *said)
        return {found[0] for text in texts for found in SECRET_PLACEHOLDER.finditer(text)}

    @cached_property
    def is_unnamed(self) -> bool:
        """Whether the tape is from before secrets had names, and so has one word for them all."""
        return not self.placeholders and any("REDACTED" in text for text in self.requests.values())

    @cached_property
    def has_checksums(self) -> dict[str, bool]:
        """Whether any of the tape's placeholders has one, by how they begin."""
        names = sorted(self.placeholders, key=checksum_in)
        return {MARK + "-".join(names_in(n)).partition(".")[0]: bool(checksum_in(n)) for n in names}

    @cached_property
    def has_short_checksums(self) -> bool:
        return any(map(SHORT_CHECKSUM.fullmatch, self.placeholders))

    @cached_property
    def stand_ins(self) -> dict[int, set[str]]:
        """What a key has made for each recorded request, by its turn."""
        found = {i: MADE_WITH_KEY.finditer(text) for i, text in self.requests.items()}
        return {i: {one[0] for one in each} for i, each in found.items()}

    @cached_property
    def handed_out(self) -> set[str]:
        """The stand-ins that a response was first to hold, whose values a replay never gets."""
        sent, said = set[str](), set[str]()
        for index, turn in self.tape.exchanges.items():
            sent |= self.stand_ins.get(index, set())
            said |= {one[0] for one in stand_ins_in(turn.response.content.decode("latin-1"))} - sent
        return said

    @cached_property
    def in_requests(self) -> set[str]:
        """The placeholders and the stand-ins of the recorded requests."""
        return {found[0] for found in WRITTEN_BACK.finditer("".join(self.requests.values()))}

    @cached_property
    def key_names(self) -> set[str]:
        """Names the keys that made the stand-ins of the recorded requests."""
        return {name for text in self.requests.values() for name in MADE_WITH_KEY.findall(text)}


def _marked(sent: Sent, texts: dict[int, str]) -> Iterator[str]:
    values: Iterable[Any] = (
        sent.content.values() if isinstance(sent.content, dict) else [sent.content]
    )
    yield url if _is_marked(url := _PROVIDERS_KEY.sub("", sent.url)) else ""
    for value in values:
        for part in value if isinstance(value, list) else [value]:
            if id(part) not in texts:
                text = str(part)
                if has_mark_in_base64(text):
                    text += "".join(one.plain for one in texts_in_base64(text))
                texts[id(part)] = text if _is_marked(text) else ""
            yield texts[id(part)]


def _is_marked(text: str) -> bool:
    return MARK in text or "REDACTED" in text or "__redacted." in text
