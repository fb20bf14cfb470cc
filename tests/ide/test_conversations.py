"""Tapes, live calls, recordings, earlier runs and cases, through the server's calls."""

import json
import threading

import pytest

from agenarc.tape import read_tape
from tests.ide.driving import Asked, Refused, flow_in, scripted_bundle, snapshot
from tests.upstream import calling_tools, saying

pytestmark = pytest.mark.server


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
        client("accept_drift")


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
    client("choose", mode="tape")
    assert client.session["tape"] == recording
    assert client.session["expected"] == ["Price?"]
    assert client.say("Price?")["answer"] == "9.50"
    assert len(provider.requests) == 3


def test_a_recording_that_changed_on_disk_is_not_written_over(connect, example, provider):
    bundle = example()
    client, other = connect(bundle), connect(bundle)
    for each in (client, other):
        each("choose", mode="record")
    client.say("One")
    client.say("Two")
    first = bundle / client.session["tape"]
    first.write_text(edited := first.read_text() + "# checked\n")
    other.say("Other")
    client.say("Three")
    assert first.read_text() == edited
    lengths = [len(read_tape(bundle / each.session["tape"]).turns) for each in (client, other)]
    assert lengths == [3, 1]
    assert len(list(bundle.glob("tests/*"))) == 3


def test_a_new_reply_leaves_a_tape_outside_or_of_a_case_alone(connect, example, tmp_path):
    client = connect(example())
    client.say("Hello!")
    for tape in (client.session["tape"], client("save_case")["tape"]):
        before = snapshot(tmp_path)
        client("choose", mode="tape", tape=tape)
        client.say("Hello!")
        client.say("More")
        assert client.run_by("add_reply", text="Yes.")["answer"] == "Yes."
        assert before.items() < snapshot(tmp_path).items()
        client("reset")
        assert client.say("Hello!")["answer"] == "Hello! How can I help?"


def test_a_saved_case_gets_no_old_takes_and_a_new_reply_enters_none(connect, example):
    bundle = example()
    (bundle / "tests/hello.takes").mkdir(parents=True)
    client = connect(bundle)
    client.say("Hello!")
    saved = client("save_case")
    assert saved["case"] == "tests/hello-2.case.yaml"
    take = bundle / "tests/hello-2.takes/2.tape.yaml"
    take.parent.mkdir()
    take.write_bytes(recorded := (bundle / saved["tape"]).read_bytes())
    client("choose", mode="tape", tape="tests/hello-2.takes/2.tape.yaml")
    client.say("Hello!")
    client.say("More")
    assert client.run_by("add_reply", text="Yes.")["answer"] == "Yes."
    assert take.read_bytes() == recorded


def test_the_switch_names_a_tape_that_was_renamed_or_deleted(connect, example):
    bundle = example()
    tape = bundle.with_name("my_first_agent.tape.yaml").rename(bundle / "a.tape.yaml")
    client = connect(bundle)
    client("rename", path=tape.name, to="b.tape.yaml")
    assert client.say("Hello!")["status"] == "success"
    client("delete", path="b.tape.yaml")
    session = client.session
    assert [session["tape"]] == session["tapes"] == ["b.tape.yaml"]
    assert "no such file" in session["tapeProblem"]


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
    assert listed["wasLive"]
    with pytest.raises(Asked, match="Go on live"):
        later("resume", id=listed["id"])
    assert (later.session["mode"], later("runs")[0]["status"]) == ("tape", "interrupted")
    assert len(provider.requests) == 2

    flow = (path := bundle / "flow.json").read_text()
    path.write_text(flow.replace('"chat"', '"talk"'))
    with pytest.raises(Refused, match="The flow has changed"):
        client("resume", id=listed["id"])
    path.write_text(flow.replace('"label": "', '"label": "New: '))
    assert client.run_by("resume", id=listed["id"])["answer"] == "9.50"
    assert len(provider.requests) == 3
    saved = client("save_case")
    assert not saved["hasEffects"]
    assert len(read_tape(bundle / saved["tape"]).turns) == 2


def test_an_earlier_conversation_goes_on_and_becomes_a_case(connect, example, provider):
    bundle = example()
    run_id = connect(bundle).say("Hello, {{you}}!")["id"]
    client = connect(bundle)
    client("choose", mode="live")
    client("resume", id=run_id)
    client.say("Again")
    sent = [message.text for message in provider.requests[0].prompt.messages[1:]]
    assert sent == ["Hello, {{you}}!", "Hello! How can I help?", "Again"]
    for method, parameters in [
        ("choose", {"mode": "tape"}),
        ("reset", {}),
        ("resume", {"id": run_id}),
    ]:
        with pytest.raises(Asked, match="Leave the live conversation"):
            client(method, **parameters)
    saved = client("save_case")
    assert client("save_case") == saved
    assert len(list(bundle.glob("tests/*"))) == 2
    client("choose", mode="tape")
    assert client.test() == {saved["case"]: "passed"}


def test_a_new_reply_answers_only_its_own_message(connect, example):
    client = connect(example())
    client("choose", mode="tape", tape="")
    client.say("hi")
    assert client.run_by("add_reply", text="Hello.")["answer"] == "Hello."
    client("reset")
    assert client.say("Is this tea from China?")["status"] == "failed"
    assert client.say("hi")["answer"] == "Hello."


def test_what_cannot_run_is_refused_before_it_starts(connect, example):
    client = connect(example())
    with pytest.raises(Refused, match="message is empty"):
        client("send", text=" \n")
    client("choose", mode="live")
    with pytest.raises(Refused, match="No provider is set up"):
        client("send", text="Hello")
    assert client("runs") == []


def test_earlier_runs_open_after_any_edit_of_the_flow(connect, example):
    bundle = example("tool_loop")
    before = connect(bundle).say("Some sencha?")
    scripted_bundle(bundle, "input")
    for folder in ("prompts", "scripts", "assets"):
        (bundle / folder).rename(bundle / f"old-{folder}")
    after = connect(bundle)("run", id=before["id"])
    assert "28.50" in after["answer"]
    assert [s["label"] for s in after["steps"]] == [s["label"] for s in before["steps"]]


def test_data_makes_a_case_with_no_tape_but_a_live_clock_makes_one_that_fails(connect, tmp_path):
    script = "import datetime\nresult = {'not': input} if input else str(datetime.date.today())"
    client = connect(scripted_bundle(tmp_path, script))
    client.say('{"{{a}}": [1, null]}')
    client.say("no")
    assert client.say("{}")["answer"] == "2025-01-01"
    assert client("save_case")["tape"] is None
    first = snapshot(tmp_path)

    client("choose", mode="live")
    assert client.say("{}")["answer"] != "2025-01-01"
    assert client("save_case")["case"] == "tests/case-2.case.yaml"
    assert len(first) + 1 == len(snapshot(tmp_path))
    assert first.items() <= snapshot(tmp_path).items()

    assert client.test() == {"tests/case.case.yaml": "passed", "tests/case-2.case.yaml": "failed"}


def test_a_reply_is_kept_only_for_the_flow_that_ran_and_its_model(connect, example, provider):
    bundle = example()
    flow, client = flow_in(bundle), connect(bundle)

    def edit(**config):
        flow["nodes"][2]["config"] |= config
        (bundle / "flow.json").write_text(json.dumps(flow))

    client("choose", mode="record")
    client.say("Hi")
    client("choose", mode="tape", tape=(tape := client.session["tape"]))
    for ran, since, refusal in (
        ({"system_prompt": "Be rude."}, {"system_prompt": "Be warm."}, "flow.json changed after"),
        ({"model": "large"}, {}, "--other-model"),
    ):
        edit(**ran)
        assert client.say("Hi")["status"] == "failed"
        edit(**since)
        with pytest.raises(Refused, match=refusal):
            client("accept_drift")
    edit(model="small")
    client.say("Hi")
    client("accept_drift")
    assert read_tape(bundle / tape).turns[0].stale == "prompt"
