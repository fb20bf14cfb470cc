"""Intercepts aiohttp, by giving a request a connection to the tape in place of a real one.

So a session's redirects, cookies, middlewares and traces all run, and a recording goes out through
the caller's own connector.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from agenarc.tape.adapters.http1 import (
    BREAKS_OFF,
    LONGEST_WAIT,
    TIMES_OUT,
    UNIX_SOCKET,
    ResponseHead,
    has_same_origin,
    origin_of,
    parse_request,
    passing,
)
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.scopes import off_tape
from agenarc.tape.wire import GoLive, Request, Response

# Before 3.10, both were the class that they now derive from.
_ReadTimeout = getattr(aiohttp, "SocketTimeoutError", aiohttp.ServerTimeoutError)
_ConnectTimeout = getattr(aiohttp, "ConnectionTimeoutError", aiohttp.ServerTimeoutError)
_BUFFER_BYTES = 2**16


class AiohttpInterceptor(Interceptor):
    """Carries the requests of every aiohttp session to a player, and its answers back."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        connect_live = aiohttp.BaseConnector.connect

        async def connect(connector: Any, req: Any, traces: Any, timeout: Any) -> Any:
            headers = {name.lower(): value for name, value in req.headers.items()}
            origin = _origin(connector, req)
            if not self.wants(Request(req.method, origin + req.url.raw_path_qs, headers)):
                return await connect_live(connector, req, traces, timeout)
            reach = partial(connect_live, connector, traces=traces, timeout=timeout)
            protocol = _TapedConnection(self, req, origin, reach)
            connection = _TapeConnection(connector, req.connection_key, protocol, req.loop)
            connection.add_callback(protocol.hang_up)
            return connection

        yield aiohttp.BaseConnector, "connect", connect


def _origin(connector: Any, req: Any) -> str:
    if isinstance(connector, aiohttp.UnixConnector):
        return UNIX_SOCKET
    return origin_of("https" if req.is_ssl() else "http", req.url.raw_host, req.url.port)


class _TapeConnection(Connection):
    def __del__(self, *_: Any) -> None:
        """Warns of nothing: aiohttp would have released a real one when an unread body ended."""


class _Written(asyncio.Transport):
    """Keeps what a request writes."""

    def __init__(self) -> None:
        super().__init__()
        self.data = bytearray()

    def write(self, data: Any) -> None:
        self.data += data

    def is_closing(self) -> bool:
        return False

    def get_write_buffer_size(self) -> int:
        return 0

    def close(self) -> None:
        pass

    abort = close


@dataclass
class _BodySource:
    """Where a body comes from."""

    next_chunk: Callable[[], Awaitable[bytes]]
    """Gives no bytes at the end."""
    is_at_hand: bool
    """All of it has arrived, so that the connection is released even if nobody reads it."""


class _PulledBody(aiohttp.StreamReader):
    """A body that asks for a chunk only when it is read, so that a break follows the last one."""

    source: _BodySource

    async def _wait(self, func_name: str) -> None:
        try:
            chunk = await self.source.next_chunk()
        except Exception as error:
            self.set_exception(error)
            raise
        if not chunk:
            self.feed_eof()
            return
        self.begin_http_chunk_receiving()
        self.feed_data(chunk)
        self.end_http_chunk_receiving()

    async def wait_eof(self) -> None:
        while not self.is_eof():
            await self._wait("wait_eof")


class _TapedConnection(ResponseHandler):
    """One request's connection, whose other end is the tape."""

    def __init__(
        self,
        interceptor: Interceptor,
        req: Any,
        origin: str,
        reach: Callable[[Any], Awaitable[Any]],
    ) -> None:
        super().__init__(req.loop)
        self.transport = self._written = _Written()
        self.force_close()  # it must never enter the connector's pool
        self._interceptor = interceptor
        self._req = req
        self._origin = origin
        self._reach = reach
        self._settings: dict[str, Any] = {}
        self._live: tuple[GoLive, aiohttp.ClientResponse] | None = None

    def set_response_params(self, **settings: Any) -> None:
        self._settings = settings
        super().set_response_params(skip_payload=True)  # it parses only the head

    def pause_reading(self) -> None:
        """Does nothing, as a body is never more than a chunk ahead of its reader."""

    def resume_reading(self, *args: Any, **options: Any) -> None:
        """Does nothing, as reading never pauses."""

    def hang_up(self) -> None:
        if self._live:
            take, response = self._live
            take.end("closed")
            response.close()

    async def read(self) -> Any:
        request = await self._request()
        answer = self._interceptor.answer(request) or passing(request)
        if isinstance(answer, GoLive):
            head, source = await self._relay(answer, request)
        else:
            head, source = await self._play(answer, request)
        self.data_received(bytes(head))
        message, _ = await super().read()
        limit = self._settings.get("read_bufsize", _BUFFER_BYTES)
        body = _PulledBody(self, limit, loop=self._loop)
        body.source = source
        if source.is_at_hand:
            await body.wait_eof()
        return message, body

    async def _request(self) -> Request:
        if (go_ahead := self._req._continue) and not go_ahead.done():
            go_ahead.set_result(True)
        await self._req.close()  # waits until the body is written
        if error := self.exception():
            raise error
        return parse_request(self._origin, bytes(self._written.data), "utf-8")

    async def _play(self, response: Response, request: Request) -> tuple[ResponseHead, _BodySource]:
        if response.was_abandoned:  # an error here would be retried, which a cancellation is not
            await asyncio.sleep(self._settings.get("read_timeout") or LONGEST_WAIT)
        if response.status is None:
            is_cut = response.breaks == "disconnect"
            raise aiohttp.ServerDisconnectedError(BREAKS_OFF) if is_cut else _ReadTimeout(TIMES_OUT)
        head = ResponseHead.played(response, request.method)
        chunks = deque(filter(None, response.chunks if head.length != 0 else ()))

        async def next_chunk() -> bytes:
            if response.hold and len(chunks) <= 1:
                await response.hold.wait_async()
            if chunks or not response.breaks or head.length == 0:
                return chunks.popleft() if chunks else b""
            is_late = response.breaks == "timeout"
            raise _ReadTimeout(TIMES_OUT) if is_late else aiohttp.ClientPayloadError(BREAKS_OFF)

        return head, _BodySource(next_chunk, is_at_hand=head.length is not None)

    async def _relay(self, take: GoLive, asked: Request) -> tuple[ResponseHead, _BodySource]:
        with take.watching(TimeoutError), self._req._timer, off_tape():
            response, read = await self._patiently(take, has_same_origin(take.outgoing, asked))
        self._live = take, response
        head = ResponseHead.live(take, response.status, response.raw_headers)

        async def next_chunk() -> bytes:
            try:
                chunk = read.pop() if read else await response.content.readany()
            except Exception:  # not a cancellation, after which the caller may read on
                with take.watching(TimeoutError):
                    raise
            take.feed(chunk)
            if response.content.at_eof():
                take.end()
            return chunk

        return head, _BodySource(next_chunk, is_at_hand=response.content.is_eof())

    async def _patiently(
        self, take: GoLive, is_same_origin: bool
    ) -> tuple[aiohttp.ClientResponse, list[bytes]]:
        """Sends until it is past any rate limit. Also gives the body, if it had to be read."""
        while take.may_wait_out((live := await self._send(take.outgoing, is_same_origin)).status):
            body = await live.content.read()
            if (pause := take.pause(live.status, live.headers, body)) is None:
                return live, [body]
            live.close()
            await asyncio.sleep(pause)
        return live, []

    async def _send(self, request: Request, is_same_origin: bool) -> aiohttp.ClientResponse:
        asked = self._req
        kept = ["loop", "ssl", "proxy", "proxy_auth", "proxy_headers"]
        kept += ["server_hostname"] if is_same_origin else []
        req = aiohttp.ClientRequest(
            request.method,
            URL(request.url, encoded=True),
            headers={name: value for name, value in request.headers.items() if name != "expect"},
            skip_auto_headers={"Accept", "Accept-Encoding", "Content-Type", "User-Agent"},
            data=request.content or None,
            timer=asked._timer,
            **{name: getattr(asked, name) for name in kept},
        )
        try:
            connection = await self._reach(req)
        except TimeoutError as error:
            raise _ConnectTimeout(f"Connection timeout to host {req.url.origin()}") from error
        try:
            connection.protocol.set_response_params(**self._settings | {"auto_decompress": True})
            response = await req.send(connection)
            try:
                return await response.start(connection)
            except BaseException:
                response.close()
                raise
        except BaseException:
            connection.close()
            raise
