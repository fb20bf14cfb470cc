"""From a case to its result: one run, then any repeats and its sweep."""

import shlex
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Literal

from agenarc._base.text import plural, with_short_paths
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.loader import Case, load_cases
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.sweep.outcomes import planned_faults, survival
from agenarc.errors import FileError
from agenarc.reports import CaseResult, Cell, Ending, Failure
from agenarc.tape import word_diff


@dataclass(frozen=True)
class CaseMode:
    """What is done with a case besides playing it once. These are `agenarc lab`'s options."""

    sweep: bool = False
    cell: str | None = None
    repeat: int = 0
    record: Literal["all", "missing"] | None = None
    provider: str | None = None

    def require_tape(self, case: Case) -> None:
        """Raises a FileError unless the case's tape can be played, or recorded, in this mode."""
        spec, tape = case.spec, case.tape_path()
        if self.record and tape:
            asks_model = any(check.asks_model for check in spec.checks)
            if (spec.target.needs_provider or asks_model) and not self.provider:
                raise FileError(case.path, "a service or a rubric needs --provider NAME to record.")
        elif tape and spec.tape and not tape.exists():
            advice = f"Write it, or run: agenarc lab record {case.path.name}"
            raise FileError(case.path, f"tape: there is no {tape}. {advice}")


class CaseRunner:
    """Runs cases in worker processes, which it reuses until it is closed."""

    def __init__(self) -> None:
        self._pool = Pool()

    def warm_up(self) -> None:
        """Starts a worker ahead of the first case."""
        self._pool.warm_up()

    def start_early(self, case: Case, mode: CaseMode) -> None:
        """Lets a case begin at once. The next `run` must be for that same case and mode."""
        self._pool.start(_first_job(case, mode))

    def run(
        self, case: Case, mode: CaseMode | None = None, case_id: str | None = None
    ) -> CaseResult:
        """Runs one case. It is known by its path from the current folder, unless given an id."""
        mode, case_id = mode or CaseMode(), case_id or case.address
        start, job = time.perf_counter(), _first_job(case, mode)
        base = self._pool.run(job)
        failures = list(base.failures) or self._repeat(job, base, mode.repeat)
        swept = list(self._sweep(job, base, mode.cell)) if job.sweeps and not failures else []
        cells = [cell for cell, _ in swept]
        if mode.cell and not cells and not failures:
            base.end(Ending.CANNOT_RUN)
            failures.append(Failure(f"a cell {mode.cell}", "none", "Run --sweep to see the cells."))
        failures += [
            Failure(
                f"to survive {cell.site}:{cell.fault}", cell.reason, f"Reproduce: {cell.command}"
            )
            for cell in cells
            if cell.outcome == "broken"
        ]
        failures = [Failure(*map(with_short_paths, vars(failure).values())) for failure in failures]
        is_error = base.ending in (Ending.CANNOT_RUN, Ending.CHECK_CRASHED)
        row = f" [{case.row_id}]" if case.row_id else ""
        return CaseResult(
            id=case_id,
            title=case_id if case.spec.title is None else case.spec.title + row,
            verdict="error" if is_error else "failed" if failures else "passed",
            evidence=failures[0].actual if failures else _evidence(base, mode, cells),
            failures=failures,
            ending=base.ending,
            calls=base.calls,
            tokens=base.tokens,
            model_graded=base.model_graded > 0,
            transcript=(swept[0][1] if mode.cell and swept else base).transcript,
            sweep=cells,
            notes=list(map(with_short_paths, base.notes)),
            only_scored_low=base.ending is Ending.FINISHED and bool(base.failures),
            seconds=time.perf_counter() - start,
        )

    def close(self) -> None:
        """Ends the workers, with everything that they started."""
        self._pool.close()

    def _repeat(self, job: Job, base: Attempt, times: int) -> list[Failure]:
        for seed in range(1, times + 1):
            if failure := _first_difference(base, self._pool.run(job, seed), seed):
                return [failure]
        return []

    def _sweep(self, job: Job, base: Attempt, only: str | None) -> Iterator[tuple[Cell, Attempt]]:
        for site, fault in planned_faults(base):
            if only in (None, name := f"{site}:{fault.kind}"):
                faulty = self._pool.run(replace(job, fault=fault, fingerprints=False))
                outcome, reason = survival(base, faulty)
                command = shlex.join(["agenarc", "lab", "run", job.case.address, "--cell", name])
                yield Cell(site, fault.kind, outcome, reason, command), faulty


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


def _first_job(case: Case, mode: CaseMode) -> Job:
    sweeps = mode.sweep or mode.cell is not None
    return Job(case, mode.record, mode.provider, sweeps=sweeps, fingerprints=mode.repeat > 0)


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
