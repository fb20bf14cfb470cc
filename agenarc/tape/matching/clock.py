"""Dates and times in text, and whether they are the present."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Any

_LOADED = time.monotonic()
_SLACK = 120

TIME = r"""
    (?P<iso> \d{4}-\d\d-\d\d [T ] \d\d:\d\d (?::\d\d (?:[.,]\d+)? )? (?:Z|[+-]\d\d:?\d\d)? )
  | (?P<date> \d{4}-\d\d-\d\d )
  | (?P<epoch> [12]\d{9} (?:\d{9}|\d{6}|\d{3})? (?:\.\d+)? )
  | (?P<rfc> (?:[MTWFS][a-z]{2},[ ])? \d\d?[ ][JFMASOND][a-z]{2}[ ]\d{4}[ ]\d\d:\d\d(?::\d\d)?
             (?:[ ](?:GMT|UTC?|[+-]\d{4}))? )
  | (?P<repr> datetime\.date(?:time)?\( \d{4} (?:,[ ]\d+){2,6} )
"""
TIME_KINDS = frozenset(re.compile(TIME, re.VERBOSE).groupindex)


class Clock:
    """Says whether a time is the present. One that was stays so, since a history repeats it."""

    def __init__(self, present: Iterable[str] = (), at: float | None = None) -> None:
        self.present = dict.fromkeys(present)
        self._at = at
        self._opened = time.monotonic()

    def is_present(self, kind: str, text: str) -> bool:
        if text not in self.present:
            with suppress(ValueError, OverflowError, OSError):  # it only looked like a time
                if self._holds(_read(kind, text)):
                    self.present[text] = None
        return text in self.present

    def present_in(self, times: Iterable[tuple[str, str]]) -> list[str]:
        """Picks from pairs of kind and text the texts that are the present."""
        return [text for kind, text in times if self.is_present(kind, text)]

    def _holds(self, value: date | datetime) -> bool:
        now = time.time() if self._at is None else self._at
        spans = [(now, now)]
        if self._at is None:
            # A prompt may also have been built when its module was imported.
            loaded, opened = (now - max(time.monotonic() - t, 0) for t in (_LOADED, self._opened))
            spans = [(loaded, loaded), (opened, now)]
        # Without a zone, it may be UTC or local.
        if not isinstance(value, datetime):
            ends = [end for first, last in spans for end in (first - _SLACK, last + _SLACK)]
            return value in {datetime.fromtimestamp(t, z).date() for t in ends for z in (UTC, None)}
        readings = [value] if value.tzinfo else [value, value.replace(tzinfo=UTC)]
        return any(a - _SLACK <= r.timestamp() <= b + _SLACK for r in readings for a, b in spans)


def _read(kind: str, text: str) -> date | datetime:
    if kind == "date":
        return date.fromisoformat(text)
    if kind == "iso":
        return datetime.fromisoformat(text)
    if kind == "rfc":
        return parsedate_to_datetime(text)
    if kind == "epoch":
        return datetime.fromtimestamp(int(text[:10]), UTC)
    numbers: list[Any] = [int(number) for number in re.findall(r"\d+", text)]
    return date(*numbers) if len(numbers) == 3 else datetime(*numbers[:6])
