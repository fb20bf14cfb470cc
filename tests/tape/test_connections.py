"""What each library does around a request stays its own: pools, proxies, TLS, bodies, redirects."""

import asyncio
import http.client
import io
import json
import select
import socket
import socketserver
import ssl
import threading
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import aiohttp
import boto3
import httpx
import openai
import pytest
import requests
import trustme
import urllib3
import vcr
from aiohttp import web
from botocore.config import Config
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from agenarc import play, record
from agenarc.tape import Response, read_tape
from tests.support import chat, run_python, user
from tests.upstream import SSE, Upstream, chat_event

BODY = {"model": "m", "messages": [user("Hi")]}
CHAT = "/v1/chat/completions"


def said(reply):
    return reply["choices"][0]["message"]["content"]


class Proxy(socketserver.ThreadingTCPServer):
    """Carries every connection to one server, and notes each first line."""

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.behind, self.asked = server.server_address, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, client, _):
        first = client.recv(2**16)
        method, target, rest = first.split(b" ", 2)
        self.asked.append(f"{method.decode()} {target.decode()}")
        with socket.create_connection(self.behind) as server:
            if method == b"CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(b" ".join([method, urlsplit(target).path, rest]))
            while True:
                source, *_ = select.select([client, server], [], [])[0]
                if not (data := source.recv(2**16)):
                    return
                (server if source is client else client).sendall(data)

    def handle_error(self, *_):
        pass  # a client may hang up


def through_urllib(url, proxy, bundle):
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=bundle))
    proxies = urllib.request.ProxyHandler({"http": proxy, "https": proxy})
    with urllib.request.build_opener(secure, proxies).open(url, json.dumps(BODY).encode()) as got:
        return json.load(got)


def through_requests(url, proxy, bundle):
    proxies = {"http": proxy, "https": proxy}
    return requests.post(url, json=BODY, proxies=proxies, verify=bundle).json()


def through_aiohttp(url, proxy, bundle):
    async def post():
        context = ssl.create_default_context(cafile=bundle)
        async with (
            aiohttp.ClientSession() as session,
            session.post(url, json=BODY, proxy=proxy, ssl=context) as got,
        ):
            return await got.json()

    return asyncio.run(post())


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("post", [through_urllib, through_requests, through_aiohttp])
def test_a_recording_uses_the_callers_proxy_and_certificates_and_a_replay_neither(
    post, scheme, tape_path, tmp_path
):
    authority, bundle, server = trustme.CA(), str(tmp_path / "ca.pem"), Upstream()
    authority.cert_pem.write_to_path(bundle)
    if scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("models.test").configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    url = f"{scheme}://models.test{CHAT}"
    with server, Proxy(server) as proxy:
        for mode in (record, play):
            with mode(tape_path, allow_hosts=[]) as player:
                assert said(post(url, proxy.url, bundle)) == "Re: Hi"
            assert [call.request.url for call in player.calls] == [url]
        proxy.shutdown()
    assert proxy.asked == ["CONNECT models.test:443" if scheme == "https" else f"POST {url}"]


def test_a_tokenisers_download_is_left_off_the_tape(upstream, tape_path):
    url = "https://openaipublic.blob.core.windows.net/encodings/any.tiktoken"
    with Proxy(upstream) as proxy, record(tape_path) as recorder:
        # This pool connects to nothing but the proxy, and the server behind that has no TLS.
        with urllib3.ProxyManager(proxy.url) as pool, pytest.raises(urllib3.exceptions.HTTPError):
            pool.request("GET", url, retries=False, timeout=1)
        requests.post(upstream.url + CHAT, json=BODY)
        proxy.shutdown()
    assert (len(proxy.asked), [call.request.path for call in recorder.calls]) == (1, [CHAT])


def test_connections_made_before_the_tape_are_intercepted_and_live_after_it(upstream, write_tape):
    def with_http_client():
        connection.request("POST", CHAT, json.dumps(BODY))
        return json.load(connection.getresponse())

    async def ask_all(pooled):
        async with pooled.post(upstream.url + CHAT, json=BODY) as got:
            replies = [await got.json(), with_http_client()]
        replies.append(session.post(upstream.url + CHAT, json=BODY).json())
        return [said(reply) for reply in replies]

    async def around_a_tape():
        async with aiohttp.ClientSession() as pooled:
            before = await ask_all(pooled)
            with play(write_tape("{say: played, times: 3}")):
                during = await ask_all(pooled)
            return before, during, await ask_all(pooled)

    connection = http.client.HTTPConnection(*upstream.server_address)
    with closing(connection), requests.Session() as session:
        assert asyncio.run(around_a_tape()) == (["Re: Hi"] * 3, ["played"] * 3, ["Re: Hi"] * 3)
    assert len(upstream.requests) == 6


LATE = """
import asyncio, importlib.util, json, sys, agenarc
with agenarc.play(sys.argv[1]):
    assert importlib.util.find_spec("aiohttp")
    print([name for name in ("aiohttp", "urllib3", "httpx", "respx") if name in sys.modules])
    import aiohttp, httpx, requests, urllib.request
    url, body = sys.argv[2], {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    async def post():
        async with aiohttp.request("POST", url, json=body) as got:
            return await got.json()
    replies = [asyncio.run(post()), *(l.post(url, json=body).json() for l in (httpx, requests))]
    replies.append(json.load(urllib.request.urlopen(url, json.dumps(body).encode())))
    print([reply["choices"][0]["message"]["content"] for reply in replies])
print(aiohttp.BaseConnector.connect.__module__, type(aiohttp.__loader__).__name__)
"""


@pytest.mark.server
def test_a_library_is_left_unimported_and_is_intercepted_once_imported(upstream, write_tape):
    done = run_python("-c", LATE, write_tape("{say: ok, times: 4}"), upstream.url + CHAT)
    expected = ["[]", str(["ok"] * 4), "aiohttp.connector SourceFileLoader"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert upstream.requests == []


def test_files_generators_and_forms_are_recorded_as_sent(upstream, tape_path):
    async def pieces():
        yield b"a"
        yield b"b"

    async def with_aiohttp():
        async with aiohttp.ClientSession(upstream.url) as session:
            for number, data in enumerate([pieces(), io.BytesIO(b"cd"), {"e": "f"}]):
                async with session.post(f"/{number}", data=data, expect100=True) as got:
                    assert await got.text() == f"got /{number}"

    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            asyncio.run(with_aiohttp())
            requests.post(f"{upstream.url}/4", data=iter([b"g\r\n", b"h"]))
            urllib.request.urlopen(f"{upstream.url}/5", io.BytesIO(b"ij")).close()
    sent = [b"ab", b"cd", b"e=f", b"g\r\nh", b"ij"]
    assert [request.content for request in upstream.requests] == sent


def test_aiohttp_need_not_read_a_played_answer(upstream, write_tape):
    async def status():
        async with aiohttp.ClientSession() as session:
            return (await session.post(upstream.url + CHAT, json=BODY | {"stream": True})).status

    with play(write_tape("say: unread")):
        assert asyncio.run(status()) == 200


def test_redirects_retries_and_empty_answers_are_handled_by_the_library(upstream, tape_path):
    async def with_aiohttp():
        async with aiohttp.request("GET", f"{upstream.url}/old") as got:
            return got.status, await got.read()

    moved, busy, done = Response(302, {"location": "/new"}), Response(503), Response(204)
    upstream.answers(moved, Response(200, {}, [b"new"]), moved, busy, done)
    retries = urllib3.Retry(status_forcelist=[503])
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]) as player, urllib3.PoolManager(block=True) as pool:
            assert asyncio.run(with_aiohttp()) == (200, b"new")
            assert pool.request("GET", f"{upstream.url}/old", retries=retries).status == 204
        assert [call.request.path for call in player.calls] == ["/old", "/new"] * 2 + ["/new"]
    assert len(upstream.requests) == 5


def test_a_body_of_known_length_is_whole_or_is_known_to_be_cut(tape_path):
    def serve():
        for body in (b"whole", b"cut"):
            with listener.accept()[0] as client:
                client.recv(2**16)
                client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\n" + body)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        threading.Thread(target=serve, daemon=True).start()
        for mode in (record, play):
            with mode(tape_path, allow_hosts=[]):
                got = requests.get(url + "a")
                assert (got.content, got.headers["content-length"]) == (b"whole", "5")
                with pytest.raises(requests.exceptions.ChunkedEncodingError):
                    requests.get(url + "b")
    assert [turn.response.breaks for turn in read_tape(tape_path).turns] == [None, "disconnect"]


def test_botocore_records_and_replays_an_upload(upstream, tape_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up-too"}
    config = Config(retries={"total_max_attempts": 1})
    store = boto3.Session(**keys).client(
        "s3", "us-east-1", endpoint_url=upstream.url, config=config
    )
    upstream.answers(Response(200), Response(200, {}, [b"stored"]))
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            store.put_object(Bucket="b", Key="k", Body=io.BytesIO(b"stored"))
            assert store.get_object(Bucket="b", Key="k")["Body"].read() == b"stored"
    store.close()
    assert [request.content for request in upstream.requests] == [b"stored", b""]


@pytest.mark.parametrize("has_begun", [False, True])
def test_aiohttps_total_timeout_is_recorded_as_a_timeout(upstream, tape_path, has_begun):
    is_over = threading.Event()

    def events():
        yield chat_event("One")
        is_over.wait(60)

    async def post(seconds):
        timeout = aiohttp.ClientTimeout(total=seconds)
        async with aiohttp.request("POST", upstream.url + CHAT, json=BODY, timeout=timeout) as got:
            await got.read()

    upstream.answer = lambda _: (has_begun or is_over.wait(60)) and Response(200, SSE, events())
    for mode, seconds in ((record, 0.3), (play, None)):
        with mode(tape_path), pytest.raises(TimeoutError):
            asyncio.run(post(seconds))
    is_over.set()
    assert read_tape(tape_path).turns[0].response.breaks == "timeout"


def test_the_openai_sdk_over_aiohttp_is_seen_once(upstream, tape_path):
    async def ask():
        settings = {"api_key": "unused", "http_client": openai.DefaultAioHttpClient()}
        async with openai.AsyncOpenAI(base_url=upstream.url, **settings) as client:
            chunks = await chat(client, "Hi", stream=True)
            return "".join([c.choices[0].delta.content or "" async for c in chunks if c.choices])

    for mode in (record, play):
        with mode(tape_path) as player:
            assert asyncio.run(ask()) == "Re: Hi"
        assert len(player.calls) == 1
    assert len(upstream.requests) == 1


class Retrying(httpx.BaseTransport):
    def __init__(self):
        self.inner = httpx.HTTPTransport()

    def handle_request(self, request):
        response = self.inner.handle_request(request)
        return self.inner.handle_request(request) if response.is_error else response


class OverRequests(httpx.BaseTransport):
    def handle_request(self, request):
        got = requests.request(request.method, str(request.url), data=request.read())
        return httpx.Response(got.status_code, content=got.content)


class PastItsBase(httpx.HTTPTransport):
    def handle_request(self, request):
        got = self._pool.request(request.method, str(request.url), content=request.read())
        return httpx.Response(got.status, content=got.content)


def test_a_subclass_that_goes_past_its_base_is_played(upstream, write_tape):
    with play(write_tape("say: played")), httpx.Client(transport=PastItsBase()) as client:
        assert said(client.post(upstream.url + CHAT, json=BODY).json()) == "played"


def test_a_unix_socket_counts_as_loopback(write_tape, tmp_path, monkeypatch):
    async def greet(request):
        return web.Response(text="real")

    async def ask():
        runner = web.ServerRunner(web.Server(greet))
        await runner.setup()
        await web.UnixSite(runner, "sock").start()
        async with aiohttp.ClientSession(connector=aiohttp.UnixConnector("sock")) as session:
            real = await (await session.get("http://daemon.invalid/info")).text()
            played = await (await session.post(f"http://daemon.invalid{CHAT}", json=BODY)).json()
        await runner.cleanup()
        return real, said(played)

    monkeypatch.chdir(tmp_path)
    with play(write_tape("say: played")):
        assert asyncio.run(ask()) == ("real", "played")


def test_a_transport_that_wraps_httpxs_own_still_runs(upstream, write_tape):
    with play(write_tape("error: 500", "say: again")), httpx.Client(transport=Retrying()) as client:
        assert said(client.post(upstream.url + CHAT, json=BODY).json()) == "again"


def test_each_call_of_a_layered_transport_is_seen_once(upstream, tape_path):
    client = httpx.Client(transport=OverRequests(), base_url=upstream.url)
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]) as player:
            assert said(client.post(CHAT, json=BODY).json()) == "Re: Hi"
            assert client.get("/tool").text == "got /tool"
        assert len(player.calls) == len(upstream.requests) == 2


def test_mocks_and_apps_in_the_process_answer_for_themselves(upstream, write_tape, tmp_path):
    mocked = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, text="mock")))
    with vcr.use_cassette(tmp_path / "tool.yaml"):
        requests.get(f"{upstream.url}/tool")
    with play(write_tape(), allow_hosts=[]) as player:
        assert mocked.post(upstream.url + CHAT, json=BODY).text == "mock"
        assert TestClient(PlainTextResponse("app")).post(CHAT, json=BODY).text == "app"
        with vcr.use_cassette(tmp_path / "tool.yaml"):
            assert requests.get(f"{upstream.url}/tool").text == "got /tool"
    assert (player.calls, len(upstream.requests)) == ([], 1)
