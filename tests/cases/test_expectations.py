from tests.cases.conftest import calls, chat, say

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


def test_matchers(suite):
    for kind, matchers in (("holds", HOLD), ("fails", FAIL)):
        for number, matcher in enumerate(matchers):
            suite.add(f"{kind}{number}", "echo", {"input": ORDER, "expect": {"json": matcher}})
    suite.assert_verdicts({f"fails{number}": "step 1: json" for number in range(len(FAIL))})


def test_tool_trajectories(suite):
    tea, cake = ({"name": "lookup", "args": {"item": item}} for item in ("tea", "cake"))
    pie = {"name": "lookup", "args": {"item": "pie"}}
    rules = {
        "exact": [tea, cake],
        "exact-short": [tea],
        "in-order": {"in_order": [tea, cake]},
        "in-order-swapped": {"in_order": [cake, tea]},
        "any-order": {"any_order": ["lookup", tea]},
        "any-order-thrice": {"any_order": ["lookup"] * 3},
        "result": {"any_order": [tea | {"result": {"price": 4}}]},
        "result-wrong": {"any_order": [tea | {"result": {"price": 6}}]},
        "never": {"never": ["refund"]},
        "never-failed": {"never": [pie]},
        "failed": {"any_order": [pie]},
        "failed-expected": {"any_order": [pie | {"failed": True}]},
    }
    for name, rule in rules.items():
        turns = [calls("tea", "pie"), calls("cake"), say("10")]
        suite.add(name, "shop", chat(tools=rule), turns=turns)
    for name, rule in {"unanswered-extra": [], "never-typo": {"never": ["lokup"]}}.items():
        suite.add(name, "ignoring_tools", chat(tools=rule), turns=[calls("7")])
    for name, args in {
        "coerced": {"item": 7},
        "inside": {"contains": "7"},
        "arg": {"itme": 1},
    }.items():
        rule = {"never": [{"name": "lookup", "args": args}]}
        suite.add(f"never-{name}", "ignoring_tools", chat(tools=rule), turns=[calls("7")])
    suite.add("never-run", "ignoring_tools", chat(tools=[tea]), turns=[calls("tea")])
    red = ("exact-short", "in-order-swapped", "any-order-thrice", "result-wrong", "never-failed")
    red += ("unanswered-extra", "never-coerced", "never-inside")
    suite.assert_verdicts(
        dict.fromkeys(red, "step 1: tools")
        | {"failed": "[failed]", "never-run": "[unanswered]"}
        | {"never-typo": "Did you mean 'lookup'?", "never-arg": "cannot be checked: no itme"}
    )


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
