"""A tape on a real socket, for clients in any language."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import httpx2
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from agenarc._base.http import listen, read_body, serve_on_thread, url_of
from agenarc.errors import AgenArcError
from agenarc.tape.adapters.httpx import FROM_A_SOCKET, is_at_hand
from agenarc.tape.adapters.own_sockets import served_ports
from agenarc.tape.adapters.scopes import is_websocket, why_no_socket
from agenarc.tape.adapters.transport import HTTPX2, TapeTransport
from agenarc.tape.dialects.registry import is_trace_upload
from agenarc.tape.dialects.stand_ins import TAPE_URL
from agenarc.tape.wire import MAX_BODY_BYTES, Request, Responder, json_response, rejection

_PREFIX = re.compile(r"/playing/([\w.-]{1,100})(?=/)")
_OF_THIS_HOP = {"host", "connection", "keep-alive", "accept-encoding", "expect"}
_OF_THIS_HOP |= {"proxy-connection", "proxy-authorization", "transfer-encoding"}
_UPSTREAM_TIMEOUT = httpx2.Timeout(600, connect=30)
IDLE_SECONDS = 3600  # closing an idle connection can race with the client's next call

Relay = Callable[[AsyncIterator[bytes]], AsyncIterator[bytes]]


class TapeProtocol(H11Protocol):
    """Gives the app its connection, because ASGI has no way to drop one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {**self.app_state, "connection": transport}


class TapeApp:
    """Answers HTTP requests from the player that the path names."""

    def __init__(self, player_for: Callable[[str], Responder], relay: Relay) -> None:
        self._player_for = player_for
        self._relay = relay

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Incoming(scope, receive)
        query = scope["query_string"]
        target = (scope["raw_path"] + b"?" * bool(query) + query).decode("latin-1")
        try:
            async with aclosing(await self.answer(incoming, target)) as answer:
                is_whole = self._relay is aiter and is_at_hand(answer)
                chunks = answer.stream if is_whole else self._relay(answer.aiter_raw())
                response = StreamingResponse(chunks, answer.status_code)
                own = (b"connection", b"date", b"server")
                response.raw_headers = [h for h in answer.headers.raw if h[0].lower() not in own]
                # Only an answer that waits needs a task which watches for the client's leaving.
                await (
                    response.stream_response(send) if is_whole else response(scope, receive, send)
                )
        except (httpx2.RequestError, ClientDisconnect):
            scope["state"]["connection"].close()
            while (await receive())["type"] != "http.disconnect":
                pass

    async def answer(self, incoming: Incoming, target: str) -> Any:
        """Gives the httpx2 response to a request for this path and query."""
        played = HTTPX2.played
        prefix = _PREFIX.match(target)
        url = f"{TAPE_URL}{target[prefix.end() if prefix else 0 :]}"
        if is_trace_upload(incoming.method, url):
            return played(json_response(200, {}))
        try:
            player = self._player_for(prefix[1] if prefix else "")
        except AgenArcError as error:
            return played(rejection("refusal", str(error)))
        content = await read_body(incoming, MAX_BODY_BYTES, refuse=False)  # the player refuses
        request = outgoing(incoming, url, content)
        if is_websocket(asked := Request(request.method, url, request.headers)):
            return played(player.refuse(asked, why_no_socket("WebSocket", url)))
        return await TapeTransport(player, any_host=True).handle_async_request(request)


def outgoing(incoming: Incoming, url: str, content: bytes) -> httpx2.Request:
    """Makes the request that a client sent us, as it would be sent on."""
    headers = [
        (name, value)
        for name, value in incoming.headers.raw
        if name.decode() not in _OF_THIS_HOP
        and (name != b"upgrade" or value.lower() == b"websocket")
    ]
    if not url.startswith(TAPE_URL):  # as it was sent, since a signature may cover it
        headers += [pair for pair in incoming.headers.raw if pair[0] == b"host"]
    request = httpx2.Request(incoming.method, url, headers=headers, content=content)
    request.extensions["timeout"] = _UPSTREAM_TIMEOUT.as_dict()
    request.extensions[FROM_A_SOCKET] = True
    return request


@contextmanager
def serving(
    player_for: Callable[[str], Responder],
    host: str = "127.0.0.1",
    port: int = 0,
    relay: Relay = aiter,
) -> Iterator[str]:
    """Serves tapes from a thread until the block ends, and gives the URL.

    `player_for` gets the name in `/playing/NAME`. Each reply's chunks pass through `relay`.
    """
    app = TapeApp(player_for, relay)
    settings = {"http": TapeProtocol, "log_level": "critical", "timeout_keep_alive": IDLE_SECONDS}
    with listen(host, port) as listener, serve_on_thread(app, listener, **settings):
        served_ports.add(listener.getsockname()[1])
        yield url_of(host, listener)
