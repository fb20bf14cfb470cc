"""`agenarc shell`."""

from typing import Annotated

import typer

from agenarc.cli import new_app
from agenarc.cli._flow.options import (
    BundleArgument,
    ModeOption,
    RecordOption,
    RunMode,
    TapeOption,
    VerboseOption,
    check_tape_options,
)

app = new_app()


@app.command()
def shell(
    bundle: BundleArgument,
    tape: TapeOption = None,
    record: RecordOption = None,
    mode: ModeOption = RunMode.ASYNC,
    logs: Annotated[bool, typer.Option("--log", "-l", help="Show every Log node.")] = False,
    verbose: VerboseOption = False,
) -> None:
    """Talk to a flow. Each line is a run, and the context carries over."""
    from agenarc.cli._flow.display import note
    from agenarc.cli._flow.shell import Shell
    from agenarc.runtime import open_tape

    check_tape_options(tape, record)
    with open_tape(tape, record, tell=note) as link:
        exit_code = Shell(link, mode, logs=logs, results=verbose).converse(bundle)
    raise typer.Exit(exit_code)
