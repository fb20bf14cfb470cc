"""`agenarc lab`, which `python lab.py` also runs."""

from pathlib import Path
from typing import Annotated

import typer

from agenarc.cli import _lab_course, new_app

app = new_app(help="Run graded labs.", no_args_is_help=True)
app.add_typer(_lab_course.app)

AppOption = Annotated[
    str | None,
    typer.Option(
        "--app",
        metavar="MODULE:FUNCTION",
        help="Grade your own assembly: a function from a work folder to an app.",
    ),
]
TapeOption = Annotated[
    Path | None, typer.Option("--tape", metavar="FILE", help="Use this tape, not the lab's.")
]
DeadlineOption = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.1, help="The time allowed for a boot or a turn.")
]
TracebackOption = Annotated[
    bool, typer.Option("--traceback", help="Show tracebacks and the framework's log.")
]


@app.command()
def run(
    targets: Annotated[list[str], typer.Argument(help="Lab ids, `all`, or lab folders.")],
    assembly: AppOption = None,
    tape: TapeOption = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JSON report.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 2 if any check is skipped.")
    ] = False,
    deadline: DeadlineOption = 20,
    traceback: TracebackOption = False,
) -> None:
    """Grade labs. Exits 0 if they pass, 1 if a check fails, and 2 if they cannot run."""
    from agenarc.documents import write_atomically
    from agenarc.lab.catalog import select_labs

    # A run that cannot finish must not leave an earlier run's green report for CI to read.
    for path in filter(None, (json, junit)):
        if path.is_file() and not path.is_symlink():
            path.unlink()
    labs = select_labs(targets)
    from agenarc.lab.reports.files import as_json, as_junit
    from agenarc.lab.reports.terminal import Terminal
    from agenarc.lab.results import RunResult
    from agenarc.lab.runner import Options, run_lab

    options, terminal = Options(assembly, tape, deadline, traceback), Terminal(traceback)
    results = [run_lab(lab, options, terminal) for lab in labs]
    result = RunResult(results, strict, excuses_unmet=targets == ["all"])
    if len(labs) > 1:
        terminal.total(result)
    for report, render in ((json, as_json), (junit, as_junit)):
        if report:
            write_atomically(report, render(result))
    raise typer.Exit(result.exit_code)


@app.command()
def record(
    target: Annotated[str, typer.Argument(help="A lab's id or folder.")],
    provider: Annotated[
        str, typer.Option(metavar="NAME", help="A provider from ~/.agenarc/config.yaml.")
    ],
    missing: Annotated[
        bool, typer.Option("--missing", help="Record only what the tape lacks.")
    ] = False,
    assembly: AppOption = None,
    tape: TapeOption = None,
    deadline: DeadlineOption = 600,
    traceback: TracebackOption = False,
) -> None:
    """Run a lab against a real provider, and keep its answers as the lab's tape."""
    from agenarc.config import get_config
    from agenarc.lab.catalog import select_labs

    labs, chosen = select_labs([target]), get_config().provider(provider)
    from agenarc.lab.reports.terminal import Terminal
    from agenarc.lab.results import RunResult
    from agenarc.lab.runner import Options, record_lab

    options, terminal = Options(assembly, tape, deadline, traceback), Terminal(traceback)
    results = [record_lab(lab, chosen, missing, options, terminal) for lab in labs]
    raise typer.Exit(RunResult(results).exit_code)
