import asyncio
import threading

import pytest
from agentscope.app import create_app
from agentscope.message import TextBlock
from agentscope.tool import FunctionTool, ToolChunk

from agenarc import AgenArcError, LedgerError
from agenarc._base.secrets import Secrets
from agenarc.service import Service, ServiceError, Session, SlotError, TurnFailed, assemble, text_of
from tests.service.conftest import slots

pytestmark = pytest.mark.server

REFUND = "call: [{name: refund, args: {order: 7}}]"


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def refund_tool(refunds):
    def refund(order: int):
        """Refund an order."""
        refunds.append(order)
        return ToolChunk(content=[TextBlock(text="done")])

    return FunctionTool(refund)


def test_back_to_back_turns_each_get_their_own_reply(open_session, monkeypatch):
    monkeypatch.setattr("agenarc.service.session._PAGE_SIZE", 5)
    with open_session(*(f"say: a{n}" for n in range(8))) as session:
        replies = [session.chat(f"q{n}").text for n in range(8)]
        stored = [text_of(message) for message in session.messages()]
    assert replies == [f"a{n}" for n in range(8)]
    assert stored == [f"{kind}{n}" for n in range(8) for kind in "qa"]


def test_a_waiting_call_and_the_tapes_position_survive_a_restart(
    open_session, refund_tool, refunds
):
    turns = REFUND, "{when: {tool_result: done}, say: Refunded.}"
    with open_session(*turns, tools=[refund_tool]) as session:
        assert session.chat("Refund order 7").status == "awaiting_permission"
        session.restart()
        assert (session.status(), refunds) == ("awaiting_permission", [])
        turn = session.confirm()
        with pytest.raises(ServiceError, match="No tool call is waiting"):
            session.confirm()
    assert (turn.status, turn.text, refunds) == ("idle", "Refunded.", [7])


def test_a_denied_call_has_no_effect(open_session, refund_tool, refunds):
    with open_session(REFUND, "say: Not refunded.", tools=[refund_tool]) as session:
        session.chat("Refund order 7")
        assert session.confirm(False).text == "Not refunded."
    assert refunds == []


def test_a_chat_while_a_call_waits_fails_at_once(open_session, refund_tool):
    with open_session(REFUND, tools=[refund_tool]) as session:
        session.chat("Refund order 7")
        with pytest.raises(TurnFailed, match="ended as 'error'"):
            session.chat("Hello?")


def test_interrupting_a_waiting_turn(open_session, refund_tool):
    with open_session(REFUND, tools=[refund_tool]) as session:
        session.chat("Refund order 7")
        turn = session.interrupt()
        with pytest.raises(ServiceError, match="nothing to interrupt"):
            session.interrupt()
    assert (turn.status, turn.finished_reason) == ("idle", "interrupted")


def stuck_tool(started):
    async def refund(order: int):
        """Refund an order."""
        started.set()
        await asyncio.Event().wait()

    return FunctionTool(refund)


def test_a_turn_has_a_deadline_and_can_then_be_interrupted(open_session):
    started = threading.Event()
    with open_session(REFUND, tools=[stuck_tool(started)]) as session:
        session.chat("Refund order 7")
        session.service.deadline = 1.5
        with pytest.raises(ServiceError, match=r"within 1\.5 s"):
            session.confirm()
        session.service.deadline = 60
        assert started.wait(60)
        assert session.interrupt().finished_reason == "interrupted"


def test_an_interrupt_straight_after_sending_is_not_lost(open_session):
    endless = "{call: [{name: TaskList}], times: any}"
    with open_session(endless) as session:
        for _ in range(3):
            session.send("Go")
            assert session.interrupt().finished_reason == "interrupted"


def test_a_held_turn_cannot_end_before_its_interrupt(open_session):
    with open_session("call: [{name: TaskList}]", "say: Done.", "say: Again.") as session:
        session.send("Go", hold=True)
        assert session.interrupt().finished_reason == "interrupted"
        session.send("Go", hold=True)
        assert session.wait().text == "Again."


def test_idle_is_not_success(open_session):
    refused = "{error: 401, message: Bad key}"
    with open_session(refused) as session, pytest.raises(TurnFailed, match="Bad key") as caught:
        session.chat("Hi")
    assert (caught.value.turn.status, caught.value.turn.finished_reason) == ("idle", "error")


def test_a_miss_fails_the_turn_and_the_playing(open_session):
    with pytest.raises(LedgerError), open_session() as session:
        turn = session.chat("Hi", check=False)
    assert "left the tape with a miss" in turn.problem
    assert not turn


def test_only_agentscope_retries(open_session):
    with open_session("{error: 500, times: 4}") as session:
        assert session.chat("Hi", check=False).reply["error"]["type"] == "upstream"


@pytest.mark.parametrize(
    ("slot", "wrong", "advice"),
    [
        ("storage", "message_bus", "That belongs in message_bus"),
        ("message_bus", "storage", "That belongs in storage"),
        ("workspace_manager", None, "LocalWorkspaceManager"),
    ],
)
def test_assemble_refuses_a_wrong_slot(tmp_path, slot, wrong, advice):
    right = slots(tmp_path)
    with pytest.raises(SlotError, match=f"{slot} must be .*{advice}"):
        assemble(**right | {slot: right.get(wrong)})


def test_a_boot_that_hangs_meets_its_deadline_and_leaves_no_thread(tmp_path):
    def storage_as_bus(work):
        return create_app(**slots(work) | {"message_bus": slots(work)["storage"]})

    with pytest.raises(ServiceError, match="did not boot within 3 s"):
        Service(storage_as_bus, tmp_path, deadline=3).__enter__()
    assert "service" not in [thread.name for thread in threading.enumerate()]


def test_a_boot_that_raises_says_why(tmp_path):
    with pytest.raises(ServiceError, match="Booting the app raised TypeError"):
        Service(lambda work: create_app(**slots(work) | {"storage": None}), tmp_path).__enter__()


def test_errors_leave_out_the_secrets_that_it_was_given(tmp_path):
    def build(work):
        raise RuntimeError("refused hunter2-hunter2-hunter2")

    service = Service(build, tmp_path, secrets=Secrets(["hunter2-hunter2-hunter2"]))
    with pytest.raises(ServiceError, match=r"RuntimeError: refused \[REDACTED\]$"):
        service.__enter__()


def test_a_misspelt_setting_is_refused_before_any_request():
    with pytest.raises(AgenArcError) as caught:
        settings = {"permision_mode": "bypass", "chat_model_config": {"modle": "m"}}
        Session.open(None, None, {"system_promt": "a"}, **settings).__enter__()
    for nearest in ("system_prompt", "permission_mode", "model"):
        assert f"Did you mean '{nearest}'?" in str(caught.value)
