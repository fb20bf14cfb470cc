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
_IN_QUOTES = lazy_pattern(rf'[{_QUOTES}]([^"]+)[{_QUOTES}]\s*')
_BEFORE_A_STRING = lazy_pattern(r"(?:[:,\[(]\s*+|=)\Z")
_AFTER_A_STRING = lazy_pattern(r"\s*+[,}\])]| [\w.]++=|\r?\n|\Z")
_END_OF_A_STRING = lazy_pattern(rf"(?<!\\)\\*+[{_QUOTES}](?=\s*+[,}}\])])")
_BRACKET = lazy_pattern(r"[{\[(]")
_LONGEST_LEAD = 4096
_WIDEST_INDENT = 80


class GroupFinder:
    """`plain` is the text without its escapes, and `places` has where each character was."""

    def __init__(self, text: str, plain: str, places: Sequence[int]) -> None:
        self._text, self._plain, self._places = text, plain, places

    @cached_property
    def _first_bracket(self) -> int:
        return found.start() if (found := _BRACKET.search(self._text)) else len(self._text)

    def spans(
        self, pattern: re.Pattern[str], is_recorded: Callable[[str], bool]
    ) -> Iterator[tuple[int, int, bool]]:
        """Ends a value with its string if that is safe, unless the tape has it at full length.

        Each span comes with whether it was cut. Within one that was not, it gives the shorter
        values too, since those are what other texts repeat.
        """
        plain, at, cut_until = self._plain, 0, 0
        while at < len(plain) and (found := pattern.search(plain, at)):
            (start, end), at = found.span("value"), max(found.end(), found.start() + 1)
            has_quote = _ANY_QUOTE.search(plain, start, end)
            within = has_quote and self._within_string(found)
            if within and (start < cut_until or not is_recorded(plain[start:end])):
                cut_until, at = end, within.end()
                yield *within.span("value"), True
                continue
            yield start, end, False
            if bare := has_quote and _IN_QUOTES.fullmatch(plain, start, end):
                yield *bare.span(1), False
            elif has_quote:
                yield from ((a, b, False) for a, b in _shorter_ones(found) if b <= end)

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

    def _end_of_string(self, inside: int, quote: str) -> int | None:
        """Gives where a string with such quotes ends, or a line of one that is escaped twice."""
        text, at = self._text, self._places[inside]
        if (opening := text.rfind(quote, max(at - _LONGEST_LEAD, 0), at)) < 0:
            return None
        lead = text[max(opening - _WIDEST_INDENT, 0) : opening]
        escape = "\\" * (len(lead) - len(lead := lead.rstrip("\\")))
        # A CSV's quotes do not count: a pattern may be meant for the rest of the row.
        is_data = lead.endswith("=") or self._first_bracket < opening
        if opening and not (is_data and _BEFORE_A_STRING.search(lead)):
            return None
        closing = re.compile(rf"(?<!\\){re.escape(escape)}{quote}").search(text, at)
        if not closing or not _AFTER_A_STRING.match(text, closing.end()):
            return None
        if not opening and closing.end() < len(text):  # one string alone is JSON too
            return None
        line_end = text.find(f"{escape}\\n", at, closing.start()) if escape else -1
        return bisect_left(self._places, closing.start() if line_end < 0 else line_end)


def _shorter_ones(found: re.Match[str]) -> Iterator[tuple[int, int]]:
    text, at = found.string, found.start()
    for closing in _END_OF_A_STRING.finditer(text, found.start("value"), found.end() + 1):
        # A pattern may end in the quote itself.
        for end in (closing.start(), closing.end()):
            if shorter := found.re.search(text, at, end):
                yield shorter.span("value")
                break
        at = closing.end()
