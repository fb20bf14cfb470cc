import asyncio
import gzip
import io
import json
import os
from datetime import date
from pathlib import Path

import httpx2
import openai
import pytest
import vcr
import yaml
from anthropic import APIError as AnthropicError
from openai.lib.streaming.chat import ChatCompletionStreamState

from agenarc import play, record
from agenarc._base.documents import format_yaml
from agenarc.cli import main
from agenarc.tape import read_cassette, read_tape, upgrade_tape
from agenarc.tape.file.format import standalone_text
from agenarc.tape.file.turns import write_turn
from agenarc.tape.wire import decode_reply
from tests.support import NOWHERE, agenarc_in_process, ask, chat, client_for, user
from tests.tape.sdks import DIALECTS, converse, read_completion, sdk_for

ADDRESS = f"{NOWHERE}/file"
FORM = "application/x-www-form-urlencoded"
PNG = b"\x89PNG\xff\x00"
FOLDER = os.environ.get("AGENARC_CASSETTES")
PUBLIC = sorted(Path(FOLDER).rglob("*.yaml")) if FOLDER else []
NO_CASSETTES = pytest.param(
    None, marks=pytest.mark.skip("set AGENARC_CASSETTES to a folder of them")
)


def imported(cassette, tape):
    with pytest.raises(SystemExit) as stop:
        main(["tape", "import", str(cassette), "-o", str(tape)])
    assert not stop.value.code
    return tape


def body_of(side):
    if "parsed_body" in side:
        return json.dumps(side["parsed_body"], separators=(",", ":")).encode()
    body = side["body"]["string"] if isinstance(side["body"], dict) else side["body"] or b""
    body = body.encode() if isinstance(body, str) else body
    return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body


def sdk_answered_with(call):
    def answer(request):
        return httpx2.Response(200, headers=call.response.headers, content=call.response.content)

    return sdk_for(call.request.dialect.name, httpx2.MockTransport(answer))


def sdk_tokens(call):
    """The tokens read and written, as the official SDK gives them."""
    name, sdk = call.request.dialect.name, sdk_answered_with(call)
    stream = bool(call.response.framing(None))
    if name == "anthropic":
        body = {"model": "m", "max_tokens": 9, "messages": [user("Hi")]}
        if stream:
            with sdk.messages.stream(**body) as events:
                usage = events.get_final_message().usage
        else:
            usage = sdk.messages.create(**body).usage
        passes = usage.to_dict().get("iterations") or ()
        counts = [usage.to_dict(), *(one for one in passes if one["type"] != "message")]
        kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        read = sum(one.get(kind) or 0 for one in counts for kind in kinds)
        return read, sum(one["output_tokens"] for one in counts)
    if name == "openai-chat":
        answers = chat(sdk, "Hi", stream=stream)
    else:
        answers = sdk.responses.create(model="m", input="Hi", stream=stream)
        answers = [getattr(event, "response", None) for event in answers] if stream else answers
    given = [one.usage for one in (answers if stream else [answers]) if one and one.usage]
    if not given:
        return 0, 0
    read = given[-1].prompt_tokens if name == "openai-chat" else given[-1].input_tokens
    return read, given[-1].total_tokens - read


def sdk_reading(call):
    """The text and tool calls that the official SDK finds in the response, or None if it raises."""
    name, response, sdk = call.request.dialect.name, call.response, sdk_answered_with(call)
    try:
        if name == "openai-chat" and response.framing(None):
            state = ChatCompletionStreamState()
            for chunk in chat(sdk, "Hi", stream=True):
                if chunk.choices and chunk.choices[0].delta:
                    chunk.object = "chat.completion.chunk"
                    state.handle_chunk(chunk)
            return read_completion(state.current_completion_snapshot)
        return converse(name, sdk, bool(response.framing(None)))
    except (openai.APIError, AnthropicError):
        return None


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("cassette", PUBLIC or [NO_CASSETTES], ids=lambda path: path and path.stem)
def test_a_public_cassette_imports_replays_and_reads_as_the_sdk_reads_it(cassette, tape_path):
    interactions = yaml.load(cassette.read_text("utf-8"), yaml.CSafeLoader)["interactions"]
    with play(imported(cassette, tape_path), intercept=False) as player:
        http = httpx2.Client(transport=player.transport())
        for interaction in interactions:
            sent, answered = interaction["request"], interaction["response"]
            response = http.request(sent["method"], sent["uri"], content=body_of(sent))
            assert response.status_code == answered["status"]["code"]
            assert response.content == body_of(answered)
    for call in player.calls:
        if not call.reply or call.request.dialect.name not in DIALECTS:
            continue  # test_providers.py reads the others through their SDKs.
        if (
            call.response.framing(None)
            or b'"choices"' in call.response.content
            or call.request.dialect.name != "openai-chat"
        ):
            ours = call.reply.text, [(c.name, c.args) for c in call.reply.calls]
            theirs = sdk_reading(call)
            assert ours == theirs or (theirs is None and b'"error"' in call.response.content)
            if theirs is not None:
                assert (call.reply.usage.input, call.reply.usage.output) == sdk_tokens(call)


@pytest.mark.skipif(not PUBLIC, reason="set AGENARC_CASSETTES to a folder of them")
def test_public_cassettes_are_the_same_in_both_versions_and_shorter_in_the_second(tape_path):
    old_lines = new_lines = 0
    for cassette in PUBLIC:
        turns = [json.loads(json.dumps(write_turn(t))) for t in read_cassette(cassette).turns]
        tape_path.write_text(format_yaml({"version": 1, "turns": turns}), "utf-8")
        old, old_text = read_tape(tape_path), tape_path.read_text("utf-8")
        assert upgrade_tape(tape_path).endswith("upgraded to version 2")
        new, text = read_tape(tape_path), standalone_text(tape_path)
        assert new.turns == old.turns
        for turn in new.turns:
            if reply := decode_reply(turn.response, turn.sent.dialect):
                lines = f"{reply.thinking}\n{reply.text}".splitlines()
                assert [line for line in lines if line.strip() not in text] == []
        if any(turn.response.framing(turn.sent.dialect) for turn in old.turns):
            old_lines += old_text.count("\n")
            new_lines += text.count("\n")
    assert new_lines <= old_lines / 3


def test_stock_vcrpy_and_tapes_replay_each_others_recordings(upstream, tmp_path, tape_path):
    def talk():
        client = client_for(upstream, "a-key-that-vcrpy-would-keep")
        chunks = chat(client, "é", stream=True)
        return ask(client, "é"), "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    cassette, strictly = tmp_path / "cassette.yaml", {"match_on": ["method", "uri", "body"]}
    with record(tape_path):
        expected = talk()
    agenarc_in_process("tape", "export", tape_path, "-o", cassette).check_returncode()
    with vcr.use_cassette(str(cassette), record_mode="none", **strictly):
        assert talk() == expected
    assert len(upstream.requests) == 2

    cassette.unlink()
    with vcr.use_cassette(str(cassette)):
        talk()
    assert (
        "already exists" in agenarc_in_process("tape", "import", cassette, "-o", tape_path).stderr
    )
    with play(imported(cassette, tmp_path / "imported.tape.yaml")) as player:
        assert talk() == expected
    assert "vcrpy-would-keep" in cassette.read_text()
    assert "vcrpy-would-keep" not in player.path.read_text()


def test_gzip_parsed_body_and_the_day_of_recording(upstream, tmp_path, tape_path):
    answer = json.dumps({"choices": [{"message": {"content": "ok"}}]}).encode()
    request = {"model": "m", "messages": [user("Today is 2024-05-06")]}
    headers = {"Content-Encoding": ["gzip"], "Content-Type": ["application/json"]}
    interaction = {
        "request": {
            "method": "POST",
            "uri": f"{upstream.url}/v1/chat/completions",
            "parsed_body": request,
        },
        "response": {
            "status": {"code": 200},
            "headers": headers | {"Date": ["Mon, 06 May 2024 12:00:00 GMT"]},
            "body": {"string": gzip.compress(answer)},
        },
    }
    (tmp_path / "c.yaml").write_text(yaml.dump({"interactions": [interaction]}))
    with play(imported(tmp_path / "c.yaml", tape_path)):
        assert ask(client_for(upstream), f"Today is {date.today()}") == "ok"


def fetched(tape, method="GET", **options):
    with play(tape, intercept=False) as player:
        return httpx2.Client(transport=player.transport()).request(method, ADDRESS, **options)


def write_cassette(path, asked, answered):
    request = {"method": "POST", "uri": ADDRESS, **asked}
    response = {"status": {"code": 200}, **answered}
    path.write_text(yaml.dump({"interactions": [{"request": request, "response": response}]}))
    return path


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        ({"body": {"tea": ["green"]}}, {"json": {"tea": ["green"]}}),
        ({"body": [1, 2]}, {"json": [1, 2]}),
        ({"body": {"string": "a", "b": 1}}, {"json": {"string": "a", "b": 1}}),
        ({"body": {"type": "text", "text": "a"}}, {"json": {"type": "text", "text": "a"}}),
        ({"body": {"a": "b c"}, "headers": {"Content-Type": [FORM]}}, {"data": {"a": "b c"}}),
        ({"body": {"type": "binary", "content": "89ff"}}, {"content": b"\x89\xff"}),
        ({"body": {"type": "json", "content": {"a": 1}}}, {"json": {"a": 1}}),
        ({"body": {"type": "none"}}, {}),
        ({"body": io.BytesIO(b"a file")}, {"content": b"a file"}),
    ],
)
def test_each_form_of_a_body_imports(tmp_path, tape_path, stored, sent):
    answered = {"body": {"type": "binary", "content": PNG.hex()}}
    imported(write_cassette(tmp_path / "c.yaml", stored, answered), tape_path)
    assert fetched(tape_path, "POST", **sent).content == PNG


def test_what_vcrpy_records_of_aiohttp_imports(upstream, tmp_path, tape_path):
    aiohttp = pytest.importorskip("aiohttp")

    async def post():
        url, body = f"{upstream.url}/v1/chat/completions", {"model": "m", "messages": [user("Hi")]}
        async with aiohttp.ClientSession() as session, session.post(url, json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    with vcr.use_cassette(str(cassette := tmp_path / "c.yaml")):
        expected = asyncio.run(post())
    with play(imported(cassette, tape_path)):
        assert ask(client_for(upstream), "Hi") == expected
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("name", "body", "code"), [("c.yaml", PNG, 0), ("c.json", b"text", 0), ("c.json", PNG, 2)]
)
def test_export_writes_the_format_that_the_name_says(tmp_path, tape_path, name, body, code):
    imported(write_cassette(tmp_path / "a.yaml", {}, {"body": {"string": body}}), tape_path)
    done = agenarc_in_process("tape", "export", tape_path, "-o", cassette := tmp_path / name)
    assert (done.returncode, cassette.exists()) == (code, not code)
    if not code:
        with vcr.use_cassette(str(cassette), serializer=cassette.suffix[1:]) as loaded:
            assert loaded.responses[0]["body"]["string"] == body


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 1", "lists no `interactions`"),
        ("interactions: [{request: {}}]", "interactions[0] is missing"),
        ("interactions: !!python/object/apply:os.getpid []", "cannot be read"),
        ("- " * 100_000 + "x", "nested deeper"),
    ],
    ids=range(4),
)
def test_a_bad_cassette_exits_2_and_writes_nothing(tmp_path, tape_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    done = agenarc_in_process("tape", "import", tmp_path / "c.yaml", "-o", tape_path)
    assert (done.returncode, tape_path.exists()) == (2, False)
    assert cause in done.stderr
