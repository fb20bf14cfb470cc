"""Replaying a passing case once for each fault, and saying how it took each."""

from collections.abc import Iterator

from agenarc.lab.cases.jobs import Attempt, Fault
from agenarc.lab.cases.matchers import show
from agenarc.lab.cases.playing import MODEL_FAULTS
from agenarc.lab.results import Survival

CRASHES = ("crash-before", "crash-after")


def planned_faults(base: Attempt) -> Iterator[tuple[str, Fault]]:
    """Each with its site, such as `call-2` or `checkpoint-1`."""
    for number, site in enumerate(base.sites, 1):
        for kind in MODEL_FAULTS:
            if kind != "bad-args" or site.calls_tools:
                yield f"call-{number}", Fault(kind, site.at)
    for number in range(1, base.checkpoints + 1):
        yield from ((f"checkpoint-{number}", Fault(kind, (number, 1))) for kind in CRASHES)


def survival(base: Attempt, faulty: Attempt) -> tuple[Survival, str]:
    """The verdict and its reason."""
    first = faulty.failures[0] if faulty.failures else None
    reason = first.actual if first else ""
    if faulty.hung:
        return "broken", f"It hung: {reason}"
    if damage := _damage(base, faulty):
        return "broken", damage
    if faulty.left_tape:
        return "left the tape", reason
    if faulty.error and not (faulty.cannot_run or faulty.crashed_check):
        return "failed cleanly", faulty.error
    if not faulty.fault_fired:
        return "broken", f"The fault never fired, so this run differs from the first. {reason}"
    if faulty.unused_turns:
        return (
            "left the tape",
            f"It answered {show(faulty.replies[-1])} without its remaining turns.",
        )
    if first:
        return "broken", f"It reported success, but expected {first.expected}, and got {reason}."
    if faulty.health.messages < base.health.messages:
        return "broken", f"It kept {faulty.health.messages} of {base.health.messages} messages."
    return "recovered", ""


def _damage(base: Attempt, faulty: Attempt) -> str | None:
    health = faulty.health
    if health.is_running:
        return "The session was left running."
    if health.lost_messages:
        return f"{health.lost_messages} of the user's messages were lost."
    for effect, times in health.effects.items():
        if times > max(base.health.effects[effect], 1):
            return f"An effect happened {times} times: {effect}."
    succeeded = faulty.replies[:-1] if faulty.error else faulty.replies
    for number, (whole, reply) in enumerate(zip(base.replies, succeeded, strict=False), 1):
        if whole.strip() and reply.strip() in ("", "null"):
            return f"Step {number} reported success with an empty reply."
        cut = faulty.cut_text.strip()
        if reply != whole and (whole.startswith(reply) or (cut and reply.rstrip().endswith(cut))):
            return f"Step {number} reported success with the truncated reply {show(reply)}."
    return None
