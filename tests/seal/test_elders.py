"""Processes that are older than the tape, and C code that no guard stands around."""

import asyncio
import ctypes
import multiprocessing
import os
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import pytest

from agenarc import LedgerError, play, record
from agenarc.tape import LOOPBACK, Player, read_tape, serving
from tests.seal.agents import PATH, body, direct, post_in_c, swallowing

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's table of connections"),
]

_APP = f"""
import http.client, http.server, sys, urllib.request
provider, prompt = sys.argv[1], {body("hi").encode()!r}
kept = http.client.HTTPConnection(provider.removeprefix("http://"))

class App(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/ask":
            urllib.request.urlopen(provider + "{PATH}", prompt).read()
        elif self.path == "/ask-again":
            kept.request("POST", "{PATH}", prompt), kept.getresponse().read()
        elif self.path == "/pay":
            urllib.request.urlopen(provider + "/v1/charges", b"{{}}").read()
        self.send_response(200), self.end_headers()

server = http.server.HTTPServer(("127.0.0.1", 0), App)
print(server.server_port, flush=True)
server.serve_forever()
"""


@contextmanager
def older_app(provider):
    command, env = [sys.executable, "-S", "-c", _APP, provider], {"OPENAI_API_KEY": "made-up"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as app:
        port = int(app.stdout.readline())
        try:
            yield lambda path: urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").close()
        finally:
            app.kill()


@pytest.mark.parametrize("opened", [play, record])
def test_an_older_app_fails_only_the_runs_in_which_it_calls_a_model(opened, write_tape, upstream):
    with older_app(upstream.url) as get:
        get("/ask-again")  # its connection stays open
        for path in ("/ask", "/ask-again"):
            with pytest.raises(LedgerError, match="started before the tape"), opened(write_tape()):
                get(path)
            with play(write_tape()) as player:
                get("/health")
            assert player.remarks == []


def test_an_older_apps_call_is_named_as_the_cause_of_an_unused_turn(write_tape, upstream):
    line = f'allow_hosts: \\["127.0.0.1:{upstream.server_port}"\\]'
    tape = write_tape("say: taped")
    with older_app(upstream.url) as get, pytest.raises(LedgerError, match=line), play(tape):
        get("/ask")


def test_an_older_apps_other_or_permitted_requests_are_only_noted(write_tape, upstream):
    named = [*LOOPBACK, f"localhost:{upstream.server_port}"]
    with older_app(upstream.url) as get:
        for path, hosts in (("/pay", LOOPBACK), ("/ask", named)):
            with play(write_tape(), allow_hosts=hosts) as player:
                get(path)
            assert "is not on the tape" in player.ledger.report()


def test_an_older_app_may_call_a_served_tape(write_tape):
    served = Player(read_tape(path := write_tape("say: taped", name="served")), path)
    with serving(lambda _: served) as url, older_app(url) as get, play(write_tape()) as player:
        get("/ask")
    assert (len(served.calls), player.remarks) == (1, [])


def test_an_older_child_that_is_told_by_a_pipe_and_ends_is_found_too(write_tape, upstream):
    command = ["curl", "-s", "-o", os.devnull, "-d", "@-", upstream.url + PATH]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as older:
        with pytest.raises(LedgerError, match=r"curl \(process"), play(write_tape()):
            older.communicate(body("hi").encode())
        assert len(upstream.requests) == 1


def late(text):
    time.sleep(0.1)
    return swallowing(text)


def test_the_jobs_of_an_older_pool_are_on_each_tape_in_turn(tape_path, upstream, monkeypatch):
    monkeypatch.setenv("FIXED", upstream.url)
    context = multiprocessing.get_context("fork")
    with context.Pool(1) as pool, ProcessPoolExecutor(1, context) as executor:
        for opened in (record, play):
            with opened(tape_path):
                answers = [pool.apply(direct, ["a"]), *pool.map(direct, "b")]
                answers += [*pool.imap(direct, "c"), *executor.map(direct, "d")]
            assert answers == [f"Re: {text}" for text in "abcd"]
            assert len(upstream.requests) == 4
        for hand_over in (
            lambda: pool.apply_async(late, ["e"]),
            lambda: executor.submit(late, "e"),
        ):
            with pytest.raises(LedgerError, match=r"1 miss|1 drift"), play(tape_path):
                hand_over()
        assert len(upstream.requests) == 4
        assert executor.submit(direct, "no tape").result() == "Re: no tape"


def test_c_code_that_goes_round_a_block_fails_it_if_that_was_for_a_model(write_tape, upstream):
    with play(write_tape()):
        post_in_c(upstream.server_port, "/rows", seconds=0.15)
    with pytest.raises(LedgerError, match="C code, or a child of it"), play(write_tape()):
        post_in_c(upstream.server_port, PATH, seconds=0.15)


def test_so_does_a_child_of_c_code(write_tape, upstream):
    curl = f"curl -s --noproxy '*' -o /dev/null -d '{body('hi')}' {upstream.url}{PATH}".encode()
    with pytest.raises(LedgerError, match="C code, or a child of it"), play(write_tape()):
        ctypes.CDLL(None).system(curl)


def test_pythons_own_connections_are_not_laid_to_c_code(write_tape, upstream):
    url = upstream.url + PATH  # its memory names the server as a model's
    with play(write_tape()) as player, socket.create_connection(upstream.server_address) as own:
        own.sendall(f"GET /rows HTTP/1.1\r\nreferer: {url}\r\n\r\n".encode())
        own.recv(1)
    assert player.remarks == []


def test_nor_are_those_that_it_makes_through_uvloop(write_tape, upstream):
    async def get():
        reader, writer = await asyncio.open_connection(*upstream.server_address)
        writer.write(f"GET /rows HTTP/1.1\r\nreferer: {upstream.url}{PATH}\r\n\r\n".encode())
        await reader.read(1)
        await asyncio.sleep(0.15)
        writer.close()

    with play(write_tape()) as player:
        pytest.importorskip("uvloop").run(get())
    assert player.remarks == []
