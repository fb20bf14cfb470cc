"""A script calls only the tools that a model could."""

import json

import pytest

from agenarc.tape import Request, open_player
from tests.support import NOWHERE, user

CHAT, RESPONSES, MESSAGES = "/chat/completions", "/responses", "/messages"
GEMINI, CONVERSE = "/v1beta/models/m:generateContent", "/model/m/converse"
DASHSCOPE = "/api/v1/services/aigc/text-generation/generation"
ASKED = {"model": "m", "messages": [user("Hi")]}


def function(name, **more):
    return {"type": "function", "name": name, **more}


def chat(*names, **more):
    return ASKED | {"tools": [{"type": "function", "function": {"name": n}} for n in names], **more}


def responses(*tools, items=(), **more):
    return {"model": "m", "input": [user("Hi"), *items], "tools": tools, **more}


def messages(*names, change=None, **more):
    said = [user("Hi"), *([{"role": "system", "content": [change]}] if change else [])]
    return ASKED | {
        "messages": said,
        "max_tokens": 9,
        "tools": [{"name": n} for n in names],
        **more,
    }


def gemini(*names, **more):
    tools = [{"functionDeclarations": [{"name": name} for name in names]}]
    return {"contents": [{"parts": [{"text": "Hi"}]}], "tools": tools, **more}


def converse(*names, **more):
    tools = [{"toolSpec": {"name": name}} for name in names]
    return {"messages": [user([{"text": "Hi"}])], "toolConfig": {"tools": tools, **more}}


def dashscope(*names, **more):
    return {"model": "m", "input": ASKED, "parameters": {"tools": chat(*names)["tools"], **more}}


def played(write_tape, path, body, call="{name: refund}"):
    player = open_player(write_tape(f"call: [{call}]"))
    player.respond(Request("POST", NOWHERE + path, {}, json.dumps(body).encode()))
    return player.calls[0]


@pytest.mark.parametrize(
    ("path", "offering"),
    [
        (CHAT, chat),
        (RESPONSES, lambda name: responses(function(name))),
        (MESSAGES, messages),
        ("/model/m/invoke", lambda name: messages(name, anthropic_version="1")),
        ("/models/m:rawPredict", lambda name: messages(name, anthropic_version="1")),
        (GEMINI, gemini),
        (CONVERSE, converse),
        ("/api/chat", chat),
        (DASHSCOPE, dashscope),
    ],
)
def test_a_tool_that_is_not_offered_is_called_only_on_purpose(write_tape, path, offering):
    assert played(write_tape, path, offering("refund")).outcome == "played"
    refused = played(write_tape, path, offering("lookup"))
    assert refused.outcome == "refusal"
    assert "'refund', which the request does not offer (it offers lookup)" in refused.detail
    meant = played(write_tape, path, offering("lookup"), "{name: refund, unoffered: true}")
    assert [call.name for call in meant.reply.calls] == ["refund"]


REFUND = function("refund")
SEARCH = {"type": "tool_search"}
ADDED = {"type": "tool_addition", "tool": {"definition": {"name": "refund"}}}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, ASKED | {"functions": [{"name": "refund"}]}),
        (CHAT, chat("refund", tool_choice={"type": "function", "function": {"name": "refund"}})),
        (CHAT, chat("refund", tool_choice="required")),
        (RESPONSES, responses(SEARCH, function("refund", defer_loading=True))),
        (RESPONSES, responses(items=[{"type": "tool_search_output", "tools": [REFUND]}])),
        (RESPONSES, responses(items=[{"type": "additional_tools", "tools": [REFUND]}])),
        (RESPONSES, responses(SEARCH, previous_response_id="r")),
        (RESPONSES, responses(prompt={"id": "p"})),
        (MESSAGES, messages(change=ADDED)),
        (MESSAGES, messages(tools=[{"type": "browser_toolset_20260801"}])),
        (GEMINI, gemini(cachedContent="c")),
        ("/model/arn%3Aaws%3Abedrock%3A%3A1%3Aprompt%2FP/converse", {"promptVariables": {}}),
    ],
)
def test_a_tool_may_be_offered_in_other_ways(write_tape, path, body):
    assert played(write_tape, path, body).outcome == "played"


def test_a_call_names_the_namespace_of_its_tool(write_tape):
    body = responses({"type": "namespace", "name": "shop", "tools": [REFUND]})
    (item,) = json.loads(played(write_tape, RESPONSES, body).response.content)["output"]
    assert (item["namespace"], item["name"]) == ("shop", "refund")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, ASKED),
        (CHAT, chat("refund", tool_choice="none")),
        (CHAT, chat("refund", "a", tool_choice={"type": "function", "function": {"name": "a"}})),
        (RESPONSES, responses(REFUND, tool_choice={"type": "allowed_tools", "tools": []})),
        (RESPONSES, responses(previous_response_id="r")),
        (MESSAGES, messages("refund", tool_choice={"type": "none"})),
        (MESSAGES, messages("refund", change={"type": "tool_removal", "tool": {"name": "refund"}})),
        (GEMINI, gemini("refund", tool_config={"function_calling_config": {"mode": "NONE"}})),
        (CONVERSE, converse("refund", "a", toolChoice={"tool": {"name": "a"}})),
        (DASHSCOPE, dashscope("refund", tool_choice="none")),
        ("/api/generate", {"model": "m", "prompt": "Hi"}),
    ],
)
def test_a_tool_may_be_out_of_reach_in_other_ways(write_tape, path, body):
    call = played(write_tape, path, body)
    assert (call.outcome, "unoffered: true" in call.detail) == ("refusal", True)
