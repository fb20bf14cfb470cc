"""Runs a plan: round after round, each in file order, with the flow's error handling."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from agenarc.engine.attempts import attempt, fill_templates
from agenarc.engine.contract import Held, NodeCall, NodeFailure, Outputs
from agenarc.engine.events import (
    AttemptFailed,
    Event,
    Listener,
    NodeFinished,
    NodeGated,
    Scope,
    Status,
)
from agenarc.engine.frontier import Frontier
from agenarc.engine.journal import Attempt, RunJournal
from agenarc.engine.overlap import PendingWrites
from agenarc.engine.plan import Plan, Step
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError

# A long stretch of nodes that never wait must still let other tasks, and cancellation, in.
_NODES_BETWEEN_PAUSES = 500


@dataclass
class RunResources:
    """What a run has in common with the runs of its SubGraphs."""

    run_id: str
    journal: RunJournal
    listener: Listener | None
    concurrency: int
    services: Any
    """For the operators. The engine does not look inside."""
    environment: Mapping[str, str]
    rerun_in_flight: bool = False


class _Started(NamedTuple):
    call: NodeCall
    task: "asyncio.Task[Attempt]"


class _Result(NamedTuple):
    outputs: Outputs
    failed: bool


class _Fatal(Exception):
    """A failure that nothing on the node handles."""

    def __init__(self, step: Step, failure: NodeFailure, aborts: bool = False) -> None:
        self.step = step
        self.failure = failure
        self.aborts = aborts


class Run:
    """One run of one flow. `caller` is the SubGraph node that it runs for, if any."""

    def __init__(
        self,
        plan: Plan,
        context: ExecutionContext,
        shared: RunResources,
        caller: NodeCall | None = None,
    ) -> None:
        self.plan = plan
        self.context = context
        self.shared = shared
        self.listener = shared.listener
        self.parent = caller.run if caller else None
        self.scope: Scope = (*caller.run.scope, caller.step.id) if caller else ()
        self.path: str = f"{caller.run.path}{caller.step.number}#{caller.number}/" if caller else ""
        self.replay_only = bool(caller and caller.replayed)
        self.attempts = [0] * len(plan.steps)

        self.status: Status = "success"
        self.error: str | None = None
        # The latest outputs of each node that ran, and the nodes in the order that they finished.
        self.outputs: dict[str, Outputs] = {}
        self.order: list[str] = []
        self.held: Held = {}

        self._frontier = Frontier(plan.graph, plan.joins)
        self._slots = asyncio.Semaphore(shared.concurrency)
        # Fallbacks that have run, and wait for their turn to send their outputs on.
        self._rescues: dict[int, _Result] = {}
        self._until_pause = _NODES_BETWEEN_PAUSES
        context.facts = _facts(plan, shared.run_id)

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)

    async def execute(self) -> None:
        try:
            await self._rounds()
        except _Fatal as fatal:
            self.error = f"node '{fatal.step.id}' failed: {fatal.failure.message}"
            handler = self.plan.graph.error_node
            if handler is not None and handler != fatal.step.number and not fatal.aborts:
                await self._run_error_node(self.plan.steps[handler], fatal)
            self.status = "failed"

    async def _run_error_node(self, handler: Step, cause: _Fatal) -> None:
        self._rescues.clear()
        self._frontier.divert(handler.number)
        try:
            result = await self._stand_in(handler, cause.step, cause.failure, {}, ())
            self._frontier.settle(handler.number, *result)
            await self._rounds()
        except _Fatal as fatal:
            self.error = f"{self.error} Then '{fatal.step.id}' failed too: {fatal.failure.message}"

    async def _rounds(self) -> None:
        frontier, steps, standby = self._frontier, self.plan.steps, self.plan.graph.standby
        early: dict[int, _Started] = {}
        try:
            while numbers := frontier.next_round():
                for position, number in enumerate(numbers):
                    step = steps[number]
                    if number in self._rescues:
                        frontier.settle(number, *self._rescues.pop(number))
                    elif number in standby or frontier.is_gated(number):
                        frontier.settle(number, None)
                        self.emit(NodeGated(self.scope, step.id))
                    else:
                        self._check_laps(step)
                        if step.traits.overlaps and number not in early:
                            self._start_early(numbers, position, early)
                        inputs = frontier.inputs(number)
                        frontier.settle(number, *await self._visit(step, inputs, early, ()))
                    self._until_pause -= 1
                    if not self._until_pause:
                        self._until_pause = _NODES_BETWEEN_PAUSES
                        await asyncio.sleep(0)
        finally:
            await _cancel([started.task for started in early.values()])

    def _start_early(self, numbers: list[int], first: int, early: dict[int, _Started]) -> None:
        """Starts the round's waiting nodes from `first` on, as far as that changes nothing."""
        if self.shared.concurrency == 1:
            return
        pending = PendingWrites(self.plan)
        for position in range(first, len(numbers)):
            number = numbers[position]
            step = self.plan.steps[number]
            if number in self._rescues or number in self.plan.graph.standby:
                continue
            if self._frontier.is_gated(number):
                continue
            if step.traits.overlaps:
                call = NodeCall(self, step, self._frontier.inputs(number))
                try:
                    if pending.may_affect(step) or self._too_many_laps(step):
                        return
                    fill_templates(call)
                except (AgenArcError, ValidationError):
                    return  # It fails in its turn.
                early[number] = _Started(call, asyncio.create_task(self._in_a_slot(call)))
            pending.add(step)

    async def _in_a_slot(self, call: NodeCall) -> Attempt:
        async with self._slots:
            return await attempt(call, filled=True)

    async def _visit(
        self, step: Step, inputs: dict[str, Any], early: dict[int, _Started], chain: tuple[int, ...]
    ) -> _Result:
        """Runs a node to its end. `chain` is the failed nodes in whose place it runs."""
        if early and step.number in early:
            call, task = early.pop(step.number)
            result = await task
        else:
            call = NodeCall(self, step, inputs)
            result = await attempt(call)
        retries = 0
        while failure := result.failure:
            handling = step.node.error_handling
            if not handling or handling.strategy != "retry" or retries == handling.max_retries:
                if step.failure_is_data and (data := step.operator.failure_outputs(call, failure)):
                    return self._complete(step, data, failure.message)
                return await self._fail(step, failure, call.inputs, chain)
            retries += 1
            self.emit(AttemptFailed(self.scope, step.id, failure.message))
            self._set(f"retry_{step.id}", retries)
            call = NodeCall(self, step, inputs)
            result = await attempt(call)
        if result.partial:
            self._mark_partial(f"SubGraph '{step.id}' skipped a node that failed.")
        for store, writes in result.held.items() if result.held else ():
            self.held.setdefault(store, {}).update(writes)
        return self._complete(step, result.outputs or {}, None)

    def _complete(self, step: Step, outputs: Outputs, error: str | None) -> _Result:
        if step.number in self.plan.graph.loop_of:
            self._check_iterations(step, outputs)
        for key, port in step.stores.items():
            if port in outputs or not step.traits.routes:
                self._set(key, outputs.get(port))
        self._finish(step, "completed", outputs, error)
        return _Result(outputs, False)

    async def _fail(
        self, step: Step, failure: NodeFailure, inputs: dict[str, Any], chain: tuple[int, ...]
    ) -> _Result:
        handling = step.node.error_handling
        if handling and handling.strategy == "skip":
            self._mark_partial(f"node '{step.id}' was skipped: {failure.message}")
            self._finish(step, "skipped", {}, failure.message)
            return _Result({}, True)
        outputs = {"_error": failure.message}
        self._finish(step, "failed", outputs, failure.message)
        graph = self.plan.graph
        fallback = graph.fallback_of.get(step.number)
        if fallback is None or fallback in chain:
            raise _Fatal(step, failure, aborts=bool(handling and handling.strategy == "abort"))
        result = await self._stand_in(self.plan.steps[fallback], step, failure, inputs, chain)
        if any(link.edge is None and not link.back for link in graph.outgoing[step.number]):
            self._rescues[fallback] = result
        return _Result(outputs, True)

    async def _stand_in(
        self,
        handler: Step,
        failed: Step,
        failure: NodeFailure,
        failed_inputs: dict[str, Any],
        chain: tuple[int, ...],
    ) -> _Result:
        """Runs a fallback or the error node. With no data edges it gets `failed_inputs`."""
        self._set("_error_node_id", failed.id)
        self._set("_error_message", failure.message)
        self._set("_error_type", failure.kind)
        feeds = [link for link in self.plan.graph.incoming[handler.number] if link.source_port]
        inputs = self._frontier.inputs(handler.number)
        if not feeds:
            unshared = (*handler.defaults, *handler.node.config)
            inputs = {name: v for name, v in failed_inputs.items() if name not in unshared}
        for link in feeds:
            if link.source == failed.number and link.source_port == "_error":
                inputs[link.target_port] = failure.message
        return await self._visit(handler, inputs, {}, (*chain, failed.number))

    def _mark_partial(self, reason: str) -> None:
        self.status, self.error = "partial", self.error or reason

    def _finish(self, step: Step, state: Any, outputs: Outputs, error: str | None) -> None:
        self.outputs[step.id] = self.context.node_outputs[step.id] = outputs
        self.order.append(step.id)
        if self.listener:
            self.listener(NodeFinished(self.scope, step.id, state, outputs, error))

    def _set(self, key: str, value: Any) -> None:
        """A write that replaying the run makes again, and that so stays out of the journal."""
        self.context.set(key, value)
        self.context.take_changes()

    def _too_many_laps(self, step: Step) -> bool:
        loop = self.plan.graph.loop_of.get(step.number)
        return loop is not None and self._frontier.laps.get(loop, 0) > self.plan.loop_limits[loop]

    def _check_laps(self, step: Step) -> None:
        if self._frontier.laps and self._too_many_laps(step):
            self._stop_loop(step, self.plan.loop_limits[self.plan.graph.loop_of[step.number]])

    def _check_iterations(self, step: Step, outputs: Outputs) -> None:
        stated = step.settings.max_iterations
        if stated or step.traits.routes:
            limit = stated or self.plan.loop_limits[self.plan.graph.loop_of[step.number]]
            if self._frontier.stays_in_loop(step.number, outputs) > limit:
                self._stop_loop(step, limit)

    def _stop_loop(self, step: Step, limit: int) -> None:
        """Never handled on the node: skipping it would send the loop round again."""
        message = (
            f"its loop has gone round {limit} times without ending. If that is meant, raise "
            "config.max_iterations on the loop's Router."
        )
        self._finish(step, "failed", {"_error": message}, message)
        raise _Fatal(step, NodeFailure(message, "max_iterations"))


async def _cancel(tasks: "list[asyncio.Task[Attempt]]") -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.gather(*tasks, return_exceptions=True)


def _facts(plan: Plan, run_id: str) -> dict[str, Any]:
    graph, manifest = plan.graph, plan.bundle.manifest
    first = next(
        number
        for number, links in enumerate(graph.incoming)
        if number not in graph.standby and not any(link.source_port for link in links)
    )
    return {
        "execution_id": run_id,
        "graph_id": graph.ids[first],
        "_bundle_path": plan.bundle.root,
        "_gas_budget": manifest.permissions.gas_budget,
        "_max_memory_mb": manifest.permissions.max_memory_mb,
        "_manifest_autonomy_level": manifest.autonomy,
        "_vfs_permissions": manifest.permissions.paths,
    }
