"""The Map node."""

import asyncio

import pytest

from agenarc.engine.events import NodeFinished
from agenarc.errors import Halt
from agenarc.runtime import check_flow
from tests.engine.drawing import START, log, node, script

PROBED = [START, node("probe", "Probe")], "start.payload > probe.value"


async def pass_turns(count):
    """Takes a time that is measured in turns of the event loop, so that load changes nothing."""
    for _ in range(50 * count):
        await asyncio.sleep(0)


@pytest.fixture
def mapped(bundle):
    def write(child=PROBED, more=(), edges="", **config):
        bundle(*child, name="p/sub/c.agrc")
        nodes = [START, node("each", "Map", bundle="c.agrc", **config), *more]
        return bundle(nodes, f"start.payload > each.items, {edges}", name="p")

    return write


def test_items_overlap_up_to_the_limit_and_keep_their_order(mapped, talk_to):
    talk = talk_to(mapped(concurrency=3, output="value"))
    talk.probe.during = lambda number: pass_turns(7 - number)
    assert talk.send([*range(7)]).outputs["each"] == {"results": [*range(7)], "errors": []}
    assert talk.probe.most_at_once == 3
    assert talk.probe.ended != sorted(talk.probe.ended)


def test_an_item_has_a_context_of_its_own(mapped, talk_to):
    show = log("show", defaults={"message": "{{index}} {{payload}} {{tone}} {{seen}}"})
    keep = node("keep", "Context_Set", defaults={"key": "seen", "value": "another's"})
    talk = talk_to(mapped(([show, keep], ""), output="message", config={"inputs": {"tone": "dry"}}))
    assert talk.send(["a", "{{tone}}"]).outputs["each"]["results"] == [
        "0 a dry ",
        "1 {{tone}} dry ",
    ]
    assert talk.send([]).outputs["each"] == {"results": [], "errors": []}


@pytest.mark.parametrize(
    ("edges", "status"), [("", "partial"), ("each.errors > out.data", "success")]
)
def test_a_failed_item_stops_no_other_and_is_never_silent(mapped, talk_to, edges, status):
    result = talk_to(mapped(more=[log("out")], edges=edges)).send(["a", "bad", "c"])
    error = "node 'probe' failed: ValueError: a bad value"
    assert result.outputs["each"] == {
        "results": [{"value": "a"}, None, {"value": "c"}],
        "errors": [{"index": 1, "item": "bad", "error": error}],
    }
    assert result.status == status
    assert edges or f"1 of 3 items had a failure. The first, at index 1: {error}" in result.error


@pytest.mark.parametrize(
    ("items", "words"), [("abc", "a str came in"), ({"a": 1}, "a dict"), ([0] * 100_001, "100,000")]
)
def test_anything_but_a_list_of_a_sane_size_is_refused(mapped, talk_to, items, words):
    assert words in talk_to(mapped()).send(items).error


def test_a_misspelt_output_is_found_before_the_run(mapped):
    (problem,) = check_flow(mapped(([log("out")], ""), output="mesage"))
    assert "no output 'mesage'. Did you mean 'message'?" in problem.message


def test_a_kill_repeats_no_finished_item(mapped, talk_to):
    child = [*PROBED[0], log("out")], f"{PROBED[1]}, probe.value > out.data"
    talk, again = talk_to(mapped(child, concurrency=2, output="data")), []

    async def die_at_four(number):
        await asyncio.sleep(number == 0 and 60)
        if number == 4:
            raise Halt("killed")

    talk.probe.during = die_at_four
    with pytest.raises(Halt, match="killed"):
        talk.send([*range(6)], run_id="job")
    talk.probe.during, talk.probe.begun = None, []
    result = talk.resume("job", listener=again.append)
    assert (result.outputs["each"]["results"], talk.probe.begun) == ([*range(6)], [0, 4, 5])
    ran = {e.scope for e in again if getattr(e, "replayed", True) is False and e.scope}
    assert ran == {("each[0]",), ("each[4]",), ("each[5]",)}
    scopes = {event.scope for event in again if isinstance(event, NodeFinished) and event.scope}
    assert {talk.plan.step_at(scope, "out").id for scope in scopes} == {"out"}


@pytest.mark.parametrize(("independent", "seen"), [(False, [None, 3, 2]), (True, [2, 1, None])])
def test_items_take_turns_at_what_they_share(mapped, talk_to, independent, seen):
    read, write = (node(m, "Memory_I/O", mode=m, defaults={"key": "k"}) for m in ("read", "write"))
    write["inputs"].append({"name": "value", "type": "any"})
    edges = f"{PROBED[1]}, probe > read, read > write, probe.value > write.value"
    child = [*PROBED[0], read, write], edges
    talk = talk_to(mapped(child, independent=independent, output="read.value"))
    talk.probe.during = lambda number: pass_turns(number)
    assert talk.send([3, 2, 1]).outputs["each"]["results"] == seen
    assert talk.probe.most_at_once == 3


def test_an_item_that_waits_for_an_approval_gives_way(mapped, talk_to):
    route = node(
        "route",
        "Router",
        conditions=[{"operator": "gt", "value": 9, "output": "big"}],
        default="small",
    )
    nodes = [START, route, node("ask", "Approval"), node("probe", "Probe")]
    edges = "start.payload > route.input, route.big > ask.request, route.small > probe.value,"
    edges += "ask.allowed > probe.value"
    talk = talk_to(mapped((nodes, edges), concurrency=1, output="value"))
    first, second = talk.send([10, 1, 20, 2]).approvals
    assert [(first.node, first.request), second.node] == [("each[0]/ask", 10), "each[2]/ask"]
    assert talk.decide(second, True, 15).approvals == (first,)
    assert talk.decide(first, False).outputs["each"]["results"] == [None, 1, 15, 2]
    assert talk.probe.begun == [1, 2, 15]


@pytest.mark.parametrize("concurrency", [1, 8])
def test_an_item_sees_the_transactional_writes_of_those_before_it(bundle, run, concurrency):
    key = {"key": "seen"}
    nodes = [START, node("old", "Memory_I/O", key, mode="read")]
    nodes += [script("add", "[*(old or []), 1 // item and item]")]
    nodes += [node("new", "Memory_I/O", key | {"value": None}, mode="write", transactional=True)]
    edges = "start > old, old.value > add.old, start.payload > add.item, add.result > new.value"
    each = node("each", "Map", bundle=str(bundle(nodes, edges)), concurrency=concurrency)
    path = bundle([START, each], "start.payload > each.items")
    run(path, {"payload": [1, 0, -2, -3]})  # The second item fails.
    assert run(path, {"payload": [-4]}).outputs["each"]["results"][0]["value"] == [1, -2, -3, -4]
