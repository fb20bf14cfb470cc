"""A bundle as a target, run on the graph engine."""

import asyncio
import shutil
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, get_args
from uuid import uuid4

from agenarc import engine, operators, runtime
from agenarc._base.process.census import account_for_child
from agenarc._base.rest.watch import Leftover
from agenarc._base.text import some_of
from agenarc._base.user_modules import users_code
from agenarc._base.values import as_data
from agenarc.cases.attempt import Health
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.placeholders import fill
from agenarc.cases.targets import Action, StepResult, Target, stop_on
from agenarc.config import Config, get_config
from agenarc.engine.events import CheckpointSaved, Event, Status
from agenarc.engine.state import ExecutionContext
from agenarc.errors import Halt, MissingExtra

T = TypeVar("T")
_Turn = Callable[..., Awaitable["runtime.RunResult"]]

_until_worker_ends = ExitStack()


class _Crash(Halt):
    """Stops a run as a kill would: with only what its checkpoints hold."""


class _ScratchMemory(operators.MemoryStore):
    is_scratch = True


@cache
def _resolved(folder: Path, name: str) -> Path:
    return (folder / name).resolve()


@cache
def _shared_flow(path: Path) -> "runtime.LiveFlow":
    flow = _until_worker_ends.enter_context(runtime.LiveFlow(path, print, always_pinned=False))
    if flow.plan.calls_model:
        operators.load_model_sdk()  # here, it is not under the case's deadline
    return flow


@cache
def _loop() -> asyncio.Runner:
    return _until_worker_ends.enter_context(asyncio.Runner())


def _run(work: Awaitable[T]) -> T:
    """Runs on the shared loop. `Runner.run` would also swap the signal handler, which is slow."""
    return _loop().get_loop().run_until_complete(work)


@cache
def _shared_runtime() -> "runtime.Runtime":
    """Serves the flows that keep nothing in it, so that its script interpreter stays warm."""
    return runtime.Runtime(Config({}), in_memory=True, resumable=False)


class FlowTarget(Target):
    """A flow, whose sessions carry over from step to step."""

    offers = (
        Target.offers
        | {"event", "confirm", "reason", "node", "restart"}
        | {"status", "state", "outputs", "path", "memory", "approvals"}
    )
    of_a_turn = Target.of_a_turn | {"status", "outputs", "path"}
    has_tool_functions = False

    flow: str
    """A bundle."""
    context: dict[str, Any] | None = None
    """The context that the conversation starts with, as if it had had earlier turns."""
    sessions: dict[str, dict[str, Any]] | None = None
    """The same for the sessions of events, by keys such as `user_id=ann`."""

    def mistakes(self, folder: Path) -> Iterator[tuple[str, str]]:
        if not (folder / self.flow).exists():
            yield "flow", f"there is no {self.flow} beside the case."

    @property
    def workspace(self) -> Path:
        return self._workspace

    @property
    def faults(self) -> frozenset[str]:
        return frozenset({"interrupt"})

    def load(self) -> None:
        self._path = _resolved(self.scene.folder, self.flow)
        if _shared_flow(self._path).is_edited():
            _shared_flow.cache_clear()
        self._plan = _shared_flow(self._path).plan
        may_set_variables = "env" in self.scene.uses or "setup" in self.scene.uses
        if may_set_variables or self._plan.allowed_env or self._plan.has_plugins:
            runtime.learn_secrets(self.scene.player.secrets, self._plan, config=Config({}))
        self._workspace = self._path if self._path.is_dir() else self.scene.work
        self._result: runtime.RunResult | None = None
        self._latest: dict[str, runtime.RunResult] = {}
        # The messages of each session that waits for an approval, which `serve` would queue.
        self._queued: dict[str, deque[Action]] = defaultdict(deque)
        self._effects = Counter[str]()
        self._checkpoints = self._calls_saved = 0
        self._is_on_disk = self.scene.uses_checkpoints or "restart" in self.scene.uses

    @contextmanager
    def running(self) -> Iterator[None]:
        player, name = self.scene.player, self.scene.provider
        steps = list(self._plan.all_steps())
        may_write = any(step.may_change_files for step in steps)
        keeps_state = may_write or self._plan.can_wait or any(s.traits.uses_memory for s in steps)
        is_own = keeps_state or self._is_on_disk or player.is_recording or "env" in self.scene.uses
        # Effects are counted at their checkpoints, which the shared runtime does not save.
        is_own |= self.scene.is_swept and any(
            s.saves and not s.traits.safe_to_repeat for s in steps
        )
        with ExitStack() as stack:
            self._opened = stack
            self._residents = set(threading.enumerate())
            if may_write and self._path.is_dir():
                self._workspace = self._copy_bundle()
                self._plan = stack.enter_context(runtime.open_flow(self._workspace))
            provider = get_config().provider(name) if name else None
            self._conversation = runtime.Conversation(
                self._new_runtime() if is_own else _shared_runtime(),
                # After a crash the tape goes back to the last checkpoint, and not to its start.
                runtime.TapeLink.of(player, provider=provider, rewinds=False),
                concurrency=1,
                tolerates_drift=True,
            )
            for session, values in ({"": self.context} | (self.sessions or {})).items():
                if values is not None:
                    filled = deepcopy(fill(values, self.scene.values))
                    self._conversation.contexts[session] = ExecutionContext(filled)
            if is_own:
                stack.callback(lambda: _run(self._conversation.runtime.aclose()))
            self._turn: asyncio.Future[Any] | None = None
            self.scene.runs_here(partial(stop_on, _loop().get_loop(), self._cancel))
            yield
            if not (users_code.has_run or "teardown" in self.scene.uses):
                account_for_child()  # any is an idle interpreter, so the seal need not search

    def perform(self, action: Action) -> StepResult:
        if action.name == "restart":
            self._restart()
            if self._workspace != self._path and self._path.is_dir():  # it may have edited itself
                self._plan = self._opened.enter_context(runtime.open_flow(self._workspace))
            return StepResult()
        if action.name == "confirm":
            decision = engine.Decision(action.value, action.args, action.reason)
            return self._confirm(decision, action.node)
        is_event = action.name == "event"
        session = runtime.session_of(self._plan, action.value) if is_event else ""
        self._queued[session].append(action)
        if session in self._conversation.waiting:
            self._conversation.session, self._result = session, self._latest[session]
        return self._work_off(session, StepResult())

    def pause(self, seconds: float) -> StepResult | None:
        self._let_run(seconds)
        conversation = self._conversation
        for session, run_id in conversation.waiting.items():
            pending = conversation.runtime.checkpoints.approvals.pending(run_id)
            if len(pending) < len(self._latest[session].approvals):  # one has expired
                resume = partial(conversation.resume, self._plan, run_id)
                return self._work_off(session, self._take_turn(resume, run_id))
        return None

    def _confirm(self, decision: "engine.Decision", node: str) -> StepResult:
        """Decides the first request, or the `node`'s, in the latest step's session or else any."""
        conversation = self._conversation
        pending = conversation.approvals()
        if not pending:
            return StepResult(error="There is nothing to confirm: no run waits for an approval.")
        if not (named := [each for each in pending if node in ("", each.node)]):
            waiting = some_of([each.node for each in pending])
            return StepResult(error=f"There is nothing to confirm at {node}, only at {waiting}.")
        asked = min(named, key=lambda each: each.session != conversation.session)
        decide = partial(conversation.decide, self._plan, asked.id, decision)
        return self._work_off(asked.session, self._take_turn(decide, asked.run_id))

    def _work_off(self, session: str, result: StepResult) -> StepResult:
        """Runs the session's messages until one waits or fails, and gives the last one's result."""
        conversation, queued = self._conversation, self._queued[session]
        while queued and session not in conversation.waiting and result.error is None:
            action, run_id = queued.popleft(), str(uuid4())
            send = conversation.send_event if action.name == "event" else conversation.send
            result = self._take_turn(partial(send, self._plan, action.value, run_id=run_id), run_id)
        return result

    def _take_turn(self, turn: _Turn, run_id: str) -> StepResult:
        self._result = None
        try:
            run = self._result = self._survive(turn, run_id)
        except MissingExtra:
            raise
        except asyncio.CancelledError:
            return StepResult(error="The run was interrupted.")
        except Halt as halt:
            return StepResult(error=str(halt))
        self._latest[self._conversation.session] = run
        self.settle()
        if run.status == "waiting" and run.answer is None:
            return StepResult()
        if run.status in ("success", "waiting"):
            return self.answer(run.answer)
        error = f"The run was {run.status}: {run.error}"
        return replace(self.answer(run.answer), error=error, outcome_key="status")

    def settle(self) -> None:
        if users_code.has_run:
            super().settle()

    def _leftovers(self) -> list[Leftover]:
        if not users_code.has_run:
            return []
        return self._left_in_process(_loop().get_loop(), self._residents)

    def _let_run(self, seconds: float) -> None:
        _run(asyncio.sleep(seconds))  # a plugin may have left a task on the loop

    def read(self, evidence: str) -> Any:
        if evidence == "memory":
            return as_data(self._memory())
        if evidence == "approvals":
            shown = ("session", "node", "message", "request")
            pending = self._conversation.approvals()
            return as_data([{name: getattr(asked, name) for name in shown} for asked in pending])
        if evidence == "state":
            context = self._conversation.context
            return as_data(context.values if context else {})
        if self._result is None:
            raise CannotCheck(evidence, "the flow has no finished run.")
        return as_data(getattr(self._result, "order" if evidence == "path" else evidence))

    def possible_values(self, evidence: str) -> Collection[str]:
        if evidence == "path":
            return [step.id for step in self._plan.steps]
        return get_args(Status) if evidence == "status" else ()

    def health(self) -> Health:
        contexts = self._conversation.contexts.values()
        lists = [v for context in contexts for v in context.values.values() if isinstance(v, list)]
        messages = sum(isinstance(item, dict) and "role" in item for each in lists for item in each)
        return Health(self._effects, messages=messages, checkpoints=self._checkpoints)

    def _survive(self, turn: _Turn, run_id: str) -> "runtime.RunResult":
        """Takes a turn, and resumes it in a new runtime if the sweep crashes it."""
        player = self.scene.player
        listener = self._count_effects if self.scene.is_swept else None
        self._calls_saved = len(player.calls)
        try:
            running = asyncio.ensure_future(turn(listener=listener), loop=_loop().get_loop())
            self._turn = running
            return _run(running)
        except _Crash:
            player.rewind(self._calls_saved)
            self._restart()
            return _run(self._conversation.resume(self._plan, run_id, listener=listener))

    def _cancel(self) -> bool:
        return self._turn is not None and self._turn.cancel()

    def _restart(self) -> None:
        _run(self._conversation.runtime.aclose())
        self._conversation.restart(self._new_runtime(), self._plan)

    def _new_runtime(self) -> "runtime.Runtime":
        scene, target = self.scene, self

        class WatchedStore(engine.CheckpointStore):
            is_scratch = True

            def append(self, *arguments: Any, **options: Any) -> None:
                target._checkpoints += 1
                target._crash_if_due("crash-before")
                super().append(*arguments, **options)
                target._calls_saved = len(scene.player.calls)
                target._crash_if_due("crash-after")

        providers = get_config().get("providers", {}) if scene.player.is_recording else {}
        made = runtime.Runtime(
            Config({"providers": providers} if providers else {}),
            checkpoints=WatchedStore(scene.scratch / "runs" if self._is_on_disk else None),
            memory=_ScratchMemory(scene.scratch / "memory" if self._is_on_disk else None),
            secrets=scene.player.secrets,
        )
        if scene.is_swept and "env" not in scene.uses:
            made._borrow_from(_shared_runtime())
        return made

    def _crash_if_due(self, kind: str) -> None:
        if self.scene.crashes_at(kind, self._checkpoints):
            raise _Crash("The sweep crashed the run.")

    def _count_effects(self, event: Event) -> None:
        # This event comes just before the node's work, and only if no crash came first.
        if isinstance(event, CheckpointSaved) and event.when == "before":
            step = self._plan.step_at(event.scope, event.node)
            is_vouched_for = "idempotent" in step.node.model_fields_set and step.node.idempotent
            if not (step.traits.safe_to_repeat or is_vouched_for):
                self._effects[f"node {'/'.join((*event.scope, event.node))}"] += 1

    def _memory(self) -> dict[str, Any]:
        """Gives what the latest step's session can read, and the other sessions' keys apart."""
        own = self._conversation.session
        memory = dict(self._memory_of(self._plan, None)) | dict(self._memory_of(self._plan, own))
        for session in sorted(self._queued.keys() - {own}):
            memory.update(self._memory_of(self._plan, session, f"{session}/"))
        return memory

    def _memory_of(
        self, plan: "engine.Plan", session: str | None, prefix: str = ""
    ) -> Iterator[tuple[str, Any]]:
        stored = self._conversation.runtime.memory.items(plan.bundle.location.identity, session)
        yield from ((prefix + key, value) for key, value in stored.items())
        for step in plan.steps:
            if step.traits.child:
                yield from self._memory_of(step.traits.child, session, f"{prefix}{step.id}/")

    def _copy_bundle(self) -> Path:
        """Copies the bundle, and the children that lie beside it, into the work folder."""
        roots = {plan.bundle.root or plan.bundle.location.path for plan in self._plan.family()}
        outside = [root for root in roots if not root.is_relative_to(self._path)]
        base = next(p for p in self._path.parents if all(o.is_relative_to(p) for o in outside))
        for source in sorted([self._path, *outside]):
            copy = self.scene.work / source.relative_to(base)
            if source.is_dir():
                shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy)
        return self.scene.work / self._path.relative_to(base)
