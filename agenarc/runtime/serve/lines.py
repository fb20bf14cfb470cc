"""Decides which stored event runs next. Each session is a line, of which only the head may run."""

from collections import deque
from enum import IntEnum
from heapq import heappop, heappush


class Precedence(IntEnum):
    """Why an event that an earlier process left behind goes ahead of others."""

    ALONE = 0
    """Nothing may run beside it."""
    BEGUN = 1
    NONE = 2


class SessionLines:
    """The unfinished events, by session. It holds nothing of a session that has none."""

    def __init__(self, most_at_once: int) -> None:
        self._most_at_once = most_at_once
        self._events: dict[str, deque[int]] = {}
        self._ready: list[tuple[Precedence, int, str]] = []
        self._running: dict[str, Precedence] = {}
        # When each session that waits for an approval must go on at the latest, also as a heap.
        self._parked: dict[str, float] = {}
        self._alarms: list[tuple[float, str]] = []
        self.unfinished = 0
        self._behind_approvals = 0

    @property
    def waiting(self) -> int:
        """How many sessions wait for an approval."""
        return len(self._parked)

    def is_parked(self, session: str) -> bool:
        return session in self._parked

    def load(self, session: str) -> int:
        """Counts the events that take up this session's room. One that waits has its own."""
        if session in self._parked:
            return len(self._events[session])
        return self.unfinished - self._behind_approvals

    def add(
        self,
        session: str,
        event_id: int,
        precedence: Precedence = Precedence.NONE,
        due: float | None = None,
    ) -> None:
        """Puts an event at the end of its line. One with a `due` time waits for an approval."""
        line = self._events.setdefault(session, deque())
        line.append(event_id)
        self.unfinished += 1
        self._behind_approvals += session in self._parked
        if len(line) > 1:
            return
        if due is None:
            heappush(self._ready, (precedence, event_id, session))
        else:
            self.park(session, due)

    def take(self) -> tuple[str, int] | None:
        """Gives the session and the id of the oldest event that may begin now, if any may."""
        if not self._ready or len(self._running) >= self._most_at_once:
            return None
        if self._running and Precedence.ALONE in (self._ready[0][0], *self._running.values()):
            return None
        precedence, event_id, session = heappop(self._ready)
        self._running[session] = precedence
        return session, event_id

    def finish(self, session: str) -> None:
        del self._running[session]
        line = self._events[session]
        line.popleft()
        self.unfinished -= 1
        if line:
            heappush(self._ready, (Precedence.NONE, line[0], session))
        else:
            del self._events[session]

    def park(self, session: str, due: float) -> None:
        """Holds a line, and frees its place among those that run."""
        self._running.pop(session, None)
        self._parked[session] = due
        self._behind_approvals += len(self._events[session])
        if len(self._alarms) > 2 * len(self._parked):  # most are of requests that were decided
            self._alarms = sorted((time, key) for key, time in self._parked.items())
        else:
            heappush(self._alarms, (due, session))

    def release(self, session: str) -> None:
        """Lets a line that was held go on."""
        if self._parked.pop(session, None) is not None:
            line = self._events[session]
            self._behind_approvals -= len(line)
            heappush(self._ready, (Precedence.NONE, line[0], session))

    def release_due(self, now: float) -> float | None:
        """Releases the lines whose time has come, and gives the seconds until the next one's."""
        while self._alarms:
            due, session = self._alarms[0]
            if self._parked.get(session) == due:
                if due > now:
                    return due - now
                self.release(session)
            heappop(self._alarms)
        return None
