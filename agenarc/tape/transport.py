"""The player as an httpx2 transport."""

from collections.abc import AsyncIterator, Iterator

import httpx2

from agenarc.tape.player import Player
from agenarc.tape.wire import Request, Response

_ERRORS = {"timeout": httpx2.ReadTimeout, "disconnect": httpx2.RemoteProtocolError}


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, response: Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        yield from self._response.chunks
        if breaks := self._response.breaks:
            raise _ERRORS[breaks](f"{breaks} on the tape")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class TapeTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self, player: Player) -> None:
        self._player = player

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        sent = Request(request.method, str(request.url), request.headers, request.read())
        response = self._player.respond(sent)
        if response.status is None:
            raise _ERRORS[response.breaks or "disconnect"](f"{response.breaks} on the tape")
        return httpx2.Response(response.status, headers=response.headers, stream=_Body(response))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        return self.handle_request(request)
