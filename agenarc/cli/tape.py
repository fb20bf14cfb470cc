"""`agenarc tape`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agenarc.cli import new_app
from agenarc.errors import EXIT_COULD_NOT_RUN, FileError

app = new_app(help="Inspect tapes.", no_args_is_help=True)

TapeArgument = Annotated[Path, typer.Argument(metavar="TAPE", help="A .tape.yaml file.")]


@app.command()
def show(tape: TapeArgument) -> None:
    """Print a tape, turn by turn."""
    from agenarc.tape.format import read_tape
    from agenarc.tape.listing import list_turns

    print(list_turns(read_tape(tape), tape))


@app.command()
def check(
    tapes: Annotated[list[Path], typer.Argument(metavar="TAPE...", help="Tapes or folders.")],
) -> None:
    """Check tapes without playing them. Exits 2 if one is malformed."""
    from agenarc.tape.folder import tapes_in
    from agenarc.tape.listing import check_tape

    malformed = False
    for path in [path for target in tapes for path in tapes_in(target)]:
        try:
            print(check_tape(path))
        except FileError as error:
            malformed = True
            print(f"error: {error}", file=sys.stderr)
    if malformed:
        raise typer.Exit(EXIT_COULD_NOT_RUN)


@app.command()
def schema() -> None:
    """Print the JSON Schema of the tape format."""
    import json

    from agenarc.tape.format import TapeFile

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | TapeFile.model_json_schema(), indent=2))
