"""Reads and writes HTTP/1.1, for interceptors that stand where a library's socket would.

The library writes its request and parses the answer itself, so that every kind of body works, and
its redirects, retries, cookies and exceptions stay its own.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from itertools import repeat
from typing import Any, Self
from urllib.parse import urlsplit

from agenarc.tape.wire import GoLive, Request, Response

TIMES_OUT = "The tape has a timeout here."
BREAKS_OFF = "The tape's connection breaks here."
LONGEST_WAIT = 600
"""The seconds that an async caller without a timeout waits for a call that it once gave up."""
UNIX_SOCKET = "http://localhost"
"""The origin of a request over a Unix socket, whose host is made up. It counts as loopback."""

DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_REASONS = {status.value: status.phrase for status in HTTPStatus}
_FRAMING = (b"content-length", b"transfer-encoding")

RawHeaders = Iterable[tuple[bytes, bytes]]


def origin_of(scheme: str, host: str, port: int | None) -> str:
    """Writes the start of a URL as httpx does, so that one tape serves every library."""
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    suffix = "" if port in (None, DEFAULT_PORTS.get(scheme)) else f":{port}"
    return f"{scheme}://{host.lower()}{suffix}"


def url_at(origin: str, target: str) -> str:
    """Gives a request's URL. Its target is a whole one if it goes through a proxy."""
    if target.lower().startswith(("http://", "https://")):
        return target
    return f"{origin}/{target.removeprefix('/')}"


def has_same_origin(request: Request, other: Request) -> bool:
    return urlsplit(request.url)[:2] == urlsplit(other.url)[:2]


def named(headers: RawHeaders, encoding: str = "latin-1") -> dict[str, str]:
    """Gives the headers by their names in lower case, with repeated ones joined."""
    joined: dict[str, str] = {}
    for raw_name, raw_value in headers:
        name, value = raw_name.decode("latin-1").lower(), _as_text(raw_value, encoding)
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined


def _as_text(value: bytes, encoding: str) -> str:
    try:
        return value.decode(encoding)
    except UnicodeDecodeError:
        return value.decode("latin-1")


def parse_request(origin: str, written: bytes, encoding: str = "latin-1") -> Request:
    """Reads what a library wrote to a socket. `encoding` is the one that it has for headers."""
    head, _, content = written.partition(b"\r\n\r\n")
    first, *lines = head.replace(b"\r\n\t", b" ").split(b"\r\n")
    method, target, _ = first.decode(encoding).split(" ", 2)
    pairs = map(bytes.partition, lines, repeat(b":"))
    headers = named([(name, value.strip()) for name, _, value in pairs], encoding)
    if "chunked" in headers.get("transfer-encoding", "").lower():
        content = b"".join(_unchunked(content))
    return Request(method, url_at(origin, target), headers, content)


def _unchunked(content: bytes) -> Iterator[bytes]:
    start = 0
    while (end := content.find(b"\r\n", start)) > start:
        if not (size := int(content[start:end].partition(b";")[0], 16)):
            return
        yield content[end + 2 : end + 2 + size]
        start = end + size + 4


async def await_cancellation(response: Response, request: Any) -> None:
    """Has a request of httpx or httpcore wait if its caller once gave it up.

    An error would be retried, which a cancellation is not.
    """
    if response.was_abandoned:
        import anyio

        await anyio.sleep(request.extensions.get("timeout", {}).get("read") or LONGEST_WAIT)


def played_error(library: Any, response: Response) -> Exception | None:
    """Gives the error of httpx or httpcore that ends a played body. Raises one that comes first."""
    error = None
    if response.breaks == "timeout" or response.was_abandoned:
        error = library.ReadTimeout(TIMES_OUT)
    elif response.breaks:
        error = library.RemoteProtocolError(BREAKS_OFF)
    if error and response.status is None:
        raise error
    return error


def passing(request: Request) -> GoLive:
    """Makes a take that nobody keeps, for a request that stays real though its body was read."""
    take = GoLive(request, lambda *_: None)
    headers = {k: v for k, v in request.headers.items() if k != "transfer-encoding"}
    take.outgoing = replace(request, headers=headers)
    return take


@dataclass(frozen=True)
class ResponseHead:
    """A response's status and headers, as the caller will get them."""

    status: int
    headers: list[tuple[bytes, bytes]]
    length: int | None
    """Of the body that follows. None if that comes in chunks."""

    @classmethod
    def played(cls, response: Response, method: str) -> Self:
        assert response.status
        headers = [(name.encode(), value.encode()) for name, value in response.headers.items()]
        is_stream = response.breaks or len(response.chunks) > 1
        return cls._of(
            response.status, headers, method, None if is_stream else len(response.content)
        )

    @classmethod
    def live(cls, take: GoLive, status: int, headers: RawHeaders) -> Self:
        """Reports a live response to the take. The caller will get its body decompressed."""
        headers = list(headers)
        by_name = named(headers, "utf-8")
        take.begin(status, by_name)
        length = by_name.get("content-length", "")
        is_exact = length.isdecimal() and not {"content-encoding", "transfer-encoding"} & {*by_name}
        kept = [pair for pair in headers if pair[0].lower() != b"content-encoding"]
        return cls._of(status, kept, take.outgoing.method, int(length) if is_exact else None)

    @classmethod
    def _of(cls, status: int, headers: RawHeaders, method: str, length: int | None) -> Self:
        if method == "HEAD" or status in (204, 304):
            return cls(status, [h for h in headers if h[0].lower() != b"transfer-encoding"], 0)
        kept = [pair for pair in headers if pair[0].lower() not in _FRAMING]
        if length is None:
            return cls(status, [*kept, (b"transfer-encoding", b"chunked")], None)
        return cls(status, [*kept, (b"content-length", b"%d" % length)], length)

    def __bytes__(self) -> bytes:
        lines = [f"HTTP/1.1 {self.status} {_REASONS.get(self.status, 'Unknown')}".encode()]
        lines += [b" ".join(b": ".join(pair).splitlines()) for pair in self.headers]
        return b"\r\n".join([*lines, b"", b""])

    def followed_by(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Writes the whole response, and asks for each chunk only once the last has been read."""
        if self.length is None:
            yield bytes(self)
            yield from (b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks if chunk)
            yield b"0\r\n\r\n"
            return
        # A caller never asks for more than the length, so the last piece waits for the chunks' end.
        piece, missing = bytes(self), self.length
        chunks = iter(chunks)
        while missing > 0:
            yield piece
            if (chunk := next(chunks, None)) is None:
                return
            piece, missing = chunk, missing - len(chunk)
        for _ in chunks:
            pass
        yield piece
