import asyncio
import json
import os
import subprocess
import sys
import threading

import pytest

from agenarc.engine.events import (
    ModelCalled,
    NodeFinished,
    NodeGated,
    NodeStarted,
    RunFinished,
    RunStarted,
)
from agenarc.errors import Halt
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START, count, llm, log, node, repeat, script


def pick(node_id="route"):
    return node(node_id, "Router", conditions=[{"value": "a", "output": "a"}], default="b")


def join(node_id="join", strategy="concat"):
    return node(node_id, "Join", strategy=strategy)


def test_f3_a_router_gates_its_other_branches_and_all_that_follows_them(bundle, run):
    path = bundle(
        [START, pick(), log("a"), log("b"), log("after_b"), join()],
        "start.payload > route.input, route.a > a.message, route.b > b.message, b > after_b,"
        "a.message > join, after_b.message > join",
    )
    result = run(path, {"payload": "a"})
    assert result.order == ["start", "route", "a", "join"]
    assert result.outputs["join"] == {"output": ["a"]}
    assert [e.node for e in run.events if isinstance(e, NodeGated)] == ["b", "after_b"]


@pytest.mark.parametrize(
    ("edges", "runs"),
    [
        ("a.message > end.message, b.message > end.message", True),
        ("a.message > end.message, b.message > end.data", False),
        ("a > end, b > end", True),
        ("a.message > end.message, b > end", False),
        ("route > end", True),
    ],
)
def test_a_node_is_gated_when_any_one_port_has_only_dead_edges(bundle, run, edges, runs):
    wiring = "start.payload > route.input, route.a > a.message, route.b > b.message, "
    path = bundle([START, pick(), log("a"), log("b"), log("end")], wiring + edges)
    assert ("end" in run(path, {"payload": "a"}).outputs) is runs


def test_a_join_of_only_dead_branches_is_gated(bundle, run):
    path = bundle([START, pick(), join()], "start.payload > route.input, route.b > join")
    assert run(path, {"payload": "a"}).order == ["start", "route"]


def test_of_two_edges_into_a_port_the_later_in_the_file_wins(bundle, run):
    nodes = [script("early", "'early'"), script("late", "'late'"), log("end")]
    path = bundle(nodes, "early > late, late.result > end.message, early.result > end.message")
    assert run(path).answer == "early"


def test_a_null_on_an_edge_displaces_the_default(bundle, run):
    nodes = [script("none", "None"), log("end", defaults={"message": "m", "data": "d"})]
    result = run(bundle(nodes, "none.result > end.data"))
    assert result.outputs["end"] == {"message": "m", "data": None}


@pytest.mark.parametrize(
    ("strategy", "output"),
    [
        ("merge", {"slow.result": [1, 2], "quick.result": 3}),
        ("concat", [1, 2, 3]),
        ("first", [1, 2]),
        ("last", 3),
    ],
)
def test_f13_a_join_waits_for_every_branch_and_keeps_file_order(bundle, run, strategy, output):
    nodes = [script("quick", "3"), join(strategy=strategy), log("wait"), script("slow", "[1, 2]")]
    edges = "wait > slow, slow.result > join, wait.data > join, quick.result > join.ignored"
    assert run(bundle(nodes, edges), concurrency=1).outputs["join"] == {"output": output}


def test_f5_order_does_not_depend_on_the_hash_seed(bundle):
    nodes = [log(name) for name in ("f", "c", "e", "a", "d", "b")]
    path = bundle([*nodes, START], "start > a, start > b, start > c, a > d, b > e, c > f")
    for seed in "12":
        done = subprocess.run(
            [sys.executable, "-m", "agenarc", "run", path, "--json"],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        assert list(json.loads(done.stdout)["outputs"]) == ["start", *"cabfed"]


LOOP = "start > route, route.again > body.input, body > route, route.done > end.data"


def test_f4_a_loop_runs_its_body_and_then_its_exit_once(bundle, run):
    result = run(bundle([START, repeat("route", "body", 3), count("body"), log("end")], LOOP))
    assert result.order == ["start", *["route", "body"] * 3, "route", "end"]


def test_a_side_branch_runs_on_each_lap_and_a_join_waits_for_the_end(bundle, run):
    nodes = [START, repeat("route", "body", 3), count("body"), log("end"), log("side"), join()]
    more = ", body.result > side.data, start.source > join, body.result > join, end > join"
    result = run(bundle(nodes, LOOP + more))
    assert (result.order.count("side"), result.order.count("join")) == (3, 1)
    assert result.outputs["join"] == {"output": ["manual", 3]}


def test_the_exit_gets_the_last_value_of_the_body(bundle, run):
    nodes = [START, repeat("route", "body", 3), count("body"), log("end")]
    assert run(bundle(nodes, LOOP + ", body.result > end.message")).answer == 3


def test_a_constant_wired_into_the_body_does_not_make_it_the_head(bundle, run):
    nodes = [START, count("body"), repeat("route", "body", 2), log("end")]
    result = run(bundle(nodes, "start.payload > body.constant, " + LOOP))
    assert result.order == ["start", *["route", "body"] * 2, "route", "end"]


def test_the_newest_value_on_a_port_wins(bundle, run):
    small = node(
        "route",
        "Router",
        conditions=[{"operator": "lt", "value": 50, "output": "again"}],
        default="done",
    )
    edges = (
        "route.again > double.input, start.payload > double.input,"
        "double.result > route.input, route.done > end.message"
    )
    path = bundle([START, script("double", "input * 2"), small, log("end")], edges)
    assert run(path, {"payload": 3}).answer == 96


def test_a_loop_may_start_without_a_trigger(bundle, run):
    edges = "route.again > body.input, body > route"
    assert run(bundle([count("body"), repeat("route", "body", 2)], edges)).order.count("body") == 2


def test_an_inner_loop_gets_its_iterations_anew_on_each_outer_lap(bundle, run):
    nodes = [
        START,
        repeat("outer", "lap", 12),
        script("reset", "context.set('step', 0)"),
        repeat("inner", "step", 10, max_iterations=10),
        count("step"),
        count("lap"),
        log("end"),
    ]
    edges = (
        "start > outer, outer.again > reset.input, reset > inner, inner.again > step.input,"
        "step > inner, inner.done > lap.input, lap > outer, outer.done > end.data"
    )
    result = run(bundle(nodes, edges))
    assert result.status == "success"
    assert [result.order.count(name) for name in ("step", "lap", "end")] == [120, 12, 1]


@pytest.mark.parametrize(
    ("wanted", "limit", "laps", "status"),
    [
        (3, 3, 3, "success"),
        (4, 3, 3, "failed"),
        (150, None, 100, "failed"),
        (150, 200, 150, "success"),
    ],
)
def test_max_iterations(bundle, run, wanted, limit, laps, status):
    route = repeat(
        "route", "body", wanted, max_iterations=limit, errorHandling={"strategy": "skip"}
    )
    result = run(bundle([START, route, count("body"), log("end")], LOOP))
    assert (result.status, result.order.count("body")) == (status, laps)
    assert status == "success" or "max_iterations" in result.error


def test_a_cycle_without_a_router_is_stopped(bundle, run):
    result = run(bundle([START, log("a"), log("b")], "start > a, a > b, b > a"))
    assert result.status == "failed"
    assert "100 times" in result.error


def test_f23_a_long_chain_loads_and_runs(bundle, run):
    nodes = [log(f"n{i}") for i in reversed(range(5000))]
    edges = ",".join(f"n{i}.message > n{i + 1}" for i in range(4999))
    path = bundle([START, *nodes], "start.payload > n0.message," + edges)
    assert run(path, {"payload": "through"}).outputs["n4999"]["message"] == "through"


def test_f7_model_calls_overlap_and_keep_their_own_config(bundle, run, provider):
    all_sixteen = threading.Barrier(16, timeout=20)
    provider.answer = lambda body: (all_sixteen.wait(), body["model"])[1]
    calls = [llm(f"m{i}", model=f"model-{i}", system_prompt="{{payload}}") for i in range(16)]
    edges = ",".join(f"start.payload > m{i}.messages, m{i}.response > join" for i in range(16))
    result = run(bundle([START, *calls, join()], edges), {"payload": "go"})
    assert result.outputs["join"]["output"] == [f"model-{i}" for i in range(16)]


def test_r11_results_apply_in_file_order_whichever_finishes_first(bundle, run, provider):
    second_asked = threading.Event()

    def answer(body):
        if body["model"] == "first":
            assert second_asked.wait(20)
            threading.Event().wait(0.05)
        second_asked.set()
        return body["model"]

    provider.answer = answer
    store = {"winner": {"ref": "outputs.response"}}
    calls = [llm(name, model=name, output_to_context=store) for name in ("first", "second")]
    edges = "start.payload > first.messages, start.payload > second.messages"
    result = run(bundle([START, *calls], edges), {"payload": "go"})
    assert result.order == ["start", "first", "second"]
    assert result.context.get("winner") == "second"


def test_a_call_waits_for_an_earlier_one_that_its_prompt_reads(bundle, run, provider):
    calls = [llm("a"), llm("b", system_prompt="a said {{nodes.a.response}}")]
    edges = "start.payload > a.messages, start.payload > b.messages"
    run(bundle([START, *calls], edges), {"payload": "x"})
    assert provider.requests[1]["messages"][0]["content"] == "a said re: x"


def test_the_event_stream(bundle, run):
    run(bundle([START, log("end")], "start.payload > end.message"), {"payload": "x"})
    kinds = [RunStarted, NodeStarted, NodeFinished, NodeStarted, NodeFinished, RunFinished]
    assert [type(event) for event in run.events] == kinds
    assert run.events[3].inputs == {"message": "x"}


def test_a_faulty_listener_stops_the_run_without_failing_a_node(bundle, provider):
    def listener(event):
        if isinstance(event, ModelCalled):
            raise BrokenPipeError

    async def go(plan):
        async with Runtime(in_memory=True) as runtime:
            await runtime.run(plan, listener=listener)

    model = llm("m", defaults={"messages": "x"}, errorHandling={"strategy": "skip"})
    with open_flow(bundle([model])) as plan, pytest.raises(Halt, match="BrokenPipeError"):
        asyncio.run(go(plan))


def test_cancelling_leaves_no_task_and_a_run_that_can_be_resumed(bundle, provider):
    asked, release = threading.Semaphore(0), threading.Event()
    provider.answer = lambda body: (asked.release(), release.wait(20), "late")[2]
    edges = "start.payload > a.messages, start.payload > b.messages"

    async def cancel_then_resume(plan):
        async with Runtime() as runtime:
            task = asyncio.create_task(runtime.run(plan, {"payload": "x"}))
            await asyncio.to_thread(lambda: [asked.acquire(timeout=20) for _ in "ab"])
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert asyncio.all_tasks() == {asyncio.current_task()}
            release.set()
            (stored,) = runtime.checkpoints.runs()
            assert stored.status == "interrupted"
            return await runtime.resume(plan, stored.id)

    with open_flow(bundle([START, llm("a"), llm("b")], edges)) as plan:
        assert asyncio.run(cancel_then_resume(plan)).outputs["b"]["response"] == "late"
