"""Plugins in another process: stdio, HTTP and C++."""

import asyncio
import json
import socket
import subprocess
import sys
from functools import partial

import pytest

from agenarc.engine.events import Printed
from agenarc.plugins import CPP_FOLDER
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import script
from tests.plugins.services import is_gone, until
from tests.plugins.writing import external_plugin, use

SKIP = {"strategy": "skip"}
over_http = partial(pytest.param, "http", marks=pytest.mark.server)
both_kinds = pytest.mark.parametrize("kind", ["stdio", over_http()])

# The input `do` is Python to run before answering.
STDIO = """
    import json, os, subprocess, sys, time
    exec(os.environ.get("AT_START", ""))
    requests = []
    for line in sys.stdin:
        requests.append(request := json.loads(line))
        answer = {"result": {"operators": ["Op"], "pid": os.getpid(), "requests": requests}}
        exec(request["params"].get("inputs", {}).get("do", ""))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}))
"""
HTTP = """
    import json, os, subprocess, sys, time
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    exec(os.environ.get("AT_START", ""))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, '["Op"]')

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            result = {"pid": os.getpid(), "path": self.path, "request": request}
            names = globals() | {"status": 200, "body": None, "answer": {"result": result}}
            exec(request["inputs"].get("do", ""), names)
            self.reply(names["status"], names["body"] or json.dumps(result))

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def plugin(kind, **config):
    if kind == "stdio":
        return external_plugin(STDIO, **config)
    return external_plugin(HTTP, "{port}", protocol="http", url="http://127.0.0.1:{port}", **config)


def doing(node_id, code, **more):
    return use(node_id, defaults={"do": code}, **more)


def test_stdio_requests_are_as_published(bundle, run):
    nodes = [use("a", defaults={"text": "茶\n"}), use("b", colour="{{shade}}")]
    outputs = run(bundle(nodes, files=plugin("stdio")), {"shade": "red"}).outputs
    hello, first, second = outputs["b"]["requests"]
    assert hello == {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "initialize",
        "params": {"name": "kit", "version": "1.0.0", "capabilities": ["operators", "health"]},
    }
    assert (first["method"], first["id"]) == ("Op.execute", 2)
    assert first["params"] == {"inputs": {"text": "茶\n"}, "context": {}}
    assert second["params"]["context"]["_node_config"]["colour"] == "red"
    assert is_gone(outputs["a"]["pid"])


@pytest.mark.server
def test_http_requests_are_as_published(bundle, run):
    outputs = run(bundle([use("a", defaults={"n": 1})], files=plugin("http"))).outputs["a"]
    assert outputs["path"] == "/operators/Op/execute"
    assert outputs["request"] == {"inputs": {"n": 1}, "context": {}}
    assert is_gone(outputs["pid"])


@pytest.mark.parametrize(
    ("kind", "code", "cause", "restarts"),
    [
        ("stdio", "os._exit(3)", "exited with code 3", True),
        ("stdio", "subprocess.Popen(['sleep', '60']); os._exit(4)", "exited with code 4", True),
        ("stdio", "print('debugging')", "not JSON: 'debugging'", True),
        ("stdio", "print(7)", "answers no request", True),
        ("stdio", "request['id'] = 99", "answers no request", True),
        ("stdio", "while True: sys.stdout.write('x' * 2**20)", "over 32 MB", True),
        ("stdio", "answer = {'error': {'message': 'no such city'}}", "no such city", False),
        over_http("os._exit(3)", "exited with code 3", True),
        over_http("body = '<html>'", "not JSON: '<html>'", True),
        over_http("status, body = 500, 'no such city'", "HTTP 500: 'no such city'", False),
    ],
)
def test_a_misbehaving_child_costs_one_node(bundle, run, kind, code, cause, restarts):
    code = f"print('last words', file=sys.stderr)\n{code}"
    nodes = [use("before"), doing("bad", code, errorHandling=SKIP), use("after")]
    result = run(bundle(nodes, "before > bad, bad > after", files=plugin(kind)))
    assert (result.status, cause in result.error) == ("partial", True), result.error
    assert "last words" in result.error
    assert (result.outputs["before"]["pid"] != result.outputs["after"]["pid"]) == restarts


@both_kinds
@pytest.mark.parametrize("limit", ["request_timeout", "timeout"])
def test_a_child_that_hangs_is_replaced(bundle, run, kind, limit):
    code = "print('stuck', file=sys.stderr); time.sleep(600)"
    in_node, in_manifest = ({limit: 0.2}, {}) if limit == "timeout" else ({}, {limit: 2})
    nodes = [use("before"), doing("bad", code, errorHandling=SKIP, **in_node), use("after")]
    result = run(bundle(nodes, "before > bad, bad > after", files=plugin(kind, **in_manifest)))
    assert f"config.{limit}" in result.error
    assert limit == "timeout" or "stuck" in result.error
    assert result.outputs["before"]["pid"] != result.outputs["after"]["pid"]


@both_kinds
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            {"env": {"AT_START": "sys.exit('no licence')"}},
            "code 1. Its standard error:\nno licence",
        ),
        ({"env": {"AT_START": "time.sleep(600)"}, "startup_timeout": 0.2}, "startup_timeout"),
        ({"command": ["no-such-program"]}, "cannot run no-such-program"),
    ],
)
def test_a_child_that_does_not_start_says_why(bundle, run, kind, config, cause):
    assert cause in run(bundle([use("op")], files=plugin(kind, **config))).error


@both_kinds
def test_an_operator_that_the_child_lacks_is_named(bundle, run, kind):
    assert "mean 'Op'" in run(bundle([use("op", function="Opp")], files=plugin(kind))).error


def test_a_server_that_is_not_there_fails_at_its_deadline(bundle, run):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        files = external_plugin("", protocol="http", url=url, command=[], startup_timeout=0.2)
        assert f"no answer to GET {url}/health" in run(bundle([use("op")], files=files)).error


def test_another_server_on_a_fixed_port_is_not_taken_for_the_child(bundle, run, provider):
    class Stranger(provider.RequestHandlerClass):
        def do_GET(self):
            self._send(200, "application/json", "{}")

        do_POST = do_GET

    provider.RequestHandlerClass, port = Stranger, provider.server_port
    files = external_plugin(HTTP, str(port), protocol="http", url=f"http://127.0.0.1:{port}")
    assert "another server already answers" in run(bundle([use("op")], files=files)).error


def test_inputs_that_are_not_json_fail_and_notifications_pass(bundle, run):
    chatter = "print(); print(json.dumps({'method': 'log'})); print('hm', file=sys.stderr)"
    nodes = [doing("ok", chatter), use("more"), script("bytes", "b'x'"), use("bad")]
    result = run(bundle(nodes, "bytes.result > bad.data", files=plugin("stdio")))
    assert "must be JSON data" in result.error
    assert "pid" in result.outputs["ok"]
    assert [event.text for event in run.events if isinstance(event, Printed)] == ["hm\n"]


def test_a_childs_stderr_loses_its_secrets(bundle, run, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2-hunter2")
    code = "sys.exit((os.environ['SHOP_TOKEN'] + ' ') * 1000)"
    error = run(bundle([doing("op", code)], files=plugin("stdio"))).error
    assert "[REDACTED]" in error
    assert "ter2" not in error


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_secret_of_several_words_is_not_halved_where_output_is_cut(bundle, run, stream):
    phrase = "correct horse battery staple"
    code = f"print((os.environ['SHOP_PASSWORD'] + ' ') * 500, file=sys.{stream}); sys.exit()"
    files = plugin("stdio", env={"SHOP_PASSWORD": phrase})
    error = run(bundle([doing("op", code)], files=files)).error
    assert "[REDACTED]" in error
    assert [word for word in phrase.split() if word in error] == []


def test_a_secret_in_the_manifest_is_neither_shown_nor_stored(bundle, cli, home):
    files = plugin("stdio", env={"SHOP_API_KEY": "hunter2-hunter2-hunter2"})
    path = bundle([doing("op", "sys.exit('refused ' + os.environ['SHOP_API_KEY'])")], files=files)
    assert "refused [REDACTED]" in cli("run", path).err
    stored = b"".join(file.read_bytes() for file in home.glob(".agenarc/checkpoints/*.sqlite3*"))
    assert (b"refused" in stored, b"hunter2" in stored) == (True, False)


def test_different_children_overlap(bundle, run, tmp_path):
    def meeting(own, other):
        mine, theirs = (repr(str(tmp_path / name)) for name in (own, other))
        code = f"open({mine}, 'w')\nwhile not os.path.exists({theirs}): time.sleep(0.01)"
        return doing(own, code, plugin=own)

    files = external_plugin(STDIO, name="a") | external_plugin(STDIO, name="b")
    assert run(bundle([meeting("a", "b"), meeting("b", "a")], files=files)).status == "success"


def stuck_with_a_grandchild(bundle, kind, record, first="pass"):
    code = (
        f"{first}\n"
        "helper = subprocess.Popen(['sleep', '600'])\n"
        f"open({str(record)!r}, 'w').write(f'{{os.getpid()}} {{helper.pid}}')\ntime.sleep(600)"
    )
    record.touch()
    return bundle([doing("op", code)], files=plugin(kind))


@pytest.mark.parametrize(
    ("kind", "first"), [("stdio", "pass"), over_http("pass"), over_http("os.setsid()")]
)
def test_children_do_not_outlive_a_killed_engine(bundle, tmp_path, kind, first):
    path = stuck_with_a_grandchild(bundle, kind, record := tmp_path / "pids", first)
    with subprocess.Popen([sys.executable, "-m", "agenarc", "run", path]) as engine:
        try:
            pids = until(record.read_text).split()
        finally:
            engine.kill()
    assert len(pids) == 2
    until(lambda: all(is_gone(int(pid)) for pid in pids))


@both_kinds
def test_a_child_with_a_group_of_its_own_leaves_nothing_behind(bundle, run, kind):
    code = "os.setpgid(0, 0); answer['result']['helper'] = subprocess.Popen(['sleep', '90']).pid"
    helper = run(bundle([doing("op", code)], files=plugin(kind))).outputs["op"]["helper"]
    until(lambda: is_gone(helper))


def test_children_do_not_outlive_a_cancelled_run(bundle, tmp_path):
    path = stuck_with_a_grandchild(bundle, "stdio", record := tmp_path / "pids")

    async def cancel(plan):
        async with Runtime(in_memory=True) as runtime:
            running = asyncio.create_task(runtime.run(plan))
            pids = (await asyncio.to_thread(until, record.read_text)).split()
            running.cancel()
            await asyncio.wait([running], timeout=60)
            assert running.cancelled()
            until(lambda: all(is_gone(int(pid)) for pid in pids))

    with open_flow(path) as plan:
        asyncio.run(cancel(plan))


CPP = r"""
#include <agenarc_plugin.h>
#include <csignal>
#include <stdexcept>

struct Op {
  int calls = 0;
  ~Op() { if (auto* path = std::getenv("DESTROYED")) std::fclose(std::fopen(path, "w")); }
  std::string execute(const std::string& request) {
    std::puts("printed");
    if (request.find("crash") != std::string::npos) {
      std::fputs("about to fall\n", stderr);
      std::raise(SIGSEGV);
    }
    if (request.find("throw") != std::string::npos) throw std::runtime_error("no such city");
    if (request.find("garble") != std::string::npos) return "{";
    return "{\"calls\": " + std::to_string(++calls) + ", \"request\": " + request + "}";
  }
};
AGENARC_OPERATOR(Op)

extern "C" void* create_Old(void*) { return nullptr; }
extern "C" void destroy_Old(void*) {}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("cpp") / "libkit.so"
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{CPP_FOLDER}"]
    subprocess.run(["g++", *flags, "-xc++", "-", "-o", path], input=CPP.encode(), check=True)
    return path.read_bytes()


def cpp_plugin(library, symbol="Op"):
    manifest = json.dumps({"symbols": [symbol]})
    return {"plugins/kit/agenarc.json": manifest, "plugins/kit/libkit.so": library}


def test_f19_a_cpp_node_runs_and_is_destroyed(bundle, run, library, tmp_path, monkeypatch):
    monkeypatch.setenv("DESTROYED", str(tmp_path / "destroyed"))
    nodes = [use("a"), use("b", defaults={"text": "茶"})]
    outputs = run(bundle(nodes, files=cpp_plugin(library))).outputs
    assert outputs["b"] == {"calls": 2, "request": {"inputs": {"text": "茶"}, "context": {}}}
    assert (tmp_path / "destroyed").exists()


@pytest.mark.parametrize(
    ("order", "cause", "calls"),
    [
        ("crash", "killed by SIGSEGV. Its standard error:\nabout to fall", 1),
        ("throw", "no such city", 2),
        ("garble", "not JSON", 2),
    ],
)
def test_a_cpp_fault_costs_one_node(bundle, run, library, order, cause, calls):
    nodes = [use("before"), doing("bad", order, errorHandling=SKIP), use("after")]
    result = run(bundle(nodes, files=cpp_plugin(library)))
    assert cause in result.error
    assert result.outputs["after"]["calls"] == calls


def test_a_library_that_cannot_serve_says_why(bundle, run, library):
    old = bundle([use("op", function="Old")], files=cpp_plugin(library, "Old"))
    assert "does not export Old_execute" in run(old).error
    assert "cannot be loaded" in run(bundle([use("op")], files=cpp_plugin(b"text"))).error
