"""Trigger, Router, Prompt_Builder, the context nodes and SubGraph."""

import zipfile

import pytest

from tests.engine.drawing import START, llm, log, node, script


@pytest.mark.parametrize("payload", [0, False, "", []])
def test_f26_a_trigger_keeps_a_falsy_payload(bundle, run, payload):
    assert repr(run(bundle([START]), {"payload": payload}).outputs["start"]["payload"]) == repr(
        payload
    )


def test_a_trigger_without_a_payload_reads_the_context(bundle, run):
    outputs = run(bundle([START]), {"message": "hi", "user_id": 7}).outputs["start"]
    assert (outputs["payload"], outputs["message"], outputs["user_id"]) == ({}, "hi", 7)


@pytest.mark.parametrize(
    ("operator", "value", "matching", "other"),
    [
        ("startsWith", "he", "hello", ["he"]),
        ("endsWith", "lo", "hello", "lo!"),
        ("notIn", [1, 2], 3, 2),
        ("in", "abc", "b", "d"),
        ("notExists", None, None, 0),
        ("matchRegex", r"\d+", "a12", 12),
        ("notMatchRegex", r"\d+", "abc", "a1"),
        ("notContains", "a", {"a": "b"}, {"b": "a"}),
        ("contains", 1, [1], "1"),
        ("eq", "{{x}}", "{{x}}", ""),
    ],
)
def test_f8_router_operators(bundle, run, operator, value, matching, other):
    condition = {"ref": "context.x", "operator": operator, "value": value, "output": "yes"}
    path = bundle([node("route", "Router", conditions=[condition], default="no")])
    selected = [run(path, {"x": x}).outputs["route"]["_selected"] for x in (matching, other)]
    assert selected == [["yes"], ["no"]]


def test_prompt_builder_leaves_out_a_second_reply(bundle, run):
    nodes = [node(n, "Prompt_Builder", history="h", defaults={"assistant": n}) for n in "ab"]
    outputs = run(bundle(nodes)).outputs["b"]
    assert outputs["messages"] == [{"role": "assistant", "content": "a"}]
    assert "in a row" in outputs["error"]


def test_trimming_keeps_a_tool_call_with_its_results(bundle, run):
    calls = [{"id": i, "name": "t", "arguments": {}} for i in "12"]
    inputs = [
        {"user": "q"},
        {"tool_calls": calls},
        {"tool_results": [{"id": i, "content": {"n": 1}} for i in "12"]},
    ]
    nodes = [
        node(f"n{i}", "Prompt_Builder", history="h", max_history=1 + i % 2, defaults=defaults)
        for i, defaults in enumerate(inputs)
    ]
    messages = run(bundle(nodes)).outputs["n2"]["messages"]
    assert [message["role"] for message in messages] == ["assistant", "tool", "tool"]
    assert messages[2] == {"role": "tool", "tool_call_id": "2", "content": '{"n": 1}'}


def test_context_set_uses_its_fallback_key(bundle, run):
    nodes = [
        node("a", "Context_Set", _context_key="k", defaults={"value": 1}),
        node("b", "Context_Set"),
    ]
    result = run(bundle(nodes))
    assert (result.context.get("k"), result.outputs["b"]) == (1, {"success": False})


def test_f15_output_to_context_writes_as_its_node_finishes(bundle, run):
    first = script("a", "5", output_to_context={"n": {"ref": "outputs.result"}})
    assert run(bundle([first, script("b", "context.get('n')")])).outputs["b"]["result"] == 5


def subgraph(node_id="child", reference="sub/child.agrc", **config):
    return node(node_id, "SubGraph", bundle=reference, **config)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("reference", ["child.agrc", "sub/child.agrc", "sub\\child.agrc"])
def test_f14_a_child_is_found_and_gets_its_constants(bundle, run, tmp_path, reference, zipped):
    parent = bundle(
        [START, subgraph(reference=reference, config={"inputs": {"tone": "{{mood}}"}})],
        "start.payload > child.payload",
    )
    greet = script("greet", "[input, context.get('tone'), context.get('mood')]")
    child = bundle([START, greet], "start.payload > greet.input")
    (parent / "sub").mkdir()
    if zipped:
        with zipfile.ZipFile(parent / "sub/child.agrc", "w") as archive:
            archive.write(child / "flow.json", "flow.json")
    else:
        child.rename(parent / "sub/child.agrc")
    result = run(parent, {"payload": "x", "mood": "calm"})
    assert result.outputs["child"]["result"] == ["x", "calm", None]


def test_a_shared_port_name_means_the_branch_that_ran(bundle, run):
    parent = bundle([subgraph(), log("end")], "child.result > end.message", name="p")
    route = node("route", "Router", conditions=[{"value": 1, "output": "a"}], default="b")
    nodes = [route, script("a", "'A'"), script("b", "'B'")]
    bundle(nodes, "route.a > a.input, route.b > b.input", name="p/sub/child.agrc")
    result = run(parent)
    assert (result.answer, result.outputs["child"]["b.result"]) == ("B", "B")


@pytest.mark.parametrize(("strategy", "status"), [("abort", "failed"), ("skip", "partial")])
def test_a_childs_trouble_reaches_its_parent(bundle, run, strategy, status):
    bundle([script("boom", "1/0", errorHandling={"strategy": strategy})], name="p/sub/child.agrc")
    result = run(bundle([subgraph()], name="p"))
    assert result.status == status
    assert "'child'" in result.error


def test_a_subgraph_can_time_out(bundle, run):
    bundle([script("spin", "while True: pass")], name="p/sub/child.agrc")
    assert "timed out after 0.1 s" in run(bundle([subgraph(timeout=0.1)], name="p")).error


def test_children_reach_a_scripted_tape_in_file_order(bundle, run, tape):
    edges = "start.payload > a.messages, a.response > b.messages"
    bundle([START, llm("a"), llm("b")], edges, name="p/sub/child.agrc")
    children = [subgraph(name, defaults={"payload": name}) for name in ("one", "two")]
    result = run(bundle(children, name="p"), tape=tape(*({"say": text} for text in "abcd")))
    assert [result.outputs[name]["response"] for name in ("one", "two")] == ["b", "d"]


def test_equal_history_templates_share_a_list_even_when_they_give_nothing(bundle, run):
    ask, keep = (
        node(name, "Prompt_Builder", history="{{nodes.start.user_id}}", defaults={role: name})
        for name, role in (("ask", "user"), ("keep", "assistant"))
    )
    result = run(bundle([START, ask, keep], "start > ask, ask > keep"))
    assert [message["content"] for message in result.outputs["keep"]["messages"]] == ["ask", "keep"]


def test_a_message_that_is_left_out_is_reported(bundle, cli):
    nodes = [node(n, "Prompt_Builder", history="h", defaults={"assistant": n}) for n in "ab"]
    assert "warning: node 'b': Two assistant messages in a row" in cli("run", bundle(nodes)).err


def test_a_missing_payload_is_not_sent_as_a_message(bundle, run):
    path = bundle([START, node("ask", "Prompt_Builder")], "start.payload > ask.user")
    assert "Is the payload empty?" in run(path, {"message": "hi"}).error


@pytest.mark.parametrize("operator", ["matchRegex", "notMatchRegex"])
def test_a_pattern_that_backtracks_without_end_fails_its_node(bundle, run, operator):
    condition = {"operator": operator, "value": r"^(\w|\w\w|\s)+$", "output": "yes"}
    router = node("r", "Router", conditions=[condition], timeout=0.05)
    result = run(bundle([START, router], "start.payload > r.input"), {"payload": "a" * 200 + "?"})
    assert "took over 0.05 s" in result.error
