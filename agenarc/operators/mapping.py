"""The Map node, which runs a bundle for each item of a list."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import Field

from agenarc import engine
from agenarc.engine import NodeCall, NodeFailure, Operator, Outputs, Run, Site, Traits
from agenarc.engine.state import ExecutionContext
from agenarc.operators.subgraph import ChildSettings, child_outputs, child_ports, traits_with_child

MOST_ITEMS = 100_000


class Map(Operator):
    """Runs another bundle for each item of a list, several at once, and keeps their order."""

    group = "Logic"
    traits = Traits(inputs=None, outputs=("results", "errors"), timeout=None, safe_to_repeat=True)
    verbatim = ("bundle", "output")
    usual_inputs = ("items",)

    class Settings(ChildSettings):
        concurrency: int = Field(8, ge=1, le=1000, description="How many items may be under way.")
        output: str | None = Field(None, description="The child's output that is an item's result.")
        independent: bool = Field(
            False, description="Items never touch the same data, so their effects may overlap too."
        )

    def inspect(self, site: Site) -> Traits:
        traits = traits_with_child(self.traits, site)
        if not site.may_receive("items"):
            site.will_fail("nothing is wired to 'items'.")
        ports, wanted = child_ports(traits.child) if traits.child else None, site.settings.output
        if wanted and ports is not None and wanted not in ports:
            hint = site.report.suggest(wanted, ports) or f" It has: {', '.join(ports)}."
            site.error(f"output: the child has no output '{wanted}'.{hint}")
        return traits

    async def run(self, call: NodeCall) -> Outputs:
        batch = _Batch(call)
        await batch.run()
        if batch.waiting:
            requests = (batch.waiting[index] for index in sorted(batch.waiting))
            raise engine.RunWaits([request for each in requests for request in each])
        call.held = {}
        for index in sorted(batch.held):
            _add(call.held, batch.held[index])
        errors = [batch.errors[index] for index in sorted(batch.errors)]
        if errors and not _takes_errors(call):
            first = f"The first, at index {errors[0]['index']}: {errors[0]['error']}"
            count = f"{len(errors)} of {len(batch.results)}"
            call.partial = f"in Map '{call.step.id}', {count} items had a failure. {first}"
        return {"results": batch.results, "errors": errors}

    async def replay(self, call: NodeCall) -> None:
        # A Map that timed out has no end in the journal, and one that had no list no beginning.
        with suppress(engine.JournalEnded, NodeFailure):
            await _Batch(call).run()


class _Batch:
    """One pass over the items. An item that must wait for an approval gives way to the next."""

    def __init__(self, call: NodeCall) -> None:
        plan = call.step.traits.child
        assert plan is not None
        self._call, self._plan = call, plan
        self._items = _items(call.inputs.get("items"))
        given = {port: value for port, value in call.inputs.items() if port != "items"}
        self._constants = call.settings.inputs | given
        self._unstarted = iter(range(len(self._items)))
        self._takes_turns = plan.writes_outside and not call.settings.independent
        # An item's turn comes once all before it are over.
        self._turns: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._over: set[int] = set()
        self._first_open = 0
        self._held_so_far: engine.Held = {}
        self.results: list[Any] = [None] * len(self._items)
        self.errors: dict[int, dict[str, Any]] = {}
        self.held: dict[int, engine.Held] = {}
        self.waiting: dict[int, list[engine.ApprovalRequest]] = {}

    async def run(self) -> None:
        call = self._call
        most = 1 if call.run.shared.concurrency == 1 else call.settings.concurrency
        workers = [asyncio.create_task(self._work()) for _ in range(min(most, len(self._items)))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self) -> None:
        for index in self._unstarted:
            try:
                await self._run_item(index)
            except engine.RunWaits as waits:
                self.waiting[index] = waits.requests
            self._pass_turn(index)
            await asyncio.sleep(0)  # Items that never wait must still let other sessions in.

    async def _run_item(self, index: int) -> None:
        call, item = self._call, self._items[index]
        context = ExecutionContext(deepcopy(self._constants | {"payload": item, "index": index}))
        child = Run(self._plan, context, call.run.shared, call, index)
        if self._takes_turns:
            child.held_before = self._held_so_far
            if index > self._first_open:
                child.turns = (*child.turns, self._turns[index])
        await engine.execute(child)
        if (journal := call.run.shared.journal).unsaved:
            journal.save()
        if child.status != "success":
            self.errors[index] = {"index": index, "item": item, "error": child.error}
        if child.status != "failed":
            outputs, port = child_outputs(child), call.settings.output
            self.results[index] = outputs.get(port) if port else outputs
            self.held[index] = child.held

    def _pass_turn(self, index: int) -> None:
        self._over.add(index)
        while self._first_open in self._over:
            self._over.remove(self._first_open)
            _add(self._held_so_far, self.held.get(self._first_open, {}))
            self._first_open += 1
        if turn := self._turns.pop(self._first_open, None):
            turn.set()


def _add(held: engine.Held, later: engine.Held) -> None:
    for store, writes in later.items():
        held.setdefault(store, {}).update(writes)


def _items(given: Any) -> list[Any]:
    if not isinstance(given, list | tuple):
        got = "nothing" if given is None else f"a {type(given).__name__}"
        raise NodeFailure(f"'items' should be a list, and {got} came in.", "TypeError")
    if len(given) > MOST_ITEMS:
        raise NodeFailure(f"{len(given):,} items came in, and a Map takes {MOST_ITEMS:,}.")
    return list(given)


def _takes_errors(call: NodeCall) -> bool:
    links = call.run.plan.graph.outgoing[call.step.number]
    return "errors" in (*(link.source_port for link in links), *call.step.stores.values())
