"""`agenarc shell`."""

from typing import Annotated

import typer

from agenarc.cli import new_app
from agenarc.cli._flow import options

app = new_app()


@app.command()
def shell(
    bundle: options.BundleArgument,
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    logs: Annotated[bool, typer.Option("--log", "-l", help="Show every Log node.")] = False,
    verbose: options.VerboseOption = False,
) -> None:
    """Talk to a flow. Each line is a run, and the context carries over."""
    from agenarc.cli._flow.display import note
    from agenarc.cli._flow.shell import Shell
    from agenarc.runtime import Conversation, Runtime, open_tape

    options.check_tape_options(tape, record)
    runtime = Runtime()
    with open_tape(tape, record, note, runtime.secrets) as link:
        talk = Conversation(runtime, link, concurrency=mode.concurrency, tolerates_drift=True)
        exit_code = Shell(talk, logs=logs, results=verbose).converse(bundle)
    raise typer.Exit(exit_code)
