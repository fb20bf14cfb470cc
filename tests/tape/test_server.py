import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import httpx2
import openai
import pytest

from agenarc import play, record
from agenarc.tape.wire import Response
from tests.support import agenarc, agenarc_in_process, ask, chat, client_for
from tests.tape.sdks import converse, sdk_for
from tests.upstream import SSE, chat_event

NODE_AGENT = Path(__file__).parent / "node/agent.mjs"
HAS_NODE = shutil.which("node") and (NODE_AGENT.parent / "node_modules").exists()
needs_node = pytest.mark.skipif(
    not HAS_NODE and not os.getenv("CI"),
    reason="needs Node and: npm install --no-package-lock --prefix tests/tape/node",
)


@contextmanager
def served(*args, stop=signal.SIGTERM):
    command = [sys.executable, "-m", "agenarc", "tape", "serve", *map(str, args)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            server.url = server.stdout.readline().strip()
            yield server
        finally:
            server.send_signal(stop)
            server.ledger, server.log = server.communicate(timeout=60)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.server
def test_serve_exits_by_its_ledger(write_tape, stop):
    tape = write_tape("say: ok")
    with served(tape, stop=stop) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert ask(client_for(server), "Hi") == "ok"
    assert (server.returncode, server.ledger) == (0, f"{tape}: 1 call, ledger clean\n")
    with served(tape, stop=stop) as server:
        pass
    assert server.returncode == 1
    assert "turn 1 was not used" in server.ledger


@pytest.mark.server
def test_faults_break_the_real_connection(write_tape):
    tape = write_tape("error: disconnect", "error: timeout", "{say: It, cut: true}", "say: ok")
    seen = []
    with served(tape) as server:
        client = client_for(server)
        for _ in range(2):
            with pytest.raises(openai.APIConnectionError):
                ask(client, "Hi")
        cut = httpx2.RemoteProtocolError, httpx.RemoteProtocolError  # openai 2 is on httpx
        with pytest.raises((*cut, openai.APIConnectionError)):
            seen.extend(c.choices[0].delta.content for c in chat(client, "Hi", stream=True))
        assert ask(client, "Hi") == "ok"
    assert (seen, server.returncode) == (["", "It"], 0)
    assert len(server.log.splitlines()) == 1


@pytest.mark.server
def test_r10_each_prefix_has_a_playing_of_its_own(write_tape):
    def talk(number):
        client = openai.OpenAI(base_url=f"{server.url}/playing/c{number}/v1", api_key="unused")
        return [ask(client, "Hi") for _ in range(2)]

    with served(write_tape("say: one", "say: two")) as server, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(talk, range(8))) == [["one", "two"]] * 8
    assert (server.returncode, server.ledger.count("ledger clean")) == (0, 8)


@pytest.mark.server
def test_a_served_recording_is_live_and_replays_by_interception(upstream, tape_path):
    got_first = threading.Event()

    def slowly():
        yield chat_event("first")
        assert got_first.wait(60)
        yield chat_event("second", "stop")

    def talk(url):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="a-key-for-the-provider", timeout=20)
        for chunk in chat(client, "Hi", stream=True):
            got_first.set()
            yield chunk.choices[0].delta.content
        upstream.answer = original
        yield converse("anthropic", sdk_for("anthropic", url=url), True)[0]
        yield httpx2.post(f"{url}/v1/embeddings", json={"input": "a"}).text

    original = upstream.answer
    upstream.answers(Response(200, SSE, slowly()))
    expected = ["first", "second", "Re: Hi", "got /api/v1/embeddings"]
    with served(tape_path, "--record", "--upstream", f"{upstream.url}/api/v1") as server:
        assert list(talk(server.url)) == expected
    assert server.returncode == 0
    assert [r.path for r in upstream.requests[:2]] == [
        "/api/v1/chat/completions",
        "/api/v1/messages",
    ]
    assert upstream.requests[0].headers["authorization"] == "Bearer a-key-for-the-provider"
    with play(tape_path):
        assert list(talk(upstream.url)) == expected
    assert len(upstream.requests) == 3


@pytest.mark.server
def test_plain_http_recorded_by_interception_replays_from_the_server(upstream, tape_path):
    with record(tape_path, allow_hosts=[]):
        httpx2.get(f"{upstream.url}/weather/a%20b?city=Paris")
    with served(tape_path) as server:
        assert httpx2.get(f"{server.url}/weather/a%20b?city=Paris").text == "got /weather/a%20b"
    assert server.returncode == 0


@needs_node
@pytest.mark.server
def test_the_node_client_and_python_share_their_tapes(upstream, tape_path):
    def node(question, *options, **variables):
        return agenarc(
            "tape", "run", tape_path, *options, "--", "node", NODE_AGENT, question, env=variables
        )

    def python():
        ways = ("openai-chat", True), ("openai-responses", False)
        return [converse(d, sdk_for(d, url=upstream.url), stream, "é")[0] for d, stream in ways]

    recorded = node("é", "--record", OPENAI_API_KEY="unused", OPENAI_BASE_URL=f"{upstream.url}/v1")
    assert (recorded.returncode, recorded.stdout) == (0, "Re: é|Re: é\n")
    with play(tape_path):
        assert python() == ["Re: é"] * 2
    tape_path.unlink()
    with record(tape_path):
        python()
    replayed, missed = node("é"), node("Other")
    assert (replayed.returncode, replayed.stdout) == (0, "Re: é|Re: é\n")
    assert missed.returncode == 1
    assert "[-é-]{+Other+}" in missed.stderr
    assert len(upstream.requests) == 4


@pytest.mark.parametrize(
    ("turns", "script", "status"),
    [
        ([], "import os; assert 'placeholder' in os.environ['OPENAI_API_KEY']", 0),
        ([], "raise SystemExit(7)", 1),
        (["say: unused"], "pass", 1),
    ],
)
@pytest.mark.server
def test_run_passes_only_if_the_command_and_the_ledger_do(write_tape, turns, script, status):
    command = sys.executable, "-c", script
    done = agenarc(
        "tape", "run", write_tape(*turns), "--", *command, env={"OPENAI_API_KEY": "real"}
    )
    assert done.returncode == status


def test_misuse_exits_2(upstream, write_tape):
    tape = write_tape()
    for args, cause in [
        (["run", tape, "--", "no-such-program"], "no such program"),
        (["serve", tape, "--upstream", upstream.url], "Add --record"),
        (["serve", tape, "--record", "--upstream", "http://[a"], "must be a URL"),
        (["serve", tape, "--port", upstream.server_port], "Try another --port"),
    ]:
        done = agenarc_in_process("tape", *args)
        assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.server
def test_a_clean_playing_does_not_wipe_out_anothers_drift(upstream, tape_path):
    with record(tape_path):
        ask(client_for(upstream), "Hi", temperature=0)
    with served(tape_path) as server:
        for name, temperature in (("a", 1), ("b", 0)):
            client = openai.OpenAI(base_url=f"{server.url}/playing/{name}/v1", api_key="unused")
            ask(client, "Hi", temperature=temperature)
    assert "Accepted 1 turn" in agenarc_in_process("tape", "accept", tape_path).stdout
