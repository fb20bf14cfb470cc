"""What a `play` block, and so a test with the marker, starts."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc.tape import PLACEHOLDER_KEY, late_calls
from agenarc.tape.seal import run
from tests.seal import agents
from tests.support import run_python

FOREIGN = "https://models.invalid"


@pytest.fixture(autouse=True)
def fixed_address(upstream, monkeypatch):
    monkeypatch.setenv("FIXED", upstream.url)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_a_child_reaches_the_tape_over_tls_at_any_address(write_tape, monkeypatch):
    monkeypatch.setenv("FIXED", FOREIGN)
    script = "import urllib.request as r; print(r.urlopen(input(), input().encode()).readline())"
    with play(write_tape("say: one", "say: two")) as player:
        assert agents.by_curl("hi") == "one"
        done = run_python("-c", script, input=f"{FOREIGN}{agents.PATH}\n{agents.body('hi')}")
        assert '"two"' in done.stdout
    assert {call.request.url for call in player.calls} == {FOREIGN + agents.PATH}


def test_a_child_that_trusts_only_its_own_certificates_is_refused(write_tape):
    import certifi

    with pytest.raises(LedgerError, match=f"broke off TLS with {FOREIGN}"), play(write_tape()):
        output_of("curl", "--cacert", certifi.where(), FOREIGN)


def test_a_child_gets_no_real_key_and_this_process_keeps_its_variables(write_tape, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-made-up-key-0001")
    with play(write_tape()):
        assert output_of("sh", "-c", "printf $OPENAI_API_KEY") == PLACEHOLDER_KEY
        assert "OPENAI_BASE_URL" not in os.environ
    assert output_of("sh", "-c", "printf $OPENAI_API_KEY") == "a-made-up-key-0001"


def test_a_childs_other_loopback_traffic_stays_real(write_tape, upstream):
    with play(write_tape()):
        for tunnel in ([], ["--proxytunnel"]):
            assert output_of("curl", *tunnel, f"{upstream.url}/rows?a=1") == "got /rows"
    assert upstream.requests[0].url.endswith("?a=1")


def test_a_taped_tools_child_is_off_the_tape(tape_path, upstream):
    with record(tape_path) as recorder:
        assert taped(agents.by_curl)("hi") == "Re: hi"
    assert [call.request.method for call in recorder.calls] == ["TOOL"]


def test_a_block_waits_for_its_threads_and_for_its_jobs_in_an_older_pool(write_tape, upstream):
    with ThreadPoolExecutor(1) as pool, play(write_tape("{say: late, times: 2}")) as player:
        agents.by_late_thread("hi")
        pool.submit(time.sleep, 0.1)
        pool.submit(agents.direct, "hi")
    assert (len(player.calls), upstream.requests) == (2, [])


@pytest.mark.server
def test_a_tests_fork_and_late_thread_count_in_its_ledger(tmp_path, write_tape, upstream):
    (tmp_path / "test_it.py").write_text(
        "import pytest, agents\n"
        f"pytestmark = pytest.mark.tape('{write_tape('{when: {user: hi}, say: ok}').name}')\n"
        "def test_fork(): assert agents.by_fork('hi') == 'ok'; agents.by_fork('other')\n"
        "def test_thread(): agents.by_late_thread('hi')"
    )
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTHONPATH": Path(__file__).parent}
    done = run_python("-m", "pytest", "-pagenarc.pytest_plugin", cwd=tmp_path, env=alone)
    assert "2 calls, 1 miss" in done.stdout
    assert "1 failed, 1 passed" in done.stdout
    assert upstream.requests == []


def post_late(url):
    return httpx2.post(url + agents.PATH, content=agents.body("hi")).json()


@pytest.mark.server
def test_a_daemon_thread_that_outlives_the_block_is_refused(write_tape, upstream, monkeypatch):
    monkeypatch.setattr(run, "_SECONDS_TO_WAIT", 3600)  # so a block that waited would hang
    start, go, answers = threading.Thread.start, threading.Event(), []
    late = threading.Thread(target=lambda: go.wait() and answers.append(post_late(upstream.url)))
    late.daemon = True
    with play(write_tape()):
        late.start()
    assert agents.direct("others") == "Re: others"
    go.set()
    late.join()
    assert "has ended" in json.dumps(answers)
    assert len(upstream.requests) == 1
    assert "came after the end" in late_calls.pop()
    while threading.Thread.start is not start:  # the guard goes with the thread
        time.sleep(0.01)


def test_a_task_that_outlives_the_block_is_refused(write_tape, upstream):
    async def main():
        with play(write_tape()):
            late = asyncio.create_task(asyncio.to_thread(post_late, upstream.url))
        return await late

    start = threading.Thread.start
    assert "has ended" in json.dumps(asyncio.run(main()))
    assert "came after the end" in late_calls.pop()
    assert upstream.requests == []
    while threading.Thread.start is not start:
        time.sleep(0.01)


def test_a_late_call_to_a_gateway_is_reported_too(write_tape):
    async def main():
        with play(write_tape()):
            post = partial(httpx2.post, "http://gateway.invalid/chat", content=agents.body("hi"))
            late = asyncio.create_task(asyncio.to_thread(post))
        return await late

    start = threading.Thread.start
    assert "has ended" in asyncio.run(main()).text
    assert "came after the end" in late_calls.pop()
    while threading.Thread.start is not start:
        time.sleep(0.01)


def test_a_block_that_starts_no_process_loads_no_server(write_tape):
    script = "import sys, agenarc\nwith agenarc.play(sys.argv[1]): print(*sys.modules)"
    loaded = output_of(sys.executable, "-c", script, write_tape()).split()
    assert "agenarc.tape.player" in loaded
    assert not {"trustme", "uvicorn", "psutil", "agenarc.tape.seal.enclosure"} & set(loaded)


def test_each_client_takes_a_server_that_is_not_up_for_one_to_try_again(write_tape):
    with socket.socket() as reserved, play(write_tape()):
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert subprocess.call(["curl", "-s", url]) != 0
        heads = output_of("curl", "-s", "-D-", "-o", os.devnull, "--retry", "1", url)
        assert heads.count("is not up yet") == 2
        done = run_python("-c", f"import urllib.request as r; r.urlopen('{url}')")
        assert "urllib.error.HTTPError" in done.stderr
