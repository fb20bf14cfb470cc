import asyncio
import gzip
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from uuid import uuid4

import brotli
import httpx
import httpx2
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import AgenArcError, LedgerError, play, record
from agenarc.tape.wire import Response, json_response
from tests.support import (
    agenarc_in_process,
    ask,
    chat,
    client_for,
    openai_client,
    result,
    run_python,
    system,
    user,
)
from tests.tape.sdks import DIALECTS, converse, sdk_for
from tests.upstream import SSE, calling_tools, chat_event, echo, saying


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_records_and_replays_on_another_host(upstream, tape_path, dialect):
    def talk(sdk):
        return [converse(dialect, sdk, stream, f"é {stream}")[0] for stream in (False, True)]

    with record(tape_path):
        assert talk(sdk_for(dialect, url=upstream.url)) == ["Re: é False", "Re: é True"]
    with play(tape_path, intercept=False) as player:
        assert talk(sdk_for(dialect, player.transport())) == ["Re: é False", "Re: é True"]
    assert len(upstream.requests) == 2
    assert "ends:" not in tape_path.read_text()


def test_the_injected_transport_records_sync_and_async(upstream, tape_path):
    async def ask_async(player):
        http = httpx2.AsyncClient(transport=player.transport())
        client = openai.AsyncOpenAI(base_url=upstream.url, api_key="unused", http_client=http)
        return "".join(
            [c.choices[0].delta.content or "" async for c in await chat(client, "b", stream=True)]
        )

    for mode in (record, play):
        with mode(tape_path, intercept=False) as player:
            assert ask(openai_client(player, upstream.url), "a") == "Re: a"
            assert asyncio.run(ask_async(player)) == "Re: b"
    assert len(upstream.requests) == 2


def test_r14_a_stream_is_live_and_an_abandoned_one_is_marked_partial(upstream, tape_path):
    release = threading.Event()

    def one_event_then_silence():
        event = chat_event("café")
        middle = event.index("é".encode()) + 1
        yield from (event[:middle], event[middle:], chat_event("é")[: middle - 3])
        release.wait(60)

    upstream.answers(Response(200, SSE, one_event_then_silence()))
    for mode in (record, play):
        with mode(tape_path), chat(client_for(upstream, timeout=20), "Hi", stream=True) as stream:
            assert next(stream).choices[0].delta.content == "café"
    release.set()
    assert "ends: closed" in tape_path.read_text()
    assert "partial" in agenarc_in_process("tape", "show", tape_path).stdout


def test_errors_cuts_drops_and_timeouts_replay_as_such(upstream, tape_path, monkeypatch):
    def never():
        time.sleep(1.5)
        yield b""

    upstream.answers(
        json_response(429, {"error": {"message": "Slow down"}}, {"retry-after": "30"}),
        Response(200, SSE, [chat_event("It"), chat_event(" is")], "disconnect"),
        Response(None, breaks="disconnect"),
        Response(200, {}, never()),
    )
    for mode in (record, play):
        with mode(tape_path):
            client, seen = client_for(upstream), []
            with pytest.raises(openai.RateLimitError, match="Slow down"):
                ask(client, "a")
            with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
                seen.extend(c.choices[0].delta.content for c in chat(client, "b", stream=True))
            assert seen == ["It", " is"]
            with pytest.raises(openai.APIConnectionError):
                ask(client, "c")
            with pytest.raises(openai.APITimeoutError):
                ask(client, "d", timeout=0.5)
    assert len(upstream.requests) == 4


def test_a_recorded_rate_limit_does_not_make_replay_wait(upstream, tape_path, monkeypatch):
    upstream.answers(json_response(429, {}, {"retry-after": "30"}), saying("ok"))
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    for mode in (record, play):
        with mode(tape_path):
            assert ask(client_for(upstream, max_retries=1), "a") == "ok"
    assert waits == [30, 0.001]


def test_r13_compressed_bodies_are_stored_as_text(upstream, tape_path):
    body = json.dumps({"choices": [{"message": {"content": "plain to read"}}]}).encode()
    upstream.answers(
        *(
            Response(200, {"content-type": "application/json", "content-encoding": name}, [packed])
            for name, packed in (("gzip", gzip.compress(body)), ("br", brotli.compress(body)))
        )
    )
    with record(tape_path):
        assert [ask(client_for(upstream), "a") for _ in range(2)] == ["plain to read"] * 2
    assert tape_path.read_text().count("plain to read") == 2
    assert "encoding" not in tape_path.read_text()
    script = f"""
import sys; sys.modules["brotli"] = None
from agenarc import play
from tests.support import ask, openai_client
from tests.support import agenarc_in_process
with play({str(tape_path)!r}) as player:
    print([ask(openai_client(player), "a") for _ in range(2)])
"""
    assert run_python("-c", script).stdout == f"{['plain to read'] * 2}\n"


def test_r15_a_marker_key_reaches_no_tape_or_report_and_replay_still_matches(upstream, tape_path):
    marker, cookies = "planted/key+0123456789", ["first-cookie-value", "second-cookie-value"]
    set_cookies = [("set-cookie", f"c{n}={value}; Path=/") for n, value in enumerate(cookies)]
    upstream.answers(
        Response(
            401, [*set_cookies, ("openai-project", "proj-1")], [f"Bad {marker} {cookies}".encode()]
        ),
        saying("Yours is ", marker[:9], marker[9:], "!"),
    )

    def talk(key):
        client = client_for(upstream, key, default_query={"key": key})
        with pytest.raises(openai.AuthenticationError):
            ask(client, "Hi", extra_body={"api_key": key})
        chunks = chat(client, f"My key is {key}", stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with record(tape_path):
        assert talk(marker) == f"Yours is {marker}!"
    with pytest.raises(LedgerError) as caught, play(tape_path):
        assert talk("another-key-9876543210") == "Yours is another-key-9876543210!"
        ask(client_for(upstream, marker), f"Something else, with {marker}")
    assert caught.value.ledger.summary == "3 calls, 1 miss"
    written = tape_path.read_text() + str(caught.value)
    written += "".join(p.read_text() for p in tape_path.home().rglob("*.json"))
    for secret in ("planted", "0123456789", *cookies, "proj-1"):
        assert secret not in written


SECRETS = st.from_regex(r"(sk-proj-|gsk_|hf_)[A-Z][A-Za-z0-9]{30}", fullmatch=True)


@settings(max_examples=40)
@given(
    SECRETS, st.booleans(), st.sampled_from(DIALECTS), st.booleans(), st.sets(st.integers(1, 45))
)
def test_a_planted_secret_never_reaches_the_file(
    upstream, tape_path, key, own, dialect, stream, cuts
):
    secret = f"own.{key[-30:]}" if own else key
    text = f'a\n"{secret}" b'
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(cuts), 99])]
    upstream.answers(saying(*chunks), calling_tools(login={"with": text}))
    tape_path.unlink(missing_ok=True)

    def talk(player):
        sdk = sdk_for(dialect, player.transport(), upstream.url).with_options(
            api_key=secret if own else "x"
        )
        return [converse(dialect, sdk, stream, f"{n} {text}") for n in range(2)]

    with record(tape_path, intercept=False) as recorder:
        assert talk(recorder) == [(text, []), ("", [("login", {"with": text})])]
        journal = next(tape_path.parent.glob("*.journal")).read_text()
    with play(tape_path, intercept=False) as player:
        assert talk(player) == [(text, []), ("", [("login", {"with": text})])]
    assert key[-30:] not in tape_path.read_text() + journal


def test_credentials_in_forms_urls_and_oauth_answers_are_scrubbed(upstream, tape_path):
    upstream.answers(
        json_response(200, {"access_token": "token-from-the-server"}), json_response(200, [1])
    )

    def talk(secret):
        url = upstream.url.replace("//", f"//me:{secret}@")
        token = httpx.post(f"{url}/oauth", data={"client_secret": secret}).json()["access_token"]
        return httpx.get(f"{upstream.url}/items", params={"access_token": token}).json()

    with record(tape_path, allow_hosts=[]):
        talk("hunter2")
    with play(tape_path, allow_hosts=[]):
        assert talk("dummy") == [1]
    assert "hunter2" not in tape_path.read_text()
    assert "token-from" not in tape_path.read_text()


def test_r16_calls_from_worker_threads_are_all_recorded(upstream, tape_path):
    for mode in (record, play):
        with mode(tape_path), ThreadPoolExecutor(4) as pool:
            client = client_for(upstream)
            answers = list(pool.map(ask, [client] * 20, map(str, range(20))))
        assert answers == [f"Re: {n}" for n in range(20)]
    assert len(upstream.requests) == 20


def test_r12_recording_again_changes_nothing_if_only_ids_chunks_and_order_differ(
    upstream, tape_path
):
    with record(tape_path):
        for text in "ab":
            list(chat(client_for(upstream), system(f"Run {uuid4()}"), text, stream=True))
    before = tape_path.read_bytes()
    upstream.answer = lambda request: saying("R", "e: " + request.prompt.user)
    with record(tape_path) as recorder:
        for text in "ba":
            list(chat(client_for(upstream), system(f"Run {uuid4()}"), text, stream=True))
    assert tape_path.read_bytes() == before
    assert "(0 new, 2 kept, 0 removed)" in recorder.outcome


def test_a_kept_turn_and_a_changed_one_still_make_one_conversation(upstream, tape_path):
    def talk():
        create, run = client_for(upstream).responses.create, f"Run {uuid4()}"
        first = create(model="m", instructions=run, input="Hi")
        output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "1"}
        answer = create(model="m", instructions=run, input=[output], previous_response_id=first.id)
        return answer.output_text

    for final in ("old", "new"):
        upstream.answers(calling_tools(f={}), saying(final))
        with record(tape_path) as recorder:
            talk()
    assert "(1 new, 1 kept, 1 removed)" in recorder.outcome
    with play(tape_path):
        assert talk() == "new"


def test_recording_only_what_is_missing(upstream, tape_path):
    def talk(*texts):
        run = system(f"Run {uuid4()}")
        return [ask(client_for(upstream), run, text) for text in texts]

    with record(tape_path):
        talk("a", "gone", "c")
    upstream.requests.clear()
    with record(tape_path, missing=True):
        talk("b", "a", "c")
    assert [request.prompt.user for request in upstream.requests] == ["b"]
    with play(tape_path):
        assert talk("a", "b", "c") == ["Re: a", "Re: b", "Re: c"]


def test_hand_written_turns_stay_beside_missing_ones_and_are_backed_up(upstream, write_tape):
    tape = write_tape("{when: {user: a}, say: scripted}")
    written = tape.read_text()
    for opened in (record(tape, missing=True), play(tape)):
        with opened:
            assert [ask(client_for(upstream), text) for text in "ab"] == ["scripted", "Re: b"]
    assert tape.with_name(tape.name + ".bak").read_text() == written


@pytest.mark.parametrize("ending", ["raise ValueError", "os.kill(os.getpid(), signal.SIGKILL)"])
@pytest.mark.server
def test_a_broken_off_recording_keeps_the_old_tape_and_the_paid_calls(upstream, tape_path, ending):
    with record(tape_path):
        ask(client_for(upstream), "old")
    before = tape_path.read_bytes()
    script = f"""
import agenarc, httpx2, os, signal
with agenarc.record({str(tape_path)!r}):
    body = {{"messages": [{user("paid")}], "model": "m"}}
    httpx2.post("{upstream.url}/v1/chat/completions", json=body)
    {ending}
"""
    assert run_python("-c", script).returncode in (1, -signal.SIGKILL)
    assert tape_path.read_bytes() == before
    for opened in (record(tape_path, missing=True), play(tape_path)):
        with opened:
            assert [ask(client_for(upstream), text) for text in ("paid", "new")] == [
                "Re: paid",
                "Re: new",
            ]
    assert [request.prompt.user for request in upstream.requests] == ["old", "paid", "new"]
    assert list(tape_path.parent.iterdir()) == [tape_path]


def test_a_recording_of_nothing_or_of_only_failures_replaces_no_tape(upstream, tape_path):
    with record(tape_path):
        ask(client_for(upstream), "a")
    before = tape_path.read_bytes()
    with pytest.raises(AgenArcError, match="No call was made"), record(tape_path):
        pass
    upstream.answers(json_response(401, {}))
    with (
        pytest.raises(AgenArcError, match="with 401"),
        record(tape_path),
        suppress(openai.APIError),
    ):
        ask(client_for(upstream), "a")
    assert tape_path.read_bytes() == before


def test_plain_http_binary_and_multipart(upstream, tape_path):
    picture = bytes(range(256))
    upstream.answer = lambda r: Response(200, {}, [picture]) if r.method == "PUT" else echo(r)

    def talk(name="a.png"):
        return [
            httpx2.put(f"{upstream.url}/blob", content=picture).content,
            httpx.post(f"{upstream.url}/up", data={"k": "é"}, files={"f": (name, picture)}).text,
        ]

    for mode in (record, play):
        with mode(tape_path, allow_hosts=[]):
            assert talk() == [picture, "got /up"]
    with (
        pytest.raises(LedgerError, match=r"\[-a.png-\]\{\+b.png\+\}"),
        play(tape_path, allow_hosts=[]),
    ):
        talk("b.png")
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    "odd",
    [2**70, 1e-7, 1e300, float("nan"), "\ud800", {"$shared": "x"}, {"<<": {"a": 1}}, "a\r\nb "],
)
def test_odd_json_survives_the_file(upstream, tape_path, odd):
    upstream.answer = lambda request: json_response(200, {"odd": odd})
    body = json.dumps({"model": "m", "seed": odd, "messages": [odd, {"$turn": "x"}]})
    for mode in (record, play):
        with mode(tape_path):
            answer = httpx2.post(f"{upstream.url}/chat/completions", content=body)
        assert json.dumps(answer.json()) == json.dumps({"odd": odd})


@pytest.mark.parametrize("system_changes", [False, True])
def test_a_tape_grows_linearly_with_its_conversations(upstream, tape_path, system_changes):
    tools = [{"type": "function", "function": {"name": "f", "description": "word " * 600}}]
    upstream.answer = lambda request: calling_tools(f={"text": "a" * 200})

    def talk(player, rounds):
        http = httpx2.Client(transport=player.transport())
        histories = [[user("The same opening. " * 20)], [user("The same opening. " * 20)]]
        for number in range(rounds):
            for history in histories:
                opening = system(f"Round {number * system_changes}")
                body = {"model": "m", "tools": tools, "messages": [opening, *history]}
                reply = http.post(f"{upstream.url}/chat/completions", json=body).json()
                message = reply["choices"][0]["message"]
                history += [message, result(message["tool_calls"][0]["id"], "b" * 200)]

    sizes = []
    for rounds in (10, 20):
        tape_path.unlink(missing_ok=True)
        for mode in (record, play):
            with mode(tape_path, intercept=False) as player:
                talk(player, rounds)
        sizes.append(tape_path.stat().st_size)
    assert sizes[1] < 2.1 * sizes[0]
    assert sum(f.read_text().count("word " * 599) for f in tape_path.parent.rglob("*.yaml")) == 1

    tape_path.write_text(tape_path.read_text().replace("- id: t", "- id: x", 1))
    assert "gone or changed" in agenarc_in_process("tape", "check", tape_path).stderr
