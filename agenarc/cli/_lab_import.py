"""`agenarc lab import`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc import cases
from agenarc._base.text import escape_controls, plural, some_of
from agenarc.errors import AgenArcError


def _option(name: str, metavar: str, meaning: str, *others: str) -> Any:
    return typer.Option(name, *others, metavar=metavar, help=meaning)


def import_(
    file: Annotated[
        Path, typer.Argument(help="Lists of messages, or OTLP or Jaeger traces, as JSON or lines.")
    ],
    folder: Annotated[Path, _option("--output", "FOLDER", "Where the cases go.", "-o")],
    target: Annotated[
        str | None, _option("--target", "TARGET", "MODULE:FUNCTION, a flow, or a target in YAML.")
    ] = None,
    template: Annotated[
        Path | None, _option("--template", "FILE", "A case whose keys every case gets.")
    ] = None,
    group_by: Annotated[
        str | None, _option("--group-by", "FIELD", "Make takes of the records that share it.")
    ] = None,
    column: Annotated[
        list[str] | None,
        _option("--column", "[NAME=]FIELD", "Put a field in the case's row. May be repeated."),
    ] = None,
    stop_word: Annotated[
        str | None, _option("--stop-word", "TEXT", "What the user says to end a conversation.")
    ] = None,
    any_results: Annotated[
        bool, typer.Option("--any-results", help="Let tools' results differ from the file's.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace cases that exist.")] = False,
) -> None:
    """Turn transcripts or traces into cases with scripted tapes."""
    imported = cases.import_cases(
        file,
        folder,
        target=target,
        template=template,
        group_by=group_by,
        columns=_columns(column or []),
        stop_word=stop_word,
        compare_results=not any_results,
        overwrite=force,
    )
    written = f"{plural(len(imported.cases), 'case')} and {plural(imported.takes, 'tape')}"
    lines = [f"Wrote {written} to {folder}."]
    lines += [f"The files that they replace are in {imported.replaced}."] * bool(imported.replaced)
    for heading, notes in (("Left out:", imported.left_out), ("To know:", imported.lacks)):
        lines += [heading] * bool(notes)
        lines += (f"  {note} ({some_of(places, 3)})" for note, places in notes.items())
    if imported.has_target:
        lines.append(f"Read the expectations, then: agenarc lab run {shlex.quote(str(folder))}")
    else:
        lines.append("They will not load until each names its `target`. --target fills it in.")
    print("\n".join(map(escape_controls, lines)))


def _columns(options: list[str]) -> dict[str, str]:
    """Gives each column's place in a record. A column is named as the last key of its place."""
    columns: dict[str, str] = {}
    for option in options:
        name, is_named, place = option.partition("=")
        if not (is_named and name.isidentifier()):
            name, place = option.rpartition(".")[2], option
        if columns.setdefault(name, place) != place:
            raise AgenArcError(f"Two columns are named '{name}'. Write --column NAME={place}.")
    return columns
