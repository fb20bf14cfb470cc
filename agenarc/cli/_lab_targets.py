"""Runs what `agenarc lab run` or `lab record` names: labs, cases or both."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from agenarc import cases
from agenarc import lab as course
from agenarc._base.paths import CASE_SUFFIXES
from agenarc._base.text import with_short_paths
from agenarc.config import get_config, user_secrets
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.reports import CaseResult, LabResult, StaleGate, SuiteResult, Terminal


@dataclass(frozen=True)
class RunOptions:
    """The options of the two commands, each under the name that it has there."""

    app: str | None
    tape: Path | None
    deadline: float | None
    traceback: bool
    strict: bool = False
    sweep: bool = False
    cell: str | None = None
    repeat: int = 0
    jobs: int = 1
    shard: str | None = None
    tx: list[str] = field(default_factory=list)
    min_score: float | None = None
    recording: "cases.CaseMode | None" = None
    audit: bool = False
    mutant: str | None = None
    fail_on_stale: bool = False
    max_age: float | None = None
    selection: "cases.Selection" = field(default_factory=lambda: cases.Selection())
    first: frozenset[str] = frozenset()
    """Under `--watch`, the ids of the labs and cases that did not pass."""
    runner: "cases.CaseRunner | None" = None
    """Under `--watch`, the one that outlasts a run."""


def sorted_targets(targets: list[str], options: RunOptions) -> tuple[list[course.Lab], list[str]]:
    """Gives the labs, and the paths of cases. It refuses an option that suits neither."""
    ids = {"all", *(folder.name for folder in course.bundled_folders())}
    for target in targets if options.app is None else ():
        if target.lower() in ids and _holds_cases(Path(target)):
            advice = f"For its cases, write ./{target}. For the course, go to another folder."
            raise AgenArcError(f"'{target}' names labs, and also a folder of cases. {advice}")
    _refuse_senseless(options)
    paths = [target for target in targets if target.lower() not in ids and _names_cases(target)]
    named = [target for target in targets if target not in paths]
    labs = course.select_labs(named) if named else []
    if not labs:
        _refuse_unused(options, "labs", "app", "tape", "deadline")
    if not paths:
        _refuse_unused(options, "cases", "sweep", "cell", "repeat", "shard", "tx", "min_score")
        _refuse_unused(options, "cases", "audit", "mutant", "fail_on_stale", "max_age")
        if chosen := str(options.selection):
            raise AgenArcError(f"{chosen} chooses among cases, and none was named.")
    return labs, paths


def run_targets(targets: list[str], options: RunOptions, terminal: Terminal) -> SuiteResult:
    labs, paths = sorted_targets(targets, options)
    mode = options.recording
    for provider in filter(None, (mode.provider, mode.judge) if mode else ()):
        get_config().provider(provider)  # a misspelt one stops the run before it starts
    is_all = set(targets) - set(paths) == {"all"}
    result = SuiteResult(strict=options.strict, excuses_unmet=is_all, min_score=options.min_score)
    in_turn = sorted(labs, key=lambda lab: lab.id not in options.first)
    graded = {lab.folder: _run_lab(lab, options, terminal) for lab in in_turn}
    result.labs += (graded[lab.folder] for lab in labs)
    if len(labs) > 1:
        terminal.sum_up_labs(result)
    if paths:
        result.cases, result.shard = _run_cases(paths, options, terminal), options.shard
        if options.shard and options.min_score is not None and not result.is_score_enough:
            # If no shard is below the mark, neither is the suite. One that is must find out.
            terminal.announce(
                "This shard is below --min-score, so the other shards' cases run too."
            )
            whole = result.cases + _run_cases(paths, options, terminal, other_shards=True)
            result.suite_score = SuiteResult(cases=whole).score
        if chosen := str(options.selection):
            result.selection = user_secrets().text(chosen)
        else:
            result.unused_tapes = _unused_tapes(paths, result.cases) or None
        terminal.show_cases(result)
    elif result.verdict == "skipped" or len(labs) > 1:  # one lab's failures have just been shown
        terminal.show_reasons(result)
    return result


def _run_lab(lab: course.Lab, options: RunOptions, terminal: Terminal) -> LabResult:
    deadline = options.deadline or (600 if options.recording else 20)
    for_lab = course.LabOptions(options.app, options.tape, deadline, options.traceback)
    if not (mode := options.recording):
        return course.run_lab(lab, for_lab, terminal)
    if mode.provider is None:
        raise AgenArcError("Recording a lab needs --provider NAME.")
    if mode.max_age is not None:
        raise AgenArcError("--max-age applies to cases. Record the lab whole.")
    if mode.judge is not None:
        raise AgenArcError("--judge applies to cases. A lab has no rubric.")
    if mode.takes is not None:
        raise AgenArcError("--takes applies to cases. A lab has one tape.")
    provider = get_config().provider(mode.provider)
    how = course.LabRecording(
        mode.record == "missing", mode.refreshes, mode.proves, mode.keep_failures
    )
    return course.record_lab(lab, provider, how, for_lab, terminal)


def _run_cases(
    paths: list[str], options: RunOptions, terminal: Terminal, other_shards: bool = False
) -> list[CaseResult]:
    from agenarc.pytest_plugin import Spread, run_suite

    replay = cases.CaseMode(
        options.sweep,
        options.cell,
        options.repeat,
        take=options.selection.take,
        audit=options.audit,
        mutant=options.mutant,
    )
    gate = StaleGate(options.fail_on_stale, options.max_age)
    spread = Spread(
        options.jobs, options.shard, options.tx, other_shards, options.first, options.runner
    )
    with terminal.showing_progress(recording=bool(options.recording)) as on_result:
        return run_suite(
            paths, options.recording or replay, spread, on_result, options.selection, gate
        )


def _unused_tapes(paths: list[str], results: list[CaseResult]) -> list[str]:
    folders = [folder for folder in map(Path, paths) if folder.is_dir()]
    played = {take.tape.path for case in results for take in case.all_takes if take.tape}
    unused = cases.TapeUses(folders, list(map(Path, played))).unused
    return [with_short_paths(str(tape)) for tape in unused]


def _holds_cases(folder: Path) -> bool:
    if not folder.is_dir() or (folder / "lab.yaml").is_file():
        return False
    from agenarc.pytest_plugin import case_files_in

    return any(case_files_in(folder, unseen=[]))


def _names_cases(target: str) -> bool:
    path = Path(cases.split_address(target)[0])
    if path.is_file() and not path.name.endswith(CASE_SUFFIXES):
        raise FileError(path, "is not a case. A case's file is named NAME.case.yaml.")
    if not path.exists() and (path.suffix or len(path.parts) > 1):
        beside = (entry.name for entry in path.parent.glob("*"))
        raise FileError(path, f"there is no such case or folder.{did_you_mean(path.name, beside)}")
    return path.exists() and not (path / "lab.yaml").is_file()


def _refuse_senseless(options: RunOptions) -> None:
    if options.min_score is not None and math.isnan(options.min_score):
        raise AgenArcError("--min-score is a number from 0 to 1, such as 0.9.")
    if options.max_age is not None and math.isnan(options.max_age):
        raise AgenArcError("--max-age is a number of days, such as 90.")
    if options.selection.failed and options.min_score is not None:
        raise AgenArcError("--failed takes only the worst cases, so --min-score cannot judge them.")
    if options.selection.keyword is not None and not options.selection.keyword.strip():
        raise AgenArcError("-k is empty. Give it an expression, such as 'refund and not large'.")


def _refuse_unused(options: RunOptions, kind: str, *unused: str) -> None:
    """Refuses an option that would do nothing, since it would promise a check that never ran."""
    for name in unused:
        if (value := getattr(options, name)) or isinstance(value, float):
            raise AgenArcError(f"--{name.replace('_', '-')} applies to {kind}, and none was named.")
