"""The Approval node, in a conversation and at the command line."""

import asyncio
import io
import json
import time
from contextlib import closing

import pytest

from agenarc.engine import ApprovalClosed, CheckpointStore, Decision, NoSuchApproval
from agenarc.errors import AgenArcError
from agenarc.runtime import SessionWaits, check_flow
from tests.engine.drawing import START, llm, log, node


def gate(**config):
    ask = node("ask", "Approval", message="Refund for {{user_id}}?", **config)
    nodes = [START, ask, log("yes"), log("no")]
    return nodes, "start.payload > ask.request, ask.allowed > yes.data, ask.denied > no.data"


@pytest.mark.parametrize(
    ("decision", "branch", "outputs"),
    [
        ((True,), "yes", {"allowed": {"n": 1}, "decision": "allowed", "reason": ""}),
        ((True, {"n": 2}), "yes", {"allowed": {"n": 2}, "decision": "edited", "reason": ""}),
        ((False, None, "Late"), "no", {"denied": {"n": 1}, "decision": "denied", "reason": "Late"}),
    ],
)
def test_a_run_waits_across_a_restart_and_takes_one_branch(
    bundle, talk_to, decision, branch, outputs
):
    talk = talk_to(bundle(*gate()), on_disk=True)
    waiting = talk.event(user_id="ann", payload={"n": 1})
    assert (waiting.status, bool(waiting), waiting.answer) == ("waiting", False, None)
    talk.restart()
    assert [run.status for run in talk.runtime.checkpoints.runs()] == ["waiting"]
    (asked,) = talk.conversation.approvals()
    assert asked[2:6] == ("user_id=ann", "ask", "Refund for ann?", {"n": 1})
    assert talk.resume(waiting.run_id).approvals == (asked,)

    result = talk.decide(asked, *decision)
    assert (result.order, result.outputs["ask"]) == (["start", "ask", branch], outputs)
    assert "user_id" not in result.context.values
    with pytest.raises(ApprovalClosed, match=f"was {outputs['decision']} already"):
        talk.decide(asked, True)


def test_a_waiting_session_holds_up_only_itself(bundle, talk_to):
    talk = talk_to(bundle(*gate()))
    for user in ("ann", "bob"):
        talk.event(user_id=user, payload=user)
    with pytest.raises(SessionWaits):
        talk.event(user_id="ann", payload="yes, I approve")
    anns, bobs = talk.conversation.approvals()
    assert talk.decide(bobs, True).answer == "bob"
    assert talk.conversation.approvals() == [anns]
    talk.conversation.reset()
    with pytest.raises(NoSuchApproval):
        talk.decide(anns, True)


def test_a_request_that_expires_is_denied(bundle, talk_to):
    talk = talk_to(bundle(*gate(timeout=0.2)))
    (asked,) = talk.send("x").approvals
    time.sleep(max(asked.expires - time.time(), 0) + 0.01)
    assert talk.conversation.approvals() == []
    with pytest.raises(ApprovalClosed, match="has expired"):
        talk.decide(asked, True)
    result = talk.resume(asked.run_id)
    assert (result.order[-1], result.outputs["ask"]["decision"]) == ("no", "expired")


@pytest.mark.parametrize("decision", [("false",), (False, {"n": 2}), (True, "text")])
def test_a_decision_that_makes_no_sense_leaves_the_request_open(bundle, talk_to, decision):
    talk = talk_to(bundle(*gate()))
    (asked,) = talk.send({"n": 1}).approvals
    with pytest.raises(AgenArcError, match=r"true or false|edit"):
        talk.decide(asked, *decision)
    assert talk.conversation.approvals() == [asked]


def test_of_two_processes_only_the_first_decides(bundle, talk_to, home):
    talk = talk_to(bundle(*gate()), on_disk=True)
    (asked,) = talk.send("x").approvals
    with closing(CheckpointStore(home / ".agenarc/checkpoints")) as other:
        other.approvals.decide(asked.id, Decision(False))
    with pytest.raises(ApprovalClosed, match="was denied"):
        talk.decide(asked, True)
    assert talk.resume(asked.run_id).order[-1] == "no"


def test_a_secret_stays_off_the_disk_and_out_of_errors_after_a_wait(bundle, talk_to, home):
    secret, copy = "made-up-door-code-41", node("copy", "Context_Set", defaults={"key": "kept"})
    copy["inputs"].append({"name": "value", "type": "any", "default": "is {{payload.password}}"})
    nodes, edges = gate()
    talk = talk_to(bundle([*nodes, copy], f"{edges}, yes > copy"), on_disk=True)
    (asked,) = talk.send({"password": secret}).approvals
    talk.restart()
    assert talk.decide(asked, True).context.get("kept") == f"is {secret}"
    assert secret not in talk.runtime.secrets.text(secret)
    files = [file for file in home.rglob("*") if file.is_file()]
    assert [file.name for file in files if secret.encode() in file.read_bytes()] == []


def test_calls_under_way_are_finished_before_the_wait_and_never_repeated(bundle, talk_to):
    probes = [node(name, "Probe", defaults={"value": name}) for name in ("quick", "slow")]
    talk = talk_to(bundle([probes[0], node("ask", "Approval"), probes[1]]))
    talk.probe.during = lambda name: asyncio.sleep(0.02 * (name == "slow"))
    (asked,) = talk.send().approvals
    assert talk.probe.ended == ["quick", "slow"]
    assert talk.decide(asked, True).status == "success"
    assert talk.probe.begun == ["quick", "slow"]


def test_a_subgraph_that_must_not_run_twice_may_wait(bundle, talk_to):
    bundle(*gate(), name="p/sub/c.agrc")
    nodes = [START, node("sub", "SubGraph", bundle="c.agrc", idempotent=False), log("out")]
    talk = talk_to(bundle(nodes, "start.payload > sub.payload, sub.data > out.data", name="p"))
    (asked,) = talk.send("x").approvals
    assert (asked.node, talk.resume(asked.run_id).status) == ("sub/ask", "waiting")
    assert talk.decide(asked, True, "y").answer == "y"


def test_nobody_is_asked_for_a_run_that_could_not_go_on(bundle, talk_to):
    result = talk_to(bundle(*gate())).send(range(3))
    assert (result.status, "value of type range" in result.error) == ("failed", True)


@pytest.mark.parametrize(
    "handling", [{"strategy": "skip"}, {"strategy": "fallback", "fallbackNode": "no"}]
)
def test_a_failure_is_no_way_round_an_approval(bundle, handling):
    problems = check_flow(bundle(*gate(errorHandling=handling)))
    assert any(p.severity == "error" and "nobody had allowed" in p.message for p in problems)


def test_a_control_edge_from_an_approval_is_warned_of(bundle):
    (problem,) = check_flow(bundle([node("ask", "Approval"), log("pay")], "ask > pay"))
    assert "'pay' runs whatever is decided" in problem.message


BETWEEN_CALLS = (
    [START, llm("draft"), node("ask", "Approval"), llm("send"), log("out")],
    "start.payload > draft.messages, draft.response > ask.request, ask.allowed > send.messages,"
    "send.response > out.message",
)
TURNS = ({"say": "Draft"}, {"when": {"user": "Better"}, "say": "Sent"})


def test_resume_decides_on_the_same_tape_though_the_flow_was_edited(bundle, tape, cli):
    path = bundle(*BETWEEN_CALLS)
    first = cli("run", path, "-i", '{"payload": "Hi"}', "--tape", tape(*TURNS), "--json")
    report = json.loads(first.out)
    assert (first.code, report["status"]) == (1, "waiting")
    assert report["approvals"][0]["request"] == "Draft"
    run_id = report["run_id"]
    assert "waiting" in cli("runs").out
    shown = cli("resume", run_id)
    assert (shown.code, '"Draft"' in shown.err, "--allow" in shown.err) == (1, True, True)
    for wrong in (["--allow", "--deny"], ["--reason", "x"], ["--allow", "--approval", "z"]):
        assert cli("resume", run_id, *wrong).code == 2

    bundle([START], name=path.name)
    done = cli("resume", run_id, "--edit", '"Better"')
    assert (done.code, done.out) == (0, "Sent\n")
    assert cli("resume", run_id, "--deny").code == 2


def test_a_recording_goes_on_after_an_approval_and_pays_for_no_call_twice(
    bundle, provider, cli, tmp_path
):
    arguments, tape = (
        ("run", bundle(*BETWEEN_CALLS), "-i", '{"payload": "Hi"}'),
        tmp_path / "t.yaml",
    )
    for option in ("--record", "--tape"):
        run_id = json.loads(cli(*arguments, option, tape, "--json").out)["run_id"]
        done = cli("resume", run_id, "--allow")
        assert (done.code, done.out, len(provider.requests)) == (0, "re: re: Hi\n", 2), done.err


def test_the_shell_decides(bundle, tape, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO('Hi\nyes\n:allow "Better"\n'))
    done = cli("shell", bundle(*BETWEEN_CALLS), "--tape", tape(*TURNS))
    assert done.out == "Sent\n"
    assert "this was not sent. Type :allow or :deny." in done.err
