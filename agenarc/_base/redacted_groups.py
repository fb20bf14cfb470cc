"""Finds a `redact:` pattern's group `value` in JSON text, where `.+` runs past a string's end."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from agenarc._base.patterns import lazy_pattern

JSON_STRING = lazy_pattern(r'"(?:[^"\\]|\\.)*+(?:"|$)')
_AFTER_A_KEY = lazy_pattern(r"\s*+:")
_END_OF_A_STRING = lazy_pattern(r'(?<!\\)\\*+"(?=\s*+[,}\]])')

_Span = tuple[int, int]


def values_in(
    text: str,
    pattern: re.Pattern[str],
    strings: Callable[[], list[_Span]],
    is_recorded: Callable[[str], bool],
) -> Iterator[_Span]:
    """Ends a value with its string if that is safe, unless the tape has it at full length.

    It gives the shorter ones within a value too, since those are what other texts repeat.
    """
    at = cut_until = 0
    while at < len(text) and (found := pattern.search(text, at)):
        (start, end), at = found.span("value"), max(found.end(), found.start() + 1)
        if text.find('"', start, end) < 0:
            yield start, end
            continue
        within = _within_string(found, strings())
        if within and (start < cut_until or not is_recorded(text[start:end])):
            found, cut_until, at = within, end, within.end()
        yield found.span("value")
        yield from (span for span in _shorter_ones(found) if span[1] <= found.end("value"))


def strings_of_json(text: str, places: Sequence[int]) -> list[_Span]:
    """Gives where the strings that are no keys lie once a text has no escapes, if it is JSON."""
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return []
    values = (one for one in JSON_STRING.finditer(text) if not _AFTER_A_KEY.match(text, one.end()))
    return [(bisect_left(places, v.start()), bisect_left(places, v.end() - 1)) for v in values]


def _within_string(found: re.Match[str], strings: list[_Span]) -> re.Match[str] | None:
    """Matches again within the string in which it began, if the pattern is for one line."""
    before = bisect_left(strings, (found.start(), 0))
    closing = strings[before - 1][1] if before else 0
    if not found.start("value") < closing < found.end("value"):
        return None
    line = found.string[found.start() : closing]
    if (longer := found.re.match(f"{line}\nmore")) and longer.end("value") > len(line):
        return None
    within = found.re.match(found.string, found.start(), closing)
    return within if within and any(map(str.isalnum, within["value"] or "")) else None


def _shorter_ones(found: re.Match[str]) -> Iterator[_Span]:
    text, at = found.string, found.start()
    for closing in _END_OF_A_STRING.finditer(text, found.start("value"), found.end() + 1):
        # A pattern may end in the quote itself.
        for end in (closing.start(), closing.end()):
            if shorter := found.re.search(text, at, end):
                yield shorter.span("value")
                break
        at = closing.end()
