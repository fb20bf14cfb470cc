"""A player as an httpx2 transport."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2

from agenarc.tape.adapters.httpx import HttpxInterceptor, read_request
from agenarc.tape.adapters.scopes import OFF_TAPE, off_tape
from agenarc.tape.wire import Responder

HTTPX2 = HttpxInterceptor(httpx2)
_tls = cache(httpx2.create_ssl_context)


class TapeTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Sends a client's requests to one player, with no patch on the process."""

    def __init__(self, player: Responder, any_host: bool = False) -> None:
        self._player = player
        self._any_host = any_host

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if OFF_TAPE.get():
            return _forward(request)
        answer = self._player.respond(read_request(request, request.read(), self._any_host))
        response: httpx2.Response = HTTPX2.deliver(answer, request, _forward)
        return response

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if OFF_TAPE.get():
            return await _forward_async(request)
        answer = self._player.respond(read_request(request, await request.aread(), self._any_host))
        response: httpx2.Response = await HTTPX2.deliver_async(answer, request, _forward_async)
        return response


@dataclass(eq=False)
class _OwnsClient(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A live body that closes its own client, since a transport may serve several event loops."""

    live: httpx2.Response
    client: Any

    def __iter__(self) -> Iterator[bytes]:
        return self.live.iter_raw()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.live.aiter_raw()

    def close(self) -> None:
        self.client.close()

    async def aclose(self) -> None:
        await self.client.aclose()

    def as_response(self) -> httpx2.Response:
        return httpx2.Response(self.live.status_code, headers=self.live.headers, stream=self)


def _forward(request: httpx2.Request) -> httpx2.Response:
    client = httpx2.Client(verify=_tls())
    with off_tape():
        return _OwnsClient(client.send(request, stream=True), client).as_response()


async def _forward_async(request: httpx2.Request) -> httpx2.Response:
    client = httpx2.AsyncClient(verify=_tls())
    with off_tape():
        return _OwnsClient(await client.send(request, stream=True), client).as_response()
