"""What a rename changes in a bundle's files, and what it lists as left."""

import json

import pytest

from agenarc.errors import AgenArcError
from agenarc.visualization.renaming import rename_file, rename_in_flow

FLOW = {
    "nodes": [
        {"id": "NAME", "type": "Trigger", "label": "start"},
        {"id": "start-2", "type": "Join", "label": "After start"},
        {"id": "a", "config": {"conditions": [{"ref": "nodes.NAME.outputs.payload"}]}},
        {"id": "b", "config": {"script": "input['NAME.payload']"}},
        {"id": "c", "inputs": [{"name": "x", "default": "{{ context.nodes.NAME.payload }}"}]},
    ],
    "edges": [{"source": "start", "sourcePort": "payload", "target": "start-2"}],
}
FILES = {
    "flow.json": json.dumps(FLOW, indent=1).replace('"NAME"', '"start"'),
    "manifest.json": '{"name": "start", "immutable_nodes": ["a", "NAME"]}',
    "prompts/system.pt": (
        "To start: {{nodes.NAME.payload}} {% if nodes.NAME %}{{retry_NAME}}{% endif %}\n"
        "{{nodes.start-2.output.NAME.payload}} {{nodes.starter.x}} {{start}}"
    ),
    "scripts/a.py": (
        "start = context.get_node_output('NAME', 'payload')\n"
        'print(context.get("nodes.NAME.payload"), input["NAME.payload"])\n'
    ),
    "tests/a.case.yaml": (
        "target: {flow: ..}  # é\nsteps:\n- chat: start\n  expect:\n    reply: start\n"
        "    path: [NAME, a]\n    outputs: {NAME.payload: start}\n"
        "expect:\n  path:\n  - NAME\n"
    ),
    "sub/child.agrc/flow.json": '{"nodes": [], "edges": []}',
    "sub/child.agrc/prompts/own.pt": "{{nodes.start.payload}}",
}


def named(name):
    return {path: text.replace("NAME", name) for path, text in FILES.items()}


def applied(texts, outcome):
    return texts | {change["path"]: change["after"] for change in outcome["changes"]}


def left_in(outcome):
    return [(each["path"], each["line"]) for each in outcome["left"]]


def test_a_node_is_renamed_wherever_it_is_meant_and_nowhere_else():
    outcome = rename_in_flow(named("start"), "flow.json", "start", None, "entry")
    assert applied(named("start"), outcome) == named("entry")
    assert outcome["left"] == []


def test_what_may_mean_the_node_and_cannot_be_changed_is_listed():
    texts = named("start") | {
        "prompts/raw.pt": "{% raw %}{{nodes.start.payload}}{% endraw %}",
        "scripts/b.py": "\nname = 'start'\ncontext.get_node_outputs(name)",
        "tests/a.tape.yaml": "turns: [{when: {user: start.payload}}]",
    }
    outcome = rename_in_flow(texts, "flow.json", "start", None, "entry")
    assert left_in(outcome) == [
        ("prompts/raw.pt", 1),
        ("scripts/b.py", 2),
        ("tests/a.tape.yaml", 1),
    ]


@pytest.mark.parametrize(
    ("keeps", "history", "is_told"),
    [(True, "chat", True), (None, "{{who}}", True), (None, "chat", False), (False, "{{a}}", False)],
)
def test_a_subgraph_that_would_lose_its_conversation_is_asked_about(keeps, history, is_told):
    node = {"id": "a", "type": "SubGraph", "config": {"bundle": "c.agrc", "keep_context": keeps}}
    child = {"nodes": [{"config": {"history": history}}], "edges": []}
    texts = {"flow.json": json.dumps({"nodes": [node]}), "sub/c.agrc/flow.json": json.dumps(child)}
    assert left_in(rename_in_flow(texts, "flow.json", "a", None, "b")) == is_told * [
        ("flow.json", None)
    ]


def test_a_branch_is_renamed_in_keys_calls_and_expectations():
    texts = {
        "flow.json": "{}",
        "a.pt": "{{nodes.route.NAME}} {{nodes.other.yes}}",
        "a.py": "context.get_node_output('route', 'NAME')",
        "a.case.yaml": "target: {flow: .}\nexpect: {outputs: {route: {NAME: 1}}}",
    }
    before, after = ({p: t.replace("NAME", n) for p, t in texts.items()} for n in ("yes", "ok"))
    assert applied(before, rename_in_flow(before, "flow.json", "route", "yes", "ok")) == after


@pytest.mark.parametrize("name", ["my start", "a.b", "-a", "a[0]"])
def test_a_name_that_no_template_could_use_is_refused(name):
    with pytest.raises(AgenArcError, match="will not do"):
        rename_in_flow(named("start"), "flow.json", "start", None, name)


def test_a_file_is_renamed_in_addresses_and_permissions():
    texts = {
        "flow.json": '{"a": "agrc://NAME", "b": "agrc://prompts/a.pt.old"}',
        "manifest.json": '{"permissions": {"NAME": "rw-"}}',
        "a.py": "read('agrc://NAME')\nopen(folder / 'a.pt')",
        "sub/c.agrc/flow.json": "{}",
    }
    old, new = "prompts/a.pt", "prompts/b.pt"
    before, after = ({p: t.replace("NAME", n) for p, t in texts.items()} for n in (old, new))
    outcome = rename_file(before | {old: ""}, old, new)
    assert applied(before, outcome) == after
    assert ("a.py", 2) in left_in(outcome)


@pytest.mark.parametrize(
    ("case", "old", "new", "then"),
    [
        (
            "tape: a.tape.yaml",
            "a.tape.yaml",
            "b.tape.yaml",
            "target: {flow: ..}\ntape: b.tape.yaml",
        ),
        ("", "a.tape.yaml", "b.tape.yaml", "tape: b.tape.yaml\ntarget: {flow: ..}\n"),
        ("", "a.case.yaml", "b.case.yaml", "tape: a.tape.yaml\ntarget: {flow: ..}\n"),
        ("", "a.case.yaml", "x/a.case.yaml", "tape: ../a.tape.yaml\ntarget: {flow: ../..}\n"),
    ],
)
def test_a_case_keeps_its_tape_and_its_flow_whichever_moves(case, old, new, then):
    texts = {"tests/a.case.yaml": f"target: {{flow: ..}}\n{case}", "tests/a.tape.yaml": ""}
    outcome = rename_file(texts, f"tests/{old}", f"tests/{new}")
    assert applied(texts, outcome)["tests/a.case.yaml"] == then
