"""A session's server-sent events."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from agenarc.service.host import Json, ServiceError
from agenarc.service.process import ServiceProcess
from agenarc.service.session import Session

__all__ = ["Events", "event_cursor", "streamed_text", "subscribe"]


class Events:
    """An open stream. It never ends by itself, so read it up to an event that you expect."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.seen: list[Json] = []
        self._lines = lines

    def until(self, kind: str) -> list[Json]:
        """Reads on to the next event of this type, and gives everything seen so far."""
        for line in self._lines:
            if line.startswith(":"):  # the heartbeat, which would put the deadline off for ever
                break
            if line.startswith("data:"):
                self.seen.append(json.loads(line.removeprefix("data:")))
                if self.seen[-1]["type"] == kind:
                    return list(self.seen)
        raise ServiceError(f"The stream gave {len(self.seen)} events, and no {kind} after them.")


def streamed_text(events: Iterable[Json]) -> str:
    """Joins the pieces of text in these events."""
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_BLOCK_DELTA")


def event_cursor(session: Session) -> str | None:
    """Asks where the stored messages end and the stream takes over."""
    path, query = f"/sessions/{session.id}/messages", {"agent_id": session.agent_id}
    cursor: str | None = session.service.call("GET", path, params=query)["event_cursor"]
    return cursor


@contextmanager
def subscribe(session: Session, after: str | None = None) -> Iterator[Events]:
    """Opens the session's stream, from the cursor `after` if given. It needs a ServiceProcess."""
    if not isinstance(session.service, ServiceProcess):
        raise ServiceError("An event stream needs a socket. Run the app as a ServiceProcess.")
    path = f"/sessions/{session.id}/stream"
    query = {"agent_id": session.agent_id} | ({"after": after} if after else {})
    with session.service.stream("GET", path, params=query) as response:
        kind = response.headers.get("content-type", "")
        if response.status_code != 200 or not kind.startswith("text/event-stream"):
            raise ServiceError(f"GET {path} -> {response.status_code} {kind}, not an event stream.")
        yield Events(response.iter_lines())
