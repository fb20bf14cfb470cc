"""`agenarc serve`."""

from pathlib import Path
from typing import Annotated

import typer

from agenarc.cli import new_app
from agenarc.cli._flow import options

app = new_app()


@app.command()
def serve(
    bundle: options.BundleArgument,
    host: Annotated[
        str, typer.Option(help="Where to listen. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", "-p", min=0, max=65535, help="The port. 0 takes a free one.")
    ] = 8766,
    token: Annotated[
        str | None,
        typer.Option(envvar="AGENARC_SERVE_TOKEN", help="Requests must bear this token."),
    ] = None,
    queue_size: Annotated[int, typer.Option(min=1, help="How many events may wait.")] = 1000,
    max_body: Annotated[int, typer.Option(min=1, help="The largest body, in bytes.")] = 2**20,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where the queue and the conversation are kept."),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget the conversation.")] = False,
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    verbose: options.VerboseOption = False,
) -> None:
    """Run a flow for each event from its plugins, webhooks and schedules, until stopped."""
    from agenarc.cli._flow.serve import serve_until_stopped
    from agenarc.runtime import ServeOptions

    options.check_tape_options(tape, record)
    token = (token or "").strip() or None
    state = state and state.absolute()
    settings = ServeOptions(host, port, token, queue_size, max_body, state, reset, mode.concurrency)
    serve_until_stopped(bundle, settings, tape, record, verbose)
