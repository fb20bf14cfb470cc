"""Narrows down at which point of its recording a program read the clock.

A replay does not wait for the model, so it gains on its recording with each call. If an expiry
could have been read at any point, it could grow unnoticed by as long as all those calls took.
"""

from typing import Literal, NamedTuple

_ROUND_SPAN = 30
_SLACK_IN_A_PROOF, _SLACK = 1, 4  # what only just fits in a proof must fit on every replay

Read = Literal["unknown", "on trial", "late", "early"]
"""When the clock was read. A proof puts a time on trial, and finds it to be late or early."""


class Point(NamedTuple):
    """A moment of the recording, and how far the machine's clock was ahead of it on replay."""

    moment: float
    lag: float


class Gaps:
    """The stretches between one call's end and the next one's start, when the program ran."""

    def __init__(self, start: Point) -> None:
        self._past: list[tuple[Point, Point]] = []
        self._since: Point | None = start
        self._has_overlapped = False

    def call_begins(self, point: Point) -> None:
        if self._since and self._since.moment <= point.moment + 0.01:  # which is for rounding
            self._past.append((self._since, point))
        else:
            self._has_overlapped = True
        self._since = None

    def call_ends(self, point: Point) -> None:
        self._since = point

    def allow(self, seconds: float, moved: float, request: Point, read: Read) -> bool:
        """Whether a recorded time can have moved so far by the time of this request.

        Where no proof has told, one at a round span from the last gap was read there, or in another
        gap that explains it.
        """
        since = self._since
        if self._has_overlapped or not since or since.moment > request.moment + 0.01:
            return True
        last, slack = (since, request), _SLACK_IN_A_PROOF if read == "on trial" else _SLACK
        if read == "early" or _fits(last, moved, slack):
            return True
        return read == "unknown" and (
            not _explains(last, seconds)
            or any(_explains(gap, seconds) and _fits(gap, moved, slack) for gap in self._past)
        )


def _explains(gap: tuple[Point, Point], seconds: float) -> bool:
    start, end = gap
    return (seconds + 1 - start.moment) % _ROUND_SPAN <= end.moment - start.moment + 1


def _fits(gap: tuple[Point, Point], moved: float, slack: float) -> bool:
    lags = [point.lag for point in gap]
    return min(lags) - slack <= moved <= max(lags) + slack
