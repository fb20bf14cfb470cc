"""The two values that cross the seam: a request goes in, and a response comes back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

from agenarc._base.values import json_or_none
from agenarc.tape.dialects import recognise, sse
from agenarc.tape.dialects.base import Dialect, mapping, objects, write_error
from agenarc.tape.dialects.neutral import Prompt, Reply

MAX_BODY_BYTES = 64 * 2**20
MAX_BODY_DEPTH = 100
JSON_TYPE = "application/json"
VERDICT_HEADER = "x-agenarc-tape"
"""Marks a 400 as the tape's own, and says whether it is a miss or a refusal."""

_ERROR_UNDER_200 = re.compile(
    rb"""(?:\A|\n)(?:event: ?(?:error|response\.failed)\b|(?:data: ?)?\{\s*"error"\s*:\s*\{)"""
)

Break = Literal["timeout", "disconnect", "closed"]
"""`closed` marks a partial recording: the caller stopped reading."""


@dataclass
class Request:
    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """With names in lower case."""
    content: bytes = field(default=b"", repr=False)
    any_host: bool = False
    """Its host says nothing: it was sent to a tape server, or by an SDK to its provider."""

    @cached_property
    def path(self) -> str:
        return urlsplit(self.url).path

    @cached_property
    def json(self) -> Any:
        return json_or_none(self.content)

    @cached_property
    def dialect(self) -> Dialect | None:
        return recognise(self.method, self.path, self.json)

    @cached_property
    def prompt(self) -> Prompt | None:
        return self.dialect.read_request(self.json) if self.dialect else None

    def over_limit(self) -> str | None:
        """Why the request is too big to handle, if it is."""
        if len(self.content) > MAX_BODY_BYTES:
            return f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB"
        too_deep = f"the body is nested deeper than the limit of {MAX_BODY_DEPTH}"
        if self.content.count(b"{") + self.content.count(b"[") <= MAX_BODY_DEPTH:
            return None
        if self.json is None:
            return too_deep if _overflows_parser(self.content) else None
        level = [self.json]
        for _ in range(MAX_BODY_DEPTH + 1):
            containers = [value for value in level if isinstance(value, dict | list)]
            if not containers:
                return None
            level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
        return too_deep


def _overflows_parser(content: bytes) -> bool:
    try:
        json.loads(content)
    except (ValueError, RecursionError) as error:
        return isinstance(error, RecursionError)
    return False


@dataclass(frozen=True)
class Response:
    status: int | None
    """None if the connection broke before any answer."""
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: Sequence[bytes] = ()
    breaks: Break | None = None
    """What happens to the connection after the last chunk."""

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)

    @property
    def is_stream(self) -> bool:
        return self.headers.get("content-type", "").startswith(sse.CONTENT_TYPE)

    @property
    def is_success(self) -> bool:
        is_whole = self.status is not None and self.status < 400 and self.breaks in (None, "closed")
        return is_whole and not _ERROR_UNDER_200.search(b"".join(self.chunks[-3:]))

    @property
    def was_abandoned(self) -> bool:
        """The caller gave up before any answer came."""
        return self.status is None and self.breaks == "closed"


def json_response(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Response:
    content = json.dumps(body, separators=(",", ":")).encode()
    return Response(status, {"content-type": JSON_TYPE, **(headers or {})}, [content])


def rejection(verdict: str, message: str) -> Response:
    """A 400, because SDKs show its message and do not retry it."""
    headers = {VERDICT_HEADER: verdict, "x-should-retry": "false"}
    return json_response(400, write_error(400, f"AgenArc tape {verdict}: {message}"), headers)


def encode_reply(reply: Reply, request: Request) -> Response:
    """The reply in the request's dialect, streamed if it asks for that."""
    assert request.dialect
    breaks: Break | None = None if reply.finish else "disconnect"
    if request.json.get("stream"):
        events = [event.encode() for event in request.dialect.write_stream(reply, request.json)]
        return Response(200, {"content-type": sse.CONTENT_TYPE}, events, breaks)
    whole = json_response(200, request.dialect.write_reply(reply, request.json))
    if breaks:
        return Response(200, whole.headers, [whole.content[: len(whole.content) // 2]], breaks)
    return whole


def decode_reply(response: Response, dialect: Dialect | None) -> Reply | None:
    """What the model said, or None for an error or a plain HTTP response."""
    if dialect is None or response.status != 200:
        return None
    if response.is_stream:
        events = sse.split(response.content.decode(errors="replace"))
        return dialect.read_stream(objects([sse.payload(event) for event in events]))
    body = mapping(json_or_none(response.content))
    return dialect.read_reply(body) if body else None
