"""What the dialects of Gemini, Bedrock, Ollama and DashScope read, refuse and set."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc.tape import (
    Message,
    Prompt,
    Reply,
    Request,
    ToolCall,
    Usage,
    child_environment,
    dialect_named,
    encode_reply,
    open_player,
)
from agenarc.tape.dialects.base import ProviderRequest
from agenarc.tape.dialects.event_stream import AwsChunkStream, AwsEventStream
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.wire import decode_reply
from tests.support import NOWHERE, user

NAMES = (
    *("gemini", "bedrock-converse", "anthropic-bedrock", "anthropic-vertex"),
    *("ollama-chat", "ollama-generate", "dashscope"),
)
GEMINI, GEMINI_3 = (f"/v1beta/models/gemini-{v}-pro:generateContent" for v in ("2.5", "3"))
CONVERSE, OLLAMA = "/model/m/converse", "/api/chat"
DASHSCOPE = "/api/v1/services/aigc/text-generation/generation"


def post(path, body):
    return Request("POST", NOWHERE + path, {}, json.dumps(body).encode())


def contents(*turns):
    said = [("user", {"text": "Hi"}), *turns]
    return {"contents": [{"role": role, "parts": parts} for role, *parts in said]}


def blocks(*turns, **more):
    said = [("user", {"text": "Hi"}), *turns]
    return {"messages": [{"role": role, "content": parts} for role, *parts in said], **more}


def chat(*messages):
    return {"model": "m", "messages": [user("Hi"), *messages]}


CALL, RESPONSE = {"functionCall": {"name": "f"}}, {"function_response": {"name": "f"}}
SIGNED = CALL | {"thoughtSignature": "c2ln"}
USE, RESULT = {"toolUse": {"toolUseId": "1", "name": "f"}}, {"toolResult": {"toolUseId": "1"}}
FAILED = {"toolResult": {"toolUseId": "1", "status": "error", "content": []}}
ASKING = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"arguments": "{}"}}]}
TEXT = {"text": "So"}


@pytest.mark.parametrize(
    ("path", "body", "fault"),
    [
        (GEMINI, contents(("model", CALL, CALL), ("user", RESPONSE)), "2 function call(s)"),
        (GEMINI, contents(("model", CALL), ("user", TEXT)), "0 response(s)"),
        (GEMINI, contents(("model", TEXT), ("user", RESPONSE)), "no function call comes before"),
        (GEMINI, contents(("model", CALL), ("model", TEXT), ("user", TEXT, RESPONSE)), None),
        (GEMINI_3, contents(("model", CALL), ("user", RESPONSE)), "thoughtSignature"),
        (GEMINI_3, contents(("model", SIGNED, CALL), ("user", RESPONSE, RESPONSE)), None),
        (GEMINI_3, contents(("model", CALL), ("user", RESPONSE), ("user", TEXT)), None),
        (CONVERSE, blocks(("assistant", USE), ("user", RESULT)), "without a toolConfig"),
        (CONVERSE, blocks(("assistant", USE), ("user", RESULT), toolConfig={}), None),
        (CONVERSE, blocks(("assistant", USE), ("user", TEXT), toolConfig={}), "does not follow"),
        (CONVERSE, blocks(("user", RESULT), toolConfig={}), "no call with that id"),
        (CONVERSE, blocks(("assistant", USE), ("user", FAILED), toolConfig={}), "no content"),
        (CONVERSE, blocks(("assistant", {"text": ""})), "empty text block"),
        (OLLAMA, chat({"role": "tool", "content": "7"}), None),
        (OLLAMA, chat(user([TEXT])), "is not text"),
        (OLLAMA, chat(ASKING), "arguments are text"),
        (DASHSCOPE, {"input": chat(ASKING, user("So"))}, "does not follow"),
        (DASHSCOPE, {"input": chat(ASKING, {"role": "tool", "content": "7"})}, None),
    ],
)
def test_a_script_refuses_what_the_provider_does(write_tape, path, body, fault):
    player = open_player(write_tape("say: Yes"))
    player.respond(post(path, body))
    (call,) = player.calls
    assert call.outcome == ("refusal" if fault else "played")
    assert not fault or fault in call.detail


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"messages": [user("Hi")]}),
        ("/api/chat", {"model": "m", "messages": [{"role": "user", "parts": []}]}),
        ("/chain/invoke", {"input": "Hi", "messages": []}),
        ("/converse", {"messages": [user("Hi")]}),
        ("/v1/models/fraud:predict", {"instances": []}),
        ("/api/tags", {}),
    ],
)
def test_another_services_path_is_not_taken_for_a_providers(path, body):
    request = post(path, body)
    assert (request.dialect, request.is_for_provider) == (None, False)


@pytest.mark.parametrize("path", ["/api/tags", "/api/delete", "/api/v1/tasks"])
def test_another_services_key_parameter_stays_in_the_tape(tape_path, path):
    recorder = open_player(tape_path, "all")
    take = recorder.respond(Request("GET", f"{NOWHERE}{path}?key=A-1"))
    take.begin(200, {})
    take.end()
    recorder.close()
    assert f"{path}?key=A-1" in tape_path.read_text()


def replayed(tape_path, path, recorded, live):
    recorder = open_player(tape_path, "all")
    take = recorder.respond(post(path, recorded))
    take.begin(200, {"content-type": "application/json"})
    take.feed(json.dumps(candidate(TEXT)).encode())
    take.end()
    recorder.close()
    player = open_player(tape_path)
    player.respond(post(path, live))
    return player.calls[0]


def test_parallel_results_without_ids_may_come_in_any_order(tape_path):
    asking = "model", CALL, {"functionCall": {"name": "g"}}
    results = RESPONSE, {"function_response": {"name": "g"}}
    bodies = (contents(asking, ("user", *results[::step])) for step in (1, -1))
    assert replayed(tape_path, GEMINI, *bodies).outcome == "played"


@pytest.mark.parametrize("key", ["systemInstruction", "system_instruction"])
def test_a_changed_instruction_is_shown_once_in_either_spelling(tape_path, key):
    bodies = (contents() | {key: {"parts": [{"text": text}]}} for text in ("Old", "New"))
    call = replayed(tape_path, GEMINI, *bodies)
    assert (call.outcome, call.prompt.system, call.detail.count("New")) == ("drift", "New", 1)


def candidate(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": "STOP", **more}]}


CODE = {"executableCode": {"code": "1/0"}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}}
SEARCH = {"toolCall": {"id": "1", "toolType": "GOOGLE_SEARCH_WEB"}}
QUERIES = {"webSearchQueries": ["fox"]}
PAGES = {"urlMetadata": [{"urlRetrievalStatus": "URL_RETRIEVAL_STATUS_SUCCESS"}]}
SERVER_USE = {"toolUse": USE["toolUse"] | {"type": "server_tool_use"}}
SEARCHED = {"output": {"text": "So"}, "usage": {"plugins": {"search": {"count": 1}}}}


@pytest.mark.parametrize(
    ("name", "body", "ran"),
    [
        ("gemini", candidate(*CODE), ("code_execution", True)),
        ("gemini", candidate(groundingMetadata=QUERIES), ("google_search", False)),
        ("gemini", candidate(SEARCH, groundingMetadata=QUERIES), ("google_search", False)),
        ("gemini", candidate(urlContextMetadata=PAGES), ("url_context", False)),
        (
            "bedrock-converse",
            {"output": {"message": {"content": [SERVER_USE, FAILED]}}},
            ("f", True),
        ),
        ("dashscope", SEARCHED, ("web_search", False)),
    ],
)
def test_a_tool_that_the_provider_ran_is_read(name, body, ran):
    reply = dialect_named(name).read_reply(body)
    assert [(call.name, call.is_error) for call in reply.hosted] == [ran]
    assert (reply.calls, reply.unread) == ((), ())


@pytest.mark.parametrize(
    ("name", "body"),
    [
        *(
            (name, {"novel": 1})
            for name in ("gemini", "bedrock-converse", "ollama-chat", "dashscope")
        ),
        ("gemini", candidate({"novelCall": {}})),
        ("gemini", candidate({"functionCall": {"name": "f", "partialArgs": [{}]}})),
        ("gemini", candidate(TEXT) | {"usageMetadata": {"toolUsePromptTokenCount": 9}}),
        ("bedrock-converse", {"output": {"message": {"content": [{"novelUse": {}}]}}}),
        ("dashscope", {"output": {"text": "So", "tool_info": [{}]}}),
    ],
)
def test_what_is_not_understood_is_named(name, body):
    assert dialect_named(name).read_reply(body).unread


@pytest.mark.parametrize(
    ("path", "body", "usage"),
    [
        (GEMINI, contents(), Usage(30, 9, cached=20, reasoning=5)),
        (GEMINI.replace(":g", ":streamG"), contents(), Usage(30, 9, cached=20, reasoning=5)),
        (f"{CONVERSE}-stream", blocks(), Usage(30, 9, cached=20, cache_written=4)),
        (DASHSCOPE, {"input": chat()}, Usage(30, 9, 20, 4, 5)),
    ],
)
def test_each_kind_of_token_is_written_and_read(path, body, usage):
    request = post(path, body)
    response = encode_reply(Reply(("So",), usage=usage, finish="stop"), request)
    assert decode_reply(response, request.dialect).usage == usage


def test_a_stream_that_is_cut_at_once_hides_nothing_and_a_strange_one_does():
    assert not any(dialect_named(name).read_stream([]).unread for name in NAMES)
    for name in ("gemini", "bedrock-converse", "ollama-chat", "dashscope"):
        assert dialect_named(name).read_stream([{"output": {"novel": 1}}]).unread


def test_geminis_total_counts_where_its_parts_fall_short():
    body = candidate(TEXT) | {"usageMetadata": {"promptTokenCount": 3, "totalTokenCount": 50}}
    assert dialect_named("gemini").read_reply(body).usage == Usage(3, 47)


@pytest.mark.parametrize("end", [b"\n\n", b"\r\r", b"\r\n\r\n", b"\n\r\n", b"\r\n\n", b"\n\r"])
def test_any_two_line_ends_close_an_event(end):
    frames = SSE.split(b"id: 1\r\ndata: [1]%sdata: [2]%s" % (end, end))
    assert list(map(SSE.unframe, frames)) == [[1], [2]]


def test_gemini_hands_on_no_malformed_call():
    reply = Reply(calls=(ToolCall("1", "f", '{"'),), finish="tool_calls")
    (written,) = json.loads(encode_reply(reply, post(GEMINI, contents())).content)["candidates"]
    assert written["finishReason"] == "MALFORMED_FUNCTION_CALL"
    assert "functionCall" not in str(written)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "ollama-generate"])
def test_a_question_reads_back_as_it_was_written(name):
    prompt = Prompt("m:1", (Message("system", "Judge"), Message("user", "Hi")))
    written = dialect_named(name).write_request(prompt)
    request = post(written.url, written.body)
    assert (request.dialect.name, request.prompt) == (name, prompt)


def test_a_child_is_pointed_at_the_tape_and_given_no_real_key(monkeypatch):
    keys = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")
    for name in (*keys, "GOOGLE_API_KEY", "OLLAMA_API_KEY", "DASHSCOPE_API_KEY"):
        monkeypatch.setenv(name, "made-up-real-key")
    variables = child_environment(NOWHERE, recording=False)
    assert "made-up-real-key" not in variables.values()
    assert variables["AWS_EC2_METADATA_DISABLED"] == "true"
    assert {name for name, value in variables.items() if value.startswith(NOWHERE)} >= {
        *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),
        *("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"),
        *("OLLAMA_HOST", "DASHSCOPE_HTTP_BASE_URL"),
    }


def test_a_recording_leaves_signed_and_regional_calls_their_own_address(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_REGION", "ap-southeast-1")
    monkeypatch.delenv("DASHSCOPE_HTTP_BASE_URL", raising=False)
    pointed = {name for n in NAMES for name in dialect_named(n).environment(NOWHERE, True)}
    assert pointed == {"GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"}


@pytest.mark.parametrize("framing", [AwsEventStream(), AwsChunkStream()])
def test_an_event_stream_that_is_cut_anywhere_gives_its_whole_events(framing):
    events = [{"metadata": {"a": "é"}}, {"throttlingException": {"message": "Slow"}}]
    first, second = map(framing.frame, events)
    for end in range(len(first + second) + 1):
        frames = framing.split((first + second)[:end])
        assert b"".join(frames) == (first + second)[:end]
        whole = (end >= len(first)) + (end == len(first + second))
        assert list(filter(None, map(framing.unframe, frames))) == events[:whole]


WORDS = [
    "candidates",
    "content",
    "contents",
    "parts",
    "text",
    "functionCall",
    "functionResponse",
    "name",
    "response",
    "index",
    "output",
    "message",
    "messages",
    "toolUse",
    "toolResult",
    "reasoningContent",
    "contentBlockDelta",
    "delta",
    "input",
    "choices",
    "tool_calls",
    "function",
    "usage",
    "role",
    "tools",
    "finish_reason",
    "groundingMetadata",
]
SHAPES = st.recursive(
    st.sampled_from([None, 1, "model", "tool", "user"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(WORDS), SHAPES))
def test_json_of_any_shape_can_be_read(body):
    for dialect in map(dialect_named, NAMES):
        request = ProviderRequest(NOWHERE + GEMINI_3, body, {})
        dialect.recognises(body)
        dialect.request_fault(request)
        dialect.history_fault(dialect.read_request(request))
        assert isinstance(dialect.read_reply(body), Reply)
        assert isinstance(dialect.read_stream([body, body]), Reply)
