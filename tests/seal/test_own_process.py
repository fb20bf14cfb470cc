"""Calls that the run's own process makes below, or beside, the usual HTTP libraries."""

import asyncio
import ctypes.util
import os
import socket
import subprocess
import sys
from contextlib import suppress
from types import ModuleType

import httpcore
import httpcore2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc.tape.adapters.native import native_code_live
from tests.seal.agents import PATH, body, by_libcurl, said, to_a_route

needs_libcurl = pytest.mark.skipif(not ctypes.util.find_library("curl"), reason="needs libcurl")


@pytest.mark.parametrize("library", [httpcore, httpcore2])
def test_httpcore_is_recorded_and_played(library, tape_path, upstream):
    async def ask_async():
        async with library.AsyncConnectionPool() as pool:
            return await pool.request("POST", upstream.url + PATH, content=body("b").encode())

    for opened in (record, play):
        with opened(tape_path):
            answer = library.request("POST", upstream.url + PATH, content=body("a").encode())
            assert [said(answer.content), said(asyncio.run(ask_async()).content)] == [
                "Re: a",
                "Re: b",
            ]
        assert len(upstream.requests) == 2


def pieces_of(path, content, is_chunked=False):
    framing = "transfer-encoding: chunked" if is_chunked else f"content-length: {len(content)}"
    rest = [f"{len(content):x}\r\n{content}\r\n", "0\r\n\r\n"] if is_chunked else [content]
    head = [f"POST {path} HTTP/1.1\r\n", f"host: localhost\r\n{framing}\r\n\r\n"]
    return [piece.encode() for piece in head + rest]


def by_sendall(port, pieces):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for piece in pieces:
            connection.sendall(piece)
        return connection.recv(12)


def by_sendmsg(port, pieces):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendmsg(pieces)
        return connection.recv(12)


def by_stream(port, pieces):
    async def ask():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            writer.writelines(pieces)
            return await reader.read(12)
        finally:
            writer.close()

    return asyncio.run(ask())


@pytest.mark.parametrize("opened", [play, record])
@pytest.mark.parametrize("send", [by_sendall, by_sendmsg, by_stream])
def test_a_model_call_that_is_written_to_a_socket_is_refused(send, opened, write_tape, upstream):
    with pytest.raises(LedgerError, match="straight to a socket"), opened(write_tape()):
        assert send(upstream.server_port, pieces_of("/rows", "{}")).endswith(b"200")
        with suppress(OSError):
            send(upstream.server_port, pieces_of("/v1/models/m:generateContent", "{}"))
    assert [request.path for request in upstream.requests] == ["/rows"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_written_call_that_only_its_body_shows_is_never_finished(is_chunked, write_tape):
    *start, last = pieces_of(PATH, body("hi"), is_chunked)
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(LedgerError, match="straight to"), play(write_tape()):
        for piece in start:
            ours.sendall(piece)
        with pytest.raises(ConnectionRefusedError):
            ours.sendall(last)


def test_a_prompt_to_a_route_of_the_runs_own_server_stays_real(write_tape, upstream, monkeypatch):
    monkeypatch.setenv("FIXED", upstream.url)
    with play(write_tape()):
        to_a_route("hi")
    assert [request.path for request in upstream.requests] == ["/chat"]


def test_a_child_of_c_code_is_noted(write_tape):
    with play(write_tape()) as player:
        ctypes.CDLL(None).system(b"true")
    assert "C code started a process" in player.ledger.report()
    with play(write_tape()) as player:
        os.system("true")
    assert "C code" not in player.ledger.report()


def test_the_end_of_an_older_child_is_not_laid_to_c_code(write_tape):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as older, play(write_tape()) as player:
        older.communicate()
    assert "C code" not in player.ledger.report()


def test_pycurl_is_played_behind_a_plugins_stand_in(write_tape, upstream, monkeypatch):
    real, stand_in = pytest.importorskip("pycurl").Curl, ModuleType("pycurl")
    stand_in.Curl = lambda: real()
    monkeypatch.setitem(sys.modules, "pycurl", stand_in)
    with play(write_tape("say: taped")):
        assert said(by_pycurl(upstream.url + PATH)) == "taped"
    assert said(by_pycurl(upstream.url + PATH)) == "Re: hi"


def by_pycurl(url):
    handle = pytest.importorskip("pycurl").Curl()
    for option, value in {handle.URL: url, handle.POSTFIELDS: body("hi"), handle.PROXY: ""}.items():
        handle.setopt(option, value)
    return handle.perform_rb()


def by_curl_cffi(url):
    with pytest.importorskip("curl_cffi").Session(trust_env=False) as session:
        return session.post(url, data=body("hi").encode()).content


def by_primp(url):
    with native_code_live():
        older = pytest.importorskip("primp").Client()
    return older.post(url, content=body("hi").encode()).content


def by_child_of_uvloop(url):
    async def ask():
        command = ["curl", "-s", "--noproxy", "*", "-d", body("hi"), url]
        child = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        return (await child.communicate())[0]

    return pytest.importorskip("uvloop").run(ask())


@pytest.mark.server
@pytest.mark.parametrize("post", [by_pycurl, by_curl_cffi, by_primp, by_child_of_uvloop])
def test_native_code_that_would_pass_over_the_proxy_is_played(post, write_tape, upstream, kernel):
    with play(write_tape("say: taped")):
        assert said(post(upstream.url + PATH)) == "taped"


def test_a_model_call_of_awscrt_is_refused(write_tape, upstream):
    http = pytest.importorskip("awscrt.http")
    with pytest.raises(LedgerError, match="a request of awscrt"), play(write_tape()):
        connection = http.HttpClientConnection.new("127.0.0.1", upstream.server_port).result()
        with suppress(OSError):
            connection.request(http.HttpRequest("POST", "/model/m/converse"))
        connection.close().result()


@needs_libcurl
def test_a_c_library_is_recorded_and_played_whatever_the_variables_say(
    tape_path, upstream, monkeypatch
):
    for opened in (record, play):
        with opened(tape_path) as player:
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            assert by_libcurl(upstream.url + PATH, "hi") == by_libcurl(f"{upstream.url}/rows") == 0
            assert "http_proxy" not in os.environ
            monkeypatch.undo()
        assert [call.reply.text for call in player.calls] == ["Re: hi"]
    assert by_libcurl(upstream.url + PATH, "no tape") == 0
    assert [request.path for request in upstream.requests] == [PATH, "/rows", "/rows", PATH]


@needs_libcurl
def test_a_c_librarys_https_is_refused_and_a_taped_functions_calls_are_live(write_tape, upstream):
    with pytest.raises(LedgerError, match="C or Rust library"), play(write_tape()):
        assert by_libcurl(f"https://models.invalid{PATH}", "hi") != 0
    with record(write_tape()) as recorder:
        assert taped(by_libcurl)(upstream.url + PATH, "hi") == 0
    assert [call.request.method for call in recorder.calls] == ["TOOL"]
    assert len(upstream.requests) == 1
