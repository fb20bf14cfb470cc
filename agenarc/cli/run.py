"""`agenarc run`."""

from typing import Annotated, Any

import typer

from agenarc.cli import new_app
from agenarc.cli._flow import options
from agenarc.errors import FileError

app = new_app()

_EXAMPLE = """--input '{"payload": "Hello!"}'"""


@app.command()
def run(
    bundle: options.BundleArgument,
    input_json: Annotated[
        str, typer.Option("--input", "-i", metavar="JSON", help=f"An object, as in {_EXAMPLE}.")
    ] = "{}",
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    as_json: options.JsonOption = False,
    verbose: options.VerboseOption = False,
) -> None:
    """Run a flow once, and print its answer."""
    from agenarc.cli._flow.runner import run_and_exit
    from agenarc.runtime import open_flow

    options.check_tape_options(tape, record)
    inputs = _read_input(input_json)
    with open_flow(bundle) as plan:
        run_and_exit(
            plan,
            lambda runtime, **links: runtime.run(
                plan, inputs, concurrency=mode.concurrency, **links
            ),
            tape=tape,
            record=record,
            as_json=as_json,
            verbose=verbose,
        )


def _read_input(text: str) -> dict[str, Any]:
    from agenarc._base.values import parse_json

    try:
        inputs = parse_json(text, "--input")
    except FileError as error:
        raise FileError("--input", f"{error.problem}. Write it as in {_EXAMPLE}.") from None
    if not isinstance(inputs, dict):
        raise FileError("--input", f"should be a JSON object, as in {_EXAMPLE}.")
    return inputs
