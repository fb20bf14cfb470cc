"""Serves the IDE on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn

from agenarc.errors import AgenArcError
from agenarc.tape.format import read_tape
from agenarc.visualization.routes import Routes
from agenarc.visualization.workspace import Workspace

_SHUTDOWN_SECONDS = 2


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's: a run and the update streams must be ended first."""
        yield


@asynccontextmanager
async def serve_ide(
    bundle: Path, page: Path, *, port: int = 0, tape: Path | None = None
) -> AsyncIterator[str]:
    """Gives the page's address, token included. `page` is the folder of the built page."""
    if tape:
        read_tape(tape)
    with ExitStack() as cleanup:
        workspace = Workspace(bundle, cleanup)
        listener = cleanup.enter_context(_listen(port))
        routes = Routes(workspace, page, tape and tape.resolve(), listener.getsockname()[1])
        config = uvicorn.Config(
            routes,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield routes.url
        finally:
            routes.end_updates()
            server.should_exit = True
            await serving
            await routes.session.aclose()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise AgenArcError(f"Cannot listen on port {port}: {error}. Try another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
