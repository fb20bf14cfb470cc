"""What is said of an attempt once its tape is closed: last doubts, and its counts."""

from collections.abc import Sequence

from agenarc import tape
from agenarc.cases.attempt import Attempt
from agenarc.cases.blind_spots import is_unread_model_call
from agenarc.cases.checks import MatcherCheck
from agenarc.cases.file.schema import CaseFile
from agenarc.cases.run.jobs import Job
from agenarc.cases.spending import spending_on
from agenarc.cases.trajectory import agents_calls, is_agents_model_call, tokens_of
from agenarc.reports import Ending, Failure
from agenarc.tape import Call, Player

_NO_CALLS = ({"max": 0}, {"equals": 0})


def doubt_unguarded_children(attempt: Attempt, spec: CaseFile, player: Player, gap: str) -> None:
    """Fails a case whose child may have made, unseen, all of its model calls."""
    expectations = [spec.expect, *(step.expect for step in spec.steps)]
    budgets = [(expect or {}).get("calls") for expect in expectations]
    expects_none = any(isinstance(b, MatcherCheck) and b.root in _NO_CALLS for b in budgets)
    has_called = any(call.request.dialect for call in agents_calls(player.calls))
    if not (has_called or expects_none or attempt.failures):
        advice = f"{gap} If the case calls no model, expect `calls: 0`."
        actual = "it started a process, and no model call reached the tape"
        attempt.failures.append(Failure("a run that stays on its tape", actual, advice))
        attempt.end(Ending.LEFT_TAPE)


def doubt_late_calls(attempt: Attempt, late: Sequence[Call]) -> None:
    """Fails a case in which a turn that may repeat was played again after the last check."""
    if any(map(is_agents_model_call, late)) and not attempt.failures:
        actual = "cannot check at the end: a model call came after the last step had ended"
        advice = "Have the step wait for it, or give it a turn of its own."
        attempt.failures.append(Failure("evidence to check", actual, advice))
        attempt.end(Ending.CANNOT_CHECK)


def sum_up(attempt: Attempt, job: Job, player: Player) -> None:
    """Enters the counts, and takes the secrets out of the attempt."""
    own = list(filter(is_agents_model_call, player.calls))
    paid = [c for c in player.calls if c.outcome == "recorded" and c.request.dialect]
    unread = filter(is_unread_model_call, agents_calls(player.calls))
    counted = [*(paid if player.is_recording else own), *unread]
    attempt.calls, attempt.tokens = len(counted), tokens_of(counted)
    attempt.spending = spending_on(player, player.calls)
    if job.sweeps:
        attempt.answered = sum(bool(c.turn and c.reply and c.response.is_success) for c in own)
        attempt.model_texts = [c.reply.text for c in own if c.reply and c.reply.text.strip()]
        attempt.asked_again = tape.Relief.asked_again(own)
    if job.mode.repeat and not job.fault:
        replies = {f"step {n}, reply": reply for n, reply in enumerate(attempt.replies, 1)}
        attempt.fingerprint = player.fingerprint(replies)
    attempt.is_complete = True
    attempt.clean(player.without_secrets)
