"""Opens the tape of one attempt, and enters in the attempt how it closed."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from agenarc import tape
from agenarc._base.documents import write_atomically
from agenarc._base.secrets import Secrets
from agenarc.cases.attempt import Attempt
from agenarc.cases.placeholders import Values
from agenarc.cases.run.jobs import Job
from agenarc.cases.sweep.saboteur import Saboteur
from agenarc.config import get_config
from agenarc.errors import FileError, RunFailed
from agenarc.reports import Drift, Ending, Failure, PlayedTape
from agenarc.tape import Player, Tape, Upstream

_NO_CALLS = "version: 2\nnote: No call was made in this take.\nturns: []\n"
_HOW_TO_RECORD = "The case has no tape yet. Write one, or run `agenarc lab record` on the case."


def open_tape(job: Job, values: Values, secrets: Secrets, saboteur: Saboteur) -> Player:
    """Opens the tape that the job is to play, prove or record."""
    spec, mode = job.case.spec, job.mode
    path = job.case.tape_path(bool(mode.record) or job.is_proof)
    filled = partial(job.case.filled_turn, values=dict(values))
    if path and job.is_proof:
        new = tape.read_unproven(path)
        turns = [turn if isinstance(turn, tape.Exchange) else filled(turn) for turn in new.turns]
        return Player(replace(new, turns=turns), path, secrets=secrets, proves=True)
    if path and mode.record:
        upstream = Upstream() if spec.target.calls_tape_server else None
        if job.provider:
            upstream = Upstream.of(get_config().provider(job.provider))
        options = tape.RecordingOptions(
            stale=mode.refreshes,
            keep_failures=mode.keep_failures,
            backs_off=True,
            renews=mode.renews,
            sets_aside=True,
            starts_from=job.case.tape_path(),
            fill=filled,
        )
        return tape.open_player(
            path, mode.record, upstream=upstream, secrets=secrets, options=options
        )
    path = path or job.case.path
    if written := job.case.filled_tape(values):
        played = tape.expand(written, path)
    elif spec.tape is None and not path.exists():
        played = Tape()
    else:
        played = _cached_tape(path, path.stat().st_mtime_ns if path.exists() else 0)
    if job.audition:
        return tape.Understudy(played, path, job.audition.lines, values, secrets)
    if job.fault and job.fault.lines:
        return tape.Relief(played, path, job.fault.lines, values, secrets, saboteur)
    intervene = saboteur.intervene if job.fault else None
    return Player(played, path, secrets=secrets, intervene=intervene)


@lru_cache(maxsize=16)
def _cached_tape(path: Path, changed_at: int) -> Tape:
    return tape.read_tape(path)


def close_tape(player: Player, job: Job, attempt: Attempt) -> None:
    """Closes the tape. A recording is kept if an expectation failed: that is the real score."""
    cut_short = len(attempt.replies) < len(job.case.spec.steps) or bool(attempt.error)
    if player.is_recording and not player.calls and _holds_no_turn(player.path):
        if _has_takes(job) and not (cut_short or player.path.exists()):
            write_atomically(player.path, _NO_CALLS)
        return
    ledger, has_failed = player.ledger, bool(attempt.failures)
    try:
        player.close(failed=cut_short)
        attempt.varies = player.varies if job.is_proof and not cut_short else None
    except tape.RecordingFailed as error:
        attempt.failures.insert(0, Failure("a recording that can be kept", str(error)))
        attempt.end(Ending.LEFT_TAPE)
    except RunFailed as error:
        # First, because whatever else failed is likely its result. Unused turns are not.
        if ledger.faults or not has_failed or job.is_proof:
            has_missed = any(call.outcome == "miss" for call in ledger.faults)
            lacks_tape = has_missed and not (player.tape.turns or player.is_recording)
            advice = _HOW_TO_RECORD if lacks_tape else ""
            failure = Failure("a run that stays on its tape", str(error), advice)
            diffs = tuple(dict.fromkeys(diff for call in ledger.faults for diff in call.diffs))
            is_drift = bool(diffs) and len(ledger.drifts) == len(ledger.faults)
            is_drift &= ledger.is_acceptable and not ledger.unused
            attempt.failures.insert(0, replace(failure, diffs=diffs, is_drift=is_drift))
    if not player.is_recording:
        _note_tape(player, ledger, attempt)
    if ledger.faults:
        attempt.end(Ending.LEFT_TAPE)
    elif ledger.unused and not has_failed:
        attempt.end(Ending.UNUSED_TURNS)
    if isinstance(player, tape.Recorder):
        attempt.set_aside = player.set_aside
        attempt.notes += [player.outcome] * (not player.set_aside) + player.remarks
    else:
        attempt.notes += ledger.notes
        if has_failed and (advice := player.clock_advice) and advice not in attempt.notes:
            attempt.notes.append(advice)


def _holds_no_turn(path: Path) -> bool:
    with suppress(FileError):
        return not (path.exists() and tape.read_tape(path).turns)
    return False


def _has_takes(job: Job) -> bool:
    """Whether a run will ask for its tape, even if it calls no model."""
    case = job.case
    return bool(case.spec.takes) or max(case.take, case.take_count(), job.mode.takes or 1) > 1


def _note_tape(player: Player, ledger: tape.Ledger, attempt: Attempt) -> None:
    """Notes what the reports, and `tape accept --from`, need to know of the played tape."""
    played, at = player.tape, player.tape.recorded_at
    attempt.tape = PlayedTape(
        ledger.tape,
        is_recorded=bool(played.digest and played.exchanges),
        recorded_at=at.timestamp() if at else None,
        accepted=tuple(ledger.marks.values()),
        accept_flags=tuple(ledger.accept_flags),
    )
    if run := player.last_run:
        attempt.drift = Drift(ledger.tape, run.as_data())
