"""The arguments and options that the commands for flows share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agenarc import runtime


class RunMode(StrEnum):
    SYNC = "sync"
    ASYNC = "async"
    PARALLEL = "parallel"

    @property
    def concurrency(self) -> int:
        return 1 if self is RunMode.SYNC else runtime.DEFAULT_CONCURRENCY


BundleArgument = Annotated[
    Path, typer.Argument(help="An .agrc folder or zip, or a flow's .json file.")
]
TapeOption = Annotated[
    Path | None, typer.Option("--tape", metavar="TAPE", help="Answer model calls from this tape.")
]
RecordOption = Annotated[
    Path | None,
    typer.Option("--record", metavar="TAPE", help="Call the provider, and write this tape."),
]
AllowHostOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HOST", help="An address that stays real beside the tape. May be repeated."
    ),
]
ModeOption = Annotated[
    RunMode,
    typer.Option("--mode", "-m", help="sync runs one node at a time. The result is the same."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show each node on standard error.")
]


def check_tape_options(tape: Path | None, record: Path | None) -> None:
    if tape and record:
        raise typer.BadParameter("give --tape or --record, not both.")
