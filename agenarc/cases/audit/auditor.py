"""Runs a take's mutants, and says of each whether the case caught it."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from agenarc.cases.attempt import Attempt
from agenarc.cases.audit.mutants import Mutation, doing_nothing, mutations
from agenarc.cases.audit.remedies import as_yaml, expected_in, remedies_for
from agenarc.cases.audit.traces import are_same, lasting_part
from agenarc.cases.auditions import Audition, Findings, Remedy
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.file.audit_rules import stands_for
from agenarc.cases.file.case import Case
from agenarc.reports import Line, MutantResult, Suggestion

Play = Callable[[Audition], Attempt]

_FAILS_ANYWAY = "fails on any reply that the audit writes, which holds only text and calls"


class Auditor:
    """The audit of one take, whose plain replay was `base`. `command` replays that take.

    What it suggests must hold of the `others` too, which are the case's other passing takes.
    """

    def __init__(
        self,
        case: Case,
        base: Attempt,
        others: Sequence[Findings],
        play: Play,
        command: Sequence[str],
    ) -> None:
        assert base.findings
        self._others = others
        self._case, self._play, self._command = case, play, command
        self._first, self._has_passed = base.findings, not base.failures
        self._again: Findings | None = None
        self._remedies: tuple[Remedy, ...] = ()
        self._fail_anyway: set[str] = set()
        self._holding: dict[int, bool] | None = None
        self.transcript: list[Line] | None = None
        """That of the last mutant."""

    def run(self, tries_doing_nothing: bool, only: str | None) -> list[MutantResult]:
        """Plays every mutant, or the one with this name. Raises CannotCheck if none can be trusted.

        A take that does not pass gets only `do-nothing`, which asks nothing of its recording.
        """
        if self._first.why_unseen:
            raise CannotCheck("the audit", self._first.why_unseen)
        planned = [*doing_nothing(self._first)] * tries_doing_nothing
        planned += mutations(self._first) if self._has_passed else ()
        if not (planned := [one for one in planned if only in (None, one.name)]):
            return []
        if self._has_passed:
            self._rehearse()
        played = [(mutation, self._audition(mutation)) for mutation in planned]
        # Files and the like show a tool's effects only if some change to a call has changed them.
        shows_effects = any(
            self._shows_a_change(found) for mutation, found in played if mutation.changes_only_calls
        )
        is_declared = bool(self._first.traces and self._first.traces.is_declared)
        if only and not (shows_effects or is_declared) and self._may_be_equivalent(*played[0]):
            others = (self._audition(m) for m in mutations(self._first) if m.changes_only_calls)
            transcript = self.transcript
            shows_effects = any(map(self._shows_a_change, others))
            self.transcript = transcript
        return [self._judged(*one, shows_effects or is_declared) for one in played]

    def _rehearse(self) -> None:
        """Plays the lines unchanged. If that failed, so would any mutant, and nothing be learnt.

        They are first written anew, as a changed reply is. That loses what no dialect reads, such
        as log probabilities, and an expectation that fails for that alone has caught nothing.
        """
        lines, waits = self._first.lines, self._first.waits
        anew = [replace(cue, response=None) if cue.reply else cue for cue in lines.cues]
        attempt = self._play(Audition(replace(lines, cues=anew), waits=waits))
        if attempt.failures:
            self._fail_anyway = set(attempt.findings.caught_by if attempt.findings else ())
            attempt = self._play(Audition(lines, waits=waits))
        if attempt.failures or not attempt.findings:
            failure = attempt.failures[0]
            found = f"expected {failure.expected}, and got {failure.actual}"
            advice = "Does it depend on timing, or on state outside its work folder?"
            raise CannotCheck("the audit", f"run again with the same replies, it {found}. {advice}")
        self._again = attempt.findings
        self._remedies = remedies_for(self._case, self._first, [self._again, *self._others])

    def _audition(self, mutation: Mutation) -> Findings:
        lines = replace(mutation.lines, fresh=self._again.fresh if self._again else frozenset())
        has_extra_call = mutation.kind == "repeat"
        attempt = self._play(Audition(lines, self._remedies, self._first.waits, has_extra_call))
        self.transcript = attempt.transcript
        if found := attempt.findings:
            if any(cue.response is None for cue in lines.cues):
                for name in [name for name in found.caught_by if name in self._fail_anyway]:
                    found.caught_by.remove(name)
                    found.discounted.append(f"{name} {_FAILS_ANYWAY}")
            if attempt.error and not (found.caught_by or found.discounted):
                found.discounted.append(f"the run ended early: {attempt.error}")
            return found
        return Findings(discounted=[f"the run ended early: {attempt.failures[0].actual}"])

    def _shows_a_change(self, found: Findings) -> bool:
        first, again = self._first.traces, self._again and self._again.traces
        if not (first and again and found.traces):
            return False
        return not are_same(first.text, again.text, found.traces.text)

    def _may_be_equivalent(self, mutation: Mutation, found: Findings) -> bool:
        """Whether the run was whole, and nothing that can be seen of it has changed."""
        first, again = self._first, self._again
        is_heard = mutation.changes_only_calls or first.reply_keys.get(mutation.step) == "reply"
        if found.caught_by or found.discounted or found.unasked or mutation.is_open_ended:
            return False
        if not (is_heard and again and first.traces and again.traces and found.traces):
            return False
        runs, traces = (first, again, found), (first.traces, again.traces, found.traces)
        shown = lasting_part if mutation.changes_only_calls else str
        compared = [
            [one.text for one in traces],
            [one.held for one in traces],
            *([shown(run.replies.get(step, "")) for run in runs] for step in first.replies),
        ]
        return all(are_same(old, same, new, mutation.new_value) for old, same, new in compared)

    def _judged(self, mutation: Mutation, found: Findings, can_be_seen: bool) -> MutantResult:
        command = shlex.join([*self._command, "--mutant", mutation.name])
        about = mutation.kind, mutation.site
        what = mutation.what
        if found.caught_by:
            return MutantResult(
                *about, "caught", what, command, tuple(found.caught_by), tuple(found.unasked)
            )
        if can_be_seen and self._may_be_equivalent(mutation, found):
            return MutantResult(*about, "equivalent", what, command)
        allowed = self._case.spec.audit.allow if self._case.spec.audit else []
        return MutantResult(
            *about,
            "survived",
            what,
            command,
            unasked=tuple(found.unasked),
            discounted=tuple(found.discounted),
            suggestion=self._suggestion(mutation, found),
            allowed=any(stands_for(name, *about) for name in allowed),
        )

    def _suggestion(self, mutation: Mutation, found: Findings) -> Suggestion | None:
        """Finds an expectation that was seen to fail under this mutant, and to hold without it."""
        failing = [place for place, holds in found.remedy_holds.items() if not holds]
        if failing and self._holding is None:
            checked = self._play(Audition(self._first.lines, self._remedies, self._first.waits))
            self._holding = checked.findings.remedy_holds if checked.findings else {}
        fitting = [
            self._remedies[p] for p in sorted(failing) if self._holding and self._holding.get(p)
        ]
        if not fitting:
            return None
        remedy = min(fitting, key=lambda one: (one.key == "tools") != mutation.changes_only_calls)
        replaces = remedy.key in expected_in(self._case, remedy.step)
        return Suggestion(remedy.step, as_yaml(remedy), replaces, bool(self._case.row))
