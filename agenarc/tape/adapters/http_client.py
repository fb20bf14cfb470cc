"""Intercepts `http.client`, and so `urllib.request`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from functools import partial
from http.client import HTTPS_PORT, HTTPResponse
from typing import Any

from agenarc.tape.adapters.blocking import TapeSocket
from agenarc.tape.adapters.http1 import UNIX_SOCKET, origin_of, parse_request
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.wire import Request


class HttpClientInterceptor(Interceptor):
    """Lends a connection a tape's socket for one request, once its headers show that it is due."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        connections = self.library.HTTPConnection
        send_head = connections.endheaders

        def endheaders(connection: Any, *args: Any, **options: Any) -> None:
            if connection._buffer and not isinstance(connection.sock, TapeSocket):
                head = parse_request(_origin(connection), b"\r\n".join(connection._buffer))
                if head.method != "CONNECT" and self.wants(head):
                    self._lend_socket(connection, connections)
            send_head(connection, *args, **options)

        yield connections, "endheaders", endheaders

    def _lend_socket(self, connection: Any, base: Any) -> None:
        own_socket = connection.sock
        # The connection is in mid-request, so a live call needs another with the same settings.
        twin = copy(connection)
        twin.sock, twin._buffer = None, []

        send_live = partial(_sending, base, twin)

        def give_back() -> None:
            connection.sock = own_socket

        origin, timeout = _origin(connection), connection.timeout
        connection.sock = TapeSocket(self, origin, send_live, timeout, on_answer=give_back)


@contextmanager
def _sending(base: Any, twin: Any, request: Request, target: str) -> Iterator[HTTPResponse]:
    base.close(twin)
    with closing(twin):
        base.request(twin, request.method, target, request.content or None, request.headers)
        with base.getresponse(twin) as response:
            yield response


def _origin(connection: Any) -> str:
    if not connection.host or "/" in connection.host:
        return UNIX_SOCKET
    scheme = "https" if connection.default_port == HTTPS_PORT else "http"
    if connection._tunnel_host:
        return origin_of(scheme, connection._tunnel_host, connection._tunnel_port)
    return origin_of(scheme, connection.host, connection.port)
