"""From a case to its result: each of its takes, then any repeats, its sweep and its audit."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike, fspath
from typing import NamedTuple, TypeVar

from agenarc._base.text import plural
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.case import Case, split_address
from agenarc.cases.file.loader import load_cases, takes_of
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.labels import Labels
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.recording import record_takes
from agenarc.cases.run.replaying import is_missing, replay
from agenarc.cases.run.shared_pool import SharedPool
from agenarc.cases.run.verdicts import (
    PlayedTake,
    after_audit,
    after_trials,
    of_all_takes,
    take_result,
)
from agenarc.cases.spending import load_prices
from agenarc.errors import FileError
from agenarc.reports import CaseResult, Ending, Failure, TakeResult, in_take
from agenarc.tape import prices_for, text_diff

T = TypeVar("T")

_SHARED_SCRIPT = (
    "A variant without a tape of its own played its case's script, which says nothing of a model."
)


class _Expected(NamedTuple):
    takes: list[Case]
    mode: CaseMode

    @property
    def job(self) -> Job:
        return Job(self.takes[0], self.mode)


class CaseRunner:
    """Runs cases in worker processes, which it reuses until it is closed.

    With several `jobs`, it runs cases only within `side_by_side`, and so many takes at once.
    """

    def __init__(self, jobs: int = 1) -> None:
        self._pool = SharedPool(jobs, load_prices) if jobs > 1 else Pool(load_prices)
        self._begun: list[Case] = []
        """The takes of the case that was started early."""
        self._expected: _Expected | None = None

    def warm_up(self) -> None:
        """Starts a worker ahead of the first case."""
        self._pool.warm_up()

    def expect(self, case: Case, mode: CaseMode) -> None:
        """Lets a case begin as soon as the next `run` has played its own, and needs no worker.

        The `run` after that one must be for this same case and mode.
        """
        takes = takes_of(case, only=mode.take)
        self._expected = None if is_missing(takes[0], len(takes)) else _Expected(takes, mode)

    def run(
        self, case: Case, mode: CaseMode | None = None, case_id: str | None = None
    ) -> CaseResult:
        """Runs one case. It is known by its path from the current folder, unless given an id."""
        mode, case_id, start = mode or CaseMode(), case_id or case.address, time.perf_counter()
        if mode.record:
            mode = replace(mode, sweep=False, cell=None, repeat=0, take=None)
            mode = replace(mode, audit=False, mutant=None)
        expected, self._expected = self._expected, None
        played = list(self._play(case, mode, None if mode.trials else expected))
        if not mode.record:  # its takes may have overlapped, or waited for those of other cases
            start = time.perf_counter() - sum(one.seconds for one in played)
        if mode.cell and not any(
            one.cells or one.base.failures or one.failed_trial for one in played
        ):
            lacking = Failure(f"a cell {mode.cell}", "none", "Run --sweep to see the cells.")
            played[0].base.failures.append(lacking)
            played[0].base.end(Ending.CANNOT_RUN)
        if mode.audits:
            from agenarc.cases.run.auditing import audit_takes

            audit_takes(self._pool, case, mode, played)
        prices = prices_for(case.path, case.spec.prices)
        plain = [take_result(one, prices) for one in played]
        labels = Labels.of(case, [one.base for one in played])
        if len(played) > 1:
            takes = [
                TakeResult(id=case_id, title=f"Take {one.number}", seconds=one.seconds, **fields)
                for one, fields in zip(played, plain, strict=True)
            ]
            fields = of_all_takes(takes, case.spec.min_pass)
        else:
            (fields,) = plain
            if mode.take:
                fields["failures"] = [in_take(mode.take, one) for one in fields["failures"]]
        fields |= after_trials(fields, played, mode.repeat, len(played) > 1 or bool(mode.take))
        fields |= after_audit(fields, played) if mode.audits else {}
        fields["notes"] += [_SHARED_SCRIPT] * case.plays_shared_script
        return CaseResult(
            id=case_id,
            title=labels.title or case_id,
            variant=case.variant,
            number=case.number,
            tags=list(dict.fromkeys(case.spec.tags)),
            row=labels.row,
            trials=mode.trials,
            seconds=time.perf_counter() - start,
            **fields,
        )

    def side_by_side(
        self, run: Callable[[T], CaseResult], cases: Sequence[T]
    ) -> Iterator[tuple[T, CaseResult]]:
        """Calls `run`, which replays a case here, on each. It gives the results as they come."""
        if isinstance(self._pool, SharedPool):
            return self._pool.side_by_side(run, cases)
        return ((case, run(case)) for case in cases)

    def close(self) -> None:
        """Ends the workers, with everything that they started."""
        self._pool.close()

    def _play(self, case: Case, mode: CaseMode, expected: _Expected | None) -> Iterator[PlayedTake]:
        takes, self._begun = self._begun, []
        if mode.record:
            attempts = record_takes(self._pool, case, mode)
            yield from (PlayedTake(number, one) for number, one in enumerate(attempts, 1))
            return
        takes = takes or takes_of(case, only=mode.take)

        followers: list[Job | None] = [
            None if mode.trials or is_missing(take, len(takes)) else Job(take, mode)
            for take in takes[1:]
        ]
        followers.append(expected and expected.job)
        self._begun = expected.takes if expected else []

        def play(index: int) -> PlayedTake:
            job, start = Job(take := takes[index], mode), time.perf_counter()
            played = PlayedTake(take.take, replay(self._pool, job, len(takes), followers[index]))
            if not played.base.failures:
                self._try_further(job, played, names_take=len(takes) > 1 or bool(mode.take))
            played.seconds = time.perf_counter() - start
            return played

        yield from self._pool.each(play, range(len(takes)))

    def _try_further(self, job: Job, played: PlayedTake, names_take: bool) -> None:
        """Repeats and sweeps a take that has passed."""
        base, mode = played.base, job.mode
        job = replace(job, mode=replace(mode, audit=False, mutant=None))
        repeats = (self._pool.run(job, seed) for seed in range(1, mode.repeat + 1))
        if failures := _first_difference(base, repeats):
            played.failed_trial, played.trial_failures = "repeat", failures
            return
        if job.sweeps:
            from agenarc.cases.run.sweeping import sweep_take

            sweep_take(self._pool, job, played, names_take)


def run_case(
    case: Case | str | PathLike[str],
    *,
    sweep: bool = False,
    audit: bool = False,
    repeat: int = 0,
    take: int | None = None,
) -> CaseResult:
    """Replays one case: a file, `FILE::ID`, either with `[VARIANT]`, or one that `load_cases` gave.

    It plays all its takes, or only `take`. A case that fails gives a result that is false, and
    raises nothing. For many cases, a `CaseRunner` is quicker.
    """
    if not isinstance(case, Case):
        path, name = split_address(fspath(case))
        cases = [one for one in load_cases(path) if not name or name in one.names]
        if len(cases) != 1:
            rows = {one.row_id for one in cases}
            found = f"has {plural(len(rows), 'row')}" if cases else f"has no row '{name}'"
            found = f"has {plural(len(cases), 'variant')}" if len(rows) == 1 else found
            how = cases[0].address_in("FILE") if cases and cases[0].variant else "FILE::ID"
            raise FileError(path, f"{found}. Name one as {how}, or loop over load_cases(FILE).")
        (case,) = cases
    mode = CaseMode(sweep=sweep, audit=audit, repeat=repeat, take=take)
    mode.require_tape(case)
    with closing(CaseRunner()) as runner:
        return runner.run(case, mode)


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
