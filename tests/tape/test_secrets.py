"""Secrets that do not come in a model call's own headers."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc._base.secrets import Secrets
from agenarc.tape import Request, open_player
from agenarc.tape.wire import Response, json_response
from tests.support import ask, client_for
from tests.upstream import echo

SECRET = "made-up-9f8e7d6c5b4a"
RESPONSES = "https://provider.invalid/v1/responses"


def recorded(path, request, answer=None):
    recorder = open_player(path, "all")
    take = recorder.respond(request)
    take.begin(200, {"content-type": "application/json"})
    take.feed(json.dumps(answer).encode())
    take.end()
    recorder.close()


def outcome(path, request):
    player = open_player(path)
    player.respond(request)
    return player.calls[0].outcome


@pytest.mark.parametrize(
    ("secret", "result"),
    [
        (SECRET, {"data": [{"apiToken": SECRET}]}),
        (SECRET, {"client_secret": {"value": SECRET}}),
        (SECRET, {"token": SECRET}),
        ("hunter2", {"user": {"dbPassword": "hunter2"}}),
        (SECRET, f"401 for https://a.invalid/?key={SECRET}&q=1"),
        ("s3cret", "cannot reach postgres://app:s3cret@db.invalid/x"),
    ],
)
@pytest.mark.parametrize("source", ["tool", "server"])
def test_a_result_with_a_secret_is_scrubbed_and_replays(
    upstream, tape_path, source, secret, result
):
    upstream.answer = lambda request: (
        echo(request) if request.prompt else json_response(200, result)
    )

    def agent():
        got = taped(lambda: result)() if source == "tool" else httpx2.get(upstream.url).json()
        ask(client_for(upstream), f"Use {got}")

    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            agent()
        assert secret not in tape_path.read_text()


@pytest.mark.parametrize(
    ("sent", "kind", "answer"),
    [
        ({"WebIdentityToken": SECRET}, "text/plain", ""),
        ({"assertion": SECRET}, "text/plain", ""),
        ({}, "text/xml", f"<Credentials><SecretAccessKey>{SECRET}</SecretAccessKey></Credentials>"),
        ({}, "application/json", f'{{"role": {{"sessionToken": "{SECRET}"}}}}'),
        ({}, "text/plain", SECRET),
    ],
)
def test_a_cloud_sdks_exchange_of_credentials_is_scrubbed(upstream, tape_path, sent, kind, answer):
    upstream.answers(Response(200, {"content-type": kind}, [answer.encode()]))
    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            httpx2.post(f"{upstream.url}/token", data=sent)
    assert SECRET not in tape_path.read_text()


def test_a_tools_own_traffic_stays_off_the_tape_with_its_key(upstream, tape_path):
    @taped
    def search():
        with ThreadPoolExecutor() as pool:
            pool.submit(httpx2.get, upstream.url, headers={"x-api-key": SECRET}).result()
        return f"The key {SECRET} is over its quota."

    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            search()
    assert SECRET not in tape_path.read_text()
    assert len(upstream.requests) == 1


def test_text_that_only_a_later_call_shows_to_be_secret_still_matches(upstream, tape_path):
    cookie = json_response(200, {}, {"set-cookie": f"cart={SECRET}"})
    upstream.answer = lambda request: echo(request) if request.prompt else cookie

    def agent(prompt):
        ask(client_for(upstream), prompt)
        httpx2.get(upstream.url, auth=("customer@shop.invalid", "pw"))

    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            agent(f"Cart {SECRET} of customer@shop.invalid")
    for other in (f"Cart {SECRET} of stranger@shop.invalid", "Cart a b of customer@shop.invalid"):
        with pytest.raises(LedgerError, match="1 miss"), play(tape_path, allow_hosts=[]):
            agent(other)


def test_what_only_resembles_a_key_stays():
    text = "sk-2024-Q3-report-for-the-board at https://a.invalid:8080/@me?key=quarterly-report"
    assert Secrets().text(text) == text


KEY = "Zm9yLXRlc3RzX29ubHk4N2FjQ2Q5eFk0TnBRcjJzVHV2V3h5WjAxMg=="


@pytest.mark.parametrize(
    ("address", "secret"),
    [
        ("gitlab.invalid/api/v4/projects?private_token={}", "a1B2c3"),
        ("a.invalid/?oauthToken={}&q=1", SECRET),
        ("a.invalid/?hapikey={}", SECRET),
        ("a.invalid/?workspace_token={}", SECRET),
        ("a.invalid/api/orders?code={}", KEY),
        ("a.invalid/api/orders?code={}", "Zm9y+LXRlc3RzX29ubHk4/N2FjQ2Q5=="),
        ("shop.azurewebsites.net/api/orders?code={}", "a-key-by-hand"),
        ("a.invalid/callback?code={}&state=1", "SplxlOBeZQQYbYS6WxSbIA"),
        ("a.invalid/token?grant_type=authorization_code&code={}", "xy12z"),
    ],
)
def test_a_credential_in_a_url_is_scrubbed_and_any_other_replays(tape_path, address, secret):
    recorded(tape_path, Request("GET", f"https://{address.format(secret)}"))
    assert secret[-5:] not in tape_path.read_text()
    for sent in (secret, "dummy"):
        assert outcome(tape_path, Request("GET", f"https://{address.format(sent)}")) == "played"


@pytest.mark.parametrize(
    "query",
    [
        "code=US",
        "code=US0378331005&state=CA",
        "code=SUMMER2024MEGASALE",
        "code=sku-12345-blue-large",
        "from_token=0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48",
        f"page_token={SECRET}",
    ],
)
def test_an_ordinary_parameter_stays_compared(tape_path, query):
    recorded(tape_path, Request("GET", f"https://a.invalid/?{query}"))
    assert query in tape_path.read_text()
    assert outcome(tape_path, Request("GET", f"https://a.invalid/?{query}x")) == "miss"


def hosted_mcp(headers, query=""):
    tool = {"type": "mcp", "server_url": f"https://mcp.invalid/{query}", "headers": headers}
    return {"model": "m", "input": "Hi", "tools": [tool]}


def test_a_hosted_servers_credentials_are_scrubbed_and_its_other_headers_compared(tape_path):
    def asking(secret, tenant="north"):
        headers = {"Cookie": f"sid={secret}; a=b", "X-Auth": secret, "X-Session": secret[:5]}
        body = hosted_mcp(headers | {"X-Tenant": tenant}, f"?code={secret}")
        return Request("POST", RESPONSES, {}, json.dumps(body).encode())

    recorded(tape_path, asking(KEY), {"output": [], "said": f"Sent {KEY}"})
    assert KEY[:5] not in tape_path.read_text()
    assert outcome(tape_path, asking("dummy")) == "played"
    assert outcome(tape_path, asking(KEY, "south")) == "drift"


def test_a_tape_that_holds_such_credentials_as_they_were_still_matches(write_tape):
    headers = {"Cookie": f"sid={SECRET}; a=b", "Authorization": "[REDACTED]"}
    url = f"https://a.invalid/?private_token={SECRET}&code={KEY[:-2]}&api_key="
    turns = (
        {"request": request, "response": {"status": 200, "text": "{}"}}
        for request in (
            {"url": RESPONSES, "body": hosted_mcp(headers)},
            {"method": "GET", "url": f"{url}%5BREDACTED%5D"},
        )
    )
    path = write_tape(*map(json.dumps, turns))
    body = json.dumps(hosted_mcp(headers | {"Authorization": "Bearer dummy"})).encode()
    assert outcome(path, Request("POST", RESPONSES, {}, body)) == "played"
    assert outcome(path, Request("GET", f"{url}dummy")) == "played"
