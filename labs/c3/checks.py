"""Lab C3: a reply reaches its reader as events, over a real socket."""

from itertools import groupby

import pytest

from agenarc.lab.checks import expect
from agenarc.service import blocks_of, text_of
from agenarc.service.events import event_cursor, streamed_text, subscribe

ORDER = [
    "REPLY_START",
    "MODEL_CALL_START",
    "TEXT_BLOCK_START",
    "TEXT_BLOCK_DELTA",
    "TEXT_BLOCK_END",
    "MODEL_CALL_END",
    "REPLY_END",
]


@pytest.fixture(scope="module")
def service(stage):
    return stage.service()


@pytest.fixture
def session(stage, service):
    return stage.session(service)


def test_order(lab, session, evidence):
    """Events come in order.

    Between `REPLY_START` and `REPLY_END` come the model call and its text block. The deltas are the
    model's chunks, and add up to the stored reply.
    """
    with subscribe(session) as stream:
        turn = session.chat("Count to three.")
        events = stream.until("REPLY_END")
    kinds = [kind for kind, _ in groupby(e["type"] for e in events if e["type"] in ORDER)]
    expect("events in the order", kinds, ORDER)
    deltas = [event["delta"] for event in events if event["type"] == "TEXT_BLOCK_DELTA"]
    expect("the model's chunks as deltas", deltas, list(lab.player.calls[-1].reply.chunks))
    expect("the stored reply", turn.text, "".join(deltas))
    evidence(f"REPLY_START, {len(deltas)} deltas, REPLY_END")


def test_cursor(stage, session, evidence):
    """A cursor resumes the stream.

    A reader who connects in mid-reply with `after` gets what they missed at once, then the rest:
    nothing of the turn before, and nothing twice.
    """
    session.chat("Say hello.")
    cursor = event_cursor(session)
    with stage.mid_turn(session, "Name the seasons.", "Spring") as hold:
        with subscribe(session, after=cursor) as stream:
            stream.until("TEXT_BLOCK_DELTA")
        with subscribe(session, after=cursor) as stream:  # as after a lost connection
            first = stream.until("TEXT_BLOCK_DELTA")[0]["type"]
            cause = "Without `after`, the stream begins with the end of the turn before."
            expect("the first event", first, "REPLY_START", cause)
            hold.release()
            events = stream.until("REPLY_END")
    expect("the resumed stream's text", streamed_text(events), session.wait().text)
    evidence("a reader that reconnected in mid-reply got the whole reply once")


def test_busy(stage, session, evidence):
    """409 while running.

    In mid-reply the status is `running`, and a second message is refused and not stored.
    """
    question = "Name the planets."
    message = {"name": "user", "role": "user", "content": [{"type": "text", "text": "Hurry up."}]}
    body = {"agent_id": session.agent_id, "session_id": session.id, "input": message}
    with stage.mid_turn(session, question, "Mercury"):
        expect("the status in mid-reply", session.status(), "running")
        status = session.service.request("POST", "/chat/", json=body).status_code
        expect("a second POST /chat/", status, 409, "A session runs one turn at a time.")
    reply = session.wait().text
    expect("the stored messages", list(map(text_of, session.messages())), [question, reply])
    evidence("status running, POST /chat/ -> 409")


def test_interrupt(stage, session, evidence):
    """An interrupt keeps the text.

    The reply ends as `interrupted` with the words that had been sent, and the next turn works.
    """
    with subscribe(session) as stream, stage.mid_turn(session, "Tell a long story.", "Once"):
        shown = streamed_text(stream.until("TEXT_BLOCK_DELTA"))
        turn = session.interrupt()
        ending = stream.until("REPLY_END")[-1]["finished_reason"]
    expect("the stream's last event to say", ending, "interrupted")
    kept = [block["text"] for block in blocks_of(turn.reply, "text")][:1]
    expect("the stored text", kept, [shown], "What a reader has seen must stay in the history.")
    session.chat("Never mind.")
    evidence(f"reply interrupted, kept {shown!r}, the next turn completed")


def test_middleware(lab, session, evidence):
    """The middleware is in the path.

    An ordinary answer and the event stream both carry its header, so the events above did pass
    through it.
    """
    seen = {}
    for route in ("status", "stream"):
        path, query = f"/sessions/{session.id}/{route}", {"agent_id": session.agent_id}
        with session.service.stream("GET", path, params=query) as response:
            seen[route] = response.headers.get("x-content-type-options")
    if not any(seen.values()):
        lab.require_exercise("NoSniffing")
    cause = "Keep NoSniffing among the extra_middlewares, and let every response go through it."
    expect("x-content-type-options", seen, dict.fromkeys(seen, "nosniff"), cause)
    evidence("an answer and the stream carried nosniff")
