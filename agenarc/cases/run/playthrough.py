"""One run of a case, inside a worker: its tape, seal, hooks and target, around its steps."""

import asyncio
import gc
import inspect
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from agenarc import tape
from agenarc._base.documents import collection_paused
from agenarc._base.secrets import Secrets
from agenarc._base.user_modules import UserModules
from agenarc.cases.attempt import Attempt
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.urls import filled_url, own_database, require_apart
from agenarc.cases.run.case_tape import close_tape, open_tape
from agenarc.cases.run.jobs import IMPORTING, RECORDING_SECONDS, WAITING, Job
from agenarc.cases.run.narrator import Narrator
from agenarc.cases.run.other_clocks import has_met_other_clocks
from agenarc.cases.run.stepper import Stepper
from agenarc.cases.run.summing_up import doubt_late_calls, doubt_unguarded_children, sum_up
from agenarc.cases.sweep.faults import AT_A_CHECKPOINT
from agenarc.cases.sweep.saboteur import Saboteur
from agenarc.cases.targets import Scene, StillWorking, TargetBroke
from agenarc.cases.trajectory import disown
from agenarc.errors import RunFailed, describe_error
from agenarc.reports import Ending, Failure
from agenarc.tape import Player, Tape

if TYPE_CHECKING:
    from agenarc.cases.audit.notebook import Notebook
    from agenarc.cases.sweep.tripwire import Tripwire

_SECONDS_TO_REPORT = 2.0

Progress = Callable[[str | None, Secrets], None]
"""A function that is told what the case does next, if that changes, and its secrets by now."""


class Playthrough:
    _seal: tape.Seal

    def __init__(self, job: Job, secrets: Secrets, progress: Progress) -> None:
        self._job, self._spec = job, job.case.spec
        self._values: dict[str, Any] = {**job.case.row, "work": str(job.work)}
        self._secrets, self._progress = secrets, progress
        self._modules = UserModules(job.case.folder)
        self._saboteur = Saboteur(job.fault)
        self._attempt = Attempt(labels=job.case.labels)
        self._databases = ExitStack()
        self._waits_end = math.inf
        self._stepper: Stepper | None = None
        self._calls_checked: int | None = None

    def run(self) -> Attempt:
        """Plays the case to its end. Raises AgenArcError if it cannot run at all."""
        if self._spec.redact:
            tape.learn_surroundings(self._secrets, self._job.case.path, self._spec.redact)
        self._player = open_tape(self._job, self._values, self._secrets, self._saboteur)
        self._player.on_secret = partial(self._progress, None)  # the agent may print it and die
        self._narrator = Narrator(self._player, self._attempt.transcript)
        self._notebook = self._new_notebook() if self._job.mode.audits else None
        self._player.made("folder", self._job.work)
        self._player.keeps_real_clock |= self._spec.clock == "real"
        if self._spec.target.reload:
            self._player.clock.readers.has_others = lambda: has_met_other_clocks(
                self._job, self._seal
            )
        self._player.made_root(self._job.case.folder)
        self._player.sources.append(self._job.case.path)
        self._player.note_secrets(self._job.case.row)
        if self._secrets.redaction:  # what a recorded server handed out may be expected
            self._secrets.data(self._spec.model_dump(include={"steps", "expect"}, warnings=False))
        self._tripwire = self._new_tripwire()
        self._target = self._spec.target.in_scene(self._scene())
        for name in self._spec.copy_:
            source = (self._job.case.folder / name).resolve()
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, self._job.work / source.name)
        with ExitStack() as stack:
            if self._job.provider:  # the recorder puts the real key in
                stack.enter_context(tape.placeholder_keys.held())
            sealed = tape.sealed(self._player, self._spec.allow_hosts, patience=self._spec.deadline)
            self._seal = stack.enter_context(sealed)
            stack.callback(self._tear_down)
            if self._tripwire:
                stack.callback(self._tripwire.close)
            try:
                self._make_databases()
                self._processes_at_work = self._seal.watch_later_processes()
                stack.enter_context(self._target.reserving())
                self._set_up()
                health = None
                with self._target.running():
                    self._run_steps()
                    health = self._target.health() if self._job.sweeps else self._attempt.health
                if health is None:
                    raise RunFailed("A step raised an exception, which the target swallowed.")
                self._attempt.health = health
            except StillWorking as error:
                failure = Failure("an end to all that the steps set off", str(error))
                self._attempt.stop(failure, Ending.HUNG)
            except CannotCheck as error:
                self._attempt.stop(Failure("evidence to check", str(error)), Ending.CANNOT_CHECK)
            except TargetBroke as error:
                self._attempt.stop(Failure(error.expected, error.problem, traceback=error.trace))
            except RunFailed as error:
                self._attempt.stop(Failure("a target that starts", str(error)))
        return self._summed_up()

    def only_tear_down(self) -> Attempt:
        """Cleans up after an attempt that was killed. Its tape is gone, so no model answers."""
        with tape.sealed(Player(Tape(), self._job.case.path), self._spec.allow_hosts) as self._seal:
            with suppress(CannotCheck):
                self._make_databases()  # in place of those that were left
            self._tear_down()
        self._attempt.clean(self._secrets.text)
        return self._attempt

    def _make_databases(self) -> None:
        urls: dict[str, str] = {}
        for name, written in self._spec.databases.items():
            urls[name] = url = filled_url(written, self._values, os.environ.get)
            require_apart(urls, self._job.work)
            with self._seal.only_model_calls():
                own = own_database(url, self._job.work, name)
                os.environ[name] = self._databases.enter_context(own)

    def _new_notebook(self) -> "Notebook":
        from agenarc.cases.audit.notebook import Notebook

        return Notebook(self._player, self._job.audition, self._spec.database_urls)

    def _new_tripwire(self) -> "Tripwire | None":
        if self._job.fault is None:
            return None
        from agenarc.cases.sweep.logbook import Logbook
        from agenarc.cases.sweep.tripwire import Tripwire

        logbook = Logbook(self._job.scratch)
        tripwire = Tripwire(self._job.fault, logbook, self._spec.target.has_tool_functions)
        self._player.on_answer = tripwire.on_answer
        return tripwire

    def _tear_down(self) -> None:
        self._progress("tearing down", self._secrets)
        try:
            try:
                if self._spec.teardown is not None:
                    self._call_hook(self._spec.teardown)
            finally:
                if self._spec.databases:
                    with self._seal.only_model_calls():
                        self._databases.close()
        except RunFailed as error:
            self._attempt.end(Ending.CHECK_CRASHED)
            self._attempt.failures.append(Failure("a tear-down that works", str(error)))
        if self._seal.has_started_any:
            self._progress(WAITING, self._secrets)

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
            provider=job.provider,
            is_swept=job.sweeps,
            crashes_at=self._saboteur.crashes_at,
            seconds_left=lambda: self._waits_end - time.monotonic(),
            processes_at_work=lambda: self._processes_at_work(),
            restarts=sum(step.action == "restart" for step in self._spec.steps),
            uses_checkpoints=job.sweeps and (not job.fault or job.fault.kind in AT_A_CHECKPOINT),
            will_be_killed=job.fault is not None and job.fault.kind == "crash",
            runs_here=self._tripwire.attach if self._tripwire else lambda stop: None,
            count_as_own=lambda pid: self._seal.count_as_own(pid),
        )

    def _set_up(self) -> None:
        """Calls the hook and then loads the target, which may read the hook's files on import."""
        if self._spec.setup:
            with _importing(freezes=not self._job.sweeps):
                self._modules.function(self._spec.setup)
            self._progress("setting up", self._secrets)
            self._values |= self._call_hook(self._spec.setup)
            self._player.note_secrets(self._values)
            self._progress(IMPORTING, self._secrets)
        self._processes_at_work = self._seal.watch_later_processes()  # a hook's are not the agent's
        with _importing(freezes=not self._job.sweeps):
            self._target.load()
            earlier = len(self._player.calls)
            for check in self._spec.checks:
                check.load(self._target.scene)
            disown(self._player.calls[earlier:], "check")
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
            disown(calls[earlier:], "hook")
        return result if isinstance(result, dict) else {}

    def _run_steps(self) -> None:
        def progress(doing: str) -> None:
            self._progress(doing, self._player.secrets)

        make: Callable[..., Stepper] = Stepper
        if self._job.sweeps:
            from agenarc.cases.run.swept_stepper import SweptStepper

            make = partial(SweptStepper, self._saboteur)
        stepper = self._stepper = make(
            self._job, self._target, self._attempt, self._narrator, progress, self._notebook
        )
        if not stepper.run():
            return
        if self._seal.has_started_any and self._player.ledger.unused:
            self._progress(WAITING, self._secrets)
            self._seal.wait()  # the calls that a thread or a child still owes must be checked too
        if self._spec.expect and not self._player.is_recording:
            self._calls_checked = len(self._player.calls)
        stepper.check_the_end()

    def _summed_up(self) -> Attempt:
        attempt, player = self._attempt, self._player
        close_tape(player, self._job, attempt)
        if gap := self._seal.gap:
            doubt_unguarded_children(attempt, self._spec, player, gap)
        if self._calls_checked is not None:
            doubt_late_calls(attempt, player.calls[self._calls_checked :])
        self._narrator.tell_new_calls()
        if self._stepper:
            self._stepper.close()
        attempt.fault_fired = self._saboteur.has_fired
        if self._notebook:
            attempt.findings = self._notebook.close(attempt, self._values)
        sum_up(attempt, self._job, player)
        return attempt


@contextmanager
def _importing(freezes: bool) -> Iterator[None]:
    """A sweep must not freeze, since it finds the tools among the objects that are collected."""
    modules = len(sys.modules)
    with collection_paused():
        yield
        if freezes and len(sys.modules) > modules + 100:
            gc.freeze()  # a framework has loaded, and no collection need walk it
