"""Headers, echoed ids and waits of recorded HTTP."""

import asyncio
import gzip
import json
import time
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit
from uuid import uuid4

import httpx2
import openai
import pytest

from agenarc import LedgerError, play, record
from agenarc._base.http import listen, serve_on_thread, url_of
from agenarc.tape import open_player, serving
from agenarc.tape.wire import Response, json_response
from tests.support import agenarc_in_process, ask, client_for, user
from tests.tape.sdks import converse, sdk_for
from tests.upstream import Handler, saying

SECRET = "made-up-9f8e7d6c5b4a"


def each_mode(tape_path, *modes):
    for mode in modes or (record, play):
        yield mode(tape_path, allow_hosts=[])


def test_response_headers_are_kept_unless_secret_or_noise(upstream, tape_path):
    useful = {
        "x-billable-units": "3",
        "x-ratelimit-remaining-tokens": "5",
        "x-amzn-bedrock-input-token-count": "7",
        "x-next-page-token": "page-two-of-the-list",
        "www-authenticate": 'Bearer realm="shop"',
        "link": '<https://a.invalid/?page=2>; rel="next"',
    }
    secret = {"x-auth-token": SECRET, "x-download": "https://a.invalid/?X-Amz-Signature=abc"}
    noise = {"set-cookie": "a=b", "cf-ray": "1", "strict-transport-security": "max-age=1"}
    upstream.answers(json_response(404, {"yours": SECRET}, useful | secret | noise))
    for opened in each_mode(tape_path):
        with opened:
            headers = dict(httpx2.get(upstream.url).headers)
    assert headers == useful | {
        "content-type": "application/json",
        "x-auth-token": "__secret.x_auth_token__",
        "x-download": "https://a.invalid/?X-Amz-Signature=__secret.x_amz_signature__",
    }
    assert SECRET not in tape_path.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"x-next-auth-token": SECRET},
        {"x-cache-api-key": SECRET},
        {"x-upstream": f"Bearer {SECRET}"},
        {"location": f"https://a.invalid/back#access_token={SECRET}"},
        {"operation-location": f"https://a.invalid/job?sv=1&sig={SECRET}"},
        {"link": f'<https://a.invalid/?page=2&private_token={SECRET}>; rel="next"'},
    ],
    ids=lambda headers: next(iter(headers)),
)
def test_a_credential_in_a_response_header_is_hidden(upstream, tape_path, headers):
    upstream.answers(json_response(200, {}, headers))
    with record(tape_path, allow_hosts=[]):
        httpx2.get(upstream.url)
    assert next(iter(headers)) in tape_path.read_text()
    assert SECRET not in tape_path.read_text()


def test_content_length_fits_the_body_that_is_played(write_tape):
    answer = "response: {status: 200, headers: {content-length: '99'}"
    tape = write_tape(
        f"{{request: {{method: GET, url: 'http://a.invalid/'}}, {answer}, text: abc}}}}",
        f"{{request: {{method: HEAD, url: 'http://a.invalid/'}}, {answer}}}}}",
    )
    with play(tape):
        got = [httpx2.request(method, "http://a.invalid/") for method in ("GET", "HEAD")]
    assert [response.headers["content-length"] for response in got] == ["3", "99"]


def test_recording_again_takes_up_new_headers_but_not_new_request_ids(upstream, tape_path):
    kept = []
    for headers in ({}, {"x-units": "3"}, {"x-units": "3"}, {"x-units": "4"}):
        upstream.answers(json_response(200, {}, {"x-request-id": uuid4().hex, **headers}))
        with record(tape_path, allow_hosts=[]) as recorder:
            httpx2.get(upstream.url)
        kept.append("1 kept" in recorder.outcome)
    assert kept == [False, False, True, False]


@pytest.mark.parametrize("form", ["{0}", "req_{0.hex}"])
def test_a_correlation_id_is_written_back_and_stays_bound(upstream, tape_path, form):
    def answer(request):
        if not (given := request.headers.get("x-correlation-id")):
            return json_response(200, {"done": request.path[1:]})
        mirrored = {"x-request-id": given, "x-attempt": request.headers["x-attempt"]}
        return json_response(202, {"job": given}, mirrored)

    upstream.answer = answer
    for attempt, opened in enumerate(each_mode(tape_path, record, play, record, play)):
        headers = {"x-correlation-id": (mine := form.format(uuid4())), "x-attempt": str(attempt)}
        with opened as player:
            started = httpx2.post(upstream.url, headers=headers)
            done = httpx2.get(f"{upstream.url}/{started.json()['job']}").json()
        assert (started.headers["x-request-id"], done) == (mine, {"done": mine})
        assert started.headers["x-attempt"] == str(attempt)
        assert attempt != 2 or "2 kept" in player.outcome


def test_json_rpc_calls_are_answered_under_their_live_ids(upstream, tape_path):
    def answer(call):
        return {"jsonrpc": "2.0", "id": call["id"], "result": {"id": call["params"]}}

    def call(number, city):
        return {"jsonrpc": "2.0", "id": number, "method": "weather", "params": city}

    def answers(body):
        return list(map(answer, reversed(body))) if isinstance(body, list) else answer(body)

    def talk(*bodies):
        for body in bodies:
            assert httpx2.post(upstream.url, json=body).json() == answers(body)

    upstream.answer = lambda request: json_response(200, answers(request.json))
    with record(tape_path, allow_hosts=[]):
        talk(call(1, [1]), call(2, [2]), [call(3, [3]), call(4, [4])])
    with play(tape_path, allow_hosts=[]):
        talk([call(4, [3]), call(3, [4])], call("1", [2]), call(0, [1]))
    with pytest.raises(LedgerError, match="1 miss"), play(tape_path, allow_hosts=[]):
        talk(call(1, [5]))


def test_a_tape_diff_overlooks_json_rpc_ids(upstream, tmp_path):
    upstream.answer = lambda request: json_response(200, {"id": request.json["id"], "result": 0})
    tapes = [tmp_path / f"{number}.tape.yaml" for number in range(2)]
    for number, tape in enumerate(tapes):
        with record(tape, allow_hosts=[]):
            httpx2.post(upstream.url, json={"jsonrpc": "2.0", "id": number, "method": "ping"})
    assert agenarc_in_process("tape", "diff", *tapes).returncode == 0


@pytest.fixture
def mcp_url(request):
    from tests.tape.mcp_server import build

    path = getattr(request, "param", "mcp")
    with listen("127.0.0.1", 0) as listener, serve_on_thread(build(path), listener, lifespan="on"):
        yield f"{url_of('127.0.0.1', listener)}/{path}"


@asynccontextmanager
async def mcp_session(url):
    from mcp import ClientSession
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    connect = sse_client if url.endswith("/sse") else streamable_http_client
    async with asyncio.timeout(60), connect(url) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        yield session


@pytest.mark.server
@pytest.mark.parametrize("mcp_url", ["mcp", "sse"], indirect=True)
def test_a_real_mcp_server_replays_in_another_order_and_from_a_tape_server(mcp_url, tape_path):
    async def talk(*items, url=mcp_url):
        steps = []

        async def progress(done, total, message):
            steps.append(done)

        async with mcp_session(url) as session:
            await session.list_tools()
            for item in items:
                result = await session.call_tool("price", {"item": item}, None, progress)
                assert result.content[0].text == f"{item}: {len(item)}"
        assert steps == [1, 1]

    with record(tape_path, allow_hosts=[]):
        asyncio.run(talk("tea", "cake"))
    for opened in each_mode(tape_path, play, record, play):
        with opened:
            asyncio.run(talk("cake", "tea"))
    player = open_player(tape_path)
    with serving(lambda name: player) as url:
        asyncio.run(talk("tea", "cake", url=url + urlsplit(mcp_url).path))
    player.close()
    assert tape_path.read_text().count("tools/call") == 2


@pytest.mark.server
def test_two_mcp_sessions_keep_their_own_answers(mcp_url, tape_path):
    async def talk(order):
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(mcp_session(mcp_url)) for _ in range(2)]
            await sessions[0].call_tool("add", {"amount": 10})
            totals = {n: await sessions[n].call_tool("add", {"amount": 1}) for n in order}
        return [totals[n].content[0].text for n in range(2)]

    for opened, order in zip(each_mode(tape_path), ([0, 1], [1, 0]), strict=True):
        with opened:
            assert asyncio.run(talk(order)) == ["11", "1"]


def test_a_wait_that_the_sdk_refused_is_refused_on_replay(upstream, tape_path):
    upstream.answers(json_response(429, {}, {"retry-after": "3600"}), saying("later"))
    for opened in each_mode(tape_path):
        with opened, client_for(upstream, max_retries=2) as client:
            with pytest.raises(openai.RateLimitError) as caught:
                ask(client, "a")
            assert caught.value.response.headers["retry-after"] == "3600"
            assert ask(client, "a") == "later"


def test_a_long_wait_that_the_sdk_sat_out_is_skipped(upstream, tape_path, monkeypatch):
    upstream.answers(json_response(429, {}, {"retry-after": "3600"}), saying("ok"))
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    for opened in each_mode(tape_path):
        with opened, sdk_for("anthropic", url=upstream.url) as sdk:
            assert converse("anthropic", sdk.with_options(max_retries=1), False)[0] == "ok"
    assert waits == [3600, 0.001]


def test_a_retry_date_is_as_far_ahead_as_it_was(upstream, tape_path, monkeypatch):
    upstream.answers(Response(503, {"retry-after": "Thu, 01 Jan 2015 02:00:00 GMT"}))
    monkeypatch.setattr(Handler, "date_time_string", lambda _: "Thu, 01 Jan 2015 00:00:00 GMT")
    for opened in each_mode(tape_path):
        with opened:
            headers = httpx2.get(upstream.url).headers
    due, now = (parsedate_to_datetime(headers[name]) for name in ("retry-after", "date"))
    assert (due - now).total_seconds() == 7200
    assert due > datetime.now(UTC)


def test_a_compressed_model_call_is_recorded_and_matched_by_its_content(upstream, tape_path):
    body = json.dumps({"model": "m", "messages": [user("Hi")]}).encode()
    for moment, mode in enumerate((record, play)):
        packed = gzip.compress(body, mtime=moment)
        with mode(tape_path):
            url, headers = f"{upstream.url}/v1/chat/completions", {"content-encoding": "gzip"}
            assert "Re: Hi" in httpx2.post(url, content=packed, headers=headers).text
    assert [request.content for request in upstream.requests] == [gzip.compress(body, mtime=0)]


def test_no_part_of_a_signed_requests_credentials_is_kept(upstream, tape_path):
    parts = ["MADEUPACCESSKEYID", "5f" * 32, "made-up-session-token", "made-up-google-key", SECRET]
    headers = {
        "authorization": f"AWS4-HMAC-SHA256 Credential={parts[0]}/1/r/s, Signature={parts[1]}",
        "x-amz-security-token": parts[2],
        "x-goog-api-key": parts[3],
    }
    upstream.answers(json_response(403, parts, {**headers, "x-seen": " ".join(parts)}))
    with record(tape_path, allow_hosts=[]):
        httpx2.post(f"{upstream.url}/a?key={SECRET}", headers=headers)
    assert headers.items() <= upstream.requests[0].headers.items()
    assert not [part for part in parts if part in tape_path.read_text()]
