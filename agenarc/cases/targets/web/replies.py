"""Finds an agent's reply in a response's body, streamed or not."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agenarc._base.values import as_text, json_or_none
from agenarc.cases.places import search
from agenarc.tape import JsonLines, ServerSentEvents

_SSE, _LINES = ServerSentEvents(), JsonLines()
_OF_LINES = re.compile(r"nd-?json|jsonl|json-?lines|stream\+json")
_FIELD = re.compile(r"(?:^|(?<=[\r\n]))(event|data)(?:: ?([^\r\n]*)|(?![^\r\n]))")
_REPLY_PLACES = ("choices[0].message.content", "reply", "answer", "response", "output")
_PIECE_PLACES = (
    *("choices[0].delta.content", "delta.text", "delta.content", "message.content", "delta"),
    *("token", "text", "content", "chunk", "data", "message", *_REPLY_PLACES),
)
_NOT_THE_REPLY = re.compile(
    r"tool|function|argument|status|progress|ping|heartbeat|keep|think|reason|meta|usage|source"
    r"|citation|error|start|session|log|debug",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"done|end|final|complete|finish|close|stop|result", re.IGNORECASE)


class ReadBody(NamedTuple):
    """A response's body as data, and the reply that it names, if it names one."""

    data: Any
    reply: Any = None
    is_named: bool = False
    """The body, or the case, says that this is a reply. Otherwise it is just all that there is."""
    error: str | None = None
    """The event with which a stream reported a failure."""


class _StreamEvent(NamedTuple):
    shown: Any
    name: str
    data: Any
    text: str

    @property
    def kind(self) -> str:
        """Its name, with what its data calls it."""
        own = self.data if isinstance(self.data, dict) else {}
        names = (self.name, own.get("type"), own.get("event"))
        return " ".join(name for name in names if isinstance(name, str))

    @property
    def is_error(self) -> bool:
        has_error = isinstance(self.data, dict) and self.data.get("error")
        is_of_a_tool = "tool" in self.kind.lower()
        return not is_of_a_tool and bool(has_error or re.search(r"(?i)error$", self.kind))


class EventCounter:
    """Counts the events of a stream as its pieces come."""

    def __init__(self, content_type: str) -> None:
        self._is_sse, self._rest, self._count = "event-stream" in content_type, b"", 0

    def add(self, piece: bytes) -> int:
        frames = (_SSE if self._is_sse else _LINES).split(self._rest + piece) or [b""]
        is_whole = _SSE.is_whole(frames[-1]) if self._is_sse else frames[-1].endswith(b"\n")
        self._rest = b"" if is_whole else frames.pop()
        self._count += len(list((_sent_events if self._is_sse else _lines)(b"".join(frames))))
        return self._count


def read_body(
    content: bytes, text: str, kind: str, output: str | None, most: int | None
) -> ReadBody:
    """Reads a body of this content type. `output` picks the reply, or each piece of a stream's."""
    data = json_or_none(content)
    if "event-stream" in kind:
        events = list(_sent_events(content))
    elif _OF_LINES.search(kind) or (data is None and _has_only_records(content)):
        events = list(_lines(content))
    elif data is None:
        return ReadBody(text, None if output else text or None)
    elif (reply := search(output, data) if output else _named_reply(data)) is not None:
        return ReadBody(data, reply, is_named=True)
    else:
        return ReadBody(data, None if output else _sole_text(data) or data)
    events = events[:most]
    error = next((as_text(event.data) for event in events if event.is_error), None)
    return ReadBody([event.shown for event in events], _joined(events, output), True, error)


def _has_only_records(content: bytes) -> bool:
    return content.startswith(b"{") and all(isinstance(e.data, dict) for e in _lines(content))


def _sent_events(content: bytes) -> Iterator[_StreamEvent]:
    for frame in _SSE.split(content.removeprefix(b"\xef\xbb\xbf")):
        fields = _FIELD.findall(frame.decode(errors="replace"))
        if lines := [value for name, value in fields if name == "data"]:
            name, text = dict(fields).get("event") or "message", "\n".join(lines)
            data = text if (parsed := json_or_none(text)) is None else parsed
            yield _StreamEvent({"event": name, "data": data}, name, data, text)


def _lines(content: bytes) -> Iterator[_StreamEvent]:
    for line in filter(bytes.strip, _LINES.split(content)):
        text = line.decode(errors="replace").rstrip("\r\n")
        data = text if (parsed := json_or_none(text)) is None else parsed
        yield _StreamEvent(data, "", data, text)


def _named_reply(data: Any) -> str | None:
    """Takes a field for the reply only if no other could be it."""
    named = [text for place in _REPLY_PLACES if isinstance(text := search(place, data), str)]
    return named[0] if len(named) == 1 else None


def _sole_text(data: Any) -> str | None:
    values = list(data.values()) if isinstance(data, dict) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else None


def _joined(events: list[_StreamEvent], output: str | None) -> Any:
    events = [event for event in events if event.text != "[DONE]"]
    if output:
        found = (search(output, e.data) or search(output, e.shown) for e in events)
        pieces = [piece for piece in found if piece is not None]
        is_text = all(isinstance(piece, str) for piece in pieces)
        return ("".join(pieces) if is_text else pieces) if pieces else None
    events = [event for event in events if not _NOT_THE_REPLY.search(event.kind)]
    # Among plain pieces of text, one in quotes is not JSON.
    is_json = all(json_or_none(e.text) is not None for e in events if not _CLOSING.search(e.kind))
    said = [(event, piece) for event in events if (piece := _piece(event, is_json)) is not None]
    # A closing event repeats the reply, or says only that it is over.
    texts = [piece for event, piece in said if not _CLOSING.search(event.kind)]
    texts = texts or [piece for event, piece in said if isinstance(event.data, dict)]
    if len(texts) > 2 and texts[-1] == "".join(texts[:-1]):
        texts.pop()
    return "".join(texts) if texts else None


def _piece(event: _StreamEvent, is_json: bool) -> str | None:
    if isinstance(event.data, dict):
        found = (search(place, event.data) for place in _PIECE_PLACES)
        return next((piece for piece in found if isinstance(piece, str)), None)
    return event.data if is_json and isinstance(event.data, str) else event.text
