"""Finds a redacted value in a request that comes before the one where its pattern matches.

A recording hides a customer's name in the greeting too, once a tool's result has shown it to be
one. A replay has only the stand-in to know it by, and so tries the words that stand in its place.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import chain, filterfalse, islice
from urllib.parse import parse_qsl, unquote

from agenarc._base.ordinary_values import UNSPACED_LETTER
from agenarc._base.patterns import lazy_pattern
from agenarc._base.redaction import Redaction, without_escapes
from agenarc._base.secret_signs import can_be_hidden
from agenarc._base.trees import leaves
from agenarc._base.values import json_or_none
from agenarc.tape.encoded_text import decoded_texts
from agenarc.tape.file.exchange import Sent
from agenarc.tape.made_values import PLACEHOLDER
from agenarc.tape.placeholders import MADE_WITH_KEY, WRITTEN_BACK

_PIECE = lazy_pattern(
    rf"{MADE_WITH_KEY.pattern}|(?<=\+)\d|(?<=\+\d)\d|(?<=\+\d\d)\d|\d+"  # after a country's code
    rf"|(?:(?!{UNSPACED_LETTER.pattern})[^\W\d_])+|\S"
)
_SENTENCE_END = lazy_pattern(r"(?<=\n)|(?<=[a-z]{4}\. )|(?<=\},)|(?<=。)")
_NOT_PLAIN = lazy_pattern(f"{WRITTEN_BACK.pattern}|{PLACEHOLDER.pattern}")
_WORD = lazy_pattern(r"""[^\s"'(`]\S*[^\s"'.,;:?!)`]""")
_TWO_WORDS = lazy_pattern(r"[A-Za-z][a-z]{0,10}['-][a-z]{1,11}")
_OF_AN_ID_OR_TIME = lazy_pattern(r"(?:-[\da-f]{4}){3}-|\d{4}-\d\d-\d\d|\d:\d\d:\d\d")
_OF_THE_PROTOCOL = ("role", "type", "model")
_CONTEXT = 10
_MOST_PLACES = 200
_MOST_FITS = 5
_USUAL_PIECES = 16
_LONGEST_VALUE = 200
_WIDEST_GAP = 3
_MOST_PIECES_COMPARED = 5000
_MOST_TRIES = 1500
"""Each takes some milliseconds, by design of the hash."""
_FEWEST_TRIES = 20
"""What each further request gets once those are spent."""

_Span = tuple[int, int]


class EarlyValues:
    def __init__(self) -> None:
        self._tried: set[str] = set()
        self._in_vain = 0
        self.has_given_up = False
        """Whether the last search ended before it had tried all."""

    def find(
        self, wanted: set[str], recorded: Iterable[Sent], live: Sent, redaction: Redaction
    ) -> str | None:
        """Gives a value of the live request that has one of the `wanted` keyed checksums."""
        new, self.has_given_up = text_of(live), False
        self._in_vain = min(self._in_vain, _MOST_TRIES - _FEWEST_TRIES)
        for old in map(text_of, recorded):
            change = _Change(old, new)
            for value in _readings(chain(change.between_same_words(), change.candidates())):
                if value in self._tried:
                    continue
                if self._in_vain >= _MOST_TRIES:
                    self.has_given_up = True
                    return None
                self._tried.add(value)
                self._in_vain += 1
                if redaction.checksum(value) in wanted:
                    self._in_vain = 0
                    return value
            self.has_given_up |= change.is_too_long
        return None


def in_place_of_stand_ins(recorded: Sent, live: Sent) -> Iterator[str]:
    change = _Change(text_of(recorded), text_of(live))
    return _readings(chain(change.between_same_words(), change.candidates(with_parts=False)))


def new_texts(recorded: Sent, live: Sent) -> list[str]:
    """Lists the texts of a cleaned request that the recorded one lacks, less what is hidden."""
    old = set(_plain_parts(recorded))
    return [part for part in dict.fromkeys(_plain_parts(live)) if part not in old]


def odd_new_words(recorded: Sent, live: Sent) -> list[str]:
    """Lists those that may be a password: no plain words, and no ids or times that a run makes."""
    old, new = text_of(recorded), text_of(live)
    words = (word for text in new_texts(recorded, live) for word in _WORD.findall(text))
    odd = [w for w in words if can_be_hidden(w) and not _TWO_WORDS.fullmatch(w) and w not in old]
    has_more_ids = len(_OF_AN_ID_OR_TIME.findall(new)) > len(_OF_AN_ID_OR_TIME.findall(old))
    return odd if has_more_ids else list(filterfalse(_OF_AN_ID_OR_TIME.search, odd))


def _plain_parts(sent: Sent) -> Iterator[str]:
    address = sent.address
    query = [value for _, value in parse_qsl(address.query)]
    data = [unquote(address.path).split("/"), query, sent.content, decoded_texts(sent.content)]
    # A report may show the JSON of a tool's result in another layout.
    within = [json_or_none(text) for _, text in leaves(data) if str(text).startswith(("{", "["))]
    for steps, value in leaves([data, within]):
        if type(value) in (str, int) and steps[-1] not in _OF_THE_PROTOCOL:
            yield from map(str.strip, _NOT_PLAIN.sub("\0", str(value)).split("\0"))


def text_of(sent: Sent) -> str:
    values = (str(value) for _, value in leaves(sent.content))
    return without_escapes("\n".join([sent.url, *values, *decoded_texts(sent.content), ""]))


def _readings(texts: Iterable[str]) -> Iterator[str]:
    """Gives each as it is and as a form's field, unless part of it is hidden already."""
    for text in filterfalse(MADE_WITH_KEY.search, texts):
        yield from dict.fromkeys([text, text.replace("+", " ").strip()])


class _Change:
    """The lines and sentences in which two requests differ."""

    def __init__(self, old: str, new: str) -> None:
        before, after = _SENTENCE_END.split(old), _SENTENCE_END.split(new)
        common = set(before).intersection(after)
        self._old, self._new = (
            "".join("\n" if part in common else part for part in parts) for parts in (before, after)
        )
        self.is_too_long = False
        """Whether `candidates` has left some of it out."""

    def between_same_words(self) -> Iterator[str]:
        """Gives what stands between a stand-in's neighbours, however much else has changed."""
        old, new = f"\n{self._old}", f"\n{self._new}"
        for place in islice(MADE_WITH_KEY.finditer(old), _MOST_PLACES):
            lead = old[max(place.start() - _CONTEXT, 0) : place.start()]
            tail = old[place.end() : place.end() + _CONTEXT]
            lead, tail = lead[max(lead.rfind("\n"), 0) :], "".join(tail.partition("\n")[:2])
            if (lead + tail).strip():
                between = f"{re.escape(lead)}(.{{1,{_LONGEST_VALUE}}}?){re.escape(tail)}"
                yield from (found[1] for found in islice(re.finditer(between, new), _MOST_FITS))

    def candidates(self, with_parts: bool = True) -> Iterator[str]:
        """Gives what has taken a stand-in's place, and then the parts of all that is new."""
        before, after = (
            list(islice(_PIECE.finditer(text), _MOST_PIECES_COMPARED))
            for text in (self._old, self._new)
        )
        self.is_too_long = len(after) == _MOST_PIECES_COMPARED
        words = [piece[0] for piece in before]
        changes = SequenceMatcher(None, words, [piece[0] for piece in after]).get_opcodes()
        in_place, elsewhere = list[_Span](), list[_Span]()
        for kind, first, last, start, end in changes:
            if kind in ("replace", "insert"):
                had_one = any(map(MADE_WITH_KEY.fullmatch, words[first:last]))
                (in_place if had_one else elsewhere).append((start, end))
        joined = _joined(sorted(in_place + elsewhere))
        wide = [(max(a - _WIDEST_GAP, 0), min(b + _WIDEST_GAP, len(after))) for a, b in joined]
        parts = chain(*map(_parts_of, (in_place, joined, wide)), _long_parts_of(wide, after))
        for start, end in chain(in_place, parts if with_parts else ()):
            yield self._new[after[start].start() : after[end - 1].end()]


def _joined(spans: list[_Span]) -> list[_Span]:
    """Bridges small gaps, since a value may have a comma or a word in common with the old text."""
    joined = list[_Span]()
    for start, end in spans:
        is_near = joined and start - joined[-1][1] <= _WIDEST_GAP
        joined.append((joined.pop()[0] if is_near else start, end))
    return joined


def _parts_of(spans: list[_Span]) -> Iterator[_Span]:
    for size in range(1, _USUAL_PIECES + 1):
        yield from ((at, at + size) for start, end in spans for at in range(start, end - size + 1))


def _long_parts_of(spans: list[_Span], pieces: list[re.Match[str]]) -> Iterator[_Span]:
    """Gives those that could be an address, which begins with a word and has no quotes."""
    for start, end in spans:
        for first in (at for at in range(start, end) if pieces[at][0].isalnum()):
            for last in range(first, end):
                length = pieces[last].end() - pieces[first].start()
                if length > _LONGEST_VALUE or pieces[last][0] == '"':
                    break
                if last - first >= _USUAL_PIECES:
                    yield first, last + 1
