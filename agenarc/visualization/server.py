"""Serves the IDE on loopback."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing, asynccontextmanager
from pathlib import Path

from agenarc._base.http import listen, serve_in_loop
from agenarc.tape import read_tape
from agenarc.visualization.routes import Routes
from agenarc.visualization.workspace import Workspace


@asynccontextmanager
async def serve_ide(
    bundle: Path, page: Path, *, port: int = 0, tape: Path | None = None
) -> AsyncIterator[str]:
    """Gives the page's address, token included. `page` is the folder of the built page."""
    if tape:
        read_tape(tape)
    with ExitStack() as cleanup:
        workspace = Workspace(bundle, cleanup)
        listener = cleanup.enter_context(listen("127.0.0.1", port))
        routes = Routes(workspace, page, tape and tape.resolve(), listener.getsockname()[1])
        async with aclosing(routes.session), serve_in_loop(routes, listener):
            try:
                yield routes.url
            finally:
                routes.end_updates()
