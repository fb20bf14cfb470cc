"""How the events of a stream are put into bytes, and taken out again."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

from pydantic_core import from_json

from agenarc._base.values import json_or_none

_EVENT_END = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")
_USUAL_EVENT_END = re.compile(rb"\n\n")
_USUAL_EVENT = re.compile(rb"(?:event: [\w.]++\n)?data: (\{[^\r\n]*+)\n\n")
_DATA_LINE = re.compile(rb"(?:^|(?<=[\r\n]))data: ?([^\r\n]*)")


def compact_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def read_json(content: bytes) -> Any:
    """Does what `json_or_none` does, by a quicker parser if that takes the text."""
    try:
        return from_json(content)
    except ValueError:
        return json_or_none(content)


class Framing(ABC):
    """One way to send JSON events as a stream. A dialect with a binary stream subclasses it."""

    content_type: str

    @abstractmethod
    def split(self, stream: bytes) -> list[bytes]:
        """Cuts a stream into its frames, and last any unfinished one. Joined, they are `stream`."""

    @abstractmethod
    def unframe(self, frame: bytes) -> Any:
        """Reads a frame's event, or gives None if it holds none or is unfinished."""

    @abstractmethod
    def frame(self, event: Any) -> bytes:
        """Writes an event as one frame."""

    def reframe(self, frame: bytes, event: Any) -> bytes:
        """Writes an edited event in place of the one in `frame`."""
        return self.frame(event)

    def as_text(self, frame: bytes) -> str:
        """Spells a binary frame as text that holds its JSON, so that a tape can show the reply."""
        return json.dumps(self.unframe(frame), separators=(",", ":"), ensure_ascii=False)

    def from_text(self, text: str) -> bytes:
        """Undoes `as_text`. A frame that does not come back equal is kept as bytes."""
        return self.frame(json.loads(text))


class ServerSentEvents(Framing):
    """Events as `data:` lines. With `name_key`, each is also named by its value for that key."""

    content_type = "text/event-stream"

    def __init__(self, name_key: str | None = None) -> None:
        self._name_key = name_key

    def split(self, stream: bytes) -> list[bytes]:
        pattern = _EVENT_END if b"\r" in stream else _USUAL_EVENT_END
        ends = [found.end() for found in pattern.finditer(stream)]
        frames = (stream[a:b] for a, b in zip([0, *ends], [*ends, len(stream)], strict=True))
        return [frame for frame in frames if frame]

    def unframe(self, frame: bytes) -> Any:
        if (usual := _USUAL_EVENT.fullmatch(frame)) and (event := read_json(usual[1])):
            return event
        return json_or_none(b"\n".join(_DATA_LINE.findall(frame)).decode(errors="replace"))

    def frame(self, event: Any) -> bytes:
        """Writes an event as one frame. Text, such as `[DONE]`, is sent as it is."""
        head = f"event: {event[self._name_key]}\n".encode() if self._name_key else b""
        data = event.encode() if isinstance(event, str) else compact_json(event)
        return b"%sdata: %s\n\n" % (head, data)

    def reframe(self, frame: bytes, event: Any) -> bytes:
        lines = list(_DATA_LINE.finditer(frame))
        return frame[: lines[0].start(1)] + compact_json(event) + frame[lines[-1].end() :]

    def is_whole(self, frame: bytes) -> bool:
        return _EVENT_END.search(frame) is not None


class JsonLines(Framing):
    """One event on each line, which is also called NDJSON."""

    content_type = "application/x-ndjson"

    def split(self, stream: bytes) -> list[bytes]:
        return stream.splitlines(keepends=True)

    def unframe(self, frame: bytes) -> Any:
        try:
            return json_or_none(frame.decode())
        except UnicodeDecodeError:
            return None

    def frame(self, event: Any) -> bytes:
        return compact_json(event) + b"\n"

    def reframe(self, frame: bytes, event: Any) -> bytes:
        return compact_json(event) + frame[len(frame.rstrip()) :]


class WholeBody(JsonLines):
    """A body that is no stream, seen as a single frame."""

    def split(self, stream: bytes) -> list[bytes]:
        return [stream] if stream else []


SSE = ServerSentEvents()
