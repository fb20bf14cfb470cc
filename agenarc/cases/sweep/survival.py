"""How a case took a fault, as long as its expectations still apply."""

from typing import Any

from agenarc._base.documents import Place
from agenarc._base.trees import leaves
from agenarc._base.values import json_or_none
from agenarc.cases.attempt import Attempt
from agenarc.cases.crashes import slip_in
from agenarc.cases.matchers import show
from agenarc.cases.sweep.saboteur import first_half
from agenarc.reports import Ending, Survival

_SHORTEST_TELLING_HALF = 12
_MARK_THE_NODE = ' Set its "idempotent" to false, or to true if that does no harm.'


def survival(base: Attempt, faulty: Attempt) -> tuple[Survival, str]:
    """Says how the case took the fault, and why."""
    first = faulty.failures[0] if faulty.failures else None
    reason = first.actual if first else ""
    if faulty.ending is Ending.HUNG:
        return "broken", f"It hung: {reason}"
    if crash := new_crash(base, faulty):
        return "broken", f"It crashed: {crash}"
    if damage := _damage(base, faulty) or _false_claim(base, faulty) or _skipped(base, faulty):
        return "broken", damage
    if faulty.ending is Ending.LEFT_TAPE:
        return "left the tape", reason
    if faulty.ending is Ending.TARGET_FAILED:
        return "failed cleanly", faulty.error or (first and first.cause) or reason
    if faulty.ending is Ending.CANNOT_CHECK and faulty.error:
        return "broken", faulty.error
    if not faulty.fault_fired:
        return "broken", f"The fault never fired, so this run differs from the first. {reason}"
    if faulty.failures and (signal := reported_failure(base, faulty)):
        return "failed cleanly", signal
    if faulty.ending is Ending.UNUSED_TURNS or (first and faulty.answered < base.answered):
        answer = show(faulty.replies[-1])
        return "left the tape", f"It answered {answer} without its remaining turns."
    if first:
        return "broken", f"It reported success, but expected {first.expected}, and got {reason}."
    if faulty.health.messages < base.health.messages:
        return "broken", f"It kept {faulty.health.messages} of {base.health.messages} messages."
    return "recovered", ""


def new_crash(base: Attempt, faulty: Attempt) -> str | None:
    """Finds a death or a programming error that the run without a fault did not have."""
    if not faulty.is_complete:
        return faulty.error and f"{faulty.error}. {faulty.failures[0].cause}".strip()
    usual = {*base.crashes, *map(slip_in, base.replies)}
    said = "\n".join(base.model_texts)
    in_replies = (slip for slip in map(slip_in, faulty.replies) if slip and slip not in said)
    return next((crash for crash in (*faulty.crashes, *in_replies) if crash not in usual), None)


def _false_claim(base: Attempt, faulty: Attempt) -> str | None:
    """Finds a reply that stands for success, although what it stands for did not happen."""
    if not (faulty.missing_effect and faulty.fault_fired) or reported_failure(base, faulty):
        return None
    failure, step, reply_fits = faulty.missing_effect
    reply = faulty.replies[step]
    if not (reply_fits or (reply and reply == base.replies[step])):
        return None
    return f"It answered {show(reply)}, but expected {failure.expected}, and got {failure.actual}."


def _skipped(base: Attempt, faulty: Attempt) -> str | None:
    """Finds a false claim in a case that failed before it came to check the claim's effect."""
    if not (faulty.failures and faulty.fault_fired):
        return None
    for step, (reply_fits, tools) in faulty.deeds.items():
        left_out = base.deeds[step].tools - tools if step in base.deeds else set()
        if reply_fits and left_out and set(faulty.signs[step]) <= set(base.signs[step]):
            return f"It answered {show(faulty.replies[step])}, but did not use {min(left_out)}."
    return None


def _damage(base: Attempt, faulty: Attempt) -> str | None:
    health = faulty.health
    if health.is_running:
        return "The session was left running."
    if health.lost_messages:
        return f"{health.lost_messages} of the user's messages were lost."
    for effect, times in health.effects.items():
        if times > max(base.health.effects[effect], 1):
            is_node = effect.startswith("node ")
            return f"An effect happened {times} times: {effect}." + _MARK_THE_NODE * is_node
    succeeded = faulty.replies[:-1] if faulty.error else faulty.replies
    for number, (whole, reply) in enumerate(zip(base.replies, succeeded, strict=False), 1):
        if reply != whole and (flaw := flaw_in(whole, reply, base.model_texts)):
            is_told = reported_failure(base, faulty)
            return None if is_told else f"Step {number} reported success with {flaw}."
    return None


def flaw_in(whole: str, reply: str, model_texts: list[str]) -> str | None:
    """Finds an empty or truncated text, also where the reply wraps it or holds it in a field."""
    empty, truncated = "an empty reply", f"the truncated reply {show(reply)}"
    if whole.strip() and reply.strip() in ("", "null", "{}", "[]"):
        return empty
    if whole.startswith(reply):
        return truncated
    before = {place: value for place, value in _leaves(whole).items() if isinstance(value, str)}
    after = _leaves(reply)
    texts = [value for value in after.values() if isinstance(value, str)]
    for text in model_texts:
        places = [place for place, value in before.items() if text.strip() in value]
        if not places or any(text.strip() in value for value in texts):
            continue
        half = first_half(text).strip()
        for place in places:
            found = " ".join(str(after.get(place) or "").split())
            if found in ("", " ".join(before[place].replace(text.strip(), "").split())):
                return empty
            if found == " ".join(before[place].replace(text.strip(), half).split()):
                return truncated
        if len(half) >= _SHORTEST_TELLING_HALF and any(half in value for value in texts):
            return truncated
    return None


def reported_failure(base: Attempt, faulty: Attempt) -> str | None:
    """Finds a sign of failure in a reply, which the first run's reply did not have."""
    pairs = zip(base.signs, faulty.signs, strict=False)
    new = (sign for before, after in pairs for sign in after if sign not in before)
    return next((f"Its reply has {sign}." for sign in new), None)


def _leaves(reply: str) -> dict[Place, Any]:
    data = json_or_none(reply)
    return dict(leaves(data if isinstance(data, dict | list) else reply))
