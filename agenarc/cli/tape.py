"""`agenarc tape`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agenarc import tape
from agenarc._base import documents
from agenarc.cli import new_app, note
from agenarc.cli._flow.options import AllowHostOption
from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, AgenArcError, FileError

app = new_app(help="Inspect, serve, update and convert tapes.", no_args_is_help=True)

TapeArgument = Annotated[Path, typer.Argument(metavar="TAPE", help="A .tape.yaml file.")]
TapesArgument = Annotated[list[Path], typer.Argument(metavar="TAPE...", help="Tapes or folders.")]
TapesOrHereArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[TAPE]...", help="Tapes or folders. Default: this folder."),
]
OutputOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
RecordOption = Annotated[bool, typer.Option("--record", help="Call the provider and record.")]
MissingOption = Annotated[bool, typer.Option("--missing", help="Record only what the tape lacks.")]
KeepFailuresOption = Annotated[
    bool, typer.Option("--keep-failures", help="Let a provider's failure replace an answer.")
]
UpstreamOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The provider's base URL. Default: the calling SDK's own."),
]


@app.command()
def show(path: TapeArgument) -> None:
    """Print a tape, turn by turn."""
    shown = tape.read_tape(path)
    print(tape.list_turns(shown, path, tape.secrets_around([path], [shown])))


@app.command()
def check(tapes: TapesArgument) -> None:
    """Check tapes without playing them. Exits 1 if one holds a secret, 2 if one is malformed."""
    malformed = leaking = False
    paths = [path for target in tapes for path in tape.tapes_in(target)]
    orphans = [path for target in tapes if target.is_dir() for path in tape.unused_values(target)]
    for path in [*paths, *orphans]:
        try:
            summary = f"{path}: ok" if tape.is_stored_value(path) else tape.check_tape(path)
            leaks = tape.leaks_in(path)
        except FileError as error:
            malformed = True
            note(f"error: {error}")
            continue
        for leak in leaks:
            note(str(leak))
        if any(leak.is_sure for leak in leaks):
            leaking = True
        elif path not in orphans:
            print(summary)
    if leaking:
        note("Record those tapes again, then run `agenarc tape prune`. Revoke what was pushed.")
    if malformed or leaking:
        raise typer.Exit(EXIT_COULD_NOT_RUN if malformed else EXIT_FAILED)


@app.command()
def serve(
    path: TapeArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    record: RecordOption = False,
    missing: MissingOption = False,
    keep_failures: KeepFailuresOption = False,
    upstream: UpstreamOption = None,
) -> None:
    """Serve a tape over HTTP until stopped. Exits 1 if a call left it or a turn is unused."""
    from agenarc.cli._tape_server import Playings, serve_until_stopped

    playings = Playings.opened(path, record, missing, upstream, keep_failures)
    raise typer.Exit(serve_until_stopped(playings, host, port))


@app.command()
def run(
    path: TapeArgument,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The program and its arguments.")
    ],
    record: RecordOption = False,
    missing: MissingOption = False,
    prove: Annotated[
        bool, typer.Option("--prove", help="Run it again on a new recording before that is kept.")
    ] = False,
    keep_failures: KeepFailuresOption = False,
    upstream: UpstreamOption = None,
    allow_host: AllowHostOption = None,
) -> None:
    """Run a command whose model is the tape. Exits 1 if it fails or leaves the tape."""
    from agenarc.cli._tape_server import Playings, record_and_prove, run_command

    opened = partial(Playings.opened, path, record, missing, upstream, keep_failures)
    if not prove:
        raise typer.Exit(run_command(opened(), command, allow_host or []))
    if not (record or missing):
        raise AgenArcError("--prove is for a new recording. Add --record.")
    raise typer.Exit(record_and_prove(path, opened, command, allow_host or []))


@app.command()
def accept(
    tapes: TapesOrHereArgument = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", help="Also give turn N the request that missed it.")
    ] = None,
    reports: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="FILE", help="Take the drift in this JSON report. May be repeated."
        ),
    ] = None,
    other_model: Annotated[
        bool, typer.Option("--other-model", help="Keep the replies although the model changed.")
    ] = False,
    tool_results: Annotated[
        bool, typer.Option("--tool-results", help="Keep them although a tool's result changed.")
    ] = False,
) -> None:
    """Keep the recorded replies for the prompts that the last run sent. Works offline.

    Exits 1 if it left out some of the drift, and 2 if it took none.
    """
    from agenarc.cli._tape_upkeep import accept_tapes

    paths = [path for target in tapes or [Path()] for path in tape.tapes_in(target)]
    if turn is not None and len(paths) > 1:
        raise AgenArcError("--turn names a turn of one tape. Give only that tape.")
    raise typer.Exit(accept_tapes(paths, turn, reports or [], other_model, tool_results))


@app.command()
def diff(
    tapes: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[OLD] [NEW]...",
            help="Two tapes or two folders, or a git revision and what to compare with it.",
        ),
    ] = None,
    revision: Annotated[
        str | None,
        typer.Option("--rev", metavar="REV", help="Compare all the paths with this git revision."),
    ] = None,
    markdown: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write Markdown for a pull request. With -, print it."),
    ] = None,
) -> None:
    """Compare tapes by conversation. Exits 1 if they differ, and 2 if one cannot be read."""
    from agenarc.cli._tape_upkeep import compare

    raise typer.Exit(compare(tapes or [], revision, markdown))


@app.command()
def prune(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="Default: this folder.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put back what was last removed.")] = False,
) -> None:
    """Remove the tapes that nothing uses, and the shared values that no tape needs."""
    from agenarc.cli._tape_upkeep import prune_tapes, undo_pruning

    if undo and dry_run:
        raise AgenArcError("Give --undo or --dry-run, not both.")
    if undo:
        raise typer.Exit(undo_pruning(folders or [Path()]))
    prune_tapes(folders or [Path()], dry_run)


@app.command()
def upgrade(tapes: TapesArgument) -> None:
    """Rewrite recorded turns in the newest format. Exits 2 if a tape cannot be rewritten."""
    has_failed = False
    for path in [path for target in tapes for path in tape.tapes_in(target)]:
        try:
            print(tape.upgrade_tape(path))
        except AgenArcError as error:
            has_failed = True
            note(f"error: {error}")
    if has_failed:
        raise typer.Exit(EXIT_COULD_NOT_RUN)


@app.command("import")
def import_cassette(
    cassette: Annotated[Path, typer.Argument(help="A cassette in YAML or JSON.")],
    output: OutputOption,
    force: ForceOption = False,
) -> None:
    """Make a tape from a vcrpy cassette."""
    _protect(output, force)
    tape.save_tape(tape.read_cassette(cassette, output), output)
    print(tape.check_tape(output))


@app.command()
def export(path: TapeArgument, output: OutputOption, force: ForceOption = False) -> None:
    """Make a vcrpy cassette from a tape's recorded turns."""
    _protect(output, force)
    source = tape.read_tape(path)
    left_out = tape.write_cassette(source, output, tape.secrets_around([path], [source]))
    print(f"Wrote {output}.")
    if left_out:
        reason = "a cassette cannot hold scripted turns, @taped calls or broken connections."
        note(f"Left out turns {', '.join(map(str, left_out))}: {reason}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of the tape format."""
    print(documents.format_schema(tape.TapeFile))


def _protect(output: Path, force: bool) -> None:
    if output.is_file() and output.stat().st_size and not force:
        raise FileError(output, "already exists. Choose another name, or add --force.")
