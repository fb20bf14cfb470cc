"""The tape as children reach it: a server and an HTTP proxy on one port, which opens TLS."""

import asyncio
import logging
import queue
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming
from uvicorn.server import ServerState

from agenarc._base.http import uvicorn_config
from agenarc.tape.adapters.scopes import (
    address_of,
    is_model_call,
    is_on_this_machine,
    is_provider_socket,
    is_websocket,
    off_tape,
    why_no_socket,
)
from agenarc.tape.adapters.server import IDLE_SECONDS, TapeApp, TapeProtocol, outgoing
from agenarc.tape.adapters.transport import HTTPX2, TapeTransport, forward_async
from agenarc.tape.dialects.registry import is_trace_upload
from agenarc.tape.player import Player
from agenarc.tape.seal.authority import authority
from agenarc.tape.seal.reach import (
    Arrival,
    Reach,
    is_browsers_maker,
    place_of,
    settings_at,
)
from agenarc.tape.seal.tunnels import is_left_closed
from agenarc.tape.wire import Request, Response, json_response

_END_OF_HEAD = b"\r\n\r\n"
_LONGEST_HEAD = 65536
_TLS_HANDSHAKE = b"\x16"
_HTTP = re.compile(rb"[A-Z]+ (\S+) HTTP/1\.[01]\r\n")
_WEBSOCKET = re.compile(rb"\r\nupgrade: *websocket", re.IGNORECASE)
_SILENT = logging.Logger("agenarc.proxy", logging.CRITICAL + 1)


class _Tunnel(NamedTuple):
    host: str
    port: int
    is_tls: bool

    @property
    def origin(self) -> str:
        scheme, usual = ("https", ":443") if self.is_tls else ("http", ":80")
        return f"{scheme}://{place_of(self.host, self.port).removesuffix(usual)}"


class Proxy(TapeApp):
    """Plays model calls to any address, and sends on the other requests that `reach` permits."""

    def __init__(
        self,
        player: Callable[[], Player],
        player_for: Callable[[str], Player],
        reach: Reach,
        port: int,
    ) -> None:
        super().__init__(player_for, aiter)
        self._player = player
        self._reach, self._port = reach, port
        # No setting may change a logger: the agent in this process may run uvicorn too.
        self._config = uvicorn_config(
            self,
            http=TapeProtocol,
            log_level=None,
            access_log=True,
            timeout_keep_alive=IDLE_SECONDS,
        )
        self._state = ServerState()
        self._transports: set[asyncio.Transport] = set()

    async def serve(
        self,
        listener: socket.socket,
        bell: socket.socket,
        arrivals: "queue.SimpleQueue[Arrival]",
        stop: socket.socket,
    ) -> None:
        """Serves until `stop` becomes readable. `bell` has a byte for each of the `arrivals`."""
        loop = asyncio.get_running_loop()
        for own in (listener, bell, stop):
            own.setblocking(False)
        self._start(self._answer_bell(bell, arrivals))
        self._start(self._accept(listener))
        await loop.sock_recv(stop, 1)
        for transport in self._transports:
            transport.abort()
        await asyncio.sleep(0)

    def _start(self, work: Any) -> None:
        self._state.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._state.tasks.discard)

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(ConnectionError):
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._start(self._receive(Arrival(connection, self._reach)))

    async def _answer_bell(
        self, bell: socket.socket, arrivals: "queue.SimpleQueue[Arrival]"
    ) -> None:
        while await asyncio.get_running_loop().sock_recv(bell, 1):
            self._start(self._receive(arrivals.get()))

    async def _receive(self, arrival: Arrival) -> None:
        loop, tunnel = asyncio.get_running_loop(), None
        connection, reach = arrival.connection, arrival.reach
        with connection, suppress(OSError, ValueError):
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            start = await _peek(connection)
            if arrival.server:
                tunnel = _Tunnel(*arrival.server, start.startswith(_TLS_HANDSHAKE))
            elif start.startswith(b"CONNECT "):
                tunnel = await _open_tunnel(connection)
            if tunnel and tunnel.is_tls and await is_left_closed(arrival, *tunnel[:2]):
                tunnel = tunnel._replace(is_tls=False)  # its bytes are passed on as they are
            tls = authority().context_for(tunnel.host) if tunnel and tunnel.is_tls else None
            opening = _Opening(partial(self._dispatch, tunnel, reach))
            if tunnel and tls:  # beforehand: its client may fail, and the run end, before we notice
                reach.handshakes[connection] = *tunnel[:2], _why_no_tls(arrival, tunnel)
            # The transport closes its copy, and the block closes this one.
            with suppress(OSError):
                transport, _ = await loop.connect_accepted_socket(
                    lambda: opening, connection.dup(), ssl=tls
                )
                reach.handshakes.pop(connection, None)
                self._transports = {t for t in self._transports if not t.is_closing()} | {transport}
                return
            reach.note_broken_tls(connection)

    def _dispatch(
        self, tunnel: _Tunnel | None, reach: Reach, transport: asyncio.Transport, head: bytes
    ) -> None:
        """Gives a connection to the HTTP server, unless its first bytes show another protocol."""
        line = _HTTP.match(head)
        if tunnel is None or (line and not _WEBSOCKET.search(head.partition(_END_OF_HEAD)[0])):
            protocol = TapeProtocol(self._config, self._state, {"tunnel": tunnel, "reach": reach})
            protocol.logger, protocol.access_log = _SILENT, False
            transport.set_protocol(protocol)
            protocol.connection_made(transport)
            protocol.data_received(head)
            return
        host, port, _ = tunnel
        path = urlsplit(line[1].decode("latin-1")).path if line else ""
        is_for_provider = is_provider_socket(path) or self._is_tape(host, port)
        if not is_for_provider and reach.permits(host, port):
            transport.pause_reading()
            self._start(_splice(transport, head, tunnel, reach))
            return
        if line or head.startswith(b"PRI * HTTP/2"):
            kind = "WebSocket" if line else "gRPC or other HTTP/2-only"
            reach.refuse(host, port, why_no_socket(kind, tunnel.origin + path))
        else:
            reach.stop(host, port)
        transport.abort()

    def _is_tape(self, host: str, port: int) -> bool:
        return port == self._port and is_on_this_machine(host)

    async def answer(self, incoming: Incoming, target: str) -> Any:
        tunnel, reach = incoming.scope["state"]["tunnel"], incoming.scope["state"]["reach"]
        url = tunnel.origin + target if tunnel and target.startswith("/") else target
        if url.startswith("/"):
            return await super().answer(incoming, url)
        host, port = address_of(url)
        if self._is_tape(host, port or 0):
            return await super().answer(incoming, "/" + "".join(url.split("/", 3)[3:]))
        sent, player = outgoing(incoming, url, await incoming.body()), self._player()
        request = Request(sent.method, url, sent.headers, sent.content)
        if is_websocket(request):
            return HTTPX2.played(player.refuse(request, why_no_socket("WebSocket", url)))
        if not is_model_call(request, reach.allowed, reach.is_runs_server):
            is_trace = is_trace_upload(sent.method, url)
            if reach.permits(host, port or 0) or (is_trace and player.is_recording):
                player.note_credentials(Request(sent.method, url, sent.headers))
                try:
                    with off_tape():
                        # A client that accepted our certificate for it leaves nothing to check.
                        return await forward_async(sent, verify=not is_on_this_machine(host))
                except httpx2.ConnectError as error:
                    if reason := _refuse_untrusted(reach, host, port or 0, error):
                        return HTTPX2.played(json_response(502, {"error": reason}))
                    return _unreachable(incoming, host, port or 0)
            if is_trace:
                return HTTPX2.played(json_response(200, {}))
            if is_browsers_maker(host) and "Mozilla/" in sent.headers.get("user-agent", ""):
                raise ClientDisconnect
            if is_on_this_machine(host) and not _is_for_tape(player, reach, host, port or 0):
                reach.stop(host, port or 0)
                return _unreachable(incoming, host, port or 0)
        return await TapeTransport(player).handle_async_request(sent)


def _unreachable(incoming: Incoming, host: str, port: int) -> Any:
    """Fails a request in the way that its client takes most like a refused connection.

    For most that is a dropped one, and a status would tell them that the server is up. But urllib
    raises `URLError`, and `curl --retry` tries again, only for a status.
    """
    agent = incoming.headers.get("user-agent", "")
    is_curl = agent.startswith("curl/")
    command = settings_at(incoming.client.port) if is_curl and incoming.client else []
    if agent.startswith("Python-urllib/") or "--retry" in command:
        problem = f"{place_of(host, port)} is not up yet, or is not allowed."
        # No body: curl gives up if it cannot take back what it has written.
        return HTTPX2.played(Response(503, {"x-agenarc": problem, "content-length": "0"}))
    raise ClientDisconnect


def _refuse_untrusted(reach: Reach, host: str, port: int, error: BaseException) -> str | None:
    """If the server's certificate caused the error, enters a refusal and gives its reason."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return None
    reason = (
        f"a child's request to {place_of(host, port)} was not sent on, because AgenArc does not "
        "trust the server's certificate. Name it in SSL_CERT_FILE for AgenArc, or have the child "
        "go round the proxy, as with curl --noproxy."
    )
    reach.refuse(host, port, reason)
    return reason


def _why_no_tls(arrival: Arrival, tunnel: _Tunnel) -> str:
    allow = arrival.reach.advice_for(tunnel.host, tunnel.port)
    if arrival.is_native:
        return (
            f"a C or Rust library, or a child that one started, tried to reach {tunnel.origin}. "
            "Its HTTPS cannot be put on a tape. Mark the function @taped, or if it is not for a "
            f"model, permit it with {allow}"
        )
    return (
        f"a child process broke off TLS with {tunnel.origin}, most likely because it trusts only "
        "its own certificates. Have it read SSL_CERT_FILE, or its SDK's base URL from the "
        f"environment. If it is not for a model, permit it with {allow}"
    )


def _is_for_tape(player: Player, reach: Reach, host: str, port: int) -> bool:
    """Tells another's server on this machine from one of the run's own that is not up yet."""
    if reach.is_on_tape(host, port):
        return True
    if player.is_recording:
        with suppress(OSError), off_tape(), socket.create_connection((host, port), timeout=1):
            return True
    return False


async def _peek(connection: socket.socket) -> bytes:
    """Waits for bytes, and leaves them to be read."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(connection)
    if not (waiting := connection.recv(8, socket.MSG_PEEK)):
        raise ConnectionResetError
    return waiting


async def _open_tunnel(connection: socket.socket) -> _Tunnel:
    loop, head = asyncio.get_running_loop(), b""
    while not head.endswith(_END_OF_HEAD):
        head += (more := await loop.sock_recv(connection, _LONGEST_HEAD - len(head)))
        if not more:
            raise ConnectionResetError
    host, port = address_of("https://" + head.split(b" ")[1].decode("latin-1"))
    await loop.sock_sendall(connection, b"HTTP/1.1 200 OK" + _END_OF_HEAD)
    return _Tunnel(host, port or 0, (await _peek(connection)).startswith(_TLS_HANDSHAKE))


class _Opening(asyncio.Protocol):
    """Reads enough of a connection to tell its protocol."""

    def __init__(self, on_head: Callable[[asyncio.Transport, bytes], None]) -> None:
        self._on_head = on_head
        self._head = b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        head = self._head = self._head + data
        if _END_OF_HEAD in head or len(head) > _LONGEST_HEAD or not _HTTP.match(head):
            self._on_head(self._transport, head)


class _Pipe(asyncio.Protocol):
    def __init__(self, to: asyncio.Transport) -> None:
        self._to = to

    def data_received(self, data: bytes) -> None:
        self._to.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._to.close()


async def _splice(child: asyncio.Transport, head: bytes, tunnel: _Tunnel, reach: Reach) -> None:
    """Joins a child to a permitted server, whatever the two speak."""
    verify = not is_on_this_machine(tunnel.host)
    tls = httpx2.create_ssl_context(verify=verify) if tunnel.is_tls else None
    try:
        with off_tape():
            server, _ = await asyncio.get_running_loop().create_connection(
                lambda: _Pipe(child), tunnel.host, tunnel.port, ssl=tls
            )
    except OSError as error:
        _refuse_untrusted(reach, tunnel.host, tunnel.port, error)
        child.abort()
        return
    child.set_protocol(_Pipe(server))
    server.write(head)
    child.resume_reading()
