"""Carries out a case's steps on a running target, and has their expectations checked."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from agenarc._base.rest.watch import Stake
from agenarc._base.values import as_text
from agenarc.cases.attempt import Attempt
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Check, Context, matcher_of
from agenarc.cases.dialogue import Dialogue
from agenarc.cases.failure_rule import FailureRule
from agenarc.cases.file.steps import CaseStep, Expect
from agenarc.cases.matchers import literals_in, only_forbids, show
from agenarc.cases.placeholders import fill, fill_text
from agenarc.cases.places import search
from agenarc.cases.run.examiner import Examiner
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.narrator import Narrator
from agenarc.cases.run.simulated_user import UserIsDone, simulate
from agenarc.cases.targets import Action, StepResult, Target
from agenarc.cases.targets.requests import filled_path
from agenarc.reports import Failure

if TYPE_CHECKING:
    from agenarc.cases.audit.notebook import Notebook

_NO_TURNS = ("restart", "request")
_MESSAGES = ("chat", "input", "event")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25


class Stepper:
    """The steps of one attempt. `progress` is told what it does next."""

    def __init__(
        self,
        job: Job,
        target: Target,
        attempt: Attempt,
        narrator: Narrator,
        progress: Callable[[str], None],
        notebook: "Notebook | None",
    ) -> None:
        self._job, self._spec, self._target = job, job.case.spec, target
        self._attempt, self._narrator, self._progress = attempt, narrator, progress
        self._player, self._values = target.scene.player, target.scene.values
        self._examiner = Examiner(attempt, narrator, job, notebook)
        self._notebook, self._step_number = notebook, 0
        self._failure_rule = FailureRule(self._spec.fails_when, self._values)
        self._dialogue = Dialogue()
        self._last_turn = StepResult()
        self._first_call = len(self._player.calls)

    def run(self) -> bool:
        """Takes every step, and waits for what the end is to read. Says whether it came so far."""
        self._take_snapshots([self._spec.expect], "before the first step")
        for number, step in enumerate(self._spec.steps, 1):
            if not self._take(step, number):
                return False
        self._target.settle()
        self._await_evidence((self._spec.expect or {}).values(), "at the end")
        return True

    def check_the_end(self) -> None:
        """Checks the case's own `expect`, which also covers the agent's import and start-up."""
        context = self._context(None, self._last_turn, 0)
        self._examiner.holds(self._spec.expect, context, "at the end")
        if self._notebook:
            self._notebook.note_end(context)

    def close(self) -> None:
        """Is called once the agent has stopped, and all its calls are in."""

    def _take(self, step: CaseStep, number: int) -> bool:
        where, self._step_number = f"step {number}", number
        if step.action != "until":  # which sees the calls of the step that it waits on
            self._first_call = len(self._player.calls)
        self._take_snapshots(_beginning_at(self._spec.steps, number - 1), f"before {where}")
        result = self._act(step, number)
        has_replied = bool(step.request) and result.reply is not None and not result.is_aside
        if has_replied or step.action not in _NO_TURNS:
            self._last_turn = result
        expected = (step.until or {}) | (step.expect or {})
        if result.error is not None and not _expects_failure(expected, result):
            self._attempt.stop(Failure(f"{where}: success", result.error, traceback=result.trace))
            return False
        context = partial(self._context, step.action, result, self._first_call)
        if result is self._last_turn:
            is_last = all(later.action in _NO_TURNS for later in self._spec.steps[number:])
            at_end = self._spec.expect if is_last else None
            self._examiner.note_reply(context(), step.expect, at_end)
        elif step.request and self._has_called_a_model():
            self._examiner.note_reply(context(), step.expect)
        expect = step.expect
        if step.simulate and step.simulate.must_finish:
            expect = {"simulate": UserIsDone(), **(expect or {})}
        held = self._examiner.holds(step.until, context(), f"{where}, after waiting")
        held = held and self._examiner.holds(expect, context(), where)
        if self._notebook:
            self._notebook.note_step(number, context())
        needs_every_turn = self._player.is_recording or self._job.is_proof or self._job.audition
        return bool(held or needs_every_turn) and self._capture(step, result, where)

    def _capture(self, step: CaseStep, result: StepResult, where: str) -> bool:
        for name, place in step.capture.items():
            if isinstance(place, str):
                what, value, seen = place, search(place, result.json), result.json
            else:
                what, value = f"the header {place.header}", result.headers.get(place.header.lower())
                seen = list(result.headers)
                self._player.note_secrets({place.header: value})
            if value is None:
                failure = Failure(f"{where}: {what} to capture", show(seen))
                self._attempt.failures.append(replace(failure, expectation=f"{where}: capture"))
                return False
            self._values[name] = value
        return True

    def _act(self, step: CaseStep, number: int) -> StepResult:
        name, values = step.action, self._values
        dumped = step.model_dump(include={name} - {"until"}, by_alias=True, exclude_unset=True)
        written = dumped.get(name, True)
        given: Any = fill_text(written, values) if name == "chat" else fill(written, values)
        self._player.note_secrets(given)
        self._progress(f"step {number} ({name})")
        self._narrator.say(
            "step", f"{number}. {name}" + f": {as_text(given)}" * (given is not True)
        )
        result: StepResult
        if step.request:
            self._begin_scene()
            result = self._request(step, given)
            if result.reply is not None and not result.is_aside:
                self._dialogue.said.append(
                    ("user", given.get("json") or given.get("form") or given["path"])
                )
        elif step.simulate:
            self._attempt.simulated = True
            context = self._context(name, StepResult(), self._first_call)
            result = simulate(step.simulate, context, self._narrator, self._chat)
        elif name == "until":
            result = replace(self._last_turn, error=None)
        else:
            value = [given] if isinstance(step.result, str) else given
            args, reason = fill(step.args, values), fill_text(step.reason, values)
            node = fill_text(step.node, values)
            result = self._perform(Action(name, value, args, step.wait, reason, node))
        if step.until and (step.request or result.error is None):
            result = self._wait_until(step, given, result)
        if step.wait:
            self._await_evidence((step.expect or {}).values(), f"step {number}")
        if not step.simulate:  # whose turns were noted one by one
            self._note(result, step)
        self._attempt.replies.append("" if result.reply is None else as_text(result.reply))
        return result

    def _perform(self, action: Action) -> StepResult:
        if action.name in _MESSAGES:
            self._dialogue.said.append(("user", action.value))
            self._narrator.expect_message()
            self._begin_scene()
        return self._target.perform(action)

    def _begin_scene(self) -> None:
        """Tells an audit of a new message, unless calls for the last may yet come."""
        number = self._step_number
        if self._notebook and (number == 1 or self._spec.steps[number - 2].wait):
            self._notebook.next_scene(number)

    def _chat(self, words: str) -> StepResult:
        """Takes one turn of a simulated user's."""
        self._note(result := self._perform(Action("chat", words)))
        return result

    def _note(self, result: StepResult, step: CaseStep | None = None) -> None:
        """Enters a result in the transcript, and any new reply in the dialogue."""
        self._narrator.tell_new_calls()
        self._player.note_secrets(result.json)
        if result.http:
            self._narrator.say("response", f"{result.http} {show(result.json)}")
        elif result.error or result.reply is not None:
            role = "error" if result.error else "reply"
            self._narrator.say(role, result.error or as_text(result.reply))
        reply = None if result.is_aside else result.reply
        if reply is None and step and step.request and self._has_called_a_model():
            reply = result.json
        is_old = step and step.action == "until" and reply is self._last_turn.reply
        if reply is not None and not is_old:
            self._dialogue.said.append(("agent", reply))

    def _has_called_a_model(self) -> bool:
        """Whether this step did, which shows a request's route to be the agent's."""
        return any(call.request.dialect for call in self._player.calls[self._first_call :])

    def _request(self, step: CaseStep, given: Any) -> StepResult:
        assert step.request
        path = filled_path(step.request.path, self._values)
        reads_back = step.request.method.upper() == "GET" and "json" in (step.expect or ())
        if reads_back and step.wait and not step.until:
            self._require_rest(Stake.EFFECTS, f"GET {path}")
        statuses = [one["http"] for one in (step.until, step.expect) if one and "http" in one]
        named = map(as_text, literals_in(fill(list(map(matcher_of, statuses)), self._values)))
        result = self._target.take_request(given | {"path": path}, step.wait, list(named))
        if step.wait:
            self._target.settle()
        return result

    def _take_snapshots(self, expects: Iterable[Expect | None], when: str) -> None:
        checks = [check for expect in expects if expect for check in expect.values()]
        if checks := [check for check in checks if type(check).before is not Check.before]:
            self._await_evidence(checks, when)
            context = self._context(None, self._last_turn, 0)
            self._examiner.take_snapshots(checks, context)

    def _await_evidence(self, checks: Iterable[Check], where: str) -> None:
        """Waits for whatever could yet change what these checks read."""
        if (stake := max((check.stake for check in checks), default=Stake.REPLY)) > Stake.REPLY:
            self._require_rest(stake, where)

    def _require_rest(self, stake: Stake, what: str) -> None:
        if going := self._target.unsettled(stake):
            advice = "Raise the deadline, or have that end."
            raise CannotCheck(what, f"the evidence could yet be changed by {going}. {advice}")

    def _wait_until(self, step: CaseStep, given: Any, result: StepResult) -> StepResult:
        """Gives the step's result as of when its `until` holds, or its time is up."""
        start, notebook = time.monotonic(), self._notebook
        limits = step.within, notebook and notebook.patience(self._step_number)
        end = start + min(self._target.scene.seconds_left(), *(one or math.inf for one in limits))
        pause = _FIRST_PAUSE
        while time.monotonic() < end:
            context = self._context(step.action, result, self._first_call)
            if self._examiner.would_hold(step.until or {}, context):
                break
            later = self._target.pause(pause)
            result = self._request(step, given) if step.request else later or result
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        if notebook:
            notebook.note_wait(self._step_number, time.monotonic() - start)
        return result

    def _context(self, action: str | None, result: StepResult, first_call: int) -> Context:
        return Context(
            self._player,
            self._target,
            action,
            result,
            first_call,
            self._values,
            list(map(as_text, self._dialogue.of("user"))),
            self._failure_rule,
            prices=self._spec.prices,
            row=self._job.case.row,
            dialogue=self._dialogue,
            models=self._job.mode.models_for(self._job.case),
        )


def _beginning_at(steps: list[CaseStep], index: int) -> list[Expect | None]:
    """Lists the expectations whose snapshots are due before this step.

    A step that waits on an earlier one, or comes while that is still at work, shares its moment.
    """

    def follows_on(at: int) -> bool:
        return 0 < at < len(steps) and (steps[at].action == "until" or not steps[at - 1].wait)

    if follows_on(index):
        return []
    end = index + 1
    while follows_on(end):
        end += 1
    return [expect for step in steps[index:end] for expect in (step.until, step.expect)]


def _expects_failure(expect: Expect, result: StepResult) -> bool:
    """Whether the case says how this step should end, so that its expectation judges the ending."""
    ending = expect.get(result.outcome_key or "error")
    return "error" in expect or (ending is not None and not only_forbids(matcher_of(ending)))
