"""One run of a case, inside a worker."""

import asyncio
import gc
import inspect
import shutil
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from agenarc._base.documents.files import collection_paused
from agenarc._base.secrets import map_text
from agenarc._base.user_modules import own_function
from agenarc._base.values import as_text
from agenarc.cases.checks.expectations import Evidence, tokens_of
from agenarc.cases.matchers import search, show
from agenarc.cases.checks.rubric import NoVerdict
from agenarc.cases.placeholders import fill, fill_text
from agenarc.cases.file.schema import CaseStep, Expect
from agenarc.cases.run.jobs import IMPORTING, Attempt, FaultSite, Job
from agenarc.cases.run.transcript import Narrator, fingerprint
from agenarc.cases.sweep.faults import FaultyPlayer, is_agents_model_call
from agenarc.cases.targets import driver_class
from agenarc.cases.targets import Driver, Seen
from agenarc.config import get_config
from agenarc.errors import AgenArcError, RunFailed, describe_error
from agenarc.reports import Failure, Line
from agenarc.tape import (
    LOOPBACK,
    Player,
    Recorder,
    Tape,
    TapeFile,
    Upstream,
    attached,
    expand,
    off_tape,
    placeholder_keys,
    read_tape,
)

_LONGEST_LINE = 4000

Progress = Callable[[str], None]
"""Is told what the case is about to do. Its deadline runs except while it is importing."""


class CaseRun:
    def __init__(self, job: Job, progress: Progress) -> None:
        self._job, self._spec = job, job.case.spec
        self._progress = progress
        self._values: dict[str, Any] = {**job.case.row, "work": str(job.work)}
        self._attempt = Attempt()
        self._asked: list[str] = []
        self._narrator = Narrator()
        self._told = 0
        self._handled: list[Any] = []

    def run(self) -> Attempt:
        """Raises AgenArcError if the case cannot run at all."""
        self._player = self._open_tape()
        self._player.made("folder", self._job.work)
        self._copy_files()
        hosts = (*LOOPBACK, *self._spec.allow_hosts)
        with ExitStack() as stack:
            if self._job.provider:  # the recorder puts the real key in
                stack.enter_context(placeholder_keys.held())
            stack.enter_context(attached(self._player, allow_hosts=hosts))
            self._driver = self._new_driver()
            stack.callback(self.tear_down)
            try:
                self._set_up()
                with self._driver.running():
                    self._run_steps()
                    if self._job.sweeps:
                        self._attempt.health = self._driver.health()
            except RunFailed as error:
                self._attempt.error = str(error)
                self._attempt.failures.append(Failure("a target that starts", str(error)))
        self._close_tape()
        return self._summed_up()

    def _new_driver(self) -> Driver:
        with _importing():
            kind = driver_class(self._spec.target.kind)
        return kind(self._job, self._player, self._values)

    def _set_up(self) -> None:
        """The hook comes first, since a module may read what it makes as it is imported."""
        if self._spec.setup:
            with _importing():
                own_function(self._spec.setup, self._job.case.folder)
            self._progress("setting up")
            self._values |= self._call_hook(self._spec.setup)
            self._progress(IMPORTING)
        with _importing():
            self._driver.load()
        self._progress("starting")

    def tear_down(self) -> None:
        self._progress("tearing down")
        try:
            self._call_hook(self._spec.teardown)
        except RunFailed as error:
            self._attempt.crashed_check = True
            self._attempt.failures.append(Failure("a tear-down that works", str(error)))

    def _open_tape(self) -> Player:
        job, path = self._job, self._job.case.tape_path(bool(self._job.record))
        if path and job.record:
            upstream = Upstream() if self._spec.target.command else None
            upstream = (
                Upstream.of(get_config().provider(job.provider)) if job.provider else upstream
            )
            return Recorder(path, missing=job.record == "missing", upstream=upstream)
        if path is None:
            assert isinstance(self._spec.tape, TapeFile)
            written = self._spec.tape.model_dump(exclude_unset=True, warnings=False)
            filled = map_text(written, self._in_tape)
            path = job.case.path
            tape = expand(self._spec.tape if filled == written else TapeFile(**filled), path)
        elif self._spec.tape is None and not path.exists():
            tape = Tape()
        else:
            tape = _cached_tape(path, path.stat().st_mtime_ns if path.exists() else 0)
        return FaultyPlayer(tape, path, job.fault) if job.fault else Player(tape, path)

    def _in_tape(self, text: str, key: str | None) -> Any:
        is_always_text = key in (None, "say", "think", "message", "user", "system", "tool_result")
        return fill_text(text, self._values) if is_always_text else fill(text, self._values)

    def _copy_files(self) -> None:
        for name in self._spec.copy_:
            source = (self._job.case.folder / name).resolve()
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, self._job.work / source.name)

    def _call_hook(self, name: str | None) -> dict[str, Any]:
        """A hook may take the work folder, and may return values for placeholders."""
        if name is None:
            return {}
        hook = own_function(name, self._job.case.folder)
        try:
            with off_tape():
                result = hook(self._job.work) if inspect.signature(hook).parameters else hook()
                result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except Exception as error:
            raise RunFailed(f"{name} raised {describe_error(error)}") from error
        return result if isinstance(result, dict) else {}

    def _run_steps(self) -> None:
        last_turn = Seen()
        for number, step in enumerate(self._spec.steps, 1):
            self._progress(f"step {number} ({step.action})")
            first_call = len(self._player.calls)
            seen = self._act(step, number)
            last_turn = last_turn if step.action in ("restart", "request") else seen
            if seen.error and not _expects_failure(step.expect, seen):
                self._attempt.error = seen.error
                self._fail(f"step {number}", Failure("success", seen.error, traceback=seen.trace))
                return
            held = self._check(step.expect, seen, first_call, f"step {number}")
            if not held and not self._player.is_recording:  # a recording needs every step's turns
                return
            for name, place in step.capture.items():
                if (value := search(place, seen.json)) is None:
                    self._fail(f"step {number}", Failure(f"{place} to capture", show(seen.json)))
                    return
                self._values[name] = value
        self._check(self._spec.expect, last_turn, 0, "at the end")

    def _act(self, step: CaseStep, number: int) -> Seen:
        given = step.model_dump(include={step.action}, by_alias=True, exclude_unset=True)[
            step.action
        ]
        filled = (
            fill_text(given, self._values) if step.action == "chat" else fill(given, self._values)
        )
        if step.action in ("chat", "input", "event"):
            self._asked.append(as_text(filled))
        self._say(
            "step", f"{number}. {step.action}" + f": {as_text(filled)}" * (filled is not True)
        )
        seen = self._driver.act(step, filled)
        self._narrate()
        self._handled += [filled, seen.json]
        self._attempt.replies.append("" if seen.reply is None else as_text(seen.reply))
        if seen.http:
            self._say("response", f"{seen.http} {show(seen.json)}")
        elif seen.error or seen.reply is not None:
            self._say("error" if seen.error else "reply", seen.error or as_text(seen.reply))
        return seen

    def _check(self, expect: Expect | None, seen: Seen, first_call: int, where: str) -> bool:
        if expect is None:
            return True
        evidence = Evidence(self._driver, self._player, seen, first_call, self._asked, self._values)
        try:
            failures = list(evidence.failures(expect))
        except (NoVerdict, RunFailed) as error:
            failures = [Failure("evidence to check", str(error))]
        except AgenArcError:
            raise
        except Exception as error:
            self._attempt.crashed_check = True
            failures = [
                Failure("a check that runs", describe_error(error), "", traceback.format_exc())
            ]
        self._narrate()
        for verdict in evidence.verdicts:
            self._say("judge (model-graded)", verdict)
        self._attempt.model_graded += len(evidence.verdicts)
        self._attempt.held += 0 if failures else len(expect.given())
        for failure in failures:
            self._fail(where, failure)
        return not failures

    def _fail(self, where: str, failure: Failure) -> None:
        self._attempt.failures.append(replace(failure, expected=f"{where}: {failure.expected}"))

    def _say(self, role: str, text: str) -> None:
        self._attempt.transcript.append(Line(role, text))

    def _narrate(self) -> None:
        calls = self._player.calls[self._told :]
        self._attempt.transcript += self._narrator.lines(calls)
        self._told += len(calls)

    def _close_tape(self) -> None:
        """A recording is kept even if an expectation failed: that is the agent's real score."""
        attempt, player = self._attempt, self._player
        cut_short = len(attempt.replies) < len(self._spec.steps) or bool(attempt.error)
        if isinstance(player, Recorder) and not player.calls and not player.path.exists():
            return
        try:
            player.close(failed=cut_short)
        except RunFailed as error:
            # First, because whatever else failed is likely its result. Unused turns are not.
            is_root = bool(player.ledger.faults)
            if is_root or not attempt.failures:
                advice = "" if player.tape.turns or player.is_recording else _HOW_TO_RECORD
                attempt.failures.insert(
                    0, Failure("a run that stays on its tape", str(error), advice)
                )
        ledger = player.ledger
        attempt.left_tape, attempt.unused_turns = bool(ledger.faults), bool(ledger.unused)
        attempt.notes += [player.outcome] if isinstance(player, Recorder) else ledger.notes

    def _summed_up(self) -> Attempt:
        attempt, player = self._attempt, self._player
        self._narrate()
        own = list(filter(is_agents_model_call, player.calls))
        paid = [
            call for call in player.calls if call.outcome == "recorded" and call.request.dialect
        ]
        counted = paid if player.is_recording else own
        attempt.calls, attempt.tokens = len(counted), tokens_of(counted)
        if self._job.sweeps:
            plays = Counter[int | None]()
            for call in own:
                plays[call.turn] += 1
                if call.turn and call.reply and call.response.is_success:
                    attempt.sites.append(
                        FaultSite((call.turn, plays[call.turn]), bool(call.reply.calls))
                    )
            attempt.sites.sort()
            attempt.said = [
                call.reply.text for call in own if call.reply and call.reply.text.strip()
            ]
            attempt.checkpoints = self._driver.checkpoints
        if isinstance(player, FaultyPlayer):
            attempt.fault_fired = player.fired
        if self._job.fingerprints:
            attempt.fingerprint = fingerprint(player, attempt.replies)
        player.note_secrets(self._handled)
        return _fit_for_reports(attempt, player.without_secrets)


_HOW_TO_RECORD = "The case has no tape yet. Write one, or run `agenarc lab record` on the case."


@contextmanager
def _importing() -> Iterator[None]:
    modules = len(sys.modules)
    with collection_paused():
        yield
        if len(sys.modules) > modules + 100:
            gc.freeze()  # a framework has loaded, and no collection need walk it


@lru_cache(maxsize=16)
def _cached_tape(path: Path, changed_at: int) -> Tape:
    return read_tape(path)


def _expects_failure(expect: Expect | None, seen: Seen) -> bool:
    """The case says how this step should end, so the ending is for that expectation to judge."""
    if expect is None:
        return False
    ending = getattr(expect, seen.outcome_key or "error")
    only_rules_one_out = isinstance(ending, dict) and ending.keys() == {"not"}
    return expect.error is not None or (ending is not None and not only_rules_one_out)


def _fit_for_reports(attempt: Attempt, clean: Callable[[str], str]) -> Attempt:
    def short(text: str) -> str:
        text = clean(text)
        return (
            text
            if len(text) <= _LONGEST_LINE
            else f"{text[:_LONGEST_LINE]}... [{len(text):,} in all]"
        )

    attempt.transcript = [Line(line.role, short(line.text)) for line in attempt.transcript]
    attempt.failures = [Failure(*map(clean, vars(f).values())) for f in attempt.failures]
    attempt.error = attempt.error and clean(attempt.error)
    attempt.replies = list(map(clean, attempt.replies))
    attempt.said = list(map(clean, attempt.said))
    return attempt
