import json
import os
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.engine.drawing import START, llm, log, script, write_bundle
from tests.plugins.killing import kill_on_the_way
from tests.plugins.services import PLANTED, Served, plant_secrets, refusal, until, ways_that_leaked
from tests.plugins.writing import python_plugin, source, use, write_files

pytestmark = pytest.mark.server

# The payload is Python to run. `gate()` waits until the test makes the file `open`.
WORKER = """
    import asyncio, os, threading, time
    from pathlib import Path
    ROOT = Path(__file__).parents[2]

    def note(word):
        with open(ROOT / "notes", "a") as file:
            print(word, file=file)

    async def gate():
        note("waiting")
        while not (ROOT / "open").exists():
            await asyncio.sleep(0.01)
        note("through")

    class Op:
        async def execute(self, inputs, context):
            context.set("turns", context.get("turns", 0) + 1)
            value = eval(inputs.get("code") or "None", globals(), {"context": context})
            return {"value": await value if asyncio.iscoroutine(value) else value}

        async def cleanup(self):
            note("cleanup")

    class First:
        async def execute(self, inputs, context):
            note("first")

    class Feed:
        def configure(self, config):
            self.config = config

        async def start(self, callback):
            async def send():
                for event in self.config.get("events", []):
                    await callback(event)
            self.sending = asyncio.create_task(send())

        async def stop(self):
            note("stop")
"""
TURNS = "context.get('turns')"


def worker(bundle, *more, edges="", **settings):
    edges += ", start.message > op.code, op.value > out.message"
    return bundle(
        [*more, START, use("op", **settings), log("out")], edges, files=python_plugin(WORKER)
    )


def notes(path):
    return (path / "notes").read_text().split() if (path / "notes").exists() else []


def hold(served, path):
    """Posts an event, and returns its id once its run is waiting at the gate."""
    event_id = served.post("gate()").json["id"]
    until(lambda: "waiting" in notes(path))
    return event_id


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    path = write_bundle(folder / "echo.agrc", [START, log("out")], "start.payload > out.data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        patch.delenv("AGENARC_SERVE_TOKEN", raising=False)
        served = Served(path, folder / "log", "--max-body", 1000)
    try:
        yield served.wait_until_up()
    finally:
        served.kill()


FORM, JSON = "application/x-www-form-urlencoded", "application/json"


def test_bodies_become_payloads(echo):
    for kind, body, payload in [
        (JSON, '\ufeff{"a": "茶"}', {"a": "茶"}),
        (JSON, "0", 0),
        (JSON, "", {}),
        (FORM, '{"a": 1}', {"a": 1}),
        (FORM, "a=1&b=x+y", {"a": "1", "b": "x y"}),
        (FORM, "is 1+1 = 2?", "is 1+1 = 2?"),
        ("text/plain", "{{env.HOME}}", "{{env.HOME}}"),
    ]:
        reply = echo.request("POST", "/webhook?wait=60", body.encode(), {"content-type": kind})
        assert (reply.code, reply.json["answer"]) == (200, payload)


def test_bad_requests_are_refused_and_store_nothing(echo):
    echo.ask()
    before = sum(echo.health()["finished"].values())
    for code, method, path, body, headers in [
        (400, "POST", "/webhook", "{", {"content-type": JSON}),
        (400, "POST", "/webhook", b"\xff", {}),
        (400, "POST", "/webhook", "[" * 99 + "]" * 99, {"content-type": JSON}),
        (400, "POST", "/webhook?wait=soon", "", {}),
        (413, "POST", "/webhook", "x" * 1001, {}),
        (415, "POST", "/webhook", "x", {"content-type": "multipart/form-data"}),
        (403, "POST", "/webhook", "x", {"origin": "https://shop.example"}),
        (403, "POST", "/webhook", "x", {"origin": "null"}),
        (403, "POST", "/webhook", "x", {"origin": "http://127.0.0.1:1"}),
        (403, "POST", "/webhook", "x", {"sec-fetch-site": "cross-site"}),
        (403, "POST", "/webhook", "x", {"host": "a.example", "origin": "http://a.example"}),
        (405, "GET", "/webhook", None, {}),
        (404, "POST", "/other", "x", {}),
        (404, "GET", "/events/99999", None, {}),
        (404, "GET", "/events/" + "9" * 30, None, {}),
        (405, "POST", "/events/1", "x", {}),
        (405, "POST", "/health", "x", {}),
    ]:
        reply = echo.request(method, path, body, headers)
        assert (reply.code, bool(reply.json["error"])) == (code, True), (path, headers)
    with socket.create_connection(("127.0.0.1", echo.port), timeout=60) as client:
        head = b"POST /webhook HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
        client.sendall(head + b"3e9\r\n" + b"x" * 1001 + b"\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    echo.ask()
    assert sum(echo.health()["finished"].values()) == before + 1


def test_an_idempotency_key_gives_the_same_event(echo):
    ids = [echo.post(1, headers={"idempotency-key": key}).json["id"] for key in "aba"]
    assert ids[0] == ids[2] != ids[1]


def test_a_webhooks_path_is_plain_text_and_follows_a_reload(bundle, serve):
    def hooked(at):
        return [source("hook", "webhook", path=at), START]

    served = serve(path := bundle(hooked("/to/{user}"), manifest={"hot_reload": True}))
    codes = [served.post(1, at).code for at in ("/to/{user}", "/to/%7Buser%7D/", "/to/ann")]
    assert codes == [202, 202, 404]
    write_bundle(path, hooked("/a.b"))
    until(lambda: served.post(1, "/a.b").code == 202)
    assert [served.post(1, at).code for at in ("/to/{user}", "/a-b")] == [404, 404]


def test_a_token_guards_events_but_not_health(bundle, serve, monkeypatch):
    monkeypatch.setenv("AGENARC_SERVE_TOKEN", "open-sesame")
    served = serve(bundle([START]))
    given = ["", "Bearer wrong", "Bearer é", "open-sesame", "Bearer open-sesame"]
    codes = [served.post(1, headers={"authorization": text}).code for text in given]
    assert codes == [401, 401, 401, 401, 202]
    assert served.request("GET", "/events/1").code == 401
    assert served.health()["status"] == "ok"


def test_one_service_at_a_time_has_a_port_or_a_store(bundle, serve):
    served = serve(path := bundle([START]))
    assert "Another service is using" in refusal(path).stderr
    assert "Cannot listen" in refusal(path, "--port", served.port).stderr


def test_a_full_queue_answers_429_until_there_is_room(bundle, serve):
    served = serve(path := worker(bundle), "--queue-size", 2)
    hold(served, path)
    second, third = served.post("2"), served.post("3")
    assert (second.code, third.code, third.headers["retry-after"]) == (202, 429, "1")
    assert served.health()["queued"] == 2
    (path / "open").touch()
    assert served.outcome(second.json["id"])["answer"] == 2
    assert served.answer(TURNS) == 3


def test_a_plugin_waits_for_room_and_no_event_sees_anothers_keys(bundle, serve):
    report = "note(f\"{context.get('group_id')}/{context.get('mood')}\")"
    events = [{"message": report, "group_id": 7, "mood": "glad"}, *[{"message": report}] * 4]
    served = serve(path := worker(bundle, source("feed", events=events)), "--queue-size", 1)
    until(lambda: served.health()["finished"]["success"] == 5)
    assert notes(path) == ["7/glad", *["None/None"] * 4]
    assert served.post(1).code == 404


def test_a_failing_event_stops_nothing_and_a_sender_cannot_set_the_context(bundle, serve):
    served = serve(worker(bundle))
    assert served.answer(TURNS) == 1
    for code in ("1 / 0", "exit()", "context.set('x', threading.Lock())"):
        assert (failed := served.ask(code))["status"] == "failed"
    assert served.answer({"message": TURNS, "turns": 50}) == 2
    assert served.health()["finished"] == {"success": 2, "partial": 0, "failed": 3}
    assert f"error: event {failed['id']}: node 'op' failed" in served.output
    served.ask("context.values.update(uncopyable=threading.Lock())")
    assert [served.ask(TURNS)["answer"] for _ in range(2)] == [None, 4]


def test_ticks_do_not_fill_the_queue(bundle, serve):
    ticks = source("tick", "schedule", every=0.01, payload="gate()")
    clock = source("clock", "schedule", every=0.2)
    served = serve(path := worker(bundle, ticks, clock, source("hook", "webhook", path="in")))
    until(lambda: "waiting" in notes(path) and served.health()["queued"] >= 3)
    assert served.health()["queued"] == 3
    assert served.post("1", "/in").code == 202


def test_f19_sigterm_finishes_the_run_stops_the_sources_and_exits_0(bundle, serve):
    path = worker(bundle, source("feed"), source("hook", "webhook"))
    served = serve(path)
    hold(served, path)
    queued = served.post(TURNS).json["id"]
    for _ in range(2):
        served.process.send_signal(signal.SIGTERM)
        until(lambda: served.health()["status"] == "stopping")
    assert served.post("1").code == 503
    (path / "open").touch()
    assert served.process.wait(60) == 0
    assert notes(path) == ["waiting", "through", "stop", "cleanup"]
    assert "Traceback" not in served.output

    served = serve(path)
    assert served.outcome(queued)["answer"] == 2
    served.answer("threading.Thread(target=time.sleep, args=[600]).start()")
    assert served.stop(signal.SIGINT) == 0
    assert serve(path, "--reset").answer(TURNS) == 1


def test_a_signal_to_the_whole_group_lets_a_script_finish(bundle, serve):
    """A terminal sends Ctrl-C so, and the script's process is in that group."""
    source = "import time\nprint('begun')\ntime.sleep(1)\nresult = 'ended'"
    served = serve(bundle([script("slow", source), log("out")], "slow.result > out.message"))
    served.post(1)
    until(lambda: "begun" in served.output)
    os.killpg(served.process.pid, signal.SIGINT)
    assert served.process.wait(60) == 0
    assert "\nended\n" in served.output


@pytest.mark.parametrize(
    ("idempotent", "is_edited", "status", "expected"),
    [
        (True, False, "success", ["first", "waiting", "waiting", "through"]),
        (True, True, "success", ["first", "waiting", "first", "waiting", "through"]),
        (False, False, "failed", ["first", "waiting"]),
        (False, True, "failed", ["first", "waiting"]),
    ],
)
def test_a_killed_run_is_taken_up(bundle, serve, idempotent, is_edited, status, expected):
    path = worker(bundle, use("one", function="First"), edges="one > op", idempotent=idempotent)
    served = serve(path)
    event_id = hold(served, path)
    served.kill()
    (path / "open").touch()
    if is_edited:
        write_files(path, {"flow.json": (path / "flow.json").read_text() + "\n"})
    served = serve(path)
    assert served.outcome(event_id)["status"] == status
    assert notes(path) == expected
    assert served.answer(TURNS) == (2 if idempotent else 1)


def test_a_kill_between_a_runs_end_and_its_record_repeats_nothing(bundle, serve, tmp_path):
    served = serve(path := worker(bundle), "--state", tmp_path / "state")
    event_id = hold(served, path)
    # While the store is locked, the run can end but its event cannot.
    with closing(sqlite3.connect(tmp_path / "state/service.sqlite3")) as store:
        store.execute("BEGIN IMMEDIATE")
        (path / "open").touch()
        with closing(sqlite3.connect(tmp_path / "state/runs.sqlite3")) as runs:
            until(lambda: runs.execute("SELECT status FROM runs").fetchall() == [("success",)])
        served.kill()
    served = serve(path, "--state", tmp_path / "state")
    assert served.outcome(event_id)["status"] == "success"
    assert (served.answer(TURNS), notes(path)) == (2, ["waiting", "through"])


def test_an_event_that_kills_the_service_is_given_up(bundle, serve):
    served = serve(path := worker(bundle))
    hold(served, path)
    poison, innocent = (served.post(code).json["id"] for code in ("os._exit(9)", "'fine'"))
    (path / "open").touch()
    assert served.process.wait(60) == 9
    assert [refusal(path).returncode for _ in range(2)] == [9, 9]
    served = serve(path)
    assert "died 3 times" in served.outcome(poison)["error"]
    assert served.outcome(innocent)["answer"] == "fine"


def test_secrets_stay_out_of_the_store_and_the_output(bundle, serve, home):
    own, pasted = "hunter2-hunter2-hunter2", "sk-" + "A1b2" * 8
    write_files(home, {".agenarc/config.yaml": f"plugins: {{kit: {{token: {own}}}}}"})
    served = serve(path := worker(bundle))
    code = f"context.set('kept', ['{own}', '{pasted}']) or context.get('kept')"
    assert served.answer(code) == ["[REDACTED]", pasted]
    assert served.stop() == 0
    stored = b"".join(file.read_bytes() for file in home.glob(".agenarc/services/*/*"))
    assert b"sealed:" in stored
    assert [key for key in (own, pasted) if key.encode() in stored or key in served.output] == []
    assert serve(path).answer("[len(text) for text in context.get('kept')]") == [
        len(own),
        len(pasted),
    ]


def test_a_secret_reaches_no_output_whichever_way_it_came(
    serve, tmp_path, home, monkeypatch, upstream
):
    path = plant_secrets(tmp_path, home, monkeypatch, upstream.url)
    (tapes := tmp_path / "tapes").mkdir()
    served = serve(path, "-v", "--record", tapes / "new.tape.yaml")
    message = " ".join(PLANTED.values())
    assert served.answer(message) == "Re:" + " [REDACTED]" * 4
    assert upstream.requests[0].prompt.user == message
    assert served.stop() == 0
    assert "__secret." in (tapes / "new.tape.yaml").read_text()
    assert ways_that_leaked([served.output], home, tapes) == []


def test_a_secret_that_a_reload_brings_is_stored_by_name(bundle, serve, home, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", secret := PLANTED["allowed_env"])
    served = serve(path := bundle([START], manifest={"hot_reload": True}))
    manifest = {"hot_reload": True, "permissions": {"allowed_env": ["SHOP_KEY"]}}
    write_files(path, {"manifest.json": json.dumps(manifest)})
    until(lambda: "Reloaded" in served.output)
    assert served.ask(secret)["status"] == "success"
    assert served.stop() == 0
    assert ways_that_leaked([served.output], home) == []


def test_a_store_of_format_1_still_opens(bundle, serve, tmp_path):
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state/service.sqlite3")) as store:
        store.executescript(Path(__file__).with_name("service_format_1.sql").read_text())
    served = serve(worker(bundle), "--state", tmp_path / "state")
    assert [served.outcome(event_id)["answer"] for event_id in (1, 2)] == [1, 2]


def test_a_miss_fails_its_event_even_if_the_flow_hides_it(bundle, serve, tape, home):
    nodes = [START, llm("model"), log("out"), script("hide", "1")]
    edges = "start.payload > model.messages, model.response > out.message, model.error > hide.x"
    served = serve(bundle(nodes, edges), "--tape", tape({"when": {"user": "ping"}, "say": "pong"}))
    assert "miss" in served.ask("other")["error"]
    assert served.answer("ping") == "pong"
    assert served.stop() == 1
    assert [folder.name[-5:] for folder in home.glob(".agenarc/services/*")] == ["-tape"]


def test_2000_events_of_50_sessions_outlive_three_kills():
    # A kill needs no write to reach a disk, and each event would wait for four.
    with TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        seen = kill_on_the_way(Path(folder), events=2000, sessions=50, kills=3)
    assert (seen.accepted, seen.lost, seen.finished_yet_rerun) == (2000, [], [])
    assert (seen.disordered, seen.wrong_prompts) == ([], [])
    assert (seen.total, seen.exit_code) == (2000, 0)
    assert seen.repeats <= sum(kill.under_way for kill in seen.at_kills)
