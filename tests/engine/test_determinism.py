"""Random flows: timing changes nothing, and well-nested flows do what their nesting says."""

import asyncio
import random
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agenarc.engine import NodeSettings, Operator, Traits
from agenarc.engine.events import CheckpointSaved, NodeFinished, NodeGated
from agenarc.errors import Halt
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.protocol.problems import InvalidBundle
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START, node, repeat, write_bundle


class Wait(Operator):
    """Stands for a model call: it takes a random time, and tells what it was given."""

    class Settings(NodeSettings):
        text: str = ""
        fails: bool = False

    traits = Traits(inputs=None, outputs=("out",), overlaps=True, effect=True)

    def begin(self, seed):
        self._random = random.Random(seed)
        self.finished = Counter()

    async def run(self, call):
        for _ in range(self._random.choice([0, 1, 5, 30])):
            await asyncio.sleep(0)
        self.finished[call.step.id, call.number] += 1
        if call.settings.fails and call.number % 2:
            raise RuntimeError("every other attempt fails")
        return {"out": f"{call.step.id}({call.settings.text}|{call.inputs})"[:80]}


class Count(Operator):
    """Adds one to a context key, or resets it."""

    class Settings(NodeSettings):
        key: str = ""
        reset: bool = False

    traits = Traits(inputs=None, outputs=("out",), uses_context=True)

    def run(self, call):
        key = call.settings.key
        call.context.set(key, 0 if call.settings.reset else call.context.get(key, 0) + 1)
        return {"out": call.context.get(key)}


WAIT = Wait()
OPERATORS = {**BUILTIN_OPERATORS, "Wait": WAIT, "Count": Count()}


@contextmanager
def planned(nodes, edges):
    with TemporaryDirectory() as folder:
        write_bundle(Path(folder), nodes, ",".join(edges))
        with open_flow(folder, lambda bundle: OPERATORS) as plan:
            yield plan


def observe(plan, concurrency, seed, crash_at=None):
    """All that a run shows of itself. With `crash_at` it stops at that checkpoint and resumes."""
    WAIT.begin(seed)
    events, saves = [], Counter()

    def crash(event):
        saves[type(event)] += 1
        if isinstance(event, CheckpointSaved) and saves[CheckpointSaved] == crash_at:
            raise Halt("crash")

    async def go():
        async with Runtime(in_memory=True) as runtime:
            if crash_at is None:
                return await runtime.run(plan, concurrency=concurrency, listener=events.append)
            with suppress(Halt):
                await runtime.run(plan, concurrency=concurrency, listener=crash)
            return await runtime.resume(
                plan, runtime.checkpoints.runs()[0].id, listener=events.append
            )

    result = asyncio.run(go())
    assert set(WAIT.finished.values()) <= {1}
    settled = [event for event in events if isinstance(event, NodeFinished | NodeGated)]
    context = list(result.context.values.items())
    return result.status, result.error, result.order, result.outputs, context, settled


@st.composite
def tangles(draw):
    """Any nodes, joined by any edges: loops may overlap, be entered twice or never end."""
    size = draw(st.integers(3, 10))
    names = [f"n{i}" for i in range(size)]
    keys = st.sampled_from("xyz")
    nodes, ports = [], {"start": ["payload"]}
    for name in names:
        kind = draw(st.sampled_from(["Wait", "Wait", "Wait", "Count", "Router", "Join"]))
        ports[name] = {"Router": ["again", "done"], "Join": ["output"]}.get(kind, ["out"])
        if kind == "Router":
            nodes.append(repeat(name, draw(keys), draw(st.integers(0, 3)), max_iterations=4))
        elif kind == "Join":
            nodes.append(node(name, kind, strategy="last", max_iterations=4))
        elif kind == "Count":
            nodes.append(node(name, kind, key=draw(keys), max_iterations=4))
        else:
            other = draw(st.sampled_from([n for n in names if n != name]))
            reads = ["", "{{x}}", "{{said}}", "{{context}}", f"{{{{nodes.{other}.out}}}}"]
            strategy = draw(st.sampled_from(["abort", "skip", "retry", "fallback"]))
            config = {
                "text": draw(st.sampled_from(reads)),
                "output_to_context": draw(st.sampled_from([{}, {"said": {"ref": "outputs.out"}}])),
            }
            if draw(st.integers(0, 4)) == 4:
                handling = {"strategy": strategy, "maxRetries": 1, "fallbackNode": other}
                config |= {"fails": True, "errorHandling": handling}
            nodes.append(node(name, kind, max_iterations=4, **config))
    pairs = [(draw(st.sampled_from(["start", *names[:i]])), name) for i, name in enumerate(names)]
    pairs += draw(st.lists(st.tuples(st.sampled_from(names), st.sampled_from(names)), max_size=5))
    edges = []
    for source, target in pairs:
        port = draw(st.sampled_from([*ports[source], ""]))
        into = draw(st.sampled_from(["input", "other"]))
        edges.append(f"{source}.{port} > {target}.{into}" if port else f"{source} > {target}")
    return draw(st.permutations([START, *nodes])), edges


@settings(max_examples=250)
@given(tangles(), st.integers(), st.sampled_from([2, 32]), st.integers(1, 12))
def test_delays_and_crashes_change_nothing(tangle, seed, concurrency, crash_at):
    try:
        with planned(*tangle) as plan:
            alone = observe(plan, concurrency=1, seed=0)
            assert observe(plan, concurrency, seed) == alone
            assert observe(plan, concurrency, seed, crash_at) == alone
    except InvalidBundle:
        assume(False)


programs = st.recursive(
    st.just(("work",)),
    lambda part: st.one_of(
        st.tuples(st.sampled_from(["then", "beside"]), part, part),
        st.tuples(st.just("if"), st.booleans(), part, part),
        st.tuples(st.just("while"), st.integers(0, 3), part),
        st.tuples(st.just("until"), st.integers(1, 3), part),
    ),
    max_leaves=8,
)


class Drawing:
    """Draws a nested program as a flow, and works out how often each node must run."""

    def __init__(self):
        self.nodes, self.edges, self.expected = [START], [], Counter(start=1)

    def add(self, make, times, *sources):
        name = f"n{len(self.nodes)}"
        self.nodes.append(make(name))
        self.edges += [f"{source} > {name}.input" for source in sources]
        self.expected[name] = times
        return name

    def draw(self, program, source, times):
        """Returns the port on which the program's result comes out."""
        match program:
            case ("work",):
                self.add(lambda n: node(n, "Log"), times, source)
                return self.add(lambda n: node(n, "Wait"), times, source) + ".out"
            case ("then", first, second):
                return self.draw(second, self.draw(first, source, times), times)
            case ("beside", left, right):
                ends = [self.draw(part, source, times) for part in (left, right)]
            case ("if", holds, yes, no):
                route = self.add(lambda n: repeat(n, "zero", int(holds)), times, source)
                ends = [
                    self.draw(yes, f"{route}.again", times * holds),
                    self.draw(no, f"{route}.done", times * (not holds)),
                ]
            case (kind, laps, body):
                return self.draw_loop(kind, laps, body, source, times)
        return self.add(lambda n: node(n, "Join", strategy="last"), times, *ends) + ".output"

    def draw_loop(self, kind, laps, body, source, times):
        key = f"k{len(self.nodes)}"
        reset = self.add(lambda n: node(n, "Count", key=key, reset=True), times, source) + ".out"

        def step(name):
            return node(name, "Count", key=key)

        if kind == "while":
            route = self.add(lambda n: repeat(n, key, laps), times * (laps + 1), reset)
            last = self.add(step, times * laps, self.draw(body, f"{route}.again", times * laps))
            self.edges.append(f"{last} > {route}")
        else:
            head = self.add(step, times * laps, reset)
            end = self.draw(body, f"{head}.out", times * laps)
            route = self.add(lambda n: repeat(n, key, laps), times * laps, end)
            self.edges.append(f"{route}.again > {head}.input")
        return f"{route}.done"


@settings(max_examples=150)
@given(programs, st.randoms(use_true_random=False))
def test_each_node_of_a_nested_program_runs_as_often_as_its_nesting_says(program, shuffler):
    drawing = Drawing()
    zero = drawing.add(lambda n: node(n, "Count", key="zero", reset=True), 1, "start.payload")
    drawing.draw(program, f"{zero}.out", 1)
    shuffler.shuffle(drawing.nodes)
    shuffler.shuffle(drawing.edges)

    with planned(drawing.nodes, drawing.edges) as plan:
        overlapped = observe(plan, concurrency=32, seed=1)
        assert overlapped == observe(plan, concurrency=1, seed=2)
    status, _, order, *_ = overlapped
    assert (status, Counter(order)) == ("success", +drawing.expected)
