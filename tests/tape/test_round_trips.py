"""Traffic that is easy to store in a form which replays wrongly."""

import asyncio
import threading
from contextlib import suppress

import httpcore2
import httpx2
import openai
import pytest

from agenarc import AgenArcError, LedgerError, play, record
from agenarc.tape.wire import Response
from tests.support import (
    ask,
    chat,
    client_for,
    user,
)
from tests.upstream import SSE, chat_event, echo


def async_client_for(upstream):
    return openai.AsyncOpenAI(base_url=f"{upstream.url}/v1", api_key="unused")


def test_an_async_stream_is_recorded_as_whole(upstream, tape_path):
    async def talk():
        async with async_client_for(upstream) as client:
            return [chunk async for chunk in await chat(client, "Hi", stream=True)]

    with record(tape_path) as recorder:
        asyncio.run(talk())
    assert recorder.calls[0].response.is_success
    assert "ends:" not in tape_path.read_text()


def test_a_cancelled_call_is_not_retried_on_replay(upstream, tape_path):
    released = threading.Event()
    upstream.answer = lambda request: released.wait(30) and echo(request)

    async def give_up(tape):
        async with async_client_for(upstream) as client:
            call = asyncio.ensure_future(chat(client, "Hi"))
            while not tape.calls:
                await asyncio.sleep(0.01)
            await asyncio.wait_for(call, 0.1)

    for mode in (record, play):
        with mode(tape_path) as tape, pytest.raises(TimeoutError):
            asyncio.run(give_up(tape))
    released.set()


def test_a_cancelled_call_through_httpcore_waits_to_be_cancelled_again(upstream, tape_path):
    released = threading.Event()
    upstream.answer = lambda request: released.wait(30) and echo(request)
    url, body = f"{upstream.url}/v1/chat/completions", b'{"model": "m", "messages": []}'

    async def give_up(tape):
        async with httpcore2.AsyncConnectionPool() as pool:
            call = asyncio.ensure_future(pool.request("POST", url, content=body))
            while not (tape.calls or call.done()):
                await asyncio.sleep(0.01)
            await asyncio.wait_for(call, 0.1)

    for mode in (record, play):
        with mode(tape_path) as tape, pytest.raises(TimeoutError):
            asyncio.run(give_up(tape))
    released.set()


def test_an_error_inside_a_stream_does_not_replace_a_good_tape(upstream, tape_path):
    with record(tape_path):
        list(chat(client_for(upstream), "Hi", stream=True))
    before = tape_path.read_text()
    upstream.answers(Response(200, SSE, [chat_event("a"), b'data: {"error": {"code": 529}}\n\n']))
    with (
        pytest.raises(AgenArcError, match="Every call failed"),
        record(tape_path),
        suppress(openai.APIError),
    ):
        list(chat(client_for(upstream), "Hi", stream=True))
    assert tape_path.read_text() == before


def test_headers_need_not_be_ascii(upstream, tape_path):
    name = "attachment; filename=é.txt"
    upstream.answers(
        Response(200, {"content-disposition": name.encode().decode("latin-1")}, [b"a"])
    )
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            response = httpx2.get(upstream.url, headers={"x-title": "é".encode()})
        assert response.headers["content-disposition"] == name


@pytest.mark.parametrize("other", ["http://other.invalid/a/v1/files/1", "{}/b/v1/files/1"])
def test_another_apis_files_are_not_a_providers(upstream, tape_path, other):
    with record(tape_path, allow_hosts=[]):
        httpx2.get(f"{upstream.url}/a/v1/files/1")
    with pytest.raises(LedgerError, match="1 miss"), play(tape_path, allow_hosts=[]):
        httpx2.get(other.format(upstream.url))


def test_a_model_calls_query_is_matched(upstream, tape_path):
    with record(tape_path):
        ask(client_for(upstream, default_query={"api-version": "one"}), "Hi")
    with pytest.raises(LedgerError, match="1 drift"), play(tape_path):
        ask(client_for(upstream, default_query={"api-version": "two"}), "Hi")


def test_a_cache_mark_may_fall_on_either_parallel_result(upstream, tape_path):
    def send(*order):
        uses = [{"type": "tool_use", "id": i, "name": "t", "input": {"i": i}} for i in "ab"]
        results = [{"type": "tool_result", "tool_use_id": i, "content": i} for i in order]
        results[-1]["cache_control"] = {"type": "ephemeral"}
        messages = [user("Hi"), {"role": "assistant", "content": uses}, user(results)]
        body = {"model": "m", "max_tokens": 9, "messages": messages}
        httpx2.post(f"{upstream.url}/v1/messages", json=body).raise_for_status()

    with record(tape_path):
        send("a", "b")
    with play(tape_path):
        send("b", "a")
