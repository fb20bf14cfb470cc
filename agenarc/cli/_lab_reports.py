"""`agenarc lab compare` and `lab report`, and the options that name a report's files."""

import math
from pathlib import Path
from typing import Annotated

import typer

from agenarc import reports
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError, FileError, did_you_mean


def _file(meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=meaning)
    return option


BaselineOption = Annotated[Path | None, _file("Compare with an earlier JSON report.")]
JsonOption = Annotated[Path | None, _file("Write a JSON report.")]
JUnitOption = Annotated[Path | None, _file("Write JUnit XML.")]
MarkdownOption = Annotated[Path | None, _file("Write Markdown for a pull request.")]
HtmlOption = Annotated[Path | None, _file("Write one self-contained page.")]
ReportOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FILE", help="Write any installed report. May be repeated."),
]
MinScoreOption = Annotated[
    float | None,
    typer.Option(metavar="RATE", help="Pass if the score is at least this.", min=0, max=1),
]


def report_files(
    named: list[str] | None, inputs: list[Path | None], **by_name: Path | None
) -> "reports.ReportFiles":
    """Gives the files that `--report` and its shortcuts name. `inputs` stay until they are read."""
    wanted = [(name, path) for name, path in by_name.items() if path]
    options = {option: option.partition("=")[::2] for option in named or ()}
    wanted += [(name, Path(file)) for name, file in options.values() if name and file]
    files = reports.ReportFiles(wanted, keep=[path for path in inputs if path])
    if bad := next((option for option, parts in options.items() if not all(parts)), None):
        raise AgenArcError(f"--report is NAME=FILE, such as junit=report.xml, not '{bad}'.")
    return files


def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD.json", help="The report to compare with.")],
    new: Annotated[Path, typer.Argument(metavar="NEW.json", help="The report to judge.")],
    old_variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take only this variant from OLD.")
    ] = None,
    new_variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take only this variant from NEW.")
    ] = None,
    json: JsonOption = None,
    markdown: MarkdownOption = None,
    html: HtmlOption = None,
    report: ReportOption = None,
) -> None:
    """Say whether a run is better or worse than another, beyond chance.

    Exits 1 if it is worse, or if a case now crashes, leaves its tape or cannot be checked.
    """
    files = report_files(report, [old, new], json=json, markdown=markdown, html=html)
    files.refuse_to_replace([old, new])
    earlier, result = _of_variant(old, old_variant), _of_variant(new, new_variant)
    result.baseline = reports.Comparison.of(earlier.cases, result.cases)
    if not result.baseline.cases:
        raise AgenArcError(
            f"{old} and {new} have no case in common. Cases are paired by their paths, so run "
            "both from the same folder. For two variants, give --old-variant and --new-variant."
        )
    reports.Terminal().show_comparison(result.baseline, f"{new} against {old}")
    files.write(result)
    has_failed = result.baseline.verdict == "worse" or result.baseline.newly_unfinished
    raise typer.Exit(EXIT_FAILED if has_failed else EXIT_PASSED)


def report(
    parts: Annotated[
        list[Path], typer.Argument(metavar="REPORT.json...", help="Such as one for each shard.")
    ],
    min_score: MinScoreOption = None,
    baseline: BaselineOption = None,
    json: JsonOption = None,
    junit: JUnitOption = None,
    markdown: MarkdownOption = None,
    html: HtmlOption = None,
    report: ReportOption = None,
) -> None:
    """Join JSON reports, judge the whole, and write any report of it. Exits as `run` does."""
    shortcuts = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    files = report_files(report, [*parts, baseline], **shortcuts)
    files.refuse_to_replace(parts)
    if min_score is not None and math.isnan(min_score):
        raise AgenArcError("--min-score is a number from 0 to 1, such as 0.9.")
    result, terminal = reports.join_reports(parts), reports.Terminal()
    if min_score is not None:
        _refuse_worst_cases(result, "--min-score cannot judge them")
    result.min_score = min_score
    if baseline:
        result.baseline = reports.Comparison.of(reports.read_baseline(baseline), result.checks)
    terminal.show_cases(result)
    if result.baseline:
        terminal.show_comparison(result.baseline)
    files.write(result)
    raise typer.Exit(result.exit_code)


def _refuse_worst_cases(result: "reports.SuiteResult", consequence: str) -> None:
    if any(one.endswith("--failed") for one in (result.selection or "").split("; ")):
        raise AgenArcError(f"--failed took only the worst cases, so {consequence}.")


def _of_variant(path: Path, variant: str | None) -> "reports.SuiteResult":
    result = reports.read_report(path)
    _refuse_worst_cases(result, f"chance alone would move them. Make {path} without it")
    if variant is not None:
        known = {case.variant for case in result.cases if case.variant}
        if variant not in known:
            raise FileError(path, f"has no variant '{variant}'.{did_you_mean(variant, known)}")
        result.cases = [case for case in result.cases if case.variant == variant]
    return result
