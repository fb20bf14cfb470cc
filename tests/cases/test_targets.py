import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from agenarc.tape.wire import Response
from tests.cases.conftest import calls, chat, outcomes, say
from tests.engine.drawing import START, log, node, script, write_bundle
from tests.plugins.services import Served
from tests.support import ROOT


def test_python_targets(suite, upstream):
    picked = {"python": "agents:graph.invoke", "output": "text"}
    suite.add("dotted", picked, {"input": {"question": "a"}, "expect": {"reply": "A"}})
    suite.add(
        "no-output",
        picked | {"output": "txt"},
        {"input": {"question": "a"}, "expect": {"reply": "A"}},
    )
    suite.add("stream", "streamed", chat("a b", reply="ab"))
    suite.write("out.txt", "0")
    steps = chat("1", reply="mint"), chat("2", files={"out.txt": "012", "x": {"equals": None}})
    suite.add("files1", "write", *steps, env={"FLAVOUR": "mint"}, copy=["out.txt"])
    suite.add("files2", "write", chat("1", files={"out.txt": "1"}, reply={"equals": None}))
    suite.add("raises", "shop", chat(reply="a"), turns=[{"error": 500}])
    suite.add("expected", "shop", chat(error={"contains": "500"}), turns=[{"error": 500}])
    suite.add("no-error", "echo", chat(error={"contains": "500"}))
    suite.add("offline", "connect", chat(error={"contains": "refusal"}))
    suite.add(
        "captures",
        "echo",
        {"input": {"id": "a/{{b}} c".replace("{{", "\\{{")}, "capture": {"id": "id"}},
        {"request": {"path": upstream.url + "/x/{{id}}"}, "expect": {"http": 200}},
    )
    suite.assert_verdicts(
        {
            "no-output": "There is no txt",
            "raises": "500",
            "no-error": "missing",
            "offline": "db.invalid",
        }
    )
    assert [request.path for request in upstream.requests] == ["/x/a%2F%7B%7Bb%7D%7D%20c"]


def test_command_targets(suite):
    suite.write("main.py", "import agents, sys\nprint(agents.shop(sys.stdin.read().strip()))")
    command = {"command": ["python", "-m", "main"]}
    turns = [calls("tea") | {"when": {"user": "$(价格)"}}, say("4 €")]
    suite.add("good", command, chat("$(价格)", reply="4 €", tools=["lookup"]), turns=turns)
    suite.add("fails", command, chat(reply="a"), turns=[{"error": 401}])
    suite.assert_verdicts({"fails": "exit status 1"})


def test_flow_targets(suite):
    nodes = [
        START,
        node("before", "Memory_I/O", mode="read", defaults={"key": "last"}),
        node("store", "Memory_I/O", mode="write", defaults={"key": "last", "value": ""}),
        log("out"),
    ]
    edges = "start > before, before > store, start.payload > store.value, before.value > out.data"
    bundle = write_bundle(suite.folder / "keep.agrc", nodes, edges + ", store > out")
    keep = {"flow": "keep.agrc"}
    first = chat("a", reply="", status="success", path=["start", "before", "store", "out"])
    for name in ("own-memory", "own-memory-again"):
        suite.add(name, keep, first, expect={"memory": {"last": "a"}})
    second = chat("b", reply="a", outputs={"before.value": "a"})
    suite.add("restart", keep, first, {"restart": True}, second)
    suite.add("wrong", keep, chat("a", memory={"last": "b"}))
    write = node("w", "Asset_Writer", defaults={"path": "agrc://assets/note.txt", "content": ""})
    manifest = {"name": "w", "permissions": {"assets": "rw-"}}
    written = write_bundle(
        suite.folder / "w.agrc",
        [START, write],
        "start.payload > w.content",
        manifest,
        {"assets/a": ""},
    )
    suite.add("writes", {"flow": "w.agrc"}, chat("a", files={"assets/note.txt": "a"}))
    write_bundle(
        suite.folder / "room.agrc",
        [START, script("r", "context.get('room')"), log("out")],
        "start > r, r.result > out.data",
    )
    events = [
        {"event": {"room": "tea"}, "expect": {"reply": "tea"}},
        {"event": {"a": 1}, "expect": {"outputs": {"r": {"result": {"equals": None}}}}},
    ]
    suite.add("events", {"flow": "room.agrc"}, *events)
    suite.add("no-such-node", keep, chat(path={"not": {"contains": "stor"}}))
    write_bundle(suite.folder / "zero.agrc", [START, script("z", "1 / 0")], "start > z")
    suite.add("not-excused", {"flow": "zero.agrc"}, chat(status={"not": "partial"}))
    failing = {"wrong": 'last is "a"', "no-such-node": "Did you mean 'store'?"}
    suite.assert_verdicts(failing | {"not-excused": "ZeroDivisionError"})
    assert not (written / "assets/note.txt").exists()
    assert [path.name for path in bundle.iterdir()] == ["flow.json"]


COUNTS = (
    [
        START,
        script("count", "n = context.get('n', 0) + 1\ncontext.set('n', n)\nresult = n"),
        node("seen", "Plugin", plugin="seen", function="Seen"),
        log("out"),
    ],
    "start > count, count.result > seen.n, seen.both > out.data",
    {"name": "counts"},
    {
        "plugins/seen/agenarc.json": '{"operators": ["Seen"]}',
        "plugins/seen/plugin.py": "RUNS = []\nclass Seen:\n"
        "    async def execute(self, inputs, context):\n"
        "        RUNS.append(1)\n        return {'both': [inputs['n'], len(RUNS)]}",
    },
)


@pytest.mark.server
def test_a_flows_restart_keeps_and_loses_what_a_served_flow_does(suite):
    bundle, answers = write_bundle(suite.folder / "counts.agrc", *COUNTS), []
    for events in (2, 1):
        served = Served(bundle, suite.folder / "serve.log")
        try:
            served.wait_until_up()
            answers += [served.answer("a") for _ in range(events)]
        finally:
            served.kill()
    assert answers == [[1, 1], [2, 2], [3, 1]]
    *before, after = ({"event": {"a": 1}, "expect": {"reply": {"equals": a}}} for a in answers)
    suite.add("restart", {"flow": "counts.agrc"}, *before, {"restart": True}, after)
    suite.assert_verdicts({})


LATER = """
import asyncio, pathlib
async def run(text):
    asyncio.get_running_loop().call_later(0.1, pathlib.Path("done.txt").write_text, text)
    return "Started"
"""


def test_until_waits_for_what_comes_later(suite, upstream):
    suite.write("later.py", LATER)
    later, done = {"python": "later:run"}, {"files": {"done.txt": "hi"}}
    suite.add("own-step", later, chat(), {"until": done, "expect": {"reply": "Started"}})
    suite.add("never", later, chat("ho") | {"until": done, "within": 0.3})
    upstream.answers(Response(404), *(Response(200, {}, [b'{"job": %d}' % n]) for n in (1, 2)))
    poll = {"request": {"path": upstream.url}, "until": {"json": {"job": 2}}}
    suite.add("polls", later, poll)
    suite.assert_verdicts({"never": "step 1, after waiting: file done.txt"})


def test_a_request_sends_files(suite, upstream):
    suite.write("faq.txt", "Tea at four")
    files = {"doc": ["faq.txt", {"name": "a.bin", "content": "{{n}}", "type": "x/y"}]}
    request = {"method": "POST", "path": upstream.url, "files": files, "form": {"top": 3}}
    suite.add("sends", "echo", {"request": request, "expect": {"http": 200}}, rows=[{"n": "seven"}])
    suite.assert_verdicts({})
    body = upstream.requests[0].content.replace(b"\r\n", b" ")
    assert b'name="doc"; filename="faq.txt" Content-Type: text/plain  Tea at four' in body
    assert b'name="doc"; filename="a.bin" Content-Type: x/y  seven' in body
    assert b'name="top"  3' in body


SERVICE = """
import shop
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.tool import FunctionTool
from uuid import uuid4

def forgetful(work):
    return shop.build((lambda folder: folder.mkdir() or folder)(work / uuid4().hex))

class Outside(FunctionTool):
    is_external_tool = True

def external(work):
    def ask_human(item: str) -> str:
        '''Asks.'''
    async def tools(*ids):
        tool = Outside(ask_human)
        tool.is_external_tool = True
        return [tool]
    app = shop.build(work)
    app.state.extra_agent_tools = tools
    return app
"""


@pytest.mark.server
@pytest.mark.usefixtures("workers_with_agentscope")
def test_service_targets(suite):
    shutil.copy(ROOT / "examples/suites/service/shop.py", suite.folder)
    suite.write("apps.py", SERVICE)
    shop, bypass = {"service": "shop:build"}, {"permission_mode": "bypass"}
    refund = {"call": [{"name": "refund", "args": {"order": 7}}]}
    stored = {"restart": True, "expect": {"messages": {"[*].text": ["hi", "Hello"]}}}
    suite.add("stored", shop, chat(), stored, turns=[say("Hello")])
    suite.add("forgetful", {"service": "apps:forgetful"}, chat(), stored, turns=[say("Hello")])
    edited = {
        "confirm": True,
        "args": {"order": 8},
        "expect": {
            "files": {"refunds.log": "8\n"},
            "tools": [{"name": "refund", "args": {"order": 8}}],
        },
    }
    suite.add("edited", shop, chat(), edited, turns=[refund, say("Done")])
    denied = {"confirm": False, "expect": {"tools": ["refund"]}}
    suite.add("denied", shop, chat(), denied, turns=[refund, say("Done")])
    stopped = {"interrupt": True, "expect": {"finish": "interrupted", "status": "idle"}}
    suite.add("interrupt", shop, chat(), stopped, turns=[refund])
    answer = {"result": "Yes", "expect": {"tools": [{"name": "ask_human", "result": "Yes"}]}}
    waits = chat(status="awaiting_external_result")
    turns = [calls("tea", name="ask_human"), say("Done")]
    suite.add("external", {"service": "apps:external"}, waits, answer, turns=turns, session=bypass)
    note = {"file_path": "<<tape:workspace:1>>/note.txt", "content": "tea"}
    turns = [{"call": [{"name": "Write", "args": note}]}, say("Done")]
    state = {"permission_context.mode": "bypass"}
    suite.add(
        "workspace", shop, chat(files={"note.txt": "tea"}, state=state), turns=turns, session=bypass
    )
    suite.add("idle-is-no-success", shop, chat(status="idle"), turns=[{"error": 401}])
    fallback = {"fallback_chat_model_config": {"model": "spare"}}
    turns = [{"error": 401}, say("Hello")]
    suite.add("fallback", shop, chat(sent={"model": "spare"}), turns=turns, session=fallback)
    create = {
        "request": {"method": "POST", "path": "/agent/", "json": {"name": "b"}},
        "capture": {"b": "agent_id"},
    }
    remove = {"request": {"method": "DELETE", "path": "/agent/{{b}}"}}
    suite.add("routes", shop, create, remove, remove | {"expect": {"http": 404}})
    suite.assert_verdicts(
        {"forgetful": "404", "denied": "[denied]", "idle-is-no-success": "ended as 'error'"}
    )


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.server
@pytest.mark.usefixtures("workers_with_agentscope")
def test_the_example_suites_pass_their_audit(suite):
    slowest = "team.case or notes.case or (support and denied.case)"  # 43 mutants, so only played
    done = suite.run("-k", slowest, target=ROOT / "examples/suites")
    assert (done.returncode, len(done.checks)) == (0, 3), done.output
    done = suite.run("--audit", "-k", f"not ({slowest})", target=ROOT / "examples/suites")
    assert done.returncode == 0, done.output
    assert {name.split("/")[1] for name in done.checks} == {
        "asgi",
        "service",
        "flow",
        "python",
        "command",
        "fragile",
        "mended",
        "support",
        "batch",
    }


@pytest.mark.server
@pytest.mark.usefixtures("workers_with_agentscope")
def test_a_services_sweep(suite):
    done = suite.run("--sweep", target=ROOT / "examples/suites/service/refund.case.yaml")
    cells = outcomes(done.checks["refund"])
    assert (cells["call-1:429"], cells["call-2:cut"]) == ("recovered", "failed cleanly")
    cut_off = [outcome for cell, outcome in cells.items() if cell.endswith(("interrupt", "crash"))]
    assert (cut_off, len(cells), done.returncode) == (["recovered"] * 5, 14, 0)


def survivors(marker):
    """Waits a moment, since a killed process takes one to go."""
    pids, end = list(map(int, marker.read_text().split())), time.monotonic() + 10
    while (alive := list(filter(is_running, pids))) and time.monotonic() < end:
        time.sleep(0.05)
    return alive


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


HOOKS = {"setup": "agents:set_up", "teardown": "agents:tear_down"}


@pytest.mark.server
def test_a_hang_or_crash_fails_its_own_case_and_leaves_no_process(suite):
    marker, hook_log = suite.folder / "all.pids", suite.folder / "hooks.log"
    suite.add("a-hangs", "hang", chat(str(marker), reply="a"), deadline=1, **HOOKS)
    suite.add("b-crashes", "crash", chat(str(marker), reply="a"), **HOOKS)
    sleeper = {"command": ["sh", "-c", f"(setsid sleep 600 & echo $! >>{marker}); sleep 600"]}
    suite.add("c-command", sleeper, chat(reply="a"), deadline=1)
    suite.add("d-passes", "echo", chat("{{ticket}}", reply="42"), **HOOKS)
    failing = {"a-hangs": "It was in hang, at", "b-crashes": "status 3", "c-command": "deadline"}
    suite.assert_verdicts(failing, HOOK_LOG=hook_log)
    assert hook_log.read_text().split() == ["up", "down"] * 3
    assert len(marker.read_text().split()) == 5
    assert survivors(marker) == []


@pytest.mark.server
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_run_leaves_no_process(suite, stop):
    marker = suite.folder / "all.pids"
    suite.add("hangs", "hang", chat(str(marker), reply="a"))
    command = [sys.executable, "-m", "agenarc", "lab", "run", "."]
    with subprocess.Popen(command, cwd=suite.folder) as run:
        while not (marker.exists() and marker.read_text()):
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(stop)
    assert run.returncode != 0
    assert survivors(marker) == []


@pytest.mark.server
def test_what_one_case_leaves_behind_does_not_reach_the_next(suite):
    rows, marker = [{"id": "a"}, {"id": "b"}], suite.folder / "all.pids"
    suite.add("a-logs", "log_to_a_file", chat(files={"agent.log": "hi\n"}), rows=rows)
    suite.add("b-thread", "leave_a_thread", chat(reply="1"), rows=rows)
    suite.add("c-child", "count_children", chat(str(marker), reply="1"), rows=rows)
    suite.write(
        "patcher.py", "import json\ndef patch(text):\n    json.mark = text\n    return text"
    )
    suite.add("d-patches", {"python": "patcher:patch"}, chat(reply="hi"))
    suite.add("e-unpatched", "read_mark", chat(reply="none"))
    suite.write("maker.py", "def make(work):\n    (work / 'prompt.txt').write_text('made')")
    suite.write(
        "reader.py", "PROMPT = open('prompt.txt').read()\ndef run(text):\n    return PROMPT"
    )
    suite.add("f-setup-first", {"python": "reader:run"}, chat(reply="made"), setup="maker:make")
    suite.assert_verdicts({})
    assert survivors(marker) == []
