"""Where a recording sends keys and prompts."""

import socket
from contextlib import contextmanager, suppress

import anthropic
import httpx2
import openai
import pytest

from agenarc import LedgerError, play
from agenarc.tape import Request, Response, Upstream, attached, open_player, serving
from agenarc.tape.recording.addresses import recording_variables
from tests import upstream as servers
from tests.support import ask, user
from tests.tape.sdks import converse, sdk_for

OWN_KEY, NAMED_KEY = "the-clients-own-key", "the-named-providers-key"
BODY = b'{"model": "m", "messages": [], "contents": []}'


@pytest.fixture
def other():
    with servers.Upstream() as server:
        yield server


@contextmanager
def served(tape_path, upstream=None):
    """Gives the variables that a child gets while it is recorded."""
    recorder = open_player(tape_path, "all", upstream=upstream)
    with serving(lambda name: recorder) as url:
        yield {"AGENARC_TAPE_URL": url, **recording_variables(url)}
    recorder.close()


def gpt(url, **settings):
    with openai.OpenAI(base_url=url, api_key=OWN_KEY, max_retries=0) as sdk:
        return ask(sdk, "a", **settings)


def azure(url, **settings):
    options = {"api_key": OWN_KEY, "api_version": "1", "max_retries": 0}
    with openai.AzureOpenAI(azure_endpoint=url, **options) as sdk:
        return ask(sdk, "a", **settings)


def claude(url):
    with sdk_for("anthropic", url=url) as sdk:
        return converse("anthropic", sdk, False)[0]


def paths(server):
    return [request.path for request in server.requests]


def test_each_variable_leads_where_it_did_without_the_tape(upstream, other, tape_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    monkeypatch.setenv("OPENAI_API_BASE", f"{other.url}/v1/account/openai/")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", other.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{upstream.url}/claude")

    def talk(urls):
        gpt(urls["OPENAI_BASE_URL"])
        gpt(urls["OPENAI_API_BASE"])
        azure(urls["AZURE_OPENAI_ENDPOINT"])
        claude(urls["ANTHROPIC_BASE_URL"])
        httpx2.get(urls["OPENAI_API_BASE"] + "/containers").raise_for_status()

    with served(tape_path) as variables:
        talk(variables)
    player = open_player(tape_path)
    with serving(lambda name: player) as url:
        talk({name: url + "/v1" * name.startswith("OPENAI") for name in variables})
    player.close()
    assert paths(upstream) == ["/chat/completions", "/claude/v1/messages"]
    assert paths(other) == [
        "/v1/account/openai/chat/completions",
        "/openai/deployments/m/chat/completions",
        "/v1/account/openai/containers",
    ]


def test_a_key_stays_with_its_gateway_after_a_relative_redirect(
    upstream, other, tape_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    monkeypatch.setenv("OPENAI_API_BASE", f"{other.url}/old")
    other.answers(Response(307, {"location": "/new/chat/completions"}), servers.saying("a"))
    with served(tape_path) as variables:
        gpt(variables["OPENAI_API_BASE"])
    assert paths(upstream) == []
    assert paths(other) == ["/old/chat/completions", "/new/chat/completions"]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (["cookie"], ["cookie"]),
        (["x-auth"], ["x-auth"]),
        (["x-auth"], ["x-auth", "cookie"]),
        (["x-auth", "cookie"], ["x-auth"]),
    ],
)
def test_a_key_in_any_header_stays_with_its_gateway(monkeypatch, first, then):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://other.invalid/v1")
    monkeypatch.setenv("OPENAI_API_BASE", "https://gateway.invalid/old")
    upstream, tape = Upstream(), "http://tape.invalid"
    for url, names in ((recording_variables(tape)["OPENAI_API_BASE"], first), (f"{tape}/v1", then)):
        headers = {name: f"the-{name}-value" for name in names}
        sent = upstream.redirect(Request("POST", f"{url}/chat/completions", headers, BODY))
        assert sent.url.startswith("https://gateway.invalid/")


def test_a_variable_that_would_outrank_the_users_is_not_set(monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "https://gateway.invalid/v1")
    assert not {"OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"} & set(recording_variables("http://a"))
    request = Request("POST", "http://tape.invalid/v1/chat/completions", {}, BODY)
    assert Upstream().redirect(request).url == "https://gateway.invalid/v1/chat/completions"


def test_an_sdk_that_leaves_out_the_version_gets_it():
    url = recording_variables("http://tape.invalid")["ANTHROPIC_BASE_URL"]
    sent = Upstream().redirect(Request("POST", f"{url}/messages", {}, BODY))
    assert sent.url == "https://api.anthropic.com/v1/messages"


@pytest.mark.parametrize("path", ["/openai/deployments/m/chat/completions", "/a", "/via/HOME/a"])
def test_a_request_with_no_known_address_goes_nowhere(upstream, tape_path, monkeypatch, path):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    with pytest.raises(LedgerError, match="1 refusal"), served(tape_path) as variables:
        httpx2.post(variables["AGENARC_TAPE_URL"] + path, content=BODY)
    assert not upstream.requests


@pytest.mark.parametrize(("base", "claude_first"), [("/openai/v1", True), ("/v1/gateway", False)])
def test_an_upstream_stands_for_one_providers_address(
    upstream, other, tape_path, monkeypatch, base, claude_first
):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{other.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    with served(tape_path, Upstream(upstream.url + base)) as variables:
        if claude_first:
            claude(variables["ANTHROPIC_BASE_URL"])
        gpt(variables["OPENAI_BASE_URL"])
        httpx2.get(variables["OPENAI_BASE_URL"] + "/containers")
        claude(variables["ANTHROPIC_BASE_URL"])
    assert paths(upstream) == [f"{base}/chat/completions", f"{base}/containers"]
    assert set(paths(other)) == {"/v1/messages"}


@pytest.mark.parametrize("named", [Upstream(), Upstream("https://named.invalid/v1")])
def test_a_request_that_names_its_host_goes_there_as_it_is(named):
    headers = {"host": "a.invalid", "authorization": "AWS4-HMAC-SHA256 Signature=1"}
    request = Request("POST", "https://a.invalid/a%3Ab/chat/completions", headers, BODY, True)
    assert named.redirect(request) is request


@pytest.mark.parametrize("client", ["azure", "router"])
def test_a_named_provider_gets_its_own_key_model_and_path(upstream, other, tape_path, client):
    call, url = (azure, other.url) if client == "azure" else (gpt, f"{other.url}/api/v1")
    places = {"headers": "x-gateway", "query": "code", "body": "api_key"}
    extras = {f"extra_{place}": {name: OWN_KEY} for place, name in places.items()}
    recorder = open_player(
        tape_path, "all", upstream=Upstream(f"{upstream.url}/v4", NAMED_KEY, "x")
    )
    with attached(recorder, allow_hosts=[]):
        assert call(url, **extras) == "Re: a"
        httpx2.get(f"{other.url}/weather", headers={"authorization": "a tool's"})
    recorder.close()
    with play(tape_path, allow_hosts=[]):
        assert call(url, **extras) == "Re: a"
        httpx2.get(f"{other.url}/weather")
    (got,), (tools,) = upstream.requests, other.requests
    assert got.url == f"{upstream.url}/v4/chat/completions"
    assert got.json == {"model": "x", "messages": [user("a")]}
    assert got.headers["authorization"] == f"Bearer {NAMED_KEY}"
    assert OWN_KEY not in str(got.headers)
    assert tools.headers["authorization"] == "a tool's"
    assert NAMED_KEY not in tape_path.read_text()
    assert OWN_KEY not in tape_path.read_text()


def test_a_named_provider_gets_no_call_of_another_protocol():
    url = "https://google.invalid/v1beta/models/g:generateContent"
    request = Request("POST", url, {"x-goog-api-key": OWN_KEY}, BODY)
    assert Upstream("https://named.invalid", NAMED_KEY).redirect(request) is request


def test_a_tape_that_is_its_own_upstream_says_so(tape_path, monkeypatch):
    with pytest.raises(LedgerError, match="this tape's own"), served(tape_path) as variables:
        monkeypatch.setenv("OPENAI_BASE_URL", url := variables["AGENARC_TAPE_URL"] + "/v1")
        httpx2.post(f"{url}/chat/completions", content=BODY)


def test_upstream_failures_are_named_without_the_key(upstream, tape_path, monkeypatch):
    upstream.answers(servers.Response(401, {}, [f"Wrong key {OWN_KEY}".encode()]))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://{place}")
        monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
        recorder = open_player(tape_path, "all")
        with serving(lambda name: recorder) as url:
            with suppress(anthropic.APIConnectionError):
                claude(url)
            with suppress(openai.AuthenticationError):
                gpt(f"{url}/v1")
    recorder.close(failed=True)
    assert f"POST {place}/v1/messages failed: ConnectError" in recorder.outcome
    assert "/chat/completions got 401 Wrong key [REDACTED]." in recorder.outcome
