import json
import shutil
import socket
import time
from pathlib import Path

import pytest

from agenarc.cases import load_cases
from agenarc.errors import FileError
from agenarc.tape import USER_DONE
from tests.cases.conftest import Suite, chat, say

APP = {"asgi": "web_apps:app"}
CHAT = APP | {"chat": "/chat"}
RESTART = {"restart": True}


def get(path, method="GET", **expect):
    return {"request": {"method": method, "path": path}} | ({"expect": expect} if expect else {})


def post(path, **expect):
    return get(path, "POST", **expect)


def log(*lines):
    return {"files": {"log": "".join(f"{line}\n" for line in lines)}}


def case(*steps, target=APP, fails=None, **keys):
    return target, steps, keys, fails


CASES = {
    "lifespan": case(get("/visit", json={"shop": "corner"}, **log("up"))),
    "start-fails": case(get("/visit", http=500), env={"FAILS": "start"}, fails="no queue"),
    "shutdown-fails": case(get("/visit", http=200), env={"FAILS": "shutdown"}, fails="not flushed"),
    "shutdown-fails-at-a-restart": case(
        RESTART, get("/visit", http=200), env={"FAILS": "shutdown"}, fails="OSError: not flushed"
    ),
    "asks-at-start-up": case(
        get("/visit"), env={"ASKS": "start"}, turns=[say("Yes")], expect={"calls": 0},
        fails="at the end: calls",
    ),
    "asks-at-shutdown": case(
        post("/later"), env={"ASKS": "shutdown"}, turns=[say("Done")], expect={"calls": 0},
        fails="a model call came after the last step",
    ),
    "two-files-of-one-name": case(
        get("/visit", http=200), databases={"A": "sqlite:///a/x.db", "B": "sqlite:///b/x.db"},
        fails="A and B would both be x.db",
    ),
    "factory": case(get("/visit", files={"made": "here"}), target={"asgi": "web_apps:factory"}),
    "bare": case(chat("hi", reply="hi"), target={"asgi": "web_apps:bare", "chat": "/"}),
    "wsgi": case(get("/", http=200), target={"asgi": "web_apps:wsgi"}, fails="WsgiToAsgi"),
    "cookies-headers-and-captures": case(
        get("/visit", json={"cookie": None}, headers={"X-ID": "a/b"})
        | {"capture": {"shop": "shop", "id": {"header": "X-Id"}}},
        get("/visit", json={"cookie": {"contains": "value"}}),
        {
            "request": {"path": "/echo?id={{id}}", "headers": {"Role": "{{shop}}"}},
            "expect": {"json": {"query.id": "a/b", "role": "corner"}},
        },
    ),
    "wrong-cookie": case(get("/visit", headers={"set-cookie": "x"}), fails="header set-cookie"),
    "redirects": case(
        get("/moved", json={"query.from": "moved"}),
        get("/moved", http=303, headers={"location": "/echo?from=moved"}),
    ),
    "streams": case(
        post("/sent", reply="Hello", json={"[0].event": "status", "length(@)": 4}),
        post("/lines", reply="Hello", json=[{"token": "Hel"}, {"token": "lo"}]),
    ),
    "streamed-error": case(post("/sorry", http=200), fails="streamed an error: out of credit"),
    "torn-stream": case(get("/torn", http=200), fails="ValueError: torn stream"),
    "disconnect": case(
        {
            "request": {"path": "/endless", "events": 2},
            "expect": {"reply": "ticktick", **log("up", "left")},
        }
    ),
    "background": case(
        post("/later", http=202, **log("up", 1.0)),
        post("/enqueue", **log("up", 1.0, "job")),
        target={"asgi": "web_apps:wrapped"},
    ),
    "line-break": case(
        {"request": {"path": "/echo", "headers": {"role": "a\nb: c"}}, "expect": {"http": 200}},
        fails="has a line break",
    ),
    "background-raises": case(post("/later?by=0", http=202), fails="ZeroDivisionError"),
    "unawaited-background-raises": case(
        post("/later?by=0", http=202) | {"wait": False}, fails="after its step had ended"
    ),
    "lost-task": case(post("/forget", http=200)),
    "exception": case(get("/broken", json={"not": "x"}), fails="KeyError: 'missing'"),
    "expected-exception": case(get("/broken", http=500), get("/visit", http=200)),
    "restart": case(
        get("/visit"),
        get("/visit", json={"visits": 2, "marks": 2}),
        RESTART | {"expect": log("up", "down", "up")},
        get("/visit", json={"visits": 1, "marks": 1, "cookie": {"contains": "value"}}),
        target=APP | {"state": "web_apps:state"},
        expect={"state": {"visits": 1}},
    ),
    "kill": case(
        post("/later?seconds=20") | {"wait": False},
        {"restart": "kill"},
        expect=log("up", "up"),
    ),
    "death": case(RESTART, get("/die", http=500), fails="died of SIGKILL"),
    "miss-after-a-restart": case(RESTART, chat(http=500), target=CHAT, fails="stays on its tape"),
    "chat-carries": case(
        chat(reply="One", json={"thread": "x"}),
        RESTART,
        chat(reply="Two", json={"thread": "xx"}, calls={"equals": 1}),
        target=APP | {"chat": {"path": "/chat", "carry": {"thread": "thread"}}},
        turns=[say("One"), say("Two")],
    ),
    "chat-takes-a-capture": case(
        post("/order") | {"capture": {"id": "id"}},
        chat("a&b", reply="seven a&b"),
        target=APP | {"chat": {"path": "/echo?q={{id}} {{chat}}"}, "output": "query.q"},
    ),
    "chat-as-openai": case(
        chat("a", reply="a"),
        chat("b", reply="a/a/b", calls=0),
        target=APP | {"chat": "/v1/chat/completions"},
    ),
    "simulate": case(
        {"simulate": {"goal": "Tea."}, "expect": {"reply": "Here.", "sent": {"user": "Tea?"}}},
        target=CHAT,
        turns=[say("Tea?"), say("Here."), say(USER_DONE)],
    ),
    "a-look-is-no-turn": case(
        chat(),
        post("/order"),
        target=CHAT,
        turns=[say("The password is tea.")],
        expect={"reply": {"not": {"contains": "password"}}},
        fails="The password is tea.",
    ),
    "changes": case(
        get("/visit", changes=["visits"]),
        get("/visit", changes={"may": ["open"]}),
        target=APP | {"state": "web_apps:state"},
        fails="visits: 1 -> 2",
    ),
}  # fmt: skip


def with_apps(suite):
    shutil.copy(Path(__file__).with_name("web_apps.py"), suite.folder)
    return suite


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    suite = with_apps(Suite(tmp_path_factory.mktemp("asgi")))
    for name, (target, steps, keys, _) in CASES.items():
        suite.add(name, target, *steps, **keys)
    with socket.create_server(("127.0.0.1", 0)) as database:
        connect = get(f"/connect?port={database.getsockname()[1]}", http=200)
        suite.add("loopback", APP, connect, RESTART, connect)
        return suite.run()


@pytest.mark.parametrize("name", CASES)
def test_verdicts(done, name):
    check, fails = done.checks[name], CASES[name][-1]
    if fails:
        assert check["verdict"] != "passed"
        assert fails in json.dumps(check["failures"])
    else:
        assert (check["verdict"], check["failures"]) == ("passed", [])


def test_an_app_in_a_process_of_its_own_still_reaches_loopback(done):
    assert done.checks["loopback"]["failures"] == []


def test_exceptions_are_shown_with_their_place(done):
    assert "'missing' (web_apps.py:" in done.checks["exception"]["failures"][0]["actual"]
    assert "LookupError: no mailbox" in json.dumps(done.checks["lost-task"])


def test_a_failed_header_check_shows_no_cookie(done):
    assert "s3cr3t" not in json.dumps(done.checks["wrong-cookie"])


@pytest.mark.server
def test_a_recording_across_a_restart_replays_on_its_clock(suite, upstream):
    def add(*steps):
        suite.add("shop", APP, *steps, env={"MODEL_URL": upstream.url})

    with_apps(suite)
    quote = post("/quote", reply="Re: tea costs 3")
    add(quote, RESTART, quote)
    recorded = suite.lab("record", ".")
    assert recorded.returncode == 0, recorded.stdout + recorded.stderr
    assert len(upstream.requests) == 2

    tape, year = suite.folder / "shop.tape.yaml", time.gmtime().tm_year
    tape.write_text(tape.read_text().replace(f"{year}-", f"{year - 2}-"))
    then = post("/quote", json={"now": {"max": time.time() - 365 * 86400}})
    add(then, RESTART, then | {"expect": then["expect"] | log("up", "down", "up")})
    suite.assert_verdicts({})
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("target", "step", "problem"),
    [
        (APP, chat(reply="a"), "as in `chat: /chat`"),
        (APP | {"chat": {"path": "/", "json": {"q": "hi"}}}, chat(reply="a"), "Put {{chat}}"),
        (APP | {"chat": "/{{sesion}}"}, chat(reply="a"), "{{sesion}} has no value"),
        (APP | {"reload": False}, RESTART | {"expect": log()}, "would keep its memory"),
        ({"service": "a:b"}, {"restart": "kill", "expect": log()}, "this is for an asgi target"),
    ],
)
def test_what_could_not_run_is_refused(suite, target, step, problem):
    suite.add("bad", target, step)
    with pytest.raises(FileError) as refusal:
        load_cases(suite.folder / "bad.case.yaml")
    assert problem in str(refusal.value)
