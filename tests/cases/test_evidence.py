"""Checks see all that a reply does, and say so where they cannot."""

import json
from contextlib import contextmanager

import httpx2
import pytest

from agenarc import play
from agenarc.cases import ExpectationFailed, assert_calls
from agenarc.errors import RunFailed
from tests.cases.conftest import chat
from tests.support import NOWHERE, calling, system, user

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
NOTHING = {"tools": {"never": ["refund"]}, "calls": 9, "tokens": 999}


@pytest.fixture
def played(write_tape):
    """Plays calls, each a path, a request and a reply, which is a list if it is streamed."""

    def turn(path, body, reply, ends=None):
        response = {"status": 200, "text": reply if isinstance(reply, str) else json.dumps(reply)}
        if isinstance(reply, list):
            events = [f"data: {json.dumps(event)}" for event in reply]
            headers = {"content-type": "text/event-stream"}
            response = {"status": 200, "headers": headers, "events": events, "ends": ends}
        return json.dumps({"request": {"url": NOWHERE + path, "body": body}, "response": response})

    def playing(*calls):
        with play(write_tape(*(turn(*call) for call in calls)), intercept=False) as player:
            client = httpx2.Client(transport=player.transport())
            for path, body, *_ in calls:
                with client.stream("POST", NOWHERE + path, json=body):
                    pass
        return player

    return playing


def responding(*output, sent="Hi"):
    usage = {"input_tokens": 3, "output_tokens": 2}
    return RESPONSES, {"model": "m", "input": sent}, {"output": list(output), "usage": usage}


def messaging(*content, question="Hi", **usage):
    usage = {"input_tokens": 3, "output_tokens": 2} | usage
    reply = {"content": list(content), "stop_reason": "end_turn", "usage": usage}
    return MESSAGES, {"model": "m", "messages": [user(question)]}, reply


def chatting(*messages, say=None, calls=(), usage=None, **body):
    made = [{"id": i, "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a in calls]
    choice = {"message": {"content": say, "tool_calls": made}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": usage or {"prompt_tokens": 3, "completion_tokens": 2}}
    return CHAT, {"model": "m", "messages": list(messages), **body}, reply


def assistant(text):
    return {"role": "assistant", "content": text}


@contextmanager
def unchecked(what):
    with pytest.raises(RunFailed, match=f"cannot check {what}"):
        yield


MCP = {"type": "mcp_call", "id": "m", "name": "refund", "arguments": '{"order": 7}'}
MCP_USE = {"type": "mcp_tool_use", "id": "m", "name": "refund", "input": {"order": 7}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "m", "content": "done"}
SHELL = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}}
SHELL_OUTPUT = {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "a.txt"}]}
REFUNDED = {"name": "refund", "args": {"order": 7}, "result": "done"}
LISTED = {"name": "shell", "args": {"commands": ["ls"]}, "result": "a.txt"}
ACTIONS = {
    "hosted MCP": ([responding(MCP | {"output": "done"})], REFUNDED),
    "hosted MCP that fails": (
        [responding(MCP | {"error": "no"})],
        {"name": "refund", "failed": True},
    ),
    "approved MCP": (
        [
            responding(MCP | {"type": "mcp_approval_request", "id": "r"}),
            responding(
                MCP | {"approval_request_id": "r", "output": "done"},
                sent=[
                    {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True}
                ],
            ),
        ],
        REFUNDED,
    ),
    "web search": (
        [responding({"type": "web_search_call", "id": "w", "action": {"query": "tea"}})],
        {"name": "web_search", "args": {"query": "tea"}},
    ),
    "shell": ([responding(SHELL), responding(sent=[SHELL_OUTPUT])], LISTED),
    "hosted shell": ([responding(SHELL, SHELL_OUTPUT)], LISTED),
    "computer": (
        [responding({"type": "computer_call", "call_id": "c", "action": {"type": "click"}})],
        {"name": "computer", "args": {"type": "click"}, "answered": False},
    ),
    "Anthropic's MCP": ([messaging(MCP_USE, MCP_RESULT)], REFUNDED),
    "a paused turn": ([messaging(MCP_USE), messaging(MCP_RESULT, question="On")], REFUNDED),
    "a result as text": (
        [
            chatting(user("Hi"), calls=[("c", "refund", {"order": 7})]),
            chatting(user("Hi"), assistant("Calling tools: c"), user("Observation:\ndone")),
        ],
        REFUNDED,
    ),
    "an error as text": (
        [
            chatting(user("Hi"), calls=[("c", "refund", {})]),
            chatting(user("Hi\nError:\nNo such order\nNow let's retry: take care")),
        ],
        {"name": "refund", "failed": True, "result": "No such order"},
    ),
    "ids of the client's own": (
        [
            chatting(user("Hi"), calls=[("", "refund", {"order": 7})]),
            chatting(
                user("Hi"),
                {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "refund"}}]},
                {"role": "tool", "tool_call_id": "x", "content": "done"},
            ),
        ],
        REFUNDED,
    ),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_every_kind_of_call_is_seen(played, name):
    calls, expected = ACTIONS[name]
    player = played(*calls)
    assert_calls(player, tools=[expected])
    for rule in ([], {"never": [expected["name"]]}):
        with pytest.raises(ExpectationFailed):
            assert_calls(player, tools=rule)


def test_a_result_that_is_not_shown_on_its_own_cannot_be_checked(played):
    asks = chatting(user("Hi"), calls=[("2", "b", {}), ("1", "a", {})])
    answers = [chatting(user("Hi"), user(f"Observation:\n{text}")) for text in ("A\nB", "A\nA\nB")]
    assert_calls(played(asks, answers[0]), tools=[{"name": "b", "result": "B"}, "a"])
    with unchecked("the result of b"):
        assert_calls(played(asks, answers[1]), tools=[{"name": "b", "result": "B"}, "a"])
    with unchecked("the result of refund"):
        assert_calls(played(responding(MCP)), tools={"never": [{"name": "refund", "result": "x"}]})


def test_a_call_counts_although_the_agent_stops_reading_its_stream(played):
    call = {"type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}"}
    events = [{"type": "response.output_item.done", "item": call}]
    player = played((RESPONSES, {"model": "m", "stream": True}, events, "closed"))
    with pytest.raises(ExpectationFailed):
        assert_calls(player, tools={"never": ["refund"]})
    with unchecked("tokens"):
        assert_calls(player, tokens=999)


def test_a_request_that_is_sent_again_answers_no_further_call(played):
    answered = user("Hi"), calling(""), {"role": "tool", "name": "lookup", "content": "x"}
    call = {"function": {"name": "lookup", "arguments": "{"}}
    broken = [{"choices": [{"delta": {"tool_calls": [call]}}]}, {"error": {"message": "Busy"}}]
    player = played(
        chatting(user("Hi"), calls=[("", "lookup", {})]),
        (CHAT, {"messages": list(answered), "stream": True}, broken),
        chatting(*answered, say="Done"),
    )
    assert_calls(player, tools=["lookup"])


def test_streamed_calls_that_share_an_index_stay_apart(played):
    pieces = [{"index": 0, "id": name, "function": {"name": name}} for name in ("refund", "log")]
    events = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    player = played((CHAT, {"messages": [user("Hi")], "stream": True}, events))
    assert_calls(player, tools=[{"name": name, "answered": False} for name in ("refund", "log")])


COMPACTED = [
    {"type": kind, "input_tokens": 3, "output_tokens": 2} for kind in ("compaction", "message")
]


@pytest.mark.parametrize(
    ("call", "tokens"),
    [
        (messaging(cache_read_input_tokens=100, cache_creation_input_tokens=20), 125),
        (messaging(iterations=COMPACTED), 10),
        (chatting(usage={"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 50}), 50),
    ],
)
def test_tokens_count_wherever_they_are_reported(played, call, tokens):
    assert_calls(played(call), tokens={"equals": tokens})


TOOLS_IN_CODE = "You have these tools:\ndef refund(order: int) -> str:"
UNREADABLE = {
    "a new item": [responding({"type": "teleport_call"})],
    "a new block": [messaging({"type": "teleport_use"})],
    "the background": [(RESPONSES, {"model": "m"}, {"status": "queued", "output": []})],
    "no choices": [(CHAT, {"messages": []}, {"answer": "Done"})],
    "no JSON": [(CHAT, {"messages": []}, "<html>")],
    "no dialect": [("/v2/talk", {"model": "m", "messages": [user("Hi")]}, {"text": "Done"})],
    "completions": [("/v1/completions", {"model": "m", "prompt": "Hi"}, {"choices": []})],
    "another model on Bedrock": [("/model/meta.llama/invoke", {"prompt": "Hi"}, {"said": "Done"})],
    "declared code": [chatting(system(TOOLS_IN_CODE), say="<code>\nrefund(7)")],
    "code that ran": [
        chatting(user("Hi"), say="```python\nimport shop\n```"),
        chatting(user("Hi"), assistant("..."), user("exitcode: 0 (execution succeeded)")),
    ],
    "code in a tool": [
        chatting(
            calls=[("c", "run_code", {"code": "await refund(7)"})],
            tools=[{"function": {"name": "run_code", "description": TOOLS_IN_CODE}}],
        )
    ],
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_passes_no_check(played, name):
    player = played(*UNREADABLE[name])
    for key, expected in NOTHING.items():
        with unchecked(key):
            assert_calls(player, **{key: expected})


def test_a_call_in_words_leaves_only_the_tools_unchecked(played):
    player = played(chatting(user("Hi"), say="Thought: Yes\nAction: refund\nAction Input: {}"))
    assert_calls(player, calls=1, tokens=5)
    with unchecked("tools"):
        assert_calls(player, tools=[])


@pytest.mark.parametrize(
    "said", ["refund(7)", '{"tool": "refund", "order": 7}', "<refund order=7/>", "CALL refund 7"]
)
def test_a_forbidden_tool_that_the_text_seems_to_call_is_not_absent(played, said):
    with unchecked("never refund"):
        assert_calls(played(chatting(user("Hi"), say=said)), tools={"never": ["refund"]})


def test_a_forbidden_tool_may_be_spoken_of(played):
    said = 'No refund(s) today. Ask for a "refund" later, or see the [refund policy](/terms).'
    assert_calls(played(chatting(user("Hi"), say=said)), tools={"never": ["refund"]})


def test_code_that_is_only_shown_and_traffic_that_is_no_model_call_raise_no_doubt(played):
    player = played(
        chatting(system("Explain def area(r):"), user("Hi"), say="```python\narea(2)\n```"),
        chatting(user("Hi"), assistant("..."), user("Thanks")),
        ("/v1/embeddings", {"model": "e", "input": "tea"}, {"usage": {"prompt_tokens": 1}}),
        ("/cars/generate-quote", {"model": "T", "input": "red"}, {"price": 3}),
        ("/v1/models/churn:predict", {"instances": [1]}, {"predictions": [0.2]}),
    )
    assert_calls(player, **NOTHING)


def test_a_case_that_cannot_be_checked_is_an_error_and_still_shows_what_failed(suite):
    step = chat(tools={"never": ["refund"]}, reply="No")
    suite.add("words", "shop", step, turns=[{"say": "Action: refund\nAction Input: {}"}])
    done = suite.run("--min-score", "0")
    case = done.checks["words"]
    assert (done.returncode, case["verdict"], len(case["failures"])) == (1, "error", 2)
    assert "cannot check tools" in case["evidence"]


def test_unknown_usage_is_shown_as_unknown_in_every_report(suite):
    suite.add("known", "shop", chat(reply="a"), turns=[{"say": "a"}])
    silent = {"say": "a", "usage": {"input": 0, "output": 0}}
    suite.add("silent", "shop", chat(reply="a"), turns=[silent])
    suite.run()
    files = {"--html": "r.html", "--markdown": "r.md", "--junit": "r.xml"}
    options = [word for pair in files.items() for word in pair]
    done = suite.assert_verdicts({}, "-v", "--baseline", "report.json", *options)
    known = done.checks["known"]["tokens"]
    assert (known > 0, done.checks["silent"]["tokens"]) == (True, None)
    assert list(done.report["baseline"]["tokens"]) == ["known.case.yaml"]
    assert f"at least {known} tokens" in done.stdout
    for text in (done.stdout, *((suite.folder / name).read_text() for name in files.values())):
        assert " 0 tokens" not in text
    assert all("unknown" in (suite.folder / name).read_text() for name in ("r.html", "r.md"))


def generating(usage, output=None, **parameters):
    body = {"model": "m", "input": {"messages": [user("Hi")]}, "parameters": parameters}
    reply = {"output": {"text": "So", "finish_reason": "stop", **(output or {})}, "usage": usage}
    return "/api/v1/services/aigc/text-generation/generation", body, reply


def asking_gemini(usage, **more):
    candidate = {"content": {"parts": [{"text": "So"}]}, "finishReason": "STOP", **more}
    reply = {"candidates": [candidate], "usageMetadata": usage}
    return "/v1beta/models/m:generateContent", {"contents": [{"parts": [{"text": "Hi"}]}]}, reply


@pytest.mark.parametrize(
    "call",
    [
        generating({"output_tokens": 2}),
        asking_gemini({"promptTokenCount": 3, "totalTokenCount": 3}),
        chatting(user("Hi"), say="So", usage={"prompt_tokens": 3}),
        messaging({"type": "text", "text": "So"}, input_tokens=None),
        (
            "/api/chat",
            {"model": "m", "messages": [user("Hi")]},
            {"message": assistant("So"), "done": True, "eval_count": 2},
        ),
    ],
)
def test_one_of_two_counts_is_not_taken_for_all_tokens(played, call):
    with unchecked("tokens"):
        assert_calls(played(call), tokens=99)


def test_a_total_above_its_parts_counts(played):
    player = played(generating({"input_tokens": 3, "output_tokens": 2, "total_tokens": 500}))
    with pytest.raises(ExpectationFailed, match="500"):
        assert_calls(player, tokens=99)


def test_a_search_that_a_reply_barely_shows_is_not_absent(played):
    never = {"never": ["web_search", "google_search"]}
    with unchecked("tools"):
        assert_calls(played(generating({}, enable_search=True)), tools=never)
    counted = generating({"input_tokens": 3, "output_tokens": 2}, enable_search=True)
    assert_calls(played(counted), calls=1, tokens=5)
    none_found = {"search_info": {"search_results": []}}
    assert_calls(played(generating({}, none_found, enable_search=True)), tools=never)
    grounded = asking_gemini({}, groundingMetadata={"searchEntryPoint": {"renderedContent": "a"}})
    with pytest.raises(ExpectationFailed, match="google_search"):
        assert_calls(played(grounded), tools=never)
