"""A recording loses no answer, and changes no more of a tape than it must."""

import asyncio
import difflib
import json
import shlex
import subprocess
import tracemalloc
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import httpcore
import httpx2
import pytest
import time_machine

from agenarc import AgenArcError, LedgerError, play, record
from agenarc.tape import (
    Recorder,
    RecordingOptions,
    Usage,
    accept_drift,
    attached,
    ending,
    read_tape,
    save_tape,
)
from agenarc.tape.wire import Request, Response, decode_reply, encode_reply, json_response
from tests.support import ask, chat, client_for, python_in_fork, result, system, user
from tests.upstream import SSE, calling_tools, chat_event, echo, saying

QUOTA = json_response(429, {"error": {"message": "No more", "type": "insufficient_quota"}})
SLOW_DOWN = json_response(429, {"error": {"message": "Slow down"}}, {"retry-after": "0.01"})
FAILURES = {
    "quota": QUOTA,
    "key": json_response(401, {}),
    "outage": json_response(503, {}),
    "dropped": Response(None, breaks="disconnect"),
    "error under 200": json_response(200, {"error": {"message": "Upstream failed"}}),
    "cut": Response(200, SSE, [chat_event("It")], "disconnect"),
    "error in a choice": json_response(
        200, {"choices": [{"message": {"content": ""}, "error": {"code": 502}}]}
    ),
    "a proxy's page": Response(200, {"content-type": "text/html"}, [b"<html>Sign in</html>"]),
    "empty": Response(200),
    "finished by an error": json_response(
        200, {"choices": [{"message": {"content": "It"}, "finish_reason": "error"}]}
    ),
    "a stream that just ends": Response(200, SSE, [chat_event("It")]),
}


@pytest.fixture
def talk(upstream):
    """An agent that swallows every error."""
    with client_for(upstream) as client:

        def say(text, prompt):
            try:
                return ask(client, system(prompt), text)
            except Exception:
                return "Sorry"

        yield lambda texts, prompt="Be brief.": [say(text, prompt) for text in texts]


def asked(upstream):
    texts = "".join(request.prompt.user for request in upstream.requests)
    upstream.requests.clear()
    return texts


def beside(tape):
    return sorted(p.name.removeprefix(tape.name) for p in tape.parent.iterdir() if p != tape)


def changed_lines(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line for line in list(lines)[2:] if line[0] in "+-"]


@pytest.mark.parametrize("prompt", ["Be brief.", "Be warm."])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_replaces_no_answer(upstream, tape_path, talk, failure, prompt):
    with record(tape_path):
        talk("ab")
    before = tape_path.read_bytes()
    upstream.answers(saying("Newer"), FAILURES[failure])
    with pytest.raises(AgenArcError, match="--keep-failures"), record(tape_path):
        talk("ab", prompt)
    assert tape_path.read_bytes() == before
    upstream.answer = echo
    asked(upstream)
    for opened in (record(tape_path, missing=True), play(tape_path)):
        with opened:
            assert talk("ab", prompt) == ["Newer", "Re: b"]
    assert asked(upstream) == ("" if prompt == "Be brief." else "b")


def test_a_stream_with_no_finish_replaces_only_another_like_it(upstream, tape_path):
    def run(opened, *chunks):
        upstream.answers(Response(200, SSE, [*chunks, b"data: [DONE]\n\n"]))
        with opened, client_for(upstream) as client:
            return "".join(c.choices[0].delta.content for c in chat(client, "Hi", stream=True))

    for text in ("One", "Two"):
        run(record(tape_path), chat_event(text))
        assert run(play(tape_path)) == text
    run(record(tape_path), chat_event("Whole", "stop"))
    with pytest.raises(AgenArcError, match="no whole reply"):
        run(record(tape_path), chat_event("Who"))
    assert run(record(tape_path, missing=True)) == run(play(tape_path)) == "Whole"


@pytest.mark.parametrize("failure", ["empty", "a proxy's page", "finished by an error"])
def test_a_drift_plays_the_answer_and_not_the_failure_before_it(upstream, tape_path, talk, failure):
    upstream.answers(FAILURES[failure], saying("Yes"))
    with record(tape_path):
        talk("aa")
    with pytest.raises(LedgerError, match="1 drift"), play(tape_path):
        said = talk("a", "Be warm.")
    assert said == ["Yes"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", {"choices": [{"message": {}, "finish_reason": "error"}]}),
        (
            "/v1/models/m:generateContent",
            {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        ),
        ("/model/m/converse", {"output": {"message": {}}, "stopReason": "malformed_tool_use"}),
    ],
)
def test_a_finish_that_is_an_error_is_no_stop(path, body):
    asked = b'{"messages":[{"role":"user","content":[]}],"contents":[]}'
    request = Request("POST", f"https://a.invalid{path}", {}, asked)
    response = json_response(200, body)
    assert (decode_reply(response, request.dialect).finish, response.is_success) == (None, False)


def test_one_of_two_equal_calls_fails(upstream, tape_path, talk):
    with record(tape_path):
        talk("aa")
    upstream.answers(QUOTA, saying("Re: ", "a"))
    with pytest.raises(AgenArcError, match="with 429"), record(tape_path):
        talk("aa")


def test_a_failure_that_the_user_wants_is_kept_and_so_is_the_old_tape(upstream, tape_path, talk):
    with record(tape_path):
        talk("ab")
    upstream.answers(saying("Re: ", "a"), QUOTA)
    with record(tape_path, keep_failures=True) as recorder:
        talk("ab")
    with play(tape_path):
        assert talk("ab") == ["Re: a", "Sorry"]
    assert f"kept as {tape_path.name}.bak" in recorder.outcome
    tape_path.with_name(f"{tape_path.name}.bak").replace(tape_path)
    with play(tape_path):
        assert talk("ab") == ["Re: a", "Re: b"]


@pytest.mark.parametrize("failure", FAILURES)
def test_missing_asks_again_for_a_failure(upstream, tape_path, talk, failure):
    upstream.answers(saying("Re: a"), FAILURES[failure], saying("Re: b"))
    with record(tape_path):
        talk("ab")
    for opened in (record(tape_path, missing=True), play(tape_path)):
        with opened:
            assert talk("ab") == ["Re: a", "Re: b"]
    assert (asked(upstream), len(read_tape(tape_path).turns), beside(tape_path)) == ("abb", 2, [])


def raw(content, kind="application/json", status=200):
    return Response(status, {"content-type": kind}, [content.encode()])


CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
GEMINI, OLLAMA, EMBEDDINGS = "/v1beta/models/m:generateContent", "/api/chat", "/v1/embeddings"
ODD_ANSWERS = {
    "an empty reply": (CHAT, raw('{"choices": [{"message": {}, "finish_reason": "length"}]}')),
    "a reply about errors": (CHAT, saying('{"error": {"code": 1}, "finish_reason": "error"}')),
    "a stream of another type": (CHAT, raw(chat_event("Hi", "stop").decode(), "text/plain")),
    "JSON of another type": (CHAT, raw('{"choices": [{"message": {}}]}', "text/html")),
    "a block of a new kind": (MESSAGES, raw('{"content": [{"type": "hologram"}]}')),
    "in the background": (RESPONSES, raw('{"status": "queued", "error": null, "output": []}')),
    "a blocked prompt": (GEMINI, raw('{"promptFeedback": {"blockReason": "SAFETY"}}')),
    "vectors": (EMBEDDINGS, raw('{"data": [{"embedding": [1]}]}')),
    "a page of another server": ("/page", raw("<html></html>", "text/html")),
}
NO_ANSWERS = {
    "no choices": (CHAT, raw('{"id": "c", "choices": []}')),
    "null": (CHAT, raw("null")),
    "half of the JSON": (CHAT, raw('{"choices": [{"mess')),
    "a stream that ends badly": (CHAT, Response(200, SSE, [chat_event("It", "error")])),
    "only comments": (CHAT, Response(200, SSE, [b": waiting\n\n", b"data: [DONE]\n\n"])),
    "sent to a sign-in page": (CHAT, Response(302, {"location": "/sign-in"})),
    "an error's type": (MESSAGES, raw('{"type": "error", "error": {"type": "overloaded_error"}}')),
    "failed": (RESPONSES, raw('{"id": "r", "status": "failed", "output": []}')),
    "a page for vectors": (EMBEDDINGS, raw("<!DOCTYPE html><p>Sign in", "text/html")),
} | {
    f"a gateway's words at {path}": (path, raw('{"detail": "Try later"}'))
    for path in (CHAT, MESSAGES, RESPONSES, GEMINI, OLLAMA)
}


@pytest.mark.parametrize("name", ODD_ANSWERS | NO_ANSWERS)
def test_only_what_is_no_reply_at_all_is_asked_for_again(tape_path, name):
    path, response = (ODD_ANSWERS | NO_ANSWERS)[name]
    body = {"model": "m", "max_tokens": 9, "messages": [user("a")], "input": "a", "contents": []}
    request = Request("POST", f"http://model.test{path}", {}, json.dumps(body).encode())
    response = response if isinstance(response, Response) else encode_reply(response, request)
    went_live = []
    for _ in range(2):
        recorder = Recorder(tape_path, missing=True)
        take = recorder.respond(request)
        went_live.append(not isinstance(take, Response))
        if went_live[-1]:
            take.begin(response.status, response.headers)
            take.feed(response.content)
            take.end()
        recorder.close()
    assert went_live == [True, name in NO_ANSWERS]


@pytest.mark.parametrize("uncommitted", [None, "all", "an edit", "shared values"])
def test_no_copy_is_made_of_a_tape_that_git_has(upstream, tmp_path, talk, uncommitted):
    def git(*arguments):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.test", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *arguments], cwd=tmp_path, check=True, capture_output=True)

    path, prompt = tmp_path / "my evals" / "a[1].tape.yaml", "Be brief. " * 100
    with record(path):
        talk("a", prompt)
    git("init")
    if uncommitted != "all":
        git("add", str(path if uncommitted == "shared values" else path.parent))
        git("commit", "-m", "Record")
    if uncommitted == "an edit":
        path.write_text(f"# Mine\n{path.read_text()}")
    upstream.answers(saying("Newer"))
    with record(path) as recorder:
        talk("a", "Be warm.")
    assert len(list(path.parent.glob("*.bak"))) == bool(uncommitted)
    if not uncommitted:
        for value in path.parent.glob("_shared/*"):
            value.unlink()
        git(*shlex.split(recorder.outcome.partition("back: git ")[2]))
        with play(path):
            assert talk("a", prompt) == ["Re: a"]


@pytest.mark.parametrize("where", ["ours", "theirs", "base", "a side that does not open"])
def test_the_backup_of_a_conflict_has_no_secret(tape_path, talk, where):
    key, password = "ghp_" + "aB3dE5gH7jK9" * 3, "Zq81mPw04xLr7"
    with record(tape_path):
        talk(["WORDS", "b"])
    clean = tape_path.read_text()
    leaky = clean.replace("content: WORDS", f"content: {key}\n        password: {password}")
    if where == "a side that does not open":
        leaky, where = f"unknown: 1\n{leaky}", "theirs"
    ours, base, theirs = (leaky if where == side else clean for side in ("ours", "base", "theirs"))
    assert key in leaky
    tape_path.write_text(f"<<<<<<< a\n{ours}||||||| b\n{base}=======\n{theirs}>>>>>>> c\n")
    with record(tape_path):
        talk("a")
    kept = tape_path.with_name(f"{tape_path.name}.bak").read_text()
    assert ("Re: b" in kept, key in kept, password in kept) == (True, False, False)


def test_an_sdks_retry_changes_no_line(upstream, tape_path):
    upstream.answers(saying("Yes"), SLOW_DOWN, saying("Yes"))
    written = set()
    for _ in range(2):
        with record(tape_path):
            ask(client_for(upstream, max_retries=1), "a")
        written.add(tape_path.read_bytes())
    assert len(written) == 1


def test_missing_only_adds(upstream, tape_path, talk):
    with record(tape_path):
        talk("abc")
    before = tape_path.read_text()
    with record(tape_path, missing=True):
        talk("a")
    assert tape_path.read_text() == before
    with record(tape_path, missing=True):
        talk("ad")
    assert all(line[0] == "+" for line in changed_lines(before, tape_path.read_text()))
    for texts in ("ad", "abcd"):
        with play(tape_path):
            assert talk(texts) == [f"Re: {text}" for text in texts]
    with pytest.raises(LedgerError, match="unused"), play(tape_path):
        talk("abc")
    assert (asked(upstream), beside(tape_path)) == ("abcd", [])


def test_each_tape_that_loses_an_answer_is_kept(tape_path, talk):
    texts = []
    for run in ("abc", "ab", "ab", "a"):
        with record(tape_path):
            talk(run)
        texts.append(tape_path.read_text())
    assert beside(tape_path) == [".2.bak", ".bak"]
    assert [
        (tape_path.parent / (tape_path.name + end)).read_text() for end in beside(tape_path)
    ] == [texts[1], texts[0]]


@pytest.mark.parametrize("way", ["record", "accept"])
def test_rewriting_a_tape_keeps_every_comment(tape_path, talk, way):
    with record(tape_path):
        talk(["é #1", "b"])
    head, _, last = tape_path.read_text().rpartition("\n- ")
    head = head.replace("version: 2", "version: 2  # new").replace(
        "finish: stop", "finish: stop # ok"
    )
    tape_path.write_text(f"# Top\n{head}\n# Slow\n- {last}")
    for prompt in ("Be warm.", "Be kind."):
        with suppress(LedgerError), (record if way == "record" else play)(tape_path):
            talk(["é #1", "b"], prompt)
        assert way == "record" or accept_drift(tape_path)
        expected = "# Top\n# At version: new\n# At turn 1: ok\n# At turn 2: Slow\n"
        assert read_tape(tape_path).comments == expected


def test_a_second_recording_fails_before_it_pays(upstream, tape_path, talk):
    (link := tape_path.with_name("link.tape.yaml")).symlink_to(tape_path)
    with record(tape_path):
        talk("a")
        for path in (tape_path, link):
            with pytest.raises(AgenArcError, match="another run"), record(path, missing=True):
                talk("b")
    assert (asked(upstream), beside(tape_path)) == ("a", [link.name])


@pytest.mark.server
def test_a_full_disk_fails_the_recording_and_loses_no_answer(upstream, tape_path, talk):
    texts = [letter * 1000 for letter in "abcdefgh"]
    script = f"""
import agenarc, contextlib, resource, openai
resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
client = openai.OpenAI(base_url="{upstream.url}/v1", api_key="unused")
with agenarc.record({str(tape_path)!r}):
    for letter in "abcdefgh":
        with contextlib.suppress(Exception):
            messages = [{system("Be brief.")}, dict(role="user", content=letter * 1000)]
            client.chat.completions.create(model="m", messages=messages)
"""
    done = python_in_fork("-c", script)
    assert done.returncode == 1
    assert f"the disk that holds {tape_path.parent}" in done.stderr
    assert not tape_path.exists()
    assert len(upstream.requests) < len(texts)
    with record(tape_path, missing=True):
        talk(texts)
    assert (asked(upstream), beside(tape_path)) == ("".join(texts), [])


KILLED_AT_EACH_STEP = """
import filelock, httpx2, itertools, os, shutil, signal, sys
from agenarc.tape import Player, Proof, Recorder, RecordingOptions, ending, read_unproven
from pathlib import Path

def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and ".tape.yaml" in str(arguments[0]):
        left -= not (event == "open" and "a" in (arguments[1] or ""))  # no answer is out yet
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)

def talk(player):
    with ending(player), httpx2.Client(transport=player.transport()) as http:
        for text in "ab":
            said = [dict(role="system", content=str(step)), dict(role="user", content=text)]
            http.post(sys.argv[2], json=dict(model="m", messages=said))

def record_and_prove():
    with Proof(path) as proof:
        talk(recorder := Recorder(path, options=RecordingOptions(sets_aside=True)))
        talk(player := Player(read_unproven(path), path, proves=True))
        proof.accept(recorder.set_aside, player.varies)

for step in itertools.count():
    (path := Path(str(step), "t.tape.yaml")).parent.mkdir()
    shutil.copy(sys.argv[1], path)
    if not step:
        record_and_prove()  # so that the forks have nothing left to import
    elif not os.fork():
        left = step
        sys.addaudithook(count)
        record_and_prove()
        os._exit(0)
    elif os.waitstatus_to_exitcode(status := os.wait()[1]) != -signal.SIGKILL:
        os._exit(bool(status))
"""


@pytest.mark.server
def test_a_kill_at_any_use_of_a_file_leaves_a_tape_and_every_answer(upstream, tmp_path, talk):
    with record(old := tmp_path / "old.tape.yaml"):
        talk("xy")
    url = f"{upstream.url}/v1/chat/completions"
    done = python_in_fork("-c", KILLED_AT_EACH_STEP, old, url, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    paths = list(tmp_path.glob("*/t.tape.yaml"))
    assert len(paths) > 10
    for path in paths:
        step = path.parent.name
        assert len(read_tape(path).turns) == 2
        assert old.read_bytes() in [file.read_bytes() for file in path.parent.glob("t.*")]
        for opened in (record(path, missing=True), play(path)):
            with opened:
                assert talk("ab", step) == ["Re: a", "Re: b"]
        assert [r.prompt.user for r in upstream.requests if r.prompt.system == step] == ["a", "b"]


def test_a_tape_with_conflict_markers_is_recorded_again_and_kept(upstream, tape_path, talk):
    sides = []
    for text in "ab":
        with record(side := tape_path.parent / "sides" / f"{text}.tape.yaml"):
            talk(text)
        sides.append(side.read_text())
    conflict = f"ignore: [seed]\n<<<<<<< HEAD\n{sides[0]}=======\n{sides[1]}>>>>>>> other\n"
    for missing, paid in ((True, "ab"), (False, "ab")):
        tape_path.write_text(conflict)
        for opened in (record(tape_path, missing=missing), play(tape_path)):
            with opened:
                assert talk("ab") == ["Re: a", "Re: b"]
        assert (asked(upstream), read_tape(tape_path).ignore) == (paid, ["seed"])
        assert tape_path.with_name(f"{tape_path.name}.bak").read_text() == conflict


def test_recording_again_replaces_a_turn_without_usage(upstream, tape_path):
    for usage, options in ((None, {}), (Usage(3, 4), {"include_usage": True})):
        upstream.answers(replace(saying("Japan"), usage=usage))
        with record(tape_path):
            list(chat(client_for(upstream), "Where?", stream=True, stream_options=options))
    with play(tape_path) as player:
        list(chat(client_for(upstream), "Where?", stream=True, stream_options=options))
    assert player.calls[0].reply.usage.output == 4


def test_a_cache_hit_changes_no_line(upstream, tape_path, talk):
    written = set()
    for cached in (0, 2):
        upstream.answers(replace(saying("Yes"), usage=Usage(3, 4, cached)))
        with record(tape_path):
            talk("a")
        written.add(tape_path.read_bytes())
    assert len(written) == 1


@pytest.mark.parametrize("form", ["%A", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_tape_that_tells_the_time_gains_a_turn_days_later(
    upstream, tape_path, talk, form, missing
):
    def on_day(day, opened, texts):
        with time_machine.travel(datetime(2030, 3, day, 12, day, tzinfo=UTC)), opened:
            return [talk(text, f"It is {datetime.now():{form}}.")[0] for text in texts]

    on_day(1, record(tape_path), "ac")
    on_day(4, record(tape_path, missing=missing), "abc")
    assert on_day(9, play(tape_path), "abc") == ["Re: a", "Re: b", "Re: c"]
    assert asked(upstream) == ("acb" if missing else "acabc")


def test_a_secret_that_shows_late_leaves_the_journal_and_the_backup(upstream, tape_path, talk):
    key = "k3y-Zq81mPw04xLr7"
    with record(tape_path):
        talk([f"Old {key}"])
    with record(tape_path):
        talk([f"New {key}"])
        ask(client_for(upstream, key), "Hello")
        assert key not in tape_path.with_name(f"{tape_path.name}.journal").read_text()
    assert beside(tape_path) == [".bak"]
    assert not [path for path in tape_path.parent.iterdir() if key in path.read_text()]


def test_the_unused_answers_of_a_stopped_recording_are_put_away(tape_path, talk, home):
    with pytest.raises(KeyboardInterrupt), record(tape_path):
        raise KeyboardInterrupt(talk("a"))
    with record(tape_path) as recorder:
        talk("b")
    (kept,) = home.rglob("*.journal")
    assert (str(kept) in recorder.outcome, beside(tape_path)) == (True, [])
    kept.rename(f"{tape_path}.journal")
    with record(tape_path, missing=True) as recorder:
        assert talk("ab") == ["Re: a", "Re: b"]
    assert not recorder.ledger.of("recorded")


def use_a_tool(upstream, prompt, question="Where?"):
    client = client_for(upstream)
    message = chat(client, system(prompt), question).choices[0].message
    said = {"role": "assistant", "tool_calls": [c.model_dump() for c in message.tool_calls]}
    return ask(client, system("Sum up."), question, said, result(message.tool_calls[0].id, "1"))


def test_a_changed_prompt_changes_its_line_and_the_date(upstream, tape_path):
    texts = []
    for prompt in ("Be brief.", "Be brief.", "Be warm."):
        upstream.answers(calling_tools(f={}), saying("Japan"))
        with record(tape_path):
            use_a_tool(upstream, prompt)
        texts.append(tape_path.read_text())
    assert texts[0] == texts[1]
    changed = [line for line in changed_lines(*texts[1:]) if "recorded_at" not in line]
    assert (len(changed), beside(tape_path)) == (2, [])
    tape = read_tape(tape_path)
    first, second = tape.turns
    assert tape.zone
    assert tape.recorded_at.tzinfo
    assert 0 <= first.started <= round(first.started + first.seconds, 3) <= second.started


@pytest.mark.parametrize(("tool", "calls"), [("f", 1), ("g", 2)])
def test_stale_asks_for_accepted_turns_and_what_follows(upstream, tape_path, tool, calls):
    def refreshing():
        recorder = Recorder(tape_path, options=RecordingOptions(stale=True))
        return ending(recorder), attached(recorder)

    upstream.answers(
        calling_tools(f={}), saying("Japan"), calling_tools(**{tool: {}}), saying("No")
    )
    with record(tape_path):
        use_a_tool(upstream, "Be brief.")
    tape = read_tape(tape_path)
    save_tape(
        replace(tape, turns=[replace(tape.turns[0], stale="model"), tape.turns[1]]), tape_path
    )
    closes, attaches = refreshing()
    with pytest.raises(LedgerError, match="--missing"), closes, attaches:
        use_a_tool(upstream, "Be brief.", "Something new")
    closes, attaches = refreshing()
    with closes, attaches:
        answer = use_a_tool(upstream, "Be brief.")
    with play(tape_path):
        assert use_a_tool(upstream, "Be brief.") == answer
    assert len(upstream.requests) == 2 + calls
    assert [turn.stale for turn in read_tape(tape_path).turns] == ["", ""]


BODY = json.dumps({"model": "m", "messages": [user("a")]}).encode()
JSON = {"content-type": "application/json"}


def with_urllib(url):
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, BODY, JSON))
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.read()


async def with_aiohttp(url):
    async with aiohttp.ClientSession() as http, http.post(url, data=BODY, headers=JSON) as response:
        return await response.read()


async def with_async_httpx(url):
    async with httpx2.AsyncClient() as http:
        return (await http.post(url, content=BODY, headers=JSON)).content


async def with_async_httpcore(url):
    async with httpcore.AsyncConnectionPool() as pool:
        return (await pool.request("POST", url, content=BODY, headers=JSON)).content


CLIENTS = {
    "httpx": lambda url: httpx2.post(url, content=BODY, headers=JSON).content,
    "httpcore": lambda url: httpcore.request("POST", url, content=BODY, headers=JSON).content,
    "urllib": with_urllib,
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
    "async httpx": lambda url: asyncio.run(with_async_httpx(url)),
    "async httpcore": lambda url: asyncio.run(with_async_httpcore(url)),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_rate_limit_is_waited_out_and_a_spent_quota_is_not(upstream, tape_path, client):
    upstream.answers(SLOW_DOWN, SLOW_DOWN, saying("Japan"), QUOTA)
    recorder = Recorder(tape_path, options=RecordingOptions(backs_off=True))
    with ending(recorder), attached(recorder):
        assert b"Japan" in CLIENTS[client](f"{upstream.url}/v1/chat/completions")
        assert CLIENTS[client](f"{upstream.url}/v1/chat/completions") == QUOTA.content
    answer, failure = read_tape(tape_path).turns
    assert (answer.response.status, failure.response.content) == (200, QUOTA.content)


@pytest.mark.parametrize(("wait", "calls"), [("0", 11 + 1), ("86400", 2)])
def test_a_limit_that_never_ends_is_given_up_on(upstream, tape_path, talk, wait, calls):
    upstream.answer = lambda request: replace(SLOW_DOWN, headers={"retry-after": wait})
    recorder = Recorder(tape_path, options=RecordingOptions(backs_off=True))
    with ending(recorder), attached(recorder):
        talk("ab")
    assert len(upstream.requests) == calls


def test_the_journal_and_memory_grow_as_the_tape(tmp_path):
    def talk(recorder, rounds):
        histories = [[], []]
        for number in range(rounds):
            history = histories[number % 2]
            history.append(user(f"{number} " + "word " * 2000))
            body = {"model": "m", "messages": [system(f"Round {number}"), *history]}
            content = json.dumps(body).encode()
            take = recorder.respond(
                Request("POST", "http://a.invalid/chat/completions", {}, content)
            )
            assert recorder.calls[-1].request.content == content
            if not isinstance(take, Response):
                take.begin(200, JSON)
                take.feed(b'{"choices": [{"message": {"content": "Yes"}}]}')
                take.end()
            assert (recorder.calls[-1].request.content, recorder.calls[-1].body) == (content, body)
            history.append({"role": "assistant", "content": "Yes"})

    sizes = []
    for rounds in (2, 20, 40):
        path = tmp_path / f"{rounds}.tape.yaml"
        tracemalloc.start()
        talk(recorder := Recorder(path), rounds)
        memory = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        sizes.append((memory, path.with_name(f"{path.name}.journal").stat().st_size))
        recorder.close(failed=True)
    assert all(large < 2.3 * small for small, large in zip(*sizes[1:], strict=True))
    talk(recorder := Recorder(path, missing=True), rounds)
    recorder.close()
    assert not recorder.ledger.of("recorded")
