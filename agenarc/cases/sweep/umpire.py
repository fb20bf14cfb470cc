"""How a case took a fault after which its agent may rightly leave the tape."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from agenarc.cases.attempt import Attempt
from agenarc.cases.matchers import show
from agenarc.cases.mishaps import Aftermath
from agenarc.cases.sweep.faults import CUTTING_OFF, Fault
from agenarc.cases.sweep.surplus import data_of, surplus
from agenarc.cases.sweep.survival import new_crash, reported_failure, survival
from agenarc.reports import Ending, Survival

Verdict = tuple[Survival, str]
Control = Callable[[int, bool], Attempt]
"""Takes the steps up to one with no fault, and then perhaps sends another message."""

_FORGOTTEN = (401, 403, 404, 410)
_VOUCH = " If that does no harm, list {} under the case's `idempotent`."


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
            return self._confirmed(reason, self._control(0, follows_up))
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
            return self._confirmed(reason, self._control(after.step, follows_up))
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
        return "recovered", ""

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
        counts = (after.requests, after.runs, faulty.health.effects)
        if all(times < 2 for counted in counts for times in counted.values()):
            return
        control = self._control(after.step, follows_up)
        if (flaw := self._flaw_of(control)) or not control.aftermath:
            yield "cannot tell", f"It did something twice, and with no fault it fails: {flaw}"
            return
        for name, times in faulty.health.effects.items():
            is_vouched_for = name.partition("(")[0] in self._idempotent
            if times > max(control.health.effects[name], 1) and not is_vouched_for:
                yield "broken", f"An effect happened {times} times: {name}."
        for effect, times in after.requests.items():
            # Its arguments may be new on each run, so that the control has others.
            usual = control.aftermath.requests
            alike = (usual[other] for other in usual if other.name == effect.name)
            most = usual[effect] or max(alike, default=0)
            if times > max(most, 1) and effect.name not in self._idempotent:
                said = f"{times} times: {effect.described}.{_VOUCH.format(effect.name)}"
                if effect.seems_to_read:
                    yield "cannot tell", f"What may only read was sent {said}"
                else:
                    yield "broken", f"An effect happened {said}"
        for name in sorted({name for name, _ in after.runs} - set(self._idempotent)):
            times, usual_times = (_most_runs(one, name) for one in (after, control.aftermath))
            if times > max(usual_times, 1):
                yield from self._of_repeated_tool(name, times, after, control.aftermath)

    def _of_repeated_tool(
        self, name: str, times: int, after: Aftermath, control: Aftermath
    ) -> Iterator[Verdict]:
        before, once, found = map(data_of, (control.traces_before, control.traces, after.traces))
        unseen = f"{name} ran {times} times, and the case shows nothing of what it changes."
        if before is None or once is None or found is None:
            yield "cannot tell", unseen + _VOUCH.format(name)
            return
        values = list(self._values_given_to(name))
        for where, entry in surplus(before, once, found):
            if not (entry and values) or any(value in entry for value in values):
                yield "broken", f"An effect happened {times} times: {name}. Now {where}."
            else:
                yield "cannot tell", f"{name} ran {times} times, and {where}."
        assert control.traces
        if not (control.traces.is_declared or before != once):
            yield "cannot tell", unseen + _VOUCH.format(name)

    def _values_given_to(self, name: str) -> Iterator[str]:
        assert self._base.survey
        replies = (cue.reply for cue in self._base.survey.lines.cues if cue.reply)
        waiting: list[Any] = [c.args for one in replies for c in one.calls if c.name == name]
        for value in waiting:
            if isinstance(value, dict | list):
                waiting += value.values() if isinstance(value, dict) else value
            elif value is not None and not isinstance(value, bool):
                yield str(value)


def _most_runs(after: Aftermath, name: str) -> int:
    return max((times for (tool, _), times in after.runs.items() if tool == name), default=0)


def _swaps(usual: list[tuple[str, str]], found: list[tuple[str, str]]) -> Iterator[str]:
    """Finds two calls of which each was answered with the other's result."""
    wrong = [pair for pair in found if pair not in usual]
    for call, result in wrong:
        for other, _ in wrong:
            if other != call and (other, result) in usual:
                yield f"It gave the model {show(result)}, the result of {other}, as that of {call}."
