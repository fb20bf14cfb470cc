"""Holds a case's expectations against the evidence, and enters what it finds in the attempt."""

import traceback
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agenarc.cases.attempt import Attempt, Checked, Deeds, MissingEffect
from agenarc.cases.blind_spots import CannotCheck, CheckCrashed
from agenarc.cases.checks import Check, Context, matcher_of
from agenarc.cases.checks.tools import Tools
from agenarc.cases.matchers import only_forbids
from agenarc.cases.placeholders import why_vacuous
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.narrator import Narrator
from agenarc.errors import AgenArcError, RunFailed, describe_error
from agenarc.reports import Ending, Failure

if TYPE_CHECKING:
    from agenarc.cases.audit.notebook import Notebook


class Examiner:
    """Checks the expectations of one attempt."""

    def __init__(
        self, attempt: Attempt, narrator: Narrator, job: Job, notebook: "Notebook | None"
    ) -> None:
        self._notebook = notebook
        self._attempt, self._narrator, self._fault = attempt, narrator, job.fault
        checks = job.case.spec.checks if job.sweeps else []
        self._tool_rules = [check for check in checks if isinstance(check, Tools)]
        self._last_turn, self._reply_fits = 0, False
        self._snapshots: dict[int, Any] = {}
        self._lacks_snapshot: dict[int, Exception] = {}

    def take_snapshots(self, checks: Iterable[Check], context: Context) -> None:
        """Keeps what each check's `before` gives. If that raises, so will the check."""
        for check in checks:
            try:
                self._snapshots[id(check)] = check.before(context)
            except Exception as error:
                self._lacks_snapshot[id(check)] = error

    def holds(self, expect: Mapping[str, Check] | None, context: Context, where: str) -> bool:
        """Runs each check, and says whether all of them held."""
        if expect is None:
            return True
        attempt, earlier = self._attempt, len(self._attempt.failures)
        has_odd_history = self._fault is not None and self._fault.kind in ("bad-args", "reorder")
        for key, check in expect.items():
            if not (has_odd_history and check.reads_whole_history):
                self._examine(key, check, context, where)
        self._narrator.tell_new_calls()
        for use in context.tools_counted:
            self._narrator.say("tool counted", use)
        for verdict in context.judge_said:
            self._narrator.say("judge (model-graded)", verdict)
        attempt.model_graded += len(context.judge_said)
        attempt.scored += context.scores
        has_held = len(attempt.failures) == earlier
        attempt.held += len(expect) * has_held
        return has_held

    def would_hold(self, expect: Mapping[str, Check], context: Context) -> bool:
        """Says whether the checks hold by now, and enters nothing. `holds` says why they do not."""
        try:
            return not any(list(self._failures(check, context)) for check in expect.values())
        except Exception:  # what they read may be yet to come
            return False

    def note_reply(self, context: Context, *expects: Mapping[str, Check] | None) -> None:
        """Notes, for a sweep, whether the latest step's reply is one that the case expects."""
        self._last_turn = len(self._attempt.replies) - 1
        if self._fault:
            parts = [
                {key: check for key, check in one.items() if check.subject == "answer"}
                for one in expects
                if one
            ]
            says_what = not all(
                only_forbids(matcher_of(c)) for part in parts for c in part.values()
            )
            self._reply_fits = says_what and all(self.would_hold(part, context) for part in parts)
        if self._tool_rules:
            with suppress(AgenArcError):  # a check of the tools says why they cannot be read
                wanted = {name for rules in self._tool_rules for name in rules.wanted(context)}
                done = {use.name for use in context.tools if use.state == "done"}
                self._attempt.deeds[self._last_turn] = Deeds(self._reply_fits, done & wanted)

    def _failures(self, check: Check, context: Context) -> Iterable[Failure]:
        if error := self._lacks_snapshot.get(id(check)):
            raise error
        context.snapshot = self._snapshots.get(id(check))
        with self._notebook.aside() if self._notebook else nullcontext():
            for failure in check.failures(context):
                yield failure.mapped(context.without_stored_secrets) if context.stored else failure

    def _examine(self, key: str, check: Check, context: Context, where: str) -> None:
        attempt, name, found, is_sure = self._attempt, f"{where}: {key}", [], False
        lacks_evidence = False
        try:
            written = check.model_dump(warnings=False, exclude_unset=True, by_alias=True)
            if reason := why_vacuous({key: written}, context.values):
                raise CannotCheck(key, reason)
            for failure in self._failures(check, context):
                if key in ("status", "finish") and context.result.error and not failure.cause:
                    failure = replace(failure, cause=context.result.error)
                found.append(failure)
                if key == context.result.outcome_key and _has_broken_down(context):
                    attempt.end(Ending.TARGET_FAILED)  # and not in the way that the case expects
                if context.action == "request" or check.subject == "effect":
                    missing = MissingEffect(failure, self._last_turn, self._reply_fits)
                    attempt.missing_effect = attempt.missing_effect or missing
            is_sure = True
        except CheckCrashed as error:
            attempt.end(Ending.CHECK_CRASHED)
            trace = "".join(traceback.format_exception(error.__cause__))
            found.append(Failure("a check that runs", str(error), traceback=trace))
        except RunFailed as error:
            lacks_evidence = True
            attempt.end(Ending.CANNOT_CHECK)
            found.append(Failure("evidence to check", str(error)))
        except AgenArcError:
            raise
        except Exception as error:
            attempt.end(Ending.CHECK_CRASHED)
            trace = traceback.format_exc()
            found.append(Failure("a check that runs", describe_error(error), traceback=trace))
        for failure in found:
            expected = f"{where}: {failure.expected}"
            attempt.failures.append(replace(failure, expected=expected, expectation=name))
        if self._notebook:  # a check that crashes on what a mutant did has noticed it too
            outcome = "cannot check" if lacks_evidence else "failed" if found else "held"
            self._notebook.note_verdict(name, check, outcome)
        attempt.checked.append(
            Checked(
                name, check.subject, ("failed" if found else "held") if is_sure else "cannot check"
            )
        )


def _has_broken_down(context: Context) -> bool:
    """Whether the step has failed, and not merely refused a request with a status under 500."""
    result = context.result
    return bool(context.action and result.error) and (result.http or 500) >= 500
