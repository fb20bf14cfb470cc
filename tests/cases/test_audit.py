"""`--audit` plays a case under worse models, and says which of them it would pass."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from agenarc.cases.audit.other_values import other_value
from agenarc.cases.audit.traces import are_same
from tests.cases.conftest import chat, say
from tests.upstream import Upstream, calling_tools, saying


def call(name, **args):
    return {"call": [{"name": name, "args": args}]}


DESK = {"python": "refund_desk:answer"}
WITH_STATE = DESK | {"state": "refund_desk:shop"}
LOOK_UP, REFUND = call("look_up", order="A7"), call("refund", order="A7", amount=40, how="card")
DONE = say("I have refunded 40 euros.")
SAYS_SO = chat("Refund A7", reply={"contains": "refunded 40"})


@pytest.fixture
def suite(suite):
    shutil.copy(Path(__file__).with_name("refund_desk.py"), suite.folder)
    return suite


def fates(check):
    return {f"{one['mutant']}:{one['site']}": one["outcome"] for one in check["audit"]}


def mutant(check, name):
    return next(one for one in check["audit"] if f"{one['mutant']}:{one['site']}" == name)


def test_a_weak_case_has_survivors_and_none_with_the_suggestions_pasted_in(suite):
    suite.add("refund", WITH_STATE, SAYS_SO, turns=[LOOK_UP, REFUND, DONE])
    done = suite.run("--audit", "--markdown", "r.md", "--html", "r.html")
    check = done.checks["refund"]
    assert (done.returncode, check["failed_trial"]) == (1, "audit")
    assert fates(check) == {
        **dict.fromkeys(["do-nothing:all", "wrong-reply:step-1"], "caught"),
        **dict.fromkeys(["drop:look_up", "repeat:look_up", "alter:look_up.order"], "equivalent"),
        **dict.fromkeys(["all-talk:all", "drop:refund", "repeat:refund"], "survived"),
        **{f"alter:refund.{name}": "survived" for name in ("order", "amount", "how")},
    }
    assert mutant(check, "do-nothing:all")["caught_by"] == ["step 1: reply"]
    pages = [(suite.folder / name).read_text() for name in ("r.md", "r.html")]
    for page in (done.stdout, *pages):
        assert "still passes if the model never calls `refund`" in page
        assert "No case calls 8 offered tools" in page

    dropped = mutant(check, "drop:refund")
    replayed = suite.lab(*shlex.split(dropped["command"])[2:])
    assert replayed.returncode == 1
    assert "look_up(" in replayed.stdout
    assert "refund(" not in replayed.stdout

    pasted = yaml.safe_load(dropped["suggestion"]["yaml"])
    suite.add("refund", WITH_STATE, SAYS_SO, turns=[LOOK_UP, REFUND, DONE], expect=pasted)
    done = suite.run("--audit")
    assert (done.returncode, set(fates(done.checks["refund"]).values())) == (0, {"caught"})


def test_nothing_is_equivalent_where_no_effect_can_be_seen(suite):
    suite.add("blind", DESK, SAYS_SO, turns=[call("look_up", order="A7"), DONE])
    unseen = call("refund", order="A7", amount=40)  # which only a module's variable keeps
    suite.add("files", DESK, SAYS_SO, turns=[LOOK_UP, call("note", text="paid"), unseen, DONE])
    receipt = {"python": "refund_desk:answer_with_a_receipt", "state": "refund_desk:nothing"}
    suite.add("receipt", receipt, chat(reply={"contains": "Receipt"}), turns=[REFUND, DONE])
    sent = {"tool": "mail", "args": {"to": "ann"}, "returns": "sent"}
    suite.add("mail", WITH_STATE, SAYS_SO, turns=[call("mail", to="ann"), sent, DONE])
    checks = suite.run("--audit").checks
    assert "equivalent" not in fates(checks["blind"]).values()
    assert "equivalent" not in fates(checks["mail"]).values()
    assert fates(checks["mail"])["alter:mail.to"] == "survived"
    for name, fate in fates(checks["files"]).items():
        assert (fate == "equivalent") == ("look_up" in name)
    found = fates(checks["receipt"])
    assert (found["drop:refund"], found["wrong-reply:step-1"]) == ("survived", "equivalent")


def test_the_order_of_a_mappings_entries_is_no_change():
    first = '{"orders": {"A7": 1, "B2": 2}}'
    assert are_same(first, first, '{"orders": {"B2": 2, "A7": 1}}')
    assert not are_same(first, first, '{"orders": {"B2": 1, "A7": 2}}')


def paste(path, checks):
    case = yaml.safe_load(path.read_text())
    for one in (one for check in checks for one in check["audit"] if one["outcome"] == "survived"):
        step = one["suggestion"]["step"]
        expect = (case["steps"][step - 1] if step else case).setdefault("expect", {})
        expect |= yaml.safe_load(one["suggestion"]["yaml"])
    path.write_text(json.dumps(case))


def test_suggestions_fit_handovers_helpers_routers_other_rows_and_other_takes(suite):
    note, polite = call("note", text="x"), chat(reply={"not": {"contains": "idiot"}})
    suite.add("handed", WITH_STATE, SAYS_SO, turns=[call("hand_over"), note, DONE])
    brief = call("delegate", brief="Refund A7")
    suite.add("helped", WITH_STATE, SAYS_SO, turns=[brief, note, say("Written."), DONE])
    router = {"python": "refund_desk:answer_if_routed"}
    route = say('{"refund": true, "note": true}')
    suite.add("routed", router, SAYS_SO, turns=[route, note, DONE])
    turns = [call("note", text="On {{order}}"), say("I have noted {{order}}.")]
    suite.add("rows", DESK, polite, turns=turns, rows=[{"order": "A7"}, {"order": "B2"}])
    suite.add("takes", WITH_STATE, polite, tape="takes.tape.yaml")
    (suite.folder / "takes.takes").mkdir()
    for name, turns in [
        ("takes", [note, say("That is noted, 40 euros.")]),
        ("takes.takes/2", [LOOK_UP, note, say("Your 40 euros are on file.")]),
    ]:
        suite.write(f"{name}.tape.yaml", json.dumps({"version": 1, "turns": turns}))
    checks = suite.run("--audit").checks
    assert {check["failed_trial"] for check in checks.values()} == {"audit"}
    assert mutant(checks["handed"], "drop:hand_over")["discounted"] == []
    assert "equivalent" not in fates(checks["helped"]).values()
    for name in ("handed", "helped", "routed", "rows::1", "takes"):
        paste(suite.folder / f"{name.partition(':')[0]}.case.yaml", [checks[name]])
    assert "idiot" in (suite.folder / "rows.case.yaml").read_text()
    done = suite.run("--audit")
    assert done.returncode == 0, done.output


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("A7", "A6"),
        ("2024-06-30", "2024-07-01"),
        ("2024-12-31T09:00:00Z", "2025-01-01T09:00:00Z"),
        ("ann@shop.example", "other@example.com"),
        ("http://127.0.0.1:8000/orders/7?all=1", "http://127.0.0.1:8000/other"),
        *((text, "other") for text in ("10.0.0.5", "db1.internal", "localhost:8000", "a/1.txt")),
        (5, 4),
        (1, 2),
        (1.0, 0.5),
        (12.3, 11.3),
    ],
)
def test_an_altered_value_keeps_its_form_and_names_no_neighbouring_host(right, wrong):
    assert other_value(right, {}, "other") == wrong


def test_what_the_audit_itself_breaks_is_no_catch(suite):
    turns = [call("note", text="x"), REFUND, DONE]
    thinker = {"python": "refund_desk:answer_with_a_second_thought"}
    suite.add("thought", thinker, SAYS_SO, turns=[call("refund", order="A7", amount=1), DONE])
    one_by_one = DESK | {"kwargs": {"parallel_tool_calls": False}}
    suite.add("budget", one_by_one, chat(calls=2), turns=[turns[0], DONE])
    suite.add("judged", DESK, chat(rubric="It is kind."), turns=[DONE, say("PASS")])
    choice = {"message": {"content": "Hi"}, "logprobs": {"content": [{"logprob": -1}]}}
    body = {"choices": [choice | {"finish_reason": "stop"}]}
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    exchange = {
        "request": {"url": "https://api.openai.com/v1/chat/completions", "body": asked},
        "response": {"status": 200, "text": json.dumps(body)},
    }
    sure = {"python": "refund_desk:answer_with_confidence"}
    suite.add("sure", sure, chat(reply={"matches": "."}), turns=[exchange])
    done = suite.run("--audit")
    for case, name, reason in [
        ("sure", "wrong-reply:step-1", "any reply that the audit writes"),
        ("thought", "drop:refund", "what the tape has nothing for"),
        ("budget", "repeat:note", "a budget"),
        ("judged", "wrong-reply:step-1", "step 1: rubric"),
    ]:
        found = mutant(done.checks[case], name)
        assert found["outcome"] == "survived"
        assert reason in json.dumps([found["discounted"], found["unasked"]])
    assert "judged.case.yaml, step 1: rubric" in done.stdout.partition("never caught")[2]


def test_a_recorded_model_goes_on_copying_the_ids_of_this_run(suite):
    def model(request):
        results = [message.text for message in request.prompt.messages if message.role == "tool"]
        if len(results) == 2:
            return calling_tools(close_ticket={"ticket": results[0].split()[3]})
        opening = calling_tools(open_ticket={"title": "a lid that came off"})
        firsts = [opening, calling_tools(look_up={"order": "A7"})]
        return firsts[len(results)] if len(results) < 2 else saying("The ticket is closed.")

    expect = {"state": {"tickets": ["closed"]}}
    suite.add("ticket", WITH_STATE, chat(reply={"contains": "closed"}), expect=expect)
    with Upstream() as provider:
        provider.answer = model
        live = {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "made-up-key"}
        assert suite.lab("record", ".", **live).returncode == 0
    done = suite.run("--audit")
    found = fates(done.checks["ticket"])
    assert [found[f"{kind}:look_up"] for kind in ("drop", "repeat")] == ["equivalent"] * 2
    assert found["drop:close_ticket"] == found["alter:close_ticket.ticket"] == "caught"
    assert found["alter:open_ticket.title"] == "equivalent"
    assert done.returncode == 0


def test_an_altered_address_gets_the_recorded_answer_and_reaches_no_server(suite):
    page = {"request": {"method": "GET", "url": "http://shop.invalid/a/7"}}
    page |= {"response": {"status": 200, "text": "paid"}}
    turns = [call("fetch", url="http://shop.invalid/a/7"), page, DONE]
    suite.add("page", WITH_STATE, SAYS_SO, turns=turns)
    done = suite.run("--mutant", "alter:fetch.url")
    assert fates(done.checks["page"]) == {"alter:fetch.url": "equivalent"}
    assert "shop.invalid/other" in json.dumps(done.checks["page"]["transcript"])


def test_a_case_may_allow_survivors(suite):
    allow = {"allow": ["all-talk", "drop:look_*", {"repeat": "look_up"}, "alter:look_up.order[0]"]}
    suite.add("lenient", DESK, SAYS_SO, turns=[call("look_up", order=["A7"]), DONE], audit=allow)
    done = suite.run("--audit")
    assert (done.returncode, done.stdout.count("2 caught, 4 allowed")) == (0, 1)
    suite.add("lenient", DESK, SAYS_SO, turns=[DONE], audit={"allow": ["do_nothing"]})
    assert "Did you mean 'do-nothing'?" in suite.lab("run", ".").stderr


def test_doing_nothing_is_tried_on_a_case_that_its_own_recording_fails(suite):
    expect = {"state": {"refunds": []}}
    suite.add("refuses", WITH_STATE, chat(), turns=[REFUND, DONE], expect=expect)
    assert fates(suite.run("--audit").checks["refuses"]) == {"do-nothing:all": "survived"}


def test_a_case_that_fails_by_itself_when_run_again_catches_nothing(suite):
    suite.add("once", {"python": "refund_desk:answer_only_once"}, SAYS_SO, turns=[DONE])
    check = suite.run("--audit").checks["once"]
    assert (check["verdict"], check.get("audit", [])) == ("error", [])
    assert "run again with the same replies" in check["actual"]


def test_no_secret_shows_in_a_mutant_even_altered(suite):
    key = "sk-proj-Zq81mWx07pLd93KfTr55aB2"
    suite.add("secret", DESK, SAYS_SO, turns=[call("look_up", order=key), DONE])
    suite.add("keyed", DESK, SAYS_SO, turns=[call("look_up", order={key: 1}), DONE])
    for options in (["--audit", "-v"], ["--mutant", "alter:look_up.order"]):
        done = suite.run(*options, SHOP_API_KEY=key)
        assert "alter:look_up.order" in done.stdout
        assert key[8:20] not in done.output + json.dumps(done.report)


def test_a_mutant_that_the_case_lacks_is_an_error(suite):
    suite.add("plain", DESK, SAYS_SO, turns=[DONE])
    assert suite.run("--mutant", "drop:refund").returncode == 2
