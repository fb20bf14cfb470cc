"""`agenarc visualize`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from agenarc import visualization
from agenarc.cli import note
from agenarc.cli._flow.options import AllowHostOption, TapeOption
from agenarc.errors import did_you_mean


def visualize(
    bundle: Annotated[
        Path, typer.Argument(help="A bundle, or an empty or new folder to start one in.")
    ] = Path(),
    tape: TapeOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    allow_host: AllowHostOption = None,
) -> None:
    """Draw a flow in the browser, run it, and turn a conversation into a test."""
    import asyncio
    import signal
    import threading
    import webbrowser

    page = visualization.find_page(note)
    if not bundle.exists():
        hint = did_you_mean(bundle.name, (path.name for path in bundle.parent.glob("*")))
        note(f"{bundle} is new, and is made when you first save.{hint}")

    async def serve() -> None:
        stopped = asyncio.Event()
        with suppress(NotImplementedError):  # On Windows.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
        hosts = allow_host or ()
        ide = visualization.serve_ide(bundle, page, port=port, tape=tape, allow_hosts=hosts)
        async with ide as url:
            note("The IDE is at this address. Keep it to yourself. Ctrl-C stops it.")
            print(url, flush=True)
            if browser:  # Some browsers return only once they are closed.
                threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
            await stopped.wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
