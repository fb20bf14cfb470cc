"""How two texts differ, word by word, as data that each report draws in its own way."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Literal, NamedTuple

from agenarc._base.text import escape_controls

_WORD = re.compile(r"[A-Za-z0-9_]+(?:[-.:][A-Za-z0-9_]+)*|[^\W\u2e80-\uffff]+|\s+|.", re.DOTALL)
_SENTENCE = re.compile(r".+?(?:[\n。]|[.!?,;](?=\s)|\Z)", re.DOTALL)
_CONTEXT = 24
_LONGEST_CHANGE = 300
_MOST_CHANGES = 8
_MOST_TO_ALIGN = 2000
_MARKS = {"same": "{}", "old": "[-{}-]", "new": "{{+{}+}}"}


@dataclass(frozen=True)
class DiffSpan:
    """A run of text that both sides have, or only one."""

    side: Literal["same", "old", "new"]
    text: str


@dataclass(frozen=True)
class Diff:
    """How one place differs. As text it is one line: `place: [-old-]{+new+}`."""

    place: str
    spans: tuple[DiffSpan, ...]
    checksum: int = 0
    """Of the words that changed, whether they are shown or not."""

    def __str__(self) -> str:
        marked = "".join(_MARKS[span.side].format(span.text) for span in self.spans)
        return f"{self.place}: {marked}" if self.place else marked

    @property
    def change(self) -> str:
        """What the same edit has in common in any request, whatever stands around it."""
        return f"{re.sub(r'[0-9]+]', ']', self.place)} {self.checksum}"

    def mapped(self, change: Callable[[str], str]) -> "Diff":
        """Passes each of its texts through `change`."""
        spans = tuple(DiffSpan(span.side, change(span.text)) for span in self.spans)
        return replace(self, place=change(self.place), spans=spans)


class Replacement(NamedTuple):
    """Where a change begins and ends, in the old text and in the new."""

    start: int
    end: int
    new_start: int
    new_end: int


def replacements(old: str, new: str) -> list[Replacement]:
    """Finds the runs of words that differ. Two with only space between them are one."""
    found: list[Replacement] = []
    for one in _aligned(old, new, Replacement(0, len(old), 0, len(new)), _WORD, may_split=True):
        if found and not old[found[-1].end : one.start].strip():
            found[-1] = found[-1]._replace(end=one.end, new_end=one.new_end)
        else:
            found.append(one)
    return found


def diff_of(place: str, old: str, new: str, plain: Callable[[str], str] = str) -> Diff:
    """Shows the first changes with a little of the text around them, which `plain` may reword."""
    found = replacements(old, new)
    pairs = [(old[one.start : one.end], new[one.new_start : one.new_end]) for one in found]
    spans, done = list[DiffSpan](), 0
    for one, (removed, added) in zip(found[:_MOST_CHANGES], pairs, strict=False):
        between = _context(plain(old[done : one.start]), bool(spans), True)
        spans += [
            DiffSpan("same", between),
            DiffSpan("old", _cut(removed)),
            DiffSpan("new", _cut(added)),
        ]
        done = one.end
    more = len(found) - _MOST_CHANGES
    rest = _context(plain(old[done : found[-more].start if more > 0 else None]), True, False)
    spans.append(DiffSpan("same", rest + f" (and {more} more)" * (more > 0)))
    shown = tuple(span for span in spans if span.text) if found else ()
    return Diff(place, shown, zlib.crc32(ascii(pairs).encode())).mapped(escape_controls)


def spans_in(text: str, diffs: Iterable[Diff]) -> Iterator[DiffSpan]:
    """Cuts a message into spans. Only the lines that are one of `diffs` have an old or new side."""
    known = {str(diff).strip(): diff for diff in diffs}
    for line in re.split(r"(\n *)", text):
        if diff := known.get(line.strip()):
            yield DiffSpan("same", f"{diff.place}: " if diff.place else "")
            yield from diff.spans
        else:
            yield DiffSpan("same", line)


def _aligned(
    old: str, new: str, part: Replacement, unit: re.Pattern[str], may_split: bool = False
) -> Iterator[Replacement]:
    """Aligns a part of two texts by `unit`. A long part is first aligned by its sentences."""
    a, b = unit.findall(old, part.start, part.end), unit.findall(new, part.new_start, part.new_end)
    head = _common_length(a, b)
    tail = _common_length(a[head:][::-1], b[head:][::-1])
    at = list(accumulate(map(len, a), initial=part.start))[head : len(a) - tail + 1]
    to = list(accumulate(map(len, b), initial=part.new_start))[head : len(b) - tail + 1]
    middle = Replacement(at[0], at[-1], to[0], to[-1])
    if len(at) + len(to) <= _MOST_TO_ALIGN * (1 if unit is _WORD else 10):
        matcher = SequenceMatcher(None, a[head : len(a) - tail], b[head : len(b) - tail])
        for tag, i, j, k, m in matcher.get_opcodes():
            if tag != "equal":
                yield Replacement(at[i], at[j], to[k], to[m])
    elif may_split:
        for sentences in _aligned(old, new, middle, _SENTENCE):
            yield from _aligned(old, new, sentences, _WORD)
    else:
        yield middle


def _common_length(a: list[str], b: list[str]) -> int:
    differing = (at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


def _context(text: str, follows_change: bool, precedes_change: bool) -> str:
    head, tail = _CONTEXT * follows_change, _CONTEXT * precedes_change
    return text if len(text) <= head + tail else f"{text[:head]}...{text[len(text) - tail :]}"


def _cut(text: str) -> str:
    half = _LONGEST_CHANGE // 2
    return text if len(text) <= _LONGEST_CHANGE else f"{text[:half]}...{text[-half:]}"
