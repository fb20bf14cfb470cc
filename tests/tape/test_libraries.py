"""Each HTTP library plays and records, with live streams and its own exceptions."""

import gzip
import json
import threading
from contextlib import nullcontext

import pytest

from agenarc import LedgerError, play, record
from agenarc.tape import Recorder, Response, attached, read_tape
from agenarc.tape import Upstream as NamedUpstream
from tests.support import user
from tests.tape.libraries import LIBRARIES
from tests.upstream import SSE, Upstream, chat_event

BODY = {"model": "m", "messages": [user("Hi")]}
STREAMED = BODY | {"stream": True}
CHAT = "/v1/chat/completions"
EVENTS = [chat_event("One"), chat_event("Two", "stop"), b"data: [DONE]\n\n"]


@pytest.fixture(params=LIBRARIES)
def library(request):
    return LIBRARIES[request.param]


def said(answer):
    return json.loads(b"".join(answer[1]))["choices"][0]["message"]["content"]


def recorded(tape_path):
    return [turn.response for turn in read_tape(tape_path).turns]


def test_a_script_answers_on_loopback_and_at_any_host(library, upstream, write_tape):
    with play(write_tape("say: here", "say: there", "error: 429")) as player:
        assert said(library.post(upstream.url + CHAT, BODY)) == "here"
        assert said(library.post(f"https://models.invalid{CHAT}?v=1", BODY)) == "there"
        assert library.post(upstream.url + CHAT, BODY)[0] == 429
    assert player.calls[1].request.url == f"https://models.invalid{CHAT}?v=1"
    assert upstream.requests == []


def test_a_call_is_recorded_once_and_replays_in_every_library(library, upstream, tape_path):
    with record(tape_path) as recorder:
        assert said(library.post(upstream.url + CHAT, BODY)) == "Re: Hi"
    assert len(recorder.calls) == 1
    for other in LIBRARIES.values():
        with play(tape_path):
            assert said(other.post(upstream.url + CHAT, BODY)) == "Re: Hi"
    assert [request.json for request in upstream.requests] == [BODY]


def test_a_miss_never_goes_live(library, upstream, write_tape):
    with pytest.raises(LedgerError, match="1 miss"), play(write_tape()):
        assert library.post(upstream.url + CHAT, BODY)[0] == 400
    assert upstream.requests == []


@pytest.mark.parametrize("path", ["/health", "/v1/messages"])
def test_other_loopback_traffic_stays_real(library, upstream, write_tape, path):
    with play(write_tape()) as player:
        status, chunks = library.post(upstream.url + path, {"to": "x"})
    assert (status, b"".join(chunks)) == (200, f"got {path}".encode())
    assert player.calls == []


def test_a_stream_is_live_while_recording_and_in_chunks_on_replay(library, upstream, tape_path):
    was_heard, chunks = threading.Event(), []

    def events():
        yield EVENTS[0]
        if was_heard.wait(20):
            yield from EVENTS[1:]

    upstream.answer = lambda request: Response(200, SSE, events())
    with record(tape_path):
        library.post(upstream.url + CHAT, STREAMED, lambda c: (chunks.append(c), was_heard.set()))
    assert b"".join(chunks) == b"".join(EVENTS)
    assert recorded(tape_path)[0].breaks is None
    with play(tape_path):
        _, played = library.post(upstream.url + CHAT, STREAMED)
    assert [b"One" in played[0], b"Two" in played[1], played[2:]] == [True, True, EVENTS[2:]]


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("fault", ["disconnect", "timeout"])
def test_a_fault_raises_the_same_live_recording_and_on_replay(
    library, upstream, tape_path, fault, has_begun
):
    was_heard, is_over = threading.Event(), threading.Event()

    def events():
        yield EVENTS[0]
        (is_over if fault == "timeout" else was_heard).wait(60)

    def answer(request):
        if not has_begun and fault == "timeout":
            is_over.wait(60)
        return Response(200 if has_begun else None, SSE, events(), "disconnect")

    def hear(chunk):
        heard.append(chunk)
        was_heard.set()

    upstream.answer, seen = answer, []
    on_disconnect = library.on_cut if has_begun else library.on_drop
    expected, timeout = (library.on_timeout, 0.3) if fault == "timeout" else (on_disconnect, 60)
    for mode in (nullcontext, record, play):
        heard = []
        was_heard.clear()
        with mode(tape_path), pytest.raises(expected) as raised:
            library.post(upstream.url + CHAT, STREAMED, hear, timeout)
        seen.append((raised.type, b"One" in b"".join(heard)))
    is_over.set()
    assert seen == [(seen[0][0], has_begun)] * 3
    assert [response.breaks for response in recorded(tape_path)] == [fault]
    assert len(upstream.requests) == 2


def test_a_stream_that_the_caller_leaves_is_kept_as_far_as_it_came(library, upstream, tape_path):
    is_over = threading.Event()

    def events():
        yield EVENTS[0]
        is_over.wait(60)

    upstream.answer = lambda request: Response(200, SSE, events())
    for mode in (record, play):
        with mode(tape_path) as player:
            with pytest.raises(ZeroDivisionError):
                library.post(upstream.url + CHAT, STREAMED, lambda chunk: 1 / 0)
            assert player.calls[0].response.breaks == "closed"
            assert b"One" in player.calls[0].response.content
    is_over.set()


def test_a_compressed_answer_is_stored_readably(library, upstream, tape_path):
    reply = {"choices": [{"message": {"content": "Squeezed"}, "finish_reason": "stop"}]}
    headers = {"content-type": "application/json", "content-encoding": "gzip"}
    upstream.answers(Response(200, headers, [gzip.compress(json.dumps(reply).encode())]))
    for mode in (record, play):
        with mode(tape_path):
            assert said(library.post(upstream.url + CHAT, BODY)) == "Squeezed"
    assert "Squeezed" in tape_path.read_text()


def test_a_recording_goes_to_the_named_upstream(library, upstream, tape_path):
    with Upstream() as named:
        recorder = Recorder(tape_path, upstream=NamedUpstream(f"{named.url}/v1", "named-key"))
        with attached(recorder):
            assert said(library.post(upstream.url + CHAT, BODY)) == "Re: Hi"
        recorder.close()
    (sent,) = named.requests
    assert (sent.headers["authorization"], sent.headers["host"]) == (
        "Bearer named-key",
        named.url[7:],
    )
    assert upstream.requests == []
