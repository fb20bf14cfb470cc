"""`agenarc lab import`."""

from pathlib import Path
from typing import Annotated

import typer

from agenarc.errors import AgenArcError


def import_(file: Annotated[Path, typer.Argument(help="Transcripts or traces.")]) -> None:
    """Turn transcripts or traces into cases with scripted tapes."""
    raise AgenArcError(f"{file} cannot be imported yet.")
