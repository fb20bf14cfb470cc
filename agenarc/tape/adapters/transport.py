"""A player as a transport of httpx2 or httpx."""

import os
import ssl
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import httpx2

from agenarc.tape.adapters.httpx import HttpxInterceptor, as_stream, read_request
from agenarc.tape.adapters.respx import errand_of, on_errand
from agenarc.tape.adapters.scopes import OFF_TAPE, off_tape
from agenarc.tape.wire import Responder

_converter_for = cache(HttpxInterceptor)
_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")
HTTPX2 = _converter_for(httpx2)


class TapeTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Sends a client's requests to one player, with no patch on the process.

    It serves httpx as well, and each of its two methods can be a respx route's side effect.
    """

    def __init__(self, player: Responder, any_host: bool = False) -> None:
        self._player = player
        self._any_host = any_host

    def handle_request(self, request: Any) -> Any:
        if errand_of(request) == "is forwarded":
            return request  # it has come back by a route, and respx now lets it through
        if OFF_TAPE.get():
            return _forward(request)
        answer = self._player.respond(read_request(request, request.read(), self._any_host))
        return _converter_for(_library_of(request)).deliver(answer, request, _forward)

    async def handle_async_request(self, request: Any) -> Any:
        if errand_of(request) == "is forwarded":
            return request
        if OFF_TAPE.get():
            return await forward_async(request)
        answer = self._player.respond(read_request(request, await request.aread(), self._any_host))
        converter = _converter_for(_library_of(request))
        return await converter.deliver_async(answer, request, forward_async)


def _library_of(request: Any) -> Any:
    return httpx2 if isinstance(request, httpx2.Request) else sys.modules["httpx"]


@dataclass(eq=False)
class _OwnsClient:
    """A live body that closes its own client, since a transport may serve several event loops."""

    live: Any
    client: Any

    def __iter__(self) -> Iterator[bytes]:
        return cast(Iterator[bytes], self.live.iter_raw())

    def __aiter__(self) -> AsyncIterator[bytes]:
        return cast(AsyncIterator[bytes], self.live.aiter_raw())

    def close(self) -> None:
        self.client.close()

    async def aclose(self) -> None:
        await self.client.aclose()


def _owning(library: Any, live: Any, client: Any) -> Any:
    stream = as_stream(library, _OwnsClient)(live, client)
    return library.Response(live.status_code, headers=live.headers, stream=stream)


def trusted_by_children() -> ssl.SSLContext:
    """Trusts what a child process would have, had it made the call itself."""
    return _trusting(*filter(None, map(os.environ.get, _CA_VARIABLES)))


@cache
def _trusting(*bundles: str) -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    for bundle in bundles:
        with suppress(OSError):  # the variable may be meant for a client that is not in use
            context.load_verify_locations(bundle)
    return context


def _forward(request: Any) -> Any:
    library = _library_of(request)
    client = library.Client(verify=trusted_by_children())
    with off_tape():
        live = client.send(on_errand(request, "is forwarded"), stream=True)
    return _owning(library, live, client)


async def forward_async(request: Any, verify: bool = True) -> Any:
    library = _library_of(request)
    client = library.AsyncClient(verify=verify and trusted_by_children())
    with off_tape():
        live = await client.send(on_errand(request, "is forwarded"), stream=True)
    return _owning(library, live, client)
