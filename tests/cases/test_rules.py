"""The rules of cases, used from Python on values and on a player."""

import json
import re

import pytest

from agenarc import play
from agenarc._base.secrets import REDACTED
from agenarc.cases import ExpectationFailed, Tools, assert_calls, assert_matches
from agenarc.errors import AgenArcError, RunFailed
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
        ({"never": ["lokup"]}, "Did you mean 'lookup'"),
        ({"never": [{"name": "lookup", "args": {"item": 7}}]}, "tools, never"),
        ({"never": [{"name": "lookup", "args": {"contains": "7"}}]}, "tools, never"),
        ({"never": [{"name": "lookup", "args": {"itme": 1}}]}, "cannot be checked: no itme"),
    ],
    ids=str,
)
def test_a_call_that_was_never_answered(played, rules, failure):
    player = played(agents.ignoring_tools, calls("7"))
    with pytest.raises(RunFailed, match=failure):
        assert_calls(player, tools=rules)


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        ("ValueError: no such order", True),
        ("KeyError('order')", True),
        ("sqlite3.OperationalError: database is locked", True),
        ("Error fetching order 7: timeout", True),
        ("Tool lookup failed: connection refused", True),
        ('{"success": false, "message": "declined"}', True),
        ('{"status": "error"}', True),
        ('{"status": "payment_failed"}', True),
        ('{"status": "failed_delivery"}', False),
        ('{"status": "no_error"}', False),
        ('{"isError": true, "content": []}', True),
        ("Error rate: 0.0% over 24 h", False),
        ('{"error": null, "errors": [], "success": true, "status": "shipped"}', False),
        ('{"order": {"status": "failed"}}', False),
    ],
)
def test_which_results_are_failures(played, result, has_failed):
    player = played(lambda _: agents.answering_with(result), calls("tea"), say("Done"))
    Tools(exact=[{"name": "lookup", "failed": has_failed}]).verify(player)
    with pytest.raises(ExpectationFailed):
        Tools(exact=[{"name": "lookup", "failed": not has_failed}]).verify(player)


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
