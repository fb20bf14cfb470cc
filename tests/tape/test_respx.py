"""A user's respx routes inside a tape, and a tape on a respx router."""

import asyncio
from contextlib import ExitStack

import httpx
import pytest
import respx

from agenarc import LedgerError, play, record
from tests.support import user

BODY = {"model": "m", "messages": [user("Hi")]}
CHAT = "/v1/chat/completions"


def post(url):
    return httpx.post(url, json=BODY)


def post_async(url):
    async def run():
        async with httpx.AsyncClient() as client:
            return await client.post(url, json=BODY)

    return asyncio.run(run())


def said(response):
    return response.json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("send", [post, post_async])
@pytest.mark.parametrize("using", ["httpcore", "httpx"])
@pytest.mark.parametrize("is_outside", [False, True])
def test_routes_answer_first_and_the_rest_is_on_the_tape(
    upstream, tape_path, send, using, is_outside
):
    for mode in (record, play):
        router = respx.mock(using=using, assert_all_mocked=is_outside)
        weather = router.post("https://weather.invalid/now").respond(text="rain")
        router.post(f"https://mocked.invalid{CHAT}").respond(text="not the tape")
        handed_on = router.post(f"{upstream.url}/v2/chat/completions").pass_through()
        with ExitStack() as stack:
            for block in (router, mode(tape_path))[:: 1 if is_outside else -1]:
                stack.enter_context(block)
            assert send("https://weather.invalid/now").text == "rain"
            assert send(f"https://mocked.invalid{CHAT}").text == "not the tape"
            assert said(send(upstream.url + CHAT)) == "Re: Hi"
            assert said(send(f"{upstream.url}/v2/chat/completions")) == "Re: Hi"
            assert (weather.call_count, handed_on.call_count) == (1, 1)
        assert len(upstream.requests) == 2
    assert "weather" not in tape_path.read_text()


def test_each_router_is_asked_and_what_none_has_is_a_miss(upstream, write_tape):
    with (
        pytest.raises(LedgerError, match="1 call, 1 miss"),
        play(write_tape()),
        respx.mock(assert_all_mocked=False),
        respx.mock() as second,
    ):
        second.post("https://weather.invalid/").mock(side_effect=httpx.ConnectError)
        with pytest.raises(httpx.ConnectError):
            post("https://weather.invalid/")
        assert post(upstream.url + CHAT).status_code == 400
    assert upstream.requests == []


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("send", "method"), [(post, "handle_request"), (post_async, "handle_async_request")]
)
def test_a_tape_is_mounted_on_a_router(upstream, tape_path, send, method, intercept):
    for mode in (record, play):
        with mode(tape_path, intercept=intercept) as player, respx.mock() as router:
            router.post(path=CHAT).mock(side_effect=getattr(player.transport(), method))
            assert said(send(upstream.url + CHAT)) == "Re: Hi"
        assert len(player.calls) == len(upstream.requests) == 1
