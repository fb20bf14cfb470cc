"""Between a player and httpx or httpx2, which have the same interface but their own classes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from agenarc.tape.dialects.endpoints import is_from_sdk
from agenarc.tape.player import Player
from agenarc.tape.recording.take import Take
from agenarc.tape.wire import Request, Response

_OF_THE_WIRE = {b"content-encoding", b"content-length", b"transfer-encoding"}
_LONGEST_WAIT = 600


def read_request(request: Any, any_host: bool = False) -> Request:
    """Its body must have been read."""
    any_host = any_host or is_from_sdk(request.url.path, request.headers)
    return Request(request.method, str(request.url), request.headers, request.content, any_host)


class _Played:
    def __init__(self, response: Response, error: Exception | None) -> None:
        self._response = response
        self._error = error

    def __iter__(self) -> Iterator[bytes]:
        yield from self._response.chunks
        if self._error:
            raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class _Live:
    """Hands each chunk to the caller as it arrives, and a copy to the take.

    An SDK may iterate it a second time to drain it, and must then go on where it stopped.
    """

    def __init__(self, upstream: Any, take: Take, watched: Callable[[Take], Any]) -> None:
        self._upstream = upstream
        self._take = take
        self._watched = watched
        self._chunks: Any = None

    def __iter__(self) -> Iterator[bytes]:
        self._chunks = self._chunks or self._relay()
        return cast(Iterator[bytes], self._chunks)

    def __aiter__(self) -> AsyncIterator[bytes]:
        self._chunks = self._chunks or self._relay_async()
        return cast(AsyncIterator[bytes], self._chunks)

    def _relay(self) -> Iterator[bytes]:
        with self._watched(self._take):
            for chunk in self._upstream.iter_bytes():
                self._take.feed(chunk)
                yield chunk
        self._take.end()

    async def _relay_async(self) -> AsyncIterator[bytes]:
        with self._watched(self._take):
            async for chunk in self._upstream.aiter_bytes():
                self._take.feed(chunk)
                yield chunk
        self._take.end()

    def close(self) -> None:
        self._take.end("closed")
        self._upstream.close()

    async def aclose(self) -> None:
        self._take.end("closed")
        await self._upstream.aclose()


class Bridge:
    """`forward` is how the request goes live. It is called only while recording."""

    def __init__(self, library: Any) -> None:
        self._library = library
        streams = (library.SyncByteStream, library.AsyncByteStream)
        self._played = type("Played", (_Played, *streams), {})
        self._live = type("Live", (_Live, *streams), {})

    def send(self, player: Player, request: Any, forward: Callable[[Any], Any]) -> Any:
        request.read()
        answer = player.respond(read_request(request))
        if isinstance(answer, Response):
            return self.played(answer)
        with self._watched(answer):
            return self._relayed(forward(self._outgoing(answer, request)), answer)

    async def send_async(
        self,
        player: Player,
        request: Any,
        forward: Callable[[Any], Awaitable[Any]],
        any_host: bool = False,
    ) -> Any:
        await request.aread()
        answer = player.respond(read_request(request, any_host))
        if isinstance(answer, Response):
            if answer.was_abandoned:  # an error here would be retried, which a cancellation is not
                import anyio

                await anyio.sleep(
                    request.extensions.get("timeout", {}).get("read") or _LONGEST_WAIT
                )
            return self.played(answer)
        with self._watched(answer):
            return self._relayed(await forward(self._outgoing(answer, request)), answer)

    def played(self, response: Response) -> Any:
        error = None
        if response.breaks == "timeout" or response.was_abandoned:
            error = self._library.ReadTimeout("The tape has a timeout here.")
        elif response.breaks:
            error = self._library.RemoteProtocolError("The tape's connection breaks here.")
        if error and response.status is None:
            raise error
        stream = self._played(response, error)
        headers = [(name, value.encode()) for name, value in response.headers.items()]
        return self._library.Response(response.status, headers=headers, stream=stream)

    def _outgoing(self, take: Take, original: Any) -> Any:
        request = take.outgoing
        headers = {
            name: value.encode(original.headers.encoding)
            for name, value in request.headers.items()
            if name != "transfer-encoding" and not name.startswith("x-agenarc-")
        }
        return self._library.Request(
            request.method,
            request.url,
            headers=headers,
            content=request.content,
            extensions=original.extensions,
        )

    def _relayed(self, upstream: Any, take: Take) -> Any:
        take.begin(upstream.status_code, dict(upstream.headers))
        headers = [pair for pair in upstream.headers.raw if pair[0].lower() not in _OF_THE_WIRE]
        stream = self._live(upstream, take, self._watched)
        return self._library.Response(upstream.status_code, headers=headers, stream=stream)

    @contextmanager
    def _watched(self, take: Take) -> Iterator[None]:
        try:
            yield
        except self._library.TimeoutException:
            take.end("timeout")
            raise
        except Exception:
            take.end("disconnect")
            raise
        except BaseException:  # cancelled, or the caller stopped reading
            take.end("closed")
            raise


bridge_for = cache(Bridge)
