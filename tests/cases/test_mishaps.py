"""The sweep's faults that can lead an agent off its tape, and its clients' delays."""

import asyncio
import inspect
import json
import shlex
import shutil
from pathlib import Path

import pytest

from agenarc.cases.sweep.surplus import surplus
from agenarc.cases.sweep.tool_watch import ToolWatch
from agenarc.reports import CaseResult, Cell, SuiteResult
from tests.cases.conftest import calls, chat, outcomes, say
from tests.support import ROOT
from tests.upstream import Upstream, calling_tools, echo, saying

EXAMPLES = ROOT / "examples/suites"
STEP = chat(reply="Done")


@pytest.fixture
def cell(suite):
    """Gives one cell of each case, as its outcome and reason, if the case has that cell."""
    shutil.copy(Path(__file__).with_name("hasty_agents.py"), suite.folder)

    def run(name, **env):
        checks = suite.run("--cell", name, **env).checks
        found = {case: check["sweep"] for case, check in checks.items()}
        return {case: f"{c['outcome']}: {c['reason']}" for case in found for c in found[case]}

    return run


def add(suite, name, agent, *turns, state=None, **keys):
    target = {"python": f"hasty_agents:{agent}"} | ({"state": state} if state else {})
    target |= {"method": "reply"} if agent[0].isupper() else {}
    suite.add(name, target, STEP, turns=[*turns, say("Done")] if turns else None, **keys)


def assert_begin(found, wanted):
    assert {name: said[: len(wanted.get(name, said))] for name, said in found.items()} == wanted


@pytest.mark.server
def test_each_fault_breaks_the_fragile_example_and_none_its_mended_twin(suite):
    mended = suite.run("--sweep", "-j2", target=EXAMPLES / "mended")
    assert mended.returncode == 0, mended.output
    assert "cannot tell" not in mended.stdout
    cells = {Path(name).name: outcomes(check) for name, check in mended.checks.items()}
    for case, name, reason in (
        ("prices", "tool-1:interrupt", "Providers would refuse its next request: messages[1]"),
        ("prices", "call-1:reorder", 'It gave the model "6 euros", the result of price'),
        ("refund", "request-1:tool-error", "An effect happened 2 times: refund. Now files."),
        ("refund", "request-1:tool-timeout", "An effect happened 2 times"),
        ("job", "call-2:crash", "An effect happened 2 times: refund."),
    ):
        assert cells[case][name] == ("failed cleanly" if "request" in name else "recovered")
        done = suite.run("--cell", name, target=EXAMPLES / f"fragile/{case}.case.yaml")
        ((found,),) = (check["sweep"] for check in done.checks.values())
        assert (done.returncode, found["outcome"]) == (1, "broken")
        assert found["reason"].startswith(reason)
        assert shlex.split(found["command"])[-2:] == ["--cell", name]
    assert not any("crash" in name for name in cells["prices"])


@pytest.mark.server
def test_an_interrupt_is_blamed_only_for_what_it_has_caused(suite, cell):
    paying, state = calls("tea", name="pay"), "hasty_agents:state"
    for agent in ("Careful", "Dangling", "Stuck", "Mute", "Picky", "PayingEachTime"):
        add(suite, agent, agent, paying, state=state)
    add(suite, "pays-again", "CatchingUp", paying, state=state)
    add(suite, "vouched-for", "CatchingUp", paying, state=state, idempotent=["pay"])
    add(suite, "pays-with-new-ids", "Tracing", paying, state=state)
    add(suite, "pays-unseen", "CatchingUp", paying)
    add(suite, "reads-again", "CatchingUp", calls("tea"), state=state)
    add(suite, "in-a-thread", "Dangling", calls("tea"))
    add(suite, "no-function", "Careful", calls("tea", name="other"))
    add(suite, "no-function-dangling", "Dangling", calls("tea", name="other"))
    add(suite, "sync", "in_sequence", calls("tea"))
    refused = "broken: Providers would refuse"
    wanted = {
        **dict.fromkeys(("Careful", "PayingEachTime", "vouched-for", "reads-again"), "recovered"),
        **dict.fromkeys(("Dangling", "in-a-thread", "no-function-dangling"), refused),
        "Stuck": "broken: The next message failed: RuntimeError: still busy",
        "Mute": "broken: It answered the next message with an empty reply.",
        "Picky": "cannot tell: The next message failed: ValueError: only greetings But with no",
        "pays-again": "broken: An effect happened 2 times: pay. Now state.balance is 86",
        "pays-with-new-ids": "broken: An effect happened 2 times: pay.",
        "pays-unseen": "cannot tell: pay ran 2 times, and the case shows nothing",
        "no-function": "cannot tell: No function of yours is named other",
    }
    assert_begin(cell("tool-1:interrupt"), wanted)


@pytest.mark.server
def test_only_tools_that_run_side_by_side_are_reordered(suite, cell):
    for agent in ("in_threads", "in_sequence", "Careful"):
        add(suite, agent, agent, calls("tea", "teapot", "kettles"))
    assert cell("call-1:reorder") == {"in_threads": "recovered: "}
    checks = json.loads((suite.folder / "report.json").read_text())["checks"]
    (told,) = (one["transcript"] for one in checks if one["sweep"])
    results = [line["text"] for line in told if line["role"] == "tool result"]
    assert results == ["7 euros", "6 euros", "3 euros"]


@pytest.mark.server
def test_calls_of_one_tool_are_told_apart_in_whichever_order_they_begin(suite, cell):
    alike = {
        "part-of-a-word": [("tea", ""), ("teapot", ""), ("teapots", "")],
        "part-of-a-text": [("tea", ""), ("green tea", ""), ("green tea pot", "")],
        "digits": [(1, ""), (11, ""), (-1, "")],
        "swapped": [("USD", "EUR"), ("EUR", "USD"), ("USD", "USD")],
    }
    for name, pairs in alike.items():
        asked = [{"name": "convert", "args": {"target": b, "source": a}} for a, b in pairs]
        add(suite, name, "first_call_last", {"call": asked})
    assert cell("call-1:reorder") == dict.fromkeys(alike, "recovered: ")
    for check in json.loads((suite.folder / "report.json").read_text())["checks"]:
        results = [line["text"] for line in check["transcript"] if line["role"] == "tool result"]
        name = Path(check["id"]).name.removesuffix(".case.yaml")
        assert results == [f"{a}>{b}" for a, b in reversed(alike[name])]


@pytest.mark.server
def test_a_taped_call_may_be_repeated_only_if_that_cannot_do_it_twice(suite, cell):
    def taped(name, **args):
        return {"tool": name, "args": {"item": "tea", **args}, "returns": "ok"}

    charge = taped("charge", idempotency_key=None)
    add(suite, "plain", "charging", calls("tea"), charge)
    add(suite, "vouched-for", "charging", calls("tea"), charge, idempotent=["charge"])
    add(suite, "keyed", "charging_with_a_key", calls("tea"), taped("charge", idempotency_key="k1"))
    add(suite, "reads", "searching", calls("tea"), taped("search"))
    harmless = dict.fromkeys(("vouched-for", "keyed"), "recovered")
    assert_begin(cell("request-1:tool-error"), harmless | {"plain": "rec", "reads": "rec"})
    twice = {"plain": "broken: An effect happened 2 times", "reads": "cannot tell: What may only"}
    assert_begin(cell("request-1:tool-timeout"), harmless | twice)
    add(suite, "starts-over", "starting_over", calls("tea"), charge, taped("search"))
    assert_begin(cell("request-2:tool-error"), {"starts-over": twice["plain"]})


@pytest.mark.server
def test_an_effect_is_found_twice_though_no_tool_has_returned_twice(suite, cell):
    search = {"tool": "search", "args": {"item": "tea"}, "returns": "ok"}
    state = "hasty_agents:state"
    for agent, tool in (("booking", "book"), ("reserving", "reserve"), ("holding", "hold")):
        add(suite, agent, agent, calls("tea", name=tool), search, state=state)
    add(suite, "no-function", "booking_anew", calls("tea", name="other"), search, state=state)
    add(suite, "harmless", "browsing", calls("tea", name="browse"), search, state=state)
    add(suite, "timed", "timing", calls("tea", name="browse"), search, state=state)
    add(suite, "only-a-log", "logging", calls("tea", name="book"), search)
    add(suite, "after-a-delay", "searching_later", calls("tea"), search, deadline=20)
    wanted = {
        **dict.fromkeys(("booking", "reserving", "no-function"), "broken: An effect happened 2"),
        **dict.fromkeys(("harmless", "timed", "after-a-delay"), "recovered"),
        "only-a-log": "cannot tell: book ran 2 times, and the case shows nothing",
        "holding": "cannot tell: An effect may have happened twice: state.balance is 86",
    }
    assert_begin(cell("request-1:tool-error"), wanted)


@pytest.mark.server
def test_an_agent_that_starts_over_after_a_providers_error_gets_its_tool_calls_again(suite, cell):
    state = "hasty_agents:state"
    add(suite, "pays", "StartingOver", calls("tea", name="pay"), state=state)
    add(suite, "reads", "StartingOver", calls("tea"), state=state)
    twice = "broken: An effect happened 2 times: pay. Now state.balance is 86"
    assert_begin(cell("call-2:500"), {"pays": twice, "reads": "recovered"})


def test_a_run_with_nothing_to_sweep_does_not_pass():
    plain = {"id": "a", "title": "", "verdict": "passed", "evidence": "", "trials": ["sweep"]}
    swept = CaseResult(**plain, sweep=[Cell("call-1", "429", "recovered", "", "")])
    assert SuiteResult(cases=[CaseResult(**plain)]).exit_code == 2
    assert SuiteResult(cases=[CaseResult(**plain), swept]).exit_code == 0


@pytest.mark.server
def test_a_sweep_in_which_nothing_can_be_told_does_not_pass(suite, cell):
    add(suite, "a", "KeepingCallsOpen", calls("tea", name="other"), state="hasty_agents:state")
    done = suite.run("--cell", "call-2:interrupt")
    (found,) = done.checks["a"]["sweep"]
    assert found["reason"].startswith("An effect may have happened twice: state.balance is 86")
    assert (done.returncode, done.checks["a"]["verdict"]) == (1, "error")


@pytest.mark.server
def test_a_recorded_post_that_timed_out_needs_the_same_key_when_it_is_sent_again(suite, cell):
    def answer(request):
        if not request.prompt:
            return echo(request)
        return saying("Done") if request.prompt.tool_results else calling_tools(lookup={})

    twice = "broken: An effect happened 2 times: POST"
    wanted = {
        **dict.fromkeys(("ordering", "ordering_with_new_keys", "ordering_with_new_ids"), twice),
        **dict.fromkeys(("ordering_with_a_key", "ordering_with_a_key_and_new_ids"), "recovered"),
        "ordering_with_a_count": "cannot tell: /orders was sent 2 times",
    }
    for agent in wanted:
        add(suite, agent, agent)
    with Upstream() as upstream:
        upstream.answer = answer
        source = (suite.folder / "hasty_agents.py").read_text()
        suite.write("hasty_agents.py", source.replace("https://api.openai.com", upstream.url))
        env = {"SHOP": "http://shop.invalid", "HTTP_PROXY": upstream.url, "NO_PROXY": "127.0.0.1"}
        done = suite.lab("record", ".", **env)
        assert done.returncode == 0, done.stdout + done.stderr
    assert_begin(cell("request-1:tool-timeout", SHOP=env["SHOP"]), wanted)


@pytest.mark.server
def test_a_delay_before_a_retry_takes_no_time(suite, cell):
    agents = ("patient", "patient_by_name", "patient_in_a_task")
    for agent in agents:
        add(suite, agent, agent, calls("tea"), deadline=20)
    assert cell("call-1:timeout") == cell("call-1:cut") == dict.fromkeys(agents, "recovered: ")


@pytest.mark.parametrize(
    ("before", "once", "found", "is_surplus"),
    [
        (None, "7\n", "7\n7\n", True),
        ("[]", '[{"id": 1, "order": 7}]', '[{"id": 1, "order": 7}, {"id": 2, "order": 7}]', True),
        ({}, {"1": {"id": 1, "to": 7}}, {"1": {"id": 1, "to": 7}, "2": {"id": 2, "to": 7}}, True),
        ([{"stock": 5}], [{"stock": 4}], [{"stock": 3}], True),
        ([], [{"to": 7, "ref": "ab"}], [{"to": 7, "ref": "cd"}, {"to": 7, "ref": "ef"}], True),
        ([], [{"text": "Is 7 paid?"}], [{"text": "Is 7 paid?"}, {"text": "7 is paid"}], False),
        ([], [{"to": 7, "is": "done"}], [{"to": 7, "is": "tried"}, {"to": 7, "is": "done"}], False),
        (5, 4, 5, False),
        (None, "7\n", "interrupted\ninterrupted\n7\n", False),
        (["up"], ["up"], ["up", "up"], False),
    ],
)
def test_what_counts_as_more_of_an_effect(before, once, found, is_surplus):
    more = surplus({"a": before}, {"a": once}, {"a": found}, given=["7"])
    assert any(one.is_the_tools for one in more) == is_surplus


def test_more_entries_that_are_not_alike_raise_a_doubt():
    (more,) = surplus({}, {"log": "Refund #1\n"}, {"log": "Refund #1\nRefund #2\n"}, given=["7"])
    assert (more.where, more.is_the_tools) == ("log has 2 entries, and not 1", False)


def test_a_watched_tool_looks_and_acts_as_it_did():
    kept, seen = [], []

    def plain(a, /, b=2, *rest, c, d=4, **more):
        kept.append(a)
        return a, b, rest, c, d, more

    async def pieces(*, count):
        for number in range(count):
            yield number

    async def gathered():
        return [piece async for piece in pieces(count=2)]

    signatures, code = [inspect.signature(tool) for tool in (plain, pieces)], plain.__code__
    watch = ToolWatch(lambda name, *_: lambda: seen.append(name))
    watch.look_for({"plain", "pieces"})
    assert [inspect.signature(tool) for tool in (plain, pieces)] == signatures
    assert plain(1, c=3, e=5) == (1, 2, (), 3, 4, {"e": 5})
    assert (asyncio.run(gathered()), kept, seen) == ([0, 1], [1], ["plain", "pieces"])
    watch.close()
    assert plain.__code__ is code
