"""From a case to its result: one run, then any repeats and its sweep."""

import shlex
from dataclasses import replace
from pathlib import Path

from agenarc._base.text import plural, with_short_paths
from agenarc.cases.file.loader import Case
from agenarc.cases.run.jobs import Attempt, CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.sweep.outcomes import planned_faults, survival
from agenarc.reports import CaseDetail, Cell, CheckResult, Failure, Verdict
from agenarc.tape import word_diff


def first_job(case: Case, mode: CaseMode) -> Job:
    sweeps = mode.sweep or mode.cell is not None
    return Job(case, mode.record, mode.provider, sweeps=sweeps, fingerprints=mode.repeat > 0)


def evaluate(case: Case, case_id: str, mode: CaseMode, pool: Pool) -> CheckResult:
    job = first_job(case, mode)
    base = pool.run(job)
    failures, cells, transcript = list(base.failures), list[Cell](), base.transcript
    cannot_run = base.cannot_run
    for seed in range(1, mode.repeat + 1) if not failures else ():
        if failure := _first_difference(base, pool.run(job, seed), seed):
            failures.append(failure)
            break
    for site, fault in planned_faults(base) if job.sweeps and not failures else ():
        if mode.cell in (None, name := f"{site}:{fault.kind}"):
            faulty = pool.run(replace(job, fault=fault, fingerprints=False))
            outcome, reason = survival(base, faulty)
            command = shlex.join(["agenarc", "lab", "run", _as_target(case), "--cell", name])
            cells.append(Cell(site, fault.kind, outcome, reason, command))
            transcript = faulty.transcript if mode.cell else transcript
    if mode.cell and not cells and not failures:
        cannot_run = True
        failures.append(Failure(f"a cell {mode.cell}", "none", "Run --sweep to see the cells."))
    failures += [
        Failure(f"to survive {cell.site}:{cell.fault}", cell.reason, f"Reproduce: {cell.command}")
        for cell in cells
        if cell.outcome == "broken"
    ]
    failures = [Failure(*map(with_short_paths, vars(failure).values())) for failure in failures]
    verdict: Verdict = "failed" if failures else "passed"
    is_score = not (base.left_tape or base.error or base.unused_turns) and bool(base.failures)
    return CheckResult(
        id=case_id,
        title=_title(case, case_id),
        verdict="error" if cannot_run or base.crashed_check else verdict,
        evidence=failures[0].actual if failures else _evidence(base, mode, cells),
        failure=failures[0] if failures else None,
        case=CaseDetail(
            calls=base.calls,
            tokens=base.tokens,
            transcript=transcript,
            more_failures=failures[1:],
            cells=cells,
            notes=list(map(with_short_paths, base.notes)),
            model_graded=base.model_graded > 0,
            cannot_run=cannot_run,
            only_scored_low=is_score and not (cannot_run or base.crashed_check),
        ),
    )


def _title(case: Case, case_id: str) -> str:
    if case.spec.title is None:
        return case_id
    return case.spec.title + (f" [{case.row_id}]" if case.row_id else "")


def _as_target(case: Case) -> str:
    is_near = case.path.is_relative_to(here := Path.cwd())
    path = case.path.relative_to(here) if is_near else case.path
    return path.as_posix() + (f"::{case.row_id}" if case.row_id else "")


def _evidence(base: Attempt, mode: CaseMode, cells: list[Cell]) -> str:
    parts = [f"{plural(base.held, 'expectation')} held"]
    if base.model_graded:
        parts[0] += f" ({base.model_graded} model-graded)"
    parts += [plural(base.calls, "call"), plural(base.tokens, "token")]
    if mode.repeat:
        parts.append(f"the same in {plural(mode.repeat, 'repeat')}")
    if cells:
        parts.append(f"{plural(len(cells), 'fault')} swept")
    return ", ".join(parts)


def _first_difference(base: Attempt, again: Attempt, seed: int) -> Failure | None:
    expected = f"the same transcript under PYTHONHASHSEED={seed} as under 0"
    for place in base.fingerprint | again.fingerprint if again.fingerprint else ():
        before, after = base.fingerprint.get(place), again.fingerprint.get(place)
        if before != after:
            diff = word_diff(before or "", after or "")
            cause = (
                "Look for a set's order, a random choice, a race, or state outside the work folder."
            )
            return Failure(expected, f"first differs at {place}: {diff}", cause)
    if again.failures:
        return Failure(expected, f"a failure: {again.failures[0].actual}", again.failures[0].cause)
    return None
