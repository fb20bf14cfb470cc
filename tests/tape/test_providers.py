"""Gemini, Bedrock, Claude in the clouds, Ollama and DashScope, each through its own SDK."""

import json
import os
import re
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import pytest

from agenarc import LedgerError, play
from agenarc.tape import (
    Reply,
    ToolCall,
    Upstream,
    Usage,
    child_environment,
    open_player,
    read_cassette,
    serving,
)
from agenarc.tape.recording.addresses import recording_variables
from agenarc.tape.wire import decode_reply
from tests.support import NOWHERE, ROOT, agenarc
from tests.tape.provider_sdks import (
    CLIENTS,
    ClaudeOnBedrock,
    ClaudeOnVertex,
    Converse,
    CumulativeDashScope,
    DashScope,
    Gemini,
    GeminiOnVertex,
    Ollama,
    boto,
    converse,
    read_gemini,
)

pytestmark = pytest.mark.server
every_way = pytest.mark.parametrize(
    ("client", "stream"), [(client, stream) for client in CLIENTS for stream in (False, True)]
)
ANY_REPLY = "{say: Hi, times: any}"
SECRET = "made-up-9f8e7d6c5b4a"


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "GEMINI_", "OLLAMA_", "DASHSCOPE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@contextmanager
def served(player):
    with serving(lambda name: player) as url:
        yield url
    player.close()


@every_way
def test_one_script_serves_every_provider(write_tape, client, stream):
    calls = "[{name: refund, args: {order: 7}}, {name: refund, args: {order: 8}}]"
    tape = write_tape(
        f"{{when: {{system: kind, user: Hi}}, think: Hm, say: [On, ' it'], call: {calls}}}",
        "{when: {tool_result: eight}, say: [Do, ne é], usage: {input: 30, output: 4}}",
    )
    with served(player := open_player(tape)) as url:
        chat = client(url, stream)
        first, second = chat.ask("Hi"), chat.answer(["seven", "eight"])
    assert first[:2] == ("On it", [("refund", {"order": 7}), ("refund", {"order": 8})])
    assert second == ("Done é", [], (30, 4))
    for call, said in zip(player.calls, (first, second), strict=True):
        reply = call.reply
        calls = [(asked.name, asked.args) for asked in reply.calls]
        assert (reply.text, calls, (reply.usage.input, reply.usage.output)) == said
        assert (call.request.dialect.name, call.prompt.model) == (client.dialect, client.model)
        assert (call.prompt.stream, reply.unread) == (stream, ())
    asking, answering = player.calls
    assert (asking.reply.thinking, asking.reply.finish) == ("Hm", "tool_calls")
    assert asking.offered_tools == {"refund": {"order"}}
    results = answering.prompt.tool_results
    assert [result.text for result in results] == ["seven", "eight"]
    assert all(r.answers(call) for r, call in zip(results, asking.reply.calls, strict=True))


@every_way
def test_faults_reach_every_sdk(write_tape, client, stream):
    tape = write_tape("{error: 429, message: Slow down}", "{say: It is, cut: true}")
    with pytest.raises(LedgerError, match="1 miss"), served(player := open_player(tape)) as url:
        for words in ("Slow down", "(?i)connection|incomplete|prematurely", "AgenArc tape miss"):
            with pytest.raises(Exception, match=words):
                client(url, stream).ask("Hi")
    assert not any(call.reply and call.reply.finish for call in player.calls)


@every_way
def test_a_recording_is_scrubbed_bound_and_drifts(upstream, tape_path, monkeypatch, client, stream):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    old, new = str(uuid4()), str(uuid4())
    call = ToolCall("call_1", "refund", f'{{"job": "{old}"}}')
    asking = Reply(calls=(call,), usage=Usage(5, 2), finish="tool_calls")
    chunks = (old[:9], f"{old[9:]} {SECRET[:12]}", SECRET[12:])
    upstream.answers(asking, replace(asking, chunks=chunks, calls=(), finish="stop"))
    with served(open_player(tape_path, "all", upstream=Upstream(upstream.url))) as url:
        assert client(url, stream, f"Job {old}").run() == f"{old} {SECRET}"
    with served(player := open_player(tape_path)) as url:
        said = client(url, stream, f"Job {new}").run(
            tool=lambda _, args: args == {"job": new} and "done"
        )
    assert said == f"{new} {SECRET}"
    assert SECRET[:12].encode() not in player.tape.turns[1].response.content
    for change in ({"system": "Be brief"}, {"model": "m-2"}, {"stream": not stream}):
        settings = {"stream": stream, "system": f"Job {old}"} | change
        player = open_player(tape_path)
        with serving(lambda name, player=player: player) as url:
            assert client(url, **settings).run() == f"{old} {SECRET}"
        is_only_a_header = client is CumulativeDashScope and "stream" in change
        assert [c.outcome for c in player.calls] == ["played" if is_only_a_header else "drift"] * 2
    assert len(upstream.requests) == 2


@pytest.mark.parametrize("client", CLIENTS)
def test_an_error_event_ends_a_stream(write_tape, client):
    tape = write_tape("{say: It is, error: 503, message: Overloaded}")
    with served(player := open_player(tape)) as url, pytest.raises(Exception, match="Overloaded"):
        client(url, stream=True).ask("Hi")
    (call,) = player.calls
    assert (call.reply.text, call.reply.finish, call.response.is_success) == ("It is", None, False)


def test_boto3_knows_each_error_by_its_class(write_tape):
    tape = write_tape("error: 429", "error: 500", "{error: 429, code: ModelNotReadyException}")
    with served(open_player(tape)) as url:
        for name in ("Throttling", "InternalServer", "ModelNotReady"):
            with pytest.raises(Exception, match=name) as raised:
                Converse(url).ask("Hi")
            assert raised.type.__name__ == f"{name}Exception"


def test_calls_that_were_recorded_as_plain_http_replay():
    tape = Path(__file__).with_name("providers_as_plain_http.tape.yaml")
    with served(player := open_player(tape)) as url:
        for client in CLIENTS:
            assert [client(url, stream).run() for stream in (False, True)] == ["Refunded"] * 2
    assert [call.reply.usage.total for call in player.calls] == [7, 11] * 2 * len(CLIENTS)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_call_on_loopback_is_answered_by_the_tape(upstream, write_tape, client):
    with play(write_tape("say: Taped")):
        assert client(upstream.url).run() == "Taped"
    assert not upstream.requests


@pytest.mark.parametrize("client", [Gemini, GeminiOnVertex])
def test_geminis_side_endpoints_take_no_turn(upstream, write_tape, client):
    with play(write_tape(ANY_REPLY)), client(upstream.url).sdk() as sdk:
        assert sdk.models.count_tokens(model="m", contents="one two three").total_tokens == 4
        texts, size = ["red fox", "red fox", "sea"], {"output_dimensionality": 16}
        found = sdk.models.embed_content(model="text-embedding-005", contents=texts, config=size)
        first, same, other = (embedding.values for embedding in found.embeddings)
        assert (len(first), first == same, first == other) == (16, True, False)
        assert [model.name.rpartition("/")[2] for model in sdk.models.list()] == ["tape"]
    assert not upstream.requests


def test_bedrocks_side_endpoints_take_no_turn(upstream, write_tape):
    asked = {"converse": {"messages": [{"role": "user", "content": [{"text": "one two three"}]}]}}
    with (
        play(write_tape(ANY_REPLY)),
        boto(upstream.url) as sdk,
        boto(upstream.url, "bedrock") as account,
    ):
        assert sdk.count_tokens(modelId="m", input=asked)["inputTokens"] == 4
        found = sdk.invoke_model(modelId="amazon.titan-embed-text-v2:0", body='{"inputText": "a"}')
        assert len(json.load(found["body"])["embedding"]) == 1024
        found = sdk.invoke_model(modelId="cohere.embed-v4:0", body='{"texts": ["a", "b"]}')
        assert len(json.load(found["body"])["embeddings"]) == 2
        assert account.list_foundation_models()["modelSummaries"][0]["modelId"] == "tape"
    assert not upstream.requests


@pytest.mark.parametrize("client", [ClaudeOnBedrock, ClaudeOnVertex])
def test_claudes_token_counts_take_no_turn(upstream, write_tape, client):
    messages = [{"role": "user", "content": "one two three"}]
    with play(write_tape(ANY_REPLY)), client(upstream.url).sdk() as sdk:
        assert sdk.messages.count_tokens(model="m", messages=messages).input_tokens == 4
    assert not upstream.requests


def test_ollamas_side_endpoints_take_no_turn(upstream, write_tape):
    with play(write_tape(ANY_REPLY)), Ollama(upstream.url).sdk() as sdk:
        assert [model.model for model in sdk.list().models] == ["tape"]
        assert "tools" in sdk.show("m").capabilities
        assert sdk.pull("m").status == "success"
        assert [sdk.generate("m").done_reason, sdk.chat("m").done_reason] == ["load", "load"]
        assert sdk.embed("m", ["fox"]).embeddings == [sdk.embeddings("m", "fox").embedding]
    assert not upstream.requests


def test_dashscopes_side_endpoints_take_no_turn(upstream, write_tape):
    import dashscope

    options = DashScope(upstream.url).options()
    with play(write_tape(ANY_REPLY)):
        found = dashscope.TextEmbedding.call(
            "text-embedding-v4", ["a", "b"], dimension=8, **options
        )
        assert [len(row["embedding"]) for row in found.output["embeddings"]] == [8, 8]
        counted = dashscope.Tokenization.call("qwen-plus", prompt="one two three", **options)
        assert counted.usage["input_tokens"] == 4
    assert not upstream.requests


@pytest.mark.parametrize("stream", [False, True])
def test_a_bare_prompt_is_a_model_call_too(upstream, write_tape, stream):
    import dashscope

    def each(replies):
        return list(replies) if stream else [replies]

    options = DashScope(upstream.url).options() | {"stream": stream}
    with play(write_tape("{when: {user: Hi}, say: [a, b], times: 3}")) as player:
        with Ollama(upstream.url).sdk() as sdk:
            replies = each(sdk.generate("m", "Hi", stream=stream))
        assert "".join(reply.response for reply in replies) == "ab"
        assert each(dashscope.Generation.call("qwen-plus", "Hi", **options))[-1].output.text == "ab"
        messages = [{"role": "user", "content": [{"text": "Hi"}]}]
        seen = each(dashscope.MultiModalConversation.call("qwen-vl-max", messages, **options))
        assert seen[-1].output.choices[0].message.content == [{"text": "ab"}]
    assert [call.reply.text for call in player.calls] == ["ab"] * 3


def test_each_sdk_takes_its_address_from_a_childs_variables(monkeypatch):
    import anthropic
    import boto3
    import ollama
    from google import genai

    url = f"{NOWHERE}/playing/a"
    for name, value in child_environment(url, recording=False).items():
        monkeypatch.setenv(name, value)
    vertex = {"vertexai": True, "project": "shop", "location": "us-east5"}
    with ExitStack() as stack:
        own = stack.enter_context
        aws = own(closing(boto3.Session(region_name="us-east-1").client("bedrock-runtime")))
        addresses = [
            aws.meta.endpoint_url,
            own(anthropic.AnthropicBedrock(aws_region="us-east-1")).base_url,
            own(anthropic.AnthropicVertex(region="us-east5")).base_url,
            own(ollama.Client())._client.base_url,
            *(own(genai.Client(**how))._api_client._http_options.base_url for how in ({}, vertex)),
        ]
    assert [str(address)[: len(url)] for address in addresses] == [url] * 6


@pytest.mark.parametrize(
    ("client", "variable", "path"),
    [
        (Gemini, "GOOGLE_GEMINI_BASE_URL", ""),
        (Ollama, "OLLAMA_HOST", ""),
        (DashScope, "DASHSCOPE_HTTP_BASE_URL", "/api/v1"),
    ],
)
def test_a_childs_recording_goes_where_its_variable_pointed(
    upstream, tape_path, monkeypatch, client, variable, path
):
    monkeypatch.setenv(variable, f"{upstream.url}/gateway{path}")
    with served(open_player(tape_path, "all")) as url:
        assert client(recording_variables(url)[variable].removesuffix(path)).run() == "Re: Hi"
    (request,) = upstream.requests
    assert re.match(r"/gateway/(v1\w*/models|api/chat|api/v1/services)", request.path)
    with served(open_player(tape_path)) as url:
        assert client(url).run() == "Re: Hi"


def test_a_case_checks_the_tools_of_claude_in_the_clouds_and_sweeps_it(upstream, tmp_path):
    (tmp_path / "shop.py").write_text(f"""
from tests.tape.provider_sdks import ClaudeOnBedrock, ClaudeOnVertex
def bedrock(text): return ClaudeOnBedrock({upstream.url!r}, stream=True).run(text)
def vertex(text): return ClaudeOnVertex({upstream.url!r}).run(text)
""")
    for name, tools in (("bedrock", "[refund]"), ("vertex", "{never: [refund]}")):
        (tmp_path / f"{name}.case.yaml").write_text(f"""
version: 1
target: {{python: "shop:{name}"}}
tape: {{turns: [{{call: [{{name: refund, args: {{order: 7}}}}]}}, {{say: Refunded}}]}}
steps: [{{chat: Refund order 7, expect: {{tools: {tools}}}}}]
""")
    arguments = "lab", "run", ".", "--sweep", "--json", "out.json"
    done = agenarc(*arguments, cwd=tmp_path, env={"PYTHONPATH": ROOT})
    assert done.returncode == 1, done.stderr
    good, bad = json.loads((tmp_path / "out.json").read_text())["checks"]
    assert (bad["verdict"], bad["actual"]) == ("failed", '[refund({"order": 7}) -> "done"]')
    assert (good["verdict"], len(good["sweep"])) == ("passed", 9)
    assert not upstream.requests


def public_calls():
    folder = os.environ.get("AGENARC_CASSETTES")
    if not folder:
        return [pytest.param(None, marks=pytest.mark.skip("set AGENARC_CASSETTES to a folder"))]
    marks = re.compile(rb"enerateContent|/converse")
    return [
        path for path in sorted(Path(folder).rglob("*.yaml")) if marks.search(path.read_bytes())
    ]


@pytest.mark.parametrize("cassette", public_calls(), ids=lambda path: path and path.stem)
def test_public_replies_are_read_as_their_sdk_reads_them(upstream, cassette):
    for turn in read_cassette(cassette).exchanges.values():
        dialect, reply = turn.sent.dialect, decode_reply(turn.response, turn.sent.dialect)
        if not (reply and dialect.name in ("gemini", "bedrock-converse")):
            continue
        # The provider took this history, so a script must too.
        assert dialect.request_fault(turn.sent.for_dialect) is None
        assert dialect.history_fault(turn.sent.prompt) is None
        upstream.answers(turn.response)
        if dialect.name == "bedrock-converse":
            with boto(upstream.url) as sdk:
                said, _ = converse(sdk, turn.sent.prompt.stream, modelId="m")
        else:
            with Gemini(upstream.url).sdk() as sdk:
                if turn.sent.prompt.stream:
                    replies = list(sdk.models.generate_content_stream(model="m", contents="Hi"))
                else:
                    replies = [sdk.models.generate_content(model="m", contents="Hi")]
            said = read_gemini(replies)
        calls = [(call.name, call.args) for call in reply.calls]
        assert (reply.text, calls, (reply.usage.input, reply.usage.output)) == said
        assert reply.finish
        assert not reply.unread
