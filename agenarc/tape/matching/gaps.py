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


class Gap(NamedTuple):
    """From the end of one call to the start of the next."""

    start: Point
    end: Point


class Gaps:
    """The gaps that a playing has come through.

    If calls overlap, the one that ended last need not be the one that led to the next. So each
    call's end is also a gap by itself.
    """

    def __init__(self, start: Point) -> None:
        self._ends = [start]
        self._gaps: list[Gap] = []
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
        insort(self._gaps, Gap(point, point), key=_end)

    def overlap(self, request: Point) -> bool:
        """Whether any calls have overlapped, with this request."""
        is_within_one = self._ends[-1].moment > request.moment + _ROUNDING
        return self._has_overlapped or self._open_calls > 0 or is_within_one

    def before(self, request: Point) -> Gap:
        ended = bisect(self._ends, request.moment + _ROUNDING, key=_moment)
        return Gap(self._ends[max(ended - 1, 0)], request)

    def is_usual(self, seconds: float, step: int, request: Point) -> bool:
        """Whether a time lay as far from the gap before a request as people set an expiry."""
        least, most = _distances(seconds, step, self.before(request).start.moment, request.moment)
        return most // ROUND_DISTANCE * ROUND_DISTANCE >= least or any(
            least <= sign * distance <= most for distance in _SHORT_DISTANCES for sign in (1, -1)
        )

    def was_present(self, seconds: float, step: int, request: Point) -> bool:
        """Guesses whether a time was the present when it was read."""
        if not self._ends[0].moment - _SECONDS_TO_OPEN - step <= seconds <= request.moment + 1:
            return False
        is_in_gap = seconds + step >= self.before(request).start.moment or self.at(seconds, step)
        return bool(is_in_gap) or not self.is_usual(seconds, step, request)

    def likeliest(self, seconds: float, step: int, request: Point) -> list[Gap]:
        """Guesses in which gap an expiry was worked out, or in which of those that overlap.

        It settles on one moment, so that no other distance from the present fits.
        """
        last = [self.before(request)]
        if self.is_usual(seconds, step, request) or not self._gaps:
            return last
        began, unit = self._ends[0].moment - _SECONDS_TO_OPEN, max(60, 5 * step)
        least, most = _distances(seconds, step, began, self._first_request)
        if most // unit * unit >= least:
            return self.at(self._ends[0].moment, step=0)
        moment = request.moment - (request.moment - seconds) % ROUND_DISTANCE
        while moment + step >= began:
            if found := self.at(moment, step):
                return found
            moment -= ROUND_DISTANCE
        return last

    def at(self, moment: float, step: int) -> list[Gap]:
        """Gives the gaps in which a clock showed that moment, to the nearest step below."""
        first = bisect_left(self._gaps, moment - _ROUNDING, key=_end)
        later = (self._gaps[index] for index in range(first, len(self._gaps)))
        return list(takewhile(lambda gap: gap.start.moment <= moment + step + _ROUNDING, later))


def _distances(seconds: float, step: int, first: float, last: float) -> tuple[float, float]:
    """Gives how far ahead a time lay, at least and at most, if it was read between two moments."""
    return seconds - last - _ROUNDING, seconds + step - first + _ROUNDING
