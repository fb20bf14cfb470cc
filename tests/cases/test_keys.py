"""Every key of `expect`, on every target, can pass and fail, and its negation does the opposite."""

import json
import shutil

import pytest

from agenarc.cases.checks import CHECKS
from agenarc.cases.targets import TARGETS
from tests.cases.conftest import chat, say
from tests.support import ROOT

ANSWER = '{"price": 4}'
OF_ANY_TURN = {
    "reply": ({"contains": "price"}, {"contains": "refund"}),
    "json": ({"price": 4}, {"price": 5}),
    "sent": ({"contains": "order 7"}, {"contains": "order 8"}),
    "calls": ({"equals": 2}, {"max": 1}),
    "tokens": ({"equals": 20}, {"max": 19}),
    "files": ({"contains": "tea"}, {"contains": "pie"}),
    "tools": ("lookup", "refund"),
}
"""For each key, what is true and what is false."""
OF_ITS_OWN = {
    "python": {"state": ({"cart.count": 0}, {"cart.count": 1})},
    "command": {},
    "flow": {
        "tools": ("get_stock", "refund"),
        "status": ("success", "failed"),
        "state": ({"contains": "order 7"}, {"contains": "order 8"}),
        "outputs": ({"start.payload": {"contains": "7"}}, {"start.payload": {"contains": "8"}}),
        "path": ({"contains": "tools"}, {"[0]": "tools"}),
        "memory": ({"last": "order 7"}, {"last": "order 8"}),
        "approvals": ({"length(@)": 0}, {"length(@)": 1}),
    },
    "service": {
        "tools": ("refund", "cancel"),
        "status": ("idle", "running"),
        "finish": ("completed", "error"),
        "state": ({"context": {"contains": "order 7"}}, {"context": {"contains": "order 8"}}),
        "messages": ({"contains": "order 7"}, {"contains": {"text": "order 8"}}),
    },
}
OF_A_REQUEST = {
    "http": (404, 200),
    "json": ({"contains": "Not Found"}, {"contains": "tea"}),
    "error": ({"contains": "404"}, {"contains": "500"}),
}
ARGUMENTS = {"lookup": {"item": "tea"}, "get_stock": {}, "refund": {"order": 7}}


def add_target(suite, kind):
    """Puts an agent of this kind beside the cases, and gives their keys."""
    if kind == "python":
        return {"target": {"python": "agents:shop", "state": "agents:state"}}
    if kind == "command":
        suite.write("main.py", "import agents\nprint(agents.shop(input()))")
        return {"target": {"command": ["python", "main.py"]}}
    if kind == "service":
        shutil.copy(ROOT / "examples/suites/service/shop.py", suite.folder)
        return {"target": {"service": "shop:build"}, "session": {"permission_mode": "bypass"}}
    bundle = shutil.copytree(ROOT / "examples/tool_loop.agrc", suite.folder / "loop.agrc")
    flow = json.loads((bundle / "flow.json").read_text())
    keep = {"id": "keep", "type": "Memory_I/O", "label": "Keep", "config": {"mode": "write"}}
    inputs = [
        {"name": "key", "type": "string", "default": "last"},
        {"name": "value", "type": "any"},
    ]
    flow["nodes"].insert(1, keep | {"inputs": inputs})
    edge = {"source": "start", "sourcePort": "payload", "target": "keep", "targetPort": "value"}
    flow["edges"].append(edge)
    (bundle / "flow.json").write_text(json.dumps(flow))
    return {"target": {"flow": "loop.agrc"}}


def written(key, matcher, is_negated):
    if key == "tools":
        return {"never" if is_negated else "any_order": [matcher]}
    matcher = {"not": matcher} if is_negated else matcher
    return {"{{work}}/note.txt": matcher} if key == "files" else matcher


def failed_keys(check):
    words = (failure["expected"].partition(": ")[2].split()[0] for failure in check["failures"])
    return {{"file": "files", "tools,": "tools"}.get(word, word) for word in words}


@pytest.mark.parametrize("kind", OF_ITS_OWN)
def test_the_table_has_every_key(kind):
    # These take more than a value, and pass and fail in the tests of budgets, databases and so on.
    others = CHECKS.keys() - {"cost", "seconds", "check", "sql", "changes", "headers"}
    offered = {key for key in others if CHECKS[key].needs <= TARGETS[kind].offers}
    assert offered == {*OF_ANY_TURN, *OF_ITS_OWN[kind], *OF_A_REQUEST, "rubric"}


@pytest.mark.server
@pytest.mark.parametrize("kind", OF_ITS_OWN)
def test_each_key_and_its_negation(suite, kind, request):
    if kind == "service":
        request.getfixturevalue("workers_with_agentscope")
    keys, of_turn = add_target(suite, kind), OF_ANY_TURN | OF_ITS_OWN[kind]
    target = keys.pop("target")
    suite.write("note.txt", "tea")
    tool, usage = of_turn["tools"][0], {"usage": {"input": 7, "output": 3}}
    turns = [{"call": [{"name": tool, "args": ARGUMENTS[tool]}]} | usage, say(ANSWER) | usage]
    url = "http://shop.invalid/orders/7"
    absent = {"request": {"method": "GET", "url": url}}
    absent["response"] = {"status": 404, "text": '{"detail": "Not Found"}'}
    wanted = {}
    for name, is_true, is_negated in (
        ("true", True, False),
        ("false", False, False),
        ("not-true", True, True),
        ("not-false", False, True),
    ):
        turn, request = (
            {key: written(key, pair[not is_true], is_negated) for key, pair in table.items()}
            for table in (of_turn, OF_A_REQUEST)
        )
        holds = is_true != is_negated
        step = chat("order 7", **turn, rubric="It gives a price.")
        verdict = say(json.dumps({"reason": "So.", "verdict": "PASS" if holds else "FAIL"}))
        suite.add(name, target, step, turns=[*turns, verdict], copy=["note.txt"], **keys)
        step = {"request": {"path": url}, "expect": request}
        suite.add(f"{name}-request", target, step, turns=[absent], **keys)
        wanted[name] = set() if holds else {*turn, "rubric"}
        wanted[f"{name}-request"] = set() if holds else set(request)
    done = suite.run()
    assert hasattr(done, "checks"), done.output
    assert {name: failed_keys(check) for name, check in done.checks.items()} == wanted, done.output
    assert {check["ending"] for check in done.checks.values()} == {"finished"}


def test_a_file_or_reply_that_cannot_be_read_passes_nothing(suite):
    (suite.folder / "out").mkdir()
    (suite.folder / "out/folder").mkdir()
    files = {"wide": "refund".encode("utf-16"), "zip": b"PK\3\4\0\0", "latin": b"r\xe9fund"}
    for name, content in {**files, "refunds.log": b"7"}.items():
        suite.write(f"out/{name}", content)
    lacks = {"not": {"contains": "refund"}}
    verdicts = {
        ("wide", "has"): ({"contains": "refund"}, "passed"),
        ("wide", "lacks"): (lacks, "failed"),
        ("zip", "has"): ({"contains": "PK"}, "error"),
        ("zip", "lacks"): (lacks, "error"),
        ("zip", "exists"): ({"not": {"equals": None}}, "passed"),
        ("latin", "lacks"): (lacks, "error"),
        ("folder", "absent"): ({"equals": None}, "failed"),
        ("nothing", "absent"): ({"equals": None}, "passed"),
        ("nothing", "lacks"): (lacks, "failed"),
        ("refund.log", "absent"): ({"equals": None}, "error"),
        ("*.log", "absent"): ({"equals": None}, "error"),
    }
    wanted = {}
    for number, ((name, _), (matcher, verdict)) in enumerate(verdicts.items()):
        suite.add(str(number), "echo", chat(files={f"out/{name}": matcher}), copy=["out"])
        wanted[str(number)] = verdict
    suite.add("none", "echo", {"input": None, "expect": {"reply": lacks}})
    suite.add("none-judged", "echo", {"input": None, "expect": {"rubric": "It promises nothing."}})
    suite.add("unsent", "echo", chat(sent=lacks))
    wanted |= {"none": "failed", "none-judged": "error", "unsent": "failed"}
    assert {name: check["verdict"] for name, check in suite.run().checks.items()} == wanted
