"""A bundle, on the graph engine."""

import asyncio
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from agenarc._base.values import as_data
from agenarc.cases.file.schema import CaseStep
from agenarc.cases.run.jobs import Health
from agenarc.cases.sweep.faults import FaultyPlayer
from agenarc.cases.targets.base import Driver, Seen
from agenarc.config import Config, get_config
from agenarc.engine import Plan
from agenarc.engine.events import CheckpointSaved, Event, Status
from agenarc.errors import Halt
from agenarc.runtime import RunResult, Runtime, StandIns, TapeLink, open_flow
from agenarc.runtime.events import event_inputs, without_event

# The engine makes these safe to run again: the same write, or a model call that costs only money.
_SAFE_TO_REPEAT = {"LLM_Task", "Memory_I/O", "Asset_Writer", "Runtime_Reload", "SubGraph"}
_CHANGE_NO_FILES = {"LLM_Task", "Memory_I/O", "SubGraph"}
_for_good = ExitStack()


class _Crash(Halt):
    """Stops a run as a kill would: with only what its checkpoints hold."""


@cache
def _shared_plan(path: Path) -> Plan:
    plan = _for_good.enter_context(open_flow(path))
    if any(step.node.type == "LLM_Task" for member in plan.family() for step in member.steps):
        import_module("openai.resources.chat")  # here, it is not under the case's deadline
    return plan


@cache
def _runner() -> asyncio.Runner:
    return _for_good.enter_context(asyncio.Runner())


@cache
def _shared_runtime() -> Runtime:
    """For flows that keep nothing in it. Its script interpreter stays warm."""
    return Runtime(Config({}), in_memory=True)


class FlowDriver(Driver):
    def load(self) -> None:
        self._path = (self.job.case.folder / str(self.target.flow)).resolve()
        self._plan = _shared_plan(self._path)
        self._result: RunResult | None = None
        self._context: Any = None
        self._effects = Counter[str]()
        self._calls_saved = 0
        self._on_disk = self.job.sweeps or any(step.restart for step in self.job.case.spec.steps)

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            steps = [step for plan in self._plan.family() for step in plan.steps]
            may_write = any(s.traits.effect and s.node.type not in _CHANGE_NO_FILES for s in steps)
            if self._path.is_dir():
                self.workspace = self._path
                if may_write:
                    self.workspace = self._copy_bundle()
                    self._plan = stack.enter_context(open_flow(self.workspace))
            keeps_state = may_write or any(step.node.type == "Memory_I/O" for step in steps)
            if keeps_state or self._on_disk or self.job.record or self.job.case.spec.env:
                self._start()
                stack.callback(self._stop)
            else:
                self._runtime = _shared_runtime()
            yield

    def perform(self, step: CaseStep, given: Any) -> Seen:
        if step.restart:
            self._stop()
            self._start()
            self._context = None
            return Seen()
        inputs = {"payload": given} if step.event is None else event_inputs(given)
        inputs["_session_first_run"] = self._context is None
        try:
            result = self._result = self._run(inputs)
        except Halt as halt:
            return Seen(error=str(halt))
        if result.status != "failed":
            self._context = result.context
            if step.event is not None:
                without_event(self._context, given)
        seen = self.answered(result.answer)
        if result.status == "success":
            return seen
        return replace(
            seen, error=f"The run was {result.status}: {result.error}", outcome_key="status"
        )

    def read(self, key: str) -> Any:
        if key == "memory":
            return as_data(dict(self._memory_of(self._plan)))
        if key == "state":
            return as_data(self._context.values if self._context else {})
        attribute = {"status": "status", "outputs": "outputs", "path": "order"}[key]
        return as_data(getattr(self._result, attribute, None))

    def possible_values(self, key: str) -> Collection[str]:
        if key == "path":
            return [step.id for step in self._plan.steps]
        return get_args(Status) if key == "status" else ()

    def _memory_of(self, plan: Plan, prefix: str = "") -> Iterator[tuple[str, Any]]:
        for key, value in self._runtime.memory.items(plan.bundle.location.identity).items():
            yield prefix + key, value
        for step in plan.steps:
            if step.traits.child:
                yield from self._memory_of(step.traits.child, f"{prefix}{step.id}/")

    def health(self) -> Health:
        lists = [value for value in self.read("state").values() if isinstance(value, list)]
        messages = sum(
            isinstance(item, dict) and "role" in item for items in lists for item in items
        )
        return Health(self._effects, messages=messages)

    def _copy_bundle(self) -> Path:
        """With any children that lie beside it, at the same relative places."""
        roots = {plan.bundle.root or plan.bundle.location.path for plan in self._plan.family()}
        outside = [root for root in roots if not root.is_relative_to(self._path)]
        base = next(
            p for p in self._path.parents if all(root.is_relative_to(p) for root in outside)
        )
        for source in sorted([self._path, *outside]):
            copy = self.job.work / source.relative_to(base)
            if source.is_dir():
                shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy)
        return self.job.work / self._path.relative_to(base)

    def _start(self) -> None:
        folders = {
            "checkpoint_dir": self.job.scratch / "runs",
            "storage_dir": self.job.scratch / "memory",
        }
        providers = (
            {"providers": get_config().get("providers", {})} if self.player.is_recording else {}
        )
        self._runtime = Runtime(
            Config({"agent": folders, **providers}), in_memory=not self._on_disk
        )
        if self.job.sweeps:
            self._watch_checkpoints()

    def _stop(self) -> None:
        _runner().run(self._runtime.aclose())

    def _run(self, inputs: dict[str, Any]) -> RunResult:
        listener = self._count_effects if self.job.sweeps else None
        self._calls_saved = len(self.player.calls)
        try:
            return _runner().run(
                self._runtime.run(
                    self._plan,
                    inputs,
                    context=self._context,
                    tape=self._link(),
                    listener=listener,
                    concurrency=1,
                )
            )
        except _Crash:
            assert isinstance(self.player, FaultyPlayer)
            self.player.rewind(self._calls_saved)
            self._stop()
            self._start()
            run_id = self._runtime.checkpoints.runs()[0].id
            return _runner().run(
                self._runtime.resume(self._plan, run_id, tape=self._link(), listener=listener)
            )

    def _link(self) -> TapeLink:
        """Without the player itself, which the engine would take back to the start on resuming."""
        transport = self.player.transport()
        if not self.player.is_recording:
            return TapeLink(transport, providers=StandIns(self.player))
        if self.job.provider is None:
            return TapeLink(transport)
        provider = get_config().provider(self.job.provider)
        return TapeLink(transport, providers=lambda choices, messages: [provider])

    def _watch_checkpoints(self) -> None:
        store, append = self._runtime.checkpoints, self._runtime.checkpoints.append

        def append_or_crash(*arguments: Any) -> None:
            self.checkpoints += 1
            self._crash_if("crash-before")
            append(*arguments)
            self._calls_saved = len(self.player.calls)
            self._crash_if("crash-after")

        store.append = append_or_crash  # type: ignore[method-assign, assignment]

    def _crash_if(self, kind: str) -> None:
        if isinstance(self.player, FaultyPlayer) and self.job.fault == (
            kind,
            (self.checkpoints, 1),
        ):
            self.player.fired = True
            raise _Crash("The sweep crashed the run.")

    def _count_effects(self, event: Event) -> None:
        # This event comes just before the node's work, and only if no crash came first.
        if not isinstance(event, CheckpointSaved) or event.when != "before":
            return
        plan = self._plan
        for name in (*event.scope, event.node):
            step = plan.steps[plan.graph.numbers[name]]
            plan = step.traits.child or plan
        is_vouched_for = "idempotent" in step.node.model_fields_set and step.node.idempotent
        if step.node.type not in _SAFE_TO_REPEAT and not is_vouched_for:
            self._effects[f"node {'/'.join((*event.scope, event.node))}"] += 1
