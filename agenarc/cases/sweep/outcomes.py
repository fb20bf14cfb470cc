"""Replaying a passing case once for each fault, and saying how it took each."""

import re
from collections.abc import Iterator
from typing import Any

from agenarc._base.values import json_or_none
from agenarc.cases.checks.matchers import show
from agenarc.cases.run.jobs import Attempt, Fault
from agenarc.cases.sweep.faults import MODEL_FAULTS, first_half
from agenarc.reports import Survival

CRASHES = ("crash-before", "crash-after")
_SHORTEST_TELLING_HALF = 12
_MARK_THE_NODE = ' Set its "idempotent" to false, or to true if that does no harm.'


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
    if faulty.failures and (signal := _error_signal(base, faulty)):
        return "failed cleanly", signal
    if faulty.unused_turns or (first and len(faulty.sites) < len(base.sites)):
        answer = show(faulty.replies[-1])
        return "left the tape", f"It answered {answer} without its remaining turns."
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
            is_node = effect.startswith("node ")
            return f"An effect happened {times} times: {effect}." + _MARK_THE_NODE * is_node
    succeeded = faulty.replies[:-1] if faulty.error else faulty.replies
    for number, (whole, reply) in enumerate(zip(base.replies, succeeded, strict=False), 1):
        if reply != whole and (flaw := _flaw(whole, reply, base.said)):
            return (
                None
                if _error_signal(base, faulty)
                else f"Step {number} reported success with {flaw}."
            )
    return None


def _flaw(whole: str, reply: str, said: list[str]) -> str | None:
    """Also where the model's text is wrapped in other text, or is one field of the reply."""
    empty, truncated = "an empty reply", f"the truncated reply {show(reply)}"
    if whole.strip() and reply.strip() in ("", "null", "{}", "[]"):
        return empty
    if whole.startswith(reply):
        return truncated
    before, after = _leaves(whole), _leaves(reply)
    texts = [value for value in after.values() if isinstance(value, str)]
    for text in said:
        places = [
            p for p, value in before.items() if isinstance(value, str) and text.strip() in value
        ]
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


def _error_signal(base: Attempt, faulty: Attempt) -> str | None:
    """A field by which a reply that is data says that it is no success."""
    for whole, reply in zip(base.replies, faulty.replies, strict=False):
        before = _leaves(whole)
        for place, value in _leaves(reply).items():
            if len(place) not in (1, 2) or value == before.get(place):
                continue
            key = str(place[0] if place[0] == "error" else place[-1]).lower()
            if (
                (key in ("error", "errors", "exception") and value)
                or (key in ("ok", "success") and value is False)
                or (key == "status" and re.search("error|fail|^[45]\\d\\d$", str(value).lower()))
            ):
                return f"Its reply has {key}: {show(value)}."
    return None


def _leaves(reply: str) -> dict[tuple[Any, ...], Any]:
    data = json_or_none(reply)
    leaves: dict[tuple[Any, ...], Any] = {}
    waiting: list[tuple[tuple[Any, ...], Any]] = [
        ((), data if isinstance(data, dict | list) else reply)
    ]
    for place, value in waiting:
        if isinstance(value, dict | list):
            entries = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [((*place, key), item) for key, item in entries]
        else:
            leaves[place] = value
    return leaves
