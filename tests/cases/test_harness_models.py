"""The judge and the simulated user: whom they ask, what they see, and how they are counted."""

import json

import pytest

from tests.cases.conftest import Suite, calls, chat, say
from tests.upstream import Upstream, calling_tools, saying

PASS = '{"reason": "It is so.", "verdict": "PASS"}'


def provider(name, server, protocol="openai"):
    settings = {"BASE_URL": server.url, "MODEL": f"{name}-model", "API_KEY": f"key-of-{name}"}
    settings["PROTOCOL"] = protocol
    return {f"AGENARC_{name.upper()}_{key}": value for key, value in settings.items()}


def own_provider(server):
    return {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "key-of-the-agent"}


def models(server):
    return [request.prompt.model for request in server.requests]


@pytest.fixture
def other():
    with Upstream() as server:
        server.answer = lambda request: saying(PASS)
        yield server


@pytest.mark.server
@pytest.mark.parametrize("option", [("--judge", "wise"), ("--provider", "judge")])
def test_the_agent_keeps_its_provider_and_the_nearest_judge_is_asked(
    suite, upstream, other, option
):
    env = own_provider(upstream) | provider(option[1], other) | provider("own", other)
    own = {"text": "It is kind.", "provider": "own"}
    suite.add("a", "shop", chat(rubric="It is polite."), chat("bye", rubric=own))
    done = suite.lab("record", ".", "--no-prove", *option, **env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (models(upstream), models(other)) == (["m", "m"], [f"{option[1]}-model", "own-model"])
    keys = [request.headers["authorization"] for request in upstream.requests + other.requests]
    assert keys == [f"Bearer key-of-{n}" for n in ("the-agent", "the-agent", option[1], "own")]


@pytest.mark.server
def test_a_judge_and_a_user_are_recorded_apart_and_replay_offline(suite, upstream, other):
    upstream.answers(calling_tools(lookup={"item": "tea"}), saying("4 euros."))
    other.answers(saying("How much is tea?"), saying("[DONE]"), saying(PASS))
    expect = {"rubric": {"text": "It is true.", "tools": True}, "tools": ["lookup"], "calls": 2}
    step = {"simulate": {"goal": "Learn the price of tea."}, "expect": expect}
    suite.add("a", "shop", step, judge={"provider": "wise", "model": "large"})
    env = own_provider(upstream) | provider("wise", other, "anthropic") | provider("user", other)
    recorded = suite.lab("record", ".", **env)
    assert recorded.returncode == 0, recorded.stdout + recorded.stderr
    assert models(other) == ["user-model", "user-model", "large"]
    _, of_user, of_judge = other.requests
    assert "Learn the price of tea." in of_user.prompt.system
    assert (of_user.prompt.user, b"lookup" in of_user.content) == ("4 euros.", False)
    assert json.loads(of_judge.prompt.user)["tool_calls"] == [
        {"name": "lookup", "args": {"item": "tea"}, "result": '{"price": 4}', "state": "done"}
    ]

    done = suite.assert_verdicts({}, "--html", "report.html")
    check = done.checks["a"]
    assert (len(upstream.requests), len(other.requests), check["calls"]) == (2, 3, 2)
    assert (check["simulated"], check["model_graded"]) == (True, True)
    marked = [(line["role"], line["text"]) for line in check["transcript"] if "(" in line["role"]]
    assert marked == [
        ("user (simulated)", "How much is tea?"),
        ("user (simulated)", "[DONE]"),
        ("judge (model-graded)", "PASS: It is so."),
    ]
    assert "1 case with a simulated user. 1 case model-graded." in " ".join(done.output.split())
    assert "1 case with a simulated user" in (suite.folder / "report.html").read_text("utf-8")


@pytest.mark.server
def test_a_recording_without_a_judge_or_a_user_pays_for_nothing(suite, upstream):
    env = provider("small", upstream)
    suite.add("a", "shop", chat(rubric="It is polite."), variants={"s": {"provider": "small"}})
    suite.add("b", "shop", {"simulate": {"goal": "Buy."}, "expect": {"calls": 9}})
    suite.add("c", "shop", chat(rubric="It is polite."), judge={"provider": "smal"})
    done = suite.lab("record", ".", **env)
    assert (done.returncode, upstream.requests) == (2, [])
    for problem in ("A rubric needs a", "A simulated user needs a", "Did you mean 'small'"):
        assert problem in " ".join(done.stderr.split())


def user_says(*texts):
    return [{"by": "user", "say": text} for text in texts]


def simulated(expect, **keys):
    return {"simulate": {"goal": "Buy tea.", **keys}, "expect": expect}


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    suite, endless = Suite(tmp_path_factory.mktemp("simulated")), user_says("a", "b", "c")
    suite.add("limit", "echo", simulated({"reply": {"contains": "a"}}, turns=2), turns=endless)
    ended = {"json": {"ended": "limit", "messages": ["a", "b"]}}
    suite.add("allowed", "echo", simulated(ended, turns=2, must_finish=False), turns=endless)
    in_time, last = user_says("a", "b", "Thanks. [DONE]"), {"json": {"ended": "done", "turns": 2}}
    suite.add("just_in_time", "echo", simulated(last, turns=2), turns=in_time)
    suite.add("forbidden", "echo", simulated({"reply": {"not": "a"}}), turns=in_time)
    suite.add("never_asked", "echo", simulated({"tools": []}), turns=user_says("[DONE]"))
    suite.add("mute", "echo", simulated({"tools": []}), turns=user_says(" "))
    suite.add("broken", "lookup", simulated({"tools": []}), turns=user_says("a"))
    used = {"usage": {"input": 900_000, "output": 100_000}}
    turns = [{"by": "user", "say": text, **used} for text in ("tea?", "[DONE]")]
    turns += [{"by": "judge", "say": "PASS", **used}]
    turns += [turn | {"usage": {"input": 3, "output": 2}} for turn in (calls("tea"), say("4"))]
    own = {"calls": {"equals": 2}, "tokens": {"equals": 10}, "cost": {"equals": 0.00001}}
    own |= {"sent": {"system": "You sell tea."}, "tools": ["lookup"]}
    prices, step = {"m": {"input": 1, "output": 1}}, simulated({"rubric": "It is true."})
    suite.add("counts", "shop", step, turns=turns, expect=own, prices=prices)
    suite.add("repeated", "shop", chat("yes"), chat("yes", reply="B"), turns=[say("A"), say("B")])
    return suite.run().checks


@pytest.mark.parametrize(
    ("name", "verdict", "text"),
    [
        ("limit", "failed", "step 1: the simulated user to be done within 2 turns"),
        ("allowed", "passed", ""),
        ("just_in_time", "passed", ""),
        ("forbidden", "failed", "reply 1"),
        ("never_asked", "error", "done before the agent was asked"),
        ("mute", "error", "empty or cut short"),
        ("broken", "failed", "KeyError"),
    ],
)
def test_how_a_simulated_conversation_ends(scripted, name, verdict, text):
    check = scripted[name]
    assert text in f"{check.get('expected')} {check.get('actual')}"
    assert check["verdict"] == verdict


def test_only_the_agents_calls_are_counted(scripted):
    check = scripted["counts"]
    assert (check["failures"], check["calls"], check["tokens"], check["cost"]) == ([], 2, 10, 1e-5)


def test_a_repeated_message_has_its_line_in_the_transcript(scripted):
    lines = scripted["repeated"]["transcript"]
    assert [line["text"] for line in lines if line["role"] == "user"] == ["yes", "yes"]
