"""What a conversation repeats is held once, and that changes no request and no verdict."""

import json
import tracemalloc
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc import LedgerError
from agenarc.tape import Exchange, Request, Sent, Tape, read_tape, save_tape
from agenarc.tape.matching import index
from agenarc.tape.repeats import Compactor
from agenarc.tape.wire import json_response
from tests.support import system, user
from tests.tape.plain_agent import ask, run

__all__ = ["run"]

URL = "https://provider.invalid/v1/chat/completions"
ENTRIES = st.sampled_from([1, 1.0, True, None, "é},", "\ud800", 10**30]).map(
    lambda value: {"role": "user", "content": value}
)


def posting(body, **layout):
    return Request("POST", URL, {}, json.dumps(body, **layout).encode())


STEPS = st.tuples(
    st.sampled_from(["messages", "messages", "messages", "tools", "shorten"]),
    st.lists(ENTRIES, max_size=2),
)


@given(st.lists(STEPS, max_size=8), st.sampled_from([None, 1]), st.booleans())
def test_a_compacted_request_is_the_one_that_was_sent(steps, indent, has_tools):
    compactor, sent = Compactor(), []
    body = {"messages": [user("Hi")], "tools": [{"a": {}}, {}] * has_tools}
    for key, entries in [("messages", []), ("messages", [user("]")]), *steps]:
        body |= {"messages": entries} if key == "shorten" else {key: body[key] + entries}
        sent.append(posting(body, indent=indent))
    for old, new in zip(sent, list(map(compactor.compact, sent)), strict=True):
        assert (new.content, repr(new.json)) == (old.content, repr(json.loads(old.content)))
        assert repr(new.prompt) == repr(old.prompt)


@pytest.mark.parametrize("added", [b",", b",{", b"5", b'],"x":[1', b',{"a":"\xff"}'])
def test_what_only_looks_like_a_longer_history_is_read_whole(added):
    compactor = Compactor()
    for count in (1, 2, 3):
        last = compactor.compact(posting({"messages": [user("Hi")] * count}))
    odd = last.with_content(last.content[:-2] + added + b"]}")
    assert compactor.compact(odd).json == odd.with_content(odd.content).json


@pytest.mark.parametrize(("depth", "is_over"), [(98, False), (99, True)])
def test_a_compacted_request_has_the_same_limit_of_depth(depth, is_over):
    compactor, body = Compactor(), {"messages": [json.loads("[" * depth + "]" * depth)]}
    requests = (posting(body), compactor.compact(posting(body)), compactor.compact(posting(body)))
    assert [bool(request.over_limit()) for request in requests] == [is_over] * 3


def test_the_quick_match_keeps_types_and_the_recorded_order(run, tape_path):
    def body(seed, **more):
        return {"messages": [user("Hi")], "seed": seed, **more}

    asked = [body(True), body(1, prompt_cache_key="a"), body(1)]
    turns = [Exchange(Sent("POST", URL, "body", one), json_response(200, {})) for one in asked]
    save_tape(Tape(turns), tape_path)

    def agent(player):
        for seed in (1, 1, True):
            player.respond(posting(body(seed)))
        return [call.turn for call in player.calls]

    assert run(agent) == [2, 3, 1]


def converse(player, turns, rules="Be brief.", window=None):
    history = []
    for number in range(turns):
        history.append(user(f"question {number} " + "lorem ipsum " * 40))
        assert ask(player, system(rules), *history[-(window or len(history)) :]) == "ok"
        history.append({"role": "assistant", "content": "ok"})


def test_a_long_replay_holds_each_message_once(run, tape_path):
    tape_path.write_text("turns: [{say: ok, times: any}]")
    run(lambda player: converse(player, 20))
    tracemalloc.start()
    try:
        sent = run(lambda p: converse(p, 120) or sum(len(c.request.content) for c in p.calls))
        assert tracemalloc.get_traced_memory()[1] < sent / 2
    finally:
        tracemalloc.stop()


def test_turns_whose_views_are_not_kept_still_bind_and_drift(run, monkeypatch):
    monkeypatch.setattr(index, "_MOST_STRETCHES_KEPT", 4)
    run(lambda player: converse(player, 6, f"Run {uuid4()}"), "all")
    run(lambda player: converse(player, 6, f"Run {uuid4()}"))
    with pytest.raises(LedgerError, match="6 drifts"):
        run(lambda player: converse(player, 6, f"Job {uuid4()}"))


def test_a_sliding_window_is_written_once(run, tape_path):
    run(lambda player: converse(player, 30, window=15), "all")
    text = tape_path.read_text()
    assert len(read_tape(tape_path).turns) == text.count("question") == 30
    assert text.count("$turn") < 45
