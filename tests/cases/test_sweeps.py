import json
import shlex
import shutil

import pytest

from agenarc.cases.crashes import crash_in
from tests.cases.conftest import calls, chat, outcomes, say
from tests.support import ROOT

FAULTS = ("429", "500", "timeout", "cut")
THEN = "During handling of the above exception, another exception occurred:"
MISS = "BadRequest: AgenArc tape miss: no turn answers the tool result\nTypeError: no such item"
CARELESS_SERVICE = """
from functools import partial

import shop
from agentscope.middleware import MiddlewareBase

class Careless(MiddlewareBase):
    async def on_reasoning(self, agent, input_kwargs, next_handler):
        try:
            events = [event async for event in next_handler(**input_kwargs)]
        except Exception:
            pass
        for event in events:
            yield event

async def middlewares(*ids):
    return [Careless()]

shop.create_app = partial(shop.create_app, extra_agent_middlewares=middlewares)
build = shop.build
"""


@pytest.mark.server
def test_each_outcome_of_a_sweep(suite):
    for agent in ("retrying", "shop", "swallowing", "silent"):
        suite.add(
            agent, agent, chat(reply="4 euros", calls=2), turns=[calls("tea"), say("4 euros")]
        )
    suite.add("hangs", "hanging_on_errors", chat(reply="Hi"), turns=[say("Hi")], deadline=2)
    suite.add("red", "shop", chat(reply="Ho"), turns=[say("Hi")])
    for agent in ("wrapping", "reporting"):
        suite.add(agent, agent, chat(json={"answer": {"contains": "Hi"}}), turns=[say("Hi")])
    suite.add("any", "swallowing", chat(reply="Hi"), turns=[say("Hi") | {"times": "any"}])
    failing = {"silent": "empty reply", "wrapping": "empty reply", "hangs": "It hung", "red": "Hi"}
    done = suite.assert_verdicts(failing, "--sweep")
    found = {name: outcomes(check) for name, check in done.checks.items()}
    cells = [f"call-{number}:{fault}" for number in (1, 2) for fault in FAULTS]
    for agent, outcome in {
        "retrying": "recovered",
        "shop": "failed cleanly",
        "swallowing": "left the tape",
        "silent": "broken",
    }.items():
        assert found[agent].pop("call-1:bad-args") == "recovered"
        assert found[agent] == dict.fromkeys(cells, outcome)
    for name, outcome in (
        ("wrapping", "broken"),
        ("reporting", "failed cleanly"),
        ("any", "left the tape"),
    ):
        assert set(found[name].values()) == {outcome}
    assert (found["hangs"]["call-1:timeout"], found["red"]) == ("broken", {})


@pytest.mark.server
def test_a_crash_and_a_false_claim_are_broken(suite):
    turns, reply = [calls("tea"), say("4 euros")], {"contains": "4 euros"}
    step = chat(reply=reply, tools=["lookup"])
    suite.write("main.py", "import agents, sys\nprint(getattr(agents, sys.argv[1])(input()))")
    failing = {"catching_all": "cannot access local variable"}
    suite.add("catching_all", "catching_all", step, turns=turns)
    for agent, reason in {"forgetful": "UnboundLocalError", "dying": "It crashed"}.items():
        suite.add(agent, agent, step, turns=turns)
        suite.add(f"{agent}-command", {"command": ["python", "main.py", agent]}, step, turns=turns)
        failing |= dict.fromkeys((agent, f"{agent}-command"), reason)
    suite.add("honest", {"command": ["python", "main.py", "shop"]}, step, turns=turns)
    suite.add("claims", "boasting", step, turns=turns)
    suite.add("effect-later", "boasting", chat(reply=reply), expect=step["expect"], turns=turns)
    suite.add(
        "reply-later", "boasting", chat(tools=["lookup"]), expect={"reply": reply}, turns=turns
    )
    two_steps = chat(reply=reply), chat(reply="Bye")
    suite.add(
        "step-later",
        "boasting",
        *two_steps,
        expect={"tools": ["lookup"]},
        turns=[*turns, say("Bye")],
    )
    failing["step-later"] = "but did not use lookup"
    suite.add("no-claim", "boasting", chat(reply={"not": "secret"}, tools=["lookup"]), turns=turns)
    claims = ("claims", "effect-later", "reply-later")
    failing |= dict.fromkeys(claims, 'It answered "It costs 4 euros.", but expected')
    suite.assert_verdicts(failing, "--cell", "call-1:429")


@pytest.mark.server
@pytest.mark.usefixtures("workers_with_agentscope")
def test_a_programming_error_in_a_flows_script_or_a_service_is_broken(suite):
    script = "if text:\n    answer = text\nresult = answer"
    model = {"id": "model", "type": "LLM_Task", "label": "Ask", "config": {"stream": True}}
    model["errorHandling"] = {"strategy": "skip"}
    nodes = [
        {"id": "start", "type": "Trigger", "label": "In"},
        model,
        {"id": "pick", "type": "Script_Node", "label": "Pick", "config": {"script": script}},
    ]
    ports = (("start", "payload", "model", "messages"), ("model", "response", "pick", "text"))
    names = ("source", "sourcePort", "target", "targetPort")
    edges = [dict(zip(names, edge, strict=True)) for edge in ports]
    suite.write("flow.json", json.dumps({"version": "1.0.0", "nodes": nodes, "edges": edges}))
    suite.add("flow", {"flow": "flow.json"}, chat(status="success"), turns=[say("Hi")])
    suite.write("careless.py", CARELESS_SERVICE)
    shutil.copy(ROOT / "examples/suites/service/shop.py", suite.folder)
    suite.add("service", {"service": "careless:build"}, chat(reply="Hi"), turns=[say("Hi")])
    failing = {"flow": "It crashed: NameError", "service": "It crashed: UnboundLocalError"}
    suite.assert_verdicts(failing, "--cell", "call-1:cut")


@pytest.mark.parametrize(
    ("error", "trace", "is_crash"),
    [
        ("exit status 139: ", "", True),
        ("CalledProcessError: Command 'x' died with <Signals.SIGSEGV: 11>.", "", True),
        ("IndexError: out of range", "  | ExceptionGroup: 1\n    | IndexError: out of range", True),
        ("exit status 1: ", "a.js:3\nTypeError: Cannot read properties of undefined\n  at f", True),
        ("exit status 2: ", "panic: runtime error: index out of range [0]", True),
        ("node 'pick' failed: KeyError: 'choices' (line 1)", "", True),
        ("exit status 1: ", "TypeError: fetch failed\n    at node:internal", False),
        ("exit status 1: the provider is down", "the provider is down", False),
        ("HTTPError: Error code: 429", "    except KeyError:\nHTTPError: Error code: 429", False),
        (MISS, MISS, False),
        ("KeyError: 'choices'", f"{MISS}\n\n{THEN}\n\nKeyError: 'choices'", True),
        ("Down: no reply", f"KeyError: 'choices'\n\n{THEN}\n\nDown: no reply", False),
        ("Down: no reply", f"NameError: name 'x' is not defined\n\n{THEN}\n\nDown: no reply", True),
    ],
)
def test_which_failures_are_crashes(error, trace, is_crash):
    assert bool(crash_in(error, trace)) == is_crash


@pytest.mark.server
def test_hooks_run_for_every_cell(suite):
    hooks = {"setup": "agents:set_up", "teardown": "agents:tear_down"}
    suite.add("a", "shop", chat(reply="Hi"), turns=[say("Hi")], **hooks)
    suite.assert_verdicts({}, "--sweep", HOOK_LOG=suite.folder / "hooks.log")
    assert (suite.folder / "hooks.log").read_text().split() == ["up", "down"] * (1 + len(FAULTS))


@pytest.mark.server
def test_the_sweep_finds_the_fragile_agents_faults_and_each_cell_reproduces(suite):
    others = shutil.ignore_patterns("prices.*", "refund.*", "job.*")
    shutil.copytree(ROOT / "examples/suites/fragile", suite.folder / "my cases", ignore=others)
    done = suite.run("--sweep")
    broken = {
        f"{cell['site']}:{cell['fault']}": cell
        for check in done.checks.values()
        for cell in check["sweep"]
        if cell["outcome"] == "broken"
    }
    assert set(broken) == {"call-1:429", "call-1:500", "call-1:cut", "checkpoint-2:crash-before"}
    assert "truncated" in broken["call-1:cut"]["reason"]
    twice = broken["checkpoint-2:crash-before"]
    assert twice["command"] in done.stdout
    again = suite.lab(*shlex.split(twice["command"])[2:])
    assert (again.returncode, "An effect happened 2 times" in again.stdout) == (1, True)
    assert "Sweep: 1 broken." in again.stdout

    flow_file = suite.folder / "my cases/checkout.agrc/flow.json"
    flow = json.loads(flow_file.read_text())
    flow["nodes"][1]["idempotent"] = False
    flow_file.write_text(json.dumps(flow))
    mended = suite.run("--sweep", target="my cases/checkout.case.yaml")
    assert mended.returncode == 0
    assert (
        outcomes(mended.checks["my cases/checkout"])["checkpoint-2:crash-before"]
        == "failed cleanly"
    )


@pytest.mark.server
def test_a_flow_recovers_from_a_crash_at_every_checkpoint(suite):
    done = suite.run("--sweep", target=ROOT / "examples/suites/flow/prices.case.yaml")
    cells = outcomes(done.checks["prices"])
    assert [outcome for cell, outcome in cells.items() if "crash" in cell] == ["recovered"] * 10
    assert {outcome for cell, outcome in cells.items() if "interrupt" in cell} == {"recovered"}


@pytest.mark.server
def test_repeats_name_the_first_difference_and_pass_over_what_may_vary(suite):
    for agent in ("unordered", "volatile"):
        suite.add(agent, agent, chat(reply="Hi"), turns=[say("Hi")])
    failing = {"unordered": "first differs at call 1, messages[1] (user).content"}
    done = suite.assert_verdicts(failing, "--repeat", "2")
    assert "the same in 2 repeats" in done.checks["volatile"]["evidence"]


@pytest.mark.server
def test_half_a_reply_that_quotes_an_error_is_no_report_of_a_failure(suite):
    shutil.copy(ROOT / "examples/suites/fragile/fragile_agent.py", suite.folder)
    target, step = {"python": "fragile_agent:answer"}, chat(reply={"contains": "no such key"})
    turns = [say("KeyError: means that the dict has no such key.")]
    suite.add("usual", target, step, turns=turns)
    suite.add("own", target, step, turns=turns, fails_when={"matches": "^KeyError"})
    suite.assert_verdicts({"usual": "truncated", "own": "truncated"}, "--cell", "call-1:cut")
