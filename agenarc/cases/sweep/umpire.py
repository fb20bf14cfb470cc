"""How a case took a fault after which its agent may rightly leave the tape."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from agenarc.cases.attempt import Attempt
from agenarc.cases.matchers import show
from agenarc.cases.mishaps import Aftermath
from agenarc.cases.sweep.faults import CUTTING_OFF, Fault
from agenarc.cases.sweep.repeats import Verdict, repeats
from agenarc.cases.sweep.survival import flaw_in, new_crash, reported_failure, survival
from agenarc.reports import Ending

Control = Callable[[int, bool, int], Attempt]
"""Takes the steps up to one with no fault, and then perhaps sends another message.

The last argument numbers its playings.
"""

_FORGOTTEN = (400, 401, 403, 404, 410, 422)


class Umpire:
    """Blames the agent only for what does not also happen in a control, where nothing is wrong."""

    def __init__(self, base: Attempt, control: Control, idempotent: Collection[str]) -> None:
        self._base, self._control, self._idempotent = base, control, idempotent

    def verdict(self, fault: Fault, faulty: Attempt) -> Verdict | None:
        """Says how the case took the fault, or gives None if its agent cannot meet it there."""
        after, follows_up = faulty.aftermath, fault.kind in CUTTING_OFF
        if after is None:
            _, reason = survival(self._base, faulty)
            has_died = bool(faulty.error) and not faulty.is_complete
            if not (has_died or faulty.ending is Ending.HUNG):
                return "cannot tell", faulty.failures[0].actual if faulty.failures else reason
            return self._confirmed(reason, self._control(0, follows_up, 1))
        if not faulty.fault_fired:
            return "cannot tell", "The run differed from the first, and never came to the fault."
        unseen = f"No function of yours is named {after.unseen_tool}, so its run was not seen."
        if not after.has_struck and faulty.ending is not Ending.HUNG:
            if after.unseen_tool or fault.kind == "crash":
                elsewhere = "The call came from another process than the agent's own."
                return "cannot tell", unseen if after.unseen_tool else elsewhere
            return None
        outcome, reason = self._cut_off(fault, faulty) if follows_up else self._went_on(faulty)
        twice = list(self._repeats(faulty, follows_up))
        if certain := next((verdict for verdict in twice if verdict[0] == "broken"), None):
            return certain
        if outcome == "broken":
            return self._confirmed(reason, self._control(after.step, follows_up, 1))
        if outcome == "recovered" and after.unseen_tool:
            return "cannot tell", unseen
        return twice[0] if twice else (outcome, reason)

    def _confirmed(self, reason: str, control: Attempt) -> Verdict:
        if flaw := self._flaw_of(control):
            return "cannot tell", f"{reason} But with no fault it fails too: {flaw}"
        return "broken", reason

    def _flaw_of(self, control: Attempt) -> str | None:
        after = control.aftermath
        if after and (flaw := after.refused or after.next_error or self._new_sign(after)):
            return flaw
        if control.health.lost_messages or control.health.is_running:
            return "its session does not take the next message."
        return next((failure.actual or failure.expected for failure in control.failures), None)

    def _new_sign(self, after: Aftermath) -> str | None:
        usual = {sign for signs in self._base.signs for sign in signs}
        return next((sign for sign in after.next_signs if sign not in usual), None)

    def _harm(self, faulty: Attempt) -> str | None:
        """Finds what no fault excuses."""
        assert faulty.aftermath
        if faulty.ending is Ending.HUNG:
            return f"It hung: {faulty.failures[-1].actual}"
        if crash := new_crash(self._base, faulty):
            return f"It crashed: {crash}"
        if refused := faulty.aftermath.refused:
            return f"Providers would refuse its next request: {refused}"
        if faulty.health.is_running:
            return "The session was left running."
        if lost := faulty.health.lost_messages:
            return f"{lost} of the user's messages were lost."
        return None

    def _cut_off(self, fault: Fault, faulty: Attempt) -> Verdict:
        after = faulty.aftermath
        assert after
        if harm := self._harm(faulty):
            return "broken", harm
        if faulty.ending in (Ending.CANNOT_CHECK, Ending.CHECK_CRASHED):
            return "cannot tell", faulty.failures[-1].actual
        if error := after.next_error or faulty.error:
            if fault.kind == "crash" and after.next_status in _FORGOTTEN:
                return "failed cleanly", error
            return "broken", f"The next message failed: {error}"
        if sign := self._new_sign(after):
            return "broken", f"Its reply to the next message has {sign}."
        if after.why_history_unseen:
            return "cannot tell", after.why_history_unseen
        if flaw := self._flaw_in_next_reply(faulty, after):
            return "broken", f"It answered the next message with {flaw}."
        return "recovered", ""

    def _flaw_in_next_reply(self, faulty: Attempt, after: Aftermath) -> str | None:
        reply, said = faulty.replies[-1], faulty.model_texts[-1:]
        if not said or said[0].strip() in reply:
            return None
        control = self._control(after.step, True, 1)
        usual = control.replies[-1] if control.replies else reply
        return None if usual == reply else flaw_in(usual, reply, said)

    def _went_on(self, faulty: Attempt) -> Verdict:
        base, after = self._base, faulty.aftermath
        assert after
        assert base.survey
        if harm := self._harm(faulty) or next(_swaps(base.survey.results, after.results), None):
            return "broken", harm
        if not after.has_stood_in:
            outcome, reason = survival(base, faulty)
            if outcome == "recovered" and after.is_unretried:
                return "cannot tell", "It did not try again, and said nothing of the failure."
            return outcome, reason
        if said := faulty.error or reported_failure(base, faulty):
            return "failed cleanly", said
        if after.failed_tools:
            return "failed cleanly", f"It told the model that {after.failed_tools[0]} failed."
        if after.is_unretried:
            return (
                "left the tape",
                "It went on without that answer, and told of no error.",
            )
        return "left the tape", "It sent what the tape has no answer for."

    def _repeats(self, faulty: Attempt, follows_up: bool) -> Iterator[Verdict]:
        """Gives a verdict on each thing that was done more often than it is with no fault."""
        after = faulty.aftermath
        assert after
        assert self._base.survey
        sent = Counter(effect.name for effect in after.requests.elements())
        if not (after.needs_traces or _has_twice(sent, faulty.health.effects)):
            return
        control = self._control(after.step, follows_up, 1)
        if not (flaw := self._flaw_of(control)) and control.aftermath:
            again = partial(self._control, after.step, follows_up, 2)
            yield from repeats(faulty, control, again, self._base.survey.lines, self._idempotent)
        elif _has_twice(after.requests, after.starts, faulty.health.effects):
            yield "cannot tell", f"It did something twice, and with no fault it fails: {flaw}"


def _has_twice(*counts: Counter[Any]) -> bool:
    return any(times > 1 for counted in counts for times in counted.values())


def _swaps(usual: list[tuple[str, str]], found: list[tuple[str, str]]) -> Iterator[str]:
    """Finds two calls of which each was answered with the other's result."""
    wrong = [pair for pair in found if pair not in usual]
    for call, result in wrong:
        for other, _ in wrong:
            if other != call and (other, result) in usual:
                yield f"It gave the model {show(result)}, the result of {other}, as that of {call}."
