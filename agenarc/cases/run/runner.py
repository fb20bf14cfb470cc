"""From a case to its result: one run, then any repeats and its sweep."""

import shlex
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from os import PathLike, fspath
from os.path import relpath
from pathlib import Path

from agenarc._base.text import plural, with_short_paths
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.loader import Case, load_cases
from agenarc.cases.placeholders import fill_text
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.recording import as_needed, record_case
from agenarc.cases.sweep import planned_faults, survival
from agenarc.config import user_secrets
from agenarc.errors import FileError
from agenarc.reports import CaseResult, Cell, Ending, Failure, describe_tokens
from agenarc.tape import prices_for, text_diff


class CaseRunner:
    """Runs cases in worker processes, which it reuses until it is closed."""

    def __init__(self) -> None:
        self._pool = Pool()

    def warm_up(self) -> None:
        """Starts a worker ahead of the first case."""
        self._pool.warm_up()

    def start_early(self, case: Case, mode: CaseMode) -> None:
        """Lets a case begin at once. The next `run` must be for that same case and mode."""
        self._pool.start(Job(case, mode))

    def run(
        self, case: Case, mode: CaseMode | None = None, case_id: str | None = None
    ) -> CaseResult:
        """Runs one case. It is known by its path from the current folder, unless given an id."""
        mode, case_id = mode or CaseMode(), case_id or case.address
        start, job = time.perf_counter(), Job(case, as_needed(case, mode))
        to_record = case.tape_path(recording=True) if job.mode.record else None
        base = record_case(self._pool, job, to_record) if to_record else self._pool.run(job)
        repeats = (self._pool.run(job, seed) for seed in range(1, mode.repeat + 1))
        failures = list(base.failures) or _first_difference(base, repeats)
        swept = list(self._sweep(job, base)) if job.sweeps and not failures else []
        cells = [cell for cell, _ in swept]
        if mode.cell and not cells and not failures:
            base.end(Ending.CANNOT_RUN)
            failures.append(Failure(f"a cell {mode.cell}", "none", "Run --sweep to see the cells."))
        for cell in cells:
            if cell.outcome == "broken":
                expected = f"to survive {cell.site}:{cell.fault}"
                failures.append(Failure(expected, cell.reason, f"Reproduce: {cell.command}"))
        failures = [failure.mapped(with_short_paths) for failure in failures]
        is_error = base.ending in (Ending.CANNOT_RUN, Ending.CHECK_CRASHED, Ending.CANNOT_CHECK)
        prices = prices_for(case.path, case.spec.prices)
        return CaseResult(
            id=case_id,
            title=_title(case) or case_id,
            verdict="error" if is_error else "failed" if failures else "passed",
            evidence=failures[0].actual if failures else _evidence(base, mode, cells),
            failures=failures,
            ending=base.ending,
            calls=base.calls,
            tokens=base.tokens,
            cost=base.spending.known_cost(prices) if base.is_complete else None,
            recorded_seconds=base.spending.seconds if base.is_complete else None,
            model_graded=base.model_graded > 0,
            transcript=(swept[0][1] if mode.cell and swept else base).transcript,
            sweep=cells,
            drift=base.drift and replace(base.drift, tape=_from_here(base.drift.tape)),
            tape=base.tape,
            notes=list(map(with_short_paths, base.notes)),
            only_scored_low=base.ending is Ending.FINISHED and bool(base.failures),
            seconds=time.perf_counter() - start,
        )

    def close(self) -> None:
        """Ends the workers, with everything that they started."""
        self._pool.close()

    def _sweep(self, job: Job, base: Attempt) -> Iterator[tuple[Cell, Attempt]]:
        for site, fault in planned_faults(base):
            if job.mode.cell in (None, name := f"{site}:{fault.kind}"):
                faulty = self._pool.run(replace(job, fault=fault))
                command = shlex.join(["agenarc", "lab", "run", job.case.address, "--cell", name])
                yield Cell(site, fault.kind, *survival(base, faulty), command), faulty


def run_case(
    case: Case | str | PathLike[str], *, sweep: bool = False, repeat: int = 0
) -> CaseResult:
    """Replays one case: a file, a row as `FILE::ID`, or one that `load_cases` gave.

    A case that fails gives a result that is false, and raises nothing. For many cases, a
    `CaseRunner` is quicker.
    """
    if not isinstance(case, Case):
        path, _, row_id = fspath(case).partition("::")
        cases = [one for one in load_cases(path) if not row_id or one.row_id == row_id]
        if len(cases) != 1:
            found = f"has {plural(len(cases), 'row')}" if cases else f"has no row '{row_id}'"
            raise FileError(path, f"{found}. Name one as FILE::ID, or loop over load_cases(FILE).")
        (case,) = cases
    mode = CaseMode(sweep=sweep, repeat=repeat)
    mode.require_tape(case)
    with closing(CaseRunner()) as runner:
        return runner.run(case, mode)


def _from_here(path: str) -> str:
    try:
        return Path(relpath(path)).as_posix()
    except ValueError:  # it is on another drive
        return Path(path).as_posix()


def _title(case: Case) -> str | None:
    if (title := case.spec.title) is None:
        return None
    if "{{" in title:
        title = user_secrets().text(fill_text(title, case.row))
    return f"{title} [{case.row_id}]" if case.row_id else title


def _evidence(base: Attempt, mode: CaseMode, cells: list[Cell]) -> str:
    graded = f" ({base.model_graded} model-graded)" if base.model_graded else ""
    parts = [f"{plural(base.held, 'expectation')} held{graded}"]
    parts += [plural(base.calls, "call"), describe_tokens([base.tokens])]
    if mode.repeat:
        parts.append(f"the same in {plural(mode.repeat, 'repeat')}")
    if cells:
        parts.append(f"{plural(len(cells), 'fault')} swept")
    return ", ".join(parts)


def _first_difference(base: Attempt, repeats: Iterator[Attempt]) -> list[Failure]:
    cause = "Look for a set's order, a random choice, a race, or state outside the work folder."
    for seed, again in enumerate(repeats, 1):
        expected = f"the same transcript under PYTHONHASHSEED={seed} as under 0"
        for place in base.fingerprint | again.fingerprint if again.fingerprint else ():
            before, after = base.fingerprint.get(place), again.fingerprint.get(place)
            if before != after:
                diff = text_diff(f"first differs at {place}", before or "", after or "")
                return [Failure(expected, str(diff), cause, diffs=(diff,))]
        if again.failures:
            first = again.failures[0]
            return [Failure(expected, f"a failure: {first.actual}", first.cause)]
    return []
