"""Runs a take's mutants, and says of each whether the case caught it."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from agenarc.cases.attempt import Attempt
from agenarc.cases.audit.mutants import Mutation, doing_nothing, mutations
from agenarc.cases.audit.remedies import as_yaml, remedies_for
from agenarc.cases.audit.traces import are_same
from agenarc.cases.auditions import Audition, Findings, Remedy
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.file.audit_rules import stands_for
from agenarc.cases.file.case import Case
from agenarc.reports import Line, MutantResult, Suggestion

Play = Callable[[Audition], Attempt]


class Auditor:
    """The audit of one take, whose plain replay was `base`. `command` replays that take."""

    def __init__(self, case: Case, base: Attempt, play: Play, command: Sequence[str]) -> None:
        assert base.findings
        self._case, self._play, self._command = case, play, command
        self._first, self._has_passed = base.findings, not base.failures
        self._again: Findings | None = None
        self._remedies: tuple[Remedy, ...] = ()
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
            found.traces and not self._has_left_the_same(found)
            for mutation, found in played
            if mutation.changes_only_calls
        )
        if only and not shows_effects and played[0][0].changes_only_calls:
            others = (self._audition(m) for m in mutations(self._first) if m.changes_only_calls)
            transcript = self.transcript
            shows_effects = any(f.traces and not self._has_left_the_same(f) for f in others)
            self.transcript = transcript
        return [self._judged(mutation, found, shows_effects) for mutation, found in played]

    def _rehearse(self) -> None:
        """Plays the lines unchanged. If that failed, so would any mutant, and nothing be learnt."""
        attempt = self._play(Audition(self._first.lines, waits=self._first.waits))
        if attempt.failures or not attempt.findings:
            failure = attempt.failures[0]
            found = f"expected {failure.expected}, and got {failure.actual}"
            advice = "Does it depend on timing, or on state outside its work folder?"
            raise CannotCheck("the audit", f"run again with the same replies, it {found}. {advice}")
        self._again = attempt.findings
        self._remedies = remedies_for(self._first, self._again, self._case.row)

    def _audition(self, mutation: Mutation) -> Findings:
        lines = replace(mutation.lines, fresh=self._again.fresh if self._again else frozenset())
        has_extra_call = mutation.kind == "repeat"
        attempt = self._play(Audition(lines, self._remedies, self._first.waits, has_extra_call))
        self.transcript = attempt.transcript
        if found := attempt.findings:
            if attempt.error and not (found.caught_by or found.discounted):
                found.discounted.append(f"the run ended early: {attempt.error}")
            return found
        return Findings(discounted=[f"the run ended early: {attempt.failures[0].actual}"])

    def _has_left_the_same(self, found: Findings, mutation: Mutation | None = None) -> bool:
        first, again = self._first.traces, self._again and self._again.traces
        new_value = mutation and mutation.new_value
        return bool(
            first and again and found.traces and are_same(first, again, found.traces, new_value)
        )

    def _judged(self, mutation: Mutation, found: Findings, shows_effects: bool) -> MutantResult:
        command = shlex.join([*self._command, "--mutant", mutation.name])
        about = mutation.kind, mutation.site
        what = mutation.what
        if found.caught_by:
            return MutantResult(
                *about, "caught", what, command, tuple(found.caught_by), tuple(found.unasked)
            )
        can_be_seen = shows_effects or bool(found.traces and found.traces.is_declared)
        is_whole = not (found.discounted or found.unasked)
        if (
            mutation.changes_only_calls
            and can_be_seen
            and is_whole
            and self._is_same(found, mutation)
        ):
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

    def _is_same(self, found: Findings, mutation: Mutation) -> bool:
        assert self._again
        first, again = self._first.replies, self._again.replies
        steady = (step for step, reply in first.items() if again.get(step) == reply)
        has_same_replies = all(found.replies.get(step) == first[step] for step in steady)
        return has_same_replies and self._has_left_the_same(found, mutation)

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
        spec = self._case.spec
        expect = spec.expect if remedy.step is None else spec.steps[remedy.step - 1].expect
        return Suggestion(remedy.step, as_yaml(remedy), replaces=remedy.key in (expect or {}))
