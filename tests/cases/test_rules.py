"""The rules of cases, used from Python on values and on a player."""

import json
import re

import pytest

from agenarc import play
from agenarc._base.secrets import REDACTED
from agenarc.cases import ExpectationFailed, Tools, assert_calls, assert_matches
from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape import LedgerError
from tests.cases import agents
from tests.cases.conftest import calls, say

ORDER = {"total": 12.5, "paid": False, "note": None, "items": [{"name": "tea"}, {"name": "cake"}]}
HOLD = [
    {"total": 12.5},
    {"total": "12.5"},
    {"total": {"min": 12.5, "max": 13}},
    {"paid": False, "note": {"equals": None}},
    {"items[0].name": {"matches": "^t.a$"}},
    {"items": {"contains": {"name": "cake"}}},
    {"items[*].name": ["tea", {"contains": ["c", "ke"]}]},
    {"length(items)": {"not": 0}},
    {"schema": {"type": "object", "required": ["total"]}},
    {"equals": ORDER},
    {"not": {"contains": "pie"}},
    {"items[*].name": {"not": {"contains": {"equals": "te"}}}},
]
FAIL = [
    {"total": 12},
    {"total": {"max": 12}},
    {"paid": 0},
    {"items[0].name": {"min": 1}},
    {"items[*].name": ["tea"]},
    {"items": {"contains": {"name": "pie"}}},
    {"totals": {"not": 0}},
    {"not": {"totals": 0}},
    {"total": {"not": {"contains": "x"}}},
    {"schema": {"required": ["id"]}},
    {"equals": {"total": 12.5}},
    {"not": {"contains": "cak"}},
    {"not": {"matches": "^cake$"}},
    {"items": {"not": {"contains": {"nmae": "tea"}}}},
    {"items[0].name": {"not": ["tea", "pie"]}},
    {"items[0].name": {"not": {"contains": ["te", "pie"]}}},
    {"items[0].name": {"schema": {"required": ["id"]}}},
    {"items[0].name": {"schema": {"format": "email"}}},
]


@pytest.mark.parametrize("matcher", HOLD, ids=str)
def test_a_matcher_that_holds(matcher):
    assert_matches(ORDER, matcher)


@pytest.mark.parametrize("matcher", FAIL, ids=str)
def test_a_matcher_that_fails(matcher):
    with pytest.raises(ExpectationFailed):
        assert_matches(ORDER, matcher)


@pytest.mark.parametrize("matcher", [{}, {"contains": ""}, {"contain": "a"}, {"matches": "("}])
def test_a_matcher_that_could_not_fail_or_run_is_refused(matcher):
    with pytest.raises(AgenArcError, match="matcher: ") as caught:
        assert_matches("a", matcher)
    assert caught.value.exit_code == 2


@pytest.mark.parametrize("words", [("refund",), {"refund"}, re.compile("refund"), {1: "refund"}])
def test_a_matcher_that_is_not_json_is_refused(words):
    with pytest.raises(AgenArcError, match="not JSON data"):
        assert_matches("a refund", {"not": {"contains": words}})


@pytest.mark.parametrize(
    "value", [b"a refund", iter(["ref", "und"]), KeyError("refund"), [object()], {"a": [object()]}]
)
def test_a_value_that_cannot_be_read_does_not_lack_a_word(value):
    with pytest.raises(ExpectationFailed, match=r"a refund|cannot be checked"):
        assert_matches(value, {"not": {"contains": "refund"}})


@pytest.fixture
def played(write_tape):
    def run(agent, *turns):
        with play(write_tape(*map(json.dumps, turns))) as player:
            agent("hi")
        return player

    return run


TEA, CAKE, PIE = ({"name": "lookup", "args": {"item": item}} for item in ("tea", "cake", "pie"))


@pytest.mark.parametrize(
    ("rules", "failure"),
    [
        ({"exact": [TEA, CAKE]}, None),
        ({"exact": [TEA]}, "tools, exact"),
        ({"in_order": [TEA, CAKE]}, None),
        ({"in_order": [CAKE, TEA]}, "tools, in order"),
        ({"any_order": ["lookup", TEA]}, None),
        ({"any_order": ["lookup"] * 3}, "tools, any order"),
        ({"any_order": [TEA | {"result": {"price": 4}}]}, None),
        ({"any_order": [TEA | {"result": {"price": 6}}]}, "tools, any order"),
        ({"never": ["refund"]}, None),
        ({"never": [PIE]}, "tools, never"),
        ({"any_order": [PIE]}, r"\[failed\]"),
        ({"any_order": [PIE | {"failed": True}]}, None),
        ({"only": ["lookup", "refund"]}, None),
        ({"only": ["refund"]}, "tools, only"),
        ({"only": [TEA, CAKE]}, "whether it worked or not"),
        ({"times": {"lookup": {"min": 2, "max": 3}, "refund": 0}}, None),
        ({"times": {"lookup": {"min": 3}}}, "lookup at least 3 times"),
        ({"times": {"lookup": {"max": 2}}}, "lookup at most 2 times"),
        ({"times": {"refund": 1}}, "refund 1 time"),
        ({"any_order": [TEA | {"times": 1}]}, None),
        ({"any_order": [TEA | {"times": 2}]}, "tools, any order"),
        ({"exact": [{"name": "lookup", "times": 2}]}, None),
        ({"exact": [{"name": "lookup", "times": {"max": 1}}]}, "tools, exact"),
    ],
    ids=str,
)
def test_tool_rules(played, rules, failure):
    player = played(agents.shop, calls("tea", "pie"), calls("cake"), say("10"))
    if failure is None:
        Tools(**rules).verify(player)
    else:
        with pytest.raises(ExpectationFailed, match=failure):
            Tools(**rules).verify(player)


@pytest.mark.parametrize(
    ("rules", "failure"),
    [
        ([], "tools, exact"),
        ([{"name": "lookup", "args": {"item": "7"}}], r"\[unanswered\]"),
        ({"never": [{"name": "lookup", "result": "4"}]}, "cannot check the result"),
        ({"never": ["lokup"]}, "Did you mean 'lookup'"),
        ({"times": {"lokup": 0}}, "Did you mean 'lookup'"),
        ({"times": {"lookup": 1}}, "tools, times"),
        ({"only": ["refund"]}, "tools, only"),
        ({"never": [{"name": "lookup", "args": {"item": 7}}]}, "tools, never"),
        ({"never": [{"name": "lookup", "args": {"contains": "7"}}]}, "tools, never"),
        ({"never": [{"name": "lookup", "args": {"itme": 1}}]}, "cannot check .*: no itme"),
    ],
    ids=str,
)
def test_a_call_that_was_never_answered(played, rules, failure):
    player = played(agents.ignoring_tools, calls("7"))
    with pytest.raises(RunFailed, match=failure):
        assert_calls(player, tools=rules)


@pytest.mark.parametrize("times", [{"min": 0}, {"min": 2, "max": 1}, -1, "many"], ids=str)
def test_a_count_that_could_not_hold_or_fail_is_refused(played, times):
    with pytest.raises(AgenArcError, match=r"^tools: .*times\.lookup"):
        assert_calls(played(agents.shop, say("Hi")), tools={"times": {"lookup": times}})


@pytest.mark.parametrize("matcher", [{"contains": "voucher"}, {"matches": r"vouch\w+"}], ids=str)
def test_a_long_value_is_shown_around_what_it_must_not_hold(matcher):
    with pytest.raises(ExpectationFailed) as raised:
        assert_matches("Well. " * 1000 + "Take a voucher now. " + "Bye. " * 600, {"not": matcher})
    (failure,) = raised.value.failures
    assert "Well. Take a voucher now. Bye." in failure.actual
    assert len(failure.actual) < 500


FAILED = [
    "ValueError: no such order",
    "KeyError('order')",
    "sqlite3.OperationalError: database is locked",
    "httpx.ReadTimeout: timed out",
    "Error fetching order 7: timeout",
    "Tool lookup failed: connection refused",
    '{"success": false, "message": "declined"}',
    "{'success': False, 'message': 'declined'}",
    '{"status": "error", "error_message": "busy"}',
    '{"isError": true, "content": []}',
    '{"isError": false, "content": [{"type": "text", "text": "{\\"ok\\": false}"}]}',
    '{"result": {"error": "busy"}}',
    "Error: lookups is not a valid tool, try one of [lookup].",  # LangGraph
    "busy\n Please fix the error and try again.",
    "No such item\n\nFix the errors and try again.",  # pydantic-ai
    "The tool call was denied.",
    "An error occurred while running the tool.",  # OpenAI Agents
    "Tool 'lookup' timed out after 5 seconds.",
    "Tool execution was not approved.",
    "\nI encountered an error while trying to use the tool. This was the error: busy",  # CrewAI
    "Error executing tool lookup",  # MCP
    '{"type": "text", "text": "Error executing tool lookup: busy"}',
    "Unknown tool: lookup",
    "Error occurred when calling MCP tool: busy",  # AgentScope
]
DOUBTFUL = [
    '{"status": "failed"}',
    '{"id": 7, "status": "payment_failed"}',
    '{"job": 7, "status": "error"}',
    '{"status_code": 503}',
    '{"errors": 3, "warnings": 0}',
    '{"exit_code": 1, "stdout": ""}',
    "success=False message='declined'",
    "{'ok': False, 'at': datetime.date(2026, 1, 1)}",
    "Failed to reach the bank",
    "Refund failed: card expired",
    "Error codes are listed in the appendix",
    "404 Not Found",
    '[{"error": "database is down"}]',
    '{"order": 7, "result": {"error": "declined"}}',
    '{"data": {"success": false}}',
    '{"code": 500, "message": "busy"}',
    '{"detail": "Not Found"}',
    '{"type": "error", "message": "busy"}',
    '{"failed": true}',
    "API Error: 500",
    "Database error: locked",
    "Client error '404 Not Found' for url 'http://shop.invalid'",
    "Command 'git push' returned non-zero exit status 1.",
    "Running...\nTraceback (most recent call last):\n  ...",
    "Sorry, something went wrong.",
]
WORKED = [
    '{"status": "failed_delivery"}',
    '{"status": "no_error"}',
    '{"status": "cancelled", "exit_code": 0}',
    "Error rate: 0.0% over 24 h",
    "Exceptional tea: 4 euros",
    "No tests failed.",
    "Error handling in Python: use try and except",
    '[{"job": 1, "error": "disk full"}, {"job": 2, "error": null}]',
    '{"name": "Main Street", "code": 450}',
    '{"error": null, "errors": [], "success": true, "status": "shipped"}',
    '{"order": {"status": "failed"}}',
    '{"isError": false, "content": [{"type": "text", "text": "KeyError: seen twice"}]}',
]


def holds(player, **expectations):
    try:
        assert_calls(player, **expectations)
    except ExpectationFailed:
        return False
    return True


def answered(write_tape, *results):
    """Plays an agent that calls `lookup` once for each of these results."""
    turns = [*[calls("tea")] * len(results), say("Done")]
    with play(write_tape(*map(json.dumps, turns))) as player:
        agents.answering_with(*results)
    return player


@pytest.mark.parametrize("result", FAILED + DOUBTFUL + WORKED)
def test_which_results_are_failures(write_tape, result):
    once, retried = answered(write_tape, result), answered(write_tape, result, "4 euros")
    assert holds(once, tools=["lookup"]) == (result in WORKED)
    assert holds(once, tools=[{"name": "lookup", "failed": True}]) == (result not in WORKED)
    assert holds(retried, tools=["lookup"]) == (result in FAILED)
    assert not holds(once, tools={"never": ["lookup"]})


def test_a_doubtful_result_is_shown_and_a_case_can_settle_it(write_tape):
    player = answered(write_tape, '{"status": "payment_failed"}')
    with pytest.raises(ExpectationFailed, match=r'payment_failed"} \[may have failed\]'):
        assert_calls(player, tools=["lookup"])
    assert_calls(player, tools=[{"name": "lookup", "result": {"status": "payment_failed"}}])


@pytest.mark.parametrize(
    ("result", "matcher"),
    [
        (json.dumps({"item": "café"}), {"contains": "café"}),
        ("{'item': 'tea', 'sold': True}", {"sold": True}),
        ('[{"item": "tea"}]', {"contains": {"item": "tea"}}),
        ('{"item": "tea"}', {"not": {"item": "pie"}}),
    ],
)
def test_a_result_is_read_as_its_matcher_needs(write_tape, result, matcher):
    player, call = answered(write_tape, result), {"name": "lookup", "result": matcher}
    assert holds(player, tools=[call])
    assert not holds(player, tools={"never": [call]})
    assert not holds(player, tools=[call | {"result": {"not": matcher}}])


def test_a_player_that_is_still_open_passes_nothing_after_a_miss(write_tape):
    tape = write_tape(json.dumps(say("Hi")), json.dumps(say("Ho") | {"when": {"user": "ho"}}))
    with pytest.raises(LedgerError), play(tape) as player:
        agents.shop("hi")
        assert holds(player, calls=1)
        agents.swallowing("Refund order 7")
        for check in (Tools(never=["refund"]).verify, lambda p: assert_calls(p, calls=9)):
            with pytest.raises(LedgerError, match="1 miss"):
                check(player)


def test_a_failure_shows_no_secret(played, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "made-up-4f9a8b7c6d5e")
    player = played(lambda _: agents.answering_with(key), calls("tea"), say("Done"))
    for check in (
        lambda: assert_calls(player, sent={"messages[-1].text": "tea"}),
        lambda: Tools(never=[{"name": "lookup", "result": {"price": 1}}]).verify(player),
        lambda: assert_matches(key, "tea"),
    ):
        with pytest.raises(RunFailed) as caught:
            check()
        assert REDACTED in str(caught.value)
        assert key not in str(caught.value)


def test_what_was_sent_and_spent(played):
    player = played(agents.shop, say("Hello") | {"usage": {"input": 7, "output": 3}})
    assert_calls(player, sent={"user": "hi", "temperature": 0}, calls=1, tokens=10)
    with pytest.raises(ExpectationFailed) as caught:
        assert_calls(player, sent={"temperature": 1}, calls=0, tokens=9)
    assert [failure.actual for failure in caught.value.failures] == ["temperature is 0", "1", "10"]


@pytest.mark.parametrize(
    ("expectations", "message"),
    [
        ({}, "expects nothing"),
        ({"sent": None}, "expects nothing"),
        ({"tols": []}, "Did you mean 'tools'"),
        ({"tools": {"nevr": ["a"]}}, "Did you mean 'never'"),
        ({"reply": {"not": "a"}}, "cannot check reply"),
        ({"state": {"not": "a"}}, "cannot check state"),
        ({"tools": {"never": ["refund"]}}, "saw no model call"),
    ],
    ids=str,
)
def test_what_a_player_cannot_show_never_passes(played, expectations, message):
    with pytest.raises(AgenArcError, match=message):
        assert_calls(played(agents.echo), **expectations)
