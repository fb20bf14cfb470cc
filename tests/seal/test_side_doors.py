"""Ways to a model on this machine that pass neither an interceptor nor the proxy."""

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agenarc import play
from tests.cases.conftest import chat, say
from tests.engine.drawing import START, node, write_bundle
from tests.seal import agents
from tests.seal.agents import PATH
from tests.support import agenarc_in_fork

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("kernel")]


@pytest.fixture
def unix_socket(upstream, tmp_path_factory):
    """A Unix socket that leads to the provider."""

    def serve():
        while client := listener.accept()[0]:
            with client:
                if not client.recv(1, socket.MSG_PEEK) and has_ended.is_set():
                    return
                upstream.finish_request(client, ("local", 0))

    path, has_ended = str(tmp_path_factory.mktemp("u") / "s"), threading.Event()
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        upstream.RequestHandlerClass = type(
            "OverUnix", (upstream.RequestHandlerClass,), {"disable_nagle_algorithm": False}
        )
        (server := threading.Thread(target=serve)).start()
        yield path
        has_ended.set()
        with socket.socket(socket.AF_UNIX) as last:
            last.connect(path)
        server.join()


def test_a_case_stops_the_model_calls_and_lets_the_rest_through(suite, upstream, unix_socket):
    place = f"127.0.0.1:{upstream.server_port}"
    for way in ("by_deaf_c", "by_deaf_c_under_the_lock"):
        suite.add(way, way, chat(PATH, reply="fallback"))
    failing = dict.fromkeys(["by_deaf_c", "by_deaf_c_under_the_lock"], f"from C code to {place}")
    suite.add("foreign_chat", "by_deaf_c", chat("/chat", reply="fallback"))
    failing["foreign_chat"] = f'allow_hosts: ["{place}"]'
    suite.add("unix", "by_child_over_a_unix_socket", chat(PATH, reply="000"))
    failing["unix"] = f"from curl to the Unix socket {unix_socket}"
    suite.add("unix_rows", "by_child_over_a_unix_socket", chat("/rows", reply="200"))
    suite.add("uds", "by_httpx_over_a_unix_socket", chat(reply="taped"), turns=[say("taped")])
    suite.add("rows", "with_driver_under_the_lock", chat(reply="HTTP/1.1 200"))
    for way in ("connected", "unconnected"):
        suite.add(way, "by_quic", chat(way, reply="fallback"))
        failing[way] = "QUIC from"
    host = f"127.44.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    with socket.socket(type=socket.SOCK_DGRAM) as quic:
        quic.bind((host, 4433))
        suite.assert_verdicts(failing, FIXED=upstream.url, SOCKET=unix_socket, UDP_HOST=host)
        quic.sendto(b"end", (host, 4433))
        assert [quic.recv(6) for _ in range(3)] == [b"metric", b"metric", b"end"]
    assert [request.path for request in upstream.requests] == ["/rows", "/rows"]


def test_a_child_can_still_hand_a_file_over_a_unix_socket(write_tape, tmp_path):
    code = "import socket; own = socket.socket(socket.AF_UNIX); own.connect('s'); "
    code += "socket.send_fds(own, [b'!'], [1]); own.recv(1)"
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-S", "-c", code]
        with play(write_tape()), subprocess.Popen(command, cwd=tmp_path, stdout=-1) as child:
            with (
                listener.accept()[0] as line,
                os.fdopen(socket.recv_fds(line, 1, 1)[1][0], "w") as f,
            ):
                f.write("handed")
            assert child.stdout.read() == b"handed"


@pytest.mark.parametrize(
    ("way", "said"),
    [("by_deaf_c", "a model call from C code"), ("by_late_deaf_c_child", "from curl")],
)
def test_a_flow_under_a_tape_is_guarded_as_a_case_is(way, said, tmp_path, write_tape, upstream):
    plugin = Path(agents.__file__).read_text() + "class Ask:\n"
    plugin += f"    async def execute(self, inputs, context): return {{'out': {way}(PATH)}}\n"
    files = {"plugins/p/agenarc.json": '{"operators": ["Ask"]}', "plugins/p/plugin.py": plugin}
    nodes = [START, node("p", "Plugin", plugin="p", function="Ask")]
    write_bundle(tmp_path / "asks.agrc", nodes, "start.payload > p.what", {"name": "asks"}, files)
    env = {"FIXED": upstream.url}
    done = agenarc_in_fork("run", "asks.agrc", "--tape", write_tape(), cwd=tmp_path, env=env)
    assert (done.returncode, upstream.requests) == (1, []), done.stderr
    assert said in done.stderr
    assert f"--allow-host 127.0.0.1:{upstream.server_port}" in done.stderr
