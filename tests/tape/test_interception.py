import asyncio
import os
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import httpx
import httpx2
import openai
import pytest

from agenarc import AgenArcError, LedgerError, play, record
from tests.support import ask, chat, client_for, user
from tests.upstream import Upstream

BODY = {"model": "m", "messages": [user("Hi")]}


def test_r5_each_library_is_replayed_or_refused_and_none_gets_out(upstream, write_tape):
    url = f"{upstream.url}/v1/chat/completions"

    async def post_async(library):
        async with library.AsyncClient() as client:
            return await client.post(url, json=BODY)

    tape = write_tape("{say: ok, times: 4}")
    with pytest.raises(LedgerError, match="5 calls, 1 refusal"), play(tape, allow_hosts=[]):
        answers = [library.post(url, json=BODY) for library in (httpx, httpx2)]
        answers += [asyncio.run(post_async(library)) for library in (httpx, httpx2)]
        with suppress(OSError):
            socket.create_connection(upstream.server_address)
    assert [a.json()["choices"][0]["message"]["content"] for a in answers] == ["ok"] * 4
    assert upstream.requests == []
    assert urllib.request.urlopen(upstream.url).status == 200


def test_the_guard_goes_by_the_allow_list(upstream, write_tape):
    async def connect(port):
        await asyncio.open_connection("127.0.0.1", port)

    allowed = [f"localhost:{upstream.server_port}"]
    with (
        Upstream() as other,
        pytest.raises(LedgerError, match="3 refusals"),
        play(write_tape(), allow_hosts=allowed),
    ):
        status = urllib.request.urlopen(f"http://{allowed[0]}/").status
        for attempt in (
            lambda: socket.create_connection(("localhost", other.server_port)),
            lambda: socket.create_connection(("127.0.0.1", other.server_port)),
            lambda: asyncio.run(connect(other.server_port)),
        ):
            with pytest.raises(ConnectionRefusedError, match="allow_hosts"):
                attempt()
    assert status == 200


def test_a_mistyped_allow_list_is_an_error(write_tape):
    with (
        pytest.raises(AgenArcError, match="is not a host"),
        play(write_tape(), allow_hosts=["http://a/"]),
    ):
        pass


def test_loopback_passes_through_except_for_models(upstream, tape_path):
    for mode in (record, play):
        with mode(tape_path) as player:
            assert (
                httpx.post(f"{upstream.url}/v1/messages", json={"to": "x"}).text
                == "got /v1/messages"
            )
            assert urllib.request.urlopen(f"{upstream.url}/b").read() == b"got /b"
            assert httpx.post(f"{upstream.url}/v1/embeddings", json={}).status_code == 200
        assert [call.request.path for call in player.calls] == ["/v1/embeddings"]
    assert len(upstream.requests) == 5


def test_trace_uploads_stay_out_of_tapes_and_ledgers(upstream, tape_path):
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]) as player:
            ask(client_for(upstream), "Hi")
            assert httpx.post(f"{upstream.url}/v1/traces/ingest", json=[mode.__name__]).is_success
        assert len(player.calls) == 1
    assert len(upstream.requests) == 2


def test_replay_supplies_placeholder_keys_and_takes_them_back(upstream, write_tape):
    before = dict(os.environ)
    with play(write_tape("{say: ok, times: 2}")):
        assert ask(openai.OpenAI(base_url=upstream.url), "Hi") == "ok"
        sdk = anthropic.Anthropic(base_url=upstream.url)
        assert sdk.messages.create(max_tokens=9, **BODY).content[0].text == "ok"
    assert dict(os.environ) == before


def test_tasks_with_tapes_of_their_own_do_not_mix(upstream, write_tape):
    async def talk(name, barrier):
        with play(write_tape(f"say: {name}", name=name)):
            await barrier.wait()
            async with openai.AsyncOpenAI(base_url=upstream.url) as client:
                reply = await chat(client, "Hi")
            await barrier.wait()
        return reply.choices[0].message.content

    async def both():
        barrier = asyncio.Barrier(2)
        return await asyncio.gather(talk("a", barrier), talk("b", barrier))

    assert asyncio.run(both()) == ["a", "b"]


def test_a_thread_gets_the_innermost_tape_and_is_refused_between_rivals(upstream, write_tape):
    client = client_for(upstream)
    with ThreadPoolExecutor(1) as pool:
        with play(write_tape(name="outer")), play(write_tape("say: inner")):
            assert pool.submit(ask, client, "Hi").result() == "inner"

        opened, finish = threading.Event(), threading.Event()

        def hold_a_tape():
            with suppress(LedgerError), play(write_tape(name="rival")):
                opened.set()
                finish.wait(60)

        rival = threading.Thread(target=hold_a_tape)
        rival.start()
        opened.wait(60)
        with pytest.raises(LedgerError, match="2 tapes are open"), play(write_tape(name="mine")):
            pool.submit(ask, client, "Hi").exception()
        finish.set()
        rival.join()
    assert upstream.requests == []


@pytest.mark.parametrize("base", ["", "/v1"])
def test_a_model_sdk_never_reaches_loopback_on_replay(upstream, write_tape, base):
    options = {"base_url": upstream.url + base, "api_key": "made-up", "max_retries": 0}
    with openai.OpenAI(**options) as client, anthropic.Anthropic(**options) as claude:
        for attempt in (
            lambda: client.responses.compact(model="m", input="Hi"),
            lambda: client.responses.create(input="Hi"),
            lambda: client.post("/threads/t/runs", body={}, cast_to=object),
            lambda: claude.post("/anything", body={}, cast_to=object),
        ):
            refused = suppress(openai.BadRequestError, anthropic.BadRequestError)
            with pytest.raises(LedgerError), play(write_tape()), refused:
                attempt()
    assert not upstream.requests


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/completion", {"prompt": "Hi", "n_predict": 5}),
        ("/v2/chat", BODY),
        ("/gateway/ask", BODY),
        ("/llm", {"messages": [user("Hi")], "temperature": 0}),
        ("/generate", {"inputs": "Hi"}),
        ("/v1/responses", {"input": "Hi"}),
        ("/v1/messages", {"messages": [user("Hi")], "max_tokens": 5}),
        ("/api/generate", {"model": "m", "prompt": "", "images": ["aGk="]}),
    ],
)
def test_a_model_call_without_a_dialect_stays_off_loopback(upstream, write_tape, path, body):
    with suppress(LedgerError), play(write_tape()):
        httpx.post(upstream.url + path, json=body)
    assert not upstream.requests


def test_an_apps_own_routes_on_loopback_stay_real(upstream, write_tape):
    routes = {
        "/chat": BODY,
        "/v1/chat": {"message": "Hi"},
        "/generate": {"prompt": "Hi", "inputs": "a"},
        "/messages": {"messages": [user("Hi")]},
        "/predict": {"model": "fraud", "inputs": [1]},
        "/tasks/1/completion": {"done": True},
    }
    headers = {"user-agent": "Lithic/Python 1.0", "x-stainless-lang": "python"}
    with play(write_tape()):
        for path, body in routes.items():
            assert httpx.post(upstream.url + path, json=body, headers=headers).text == f"got {path}"
