"""Random flows with Map and Approval: neither timing nor a kill at any checkpoint changes them."""

import asyncio
import random
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agenarc.config import Config
from agenarc.engine import CheckpointStore, Decision, Operator, Traits
from agenarc.engine.events import CheckpointSaved, NodeStarted
from agenarc.errors import Halt
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START, node, write_bundle

# Each moment costs a whole run.
MOST_MOMENTS = 40


def digest(*parts):
    return crc32(repr(parts).encode())


class Work(Operator):
    """Stands for a model call: it takes a random time, and fails for one input in seven."""

    traits = Traits(inputs=None, outputs=("out",), overlaps=True, effect=True)
    chance = random.Random()

    async def run(self, call):
        for _ in range(self.chance.choice([0, 1, 4, 15])):
            await asyncio.sleep(0)
        if (value := digest(call.step.id, call.inputs)) % 7 == 0:
            raise RuntimeError("one in seven")
        return {"out": value}


class Spread(Operator):
    """Makes a short list that depends on all its input."""

    traits = Traits(inputs=None, outputs=("out",))

    def run(self, call):
        value = digest(call.inputs)
        return {"out": [value + place for place in range(value % 2 + 2)]}


OPERATORS = {**BUILTIN_OPERATORS, "Work": Work(), "Spread": Spread()}


class Doomed(CheckpointStore):
    """Dies just before or just after a save, and then saves nothing until it is revived."""

    def __init__(self, moment):
        super().__init__(None)
        self.moments, self.is_dead, self._moment = 0, False, moment

    def append(self, *arguments):
        self._die_if_due()
        super().append(*arguments)
        self._die_if_due()

    def _die_if_due(self):
        self.moments += 1
        self.is_dead |= self.moments == self._moment
        if self.is_dead:
            raise Halt("killed")


@st.composite
def graphs(draw, depth=0):
    """Gives nodes, edges and the children's graphs. Any node may feed any later one."""
    nodes, edges, children, ports = [START], [], {}, ["start.payload"]
    kinds = ["Memory_I/O", "Approval", "Work", *["Map", "SubGraph"] * (depth < 2)]
    wanted = draw(st.lists(st.sampled_from(kinds), min_size=bool(depth), max_size=2))
    for number, kind in enumerate(draw(st.permutations([*wanted, "Map"])) if not depth else wanted):
        name, source = f"n{number}", draw(st.sampled_from(ports))
        if kind == "Work":
            strategy = draw(st.sampled_from(["skip", "abort"])) if depth else "skip"
            nodes.append(node(name, kind, errorHandling={"strategy": strategy}))
            edges += [f"{source} > {name}.a", f"{draw(st.sampled_from(ports))} > {name}.b"]
            ports.append(f"{name}.out")
        elif kind == "Approval":
            nodes.append(node(name, kind))
            edges.append(f"{source} > {name}.request")
            ports += [f"{name}.allowed", f"{name}.denied"]
        elif kind == "Memory_I/O":
            held = draw(st.sampled_from([False, False, True]))
            for mode in ("read", "write"):
                key = {"key": "k", "value": f"{{{{payload}}}} {{{{nodes.{name}read.value}}}}"}
                nodes.append(node(name + mode, kind, key, mode=mode, transactional=held))
            # After a call, so that items come to the memory in any order.
            nodes.append(node(name, "Work", errorHandling={"strategy": "skip"}))
            edges += [f"{source} > {name}.a", f"{name} > {name}read", f"{name}read > {name}write"]
            ports += [f"{name}read.value", f"{name}.out"]
        else:
            children[name] = draw(graphs(depth + 1))
            config = {"bundle": name, "inputs": {"wide": "{{wide}}"}}
            config |= {"concurrency": "{{wide}}"} if kind == "Map" else {}
            nodes.append(node(name, kind, config=config, errorHandling={"strategy": "skip"}))
            nodes.append(node(f"{name}list", "Spread"))
            into, out = ("items", "results") if kind == "Map" else ("payload", "out")
            edges += [f"{source} > {name}list.a", f"{name}list.out > {name}.{into}"]
            ports.append(f"{name}.{out}")
    nodes += [node("all", "Join", strategy="concat"), node("end", "Spread")]
    edges += [*(f"{port} > all.in" for port in ports), "all.output > end.a"]
    return nodes, edges, children


def write(folder, graph):
    nodes, edges, children = graph
    write_bundle(folder, nodes, ",".join(edges))
    for name, child in children.items():
        write(folder / name, child)


async def observe(plan, wide, seed=0, moment=None):
    """Runs to the end, deciding one request at a time. Gives all that the run shows of itself."""
    Work.chance.seed(seed)
    store, asked, saved = Doomed(moment), [], set()

    def listener(event):
        if isinstance(event, CheckpointSaved) and event.when == "after":
            saved.add(event[:2])
        elif isinstance(event, NodeStarted):
            assert event.replayed or event[:2] not in saved

    async def outlive(turn):
        try:
            return await turn
        except Halt:
            if not store.is_dead:
                raise
        store.is_dead = False
        return await runtime.resume(plan, "run", listener=listener)

    async with Runtime(Config({}), in_memory=True, checkpoints=store) as runtime:
        options = {"concurrency": 32 if wide > 1 else 1, "listener": listener, "run_id": "run"}
        result = await outlive(runtime.run(plan, {"payload": 1, "wide": wide}, **options))
        while result.status == "waiting":
            asked.append([(each.node, each.request) for each in result.approvals])
            luck = digest(asked[-1])
            chosen = result.approvals[luck % len(asked[-1])]
            edit = {"n": luck} if isinstance(chosen.request, dict) else [luck]
            decision = [Decision(True), Decision(False), Decision(True, edit)][luck % 3]
            store.approvals.decide(chosen.id, decision)
            result = await outlive(runtime.resume(plan, "run", listener=listener))
        memory = [runtime.memory.items(each.bundle.location.identity) for each in plan.family()]
    shown = result.status, result.error, result.order, result.outputs, asked, memory
    return shown, store.moments


@settings(max_examples=30)
@given(graphs(), st.integers(2, 4), st.integers())
def test_any_concurrency_and_a_kill_at_each_checkpoint_give_the_same(graph, wide, seed):
    async def compare(plan):
        alone, moments = await observe(plan, 1)
        assume(moments <= MOST_MOMENTS)
        for moment in count(1):
            shown, moments = await observe(plan, wide, seed + moment, moment)
            assert shown == alone
            if moments < moment:
                return

    with TemporaryDirectory() as folder:
        write(Path(folder), graph)
        with open_flow(folder, lambda bundle: OPERATORS) as plan:
            asyncio.run(compare(plan))
