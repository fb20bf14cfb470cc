"""A loop's checkpoints grow with what each lap changes, and still give back every value."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc.engine import Operator, Traits
from agenarc.engine.deltas import delta, patched
from agenarc.engine.events import NodeFinished
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START, node, repeat

leaves = st.sampled_from([0, 1, 1.0, True, None, -0.0, "a", "long " * 9])
data = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abv"), inner),
)


@given(data, data, st.lists(data, max_size=3), st.integers(0, 3))
def test_a_delta_gives_back_exactly_the_new_value(old, new, common, dropped):
    for before, after in [
        (old, new),
        ([*common, old], [*common[dropped:], new, old]),
        ({"a": common, "b": old}, {"a": common, "b": new, "c": old}),
        ({"$": "tuple", "v": [old, *common]}, {"$": "set", "v": [new, *common]}),
    ]:
        stored = json.loads(json.dumps(delta(before, after)))
        assert json.dumps(patched(before, stored)) == json.dumps(after)


GROWTHS = {
    "list": lambda old, lap: [*(old or []), {"lap": lap, "text": "x" * 50}],
    "text": lambda old, lap: f"{old or ''}line {lap} {'x' * 50}\n",
    "object": lambda old, lap: {**(old or {}), f"key {lap}": "x" * 50},
    "nested": lambda old, lap: {"n": lap, "log": (*(old["log"] if old else ()), "x" * 50)},
}


class Grow(Operator):
    traits = Traits(inputs=None, outputs=("all",), uses_context=True)

    def __init__(self, grow):
        self._grow = grow

    def run(self, call):
        call.context.set("lap", lap := call.context.get("lap", 0) + 1)
        call.context.set("all", value := self._grow(call.context.peek("all"), lap))
        return {"all": value}


@pytest.mark.parametrize("kind", GROWTHS)
def test_five_times_the_laps_store_about_five_times_as_much(bundle, kind):
    async def stored(plan):
        async with Runtime(in_memory=True) as runtime:
            first, again = [], []
            result = await runtime.run(plan, listener=first.append)
            replayed = await runtime.resume(plan, result.run_id, listener=again.append)
            assert replayed.context.values == result.context.values
            ends = [[e for e in events if isinstance(e, NodeFinished)] for events in (first, again)]
            assert ends[0] == ends[1]
            return sum(map(len, runtime.checkpoints.bodies(result.run_id)))

    def size(laps):
        nodes = [START, repeat("r", "lap", laps), node("g", "Grow", checkpoint=True)]
        path = bundle(nodes, "start.payload > r.input, r.again > g.input, g.all > r.input")
        with open_flow(path, lambda _: {**BUILTIN_OPERATORS, "Grow": Grow(GROWTHS[kind])}) as plan:
            return asyncio.run(stored(plan))

    assert size(75) < 5.5 * size(15)
