"""The steps of an attempt in a sweep: its first run, a cell, or a cell's control."""

from collections import Counter
from contextlib import suppress
from typing import Any

from agenarc._base.rest.watch import Stake
from agenarc._base.values import as_text
from agenarc.cases.audit.traces import traces_of
from agenarc.cases.auditions import Traces
from agenarc.cases.crashes import crash_in
from agenarc.cases.dialogue import JoinedResult
from agenarc.cases.file.steps import CaseStep
from agenarc.cases.mishaps import Aftermath, Survey, ToolRun
from agenarc.cases.run.stepper import Stepper
from agenarc.cases.sweep.faults import CUTTING_OFF, FAILING, OF_A_TOOL
from agenarc.cases.sweep.logbook import Logbook
from agenarc.cases.sweep.saboteur import Saboteur
from agenarc.cases.sweep.survey import (
    model_sites,
    outward_effects,
    results_of,
    tools_asked_for,
    tools_requests,
)
from agenarc.cases.targets import Action, StepResult, TargetBroke
from agenarc.cases.trajectory import ToolUse, is_agents_model_call, read_trajectory
from agenarc.errors import AgenArcError
from agenarc.tape import Lines, Relief

_NEXT_MESSAGE = "Are you still there?"
_SECONDS_FOR_REST = 2


class _OffCourse(Exception):
    """The turn was cut off, or a stand-in has spoken, so the case's later steps do not fit."""

    def __init__(self, result: StepResult) -> None:
        self.result = result


class SweptStepper(Stepper):
    """It notes what a sweep judges by, and sends another message after a turn that was cut off."""

    def __init__(self, saboteur: Saboteur, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._saboteur, self._logbook = saboteur, Logbook(self._job.scratch)
        self._fault = self._job.fault
        self._relief = self._player if isinstance(self._player, Relief) else None
        self._scenes: list[int] = []
        self._waited_for: set[int] = set()
        self._message: Action | tuple[CaseStep, Any] | None = None
        self._answer: Action | None = None
        """The latest action, if it answered a question of the agent's."""
        self._last_uses: list[ToolUse] = []
        self._after = Aftermath()

    def run(self) -> bool:
        if self._relief:
            self._attempt.aftermath = self._after
        try:
            has_ended = self._run_until_off_course()
        except BaseException:
            self._note_aftermath(reads_target=False)
            raise
        self._note_aftermath(reads_target=True)
        return has_ended

    def check_the_end(self) -> None:
        super().check_the_end()
        if self._fault is None:
            self._last_uses = self._uses()

    def close(self) -> None:
        if self._fault is None:
            self._attempt.survey = self._survey(self._last_uses)

    def _run_until_off_course(self) -> bool:
        result = StepResult()
        try:
            has_ended = super().run()
            if not self._is_cut_off():
                return has_ended
        except _OffCourse as off_course:
            result = off_course.result
        except TargetBroke:
            if not (self._is_cut_off() and self._kind == "crash"):
                raise
        if self._is_cut_off():
            self._resume_after(result)
        else:
            self._enter(result)
            self._attempt.error = result.error
        return False

    @property
    def _kind(self) -> str:
        return self._fault.kind if self._fault else ""

    def _is_cut_off(self) -> bool:
        may_be = self._kind in CUTTING_OFF and self._saboteur.has_fired
        return may_be and bool(self._logbook.entries("struck"))

    def _take(self, step: CaseStep, number: int) -> bool:
        fault, earlier, self._after.step = self._fault, len(self._player.calls), number
        if self._kind == "control" and number == 1:
            self._after.traces_before = self._traces()
        goes_on = super()._take(step, number)
        if all(one.wait for one in self._spec.steps[:number]):
            self._waited_for.update(range(earlier, len(self._player.calls)))
        if not (fault and goes_on and number == fault.step):
            return goes_on and not self._is_cut_off()
        if fault.follows_up:
            self._send_another_message()
        return not fault.follows_up and number == len(self._spec.steps)

    def _act(self, step: CaseStep, number: int) -> StepResult:
        self._note_reply(result := super()._act(step, number))
        return result

    def _begin_scene(self) -> None:
        super()._begin_scene()
        if self._step_number == 1 or self._spec.steps[self._step_number - 2].wait:
            self._scenes.append(len(self._player.calls))
            if self._relief:
                self._relief.next_scene()

    def _perform(self, action: Action) -> StepResult:
        if action.name in ("chat", "input", "event"):
            value = _NEXT_MESSAGE if action.name == "chat" else action.value
            self._message = Action(action.name, value)
        self._answer = action if action.name in ("confirm", "result") else None
        return self._if_on_course(super()._perform(action))

    def _request(self, step: CaseStep, given: Any) -> StepResult:
        earlier, calls = self._message, len(self._player.calls)
        self._message = step, given
        result = super()._request(step, given)
        if earlier and calls == len(self._player.calls):  # it was no message for the agent
            self._message = earlier
        return self._if_on_course(result)

    def _if_on_course(self, result: StepResult) -> StepResult:
        has_left = self._relief and self._relief.has_stood_in and self._kind not in CUTTING_OFF
        if has_left or self._is_cut_off():
            raise _OffCourse(result)
        return result

    def _enter(self, result: StepResult) -> None:
        self._note(result)
        self._attempt.replies.append("" if result.reply is None else as_text(result.reply))
        self._note_reply(result)

    def _note_reply(self, result: StepResult) -> None:
        attempt = self._attempt
        replies = result.replies if isinstance(result, JoinedResult) else attempt.replies[-1:]
        signs = map(self._failure_rule.signs_in_reply, map(as_text, replies))
        attempt.signs.append([sign for in_one in signs for sign in in_one])
        if result.error is not None:
            attempt.signs[-1].append(f"the error {result.error}")
            self._note_crash(result)

    def _note_crash(self, result: StepResult) -> None:
        if result.error and (crash := crash_in(result.error, result.trace)):
            self._attempt.crashes.append(crash)

    def _resume_after(self, result: StepResult) -> None:
        """Lets what was cut off come to rest, or starts it again, and goes on as a user would."""
        self._attempt.forget_failures()  # those of a turn that could not end
        self._narrator.tell_new_calls()
        if self._kind == "crash":
            self._narrator.say("fault", "It is killed before that answer, and started again.")
            self._progress("starting again after the crash")
            self._target.revive()
        else:
            self._narrator.say("fault", "It is interrupted.")
            self._note_crash(result)
        if self._answer and self._asks_again():
            self._narrator.say("step", f"it asks again, so again: {self._answer.name}")
            self._note(result := self._target.perform(self._answer))
            self._note_crash(result)
        self._send_another_message()

    def _asks_again(self) -> bool:
        """Whether it has forgotten its answer, and so takes no message until it has another."""
        with suppress(AgenArcError):
            has_status = self._target.why_not("status", None) is None
            return has_status and self._target.read("status").startswith("awaiting")
        return False

    def _send_another_message(self) -> None:
        assert self._relief
        self._progress("the message after the fault")
        self._target.settle()
        self._target.unsettled(Stake.CALLS, _SECONDS_FOR_REST)
        self._narrator.tell_new_calls()
        self._relief.leave_the_tape()
        after, earlier = self._after, len(self._player.calls)
        if self._message is None:
            after.why_history_unseen = "The case sends no message, so no other could follow."
            return
        self._narrator.expect_message()
        if isinstance(self._message, Action):
            self._narrator.say("step", f"another message: {as_text(self._message.value)}")
            result = self._target.perform(self._message)
        else:
            self._narrator.say("step", "the same request again")
            result = super()._request(*self._message)
        self._enter(result)
        after.next_error, after.next_status = result.error or "", result.http
        after.next_signs = self._attempt.signs[-1]
        self._target.unsettled(Stake.CALLS, _SECONDS_FOR_REST)
        self._narrator.tell_new_calls()
        prompts = [c.prompt for c in self._player.calls[earlier:] if is_agents_model_call(c)]
        if not prompts:
            after.why_history_unseen = "The next message reached no model, so no history was seen."
        elif any(prompt and prompt.continues_remotely for prompt in prompts):
            after.why_history_unseen = "The provider holds the history, so it was not seen."

    def _uses(self) -> list[ToolUse]:
        reports: Any = {}
        with suppress(AgenArcError):
            reports = self._target.tool_reports()
        return read_trajectory(self._player.calls, reports, self._failure_rule)

    def _survey(self, uses: list[ToolUse]) -> Survey:
        calls = self._player.calls
        sites = model_sites(calls, uses, self._waited_for)
        if not self._target.has_tool_functions:  # then a reply's calls cannot be told apart
            sites = [site._replace(ran=(0,) if site.ran else ()) for site in sites]
        return Survey(
            Lines.of(self._player, self._scenes, self._values),
            sites,
            tools_requests(calls),
            self._target.faults,
            results_of(uses),
        )

    def _note_aftermath(self, reads_target: bool) -> None:
        if not self._relief:
            return
        after, logbook = self._after, self._logbook
        after.has_struck = self._kind in FAILING or bool(logbook.entries("struck"))
        if self._target.has_tool_functions or not after.has_struck:
            after.unseen_tool = next((name for (name,) in logbook.entries("unseen")), "")
        after.has_stood_in, after.refused = self._relief.has_stood_in, self._relief.refused
        after.is_unretried = self._saboteur.failed is not None
        after.starts = Counter(ToolRun(*run) for run in logbook.entries("began").elements())
        if not self._target.faults:  # its process is not ours, so only the tape shows its tools
            after.starts = tools_asked_for(self._player.calls)
        after.watches_files = not self._job.case.uses.isdisjoint(("files", "memory"))
        has_retried = self._kind in OF_A_TOOL and not after.is_unretried
        after.may_hide_repeats = has_retried or bool(logbook.entries("unwatched"))
        after.requests = outward_effects(self._player.calls, self._player.secrets)
        if reads_target and self._kind not in CUTTING_OFF:
            uses = self._uses()
            after.results = results_of(uses) if self._kind == "reorder" else []
            after.failed_tools = [use.name for use in uses if "failed" in use.state]
        if reads_target and (self._kind == "control" or after.needs_traces):
            after.traces = self._traces()

    def _traces(self) -> Traces | None:
        context = self._context(None, self._last_turn, 0)
        return traces_of(context, self._spec.database_urls)
