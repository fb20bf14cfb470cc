"""Fits the times of new calls and of kept turns into one order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from agenarc.tape.file.exchange import Exchange


def end_of(turns: Iterable[Exchange]) -> float:
    """Gives the time at which the last of them ended."""
    return max(((turn.started or 0) + (turn.seconds or 0) for turn in turns), default=0)


def after(turns: Sequence[Exchange], moment: float) -> list[Exchange]:
    """Moves them all alike, so that none begins before that moment."""
    starts = [turn.started for turn in turns if turn.started is not None]
    lead = max(moment - min(starts, default=moment), 0)
    return [t if t.started is None else replace(t, started=t.started + lead) for t in turns]


def timed_as(calls: Sequence[Exchange], turns: Sequence[Exchange]) -> list[Exchange]:
    """Gives each call's turn that call's times."""
    pairs = zip(calls, turns, strict=True)
    return [replace(turn, started=call.started, seconds=call.seconds) for call, turn in pairs]


def fitted(calls: Sequence[Exchange], turns: Sequence[Exchange]) -> list[Exchange]:
    """Gives each call's turn the times that it has, as far as they tell the calls' own order."""
    if any(_overlap(*pair) for pair in pairwise(calls)):
        is_timed = all(turn.started is not None for turn in turns)
        if is_timed and _events(calls) == _events(turns):
            return list(turns)
        return timed_as(calls, turns)
    done, end = [], 0.0
    for call, turn in zip(calls, turns, strict=True):
        timed = call if turn.started is None else turn
        started = max(timed.started or 0, end)
        done.append(replace(turn, started=started, seconds=timed.seconds))
        end = round(end_of(done[-1:]), 3)
    return done


def _overlap(first: Exchange, second: Exchange) -> bool:
    return round(end_of([first]), 3) > (second.started or 0)


def _events(turns: Sequence[Exchange]) -> list[tuple[int, bool]]:
    """Lists which turn begins or ends, in order. Starts in a row may come in any order."""
    ends = [(end_of([turn]), False, number) for number, turn in enumerate(turns)]
    starts = [(turn.started or 0, True, number) for number, turn in enumerate(turns)]
    return [(0 if is_start else n, is_start) for _, is_start, n in sorted(ends + starts)]
