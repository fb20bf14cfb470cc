"""LLM_Task speaks to each provider as that provider requires, live and on replay."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import httpx2
import pytest

from agenarc.config import Config, Provider
from agenarc.engine import NodeFailure
from agenarc.operators import ModelRequest, Models
from agenarc.tape.commands.cassettes import read_cassette
from agenarc.tape.file.replies import decode_reply
from tests.engine.drawing import EXAMPLES, START, llm, log, node, script
from tests.plugins.writing import external_plugin, python_plugin, use

ASK = "start.payload > m.messages"
AGE = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 1}}}
TEA = {"name": "get_price", "arguments": '{"tea": "sencha"}'}
CALL = {"id": "functions.get_price:0", "type": "function", "function": TEA}
FOLDER = os.environ.get("AGENARC_CASSETTES")


def completion(**message):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return {"choices": [choice]}


@pytest.fixture
def sent(cli, start_provider, monkeypatch, tmp_path):
    """Records a bundle against a provider, replays it, and gives the provider's requests."""

    def record_and_replay(path, name, model, answers, payload="Hi"):
        server, left = start_provider(name), list(answers)
        server.answer = lambda body: left.pop(0)
        monkeypatch.setenv(f"AGENARC_{name.upper()}_MODEL", model)
        given, tape = ["--input", json.dumps({"payload": payload})], tmp_path / "t.tape.yaml"
        live = cli("run", path, *given, "--record", tape)
        assert live.code == 0, live.err
        monkeypatch.delenv(f"AGENARC_{name.upper()}_BASE_URL")
        again = cli("run", path, *given, "--tape", tape)
        assert (again.code, left) == (0, []), again.err
        record_and_replay.printed = again.out
        return server.requests

    return record_and_replay


@pytest.mark.parametrize(
    ("name", "model", "limit", "form"),
    [
        ("openai", "gpt-5-mini", "max_completion_tokens", "json_schema"),
        ("deepseek", "deepseek-flash", "max_tokens", "json_object"),
        ("local", "gpt-oss", "max_tokens", "json_schema"),
    ],
)
def test_each_provider_gets_its_own_form(bundle, sent, name, model, limit, form):
    asks = llm("m", provider=None, model=None, max_tokens=9, system_prompt="Be brief.")
    asks["config"]["response_schema"] = AGE
    (body,) = sent(bundle([START, asks], ASK), name, model, ['{"age": 3}'])
    assert body.keys() == {"model", "messages", "response_format", limit}
    assert body["response_format"]["type"] == form
    assert (json.dumps(AGE) in body["messages"][0]["content"]) == (form == "json_object")


def test_a_gateway_may_state_its_habits(bundle, sent, home):
    (home / ".agenarc").mkdir(exist_ok=True)
    settings = "providers: {main: {token_limit: max_completion_tokens, schemas: json_object}}"
    (home / ".agenarc/config.yaml").write_text(settings)
    path = bundle([START, llm("m", max_tokens=9, response_schema=AGE)], ASK)
    (body,) = sent(path, "main", "tiny", ["{}"])
    assert (body["max_completion_tokens"], body["response_format"]) == (9, {"type": "json_object"})


def test_anthropic_gets_roles_images_and_a_schema_that_it_takes(bundle, sent):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "developer", "content": "Guess."}, {"role": "user", "content": [image]}]
    path = bundle([START, llm("m", provider="anthropic", response_schema=AGE)], ASK)
    (body,) = sent(path, "anthropic", "claude", ['{"age": 3}'], messages)
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert body["system"] == "Guess."
    assert body["messages"] == [{"role": "user", "content": [{"type": "image", "source": source}]}]
    schema = body["output_config"]["format"]["schema"]
    assert schema["additionalProperties"] is False
    assert "minimum" not in schema["properties"]["age"]


def test_a_schema_with_free_keys_is_not_closed(bundle, sent):
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    path = bundle([START, llm("m", provider="anthropic", response_schema=counts)], ASK)
    (body,) = sent(path, "anthropic", "claude", ['{"a": 1}'])
    assert "output_config" not in body
    assert json.dumps(counts) in body["system"]


def test_an_image_in_anthropics_form_is_converted_too(bundle, sent):
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    messages = [{"role": "developer", "content": "Look."}, {"role": "user", "content": [image]}]
    (body,) = sent(bundle([START, llm("m")], ASK), "main", "tiny", ["A cat."], messages)
    assert body["messages"][0]["role"] == "system"
    assert body["messages"][1]["content"][0]["image_url"] == {"url": "https://example.com/a.png"}


SIGNED = CALL | {"extra_content": {"google": {"thought_signature": "abc"}}}
DETAILS = [{"type": "reasoning.encrypted", "data": "xyz"}]


@pytest.mark.parametrize(
    ("name", "given", "passed_back"),
    [
        ("deepseek", {"reasoning_content": "Hm."}, {"reasoning_content": "Hm."}),
        ("deepseek", {}, {"reasoning_content": ""}),
        (
            "router",
            {"reasoning": "Hm.", "reasoning_details": DETAILS},
            {"reasoning_details": DETAILS},
        ),
        ("gemini", {"tool_calls": [SIGNED]}, {"tool_calls": [SIGNED]}),
        ("groq", {"reasoning": "Hm."}, {}),
    ],
)
def test_reasoning_goes_back_with_tool_calls(sent, name, given, passed_back):
    first = completion(**{"content": None, "tool_calls": [CALL], **given})
    _, body = sent(EXAMPLES / "tool_loop.agrc", name, "big", [first, "9.50"])
    plain = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    assert body["messages"][2] == plain | passed_back


def test_anthropic_gets_its_signed_thinking_back(sent):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
    uses = {"type": "tool_use", "id": "toolu_1", "name": "get_price", "input": {"tea": "sencha"}}
    first = {"type": "message", "content": [thought, uses], "stop_reason": "tool_use"}
    _, body = sent(EXAMPLES / "tool_loop.agrc", "anthropic", "claude", [first, "9.50"])
    assert body["messages"][1]["content"] == [thought, uses]


def test_streamed_thinking_goes_back_too(run, tape, tmp_path):
    folder = shutil.copytree(EXAMPLES / "tool_loop.agrc", tmp_path / "tools.agrc")
    for provider, kept in (("anthropic", '"thinking": "Hm."'), ("x", '"reasoning_content": "Hm."')):
        flow = json.loads((folder / "flow.json").read_text())
        flow["nodes"][2]["config"] |= {"provider": provider, "stream": True}
        (folder / "flow.json").write_text(json.dumps(flow))
        turns = (
            {"think": "Hm.", "call": [{"name": "get_price", "args": {"tea": "sencha"}}]},
            {"say": "9.50"},
        )
        assert run(folder, {"payload": "Sencha?"}, tape(*turns)).answer == "9.50"
        assert kept in json.dumps(run.sent[1]["messages"])


def test_another_model_gets_no_reasoning(bundle, sent):
    reasoning = {"model": "other", "blocks": [{"type": "redacted_thinking", "data": "x"}]}
    messages = [
        {"role": "user", "content": "Sencha?"},
        {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning": reasoning},
        {"role": "tool", "tool_call_id": CALL["id"], "content": "9.5"},
    ]
    path = bundle([START, llm("m", provider="anthropic")], ASK)
    (body,) = sent(path, "anthropic", "claude", ["9.50"], messages)
    assert [(b["type"], b["id"]) for b in body["messages"][1]["content"]] == [
        ("tool_use", "functions_get_price_0")
    ]


@pytest.mark.parametrize("name", ["deepseek", "anthropic"])
def test_what_1_0_recorded_in_other_forms_still_replays(cli, name):
    folder = Path(__file__).parents[1] / "released/samples/forms"
    tape = folder / f"{name}.tape.yaml"
    done = cli("run", folder / "forms.agrc", "--input", '{"payload": "Hi"}', "--tape", tape)
    assert (done.code, done.out) == (0, '{"age": 3}\n'), done.err


@pytest.mark.skipif(not FOLDER, reason="set AGENARC_CASSETTES to a folder of them")
def test_every_public_reply_is_read_as_the_tape_reads_it():
    protocols = {"openai-chat": "openai", "anthropic": "anthropic"}
    turns = [t for path in Path(FOLDER).glob("*/*.yaml") for t in read_cassette(path).turns]
    read = 0

    async def send(turn, is_stream):
        kind = {"content-type": "text/event-stream" if is_stream else "application/json"}
        answer = httpx2.Response(200, headers=kind, content=turn.response.content)
        models = Models(Config({}), httpx2.MockTransport(lambda request: answer))
        provider = Provider("x", "http://tape", "k", "m", None, protocols[turn.sent.dialect.name])
        messages = [{"role": "user", "content": "x"}]
        request = ModelRequest("m", messages, None, None, is_stream, [], None)
        return await models.send(provider, request, lambda text: None)

    for turn in turns:
        dialect = turn.sent.dialect
        expected = dialect and dialect.name in protocols and decode_reply(turn.response, dialect)
        if expected and expected.finish:
            reading = send(turn, bool(turn.sent.content.get("stream")))
            if b'"error":{' in turn.response.content:
                with pytest.raises(NodeFailure):
                    asyncio.run(reading)
                continue
            reply = asyncio.run(reading)
            assert reply.text == (expected.text or expected.refusal)
            assert [call.name for call in reply.tool_calls] == [c.name for c in expected.calls]
            read += 1
    assert read > 50


IN_PYTHON = """
    class Op:
        async def execute(self, inputs, context):
            answer = await context.ask_model(inputs["messages"], max_tokens=9)
            return {"result": answer["response"]}
"""
OVER_STDIO = """
    import json, sys
    for line in sys.stdin:
        asked = json.loads(line)
        result = {}
        if asked["method"] == "Op.execute":
            question = {"messages": asked["params"]["inputs"]["messages"], "max_tokens": 9}
            answers = asked["params"]["context"].get("_model_answers")
            result = {"result": answers[0]["response"]} if answers else {"_ask_model": question}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}))
"""
IN_A_SCRIPT = "context.ask_model(messages, max_tokens=9)['response']"
OVER_HTTP = """
    import json, sys
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, result={}):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(result).encode())

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            question = {"messages": asked["inputs"]["messages"], "max_tokens": 9}
            answers = asked["context"].get("_model_answers")
            self.do_GET({"result": answers[0]["response"]} if answers else {"_ask_model": question})

    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
_HTTP = {"protocol": "http", "url": "http://127.0.0.1:{port}"}
each_asker = pytest.mark.parametrize(
    ("asker", "files"),
    [
        (use("m"), python_plugin(IN_PYTHON)),
        (use("m"), external_plugin(OVER_STDIO)),
        (use("m"), external_plugin(OVER_HTTP, "{port}", **_HTTP)),
        (script("m", IN_A_SCRIPT, script_trust_level="developer"), {}),
    ],
    ids=["python", "stdio", "http", "script"],
)


@each_asker
def test_a_resumed_run_finds_its_place_behind_what_was_asked(bundle, tape, cli, asker, files):
    nodes = [START, asker, node("ok", "Approval"), llm("last"), log("out")]
    edges = f"{ASK}, m.result > ok.request, ok.allowed > last.messages, last.response > out.message"
    played = tape({"say": "Draft"}, {"say": "Sent"})
    given = ("--input", '{"payload": "Hi"}', "--tape", played, "--json")
    waiting = json.loads(cli("run", bundle(nodes, edges, files=files), *given).out)
    resumed = cli("resume", waiting["run_id"], "--allow")
    assert (resumed.code, resumed.out) == (0, "Sent\n"), resumed.err


@each_asker
def test_asking_with_no_provider_says_how_to_get_one(bundle, cli, asker, files):
    ended = cli("run", bundle([START, asker], ASK, files=files), "--input", '{"payload": "Hi"}')
    assert (ended.code, "agenarc init" in ended.err) == (2, True), ended.err


@each_asker
def test_plugins_and_scripts_ask_the_provider_on_the_tape(bundle, sent, asker, files):
    (body,) = sent(bundle([START, asker], ASK, files=files), "main", "tiny", ["Hello there"])
    assert (body["messages"], body["max_tokens"]) == ([{"role": "user", "content": "Hi"}], 9)
    assert "Hello there" in sent.printed


@pytest.mark.parametrize(
    ("source", "level", "cause"),
    [
        ("context.ask_model('Hi', max_token=9)", "developer", "Did you mean 'max_tokens'?"),
        ("context.ask_model('Hi')", "trusted", "only a developer script"),
    ],
)
def test_a_script_is_told_why_it_cannot_ask(bundle, run, tape, source, level, cause):
    path = bundle([START, script("m", source, script_trust_level=level)], ASK)
    assert cause in run(path, {"payload": "Hi"}, tape()).error


def test_a_replay_neither_reads_nor_changes_real_memory(bundle, run, tape):
    reads = node("old", "Memory_I/O", {"key": "k"}, mode="read")
    nodes = [START, reads, node("new", "Memory_I/O", {"key": "k", "value": None}, mode="write")]
    path = bundle(nodes, "start > old, old > new, start.payload > new.value")

    def remembered(payload, played=None):
        return run(path, {"payload": payload}, played).outputs["old"]["value"]

    assert remembered("real") is None
    assert remembered("from a replay", tape()) is None
    assert remembered("x") == "real"


def test_a_recording_says_if_it_read_what_a_replay_will_not_have(bundle, cli, provider, tmp_path):
    nodes = [START, node("old", "Memory_I/O", {"key": "k"}, mode="read"), llm("m")]
    nodes += [node("new", "Memory_I/O", {"key": "k", "value": "Hi"}, mode="write")]
    nodes += [node("ok", "Approval"), node("own", "Memory_I/O", {"key": "k"}, mode="read")]
    edges = "start > old, old > new, new > ok, ok.allowed > own, own.value > m.messages"
    path = bundle(nodes, edges)
    for is_old in (False, True):
        begun = cli("run", path, "--json", "--record", tmp_path / f"{is_old}.tape.yaml")
        ended = cli("resume", json.loads(begun.out)["run_id"], "--allow")
        assert (ended.code, "read memory from before" in begun.err + ended.err) == (0, is_old)


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_gateway_may_answer_a_stream_all_at_once(bundle, sent, name):
    message = {"content": [{"type": "text", "text": "Tea."}], "stop_reason": "end_turn"}
    answer = completion(content="Tea.") if name == "openai" else message
    nodes = [START, node("m", "LLM_Task", provider=name, stream=True), log("out")]
    (request,) = sent(bundle(nodes, f"{ASK}, m.response > out.message"), name, "tiny", [answer])
    assert (request["stream"], sent.printed) == (True, "Tea.\n")


def test_a_gateways_error_in_place_of_a_stream_is_quoted(bundle, run, provider):
    provider.answer = lambda body: {"error": {"message": "No credit is left."}}
    result = run(bundle([START, llm("m", stream=True)], ASK), {"payload": "Hi"})
    assert "No credit is left." in result.error
