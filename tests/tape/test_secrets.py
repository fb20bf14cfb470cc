"""Secrets that do not come in a model call's own headers."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc._base.secrets import Secrets
from agenarc.tape.wire import Response, json_response
from tests.support import ask, client_for
from tests.upstream import echo

SECRET = "made-up-9f8e7d6c5b4a"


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
