"""The binary event stream of AWS, in which Bedrock streams its replies."""

import base64
import json
import re
import struct
import zlib
from functools import lru_cache
from typing import Any

from agenarc._base.lenient import mapping, string
from agenarc.tape.dialects.framing import Framing, compact_json, read_json

_PRELUDE = 12  # the frame's length, the length of its headers, and a checksum of both
_CHECKSUM = 4
_HEADS_REMEMBERED = 64  # the frames of a stream have only a few
_BYTES, _TEXT = 6, 7
_ENCODED = re.compile(r'(?<="bytes":")[^"]*|(?<="bytes": ")[^"]*')
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class AwsEventStream(Framing):
    """Frames with headers and checksums. An event is `{KIND: PAYLOAD}`, as boto3 gives it."""

    content_type = "application/vnd.amazon.eventstream"

    def split(self, stream: bytes) -> list[bytes]:
        frames, start = [], 0
        while start < len(stream):
            length = int.from_bytes(stream[start : start + 4])
            end = start + length if length >= _PRELUDE + _CHECKSUM else len(stream)
            frames.append(stream[start:end])
            start = end
        return frames

    def unframe(self, frame: bytes) -> Any:
        if len(frame) < _PRELUDE + _CHECKSUM or len(frame) != int.from_bytes(frame[:4]):
            return None
        payload_start = _PRELUDE + int.from_bytes(frame[4:8])
        headers = _text_headers(frame[_PRELUDE:payload_start])
        kind = headers.get(":event-type") or headers.get(":exception-type")
        payload = read_json(frame[payload_start:-_CHECKSUM])
        return {kind: payload} if kind and payload is not None else None

    def frame(self, event: Any) -> bytes:
        ((kind, payload),) = event.items()
        sort = "exception" if kind.endswith("Exception") else "event"
        named = {f":{sort}-type": kind, ":content-type": "application/json", ":message-type": sort}
        return _frame_of(_headers_from(json.dumps(named)), compact_json(payload))

    def as_text(self, frame: bytes) -> str:
        payload_start = _PRELUDE + int.from_bytes(frame[4:8])
        headers = compact_json(_text_headers(frame[_PRELUDE:payload_start]))
        return (headers + b"\n" + frame[payload_start:-_CHECKSUM]).decode()

    def from_text(self, text: str) -> bytes:
        headers, _, payload = text.partition("\n")
        return _frame_of(_headers_from(headers), payload.encode())


class AwsChunkStream(AwsEventStream):
    """A model's own events, each in base64 within a `chunk`. They are given unwrapped."""

    def unframe(self, frame: bytes) -> Any:
        event = super().unframe(frame)
        if "chunk" not in mapping(event):
            return event
        try:
            return read_json(base64.b64decode(string(mapping(event["chunk"]).get("bytes"))))
        except ValueError:
            return None

    def frame(self, event: Any) -> bytes:
        if len(event) != 1 or not next(iter(event)).endswith("Exception"):
            event = {"chunk": {"bytes": base64.b64encode(compact_json(event)).decode()}}
        return super().frame(event)

    def as_text(self, frame: bytes) -> str:
        text = super().as_text(frame)
        if not (found := _ENCODED.search(text)):
            return text
        return f"{_ENCODED.sub('', text, 1)}\0{base64.b64decode(found[0]).decode()}"

    def from_text(self, text: str) -> bytes:
        outer, _, event = text.partition("\0")
        return super().from_text(_ENCODED.sub(base64.b64encode(event.encode()).decode(), outer, 1))


@lru_cache(_HEADS_REMEMBERED)
def _headers_from(named: str) -> bytes:
    return b"".join(_header(k.encode(), text.encode()) for k, text in json.loads(named).items())


def _frame_of(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + _CHECKSUM, len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _header(name: bytes, text: bytes) -> bytes:
    return bytes([len(name)]) + name + struct.pack(">BH", _TEXT, len(text)) + text


def _with_checksum(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(_CHECKSUM)


@lru_cache(_HEADS_REMEMBERED)
def _text_headers(content: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(content) and (kind_at := at + 1 + content[at]) < len(content):
        name, kind, at = content[at + 1 : kind_at], content[kind_at], kind_at + 1
        if kind in (_BYTES, _TEXT):
            start, at = at + 2, at + 2 + int.from_bytes(content[at : at + 2])
            headers[name.decode("latin-1")] = content[start:at].decode("latin-1")
        else:
            at += _FIXED_SIZES.get(kind, len(content))
    return headers
