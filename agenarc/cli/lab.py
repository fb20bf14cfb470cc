"""`agenarc lab`, which `python lab.py` also runs."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc.cli import _lab_course, new_app
from agenarc.errors import AgenArcError

app = new_app(help="Run graded labs, and cases of your own agents.", no_args_is_help=True)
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
    float | None,
    typer.Option(metavar="SECONDS", min=0.1, help="For labs: the time for a boot or a turn."),
]
TracebackOption = Annotated[
    bool, typer.Option("--traceback", help="Show tracebacks and the framework's log.")
]
Targets = Annotated[
    list[str], typer.Argument(help="Lab ids, `all`, lab folders, case files or folders of cases.")
]


def _file(meaning: str) -> Any:
    return typer.Option(metavar="FILE", help=meaning)


@app.command()
def run(
    targets: Targets,
    assembly: AppOption = None,
    tape: TapeOption = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 2 if any check is skipped.")
    ] = False,
    deadline: DeadlineOption = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Replay each passing case under every fault.")
    ] = False,
    cell: Annotated[
        str | None, typer.Option(metavar="SITE:FAULT", help="Replay one cell of the sweep.")
    ] = None,
    repeat: Annotated[
        int, typer.Option(metavar="N", min=0, help="Rerun each case under N other hash seeds.")
    ] = 0,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", metavar="N", min=1, help="Run N cases at once.")
    ] = 1,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run part I of N of the cases.")
    ] = None,
    tx: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Run cases on this xdist worker.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", min=0, max=1, help="Pass if at least this share of the cases do."
        ),
    ] = None,
    baseline: Annotated[Path | None, _file("Compare with an earlier JSON report.")] = None,
    json: Annotated[Path | None, _file("Write a JSON report.")] = None,
    junit: Annotated[Path | None, _file("Write JUnit XML.")] = None,
    markdown: Annotated[Path | None, _file("Write Markdown for a pull request.")] = None,
    html: Annotated[Path | None, _file("Write one self-contained page.")] = None,
    report: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="Write any installed report. May be repeated."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show each case's transcript.")
    ] = False,
    traceback: TracebackOption = False,
) -> None:
    """Run labs or cases. Exits 0 if they pass, 1 if one fails, and 2 if they cannot run."""
    from agenarc.cli._lab_targets import RunOptions, run_targets
    from agenarc.reports import BaselineComparison, ReportFiles, Terminal, read_baseline

    shortcuts = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    wanted = [(name, path) for name, path in shortcuts.items() if path]
    reports = ReportFiles([*wanted, *map(_name_and_file, report or ())], keep=baseline)
    earlier = read_baseline(baseline) if baseline else None
    for_cases = sweep, cell, repeat, jobs, shard, tx or [], min_score
    options = RunOptions(assembly, tape, deadline, traceback, strict, *for_cases)
    terminal = Terminal(traceback, show_transcripts=verbose or cell is not None)
    result = run_targets(targets, options, terminal)
    if earlier is not None:
        result.baseline = BaselineComparison.of(earlier, result.checks)
        terminal.show_baseline(result.baseline)
    reports.write(result)
    raise typer.Exit(result.exit_code)


def _name_and_file(option: str) -> tuple[str, Path]:
    name, _, file = option.partition("=")
    if not (name and file):
        raise AgenArcError(f"--report is NAME=FILE, such as junit=report.xml, not '{option}'.")
    return name, Path(file)


@app.command()
def record(
    targets: Targets,
    provider: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A provider from ~/.agenarc/config.yaml. Without it, a case calls its own.",
        ),
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Record only what the tapes lack.")
    ] = False,
    assembly: AppOption = None,
    tape: TapeOption = None,
    deadline: DeadlineOption = None,
    traceback: TracebackOption = False,
) -> None:
    """Run labs or cases against a real provider, and keep its answers as their tapes."""
    from agenarc.cli._lab_targets import RunOptions, run_targets
    from agenarc.reports import Terminal

    options = RunOptions(
        assembly,
        tape,
        deadline,
        traceback,
        record="missing" if missing else "all",
        provider=provider,
    )
    raise typer.Exit(run_targets(targets, options, Terminal(traceback)).exit_code)


@app.command()
def init(
    repository: Annotated[Path, typer.Argument(help="The root of your repository.")] = Path(),
) -> None:
    """Write a working starter suite, and a GitHub Actions workflow that runs it."""
    from agenarc.cases import write_starter_suite

    for path in (written := write_starter_suite(repository)):
        print(f"Wrote {path}")
    print(f"\nRun it: agenarc lab run {shlex.quote(str(written[0].parent))}")


@app.command()
def schema(
    report: Annotated[
        bool, typer.Option("--report", help="Print that of the JSON report instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of the case format, with the installed targets and checks."""
    from agenarc._base.documents import format_schema
    from agenarc.cases import CaseFile
    from agenarc.reports import SuiteResult

    print(format_schema(SuiteResult, "serialization") if report else format_schema(CaseFile))
