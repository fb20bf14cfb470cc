"""The commands that run, check and pack flows."""

import json
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc import engine, protocol, runtime
from agenarc._base import documents
from agenarc._base.paths import BUNDLE_SUFFIX
from agenarc._base.text import plural
from agenarc._base.values import parse_json
from agenarc.cli import note
from agenarc.cli._flow import options
from agenarc.cli._flow.guard import guard_replay
from agenarc.errors import EXIT_COULD_NOT_RUN, FileError

_RERUN_HELP = "Run a node with idempotent: false again, though it may have had its effect."
_PACKED_HELP = "The zip. By default NAME.agrc, or NAME.packed.agrc if that is SOURCE."
_APPROVAL_HELP = "Which request, if the run has several: its id, or all."
_APPROVER_HELP = "Approvals need this token. By default, one is made and kept in the state folder."
_EXAMPLE = """--input '{"payload": "Hello!"}'"""


def run(
    context: typer.Context,
    bundle: options.BundleArgument,
    input_json: Annotated[
        str, typer.Option("--input", "-i", metavar="JSON", help=f"An object, as in {_EXAMPLE}.")
    ] = "{}",
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    allow_host: options.AllowHostOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    as_json: options.JsonOption = False,
    verbose: options.VerboseOption = False,
) -> None:
    """Run a flow once, and print its answer."""
    from agenarc.cli._flow.runner import run_and_exit

    options.check_tape_options(tape, record)
    guard_replay(context, tape, allow_host)
    inputs = _read_input(input_json)
    with runtime.open_flow(bundle) as plan:
        start = partial(runtime.Runtime.run, inputs=inputs, concurrency=mode.concurrency)
        run_and_exit(
            plan,
            start,
            tape=tape,
            record=record,
            allow_hosts=allow_host,
            as_json=as_json,
            verbose=verbose,
        )


def _read_input(text: str) -> dict[str, Any]:
    try:
        inputs = parse_json(text, "--input")
    except FileError as error:
        raise FileError("--input", f"{error.problem}. Write it as in {_EXAMPLE}.") from None
    if not isinstance(inputs, dict):
        raise FileError("--input", f"should be a JSON object, as in {_EXAMPLE}.")
    return inputs


def shell(
    context: typer.Context,
    bundle: options.BundleArgument,
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    allow_host: options.AllowHostOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    logs: Annotated[bool, typer.Option("--log", "-l", help="Show every Log node.")] = False,
    verbose: options.VerboseOption = False,
) -> None:
    """Talk to a flow. Each line is a run, and the context carries over."""
    from agenarc.cli._flow.shell import Shell

    options.check_tape_options(tape, record)
    guard_replay(context, tape, allow_host)
    host = runtime.Runtime()
    with runtime.open_tape(tape, record, note, host.secrets, allow_host or ()) as link:
        talk = runtime.Conversation(host, link, concurrency=mode.concurrency, tolerates_drift=True)
        exit_code = Shell(talk, logs=logs, results=verbose).converse(bundle)
    raise typer.Exit(exit_code)


def serve(
    context: typer.Context,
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
    approver_token: Annotated[
        str | None, typer.Option(envvar="AGENARC_APPROVER_TOKEN", help=_APPROVER_HELP)
    ] = None,
    sessions: Annotated[int, typer.Option(min=1, help="How many sessions may run at once.")] = 32,
    queue_size: Annotated[int, typer.Option(min=1, help="How many events may wait.")] = 1000,
    max_body: Annotated[int, typer.Option(min=1, help="The largest body, in bytes.")] = 2**20,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where the queue and the sessions are kept."),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget every session's context.")] = False,
    tape: options.TapeOption = None,
    record: options.RecordOption = None,
    allow_host: options.AllowHostOption = None,
    mode: options.ModeOption = options.RunMode.ASYNC,
    verbose: options.VerboseOption = False,
) -> None:
    """Run a flow for each event from its plugins, webhooks and schedules, until stopped."""
    from agenarc.cli._flow.serve import serve_until_stopped

    options.check_tape_options(tape, record)
    guard_replay(context, tape, allow_host)
    token, approver = ((given or "").strip() or None for given in (token, approver_token))
    state = state and state.absolute()
    limits = queue_size, max_body
    settings = runtime.ServeOptions(
        host, port, token, *limits, state, reset, mode.concurrency, sessions, approver
    )
    serve_until_stopped(bundle, settings, tape, record, verbose, allow_host)


def resume(
    context: typer.Context,
    run_id: Annotated[str, typer.Argument(help="An id from `agenarc runs`, or its start.")],
    rerun_in_flight: Annotated[bool, typer.Option("--rerun-in-flight", help=_RERUN_HELP)] = False,
    allow: Annotated[bool, typer.Option("--allow", help="Allow what the run waits for.")] = False,
    deny: Annotated[bool, typer.Option("--deny", help="Deny what the run waits for.")] = False,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Allow this request in its place.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the flow.")] = "",
    approval: Annotated[str | None, typer.Option(metavar="ID", help=_APPROVAL_HELP)] = None,
    tape: options.TapeOption = None,
    allow_host: options.AllowHostOption = None,
    as_json: options.JsonOption = False,
    verbose: options.VerboseOption = False,
) -> None:
    """Go on with a run that was stopped or waits, repeating nothing that it finished."""
    from agenarc.cli._flow import approvals
    from agenarc.cli._flow.runner import run_and_exit
    from agenarc.config import get_config

    with closing(engine.CheckpointStore(get_config().checkpoint_dir)) as store:
        stored = store.find(run_id)
        if decision := approvals.decision_of(allow, deny, edit, reason, approval):
            for approval_id in approvals.chosen(store.approvals.pending(stored.id), approval):
                store.approvals.decide(approval_id, decision)
    if stored.finished:
        note(f"Run {stored.id} had already finished. This is its result.")
        tape = None
    elif tape is None and stored.settings["tape"]:
        tape = Path(stored.settings["tape"]["path"])
    guard_replay(context, tape, allow_host)
    recording = None if tape or stored.finished else stored.settings.get("recording")
    with runtime.open_flow_of(stored) as plan:
        start = partial(runtime.Runtime.resume, run_id=stored.id, rerun_in_flight=rerun_in_flight)
        run_and_exit(
            plan,
            start,
            tape=tape,
            resumed=recording,
            allow_hosts=allow_host,
            as_json=as_json,
            verbose=verbose,
        )


def runs(as_json: options.JsonOption = False) -> None:
    """List stored runs of flows, newest first."""
    from tabulate import tabulate

    from agenarc.config import get_config

    with closing(engine.CheckpointStore(get_config().checkpoint_dir)) as store:
        stored = store.runs()
    rows = []
    for one in stored:
        started = datetime.fromtimestamp(one.started).astimezone().isoformat(timespec="seconds")
        row = {"run_id": one.id, "status": one.status, "started": started, "bundle": one.bundle}
        rows.append(row)
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No runs yet. `agenarc run BUNDLE` starts one.")
    else:
        print(tabulate(rows, headers="keys", disable_numparse=True))
        if any(one.status == "interrupted" for one in stored):
            print("\nTo go on with an interrupted run: agenarc resume RUN_ID")
        if any(one.status == "waiting" for one in stored):
            print("\nTo see what a run waits for: agenarc resume RUN_ID")


def validate(bundle: options.BundleArgument, as_json: options.JsonOption = False) -> None:
    """List everything that is wrong with a bundle, without running it."""
    problems = sorted(runtime.check_flow(bundle), key=lambda problem: problem.severity)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print(json.dumps({"valid": not errors, "problems": [p._asdict() for p in problems]}))
    else:
        for problem in problems:
            note(str(problem))
        counts = ((errors, "error"), (len(problems) - errors, "warning"))
        found = [plural(n, noun) for n, noun in counts if n]
        verdict = f"{bundle} {'cannot run' if errors else 'is valid'}"
        print(f"{verdict}: {', '.join(found)}." if found else f"{verdict}.")
    if errors:
        raise typer.Exit(EXIT_COULD_NOT_RUN)


def info(bundle: options.BundleArgument) -> None:
    """Describe a bundle: its nodes, its edges, and what it may do."""
    from agenarc.cli._flow.display import outline, show_warnings

    with runtime.open_flow(bundle) as plan:
        show_warnings(plan)
        print(outline(plan))


def pack(
    source: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    output: Annotated[Path | None, typer.Argument(help=_PACKED_HELP)] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the files.")] = False,
) -> None:
    """Zip a bundle with its children. The same files always give the same bytes."""
    from zipfile import is_zipfile

    from agenarc.cli._flow.display import show_warnings

    if source.is_file():
        raise FileError(source, "is a file. Name the bundle's folder.")
    with runtime.open_flow(source) as plan:
        show_warnings(plan)
        target = _packed_path(source, output)
        if target.exists() and not is_zipfile(target):
            raise FileError(target, "exists and is not a packed bundle. Choose another name.")
        try:
            files = runtime.files_to_pack(plan, target)
            documents.write_atomically(target, protocol.zip_files(files))
        except OSError as error:
            raise FileError(error.filename, f"cannot be read: {error.strerror}.") from error
    if verbose:
        print("\n".join(f"  {name}" for name in sorted(files)))
    print(f"Packed {plural(len(files), 'file')} into {target}")


def _packed_path(source: Path, output: Path | None) -> Path:
    if source.name in ("", ".."):
        source = source.resolve()
    if output is None:
        name = source.name.removesuffix(BUNDLE_SUFFIX)
        return source.with_name(name + (".packed" if name != source.name else "") + BUNDLE_SUFFIX)
    if output.is_dir() and output.suffix != BUNDLE_SUFFIX and output.resolve() != source.resolve():
        output /= source.name
    return output if output.suffix == BUNDLE_SUFFIX else Path(f"{output}{BUNDLE_SUFFIX}")
