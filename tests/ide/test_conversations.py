"""Tapes, live calls, recordings, earlier runs and cases, through the server's calls."""

import json
import threading

import pytest

from agenarc.tape.format import read_tape
from tests.ide.driving import Refused, flow_in, scripted_bundle, snapshot
from tests.upstream import calling_tools, saying


def passes(client):
    verdict = client("run_case", path=client("save_case")["case"])
    assert verdict["passed"], verdict["output"]


def test_it_starts_on_tape_even_with_a_provider_and_no_tape(connect, example, provider):
    bundle = example()
    bundle.with_name("my_first_agent.tape.yaml").unlink()
    run = connect(bundle).say("Hello")
    assert (run["status"], run["steps"][2]["faults"][0]["outcome"]) == ("failed", "miss")
    assert provider.requests == []


def test_a_miss_that_the_flow_swallows_still_fails(connect, example):
    bundle = example()
    flow = flow_in(bundle)
    flow["nodes"][2]["errorHandling"] = {"strategy": "skip"}
    (bundle / "flow.json").write_text(json.dumps(flow))
    client = connect(bundle)
    assert client.say("Not on it")["status"] == "failed"
    with pytest.raises(Refused, match="succeeds first"):
        client("save_case")
    with pytest.raises(Refused, match="inside the bundle"):
        client("add_reply", text="The tape lies beside the bundle.")


def test_a_failed_turn_uses_up_none_of_the_tape(connect, example):
    bundle = example("tool_loop")
    tools = bundle / "scripts/tools.py"
    working = tools.read_text()
    tools.write_text("result = 1 / 0")
    client = connect(bundle)
    assert "ZeroDivisionError" in client.say("Some sencha?")["error"]
    tools.write_text(working)
    assert "28.50" in client.say("Some sencha?")["answer"]


@pytest.mark.parametrize(
    "text",
    [
        "version: 1\nturns: []  # none yet",
        "turns:\n- when: {user: other}  # kept\n  say: |\n    a\n\n    b\nnote: last\n",
        "\ufeff# top\r\nturns:\r\n    - {when: {user: other}, say: x}\r\n",
    ],
)
def test_a_reply_is_added_to_a_tape_as_it_was_typed(connect, example, text):
    bundle = example()
    (tape := bundle / "own.tape.yaml").write_bytes(text.encode())
    client, before = connect(bundle, tape=tape), read_tape(tape).turns
    client.say("yes: no")
    assert client.run_by("add_reply", text="12:30")["answer"] == "12:30"
    assert read_tape(tape).turns[:-1] == before
    assert tape.read_text().count("#") == 1


def test_a_recorded_tool_loop_is_played_back(connect, example, provider):
    bundle = example("tool_loop")
    provider.answers(calling_tools(get_price={"tea": "sencha"}), saying("9.50"), saying("Bye."))
    client = connect(bundle)
    client("choose", mode="record")
    assert [client.say(text)["answer"] for text in ("Price?", "Thanks")] == ["9.50", "Bye."]
    recording = client.session["tape"]
    client("reset")
    assert client.session["tape"] != recording
    client("choose", mode="tape", tape=recording)
    assert client.session["expected"] == ["Price?"]
    assert client.say("Price?")["answer"] == "9.50"
    assert len(provider.requests) == 3


def test_a_stopped_run_is_shown_and_resumed_without_repeating_a_call(connect, example, provider):
    asked, released = threading.Event(), threading.Event()

    def answer(request):
        if not request.prompt.tool_results:
            return calling_tools(get_price={"tea": "sencha"})
        if not asked.is_set():
            asked.set()
            released.wait(60)
        return saying("9.50")

    provider.answer, bundle = answer, example("tool_loop")
    client = connect(bundle)
    client("choose", mode="live")
    client("send", text="Price?")
    assert asked.wait(60)
    with pytest.raises(Refused, match="A run is going on"):
        client("choose", mode="tape")
    client("stop")
    released.set()

    later = connect(bundle)
    (listed,) = later("runs")
    assert (listed["status"], listed["input"]) == ("interrupted", "Price?")
    steps = later("run", id=listed["id"])["steps"]
    assert [step["state"] for step in steps[-2:]] == ["completed", "stopped"]
    assert len(provider.requests) == 2

    assert client.run_by("resume", id=listed["id"])["answer"] == "9.50"
    assert len(provider.requests) == 3
    passes(client)


def test_an_earlier_conversation_goes_on_but_is_no_case(connect, example, provider):
    bundle = example()
    run_id = connect(bundle).say("Hello!")["id"]
    client = connect(bundle)
    client("choose", mode="live")
    client("resume", id=run_id)
    client.say("Again")
    sent = [message.text for message in provider.requests[0].prompt.messages[1:]]
    assert sent == ["Hello!", "Hello! How can I help?", "Again"]
    with pytest.raises(Refused, match="goes on from an earlier run"):
        client("save_case")


def test_only_live_scripts_see_the_real_clock(connect, tmp_path):
    script = "import datetime\nresult = datetime.date.today().isoformat()"
    client = connect(scripted_bundle(tmp_path, script))
    assert client.say("")["answer"] == "2025-01-01"
    client("choose", mode="live")
    assert client.say("")["answer"] != "2025-01-01"
    # Such a conversation cannot be replayed, and the user is told so.
    assert not client("run_case", path=client("save_case")["case"])["passed"]


def test_data_in_and_out_makes_a_case_with_no_tape_and_replaces_no_other(connect, tmp_path):
    client = connect(scripted_bundle(tmp_path, "{'not': input}"))
    client.say('{"{{a}}": [1, null]}')
    client.say("no")
    assert client("save_case")["tape"] is None
    first = snapshot(tmp_path)
    passes(client)
    assert len(first) + 1 == len(snapshot(tmp_path) | first)
    assert first.items() <= snapshot(tmp_path).items()
