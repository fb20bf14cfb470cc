"""Run by test_seams.py, in a process where this folder is an installed package."""

import json
import os
from contextlib import suppress
from uuid import uuid4

import pytest
import toyhttp
from astro_sdk import AstroError, ask

from agenarc import LedgerError, play, record
from agenarc.tape import (
    Message,
    Prompt,
    Request,
    Upstream,
    accept_drift,
    attached,
    child_environment,
    dialect_named,
    open_player,
)
from tests.support import NOWHERE
from tests.upstream import saying

A, B = str(uuid4()), str(uuid4())
SECRET = "made-up-9f8e7d6c5b4a"


@pytest.mark.parametrize("stream", [False, True])
def test_a_script_speaks_the_dialect(write_tape, stream):
    turn = "{when: {model: star, system: kind}, say: [a, b], call: [{name: f, args: {n: 1}}]}"
    with play(write_tape(turn)) as player:
        said = ask(NOWHERE, "Hi", stream=stream, rules="Be kind", skills={"f": ["n"]})
    assert said == ("ab", [{"skill": "f", "with": '{"n": 1}'}])
    (call,) = player.calls
    assert (call.prompt.model, call.prompt.stream, call.prompt.user) == ("star-1", stream, "Hi")
    assert (call.reply.text, call.reply.calls[0].args) == ("ab", {"n": 1})
    assert call.reply.usage.input > 0
    assert call.offered_tools == {"f": {"n"}}


def test_faults_misses_and_refusals_have_the_dialects_shape(write_tape):
    tape = write_tape("{error: 429, message: Slow}", "error: timeout", "{say: It, cut: true}")
    with pytest.raises(LedgerError, match="1 miss, 1 refusal"), play(tape):
        for error, text in ((AstroError, "429, 'Slow'"), (TimeoutError, None), (OSError, None)):
            with pytest.raises(error, match=text):
                ask(NOWHERE, "Hi", stream=True)
        with pytest.raises(AstroError, match=r"dialogue\[0\] is a result"):
            ask(NOWHERE, {"resultOf": "f", "words": "18"})
        with pytest.raises(AstroError, match="tape miss"):
            ask(NOWHERE, "Hi")


def test_a_binary_stream_is_recorded_scrubbed_and_bound(upstream, tape_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    upstream.answers(saying(A[:9], f"{A[9:]} {SECRET[:9]}", SECRET[9:]))
    with record(tape_path):
        assert ask(upstream.url, "Hi", stream=True, rules=f"Job {A}")[0] == f"{A} {SECRET}"
    with play(tape_path):
        assert ask(upstream.url, "Hi", stream=True, rules=f"Job {B}")[0] == f"{B} {SECRET}"
    assert len(upstream.requests) == 1


def test_a_binary_stream_is_shown_and_plays_as_edited(upstream, tape_path):
    upstream.answers(saying("It is ", "sunny."))
    with record(tape_path):
        ask(upstream.url, "Hi", stream=True)
    tape_path.write_text(tape_path.read_text().replace("say: It is sunny.", "say: It pours again."))
    with play(tape_path):
        assert ask(upstream.url, "Hi", stream=True)[0] == "It pours again."


@pytest.mark.parametrize("change", [{"model": "star-2"}, {"stream": True}, {"rules": "New"}])
def test_what_the_url_or_the_body_says_can_drift_and_be_accepted(upstream, tape_path, change):
    with record(tape_path):
        ask(upstream.url, "Hi")
    with pytest.raises(LedgerError, match="1 drift"), play(tape_path):
        assert ask(upstream.url, "Hi", **change)[0] == "Re: Hi"
    accept_drift(tape_path, other_model="model" in change)
    with play(tape_path):
        assert ask(upstream.url, "Hi", **change)[0] == "Re: Hi"
    with pytest.raises(LedgerError, match=r"\[-Hi-\]\{\+Ho\+\}"), play(tape_path):
        ask(upstream.url, "Ho", **change)


def test_a_recording_goes_to_the_dialects_address_with_its_key(upstream, tape_path, monkeypatch):
    recorder = open_player(tape_path, "all", upstream=Upstream(api_key=SECRET))
    with attached(recorder):
        with pytest.raises(AstroError, match="has no address"):
            ask("http://tape.invalid", "Hi")
        monkeypatch.setenv("ASTRO_URL", f"{upstream.url}/v7")
        assert ask("http://tape.invalid", "Hi")[0] == "Re: Hi"
    (request,) = upstream.requests
    assert (request.path, request.headers["x-astro-auth"]) == ("/v7/models/star-1:ask", SECRET)


def test_the_dialects_variables_are_set(write_tape):
    with play(write_tape()):
        assert "placeholder" in os.environ["ASTRO_PASS"]
    assert child_environment(NOWHERE, recording=False)["ASTRO_URL"] == NOWHERE


def test_a_question_reads_back_as_it_was_written():
    dialect = dialect_named("astro")
    prompt = Prompt("star-1", (Message("system", "Judge"), Message("user", "Hi")))
    assert dialect.read_request(dialect.write_request(prompt)) == prompt


def test_three_methods_make_a_dialect_that_streams(upstream, tape_path):
    def talk():
        body = {"messages": [{"role": "user", "content": "Hi"}], "stream": True}
        _, _, chunks = toyhttp.post(f"{upstream.url}/api/talk", json.dumps(body).encode(), {})
        return [json.loads(line)["response"] for line in b"".join(chunks).splitlines()]

    for mode in (record, play):
        with mode(tape_path) as player:
            assert talk() == ["Re: ", "Hi", ""]
        assert (player.calls[0].reply.text, player.calls[0].reply.finish) == ("Re: Hi", "stop")
    assert len(upstream.requests) == 1


def test_the_library_is_routed_like_any_other(upstream, write_tape):
    real = toyhttp.post
    with pytest.raises(LedgerError, match="1 call, 1 miss"), play(write_tape()):
        assert toyhttp.post(f"{upstream.url}/orders", b"", {})[2] == [b"got /orders"]
        assert toyhttp.post(f"{NOWHERE}/v1/traces", b"", {})[0] == 200
        assert toyhttp.post(f"{NOWHERE}/orders", b"", {})[0] == 400
    assert toyhttp.post is real


def break_dialect(monkeypatch, method):
    def fail(*args):
        raise KeyError("words")

    monkeypatch.setattr(dialect_named("astro"), method, fail)


@pytest.mark.parametrize("method", ["recognises", "read_item", "write_reply", "write_error"])
def test_an_agent_cannot_swallow_a_dialects_exception(write_tape, monkeypatch, method):
    break_dialect(monkeypatch, method)
    tape = write_tape("{error: 429, times: any}" if "error" in method else "{say: Hi, times: any}")
    reason = r"refusal: handling it failed at .*checks.py:\d+: KeyError: 'words'"
    with pytest.raises(LedgerError, match=reason), play(tape) as player, suppress(Exception):
        ask(NOWHERE, "Hi")
    assert [call.messages for call in player.calls] == [()]


def test_a_refusal_is_entered_though_the_dialect_cannot_write_it(write_tape, monkeypatch):
    break_dialect(monkeypatch, "write_error")
    with pytest.raises(LedgerError, match="1 refusal"), play(write_tape()) as player:
        player.refuse(Request("POST", f"{NOWHERE}/v7/models/star-1:ask", {}, b"{}"), "no.")


def test_a_dialects_exception_fails_a_recording(upstream, tape_path, monkeypatch):
    break_dialect(monkeypatch, "read_reply")
    request = Request("POST", f"{upstream.url}/v7/models/star-1:ask", {}, b'{"dialogue": []}')
    with pytest.raises(LedgerError, match="KeyError: 'words'"), record(tape_path) as recorder:
        take = recorder.respond(request)
        take.begin(200, {})
        take.feed(b'{"words": "Hi"}')
        with suppress(Exception):
            take.end("closed")
    assert not tape_path.exists()
