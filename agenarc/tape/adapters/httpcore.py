"""Intercepts the pools of httpcore and httpcore2, where a program uses them without httpx."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from agenarc.tape.adapters.http1 import await_cancellation, named, origin_of, played_error, url_at
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.scopes import off_tape
from agenarc.tape.wire import GoLive, Request, Response

_SET_BY_THE_POOL = ("transfer-encoding", "content-length", "accept-encoding")


class HttpcoreInterceptor(Interceptor):
    """Carries a pool's requests to a player. Those of httpx have been seen by then."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        pools, async_pools = self.library.ConnectionPool, self.library.AsyncConnectionPool
        send, send_async = pools.handle_request, async_pools.handle_async_request
        timeout = self.library.TimeoutException

        @wraps(send)  # so that respx, if it came first, can still be found here
        def handle_request(pool: Any, request: Any) -> Any:
            if _is_from_httpx(request) or not self.wants(_read(request)):
                return send(pool, request)
            request.stream = _holding(content := b"".join(request.stream))
            if (answer := self.answer(_read(request, content))) is None:
                return send(pool, request)
            if isinstance(answer, Response):
                return self._played(answer)
            with answer.watching(timeout), off_tape():
                return self._relayed(self._send(answer, request, partial(send, pool)), answer)

        @wraps(send_async)
        async def handle_async_request(pool: Any, request: Any) -> Any:
            if _is_from_httpx(request) or not self.wants(_read(request)):
                return await send_async(pool, request)
            content = b"".join([piece async for piece in request.stream])
            request.stream = _holding(content)
            if (answer := self.answer(_read(request, content))) is None:
                return await send_async(pool, request)
            if isinstance(answer, Response):
                await await_cancellation(answer, request)
                return self._played(answer)
            with answer.watching(timeout), off_tape():
                live = await self._send_async(answer, request, partial(send_async, pool))
                return self._relayed(live, answer)

        yield pools, "handle_request", handle_request
        yield async_pools, "handle_async_request", handle_async_request

    def _played(self, response: Response) -> Any:
        error = played_error(self.library, response)
        headers = [(name, value.encode()) for name, value in response.headers.items()]
        body = _Body(response, error)
        return self.library.Response(response.status, headers=headers, content=body)

    def _outgoing(self, take: GoLive, original: Any) -> Any:
        """Asks for no compression, which httpcore does not undo."""
        request = take.outgoing
        headers = {"host": request.url.split("/")[2], **request.headers}
        headers = {k: v for k, v in headers.items() if k not in _SET_BY_THE_POOL}
        headers["content-length"] = str(len(request.content))
        raw = [(name, value.encode("latin-1")) for name, value in headers.items()]
        parts = {"headers": raw, "content": request.content, "extensions": original.extensions}
        return self.library.Request(request.method, request.url, **parts)

    def _send(self, take: GoLive, request: Any, send: Callable[[Any], Any]) -> Any:
        while take.may_wait_out((live := send(self._outgoing(take, request))).status):
            body = live.read()
            live.close()
            if (pause := take.pause(live.status, named(live.headers), body)) is None:
                return self._unread(live, body)
            time.sleep(pause)
        return live

    async def _send_async(self, take: GoLive, request: Any, send: Callable[[Any], Any]) -> Any:
        while take.may_wait_out((live := await send(self._outgoing(take, request))).status):
            import anyio

            body = await live.aread()
            await live.aclose()
            if (pause := take.pause(live.status, named(live.headers), body)) is None:
                return self._unread(live, body)
            await anyio.sleep(pause)
        return live

    def _unread(self, live: Any, body: bytes) -> Any:
        return self.library.Response(live.status, headers=live.headers, content=_holding(body))

    def _relayed(self, live: Any, take: GoLive) -> Any:
        take.begin(live.status, named(live.headers, "utf-8"))
        live.stream = _Relayed(live.stream, take, self.library.TimeoutException)
        return live


def _is_from_httpx(request: Any) -> bool:
    return any(kind.__module__.startswith("httpx") for kind in type(request.stream).__mro__)


def _read(request: Any, content: bytes = b"") -> Request:
    url = request.url
    origin = origin_of(url.scheme.decode(), url.host.decode(), url.port)
    target = url_at(origin, url.target.decode("latin-1"))
    return Request(request.method.decode(), target, named(request.headers), content)


@dataclass(eq=False)
class _Body:
    source: Response
    error: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        yield from self.source.in_order()
        if self.error:
            raise self.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.source.in_order_async():
            yield chunk
        if self.error:
            raise self.error

    def close(self) -> None:
        """Does nothing, as it holds no connection."""

    async def aclose(self) -> None:
        """Does nothing, as it holds no connection."""


def _holding(content: bytes) -> _Body:
    return _Body(Response(None, chunks=[content]))


@dataclass(eq=False)
class _Relayed:
    stream: Any
    take: GoLive
    timeout: type[Exception]

    def __iter__(self) -> Iterator[bytes]:
        return self.take.relay(iter(self.stream), self.timeout)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.take.relay_async(aiter(self.stream), self.timeout)

    def close(self) -> None:
        self.take.end("closed")
        self.stream.close()

    async def aclose(self) -> None:
        self.take.end("closed")
        await self.stream.aclose()
