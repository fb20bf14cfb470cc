"""What every server here needs: a socket, uvicorn, a guard and a limit on bodies.

Importing this loads neither uvicorn nor Starlette.
"""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext
from hmac import compare_digest
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agenarc.errors import AgenArcError

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.types import ASGIApp
    from uvicorn import Config, Server

_UVICORN_SETTINGS: dict[str, Any] = {
    "ws": "none",
    "lifespan": "off",
    "log_config": None,
    "log_level": "error",
    "access_log": False,
    "proxy_headers": False,
    "timeout_graceful_shutdown": 2,
}


class RequestRefused(AgenArcError):
    """A request is not served, and gets this status and these headers."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def listen(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        problem = f"Cannot listen on {host}:{port}: {error}. Try another --port."
        raise AgenArcError(problem) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def free_port() -> int:
    """Finds a loopback port for another program. Something else may still take it first."""
    with listen() as probe:
        return int(probe.getsockname()[1])


def uvicorn_config(app: "ASGIApp", **settings: Any) -> "Config":
    """Makes the settings of a quiet server for plain HTTP."""
    import uvicorn

    return uvicorn.Config(app, **_UVICORN_SETTINGS | settings)


def uvicorn_server(app: "ASGIApp", **settings: Any) -> "Server":
    """Makes a quiet server for plain HTTP. `settings` are those of `uvicorn.Config`."""
    from agenarc._base.prompt_server import PromptServer

    return PromptServer(uvicorn_config(app, **settings))


@asynccontextmanager
async def serve_in_loop(app: "ASGIApp", listener: socket.socket) -> AsyncIterator[None]:
    """Serves on the running event loop until the block ends. Signals stay the caller's."""
    server = uvicorn_server(app)
    server.capture_signals = nullcontext  # type: ignore[assignment, method-assign]
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


@contextmanager
def serve_on_thread(app: "ASGIApp", listener: socket.socket, **settings: Any) -> Iterator[None]:
    """Serves from a thread of its own until the block ends."""
    server = uvicorn_server(app, **settings)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Keeps other sites' pages, and senders without the token, away from a server.

    A server that has a page gives its `hosts`, each as `NAME:PORT`. A link from anywhere may open
    the page. A server that has none may stand behind a proxy with TLS, under any name.
    """

    def __init__(self, token: str | None, hosts: Collection[str] = ()) -> None:
        self._token = token
        self._hosts = hosts

    def check_site(self, headers: Mapping[str, str]) -> None:
        host = headers.get("host", "")
        # Another site can point a name of its own at loopback, but that name then shows here.
        if self._hosts and host not in self._hosts:
            raise RequestRefused(403, f"This server answers only at {' and '.join(self._hosts)}.")
        if not self._token and not is_loopback(_name_in(host)):
            raise RequestRefused(403, "Without a token, the Host must be localhost or its address.")
        origin = headers.get("origin", f"http://{host}")
        if self._hosts:
            is_own = origin == f"http://{host}"
        else:
            is_own = origin.partition("://")[2].lower() == host.lower()
            is_own &= headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own:
            raise RequestRefused(403, "Requests from another site's page are refused.")

    def accepts_token(self, given: bytes) -> bool:
        return not self._token or compare_digest(given, self._token.encode())


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


async def read_body(request: "Request", limit: int, *, refuse: bool = True) -> bytes:
    """Reads a body, and refuses one that is over `limit` bytes as soon as that shows.

    Without `refuse`, such a body is read to its end, and just over `limit` bytes of it are given.
    """
    problem = f"The body is over the limit of {limit:,} bytes."
    too_large = RequestRefused(413, problem, {"connection": "close"})
    if refuse and int(request.headers.get("content-length", "0")) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        if len(body) <= limit:
            body += chunk
        if refuse and len(body) > limit:
            raise too_large
    return bytes(body)
