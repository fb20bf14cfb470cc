"""`agenarc resume`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from agenarc.cli import new_app
from agenarc.cli._flow.options import JsonOption, TapeOption, VerboseOption

app = new_app()


@app.command()
def resume(
    run_id: Annotated[str, typer.Argument(help="An id from `agenarc runs`, or its start.")],
    rerun_in_flight: Annotated[
        bool,
        typer.Option(
            "--rerun-in-flight",
            help="Run a node with idempotent: false again, though it may have had its effect.",
        ),
    ] = False,
    tape: TapeOption = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Go on with a run that was stopped, repeating nothing that it finished."""
    from agenarc.cli._flow.display import note
    from agenarc.cli._flow.runner import run_and_exit
    from agenarc.config import get_config
    from agenarc.engine import CheckpointStore
    from agenarc.runtime import open_flow_of

    with closing(CheckpointStore(get_config().checkpoint_dir)) as store:
        stored = store.find(run_id)
    if stored.finished:
        note(f"Run {stored.id} had already finished. This is its result.")
        tape = None
    elif tape is None and stored.settings["tape"]:
        tape = Path(stored.settings["tape"]["path"])
    with open_flow_of(stored) as plan:
        run_and_exit(
            plan,
            lambda runtime, **links: runtime.resume(
                plan, stored.id, rerun_in_flight=rerun_in_flight, **links
            ),
            tape=tape,
            as_json=as_json,
            verbose=verbose,
        )
