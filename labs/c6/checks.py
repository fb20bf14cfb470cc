"""Lab C6: storage holds what has happened, and the bus carries what is happening."""

from dataclasses import dataclass
from functools import partial

import pytest
from agentscope.app.message_bus import InMemoryMessageBus

from agenarc.lab.checks import expect
from agenarc.lab.components.redis import redis_key_space
from agenarc.service import PrefixedRedisBus, Session, blocks_of, text_of
from agenarc.service.events import streamed_text, subscribe

TASK, REPORT = "Count the crates in bay 9.", "Bay 9 holds 12 crates."
SHARING = "Replicas share a session's present through the bus that the assembly is given."


def hints(session):
    """An inbox's messages are stored as hints, in the reply that they reached."""
    return "\n".join(str(h["hint"]) for m in session.messages() for h in blocks_of(m, "hint"))


@pytest.fixture(scope="module")
def team(lab, stage):
    """The worker is held back until the leader is idle, so that its report has to wake it."""
    service = stage.service("team")
    leader = stage.session(service)
    with stage.gate.holding("TeamSay") as hold:
        leader.chat("Form a team for the stocktake.")
        hold.wait()
        query = {"agent_id": leader.agent_id}
        (listed,) = service.call("GET", "/sessions/", params=query)["sessions"]
        (member,) = listed["team"]["members"]
        worker = Session(service, member["agent"]["id"], member["session_id"], lab.player)
    for session, replies in ((worker, 1), (leader, 2)):
        stage.until(partial(has_replied, session, replies), "the team to finish")
    return leader, worker


def has_replied(session, times):
    ended = [message for message in session.messages() if message["role"] == "assistant"]
    return len(ended) >= times and session.status() == "idle"


def test_task(lab, team, evidence):
    """A worker gets its task.

    `AgentCreate` starts a session of its own, whose inbox gives the model the task and none of the
    leader's conversation.
    """
    _, worker = team
    expect("the task in the worker's history", TASK in hints(worker), True)
    request = "\n".join(message.text for message in lab.calls_about(TASK)[0].messages)
    expect("the leader's question in the worker's request", "Form a team" in request, False)
    evidence("the task reached the worker's own session")


def test_report(lab, team, evidence):
    """A report wakes the leader.

    The worker's `TeamSay` reaches the idle leader's inbox, and starts a turn with no user in it.
    """
    leader, _ = team
    expect("the report in the leader's history", REPORT in hints(leader), True)
    stored = leader.messages()
    expect("the leader's messages", [m["role"] for m in stored], ["user", "assistant", "assistant"])
    answers = [call.reply.text for call in lab.calls_about(REPORT) if call.reply]
    expect("the leader's last reply", [text_of(stored[-1])], answers)
    evidence("the report started a second reply of the leader's")


@dataclass
class Replicas:
    first: object
    second: object
    are_linked: bool


@pytest.fixture(scope="module", params=["redis", "memory"])
def replicas(request, lab, stage):
    lab.require_slot("message_bus")
    bus = InMemoryMessageBus
    if request.param == "redis":
        space = lab.require(redis_key_space())
        bus = partial(PrefixedRedisBus, space.url, space.prefix)
    first, second = (stage.service(request.param, message_bus=bus) for _ in range(2))
    return Replicas(first, second, request.param == "redis")


@pytest.fixture
def views(lab, stage, replicas):
    """One session, as each replica sees it."""
    here = stage.session(replicas.first)
    route, query = f"/sessions/{here.id}/status", {"agent_id": here.agent_id}
    status = replicas.second.request("GET", route, params=query).status_code
    expect("the second replica to know the session", status, 200, "Replicas need one storage.")
    return here, Session(replicas.second, here.agent_id, here.id, lab.player)


def test_status(stage, replicas, views, evidence):
    """Status.

    While one replica runs a turn, the other says `running` on Redis, and wrongly `idle` in memory.
    """
    here, there = views
    with stage.mid_turn(here, "Read the list.", "Tea"):
        seen = there.status()
    here.wait()
    expect(
        "the other replica's status", seen, "running" if replicas.are_linked else "idle", SHARING
    )
    evidence(f"in mid-turn the other replica said {seen}")


def test_events(replicas, views, evidence):
    """Events.

    A reader on the other replica gets the turn's events on Redis, and none of them in memory.
    """
    here, there = views
    # Silence cannot be waited for, so the turn goes between two that the reader is sure to get.
    there.chat("Ping.")
    with subscribe(there) as stream:
        start = len(stream.until("REPLY_END"))
        remote, local = here.chat("Read the list."), there.chat("Ping.")
        heard = streamed_text(stream.until("REPLY_END")[start:])
    expect(
        "the next reply on the other replica",
        heard,
        (remote if replicas.are_linked else local).text,
        SHARING,
    )
    evidence(f"the other replica streamed {'all' if replicas.are_linked else 'none'} of the reply")


def test_interrupt(stage, replicas, views, evidence):
    """Interrupts.

    The other replica accepts an interrupt on either bus. Only on Redis does the turn stop.
    """
    here, there = views
    with stage.mid_turn(here, "Read the list.", "Tea"):
        expect("the other replica to see a run", there.status() == "running", replicas.are_linked)
        path, query = f"/sessions/{there.id}/interrupt", {"agent_id": there.agent_id}
        expect("the interrupt", there.service.request("POST", path, params=query).status_code, 202)
        if replicas.are_linked:
            stage.until(lambda: here.status() == "idle", "the interrupt to stop the turn")
    reason = here.wait(check=False).finished_reason
    expect("the reply", reason, "interrupted" if replicas.are_linked else "completed", SHARING)
    evidence(f"interrupt -> 202 on the other replica, reply {reason}")
