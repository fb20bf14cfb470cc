"""Holds a time to the one point of its run at which the clock was read for it.

A replay does not wait for the model, so it gains on its recording with each call. If an expiry
could have been read at any point, it could change unnoticed by as long as all those calls took.
The point is guessed. Where a proof finds the guess wrong, it says better in `varies`.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from agenarc.tape.matching.gaps import CallGap, Point, ReadGuess, is_usual
from agenarc.tape.matching.pace import JITTER, Move, Pace

_SLACK_IN_A_PROOF, _SLACK = 1, 4  # what only just fits in a proof must fit on every replay
_WORDS = {"machine": "read", "fork": "forked", "tape": "mid-call"}
_ENTRY = re.compile(rf"({'|'.join(_WORDS.values())}) (-?\d+)\.\.(-?\d+) (.+)")


class Bounds(NamedTuple):
    """The least and the most seconds."""

    least: float
    most: float


@dataclass
class ClockRead(ABC):
    """A clock that could have given a live value, if it may have been read at any point."""

    pace: Pace
    move: Move
    moved: float
    """The seconds by which it is ahead of the recorded one, apart from any change of zone."""
    asked: float
    seconds: float | None = None
    """The recorded time, if it may tell when it was read."""
    step: int = 1
    is_in_requests_step: bool = False
    """If a clock that runs in real time gave it, that was in the minute of the request."""
    unit: float = 1
    """The seconds in the unit of a countdown, which is rounded in a way of its own."""

    @property
    def word(self) -> str:
        return _WORDS[self.move.clock]

    @abstractmethod
    def bounds(self) -> Bounds:
        """Gives what this run shows of the point at which it was read."""

    @abstractmethod
    def fits(self, proven: Bounds) -> bool:
        """Whether it agrees with the bounds that its proof had."""

    @abstractmethod
    def fits_guess(self, slack: float) -> bool:
        """Whether it is from the point that the recording alone makes likely."""

    @abstractmethod
    def bears_out_guess(self) -> bool:
        """Whether the guess holds in this proof, so surely that it will on every replay."""

    def _request(self) -> Point:
        return Point(self.asked, self.pace.clock.machine_now() - self.asked)

    def _guess(self) -> ReadGuess:
        request = self._request()
        if self.seconds is None:
            return ReadGuess([self.pace.gaps.before(request)])
        return self.pace.gaps.guess(self.seconds, self._precision(), request)

    def _precision(self) -> float:
        has_fraction = self.step == 1 and round(self.seconds or 0, 3) % 1
        return 0.1 if has_fraction else self.step

    def _shown(self, moment: float) -> float:
        return moment // self.step * self.step


class RealTimeRead(ClockRead):
    """A read of the machine's clock or a fork's, neither of which moves on with the calls."""

    def bounds(self) -> Bounds:
        """Gives how far into the recording it was read, if this run did so first or last thing."""
        clock, origin = self.pace.clock, self.moved + self.pace.began
        first, last = clock.opened - JITTER, clock.machine_now() + JITTER
        return Bounds(*(self._shown(at + self.move.shift) - origin for at in (first, last)))

    def fits(self, proven: Bounds) -> bool:
        own, slack = self.bounds(), _SLACK * self.unit
        if self.step > 1:
            return own.least - slack <= proven.most and proven.least <= own.most + slack
        # A run that is slower than its proof has wider bounds, and a faster one has narrower ones.
        low, high = sorted((own.least - proven.least, own.most - proven.most))
        return low - slack <= 0 <= high + slack

    def fits_guess(self, slack: float) -> bool:
        if self.is_in_requests_step:
            return self._fits_gap(self.pace.gaps.before(self._request()), slack)
        guess, seconds = self._guess(), self.seconds or 0
        if guess.is_present and self._is_within(seconds, seconds, slack):
            return True
        if (last := guess.unlikely) and self._fits_gap(last, slack):
            # If the live distance is a usual one, then someone has typed it in place of another.
            live = seconds + self.moved - self.move.shift, self._precision()
            is_typed = is_usual(*live, *(point.moment + point.lag for point in last))
            if not (is_typed and guess.is_in_doubt):
                return True
        return any(self._fits_gap(gap, slack) for gap in guess.gaps)

    def bears_out_guess(self) -> bool:
        is_in_doubt = self._guess().is_in_doubt or self.pace.gaps.overlap(self._request())
        return self.step == 1 and not is_in_doubt and self.fits_guess(_SLACK_IN_A_PROOF)

    def _fits_gap(self, gap: CallGap, slack: float) -> bool:
        if self.step > 1:
            return self._is_within(gap.start.moment, gap.end.moment, slack)
        least, most = sorted(point.lag + self.move.shift for point in gap)
        return least - slack * self.unit <= self.moved <= most + slack * self.unit

    def _is_within(self, first: float, last: float, slack: float) -> bool:
        """Whether this run can have read what the recording read between two moments."""
        least, most = (self.pace.began + seconds for seconds in self.bounds())
        return least - slack < self._shown(last) and self._shown(first) < most + slack


class TapeTimeRead(ClockRead):
    """A read of the tape's clock, which jumps to a call's end.

    What the program did during that call, such as reading its stream, now comes after it.
    """

    def bounds(self) -> Bounds:
        """Gives how long before the end of a call it was read."""
        least, most = self.pace.program_lags(self.asked)
        return Bounds(self.moved - most, self.moved - least)

    def fits(self, proven: Bounds) -> bool:
        return self._overlaps(proven, _SLACK)

    def fits_guess(self, slack: float) -> bool:
        if self.step > 1:
            last = self.pace.gaps.before(self._request())
            return any(map(self._may_cross_over, [last, *self._guess().gaps]))
        return any(self._overlaps(Bounds(left, left), slack) for left in (0, *self._calls_left()))

    def bears_out_guess(self) -> bool:
        if self.step == 1 and self.pace.longest_call <= _SLACK - JITTER:
            return True  # the guess allows all that this clock can do
        return not self._calls_left() and self.fits_guess(_SLACK_IN_A_PROOF)

    def _may_cross_over(self, gap: CallGap) -> bool:
        """Whether a read in that gap, or in the call after it, can be so many minutes off."""
        least, most = self.pace.program_lags(self.asked)
        first, last = gap.start.moment, gap.end.moment
        latest = max([last, *self.pace.ends_of_calls_at(last)]) + most + _SLACK_IN_A_PROOF
        earliest = first + least - _SLACK_IN_A_PROOF
        shown = self._shown
        return shown(earliest) - shown(last) <= self.moved <= shown(latest) - shown(first)

    def _calls_left(self) -> list[float]:
        """Gives how long each call had still to run, if the time was the present within it."""
        seconds, last = self.seconds, self.pace.gaps.before(self._request())
        if seconds is None or self.step > 1:
            return []
        if is_usual(seconds, self._precision(), last.start.moment, last.end.moment):
            return []
        return [end - seconds for end in self.pace.ends_of_calls_at(seconds)]

    def _overlaps(self, other: Bounds, slack: float) -> bool:
        own, slack = self.bounds(), slack * self.unit + self.step - 1
        return own.least - slack <= other.most and other.least <= own.most + slack


def kind_of_read(move: Move) -> type[ClockRead]:
    return TapeTimeRead if move.clock == "tape" else RealTimeRead


class ReadFinding(NamedTuple):
    """What a proof saw of one read."""

    recorded: str
    entries: list[str]
    bore_out_guess: bool


class ReadJudge:
    """Judges reads by a tape's entries on them, or finds those entries in a proof."""

    def __init__(self, varies: Iterable[str], proves: bool) -> None:
        self._proves = proves
        self._proven = defaultdict[tuple[str, str], list[Bounds]](list)
        for found in filter(None, map(_ENTRY.fullmatch, varies)):
            self._proven[found[1], found[4]].append(Bounds(int(found[2]), int(found[3])))
        self._findings: list[ReadFinding] = []
        self.has_refused_by_guess = False
        """A value would have bound, had another point been guessed."""

    def allow(self, recorded: str, reads: Iterable[ClockRead]) -> bool:
        """Whether any of the reads is at the point at which the recorded value was read."""
        if self._proves:
            return self._note(recorded, reads)
        was_guessed = False
        for read in reads:
            proven = self._proven.get((read.word, recorded))
            if any(map(read.fits, proven)) if proven else read.fits_guess(_SLACK):
                return True
            was_guessed |= not proven
        self.has_refused_by_guess |= was_guessed
        return False

    def take_findings(self) -> list[ReadFinding]:
        """Gives those that were made since it was last asked."""
        findings, self._findings = self._findings, []
        return findings

    def _note(self, recorded: str, reads: Iterable[ClockRead]) -> bool:
        """So soon after a recording several clocks may fit. The tape's, which is first, wins."""
        entries, clocks, holds = list[str](), set[str](), False
        for read in reads:
            least, most = map(round, read.bounds())
            entries.append(f"{read.word} {least}..{most} {recorded}")
            clocks.add(read.word)
            if holds := len(clocks) == 1 and read.bears_out_guess():
                break
        if entries:
            self._findings.append(ReadFinding(recorded, entries, holds))
        return bool(entries)


def entries_for(findings: Collection[ReadFinding]) -> set[str]:
    """Gives what a proof adds to `varies`. Two reads may give one text, which then needs both."""
    in_doubt = {found.recorded for found in findings if not found.bore_out_guess}
    return {entry for found in findings if found.recorded in in_doubt for entry in found.entries}
