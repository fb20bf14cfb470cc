"""A socket that a tape answers, for `http.client` and the libraries that are built on it."""

import io
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPResponse, IncompleteRead, RemoteDisconnected
from typing import Any

from agenarc.tape.adapters.http1 import (
    BREAKS_OFF,
    TIMES_OUT,
    ResponseHead,
    has_same_origin,
    parse_request,
    passing,
)
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.plumbing import READ_BYTES
from agenarc.tape.adapters.scopes import off_tape
from agenarc.tape.wire import GoLive, Request, Response


@dataclass(eq=False)
class TapeSocket:
    """Takes one request, and gives the tape's answer or, piece by piece, the live one."""

    interceptor: Interceptor
    origin: str
    send_live: Callable[[Request, str], AbstractContextManager[HTTPResponse]]
    """Sends a request to a target, with the caller's own proxy, certificates and timeouts."""
    timeout: Any = None
    timeout_errors: Any = TimeoutError
    on_answer: Callable[[], None] = lambda: None
    _written: bytearray = field(default_factory=bytearray)

    def sendall(self, data: Any) -> None:
        self._written += memoryview(data)

    def settimeout(self, timeout: float | None) -> None:
        self.timeout = timeout

    def close(self) -> None:
        """Does nothing: as with a real socket, the response's file outlives it."""

    def shutdown(self, how: int) -> None:
        """Does nothing, since a played response never blocks."""

    def makefile(self, *_: Any) -> io.BufferedReader:
        self.on_answer()
        return io.BufferedReader(_Pieces(self._answer()))

    def _answer(self) -> Generator[bytes, None, None]:
        request = parse_request(self.origin, bytes(self._written))
        answer = self.interceptor.answer(request) or passing(request)
        if isinstance(answer, GoLive):
            yield from self._relay(request, answer)
        elif answer.status:
            yield from ResponseHead.played(answer, request.method).followed_by(_played(answer))
        elif answer.breaks == "disconnect":
            raise RemoteDisconnected(BREAKS_OFF)
        else:
            raise TimeoutError(TIMES_OUT)

    def _relay(self, request: Request, take: GoLive) -> Iterator[bytes]:
        with ExitStack() as stack:
            stack.callback(take.end, "closed")
            with take.watching(self.timeout_errors), off_tape():
                live, body = self._patiently(take, request, stack)
            raw = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in live.headers.items()]
            head = ResponseHead.live(take, live.status, raw)
            yield from head.followed_by(take.relay(body, self.timeout_errors))

    def _patiently(
        self, take: GoLive, asked: Request, stack: ExitStack
    ) -> tuple[HTTPResponse, Iterable[bytes]]:
        """Sends the request until it is past any rate limit that the take waits out."""
        while True:
            with ExitStack() as attempt:
                live = attempt.enter_context(self._send(take.outgoing, asked))
                if not take.may_wait_out(live.status):
                    stack.enter_context(attempt.pop_all())
                    return live, _decompressed(live)
                body = b"".join(_decompressed(live))
            if (pause := take.pause(live.status, dict(live.headers.items()), body)) is None:
                return live, [body] if body else []
            time.sleep(pause)

    def _send(self, outgoing: Request, asked: Request) -> AbstractContextManager[HTTPResponse]:
        if not has_same_origin(outgoing, asked):
            return self._send_elsewhere(outgoing)
        is_for_proxy = not self._written.startswith(f"{asked.method} /".encode())
        target = outgoing.url if is_for_proxy else outgoing.url.removeprefix(self.origin)
        return self.send_live(outgoing, target)

    @contextmanager
    def _send_elsewhere(self, request: Request) -> Iterator[HTTPResponse]:
        """Reaches the upstream that a recording names, to which the caller has no connection."""
        import urllib.request as urllib

        opener = urllib.OpenerDirector()  # a default one would follow redirects, with the key
        for handler in (urllib.ProxyHandler(), urllib.HTTPHandler(), urllib.HTTPSHandler()):
            opener.add_handler(handler)
        headers = {k: v for k, v in request.headers.items() if k != "proxy-authorization"}
        asked = urllib.Request(request.url, request.content or None, headers, method=request.method)
        with opener.open(asked, timeout=self.timeout) as response:
            yield response


def _played(response: Response) -> Iterator[bytes]:
    yield from response.in_order()
    if response.breaks == "timeout":
        raise TimeoutError(TIMES_OUT)
    if response.breaks:
        raise IncompleteRead(b"")


def _arriving(live: HTTPResponse) -> Iterator[bytes]:
    while chunk := live.read1(READ_BYTES):
        yield chunk
    if live.length:
        raise IncompleteRead(b"", live.length)


def _decompressed(live: HTTPResponse) -> Iterator[bytes]:
    if not (encoding := live.headers.get("content-encoding")):
        return _arriving(live)
    import httpx2

    headers = {"content-encoding": encoding}
    return httpx2.Response(200, headers=headers, content=_arriving(live)).iter_bytes()


class _Pieces(io.RawIOBase):
    """A file that asks for its next piece only when it is read."""

    def __init__(self, pieces: Generator[bytes, None, None]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._rest = self._rest or memoryview(next(filter(None, self._pieces), b""))
        except IncompleteRead:  # the data ends early, and the library raises what it does for that
            return 0
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        self._pieces.close()
        super().close()
