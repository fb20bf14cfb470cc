"""Intercepts urllib3, and so requests and botocore.

The patch sits on one attempt of a pool, below its retries and redirects, and above the connection,
which may have been made before the tape opened.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPResponse
from typing import Any
from weakref import WeakSet

from agenarc.tape.adapters.blocking import TapeSocket
from agenarc.tape.adapters.http1 import origin_of, url_at
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.wire import Request

_owed_a_tunnel: WeakSet[Any] = WeakSet()


class Urllib3Interceptor(Interceptor):
    """Has a pool make each wanted request over a tape's socket."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        pools, secure_pools = self.library.HTTPConnectionPool, self.library.HTTPSConnectionPool
        attempt, open_tunnel = pools._make_request, secure_pools._prepare_proxy

        def make_request(pool: Any, conn: Any, method: str, url: str, **options: Any) -> Any:
            needs_tunnel = conn in _owed_a_tunnel
            _owed_a_tunnel.discard(conn)

            def attempt_live(method: str, url: str, **options: Any) -> Any:
                if needs_tunnel:
                    open_tunnel(pool, conn)
                return attempt(pool, conn, method, url, **options)

            origin = origin_of(pool.scheme, pool.host, pool.port)
            given = options.get("headers") or {}
            headers = {_text(name).lower(): _text(value) for name, value in given.items()}
            is_mocked = not hasattr(type(conn), "_send_output")  # as by vcrpy, which then answers
            if is_mocked or not self.wants(Request(method, url_at(origin, url), headers)):
                return attempt_live(method, url, **options)
            stand_in = self._connection_to(pool)
            send_live = partial(_sending, partial(attempt_live, **_unread(options)), conn)
            timeouts = (TimeoutError, self.library.exceptions.ReadTimeoutError)
            stand_in.sock = TapeSocket(self, origin, send_live, timeout_errors=timeouts)
            conn._has_connected_to_proxy = True  # or the pool blames its proxy for a played fault
            return attempt(pool, stand_in, method, url, **options)

        def put_off_tunnel(pool: Any, connection: Any) -> None:
            _owed_a_tunnel.add(connection)

        yield pools, "_make_request", make_request
        yield secure_pools, "_prepare_proxy", put_off_tunnel

    def _connection_to(self, pool: Any) -> Any:
        connection = self.library.connection.HTTPConnection(pool.host, pool.port)
        connection.default_port = self.library.connection.port_by_scheme[pool.scheme]
        connection.is_verified = True
        return connection


def _unread(options: dict[str, Any]) -> dict[str, Any]:
    """Gives the options for a live attempt, which leaves the body to be read."""
    streaming = {"preload_content": False} if "preload_content" in options else {}
    return {"timeout": options["timeout"], **streaming}


@contextmanager
def _sending(
    attempt: Callable[..., Any], connection: Any, request: Request, target: str
) -> Iterator[HTTPResponse]:
    connection._has_connected_to_proxy = connection.sock is not None
    live = attempt(request.method, target, body=request.content or None, headers=request.headers)
    # Before version 2, an attempt gave the response of http.client itself.
    with getattr(live, "_original_response", live) as response:
        try:
            yield response
        finally:
            if not response.isclosed() and response.length != 0:
                connection.close()


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
