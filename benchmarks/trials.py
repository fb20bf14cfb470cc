"""What a sweep's cell and an audit's mutant cost, beside a plain replay of their case.

    python benchmarks/trials.py

Each case is replayed, swept and audited on one warm worker. Every attempt is timed by itself, and
a plain replay follows each, so that a busy moment slows both. Controls and rehearsals, which
several cells or mutants share, are spread over them in the row `all`.
"""

import statistics
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from tabulate import tabulate
from timing import compile_package, verdict

from agenarc.cases import load_cases
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.case import Case
from agenarc.cases.run.auditing import audit_takes
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.sweeping import sweep_take
from agenarc.cases.run.verdicts import PlayedTake

SUITES = Path(__file__).resolve().parents[1] / "examples/suites"
CASES = ("mended/refund", "mended/job", "flow/prices")
LIMIT = 1.5
ROUNDS = 2


class TimingPool(Pool):
    """Times each attempt that is part of a trial, and a plain replay after it."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def run(self, job: Job, hash_seed: int = 0) -> Attempt:
        if not (job.fault or job.audition):
            return super().run(job, hash_seed)
        attempt = self._timed(job.fault.kind if job.fault else "mutant", job)
        self._timed("plain", Job(job.case, CaseMode()))
        return attempt

    def _timed(self, kind: str, job: Job) -> Attempt:
        start = time.perf_counter()
        attempt = super().run(job)
        self.seconds[kind].append(time.perf_counter() - start)
        return attempt


def rows_for(name: str, case: Case, pool: TimingPool) -> list[list[str]]:
    rows = []
    for trial, mode in (("sweep", CaseMode(sweep=True)), ("audit", CaseMode(audit=True))):
        for _ in range(2):  # the first teaches the worker which libraries to import
            played = PlayedTake(1, pool.run(job := Job(case, mode)))
        assert not played.base.failures, played.base.failures
        pool.seconds.clear()
        count = 0
        for _ in range(ROUNDS):
            tried = PlayedTake(1, played.base)
            if mode.sweep:
                sweep_take(pool, job, tried, names_take=False)
            else:
                audit_takes(pool, case, mode, [tried])
            count += len(tried.cells or tried.mutants)
        plain = pool.seconds.pop("plain")
        usual = statistics.median(plain)
        typical = {kind: statistics.median(times) for kind, times in pool.seconds.items()}
        total = sum(typical[kind] * len(times) for kind, times in pool.seconds.items())
        typical.pop("control", None)
        for kind, seconds in {**typical, "all": total / count}.items():
            times = f"{seconds * 1000:.0f}", f"{usual * 1000:.0f}", f"{seconds / usual:.2f}"
            rows.append([name, trial, kind, *times, verdict(seconds <= LIMIT * usual)])
    return rows


def main() -> None:
    compile_package()
    rows = []
    with closing(TimingPool()) as pool:
        for name in CASES:
            (case,) = load_cases(SUITES / f"{name}.case.yaml")
            rows += rows_for(name, case, pool)
    print(tabulate(rows, ["Case", "Trial", "Kind", "ms", "Plain ms", "Ratio", f"<= {LIMIT}"]))


if __name__ == "__main__":
    main()
