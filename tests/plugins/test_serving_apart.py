"""What sessions share, such as a plugin's process or a state folder, must not join them."""

import shutil
from pathlib import Path

import pytest

from agenarc._base.http import free_port
from agenarc.config import get_config
from agenarc.errors import AgenArcError
from agenarc.runtime import open_tape
from tests.engine.drawing import START, count, log, node, script, write_bundle
from tests.plugins.in_loop import served, soon
from tests.plugins.test_serving_sessions import on_a_loop
from tests.plugins.writing import external_plugin, use

SERVER = """
    import json, os, sys, time
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, status=200, result={}):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(result).encode())

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            text = json.loads(body)["inputs"]["text"]
            print("working on", text, file=sys.stderr)
            folder = os.environ["AGENARC_PLUGIN_DIR"]
            open(f"{folder}/{text}", "w").close()
            while text in ("hang", "private") and not os.path.exists(f"{folder}/open"):
                time.sleep(0.01)
            self.do_GET(500 if text == "break" else 200, {"value": text})

    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


async def exists(path):
    return path.exists()


def with_a_server(bundle, port="{port}"):
    files = external_plugin(SERVER, port, protocol="http", url=f"http://127.0.0.1:{port}")
    nodes = [START, use("op", timeout="{{payload.seconds}}"), log("out")]
    path = bundle(nodes, "start.message > op.text, op.value > out.message", files=files)
    return path, path / "plugins/kit"


async def post(client, user, message, seconds=60, wait=60):
    body = {"user_id": user, "message": message, "seconds": seconds}
    return (await client.http.post("/webhook", json=body, params={"wait": wait})).json()


@on_a_loop
async def test_an_error_does_not_quote_what_a_plugin_logged_for_others(bundle, tmp_path):
    path, folder = with_a_server(bundle)
    async with served(path, tmp_path / "state") as client:
        await post(client, "ann", "private", wait=0)
        await soon(lambda: exists(folder / "private"))
        error = (await post(client, "bob", "break"))["error"]
        assert "HTTP 500" in error
        assert "private" not in error


@pytest.mark.parametrize("is_fixed", [False, True])
@on_a_loop
async def test_a_call_that_times_out_takes_no_other_with_it(bundle, tmp_path, is_fixed):
    path, folder = with_a_server(bundle, str(free_port()) if is_fixed else "{port}")
    async with served(path, tmp_path / "state") as client:
        ann = await post(client, "ann", "private", wait=0)
        await soon(lambda: exists(folder / "private"))
        assert "timed out" in (await post(client, "bob", "hang", seconds=0.05))["error"]
        cy = await post(client, "cy", "hi", wait=0.05)
        (folder / "open").touch()
        answers = [(await client.outcome(each["id"]))["answer"] for each in (ann, cy)]
        assert answers == ["private", "hi"]


@on_a_loop
async def test_the_made_approvers_token_cannot_be_the_senders(bundle, tmp_path):
    path, state = bundle([START, node("ok", "Approval")], "start > ok"), tmp_path / "state"
    async with served(path, state):
        token = (state / "approver.token").read_text().strip()
    with pytest.raises(AgenArcError, match="could approve their own"):
        async with served(path, state, token=token):
            pass


@on_a_loop
async def test_a_replay_keeps_out_of_a_live_state_folder(bundle, tape, tmp_path):
    path = bundle([START, count("n"), log("out")], "start > n, n.result > out.message")
    answers = []
    for played in (None, None, tape(), None):
        with open_tape(played) as link:
            async with served(path, tmp_path / "state", link, reset=bool(played)) as client:
                answers.append((await client.say("ann", "hi"))["answer"])
    assert answers == [1, 2, 1, 3]


@pytest.mark.parametrize("kind", ["zip", "secret"])
@on_a_loop
async def test_any_waiting_run_outlives_a_new_version(tmp_path, kind):
    def deploy(version):
        key = "sk-FAKEfakeFAKEfake0123456789abcdef" * (kind == "secret")
        end = script("end", f"key = '{key}'\nresult = '{version}'")
        child = [START, node("ok", "Approval"), end]
        write_bundle(tmp_path / "a/sub/c.agrc", child, "start > ok, ok.allowed > end.input")
        nodes = [START, node("c", "SubGraph", bundle="c.agrc"), log("out", version=version)]
        path = write_bundle(tmp_path / "a", nodes, "start > c, c.result > out.message")
        return Path(shutil.make_archive(path, "zip", path)) if kind == "zip" else path

    async with served(deploy("old"), state := tmp_path / "state") as client:
        await client.say("ann", "hi")
    assert not any(b"sk-FAKE" in file.read_bytes() for file in state.glob("*.sqlite3*"))
    async with served(deploy("new"), state) as client:
        (asked,) = await client.approvals()
        assert (await client.decide(asked, allow=True)).json()["answer"] == "old"


@on_a_loop
async def test_a_map_that_timed_out_withdraws_its_requests(bundle, tmp_path):
    branch = node("r", "Router", conditions=[{"value": "ask", "output": "ask"}], default="work")
    work = script("work", "import time; time.sleep(60)", script_trust_level="developer")
    edges = "start.payload > r.input, r.ask > ok.request, r.work > work.input"
    child = bundle([START, branch, node("ok", "Approval"), work], edges)
    each = node("each", "Map", bundle=str(child), timeout=0.2, errorHandling={"strategy": "skip"})
    edges = "start.message > each.items, each > last"
    async with served(bundle([START, each, node("last", "Approval")], edges), tmp_path) as client:
        await client.say("ann", ["ask", "work"])
        assert [asked["node"] for asked in await client.approvals()] == ["last"]


@on_a_loop
async def test_memory_keeps_a_secret_encrypted(bundle, tmp_path):
    key, secret = {"key": "k"}, "sk-FAKEfakeFAKEfake0123456789abcdef"
    nodes = [START, node("old", "Memory_I/O", key, mode="read"), log("out")]
    nodes += [node("new", "Memory_I/O", key | {"value": "{{message}}"}, mode="write")]
    path = bundle(nodes, "start > old, old > new, old.value > out.message")
    async with served(path, tmp_path / "state") as client:
        await client.say("ann", f"My key is {secret}")
        stores = list(get_config().storage_dir.glob("memory.sqlite3*"))
        assert stores
        assert not any(secret.encode() in file.read_bytes() for file in stores)
        assert (await client.say("ann", "And?"))["answer"] == f"My key is {secret}"
