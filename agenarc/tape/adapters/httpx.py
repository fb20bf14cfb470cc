"""Intercepts httpx and httpx2, which have the same interface but their own classes.

The patch sits on the libraries' own transports, so that a recording goes out through the caller's
proxy, certificates and timeouts. A client whose transport is built on none of them has its model
calls taken before they reach it.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from inspect import isfunction
from types import ModuleType
from typing import Any, cast

from agenarc.tape.adapters.http1 import LONGEST_WAIT, await_cancellation, played_error
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.respx import NoRoute, has_routes, on_errand
from agenarc.tape.adapters.scopes import candidates, is_model_call, off_tape
from agenarc.tape.wire import GoLive, Request, Response

FROM_A_SOCKET = "agenarc_from_a_socket"
"""The extension that marks a request which a server of ours has received."""
_PACKAGES = ("httpx", "httpx2", "agenarc")
_KNOWN_TRANSPORTS = ("HTTPTransport", "AsyncHTTPTransport", "MockTransport", "TapeTransport")
_POLL_SECONDS = 0.005
_OF_COMPRESSION = (b"content-encoding", b"content-length")


def read_request(request: Any, content: bytes = b"", any_host: bool = False) -> Request:
    is_remote = request.extensions.get(FROM_A_SOCKET, False)
    headers = _as_dict(request.headers)
    return Request(request.method, str(request.url), headers, content, any_host, is_remote)


def _read_head(request: Any) -> Request:
    """Reads all but the body, for routing, which looks for several headers."""
    return Request(request.method, str(request.url), _as_dict(request.headers))


def _as_dict(headers: Any) -> dict[str, str]:
    """Copies headers, since the library's own mapping is slow to search, and slow to list."""
    try:
        names, values = map(bytes.decode, map(b"\n".join, zip(*headers.raw, strict=True)))
        copied = dict(zip(names.lower().split("\n"), values.split("\n"), strict=True))
    except ValueError:  # there are none, or one is not a line of UTF-8
        copied = {}
    return copied if len(copied) == len(headers) else dict(headers.items())  # which joins repeats


@cache
def as_stream(library: ModuleType, body: type) -> type:
    """Derives a class that the library accepts as a response's stream, sync or async."""
    return type(body.__name__, (body, library.SyncByteStream, library.AsyncByteStream), {})


@dataclass(eq=False)
class _Played:
    response: Response
    error: Exception | None

    def __iter__(self) -> Iterator[bytes]:
        yield from self.response.in_order()
        if self.error:
            raise self.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if (coming := self.response.coming) is None:
            async for chunk in self.response.in_order_async():
                yield chunk
        else:
            import anyio

            for _ in range(int(LONGEST_WAIT / _POLL_SECONDS)):  # any thread or loop may add to it
                while coming:
                    yield coming.popleft()
                await anyio.sleep(_POLL_SECONDS)
        if self.error:
            raise self.error


def is_at_hand(response: Any) -> bool:
    """Whether a response is played, and so whole that reading it never waits."""
    played = response.stream.response if isinstance(response.stream, _Played) else None
    return played is not None and played.hold is None and played.coming is None


@dataclass(eq=False)
class _Live:
    """Hands each chunk to the caller as it arrives, and a copy to the take.

    An SDK may iterate it a second time to drain it, and must then go on where it stopped.
    """

    upstream: Any
    take: GoLive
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

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        yield from self._in_transports()
        for client in (self.library.Client, self.library.AsyncClient):
            yield client, "_send_single_request", self._in_client(client._send_single_request)

    def _in_transports(self) -> Iterator[tuple[Any, str, Any]]:
        sync, not_sync = self.library.HTTPTransport, self.library.AsyncHTTPTransport
        send, send_async = sync.handle_request, not_sync.handle_async_request

        def handle_request(transport: Any, request: Any) -> Any:
            if not self.wants(head := _read_head(request)):
                return send(transport, request)
            content = request.read()
            if has_routes(transport, "handle_request"):
                with suppress(NoRoute):
                    return send(transport, on_errand(request, "asks the routes"))
            if answer := self.answer(head.with_content(content)):
                return self.deliver(answer, request, partial(send, transport))
            return send(transport, request)

        async def handle_async_request(transport: Any, request: Any) -> Any:
            if not self.wants(head := _read_head(request)):
                return await send_async(transport, request)
            content = await request.aread()
            if has_routes(transport, "handle_async_request"):
                with suppress(NoRoute):
                    return await send_async(transport, on_errand(request, "asks the routes"))
            if answer := self.answer(head.with_content(content)):
                return await self.deliver_async(answer, request, partial(send_async, transport))
            return await send_async(transport, request)

        yield sync, "handle_request", handle_request
        yield not_sync, "handle_async_request", handle_async_request

    def _in_client(self, send: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def send_single_request(client: Any, request: Any) -> Any:
            transport = client._transport_for_url(request.url)
            if type(transport) in (self.library.HTTPTransport, self.library.AsyncHTTPTransport):
                return send(client, request)
            if type(transport).__name__ == "TryTransport":  # respx's routes, then the client's own
                transport.transports[-1] = self._covered(transport.transports[-1])
                return send(_WithTransport(client, transport), request)
            return send(_WithTransport(client, self._covered(transport)), request)

        return send_single_request

    def _covered(self, transport: Any) -> Any:
        return transport if _is_accounted_for(transport) else _OwnTransport(self, transport)

    def deliver(self, answer: Response | GoLive, request: Any, send: Callable[[Any], Any]) -> Any:
        """Makes the library's response from an answer. `send` is called only to go live."""
        if isinstance(answer, Response):
            return self.played(answer)
        with answer.watching(self.library.TimeoutException), off_tape():
            while answer.may_wait_out((live := send(self._outgoing(answer, request))).status_code):
                if (pause := answer.pause(live.status_code, live.headers, live.read())) is None:
                    break
                live.close()
                time.sleep(pause)
            return self._relayed(live, answer)

    async def deliver_async(
        self, answer: Response | GoLive, request: Any, send: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        if isinstance(answer, GoLive):
            with answer.watching(self.library.TimeoutException), off_tape():
                return self._relayed(await self._send_async(answer, request, send), answer)
        await await_cancellation(answer, request)
        return self.played(answer)

    async def _send_async(
        self, take: GoLive, request: Any, send: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        while take.may_wait_out((live := await send(self._outgoing(take, request))).status_code):
            if (pause := take.pause(live.status_code, live.headers, await live.aread())) is None:
                break
            import anyio

            await live.aclose()
            await anyio.sleep(pause)
        return live

    def played(self, response: Response) -> Any:
        error = played_error(self.library, response)
        stream = as_stream(self.library, _Played)(response, error)
        headers = [(name, value.encode()) for name, value in response.headers.items()]
        return self.library.Response(response.status, headers=headers, stream=stream)

    def _outgoing(self, take: GoLive, original: Any) -> Any:
        request, encoding = take.outgoing, original.headers.encoding
        headers = {name: value.encode(encoding) for name, value in request.headers.items()}
        parts = {"headers": headers, "content": request.content, "extensions": original.extensions}
        url = original.url if request.url == str(original.url) else request.url  # slow to parse
        return on_errand(self.library.Request(request.method, url, **parts), "goes live")

    def _relayed(self, upstream: Any, take: GoLive) -> Any:
        take.begin(upstream.status_code, dict(upstream.headers))
        untrue = _OF_COMPRESSION if "content-encoding" in upstream.headers else ()
        dropped = (b"transfer-encoding", *untrue)
        headers = [pair for pair in upstream.headers.raw if pair[0].lower() not in dropped]
        stream = as_stream(self.library, _Live)(upstream, take, self.library.TimeoutException)
        return self.library.Response(upstream.status_code, headers=headers, stream=stream)


@dataclass(eq=False)
class _WithTransport:
    """A client that has another transport, for the length of one request."""

    client: Any
    transport: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)

    def _transport_for_url(self, url: Any) -> Any:
        return self.transport


@dataclass(eq=False)
class _OwnTransport:
    """Takes the model calls of a transport that may reach the network in any way.

    Its other requests go on through it, to a library that is intercepted or to the socket guard.
    """

    interceptor: HttpxInterceptor
    transport: Any

    def handle_request(self, request: Any) -> Any:
        send = self.transport.handle_request
        if self._may_be_for_model(request) and (answer := self._answer(request, request.read())):
            return self.interceptor.deliver(answer, request, send)
        return send(request)

    async def handle_async_request(self, request: Any) -> Any:
        send = self.transport.handle_async_request
        may_be = self._may_be_for_model(request)
        if may_be and (answer := self._answer(request, await request.aread())):
            return await self.interceptor.deliver_async(answer, request, send)
        return await send(request)

    def _may_be_for_model(self, request: Any) -> bool:
        head = _read_head(request)
        return (head.is_for_provider or head.body_decides) and self.interceptor.wants(head)

    def _answer(self, request: Any, content: bytes) -> Response | GoLive | None:
        whole = read_request(request, content)
        is_for_model = any(is_model_call(whole, scope.allowed) for scope in candidates())
        return self.interceptor.answer(whole) if is_for_model else None


def _is_accounted_for(transport: Any, depth: int = 4) -> bool:
    """Whether a transport answers in this process, or sends through one that is intercepted.

    It is then left to run, with whatever it adds, such as retries.
    """
    kinds = type(transport).__mro__
    if any(map(_is_known_transport, kinds)):
        return not any(map(_uses_pool_itself, kinds))
    if hasattr(transport, "app"):  # a test client, such as Starlette's
        return True
    held = [*getattr(transport, "__dict__", {}).values()]
    held += [item for value in held if isinstance(value, list | tuple) for item in value]
    inner = [
        value
        for value in held
        if hasattr(type(value), "handle_request") or hasattr(type(value), "handle_async_request")
    ]
    return bool(inner and depth) and all(_is_accounted_for(value, depth - 1) for value in inner)


@cache
def _is_known_transport(kind: type) -> bool:
    return kind.__name__ in _KNOWN_TRANSPORTS and kind.__module__.partition(".")[0] in _PACKAGES


@cache
def _uses_pool_itself(kind: type) -> bool:
    """Whether a subclass of httpx's transport sends past the method that is patched."""
    if kind.__module__.partition(".")[0] in _PACKAGES:
        return False
    methods = (vars(kind).get(name) for name in ("handle_request", "handle_async_request"))
    return any("_pool" in method.__code__.co_names for method in methods if isfunction(method))
