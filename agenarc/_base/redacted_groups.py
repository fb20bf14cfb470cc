"""Finds a `redact:` pattern's group `value` in printed data, where `.+` runs past a string's end.

The data may be JSON, also within JSON or after other words, Python's `repr`, or a log's fields.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from agenarc._base.patterns import lazy_pattern

_QUOTES = "\"'"
_ANY_QUOTE = lazy_pattern(f"[{_QUOTES}]")
_IN_QUOTES = lazy_pattern(rf'[{_QUOTES}]([^"]+)[{_QUOTES}][\s,}}\])]*')
# The cells of a CSV or of SQL, and HTML's attributes, do not count: a pattern may be for the rest.
_BEFORE_AN_ITEM = lazy_pattern(r"[:,\[]\s*+\Z")
_BEFORE_A_FIELD = lazy_pattern(r"^[^<\n]*=\Z", re.MULTILINE)
_AFTER_A_STRING = lazy_pattern(r"\s*+[,}\])]| [\w.]++=|\r?\n|\Z")
_END_OF_A_STRING = lazy_pattern(rf"(?<!\\)\\*+[{_QUOTES}](?=\s*+[,}}\])])")
ESCAPED_LETTER = lazy_pattern(r"\\u[\da-f]{4}")
_BRACKET = lazy_pattern(r"[{\[]")
_LINE_BREAK = lazy_pattern(r"(?<!\n)\n{1,5}+(?!\n)")
"""A longer run is what is left of a value that is hidden already."""
_LONGEST_STRING = 4096
_LONGEST_LEAD = 200

_Span = tuple[int, int]


class GroupFinder:
    """`plain` is the text without its escapes, and `places` has where each character was."""

    def __init__(self, text: str, plain: str, places: Sequence[int]) -> None:
        self._text, self._plain, self._places = text, plain, places

    def spans(
        self, pattern: re.Pattern[str], is_recorded: Callable[[str], bool]
    ) -> Iterator[tuple[int, int, bool]]:
        """Gives each value's span, and whether it is to be unescaped once more.

        A value ends with its string if that is safe, unless the tape has it at full length. Within
        one that does not, it gives the shorter values too, since those are what other texts repeat.
        """
        plain, at, cut_until = self._plain, 0, 0
        while at < len(plain) and (found := pattern.search(plain, at)):
            (start, end), at = found.span("value"), max(found.end(), found.start() + 1)
            is_nested = self._is_nested(start, end)
            if not _ANY_QUOTE.search(plain, start, end):
                yield start, end, is_nested and not is_recorded(plain[start:end])
                continue
            bare = _IN_QUOTES.fullmatch(plain, start, end)
            within = None if bare else self._within_string(found)
            is_cut = (bare or within) and (start < cut_until or not is_recorded(plain[start:end]))
            if is_cut and bare:
                yield *bare.span(1), is_nested
            elif is_cut and within:
                cut_until, at = end, within.end()
                yield *within.span("value"), is_nested
            else:
                yield start, end, False
                yield from ((a, b, is_nested) for a, b in _shorter_ones(found) if b <= end)

    def _is_nested(self, start: int, end: int) -> bool:
        """Whether a value was escaped twice, as its own letters or its string's quotes show."""
        if ESCAPED_LETTER.search(self._plain, start, end):
            return True
        opening = self._plain.find("\\", start, end) >= 0 and self._opening(start, '"')
        return bool(opening and opening[1])

    def _within_string(self, found: re.Match[str]) -> re.Match[str] | None:
        """Matches again within the string in which it began, if the pattern is for one line."""
        start, end = found.span("value")
        ends = filter(None, (self._end_of_string(found.start(), quote) for quote in _QUOTES))
        if not start < (closing := min(ends, default=0)) < end:
            return None
        line = self._plain[found.start() : closing]
        longer = found.re.match(f"{line}\nmore")
        is_for_lines = longer and longer.end("value") > len(line)
        if is_for_lines and any(map(str.isalnum, self._plain[closing:end])):
            return None
        within = found.re.match(self._plain, found.start(), closing)
        return within if within and any(map(str.isalnum, within["value"] or "")) else None

    def _opening(self, inside: int, quote: str) -> tuple[int, str] | None:
        """Gives the quote's place in the text, and the backslashes before it."""
        text, at = self._text, self._places[inside]
        if (opening := text.rfind(quote, max(at - _LONGEST_STRING, 0), at)) < 0:
            return None
        lead = text[max(opening - _LONGEST_LEAD, 0) : opening]
        escape = "\\" * (len(lead) - len(lead := lead.rstrip("\\")))
        is_item = self._first_bracket < opening and _BEFORE_AN_ITEM.search(lead)
        return (opening, escape) if is_item or not opening or _BEFORE_A_FIELD.search(lead) else None

    def _end_of_string(self, inside: int, quote: str) -> int | None:
        """Gives where a string with such quotes ends, or a line of one that is escaped twice."""
        if not (found := self._opening(inside, quote)):
            return None
        text, at, (opening, escape) = self._text, self._places[inside], found
        unescaped = rf"(?<!\\){re.escape(escape)}"
        closing = re.compile(unescaped + quote).search(text, at)
        if not closing or not _AFTER_A_STRING.match(text, closing.end()):
            return None
        is_cell = not opening and closing.end() < len(text)  # one string alone is JSON
        if is_cell or _LINE_BREAK.search(text, opening, closing.end()):
            return None
        line_end = escape and re.compile(rf"{unescaped}\\n").search(text, at, closing.start())
        return bisect_left(self._places, (line_end or closing).start())

    @cached_property
    def _first_bracket(self) -> int:
        return found.start() if (found := _BRACKET.search(self._text)) else len(self._text)


def _shorter_ones(found: re.Match[str]) -> Iterator[_Span]:
    text, at = found.string, found.start()
    for closing in _END_OF_A_STRING.finditer(text, found.start("value"), found.end() + 1):
        # A pattern may end in the quote itself.
        for end in (closing.start(), closing.end()):
            if shorter := found.re.search(text, at, end):
                start, end = shorter.span("value")
                yield start + text.startswith(tuple(_QUOTES), start), end
                break
        at = closing.end()
