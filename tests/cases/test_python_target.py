"""A Python target's arguments, its kept object, and LangGraph."""

import shutil
from pathlib import Path

import pytest

from agenarc.cases import load_cases
from agenarc.errors import FileError
from tests.cases.conftest import chat

TILL = {"python": "kept_agents:Till", "method": "add"}


def beside(suite, name):
    shutil.copy(Path(__file__).with_name(name), suite.folder)


def test_an_object_lasts_for_its_case_and_takes_arguments(suite):
    beside(suite, "kept_agents.py")
    till = TILL | {"init": {"greeting": "{{hello}}"}, "kwargs": {"times": 2}, "state": "items"}
    steps = chat("tea", reply="{{hello}}, 2"), chat("pie", state=["tea", "tea", "pie", "pie"])
    suite.add("kept", till, *steps, rows=[{"hello": "Hi"}, {"hello": "Ho"}])
    suite.add("counted", TILL | {"state": "kept_agents:count"}, chat(state={"count": 1}))
    log = suite.folder / "log"
    opened = TILL | {"python": "kept_agents:opened", "init": {"log": str(log)}}
    suite.add("entered", opened, chat(), chat(reply="Hi, 2"))
    named = {"kwargs": {"item": "{{chat}}"}, "objects": {"prices": "kept_agents:PRICES"}}
    suite.add("named", {"python": "kept_agents:quote", **named}, chat("tea", reply=4))
    carried = {"python": "kept_agents:remember", "carry": {"history": "all"}, "output": "all"}
    suite.add("carried", carried, chat("a"), chat("b", reply=["a", "b"]))
    wrapped = {"python": "agents:echo", "input": {"q": "Say {{chat}}"}}
    suite.add("wrapped", wrapped, chat(r"\{{work}}", json={"q": r"Say \{{work}}"}))
    suite.add("misspelt", TILL | {"method": "ad"}, chat(error={"contains": "ad"}))
    done = suite.run()
    failed = {name: c["actual"] for name, c in done.checks.items() if c["verdict"] != "passed"}
    assert failed == {"misspelt": "target.method: a Till has no 'ad'. Did you mean 'add'?"}
    assert log.read_text() == "closed"


@pytest.mark.parametrize(
    ("keys", "step", "problem"),
    [
        ({"init": {"a": 1}}, chat(reply="a"), "this goes with `method`"),
        ({"input": {"q": "fixed"}}, chat(reply="a"), "no step's text would reach the agent"),
        ({"kwargs": {"a": "{{nothing}}"}}, chat(reply="a"), "nothing"),
        ({}, chat("{{chat}}", reply="a"), "chat"),
        ({}, {"resume": 1, "expect": {"reply": "a"}}, "for a LangGraph graph"),
    ],
)
def test_keys_that_cannot_work_are_refused(suite, keys, step, problem):
    suite.add("a", {"python": "agents:echo", **keys}, step)
    with pytest.raises(FileError, match=problem):
        load_cases(suite.folder / "a.case.yaml")


def test_a_graph_with_a_checkpointer_and_an_interrupt_needs_no_glue(suite):
    beside(suite, "graphs.py")
    asks = chat("Refund 7", status="interrupted", json={"__interrupt__[0].value.order": 7})
    done = {"status": "idle", "reply": "Done", "state": {"refunded": [7]}}
    turns = [
        {"when": {"user": '"approved": true'}, "say": "Done"},
        {"when": {"user": '"approved": false, "earlier": 2'}, "say": "Kept"},
    ]
    denied = {"confirm": False, "expect": done | {"reply": "Kept"}}
    graph, steps = {"python": "graphs:graph.invoke"}, (asks, {"confirm": True, "expect": done})
    suite.add("twice", graph, *steps, chat("Refund 8"), denied, turns=turns)
    built = {"python": "graphs:build", "method": "ainvoke"}
    resumed = {"resume": {"by": "Ada"}, "expect": done}
    suite.add("built", built, asks, resumed, turns=[{"when": {"user": "Ada"}, "say": "Done"}])
    suite.add("early", graph, {"confirm": True, "expect": {"status": "idle"}})
    suite.add("no_reply", graph, chat("Refund 7", reply={"not": {"contains": "Done"}}))
    suite.add("forgets", built | {"init": {"keeps": False}}, chat("Refund 7", status="idle"))
    suite.assert_verdicts(
        {"early": "is not interrupted", "no_reply": "missing", "forgets": "with a checkpointer"}
    )
