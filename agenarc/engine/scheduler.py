"""Runs a plan: round after round, each in file order, with the flow's error handling."""

import asyncio
from itertools import count
from typing import Any

from pydantic import ValidationError

from agenarc.engine.approvals import RunWaits
from agenarc.engine.attempts import attempt, fill_templates
from agenarc.engine.contract import NodeCall, Plan, Run, Step
from agenarc.engine.errors import NodeFailure
from agenarc.engine.events import AttemptFailed, NodeFinished, NodeGated
from agenarc.engine.frontier import Frontier
from agenarc.engine.journal import AttemptResult
from agenarc.engine.state import PASSING, Inputs, Outputs
from agenarc.engine.templates import Key
from agenarc.errors import AgenArcError

_ERROR_KEYS = ("_error_node_id", "_error_message", "_error_type")
# A long stretch of nodes that never wait must still let other tasks, and cancellation, in.
_NODES_BETWEEN_PAUSES = 500

# The calls that were started ahead of their turn, by node.
_Early = dict[int, tuple[NodeCall, asyncio.Task[AttemptResult]]]
# The failed nodes in whose place a node runs.
_Chain = tuple[int, ...]
# The outputs that a node which has run sends on, and whether it failed.
_Settlement = tuple[Outputs, bool]


class _Fatal(Exception):
    """A failure that nothing on the node handles."""

    def __init__(self, step: Step, failure: NodeFailure, aborts: bool = False) -> None:
        self.step = step
        self.failure = failure
        self.aborts = aborts


async def execute(run: Run) -> None:
    """Runs the flow to its end, and leaves the result in `run`. It may raise RunWaits."""
    await _Scheduler(run).execute()
    values = run.context.values
    for key in [key for key in values if str(key).startswith(PASSING)]:
        del values[key]


class _Scheduler:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._plan = run.plan
        self._frontier = Frontier(run.plan.graph, run.plan.joins)
        self._slots = asyncio.Semaphore(run.shared.concurrency)
        # Fallbacks that have run, and wait for their turn to send their outputs on.
        self._rescues: dict[int, _Settlement] = {}
        self._turns = count(1)

    async def execute(self) -> None:
        try:
            await self._rounds()
        except _Fatal as fatal:
            self._run.error = f"node '{fatal.step.id}' failed: {fatal.failure.message}"
            handler = self._plan.graph.error_node
            if handler is not None and handler != fatal.step.number and not fatal.aborts:
                await self._run_error_node(self._plan.steps[handler], fatal)
            self._run.status = "failed"

    async def _run_error_node(self, handler: Step, cause: _Fatal) -> None:
        self._rescues.clear()
        self._frontier.divert(handler.number)
        try:
            result = await self._stand_in(handler, cause.step, cause.failure, {}, ())
            self._frontier.settle(handler.number, *result)
            await self._rounds()
        except _Fatal as fatal:
            also = f"Then '{fatal.step.id}' failed too: {fatal.failure.message}"
            self._run.error = f"{self._run.error} {also}"

    async def _rounds(self) -> None:
        frontier, steps, standby = self._frontier, self._plan.steps, self._plan.graph.standby
        early: _Early = {}
        try:
            while numbers := frontier.next_round():
                for position, number in enumerate(numbers):
                    step = steps[number]
                    if number in self._rescues:
                        frontier.settle(number, *self._rescues.pop(number))
                    elif number in standby or frontier.is_gated(number):
                        frontier.settle(number, None)
                        self._run.emit(NodeGated(self._run.scope, step.id))
                    else:
                        if frontier.laps and self._too_many_laps(step):
                            self._stop_loop(step, self._loop_limit(step))
                        if step.traits.overlaps and number not in early:
                            self._start_early(numbers, position, early)
                        inputs = frontier.inputs(number)
                        frontier.settle(number, *await self._visit(step, inputs, early, ()))
                    if next(self._turns) % _NODES_BETWEEN_PAUSES == 0:
                        await asyncio.sleep(0)
        except RunWaits:
            # What is under way has been paid for, and is kept for when the run goes on.
            await asyncio.gather(*(task for _, task in early.values()))
            raise
        finally:
            for _, task in early.values():
                task.cancel()
            if early:
                await asyncio.gather(*(task for _, task in early.values()), return_exceptions=True)

    def _start_early(self, numbers: list[int], first: int, early: _Early) -> None:
        """Starts the round's waiting nodes from `first` on, as far as that changes nothing."""
        if self._run.shared.concurrency == 1:
            return
        pending, standby = _PendingWrites(self._plan), self._plan.graph.standby
        for position in range(first, len(numbers)):
            number = numbers[position]
            step = self._plan.steps[number]
            if number in self._rescues or number in standby or self._frontier.is_gated(number):
                continue
            if step.traits.overlaps:
                call = NodeCall(self._run, step, self._frontier.inputs(number))
                try:
                    if pending.may_affect(step) or self._too_many_laps(step):
                        return
                    fill_templates(call)
                except (AgenArcError, ValidationError):
                    return  # It fails in its turn.
                early[number] = call, asyncio.create_task(self._in_a_slot(call))
            pending.add(step)

    async def _in_a_slot(self, call: NodeCall) -> AttemptResult:
        async with self._slots:
            return await attempt(call, filled=True)

    async def _visit(self, step: Step, inputs: Inputs, early: _Early, chain: _Chain) -> _Settlement:
        """Runs a node to its end, through any retries and fallbacks."""
        if early and step.number in early:
            call, task = early.pop(step.number)
            result = await task
        else:
            call = NodeCall(self._run, step, inputs)
            result = await attempt(call)
        retries = 0
        while failure := result.failure:
            handling = step.node.error_handling
            if not handling or handling.strategy != "retry" or retries == handling.max_retries:
                if step.failure_is_data and (data := step.operator.failure_outputs(call, failure)):
                    return self._complete(step, data, failure.message)
                return await self._fail(step, failure, call.inputs, chain)
            retries += 1
            self._run.emit(AttemptFailed(self._run.scope, step.id, failure.message))
            self._set(f"retry_{step.id}", retries)
            call = NodeCall(self._run, step, inputs)
            result = await attempt(call)
        if why := result.partial:  # Format 1 stored only that it was so.
            self._mark_partial(why if isinstance(why, str) else f"'{step.id}' skipped a node.")
        if call.kept is not None:
            self._set(step.own_key, call.kept)
        for store, writes in result.held.items() if result.held else ():
            self._run.held.setdefault(store, {}).update(writes)
        return self._complete(step, result.outputs or {}, None)

    def _complete(self, step: Step, outputs: Outputs, error: str | None) -> _Settlement:
        if step.number in self._plan.graph.loop_of:
            self._check_iterations(step, outputs)
        for key, port in step.stores.items():
            if port in outputs or not step.traits.routes:
                self._set(key, outputs.get(port))
        self._finish(step, "completed", outputs, error)
        return outputs, False

    async def _fail(
        self, step: Step, failure: NodeFailure, inputs: Inputs, chain: _Chain
    ) -> _Settlement:
        handling = step.node.error_handling
        if handling and handling.strategy == "skip":
            self._mark_partial(f"node '{step.id}' was skipped: {failure.message}")
            self._finish(step, "skipped", {}, failure.message)
            return {}, True
        outputs = {"_error": failure.message}
        self._finish(step, "failed", outputs, failure.message)
        graph = self._plan.graph
        fallback = graph.fallback_of.get(step.number)
        if fallback is None or fallback in chain:
            raise _Fatal(step, failure, aborts=bool(handling and handling.strategy == "abort"))
        result = await self._stand_in(self._plan.steps[fallback], step, failure, inputs, chain)
        if any(link.edge is None and not link.back for link in graph.outgoing[step.number]):
            self._rescues[fallback] = result
        return outputs, True

    async def _stand_in(
        self, handler: Step, failed: Step, failure: NodeFailure, its_inputs: Inputs, chain: _Chain
    ) -> _Settlement:
        """Runs a fallback or the error node. With no data edges it gets `failed`'s inputs."""
        self._set("_error_node_id", failed.id)
        self._set("_error_message", failure.message)
        self._set("_error_type", failure.kind)
        feeds = [link for link in self._plan.graph.incoming[handler.number] if link.source_port]
        inputs = self._frontier.inputs(handler.number)
        if not feeds:
            unshared = (*handler.defaults, *handler.node.config)
            inputs = {name: v for name, v in its_inputs.items() if name not in unshared}
        for link in feeds:
            if link.source == failed.number and link.source_port == "_error":
                inputs[link.target_port] = failure.message
        return await self._visit(handler, inputs, {}, (*chain, failed.number))

    def _mark_partial(self, reason: str) -> None:
        self._run.status, self._run.error = "partial", self._run.error or reason

    def _finish(self, step: Step, state: Any, outputs: Outputs, error: str | None) -> None:
        run = self._run
        run.outputs[step.id] = run.context.node_outputs[step.id] = outputs
        run.order.append(step.id)
        if run.listener:
            run.listener(NodeFinished(run.scope, step.id, state, outputs, error))

    def _set(self, key: str, value: Any) -> None:
        """Sets a context key without entering it in the journal, since a replay sets it again."""
        self._run.context.set(key, value)
        self._run.context.take_changes()

    def _too_many_laps(self, step: Step) -> bool:
        loop = self._plan.graph.loop_of.get(step.number)
        return loop is not None and self._frontier.laps.get(loop, 0) > self._plan.loop_limits[loop]

    def _loop_limit(self, step: Step) -> int:
        return self._plan.loop_limits[self._plan.graph.loop_of[step.number]]

    def _check_iterations(self, step: Step, outputs: Outputs) -> None:
        stated = step.settings.max_iterations
        if stated or step.traits.routes:
            limit = stated or self._loop_limit(step)
            if self._frontier.stays_in_loop(step.number, outputs) > limit:
                self._stop_loop(step, limit)

    def _stop_loop(self, step: Step, limit: int) -> None:
        """Fails the run, whatever the node's handling: skipping it would send the loop round."""
        message = (
            f"its loop has gone round {limit} times without ending. If that is meant, raise "
            "config.max_iterations on the loop's Router."
        )
        self._finish(step, "failed", {"_error": message}, message)
        raise _Fatal(step, NodeFailure(message, "max_iterations"))


class _PendingWrites:
    """What the nodes of a round that have not had their turn yet may still change.

    A node that only waits may start early if those before it cannot change what its templates give.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._added: set[int] = set()
        self._anything = False
        self._keys: set[str] = set()
        self._nodes: set[str] = set()

    def add(self, step: Step) -> None:
        """Takes `step` into account, and the fallbacks that may run in its place."""
        while step.number not in self._added:
            self._added.add(step.number)
            traits = step.traits
            is_writer = step.writes_outside or bool(traits.child and traits.child.writes_outside)
            self._anything |= traits.uses_context or is_writer
            self._nodes.add(_root(step.id))
            self._keys.update(map(_root, step.stores))
            if traits.keeps:
                self._keys.add(_root(step.own_key))
            if step.node.error_handling:
                self._keys.update((_root(f"retry_{step.id}"), *_ERROR_KEYS))
            step = self._plan.steps[self._plan.graph.fallback_of.get(step.number, step.number)]

    def may_affect(self, step: Step) -> bool:
        child = step.traits.child
        if self._anything and (step.traits.keeps or (child and child.sees_outside)):
            return True
        values = (*step.templated.values(), *step.defaults.values())
        if all(value.is_constant for value in values):
            return False
        templates = (template for value in values for template in value.templates())
        keys = (key for template in templates for key in template.keys())  # noqa: SIM118
        return self._anything or any(map(self._may_change, keys))

    def _may_change(self, key: Key) -> bool:
        if key[0] in self._keys:
            return True
        if key[0] == "context":
            return self._may_change(key[1:]) if key[1:] else bool(self._keys)
        return key[0] == "nodes" and bool(self._nodes if len(key) == 1 else key[1] in self._nodes)


def _root(name: str) -> str:
    return name.partition(".")[0]
