"""A flow's sessions and approvals, as a case's steps meet them."""

import pytest

from tests.engine.drawing import START, log, node, write_bundle
from tests.support import ROOT

pytestmark = pytest.mark.server


def event(user, message, **expect):
    return {"event": {"user_id": user, "message": message}} | ({"expect": expect} if expect else {})


def test_events_wait_their_turn_behind_an_approval(suite):
    for name, seconds in (("patient", 600), ("hasty", 0.05)):
        wanted = [{"value": "refund", "output": "ask"}]
        nodes = [START, node("route", "Router", conditions=wanted, default="go")]
        nodes += [node("ask", "Approval", timeout=seconds), node("chat", "Prompt_Builder")]
        edges = "start.message > route.input, route.ask > ask.request, route.go > chat.user,"
        edges += "ask.decision > chat.user, chat.messages > out.data"
        write_bundle(suite.folder / name, [*nodes, log("out")], edges)
    patient, refund = {"flow": "patient"}, event("ann", "refund", status="waiting")
    suite.add(
        "queued",
        patient,
        refund,
        event("ann", "I approve", status="waiting", approvals=[{"request": "refund"}]),
        event("bob", "hi", state={"chat[*].content": ["hi"]}),
        {"restart": True},
        {"confirm": False, "expect": {"json": {"[*].content": ["denied", "I approve"]}}},
    )
    expired = {"until": {"status": "success"}, "expect": {"reply": {"contains": "expired"}}}
    suite.add("expired", {"flow": "hasty"}, refund, expired)
    suite.add("unasked", patient, event("ann", "hi"), {"confirm": True, "expect": {"calls": 0}})
    suite.add("unfinished", patient, event("ann", "refund", status="success"))
    suite.assert_verdicts({"unasked": "nothing to confirm", "unfinished": "waiting"})


@pytest.mark.parametrize("case", ["support/allowed", "batch/reviews"])
def test_the_examples_outlive_every_fault_and_notice_every_mutant(suite, case):
    done = suite.run("--sweep", "--audit", target=ROOT / f"examples/suites/{case}.case.yaml")
    assert done.returncode == 0, done.output
    (check,) = done.checks.values()
    assert {cell["outcome"] for cell in check["sweep"]} - {"failed cleanly"} == {"recovered"}
    assert {mutant["outcome"] for mutant in check["audit"]} == {"caught"}
