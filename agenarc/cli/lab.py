"""`agenarc lab`, which `python lab.py` also runs."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc.cli import _lab_course, new_app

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
        typer.Option(metavar="RATE", min=0, max=1, help="Pass from this share of passing cases."),
    ] = None,
    baseline: Annotated[Path | None, _file("Compare with an earlier JSON report.")] = None,
    json: Annotated[Path | None, _file("Write a JSON report.")] = None,
    junit: Annotated[Path | None, _file("Write JUnit XML.")] = None,
    markdown: Annotated[Path | None, _file("Write Markdown for a pull request.")] = None,
    html: Annotated[Path | None, _file("Write one self-contained page.")] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show each case's transcript.")
    ] = False,
    traceback: TracebackOption = False,
) -> None:
    """Run labs or cases. Exits 0 if they pass, 1 if one fails, and 2 if they cannot run."""
    from dataclasses import replace

    from agenarc.cli._lab_targets import refuse_unused, split_targets
    from agenarc.reports import ReportFiles, SuiteResult

    reports = ReportFiles(json, junit, markdown, html)
    reports.clear(keep=baseline)
    labs, paths = split_targets(targets)
    if not labs:
        refuse_unused("labs", {"--app": assembly, "--tape": tape, "--deadline": deadline})
    if not paths:
        for_cases = {"--sweep": sweep, "--cell": cell, "--repeat": repeat, "--shard": shard}
        refuse_unused("cases", for_cases | {"--tx": tx, "--min-score": min_score})
    if baseline:
        from agenarc.reports import read_baseline

        earlier = read_baseline(baseline)
    names_no_lab = set(targets) - set(paths) == {"all"}
    result = SuiteResult([], strict, excuses_unmet=names_no_lab, min_score=min_score)
    if labs:
        from agenarc.lab import LabOptions, run_lab
        from agenarc.reports import Terminal

        options, terminal = (
            LabOptions(assembly, tape, deadline or 20, traceback),
            Terminal(traceback),
        )
        result = replace(result, labs=[run_lab(lab, options, terminal) for lab in labs])
        if len(labs) > 1:
            terminal.total(result)
    if paths:
        from agenarc.cases import CaseMode
        from agenarc.pytest_plugin import Spread, run_cases
        from agenarc.reports import show_suite

        cases = run_cases(paths, CaseMode(sweep, cell, repeat), Spread(jobs, shard, tx or []))
        result = replace(result, cases=cases)
        show_suite(result, traceback, show_transcripts=verbose or cell is not None)
    if baseline:
        from agenarc.reports import show_comparison

        comparison = earlier.compared_with(result.checks)
        result = replace(result, comparison=comparison)
        show_comparison(comparison)
    reports.write(result)
    raise typer.Exit(result.exit_code)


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
    from agenarc.cli._lab_targets import refuse_unused, split_targets
    from agenarc.config import get_config
    from agenarc.errors import AgenArcError
    from agenarc.reports import SuiteResult

    labs, paths = split_targets(targets)
    chosen = get_config().provider(provider) if provider else None
    result = SuiteResult([])
    if not labs:
        refuse_unused("labs", {"--app": assembly, "--tape": tape, "--deadline": deadline})
    elif chosen is None:
        raise AgenArcError("Recording a lab needs --provider NAME.")
    else:
        from agenarc.lab import LabOptions, record_lab
        from agenarc.reports import Terminal

        options, terminal = (
            LabOptions(assembly, tape, deadline or 600, traceback),
            Terminal(traceback),
        )
        result.labs.extend(record_lab(lab, chosen, missing, options, terminal) for lab in labs)
    if paths:
        from agenarc.cases import CaseMode
        from agenarc.pytest_plugin import Spread, run_cases
        from agenarc.reports import show_suite

        mode = CaseMode(record="missing" if missing else "all", provider=provider)
        result.cases.extend(run_cases(paths, mode, Spread()))
        show_suite(result, traceback, show_transcripts=False)
    raise typer.Exit(result.exit_code)


@app.command()
def init(
    repository: Annotated[Path, typer.Argument(help="The root of your repository.")] = Path(),
) -> None:
    """Write a working starter suite, and a GitHub Actions workflow that runs it."""
    from agenarc.cases import SUITE, write_starter_suite

    for path in write_starter_suite(repository):
        print(f"Wrote {path}")
    print(f"\nRun it: agenarc lab run {shlex.quote(str(repository / SUITE))}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of the case format."""
    from agenarc._base.documents.models import format_schema
    from agenarc.cases import CaseFile

    print(format_schema(CaseFile))
