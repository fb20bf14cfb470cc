"""Server-sent events, kept as the text that was sent."""

import json
import re
from typing import Any

CONTENT_TYPE = "text/event-stream"
_EVENT_END = re.compile(r"\r\n\r\n|\n\n|\r\r")
_DATA_LINE = re.compile(r"(?:^|(?<=[\r\n]))data: ?([^\r\n]*)")


def encode(payload: Any, name: str | None = None) -> str:
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(payload, separators=(',', ':'))}\n\n"


def split(stream: str) -> list[str]:
    """The events with their blank lines, and last any unfinished one. Joined, they are `stream`."""
    ends = [found.end() for found in _EVENT_END.finditer(stream)]
    events = (stream[a:b] for a, b in zip([0, *ends], [*ends, len(stream)], strict=True))
    return [event for event in events if event]


def payload(event: str) -> Any:
    """The event's JSON, or None for a comment, `[DONE]` or other text."""
    try:
        return json.loads("\n".join(_DATA_LINE.findall(event)))
    except (ValueError, RecursionError):
        return None


def with_payload(event: str, new_payload: Any) -> str:
    """The same event with other data."""
    lines = list(_DATA_LINE.finditer(event))
    data = json.dumps(new_payload, separators=(",", ":"))
    return event[: lines[0].start(1)] + data + event[lines[-1].end() :]


def is_whole(event: str) -> bool:
    return _EVENT_END.search(event) is not None
