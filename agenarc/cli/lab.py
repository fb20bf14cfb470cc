"""`agenarc lab`, which `python lab.py` also runs."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc import cases, reports
from agenarc import lab as course
from agenarc._base import documents
from agenarc._base.paths import BUNDLED
from agenarc._base.text import escape_controls
from agenarc.cli import _lab_reports as of_reports
from agenarc.cli import new_app
from agenarc.cli._lab_import import import_
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError

app = new_app(help="Run graded labs, and cases of your own agents.", no_args_is_help=True)


def _option(metavar: str, meaning: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, **limits)


_APP_HELP = "Grade your own assembly: a function from a work folder to an app."
AppOption = Annotated[str | None, _option("MODULE:FUNCTION", _APP_HELP, "--app")]
TapeOption = Annotated[Path | None, _option("FILE", "Use this tape, not the lab's.", "--tape")]
DeadlineOption = Annotated[
    float | None, _option("SECONDS", "For labs: the time for a boot or a turn.", min=0.1)
]
TracebackOption = Annotated[
    bool, typer.Option("--traceback", help="Show tracebacks and the framework's log.")
]
KeywordOption = Annotated[
    str | None, _option("EXPRESSION", "Only the cases whose id or title fits, as in pytest.", "-k")
]
TagOption = Annotated[
    list[str] | None, _option("TAG", "Only the cases with this tag. May be repeated.", "--tag")
]
WhereOption = Annotated[
    list[str] | None, _option("COLUMN=VALUE", "Only the rows with this cell. May be repeated.")
]
VariantOption = Annotated[
    list[str] | None, _option("NAME", "Only this variant. May be repeated.", "--variant")
]
FailedOption = Annotated[
    bool, typer.Option("--failed", help="Only the cases that did not pass when last run here.")
]
Targets = Annotated[
    list[str], typer.Argument(help="Lab ids, `all`, lab folders, case files or folders of cases.")
]


@app.command()
def run(
    targets: Targets,
    assembly: AppOption = None,
    tape: TapeOption = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 2 if any check is skipped.")
    ] = False,
    deadline: DeadlineOption = None,
    keyword: KeywordOption = None,
    tags: TagOption = None,
    where: WhereOption = None,
    variants: VariantOption = None,
    failed: FailedOption = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay, and rerun what each saved file affects.")
    ] = False,
    take: Annotated[int | None, _option("N", "Replay only take N.", min=1)] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Replay each passing case under every fault.")
    ] = False,
    cell: Annotated[str | None, _option("SITE:FAULT", "Replay one cell of the sweep.")] = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Fail a case that would also pass a worse model.")
    ] = False,
    mutant: Annotated[str | None, _option("KIND:SITE", "Replay one mutant of the audit.")] = None,
    repeat: Annotated[int, _option("N", "Rerun each case under N other hash seeds.", min=0)] = 0,
    jobs: Annotated[int, _option("N", "Run N cases at once.", "--jobs", "-j", min=1)] = 1,
    shard: Annotated[str | None, _option("I/N", "Run part I of N of the cases.")] = None,
    tx: Annotated[list[str] | None, _option("SPEC", "Run cases on this xdist worker.")] = None,
    min_score: of_reports.MinScoreOption = None,
    fail_on_stale: Annotated[
        bool, typer.Option("--fail-on-stale", help="Fail a case whose tape has accepted turns.")
    ] = False,
    max_age: Annotated[
        float | None,
        _option("DAYS", "Fail a case whose recording is older, or has no date.", min=0),
    ] = None,
    baseline: of_reports.BaselineOption = None,
    json: of_reports.JsonOption = None,
    junit: of_reports.JUnitOption = None,
    markdown: of_reports.MarkdownOption = None,
    html: of_reports.HtmlOption = None,
    report: of_reports.ReportOption = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show each case's transcript.")
    ] = False,
    traceback: TracebackOption = False,
    opened_files: Annotated[Path | None, typer.Option(hidden=True)] = None,  # for the IDE
) -> None:
    """Run labs or cases. Exits 0 if they pass, 1 if one fails, and 2 if they cannot run."""
    from agenarc.cli._lab_targets import RunOptions, run_targets

    shortcuts = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    files = of_reports.report_files(report, [baseline], **shortcuts)
    first = reports.read_baseline(baseline) if baseline else None
    for_cases = sweep, cell, repeat, jobs, shard, tx or [], min_score
    options = RunOptions(
        assembly,
        tape,
        deadline,
        traceback,
        strict,
        *for_cases,
        audit=audit,
        mutant=mutant,
        fail_on_stale=fail_on_stale,
        max_age=max_age,
        selection=cases.Selection(tags or [], variants or [], where or [], keyword, take, failed),
    )
    terminal = reports.Terminal(traceback, show_transcripts=verbose or bool(cell or mutant))

    def run_and_report(options: RunOptions) -> "reports.SuiteResult":
        files.remove_old()
        earlier = first
        if watch and baseline and baseline.resolve() not in map(Path.resolve, files.paths):
            earlier = reports.read_baseline(baseline)  # it may have been saved
        result = run_targets(targets, options, terminal)
        if earlier is not None:
            result.baseline = reports.Comparison.of(earlier, result.checks)
            terminal.show_comparison(result.baseline)
        files.write(result)
        return result

    if watch:
        from agenarc.cli import _lab_watch

        _lab_watch.watch(targets, options, run_and_report, files)
    if opened_files:
        from agenarc.cli._lab_watch import run_noting_files

        raise typer.Exit(run_noting_files(options, run_and_report, opened_files).exit_code)
    raise typer.Exit(run_and_report(options).exit_code)


@app.command()
def record(
    targets: Targets,
    provider: Annotated[
        str | None,
        _option(
            "NAME", "A provider from ~/.agenarc/config.yaml. Without it, a case calls its own."
        ),
    ] = None,
    judge: Annotated[
        str | None, _option("NAME", "The provider that judges rubrics, unless a case names one.")
    ] = None,
    takes: Annotated[int | None, _option("K", "Add takes until each case has K.", min=1)] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Record only what the tapes lack.")
    ] = False,
    stale: Annotated[
        bool, typer.Option("--stale", help="Record only the turns that `tape accept` has marked.")
    ] = False,
    max_age: Annotated[
        float | None, _option("DAYS", "With --stale: record older tapes whole.", min=0)
    ] = None,
    prove: Annotated[
        bool, typer.Option(help="Replay each new tape before it replaces the old one.")
    ] = True,
    keep_failures: Annotated[
        bool, typer.Option("--keep-failures", help="Let a provider's failure replace an answer.")
    ] = False,
    keyword: KeywordOption = None,
    tags: TagOption = None,
    where: WhereOption = None,
    variants: VariantOption = None,
    failed: FailedOption = False,
    jobs: Annotated[int, _option("N", "Record N cases at once.", "--jobs", "-j", min=1)] = 1,
    assembly: AppOption = None,
    tape: TapeOption = None,
    deadline: DeadlineOption = None,
    traceback: TracebackOption = False,
) -> None:
    """Run labs or cases against a real provider, and keep its answers as their tapes."""
    from agenarc.cli._lab_targets import RunOptions, run_targets

    if max_age is not None and not stale:
        raise AgenArcError("--max-age goes with --stale. Without that, age does not matter.")
    mode = cases.CaseMode(
        record="missing" if missing else "stale" if stale else "all",
        provider=provider,
        judge=judge,
        proves=prove,
        keep_failures=keep_failures,
        refreshes=stale,
        max_age=max_age,
        takes=takes,
    )
    chosen = cases.Selection(tags or [], variants or [], where or [], keyword, failed=failed)
    options = RunOptions(
        assembly, tape, deadline, traceback, jobs=jobs, recording=mode, selection=chosen
    )
    raise typer.Exit(run_targets(targets, options, reports.Terminal(traceback)).exit_code)


app.command()(of_reports.compare)
app.command()(of_reports.report)
app.command("import")(import_)


@app.command()
def init(
    repository: Annotated[Path, typer.Argument(help="The root of your repository.")] = Path(),
) -> None:
    """Write a working starter suite, and a GitHub Actions workflow that runs it."""
    for path in (written := cases.write_starter_suite(repository)):
        print(f"Wrote {path}")
    print(f"\nRun it: agenarc lab run {shlex.quote(str(written[0].parent))}")


@app.command()
def schema(
    report: Annotated[
        bool, typer.Option("--report", help="Print that of the JSON report instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of the case format, with the installed targets and checks."""
    if report:
        print(documents.format_schema(reports.SuiteResult, "serialization"))
    else:
        print(documents.format_schema(cases.CaseFile))


@app.command("list")
def list_labs() -> None:
    """List the labs, and how far you have come."""
    with documents.collection_paused():  # most of the work is importing, which makes no garbage
        from tabulate import tabulate

        labs = [(lab.about, course.progress_of(lab)) for lab in course.bundled_labs()]
    rows = [
        (lab.id, lab.title, lab.role, lab.xp, lab.minutes, ", ".join(lab.needs), str(progress))
        for lab, progress in labs
    ]
    print(tabulate(rows, headers=("Lab", "Title", "Role", "XP", "Minutes", "Needs", "Progress")))
    done = [lab.xp for lab, progress in labs if progress.complete]
    possible = sum(lab.xp for lab, _ in labs)
    print(f"\n{len(done)} of {len(labs)} labs passed. XP: {sum(done)} of {possible}.")
    if ahead := [lab.id for lab, progress in labs if not progress.complete]:
        print(f"Next: {_command()} open {ahead[0]}")


@app.command("open")
def open_lesson(
    target: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A lab's id or folder. Default: the index.")
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "Where the pages go. Default: ~/.agenarc/course.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Show the page in your browser.")] = True,
) -> None:
    """Build the lesson pages, which work offline, and open one."""
    from agenarc.config import home

    chosen = _one_lab(target) if target and target != "all" else None
    labs = {lab.id: lab for lab in [*course.bundled_labs(), *filter(None, [chosen])]}
    folder = (out or home() / "course").resolve()
    course.build_pages(list(labs.values()), folder, _command())
    address = (folder / f"{chosen.id if chosen else 'index'}.html").as_uri()
    print(address, flush=True)
    # With no display, Python would start a text browser that takes over the terminal.
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browser and (has_display or sys.platform != "linux"):
        import webbrowser

        webbrowser.open(address)


@app.command()
def start(
    target: Annotated[str, typer.Argument(metavar="ID", help="A lab's id or folder.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write your copy.")],
) -> None:
    """Write an assembly or flow with the lesson's part left open."""
    lab = _one_lab(target)
    path = course.write_starter(lab, folder)
    written = " and ".join(map(str, [path, *(folder / name for name in lab.about.beside)]))
    print(f"Wrote {written}. Complete each TODO, then grade it:\n")
    print(f"  {_command()} {shlex.join(['run', target, '--app', lab.app_at(path)])}")


@app.command()
def mutants(
    targets: Annotated[list[str], typer.Argument(help="Lab ids, `all`, or lab folders.")],
    deadline: Annotated[float, _option("SECONDS", "As for `run`.", min=0.1)] = 20,
) -> None:
    """For a lab's author: prove that each of its checks can fail."""
    all_hold = True
    for lab in course.select_labs(targets):
        typer.secho(f"Lab {lab.id.upper()}: {lab.about.title}", bold=True)
        for finding in course.try_mutants(lab, deadline):
            all_hold &= finding.holds
            label = typer.style("ok   ", "green") if finding.holds else typer.style("WRONG", "red")
            line = ": ".join(filter(None, [finding.subject, finding.detail]))
            typer.echo(f"  {label} {escape_controls(line)}")
    raise typer.Exit(EXIT_PASSED if all_hold else EXIT_FAILED)


def _one_lab(target: str) -> "course.Lab":
    labs = course.select_labs([target])
    if len(labs) != 1:
        raise AgenArcError(f"Name one lab, such as {labs[0].id}.")
    return labs[0]


def _command() -> str:
    """Gives what the user types in place of `agenarc lab`, from this folder."""
    launcher = BUNDLED / "lab.py"
    if not launcher.is_file():
        return "agenarc lab"
    return f"python {shlex.quote('lab.py' if Path.cwd() == BUNDLED else str(launcher))}"
