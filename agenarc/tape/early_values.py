"""Finds a redacted value in a request that comes before the one where its pattern matches.

A recording hides a customer's name in the greeting too, once a tool's result has shown it to be
one. A replay has only the stand-in to know it by, and so tries the words that stand in its place.
"""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import islice, takewhile

from agenarc._base.ordinary_values import UNSPACED_LETTER
from agenarc._base.patterns import lazy_pattern
from agenarc._base.redaction import STAND_IN, Redaction, without_escapes
from agenarc._base.trees import leaves
from agenarc.tape.encoded_text import decoded_texts
from agenarc.tape.file.exchange import Sent

_PIECE = lazy_pattern(
    rf"{STAND_IN.pattern}|(?<=\+)\d|(?<=\+\d)\d|(?<=\+\d\d)\d|\d+"  # after a country's code
    rf"|(?:(?!{UNSPACED_LETTER.pattern})[^\W\d_])+|\S"
)
_MOST_PIECES = 16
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

    def find(
        self, wanted: set[str], recorded: Iterable[Sent], live: Sent, redaction: Redaction
    ) -> str | None:
        """Gives a value of the live request that one of the `wanted` stand-ins was made for."""
        new = _text_of(live)
        self._in_vain = min(self._in_vain, _MOST_TRIES - _FEWEST_TRIES)
        for old in map(_text_of, recorded):
            for spelled in _candidates(old, new):
                for value in {spelled, spelled.replace("+", " ").strip()} - self._tried:
                    if self._in_vain >= _MOST_TRIES:
                        self.has_given_up = True
                        return None
                    self._tried.add(value)
                    self._in_vain += 1
                    if redaction.stand_in(value) in wanted:
                        self._in_vain = 0
                        return value
        return None


def in_place_of_stand_ins(recorded: Sent, live: Sent) -> Iterator[str]:
    return _candidates(_text_of(recorded), _text_of(live), with_parts=False)


def _text_of(sent: Sent) -> str:
    values = (str(value) for _, value in leaves(sent.content))
    return without_escapes("\n".join([sent.url, *values, *decoded_texts(sent.content)]))


def _candidates(old: str, new: str, with_parts: bool = True) -> Iterator[str]:
    """Gives what has taken a stand-in's place, and then the parts of all that is new."""
    lines = zip(old.splitlines(True), new.splitlines(True), strict=False)
    same = sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
    before, after = (
        list(islice(_PIECE.finditer(text, same), _MOST_PIECES_COMPARED)) for text in (old, new)
    )
    words = [piece[0] for piece in before]
    changes = SequenceMatcher(None, words, [piece[0] for piece in after]).get_opcodes()
    in_place, elsewhere = list[_Span](), list[_Span]()
    for kind, first, last, start, end in changes:
        if kind in ("replace", "insert"):
            had_one = any(map(STAND_IN.fullmatch, words[first:last]))
            (in_place if had_one else elsewhere).append((start, end))
    parts = (*_parts_of(in_place), *_parts_of(elsewhere)) if with_parts else ()
    for start, end in (*in_place, *parts):
        if not STAND_IN.search(text := new[after[start].start() : after[end - 1].end()]):
            yield text


def _parts_of(spans: list[_Span]) -> Iterator[_Span]:
    for size in range(1, _MOST_PIECES + 1):
        yield from ((at, at + size) for start, end in spans for at in range(start, end - size + 1))
