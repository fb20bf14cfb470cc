"""One run of a case, inside a worker."""

import asyncio
import gc
import inspect
import math
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from agenarc import tape
from agenarc._base.documents import collection_paused
from agenarc._base.rest.watch import Stake
from agenarc._base.secrets import Secrets
from agenarc._base.user_modules import UserModules
from agenarc._base.values import as_text
from agenarc.cases.attempt import Attempt, FaultSite
from agenarc.cases.blind_spots import CannotCheck, is_unread_model_call
from agenarc.cases.checks import Context, MatcherCheck, matcher_of
from agenarc.cases.crashes import crash_in
from agenarc.cases.failure_rule import FailureRule
from agenarc.cases.file.steps import CaseStep, Expect
from agenarc.cases.matchers import only_forbids, show
from agenarc.cases.placeholders import fill, fill_text
from agenarc.cases.places import search
from agenarc.cases.run.examiner import Examiner
from agenarc.cases.run.jobs import IMPORTING, RECORDING_SECONDS, WAITING, Job
from agenarc.cases.run.narrator import Narrator
from agenarc.cases.spending import spending_on
from agenarc.cases.sweep import Saboteur
from agenarc.cases.targets import Action, Scene, StepResult, StillWorking
from agenarc.cases.trajectory import is_agents_model_call, tokens_of
from agenarc.config import get_config, redaction_key
from agenarc.errors import RunFailed, describe_error
from agenarc.reports import Drift, Ending, Failure, PlayedTape
from agenarc.tape import Player, Tape, Upstream

_HOW_TO_RECORD = "The case has no tape yet. Write one, or run `agenarc lab record` on the case."
_NO_TURNS = ("restart", "request")
_OF_THE_REPLY = {"reply", "json", "http", "error", "finish", "status", "rubric", "outputs", "path"}
_OF_THE_CALLS = {"calls", "tools", "sent", "tokens", "cost", "seconds"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
_SECONDS_TO_REPORT = 2.0
_NO_CALLS = ({"max": 0}, {"equals": 0})

Progress = Callable[[str | None, Secrets], None]
"""A function that is told what the case does next, if that changes, and its secrets by now."""


class Playthrough:
    def __init__(self, job: Job, secrets: Secrets, progress: Progress) -> None:
        self._job, self._spec = job, job.case.spec
        self._values: dict[str, Any] = {**job.case.row, "work": str(job.work)}
        self._secrets, self._progress = secrets, progress
        self._modules = UserModules(job.case.folder)
        self._saboteur = Saboteur(job.fault)
        self._failure_rule = FailureRule(self._spec.fails_when, self._values)
        self._attempt = Attempt()
        self._asked: list[str] = []
        self._waits_end = math.inf
        self._calls_checked: int | None = None
        self._of_hooks: set[int] = set()
        """The ids of the calls that are not the agent's."""

    def run(self) -> Attempt:
        """Plays the case to its end. Raises AgenArcError if it cannot run at all."""
        if self._spec.redact:
            self._secrets.redact(self._spec.redact, redaction_key())
        self._player = self._open_tape()
        self._player.on_secret = partial(self._progress, None)  # the agent may print it and die
        self._narrator = Narrator(self._player, self._attempt.transcript)
        self._examiner = Examiner(self._attempt, self._narrator, self._job)
        self._player.made("folder", self._job.work)
        self._player.keeps_real_clock |= self._spec.clock == "real"
        self._player.made_root(self._job.case.folder)
        self._player.sources.append(self._job.case.path)
        self._player.note_secrets(self._job.case.row)
        if self._secrets.redaction:  # what a recorded server handed out may be expected
            self._secrets.data(self._spec.model_dump(include={"steps", "expect"}, warnings=False))
        self._target = self._spec.target.in_scene(self._scene())
        for name in self._spec.copy_:
            source = (self._job.case.folder / name).resolve()
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, self._job.work / source.name)
        with ExitStack() as stack:
            if self._job.mode.provider:  # the recorder puts the real key in
                stack.enter_context(tape.placeholder_keys.held())
            sealed = tape.sealed(self._player, self._spec.allow_hosts, patience=self._spec.deadline)
            self._seal = stack.enter_context(sealed)
            stack.callback(self._tear_down)
            try:
                self._set_up()
                health = None
                with self._target.running():
                    self._run_steps()
                    health = self._target.health() if self._job.sweeps else self._attempt.health
                if health is None:
                    raise RunFailed("A step raised an exception, which the target swallowed.")
                self._attempt.health = health
            except StillWorking as error:
                self._attempt.end(Ending.HUNG)
                self._stop(Failure("an end to all that the steps set off", str(error)))
            except CannotCheck as error:
                self._attempt.end(Ending.CANNOT_CHECK)
                self._stop(Failure("evidence to check", str(error)))
            except RunFailed as error:
                self._stop(Failure("a target that starts", str(error)))
        self._close_tape()
        self._doubt_unguarded_children()
        self._doubt_late_calls()
        return self._summed_up()

    def only_tear_down(self) -> None:
        """Cleans up after an attempt that was killed. Its tape is gone, so no model answers."""
        with tape.sealed(Player(Tape(), self._job.case.path), self._spec.allow_hosts) as self._seal:
            self._tear_down()

    def _tear_down(self) -> None:
        self._progress("tearing down", self._secrets)
        try:
            if self._spec.teardown is not None:
                self._call_hook(self._spec.teardown)
        except RunFailed as error:
            self._attempt.end(Ending.CHECK_CRASHED)
            self._attempt.failures.append(Failure("a tear-down that works", str(error)))
        if self._seal.has_started_any:
            self._progress(WAITING, self._secrets)

    def _open_tape(self) -> Player:
        job, mode = self._job, self._job.mode
        path = job.case.tape_path(bool(mode.record) or job.is_proof)
        filled = partial(job.case.filled_turn, values=dict(self._values))
        if path and job.is_proof:
            new = tape.read_unproven(path)
            turns = [
                turn if isinstance(turn, tape.Exchange) else filled(turn) for turn in new.turns
            ]
            return Player(replace(new, turns=turns), path, secrets=self._secrets, proves=True)
        if path and mode.record:
            upstream = Upstream() if self._spec.target.calls_tape_server else None
            if mode.provider:
                upstream = Upstream.of(get_config().provider(mode.provider))
            options = tape.RecordingOptions(
                stale=mode.refreshes,
                keep_failures=mode.keep_failures,
                backs_off=True,
                renews=mode.renews,
                sets_aside=True,
                starts_from=job.case.tape_path(),
                fill=filled,
            )
            return tape.open_player(
                path, mode.record, upstream=upstream, secrets=self._secrets, options=options
            )
        path = path or job.case.path
        if written := job.case.filled_tape(self._values):
            played = tape.expand(written, path)
        elif self._spec.tape is None and not path.exists():
            played = Tape()
        else:
            played = _cached_tape(path, path.stat().st_mtime_ns if path.exists() else 0)
        intervene = self._saboteur.intervene if job.fault else None
        return Player(played, path, secrets=self._secrets, intervene=intervene)

    def _scene(self) -> Scene:
        job = self._job
        return Scene(
            folder=job.case.folder,
            scratch=job.scratch,
            work=job.work,
            player=self._player,
            values=self._values,
            settings={"agent": self._spec.agent, "session": self._spec.session},
            uses=job.case.uses,
            provider=job.mode.provider,
            is_swept=job.sweeps,
            crashes_at=self._saboteur.crashes_at,
            seconds_left=lambda: self._waits_end - time.monotonic(),
            processes_at_work=lambda: self._processes_at_work(),
        )

    def _set_up(self) -> None:
        """Calls the hook and then loads the target, which may read the hook's files on import."""
        if self._spec.setup:
            with _importing():
                self._modules.function(self._spec.setup)
            self._progress("setting up", self._secrets)
            self._values |= self._call_hook(self._spec.setup)
            self._player.note_secrets(self._values)
            self._progress(IMPORTING, self._secrets)
        self._processes_at_work = self._seal.watch_later_processes()  # a hook's are not the agent's
        with _importing():
            self._target.load()
        self._progress("starting", self._secrets)
        deadline = max(self._spec.deadline, RECORDING_SECONDS if self._job.mode.record else 0)
        self._waits_end = time.monotonic() + deadline - min(deadline / 4, _SECONDS_TO_REPORT)

    def _call_hook(self, name: str) -> dict[str, Any]:
        """Calls a hook, which may take the work folder and may return values for placeholders."""
        hook = self._modules.function(name)
        calls = self._seal.player.calls
        earlier = len(calls)
        try:
            with self._seal.only_model_calls():
                result = hook(self._job.work) if inspect.signature(hook).parameters else hook()
                result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except Exception as error:
            raise RunFailed(f"{name} raised {describe_error(error)}") from error
        finally:
            self._of_hooks |= set(map(id, calls[earlier:]))
        return result if isinstance(result, dict) else {}

    def _run_steps(self) -> None:
        last_turn, after_setup = StepResult(), len(self._player.calls)
        first_call = after_setup
        for number, step in enumerate(self._spec.steps, 1):
            where = f"step {number}"
            if step.action != "until":  # which sees the calls of the step that it waits on
                first_call = len(self._player.calls)
            result = self._act(step, number, last_turn, first_call)
            last_turn = last_turn if step.action in _NO_TURNS else result
            expected = (step.until or {}) | (step.expect or {})
            if result.error is not None and not _expects_failure(expected, result):
                self._stop(Failure(f"{where}: success", result.error, traceback=result.trace))
                return
            context = self._context(step.action, result, first_call)
            if result is last_turn:
                is_last = all(later.action in _NO_TURNS for later in self._spec.steps[number:])
                at_end = self._spec.expect if is_last else None
                self._examiner.note_reply(context, step.expect, at_end)
            elif step.request and any(c.request.dialect for c in self._player.calls[first_call:]):
                self._examiner.note_reply(context, step.expect)  # the route is the agent's
            held = self._examiner.holds(step.until, context, f"{where}, after waiting")
            held = held and self._examiner.holds(step.expect, context, where)
            if not (held or self._player.is_recording or self._job.is_proof):
                return  # a recording needs every step's turns
            for name, place in step.capture.items():
                if (value := search(place, result.json)) is None:
                    failure = Failure(f"{where}: {place} to capture", show(result.json))
                    self._attempt.failures.append(failure)
                    return
                self._values[name] = value
        self._target.settle()
        self._await_evidence(self._spec.expect, "at the end")
        if self._seal.has_started_any and self._player.ledger.unused:
            self._progress(WAITING, self._secrets)
            self._seal.wait()  # the calls that a thread or a child still owes must be checked too
        elif self._spec.expect and not self._player.is_recording:
            self._calls_checked = len(self._player.calls)
        context = self._context(None, last_turn, after_setup)
        self._examiner.holds(self._spec.expect, context, "at the end")

    def _act(self, step: CaseStep, number: int, last: StepResult, first_call: int) -> StepResult:
        name, values = step.action, self._values
        dumped = step.model_dump(include={name} - {"until"}, by_alias=True, exclude_unset=True)
        written = dumped.get(name, True)
        given: Any = fill_text(written, values) if name == "chat" else fill(written, values)
        self._player.note_secrets(given)
        self._progress(f"step {number} ({name})", self._player.secrets)
        if name in ("chat", "input", "event"):
            self._asked.append(as_text(given))
        self._narrator.say(
            "step", f"{number}. {name}" + f": {as_text(given)}" * (given is not True)
        )
        if step.request:
            result = self._request(step, given)
        elif name == "until":
            result = replace(last, error=None)
        else:
            value = [given] if isinstance(step.result, str) else given
            result = self._target.perform(Action(name, value, fill(step.args, values), step.wait))
        if step.until and (step.request or result.error is None):
            result = self._wait_until(step, given, result, first_call)
        if step.wait:
            self._await_evidence(step.expect, f"step {number}")
        self._narrator.tell_new_calls()
        self._player.note_secrets(result.json)
        self._attempt.replies.append("" if result.reply is None else as_text(result.reply))
        if self._job.sweeps:
            self._note_for_sweep(result)
        if result.http:
            self._narrator.say("response", f"{result.http} {show(result.json)}")
        elif result.error or result.reply is not None:
            role = "error" if result.error else "reply"
            self._narrator.say(role, result.error or as_text(result.reply))
        return result

    def _request(self, step: CaseStep, given: Any) -> StepResult:
        assert step.request
        path = as_text(fill(step.request.path, self._values, _quote_in_url))
        reads_back = step.request.method.upper() == "GET" and "json" in (step.expect or ())
        if reads_back and step.wait and not step.until:
            self._require_rest(Stake.EFFECTS, f"GET {path}")
        result = self._target.request(**given | {"path": path})
        if step.wait:
            self._target.settle()
        return result

    def _await_evidence(self, expect: Expect | None, where: str) -> None:
        """Waits for whatever could yet change what these checks read."""
        if keys := (expect or {}).keys() - _OF_THE_REPLY:
            self._require_rest(Stake.CALLS if keys <= _OF_THE_CALLS else Stake.EFFECTS, where)

    def _require_rest(self, stake: Stake, what: str) -> None:
        if going := self._target.unsettled(stake):
            advice = "Raise the deadline, or have that end."
            raise CannotCheck(what, f"the evidence could yet be changed by {going}. {advice}")

    def _wait_until(
        self, step: CaseStep, given: Any, result: StepResult, first_call: int
    ) -> StepResult:
        """Gives the step's result as of when its `until` holds, or its time is up."""
        end = min(self._waits_end, time.monotonic() + (step.within or math.inf))
        pause = _FIRST_PAUSE
        while time.monotonic() < end:
            context = self._context(step.action, result, first_call)
            if self._examiner.would_hold(step.until or {}, context):
                break
            later = self._target.pause(pause)
            result = self._request(step, given) if step.request else later or result
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        return result

    def _note_for_sweep(self, result: StepResult) -> None:
        attempt = self._attempt
        attempt.signs.append(self._failure_rule.signs_in_reply(attempt.replies[-1]))
        if result.error is not None:
            attempt.signs[-1].append(f"the error {result.error}")
            if crash := crash_in(result.error, result.trace):
                attempt.crashes.append(crash)

    def _context(self, action: str | None, result: StepResult, first_call: int) -> Context:
        seen = result, first_call, self._values, self._asked, self._failure_rule
        return Context(self._player, self._target, action, *seen, prices=self._spec.prices)

    def _stop(self, failure: Failure) -> None:
        self._attempt.end(Ending.TARGET_FAILED)
        self._attempt.error = failure.actual or "an error without a message"
        self._attempt.failures.append(failure)

    def _close_tape(self) -> None:
        """Closes the tape. A recording is kept if an expectation failed: that is the real score."""
        attempt, player = self._attempt, self._player
        cut_short = len(attempt.replies) < len(self._spec.steps) or bool(attempt.error)
        if player.is_recording and not player.calls and not player.path.exists():
            return
        ledger, has_failed = player.ledger, bool(attempt.failures)
        try:
            player.close(failed=cut_short)
            attempt.varies = player.varies if self._job.is_proof and not cut_short else None
        except tape.RecordingFailed as error:
            attempt.failures.insert(0, Failure("a recording that can be kept", str(error)))
            attempt.end(Ending.LEFT_TAPE)
        except RunFailed as error:
            # First, because whatever else failed is likely its result. Unused turns are not.
            if ledger.faults or not has_failed or self._job.is_proof:
                has_missed = any(call.outcome == "miss" for call in ledger.faults)
                lacks_tape = has_missed and not (player.tape.turns or player.is_recording)
                advice = _HOW_TO_RECORD if lacks_tape else ""
                failure = Failure("a run that stays on its tape", str(error), advice)
                diffs = tuple(dict.fromkeys(diff for call in ledger.faults for diff in call.diffs))
                is_drift = bool(diffs) and len(ledger.drifts) == len(ledger.faults)
                is_drift &= not ledger.unused
                attempt.failures.insert(0, replace(failure, diffs=diffs, is_drift=is_drift))
        if not player.is_recording:
            self._note_tape(ledger)
        if ledger.faults:
            attempt.end(Ending.LEFT_TAPE)
        elif ledger.unused and not has_failed:
            attempt.end(Ending.UNUSED_TURNS)
        if isinstance(player, tape.Recorder):
            attempt.set_aside = player.set_aside
            attempt.notes += [player.outcome] * (not player.set_aside) + player.remarks
        else:
            attempt.notes += ledger.notes
            if has_failed and (advice := player.clock_advice) and advice not in attempt.notes:
                attempt.notes.append(advice)

    def _note_tape(self, ledger: tape.Ledger) -> None:
        """Notes what the reports, and `tape accept --from`, need to know of the played tape."""
        played, at = self._player.tape, self._player.tape.recorded_at
        self._attempt.tape = PlayedTape(
            ledger.tape,
            is_recorded=bool(played.digest and played.exchanges),
            recorded_at=at.timestamp() if at else None,
            accepted=tuple(ledger.marks.values()),
            accept_flags=tuple(ledger.accept_flags),
        )
        if run := self._player.last_run:
            self._attempt.drift = Drift(ledger.tape, run.as_data())

    def _doubt_unguarded_children(self) -> None:
        """Fails a case whose child may have made, unseen, all of its model calls."""
        expectations = [self._spec.expect, *(step.expect for step in self._spec.steps)]
        budgets = [(expect or {}).get("calls") for expect in expectations]
        expects_none = any(isinstance(b, MatcherCheck) and b.root in _NO_CALLS for b in budgets)
        has_called = any(call.request.dialect for call in self._player.calls)
        if (gap := self._seal.gap) and not (has_called or expects_none or self._attempt.failures):
            advice = f"{gap} If the case calls no model, expect `calls: 0`."
            actual = "it started a process, and no model call reached the tape"
            self._attempt.failures.append(Failure("a run that stays on its tape", actual, advice))
            self._attempt.end(Ending.LEFT_TAPE)

    def _doubt_late_calls(self) -> None:
        """Fails a case in which a turn that may repeat was played again after the last check."""
        late = self._player.calls[self._calls_checked :] if self._calls_checked is not None else []
        unchecked = [c for c in late if is_agents_model_call(c) and id(c) not in self._of_hooks]
        if unchecked and not self._attempt.failures:
            actual = "cannot check at the end: a model call came after the last step had ended"
            advice = "Have the step wait for it, or give it a turn of its own."
            self._attempt.failures.append(Failure("evidence to check", actual, advice))
            self._attempt.end(Ending.CANNOT_CHECK)

    def _summed_up(self) -> Attempt:
        attempt, player = self._attempt, self._player
        self._narrator.tell_new_calls()
        own = [c for c in player.calls if is_agents_model_call(c) and id(c) not in self._of_hooks]
        paid = [c for c in player.calls if c.outcome == "recorded" and c.request.dialect]
        counted = paid if player.is_recording else own
        unread = filter(is_unread_model_call, player.calls)
        counted = counted + [call for call in unread if id(call) not in self._of_hooks]
        attempt.calls, attempt.tokens = len(counted), tokens_of(counted)
        agents = [call for call in player.calls if id(call) not in self._of_hooks]
        attempt.spending = spending_on(player, agents)
        if self._job.sweeps:
            plays = Counter[int | None]()
            for call in own:
                plays[call.turn] += 1
                if call.turn and call.reply and call.response.is_success:
                    at = (call.turn, plays[call.turn])
                    attempt.sites.append(FaultSite(at, bool(call.reply.calls)))
            attempt.sites.sort()
            attempt.model_texts = [c.reply.text for c in own if c.reply and c.reply.text.strip()]
            attempt.fault_fired = self._saboteur.has_fired
        if self._job.mode.repeat and not self._job.fault:
            replies = {f"step {n}, reply": reply for n, reply in enumerate(attempt.replies, 1)}
            attempt.fingerprint = player.fingerprint(replies)
        attempt.is_complete = True
        attempt.clean(player.without_secrets)
        return attempt


@contextmanager
def _importing() -> Iterator[None]:
    modules = len(sys.modules)
    with collection_paused():
        yield
        if len(sys.modules) > modules + 100:
            gc.freeze()  # a framework has loaded, and no collection need walk it


@lru_cache(maxsize=16)
def _cached_tape(path: Path, changed_at: int) -> Tape:
    return tape.read_tape(path)


def _quote_in_url(text: str) -> str:
    return quote(text, safe=":/" if text.startswith("http") else "")


def _expects_failure(expect: Expect, result: StepResult) -> bool:
    """Whether the case says how this step should end, so that its expectation judges the ending."""
    ending = expect.get(result.outcome_key or "error")
    return "error" in expect or (ending is not None and not only_forbids(matcher_of(ending)))
