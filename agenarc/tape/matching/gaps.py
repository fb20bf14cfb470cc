"""The stretches of a recording in which the program ran, and so could read a clock."""

from bisect import bisect, bisect_left, insort
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

ROUND_DISTANCE = 300
_SHORT_DISTANCES = (10, 15, 20, 30, 45, 60, 90, 120, 180)
"""The usual seconds from the present to an expiry, besides the multiples of the round one."""
_ROUNDING = 0.01  # a tape holds milliseconds
_SECONDS_TO_OPEN = 2

_moment, _end = attrgetter("moment"), attrgetter("end.moment")


class Point(NamedTuple):
    """A moment of the recording, and how far the machine's clock was ahead of it on replay."""

    moment: float
    lag: float


class CallGap(NamedTuple):
    """From the end of one call to the start of the next."""

    start: Point
    end: Point


class ReadGuess(NamedTuple):
    """Where a time may have been read, by the recording alone."""

    gaps: list[CallGap]
    is_present: bool = False
    """It may have been the present at a point that no gap tells."""
    unlikely: CallGap | None = None
    """The gap before its request, if it lay an unusual distance from that."""
    is_in_doubt: bool = False
    """It allows more than one point."""


class Gaps:
    """The gaps that a playing has come through.

    If calls overlap, the one that ended last need not be the one that led to the next. So each
    call's end is also a gap by itself.
    """

    def __init__(self, start: Point) -> None:
        self._ends = [start]
        self._gaps: list[CallGap] = []
        self._first_request = float("inf")
        self._open_calls = 0
        self._has_overlapped = False

    def call_begins(self, point: Point) -> None:
        self._has_overlapped = self.overlap(point)
        self._open_calls += 1
        self._first_request = min(self._first_request, point.moment)
        insort(self._gaps, self.before(point), key=_end)

    def call_ends(self, point: Point) -> None:
        self._open_calls = max(self._open_calls - 1, 0)
        insort(self._ends, point, key=_moment)
        insort(self._gaps, CallGap(point, point), key=_end)

    def overlap(self, request: Point) -> bool:
        """Whether any calls have overlapped, with this request."""
        is_within_one = self._ends[-1].moment > request.moment + _ROUNDING
        return self._has_overlapped or self._open_calls > 0 or is_within_one

    def before(self, request: Point) -> CallGap:
        ended = bisect(self._ends, request.moment + _ROUNDING, key=_moment)
        return CallGap(self._ends[max(ended - 1, 0)], request)

    def guess(self, seconds: float, step: float, request: Point) -> ReadGuess:
        """Guesses where a time was read, which was cut down to a multiple of `step`."""
        last, began = self.before(request), self._ends[0].moment - _SECONDS_TO_OPEN
        was_shown = began - step <= seconds <= request.moment + 1
        showing = self.at(seconds, step) if was_shown else []
        if was_shown and seconds + step >= last.start.moment:
            return ReadGuess([*showing, last], self.overlap(request))
        if is_usual(seconds, step, last.start.moment, request.moment):
            return ReadGuess([*showing, last], is_in_doubt=bool(showing))
        if showing:
            return ReadGuess(showing, self.overlap(request), last, is_in_doubt=True)
        if not was_shown and (gaps := self._at_multiple(ROUND_DISTANCE, seconds, step, request)):
            return ReadGuess(gaps)
        gaps = self._at_multiple(60, seconds, step, request) if step < 60 else []
        return ReadGuess(gaps, was_shown, last, is_in_doubt=bool(gaps) or was_shown)

    def _at_multiple(self, unit: int, seconds: float, step: float, request: Point) -> list[CallGap]:
        """Gives the gaps at the start, or else the latest, from which a time lay whole units."""
        began = self._ends[0].moment
        least, most = _distances(seconds, step, began - _SECONDS_TO_OPEN, self._first_request)
        if self._gaps and (distance := most // unit * unit) >= least:
            return self.at(began, 0) + self.at(seconds - distance, step)
        moment = request.moment - (request.moment - seconds) % unit
        while moment + step >= began and not self.at(moment, step):
            moment -= unit
        return self.at(moment, step)

    def at(self, moment: float, step: float) -> list[CallGap]:
        """Gives the gaps in which a clock showed that moment, to the nearest step below."""
        first = bisect_left(self._gaps, moment - _ROUNDING, key=_end)
        later = (self._gaps[index] for index in range(first, len(self._gaps)))
        return list(takewhile(lambda gap: gap.start.moment <= moment + step + _ROUNDING, later))


def is_usual(seconds: float, step: float, first: float, last: float) -> bool:
    """Whether a time lay as far from a moment between these two as people set an expiry."""
    least, most = _distances(seconds, step, first, last)
    return most // ROUND_DISTANCE * ROUND_DISTANCE >= least or any(
        least <= sign * distance <= most for distance in _SHORT_DISTANCES for sign in (1, -1)
    )


def _distances(seconds: float, step: float, first: float, last: float) -> tuple[float, float]:
    """Gives how far ahead a time lay, at least and at most, if it was read between two moments."""
    return seconds - last - _ROUNDING, seconds + step - first + _ROUNDING
