"""Intercepts httpx and httpx2, which have the same interface but their own classes.

The patch sits on the libraries' own transports, so that a recording goes out through the caller's
proxy, certificates and timeouts. A client whose transport is built on none of them has its model
calls taken before they reach it.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, cast

from agenarc.tape.adapters.http1 import BREAKS_OFF, LONGEST_WAIT, TIMES_OUT
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.scopes import off_tape
from agenarc.tape.wire import Request, Response, Take

_OF_THE_WIRE = {b"content-encoding", b"content-length", b"transfer-encoding"}


def read_request(request: Any, content: bytes = b"", any_host: bool = False) -> Request:
    return Request(request.method, str(request.url), request.headers, content, any_host)


@dataclass(eq=False)
class _Played:
    chunks: Sequence[bytes]
    error: Exception | None

    def __iter__(self) -> Iterator[bytes]:
        yield from self.chunks
        if self.error:
            raise self.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


@dataclass(eq=False)
class _Live:
    """Hands each chunk to the caller as it arrives, and a copy to the take.

    An SDK may iterate it a second time to drain it, and must then go on where it stopped.
    """

    upstream: Any
    take: Take
    timeout: type[Exception]
    chunks: Any = None

    def __iter__(self) -> Iterator[bytes]:
        self.chunks = self.chunks or self.take.relay(self.upstream.iter_bytes(), self.timeout)
        return cast(Iterator[bytes], self.chunks)

    def __aiter__(self) -> AsyncIterator[bytes]:
        if not self.chunks:
            self.chunks = self.take.relay_async(self.upstream.aiter_bytes(), self.timeout)
        return cast(AsyncIterator[bytes], self.chunks)

    def close(self) -> None:
        self.take.end("closed")
        self.upstream.close()

    async def aclose(self) -> None:
        self.take.end("closed")
        await self.upstream.aclose()


class HttpxInterceptor(Interceptor):
    """Carries the requests of httpx or httpx2 to a player, and its answers back."""

    def __init__(self, library: ModuleType) -> None:
        super().__init__(library)
        streams = (library.SyncByteStream, library.AsyncByteStream)
        self._played = type("Played", (_Played, *streams), {})
        self._live = type("Live", (_Live, *streams), {})

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        sync, not_sync = self.library.HTTPTransport, self.library.AsyncHTTPTransport
        send, send_async = sync.handle_request, not_sync.handle_async_request

        def handle_request(transport: Any, request: Any) -> Any:
            is_wanted = self.wants(read_request(request))
            if is_wanted and (answer := self.answer(read_request(request, request.read()))):
                return self.deliver(answer, request, partial(send, transport))
            return send(transport, request)

        async def handle_async_request(transport: Any, request: Any) -> Any:
            is_wanted = self.wants(read_request(request))
            if is_wanted and (answer := self.answer(read_request(request, await request.aread()))):
                return await self.deliver_async(answer, request, partial(send_async, transport))
            return await send_async(transport, request)

        yield sync, "handle_request", handle_request
        yield not_sync, "handle_async_request", handle_async_request

    def deliver(self, answer: Response | Take, request: Any, send: Callable[[Any], Any]) -> Any:
        """Makes the library's response from an answer. `send` is called only to go live."""
        if isinstance(answer, Response):
            return self.played(answer)
        with answer.watching(self.library.TimeoutException):
            return self._relayed(send(self._outgoing(answer, request)), answer)

    async def deliver_async(
        self, answer: Response | Take, request: Any, send: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        if isinstance(answer, Take):
            with answer.watching(self.library.TimeoutException):
                return self._relayed(await send(self._outgoing(answer, request)), answer)
        if answer.was_abandoned:  # an error here would be retried, which a cancellation is not
            import anyio

            await anyio.sleep(request.extensions.get("timeout", {}).get("read") or LONGEST_WAIT)
        return self.played(answer)

    def played(self, response: Response) -> Any:
        error = None
        if response.breaks == "timeout" or response.was_abandoned:
            error = self.library.ReadTimeout(TIMES_OUT)
        elif response.breaks:
            error = self.library.RemoteProtocolError(BREAKS_OFF)
        if error and response.status is None:
            raise error
        stream = self._played(response.chunks, error)
        headers = [(name, value.encode()) for name, value in response.headers.items()]
        return self.library.Response(response.status, headers=headers, stream=stream)

    def _outgoing(self, take: Take, original: Any) -> Any:
        request, encoding = take.outgoing, original.headers.encoding
        headers = {name: value.encode(encoding) for name, value in request.headers.items()}
        parts = {"headers": headers, "content": request.content, "extensions": original.extensions}
        return self.library.Request(request.method, request.url, **parts)

    def _relayed(self, upstream: Any, take: Take) -> Any:
        take.begin(upstream.status_code, dict(upstream.headers))
        headers = [pair for pair in upstream.headers.raw if pair[0].lower() not in _OF_THE_WIRE]
        stream = self._live(upstream, take, self.library.TimeoutException)
        return self.library.Response(upstream.status_code, headers=headers, stream=stream)
