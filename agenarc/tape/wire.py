"""What passes between an adapter and a player: a request, and a response or a live take."""

import json
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, Protocol, Self, TypeVar, overload
from urllib.parse import unquote, urlsplit

from agenarc._base.lenient import mapping, objects
from agenarc._base.values import nested_too_deeply
from agenarc.errors import describe_error
from agenarc.tape.dialects import shapes
from agenarc.tape.dialects.base import Dialect, ProviderRequest, usual_error
from agenarc.tape.dialects.framing import SSE, Framing, JsonLines, compact_json, read_json
from agenarc.tape.dialects.neutral import ErrorReport, Finish, Prompt, Reply
from agenarc.tape.dialects.registry import (
    dialects_at,
    is_from_sdk,
    is_model_endpoint,
    recognise,
    takes_any_body,
)
from agenarc.tape.dialects.stated_errors import error_among, frames_an_error, may_state_error
from agenarc.tape.encoded_text import marks_in_base64

LIBRARIES = "httpx, httpcore, aiohttp, urllib3 and http.client"
"""Those whose requests reach a tape, as messages name them."""
MAX_BODY_BYTES = 64 * 2**20
MAX_BODY_DEPTH = 100
JSON_TYPE = "application/json"
VERDICT_HEADER = "x-agenarc-tape"
"""Marks a 400 as the tape's own, and says whether it is a miss or a refusal."""
HARNESS_HEADERS = ("x-agenarc-judge", "x-agenarc-user")
"""Each marks a model call as not the agent's, but a judge's or a simulated user's."""

Break = Literal["timeout", "disconnect", "closed"]
"""`closed` marks a partial recording: the caller stopped reading."""


_T = TypeVar("_T")


class once(Generic[_T]):
    """Python 3.11's `cached_property` without its lock, which costs more than most values here."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    @overload
    def __get__(self, owner: None, kind: type) -> Self: ...

    @overload
    def __get__(self, owner: object, kind: type | None = None) -> _T: ...

    def __get__(self, owner: Any, kind: type | None = None) -> Self | _T:
        if owner is None:
            return self
        value = owner.__dict__[self.compute.__name__] = self.compute(owner)
        return value


@dataclass
class Request:
    """An HTTP request, in a form that belongs to no library."""

    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """With names in lower case."""
    content: bytes = field(default=b"", repr=False)
    any_host: bool = False
    """Its host says nothing: it was sent to a tape server, or by an SDK to its provider."""
    is_remote: bool = field(default=False, compare=False)
    """It came over a socket, so what its client does with the answer cannot be seen."""
    path: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.path = urlsplit(self.url).path
        self.any_host = self.any_host or is_from_sdk(self.path, self.headers)

    def with_content(self, content: bytes) -> "Request":
        """Completes a request of which only the head was read."""
        return Request(self.method, self.url, self.headers, content, self.any_host)

    @once
    def plain(self) -> bytes:
        """The content, unpacked if the client compressed it, up to just over the limit."""
        content = self.content
        if content[:1] in (b"\x1f", b"\x78") and "content-encoding" in self.headers:
            with suppress(zlib.error):
                unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or deflate
                return unpacker.decompress(content, MAX_BODY_BYTES + 1)
        return content

    @once
    def json(self) -> Any:
        return read_json(self.plain)

    @once
    def dialect(self) -> Dialect | None:
        return recognise(self.method, self.path, self.json)

    @once
    def for_dialect(self) -> ProviderRequest:
        return ProviderRequest(self.url, self.json, self.headers)

    @once
    def prompt(self) -> Prompt | None:
        return self.dialect.read_request(self.for_dialect) if self.dialect else None

    @property
    def is_of_harness(self) -> bool:
        """Whether a judge or a simulated user sent it."""
        return any(name in self.headers for name in HARNESS_HEADERS)

    @property
    def is_for_model_by_path(self) -> bool:
        """Whether a dialect takes any JSON object at its path, so that it need not be parsed."""
        is_object = self.method == "POST" and self.content.startswith(b"{")
        return is_object and takes_any_body(self.path)

    @property
    def is_for_provider(self) -> bool:
        """Whether its path, headers or body show that it is meant for a model's provider."""
        path = unquote(self.path)
        if is_model_endpoint(path) or is_from_sdk(path, self.headers):
            return True
        if shapes.is_from_model_sdk(self.headers):
            return True
        return self.method == "POST" and shapes.has_model_shape(path, mapping(self.json))

    @property
    def prompts_a_model(self) -> bool:
        """Whether it names a model and prompts it. Only a server of the run's own may get that."""
        return self.method == "POST" and shapes.prompts_a_model(self.path, mapping(self.json))

    @property
    def body_decides(self) -> bool:
        """Whether the body has to be read to tell if it is a model call."""
        if dialects_at(self.path) or shapes.is_writing_path(self.path):
            return True
        return self.method == "POST" and "json" in self.headers.get("content-type", "json")

    def is_unread_model_call(self, response: "Response") -> bool:
        """Whether a model wrote the response, in a protocol that no dialect reads."""
        if self.dialect or self.method != "POST" or not response.is_success:
            return False
        body = mapping(self.json)
        return shapes.has_model_write(self.path, body, self.is_for_provider, response.content)

    def over_limit(self) -> str | None:
        """Says why the request is too big to handle, if it is."""
        if len(self.plain) > MAX_BODY_BYTES:
            return f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB"
        if self.plain.count(b"{") + self.plain.count(b"[") <= MAX_BODY_DEPTH:
            return None
        try:
            is_too_deep = nested_too_deeply(self.json or json.loads(self.plain), MAX_BODY_DEPTH)
        except (ValueError, RecursionError) as error:  # parsed again, to learn why it did not parse
            is_too_deep = isinstance(error, RecursionError)
        too_deep = f"the body is nested deeper than the limit of {MAX_BODY_DEPTH}"
        return too_deep if is_too_deep else None


class Waiter(Protocol):
    """Something to wait for, from a thread or from a task."""

    def wait(self) -> None: ...

    async def wait_async(self) -> None: ...


@dataclass(frozen=True)
class Response:
    """An HTTP response, or as much of one as came before the connection broke."""

    status: int | None
    """None if the connection broke before any answer."""
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: Sequence[bytes] = ()
    breaks: Break | None = None
    """What happens to the connection after the last chunk."""
    coming: deque[bytes] | None = field(default=None, compare=False)
    """If given, the chunks that are due so far. An adapter that can wait for more reads these."""
    is_made_up: bool = field(default=False, compare=False)
    """A script gave it, so no provider did anything that it does not show."""
    hold: Waiter | None = field(default=None, compare=False, repr=False)
    """If given, the last chunk is due only after it, so that calls finish in recorded order."""

    def in_order(self) -> Iterator[bytes]:
        """Gives the chunks, each when it is due."""
        return self._held_by(self.hold) if self.hold else iter(self.chunks)

    def _held_by(self, hold: Waiter) -> Iterator[bytes]:
        yield from self.chunks[:-1]
        hold.wait()
        yield from self.chunks[-1:]

    async def in_order_async(self) -> AsyncIterator[bytes]:
        """Does what `in_order` does, without blocking the event loop."""
        for chunk in self.chunks[:-1]:
            yield chunk
        if self.hold:
            await self.hold.wait_async()
        for chunk in self.chunks[-1:]:
            yield chunk

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)

    @once
    def readings(self) -> dict[tuple[str, str], object]:
        """What has been made of its body, which is slow to read, by question and dialect."""
        return {}

    def take_readings_of(self, original: "Response") -> None:
        """Spares a copy the reading of its body, if that reads as the original's does."""
        old, new = ((r.status, r.headers.get("content-type"), r.content) for r in (original, self))
        if old == new:
            vars(self)["readings"] = original.readings

    def mentions(self, *marks: bytes) -> bool:
        """Whether its body may hold any of these, also in the base64 of Bedrock's events."""
        if "amazon.eventstream" in self.headers.get("content-type", ""):
            marks += tuple(encoded for mark in marks for encoded in marks_in_base64(mark))
        return any(map(self.content.__contains__, marks))

    def framing(self, dialect: Dialect | None) -> Framing | None:
        """Gives the framing of the dialect's stream or of server-sent events, if it is either."""
        content_type = self.headers.get("content-type", "").lower()
        if dialect and content_type.startswith(dialect.framing.content_type):
            return dialect.framing
        return SSE if content_type.startswith(SSE.content_type) else None

    @property
    def is_success(self) -> bool:
        is_whole = self.status is not None and self.status < 400 and self.breaks in (None, "closed")
        if not is_whole or frames_an_error(content := self.content):
            return False
        return not (may_state_error(content) and error_among(events_of(self, None), False))

    @property
    def was_abandoned(self) -> bool:
        """Whether the caller gave up before any answer came."""
        return self.status is None and self.breaks == "closed"


class GoLive:
    """One live call of a recording. An adapter sends `outgoing`, and reports what comes back."""

    def __init__(
        self,
        request: Request,
        on_end: Callable[["GoLive", Response], None],
        backoff: Callable[[int, Mapping[str, str], bytes], float | None] | None = None,
    ) -> None:
        headers = {
            name: value
            for name, value in request.headers.items()
            if name != "transfer-encoding" and not name.startswith("x-agenarc-")
        }
        self.outgoing = replace(request, headers=headers)
        self.backoff = backoff
        self.is_over_limit = False
        self.failure = ""
        """The library's error, if one broke the call."""
        self._on_end: Callable[[GoLive, Response], None] | None = on_end
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}
        self._content = bytearray()

    @property
    def awaits_response(self) -> bool:
        """Whether the call has neither been answered nor ended."""
        return self._status is None and self._on_end is not None

    def may_wait_out(self, status: int) -> bool:
        """Whether the adapter should read this response whole, and ask `pause` before `begin`."""
        return self.backoff is not None and status in (429, 503, 529)

    def pause(self, status: int, headers: Mapping[str, str], body: bytes) -> float | None:
        """Gives the seconds after which to send the request again, or None to go on with this."""
        lowered = {name.lower(): value for name, value in headers.items()}
        return self.backoff(status, lowered, body) if self.backoff else None

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        """Takes the response's status, and its headers with names in lower case."""
        self._status, self._headers = status, headers

    def feed(self, chunk: bytes) -> None:
        """Takes the next part of the body, decompressed."""
        self.is_over_limit |= len(self._content) + len(chunk) > MAX_BODY_BYTES
        if not self.is_over_limit:
            self._content += chunk

    def end(self, breaks: Break | None = None) -> None:
        """Ends the call, and says how it broke off if it did. Only the first end counts."""
        on_end, self._on_end = self._on_end, None
        if on_end:
            chunks = [bytes(self._content)] if self._content else []
            on_end(self, Response(self._status, self._headers, chunks, breaks))

    @contextmanager
    def watching(self, timeout: type[Exception]) -> Iterator[None]:
        """Ends the call as broken if the block raises. `timeout` is the library's class for one."""
        try:
            yield
        except Exception as error:
            self.failure = describe_error(error).removesuffix(": ")
            self.end("timeout" if isinstance(error, timeout) else "disconnect")
            raise
        except BaseException:  # cancelled, or the caller stopped reading
            self.end("closed")
            raise

    def relay(self, chunks: Iterable[bytes], timeout: type[Exception]) -> Iterator[bytes]:
        """Hands on each chunk as it arrives, keeps a copy, and ends the call after the last."""
        with self.watching(timeout):
            for chunk in chunks:
                self.feed(chunk)
                yield chunk
        self.end()

    async def relay_async(
        self, chunks: AsyncIterator[bytes], timeout: type[Exception]
    ) -> AsyncIterator[bytes]:
        """Does what `relay` does, for an async stream."""
        with self.watching(timeout):
            async for chunk in chunks:
                self.feed(chunk)
                yield chunk
        self.end()


class Responder(Protocol):
    """What an adapter needs of a player."""

    is_recording: bool

    def respond(self, request: Request) -> Response | GoLive: ...

    def refuse(self, request: Request, reason: str) -> Response: ...

    def note_credentials(self, request: Request) -> None: ...


def json_response(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Response:
    """Makes a response whose body is JSON."""
    return Response(status, {"content-type": JSON_TYPE, **(headers or {})}, [compact_json(body)])


def rejection(verdict: str, message: str, dialect: Dialect | None = None) -> Response:
    """Makes the tape's own error. It is a 400, because SDKs show its message and do not retry."""
    error = ErrorReport(400, f"AgenArc tape {verdict}: {message}")
    return _error_response(error, dialect, {VERDICT_HEADER: verdict, "x-should-retry": "false"})


def encode_error(status: int, message: str, request: Request, code: str | None = None) -> Response:
    """Makes a provider's error in the request's dialect, which an SDK may retry at once."""
    error = ErrorReport(status, message, code)
    return _error_response(error, request.dialect, {"retry-after-ms": "1"})


def _error_response(
    error: ErrorReport, dialect: Dialect | None, headers: dict[str, str]
) -> Response:
    if dialect is None:
        return json_response(error.status, usual_error(error.status, error.message), headers)
    headers = dialect.error_headers(error) | headers
    return json_response(error.status, dialect.write_report(error), headers)


def encode_reply(reply: Reply, request: Request, error: ErrorReport | None = None) -> Response:
    """Makes a response in the request's dialect, streamed if it asks for that.

    With `error`, a stream ends in an error event, and any other request gets the error alone.
    """
    dialect, asked = request.dialect, request.for_dialect
    assert dialect
    if reply.refusal and not dialect.has_refusals:
        finish: Finish | None = "content_filter" if reply.finish else None
        reply = replace(reply, chunks=(*reply.chunks, reply.refusal), refusal="", finish=finish)
    breaks: Break | None = None if reply.finish or error else "disconnect"
    if dialect.wants_stream(asked):
        if error:
            events = dialect.write_broken_stream(replace(reply, finish=None), error, asked)
        else:
            events = dialect.write_stream(reply, asked)
        frames = [dialect.framing.frame(event) for event in events]
        return Response(200, {"content-type": dialect.framing.content_type}, frames, breaks)
    if error:
        return encode_error(error.status, error.message, request, error.code)
    whole = json_response(200, dialect.write_reply(reply, asked))
    if breaks:
        return Response(200, whole.headers, [whole.content[: len(whole.content) // 2]], breaks)
    return whole


def decode_reply(response: Response, dialect: Dialect | None) -> Reply | None:
    """Reads what the model said, or gives None for an error or a plain HTTP response."""
    if dialect is None or response.status != 200:
        return None
    if (key := ("reply", dialect.name)) not in response.readings:
        response.readings[key] = _read(response, dialect)
    reply = response.readings[key]
    return reply if isinstance(reply, Reply) else None  # an outside dialect may give anything


def events_of(response: Response, dialect: Dialect | None) -> list[dict[str, Any]]:
    """Gives the JSON objects of a stream, or a whole body as the only one."""
    if framing := any_framing(response, dialect):
        return objects([framing.unframe(frame) for frame in framing.split(response.content)])
    body = read_json(response.content)
    return objects(body if isinstance(body, list) else [body])


def any_framing(response: Response, dialect: Dialect | None) -> Framing | None:
    """Gives the framing of a stream, also of one in JSON lines that is not the dialect's."""
    is_in_lines = "ndjson" in response.headers.get("content-type", "")
    return response.framing(dialect) or (JsonLines() if is_in_lines else None)


def _read(response: Response, dialect: Dialect) -> object:
    if response.framing(dialect):
        return dialect.read_stream(events_of(response, dialect))
    body = read_json(response.content)
    if events := objects(body):  # a stream that is sent as one JSON array
        return dialect.read_stream(events)
    return dialect.read_reply(body) if body and isinstance(body, dict) else None
