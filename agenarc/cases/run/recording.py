"""Records a case's takes, and replays each in another process before it is put in its place."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agenarc import tape
from agenarc._base.secrets import SECRET_PLACEHOLDER
from agenarc._base.text import plural, some_of
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.case import Case
from agenarc.cases.file.loader import takes_of
from agenarc.cases.file.takes import count_takes
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.replaying import replay
from agenarc.errors import FileError
from agenarc.reports import Ending, Failure, StaleGate

_LEFT_ALONE = "--takes leaves the takes there alone. To record what they lack, add --missing."
_HAS_ENOUGH = "A case that has {} gets no more. To record them all again, leave out --takes."


def record_takes(pool: Pool, case: Case, mode: CaseMode) -> Iterator[Attempt]:
    """Records the takes that the mode asks for and plays the others, each whatever came before."""
    if (own := case.tape_path(recording=True)) is None:
        yield pool.run(Job(case, mode))
        return
    is_borrowed = (played := case.tape_path()) is not None and played != own and played.exists()
    has = case.take_count(recording=mode.record != "stale")
    least = max(mode.takes or 0, case.spec.takes or 0)
    count = least if is_borrowed and mode.takes else max(has, least)
    takes = takes_of(case, up_to=count)
    if is_borrowed and (count > 1 or mode.takes):
        # A take of its own hides all that it borrows, so it gets all of them or none.
        if mode.record != "all" and not mode.takes:
            attempts = [_kept(pool, take, count) for take in takes]
            if mode.record == "stale" or not any(map(_lacks_turns, attempts)):
                yield from attempts
                return
        mode = replace(mode, record="all", refreshes=False, takes=None)
    modes = [_as_needed(take, mode) for take in takes]
    for take, own_mode in zip(takes, modes, strict=True):
        if own_mode.record and (path := take.tape_path(recording=True)):
            attempt = record_case(pool, Job(take, own_mode), path)
            count_takes(own, case.spec.takes)
            yield attempt
            continue
        attempt = _kept(pool, take, count)
        if mode.takes and mode.record == "all" and attempt.ending is Ending.LEFT_TAPE:
            attempt.failures[0] = replace(attempt.failures[0], cause=_LEFT_ALONE)
        if mode.takes and mode.record == "all" and not any(one.record for one in modes):
            attempt.notes.append(_HAS_ENOUGH.format(plural(mode.takes, "take")))
        yield attempt


def _kept(pool: Pool, take: Case, among: int) -> Attempt:
    """Plays a take that is not recorded. A recording counts only the calls that it pays for."""
    return replace(replay(pool, Job(take, CaseMode()), among), calls=0, tokens=0)


def _lacks_turns(attempt: Attempt) -> bool:
    return attempt.ending in (Ending.LEFT_TAPE, Ending.CANNOT_RUN)


def _as_needed(take: Case, mode: CaseMode) -> CaseMode:
    """Gives the mode for one take. `--takes` and `--stale` only play one that needs nothing."""
    path = take.tape_path()
    assert path
    if mode.takes and not path.exists():
        return replace(
            mode, record="missing" if mode.record == "missing" else "all", refreshes=False
        )
    if not mode.refreshes:
        return CaseMode() if mode.takes and mode.record == "all" else mode
    try:
        old = tape.read_tape(path)
    except FileError:
        old = tape.Tape()
    recorded_at = old.recorded_at.timestamp() if old.recorded_at else None
    if old.exchanges and StaleGate(max_days=mode.max_age).why_too_old(recorded_at):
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
            if actual := _other_verdict(attempt, again):
                proof.reject(actual)
                cause = f"{path} was left as it was. Mend what failed, and record again."
                attempt.failures.append(Failure("a recording that replays", actual, cause))
                attempt.end(Ending.LEFT_TAPE)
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


def _other_verdict(recorded: Attempt, again: Attempt) -> str | None:
    """Names an expectation that failed in only one of two runs, if the recording missed any."""
    # A provider's failure or a timeout may rightly be gone. A check's verdict may not.
    if recorded.ending is not Ending.FINISHED or not recorded.failures:
        return None
    if again.failures and again.varies is None:
        return None  # it has left the tape, which is told apart
    before, after = (Counter(map(_expectation, run.failures)) for run in (recorded, again))
    for failure in recorded.failures:
        if _expectation(failure) in before - after:
            return f"its replay passes a check that failed while recording: {failure.expected}"
    for failure in again.failures:
        if _expectation(failure) in after - before:
            return f"its replay alone did not give {failure.expected}: {failure.actual}"
    return None


def _expectation(failure: Failure) -> str:
    """Names what failed by its place in the case, since its text may hold a run's own ids."""
    return failure.expectation or failure.expected.partition(": ")[0]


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
