"""Records a case's tape, and replays it in another process before it takes the old one's place."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from agenarc import tape
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.loader import Case
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.errors import FileError
from agenarc.reports import Ending, Failure


def as_needed(case: Case, mode: CaseMode) -> CaseMode:
    """Gives the mode for this case's tape: `--stale` only plays one that needs no refreshing."""
    if not (mode.refreshes and (path := case.tape_path())):
        return mode
    try:
        old = tape.read_tape(path)
    except FileError:
        old = tape.Tape()
    if mode.max_age is not None and old.exchanges:
        age = datetime.now(UTC) - old.recorded_at if old.recorded_at else None
        if age is None or age.total_seconds() > mode.max_age * 86400:
            return replace(mode, record="all", refreshes=False, renews=True)
    has_stale = any(turn.stale and not turn.spare for turn in old.exchanges.values())
    return mode if has_stale or mode.record == "missing" else CaseMode()


def record_case(pool: Pool, job: Job, path: Path) -> Attempt:
    """Gives the attempt that was recorded, with what became of its tape."""
    attempt = Attempt()
    try:
        with tape.Proof(path) as proof:
            attempt = pool.run(job)
            if not (recorded := attempt.set_aside):
                return attempt
            if not job.mode.proves:
                attempt.notes.insert(0, proof.accept(recorded, None))
                return attempt
            # Its mode gives it a worker of its own, so a library's import runs again too.
            again = pool.run(Job(job.case, CaseMode(), is_proof=True))
            if again.varies is not None and (attempt.failures or not again.failures):
                attempt.notes.insert(0, proof.accept(recorded, again.varies))
                return attempt
            first = again.failures[0]
            advice = proof.reject(f"Expected {first.expected}.\n{first.actual}")
            actual = f"its replay did not give {first.expected}: {first.actual}"
            failure = replace(first, expected="a recording that replays", actual=actual)
            attempt.failures.insert(0, replace(failure, cause=advice, is_drift=False))
            attempt.end(Ending.LEFT_TAPE)
    except FileError as error:
        attempt.failures.insert(0, Failure("a tape that can be written", str(error)))
        attempt.end(Ending.CANNOT_RUN)
    return attempt
