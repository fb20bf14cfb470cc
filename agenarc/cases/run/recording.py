"""Records a case's tape, and replays it in another process before it takes the old one's place."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from agenarc import tape
from agenarc._base.secrets import SECRET_PLACEHOLDER
from agenarc._base.text import some_of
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
        if age is None or not -1 <= age.total_seconds() / 86400 <= mode.max_age:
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
            # A provider's failure or a timeout may rightly be gone. A check's verdict may not.
            if attempt.failures and attempt.ending is Ending.FINISHED and not again.failures:
                reason = (
                    f"A check passes that failed while recording: {attempt.failures[0].expected}"
                )
                proof.reject(reason)
                actual = "its replay passes, although the recording failed"
                cause = f"{path} was left as it was. Mend what failed, and record again."
                attempt.failures.append(Failure("a recording that replays", actual, cause))
                return attempt
            if again.varies is not None and (attempt.failures or not again.failures):
                attempt.notes.insert(0, proof.accept(recorded, again.varies))
                return attempt
            first = again.failures[0]
            on_secrets = _advice_on_secrets(path)
            advice = proof.reject(f"Expected {first.expected}.\n{first.actual}") + on_secrets
            actual = f"its replay did not give {first.expected}: {first.actual}"
            failure = replace(first, expected="a recording that replays", actual=actual)
            attempt.failures.insert(0, replace(failure, cause=advice, is_drift=False))
            attempt.end(Ending.LEFT_TAPE)
    except FileError as error:
        attempt.failures.insert(0, Failure("a tape that can be written", str(error)))
        attempt.end(Ending.CANNOT_RUN)
    return attempt


def _advice_on_secrets(path: Path) -> str:
    """Names the secrets that servers and tools handed out, of which a replay has no value."""
    turns = tape.read_unproven(path).exchanges.values()
    said = "".join(t.response.content.decode("latin-1") for t in turns if not t.sent.dialect)
    names = dict.fromkeys(m[0] for m in SECRET_PLACEHOLDER.finditer(said) if not m[1].isupper())
    if not names:
        return ""
    return (
        f" The replay was given {some_of(list(names))} in place of what was handed out. If the "
        "agent must read such a value, and it is no secret, put a pattern for it under "
        "`not_secret:` in agenarc.yaml, and record all again."
    )
