"""Several users in one chat, and the requests for which their runs wait."""

import json
import time
from dataclasses import replace

import pytest
import time_machine

from agenarc.tape import read_tape
from tests.ide.driving import Asked, Refused, flow_in, scripted_bundle
from tests.upstream import calling_tools, saying

pytestmark = pytest.mark.server

DAMP = "Order 7 arrived damp. Please refund it."


def refunding(request):
    prompt = request.prompt
    if prompt.tool_results:
        return saying(prompt.tool_results[-1].text)
    if "refund" in prompt.user:
        return calling_tools(refund={"order": 7, "euros": 28.5})
    return saying("Heard: " + " / ".join(m.text for m in prompt.messages if m.role == "user"))


def test_users_keep_apart_and_their_decisions_become_a_case(connect, example, provider):
    provider.answer, bundle = refunding, example("support_bot")
    client = connect(bundle)
    client("choose", mode="live")
    waiting = client.say(DAMP, user="ann")
    (asked,) = waiting["approvals"]
    assert (waiting["status"], waiting["user"], waiting["answer"]) == ("waiting", "ann", None)
    last = waiting["steps"][-1]
    assert (last["scope"], last["item"], last["state"]) == (["tools"], "[0]", "waiting")
    with pytest.raises(Refused, match="waits for an approval"):
        client("send", text="Well?", user="ann")

    assert client.say("I am Bob", user="bob")["answer"] == "Heard: I am Bob"
    named = client.say('{"user_id": "bob", "message": "Again"}')
    assert (named["user"], named["answer"]) == ("bob", "Heard: I am Bob / Again")

    denied = client.run_by("decide", id=asked["id"], allow=False, reason="Too late")
    assert "Too late" in denied["answer"]
    with pytest.raises(Refused, match="denied already"):
        client("decide", id=asked["id"], allow=True)
    (asked,) = client.say(DAMP, user="ann")["approvals"]
    edit = asked["request"] | {"euros": 10}
    assert (
        '"euros": 10' in client.run_by("decide", id=asked["id"], allow=True, request=edit)["answer"]
    )
    assert len(client.session["runs"]) == 4

    saved = client("save_case")
    assert client.test() == {saved["case"]: "passed"}, client("test_details", id=saved["case"])


def test_requests_of_one_run_may_be_decided_in_any_order(connect, example, provider):
    def refunding_twice(request):
        if results := request.prompt.tool_results:
            return saying(" / ".join(result.text for result in results))
        one, other = (calling_tools(refund={"order": 7, "euros": euros}) for euros in (1, 2))
        return replace(one, calls=one.calls + other.calls)

    provider.answer, bundle = refunding_twice, example("support_bot")
    client = connect(bundle)
    client("choose", mode="live")
    first, second = client.say(DAMP, user="ann")["approvals"]
    assert client.run_by("decide", id=second["id"], allow=False, reason="No")["status"] == "waiting"
    assert client.run_by("decide", id=first["id"], allow=True)["status"] == "success"
    case = client("save_case")["case"]
    assert client.test() == {case: "passed"}, client("test_details", id=case)

    renaming = {"file": "flow.json", "node": "tools", "port": None, "to": "each", "unsaved": {}}
    changes = {c["path"]: c["after"] for c in client("renaming_in_flow", **renaming)["changes"]}
    assert second["node"].replace("tools", "each") in changes[case]


def test_a_run_waits_on_its_own_tape_through_a_restart_and_a_new_label(connect, example, provider):
    bundle = example("support_bot")
    client = connect(bundle)
    (asked,) = client.say(DAMP, user="ann")["approvals"]
    assert client.say("Not on the tape", user="bob")["status"] == "failed"
    assert "28.50" in client.run_by("decide", id=asked["id"], allow=True)["answer"]
    assert len(read_tape(bundle / client("save_case")["tape"]).turns) == 3

    client("reset")
    run_id = client.say(DAMP, user="ann")["id"]
    flow = flow_in(bundle)
    flow["nodes"][0]["label"] = "Another label"
    (bundle / "flow.json").write_text(json.dumps(flow))
    later = connect(bundle)
    later("choose", mode="live")
    listed = later("runs")[0]
    assert (listed["status"], listed["session"]) == ("waiting", "user_id=ann")
    (asked,) = later("run", id=run_id)["approvals"]
    assert "28.50" in later.run_by("decide", id=asked["id"], allow=True)["answer"]
    assert (later.session["mode"], provider.requests) == ("tape", [])


def test_deciding_for_a_live_run_asks_before_it_goes_live(connect, example, provider):
    provider.answer, bundle = refunding, example("support_bot")
    client = connect(bundle)
    client("choose", mode="live")
    (asked,) = client.say(DAMP, user="ann")["approvals"]
    later = connect(bundle)
    with pytest.raises(Asked, match="Go on live"):
        later("decide", id=asked["id"], allow=True)
    assert (later("runs")[0]["status"], len(provider.requests)) == ("waiting", 1)
    assert (
        later.run_by("decide", id=asked["id"], allow=True, answers=["live"])["status"] == "success"
    )

    later.say("Thanks", user="ann")
    assert "user_id=ann" in (bundle / later("save_case")["case"]).read_text()


def test_a_request_that_has_expired_goes_on_as_denied(connect, tmp_path):
    ask = {"id": "ask", "type": "Approval", "label": "Sure?", "config": {"timeout": 0.3}}
    flow = flow_in(scripted_bundle(tmp_path, "input", ask))
    flow["edges"][0] |= {"source": "ask", "sourcePort": "decision"}
    flow["edges"].append({"source": "start", "target": "ask"})
    (tmp_path / "flow.json").write_text(json.dumps(flow))
    client = connect(tmp_path)
    run = client.say("Go")
    if run["status"] == "waiting":  # On a busy machine, it may have expired at once.
        time.sleep(0.3)
        run = client.run_by("resume", id=run["id"])
    assert (run["status"], run["answer"]) == ("success", "expired")


def test_a_test_says_which_turns_it_leaves_out_and_they_count_as_unsaved(
    connect, example, provider, cleanup
):
    provider.answer, client = refunding, connect(example("support_bot"))
    client("choose", mode="live")
    client.say("Hello", user="bob")
    waiting = client.say(DAMP, user="ann")
    (asked,) = waiting["approvals"]
    cleanup.enter_context(time_machine.travel(asked["expires"] / 1000 + 1))
    with pytest.raises(Refused, match="has expired"):
        client("decide", id=asked["id"], allow=True)
    assert "Nobody decided" in client.run_by("resume", id=waiting["id"])["answer"]
    assert "whose request expired" in client.session["unsavable"]
    client.say("Thanks", user="ann")
    assert client("save_case")["leftOut"] == 2
    with pytest.raises(Asked, match="Leave the live conversation"):
        client("choose", mode="tape")
