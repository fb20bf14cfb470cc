import pytest

from agenarc.tape import Response
from tests.cases.conftest import calls, chat, say


def test_checks_read_what_was_sent_and_stored(suite):
    hello = [{"say": "Hello", "usage": {"input": 7, "output": 3}}]
    sent = {"system": "You sell tea.", "user": "hi", "temperature": 0}
    suite.add("sent", "shop", chat(sent=sent, calls=1, tokens=10), turns=hello)
    suite.add("R2", "shop", chat(sent={"temperature": 1}), turns=hello)
    suite.add("tokens", "shop", chat(tokens=9), turns=hello)
    suite.add(
        "uncounted",
        "shop",
        chat(tokens=9),
        turns=[say("") | {"usage": dict.fromkeys(("input", "output"), 0)}],
    )
    suite.add("calls", "shop", chat(), chat(calls=1), expect={"calls": 1}, turns=hello * 2)
    suite.add("R3", "swallowing", chat(reply="Sorry."), turns=[{"when": {"user": "x"}, "say": ""}])
    suite.add("unused", "shop", chat(reply="Hello"), turns=hello * 2)
    suite.add("no-tape", "shop", chat(reply="Hello"))
    leak = {"sent": {"not": {"contains": "TEA50"}}}
    suite.add("earlier-call", "shop", chat("TEA50"), chat(), expect=leak, turns=hello * 2)
    for name, text in (("schema", '{"total": 1}'), ("schema-unmet", '{"a": 1}')):
        suite.add(name, "echo", chat(text, reply={"schema": {"required": ["total"]}}))
    cart = {"python": "agents:save", "state": "agents:state"}
    for name, item in (("saved", "tea"), ("saved-again", "tea"), ("R17", "nothing")):
        suite.add(name, cart, chat(item, reply="saved", state={"cart.count": 1}))
    suite.assert_verdicts(
        {
            "R2": "temperature is 0",
            "tokens": "10",
            "uncounted": "reports no token usage",
            "calls": "at the end: calls",
            "R3": "1 miss",
            "unused": "turn 2 was not used",
            "no-tape": "agenarc lab record",
            "earlier-call": "at the end: sent",
            "schema-unmet": "$ fails required",
            "R17": "cart.count is 0",
        }
    )


def test_a_rubrics_verdict_comes_from_the_tape_and_is_marked(suite):
    verdicts = {
        "pass": "PASS: polite",
        "fail": "**FAIL** rude",
        "vague": "Pass? No.",
        "both": "PASS or FAIL",
    }
    for name, verdict in verdicts.items():
        turns = [say("Hello"), {"when": {"user": "It is polite."}, "say": verdict}]
        suite.add(name, "shop", chat(rubric="It is polite.", calls=1), turns=turns)
    suite.add("no-verdict", "shop", chat(rubric="It is polite."), turns=[say("Hello")])
    done = suite.assert_verdicts(
        {
            "fail": "The judge said: rude",
            "vague": "one verdict",
            "both": "one verdict",
            "no-verdict": "1 miss",
        }
    )
    assert done.checks["pass"]["model_graded"]
    assert "2 cases model-graded" in done.stdout


def test_matchers_and_tool_rules_in_a_case(suite):
    turns = [calls("tea"), say("4")]
    for name, item in (("tools", "tea"), ("tools-wrong", "pie")):
        rules = [{"name": "lookup", "args": {"item": "{{item}}"}}]
        suite.add(name, "shop", chat(tools=rules), turns=turns, rows=[{"id": "a", "item": item}])
    for name, total in (("json", 2), ("json-wrong", 3)):
        suite.add(name, "echo", {"input": {"n": [2]}, "expect": {"json": {"n[0]": {"min": total}}}})
    done = suite.assert_verdicts({"tools-wrong::a": '-> {"price": 4}', "json-wrong": "1: json"})
    counted = {"role": "tool counted", "text": 'lookup({"item": "tea"}) -> {"price": 4}'}
    assert counted in done.checks["tools::a"]["transcript"]


def test_a_case_can_say_what_a_failure_looks_like(suite):
    turns, own = [calls("tea"), say("Done")], {"fails_when": {"matches": "^NO"}}
    for name, result in (("log", "ValueError: bad input"), ("refused", "NO such order")):
        suite.add(name, "answering_with", chat(result, tools=["lookup"]), turns=turns)
        suite.add(
            f"{name}-own", "answering_with", chat(result, tools=["lookup"]), turns=turns, **own
        )
    for name, result, matcher in (
        ("listed", "DENIED", {"contains": ["NO", "DENIED"]}),
        ("unforeseen", '{"error": "boom"}', {"status": {"not": "ok"}}),
        ("no-code", "Sunny", {"code": 500}),
    ):
        step = chat(result, tools=["lookup"])
        suite.add(name, "answering_with", step, turns=turns, fails_when=matcher)
    suite.assert_verdicts(dict.fromkeys(("log", "refused-own", "listed", "unforeseen"), "[failed]"))


@pytest.mark.server
def test_no_score_excuses_a_failure_that_the_case_did_not_name(suite, upstream):
    upstream.answer = lambda request: Response(500, {}, [b"NameError"])
    step = {"request": {"path": f"{upstream.url}/orders"}, "expect": {"http": 200}}
    suite.add("a", "echo", step)
    done = suite.run("--min-score", "0")
    assert (done.returncode, done.checks["a"]["ending"]) == (1, "target failed")


def test_turns_left_after_a_failed_step_do_not_disqualify_a_case(suite):
    rows = [{"id": said, "said": said} for said in ("right", "wrong")]
    turns = [say("{{said}}"), say("Bye")]
    suite.add("a", "shop", chat(reply="right"), chat(reply="Bye"), turns=turns, rows=rows)
    assert suite.run("--min-score", "0.5").returncode == 0
