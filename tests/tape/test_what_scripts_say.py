"""What a script can say beyond text and calls, and what it refuses, through the real SDKs."""

import math
from contextlib import contextmanager, suppress

import anthropic
import httpx2
import openai
import pytest

from agenarc import AgenArcError, LedgerError, play
from agenarc.tape import Usage
from tests.support import NOWHERE, calling, chat, result, user
from tests.tape.sdks import DIALECTS, converse, sdk_for

STREAMS = pytest.mark.parametrize("stream", [False, True])
ERRORS = (openai.APIError, anthropic.APIError)


@pytest.fixture
def scripted(write_tape):
    """Plays turns to an SDK that checks each reply against its own types."""

    @contextmanager
    def playing(dialect, *turns):
        with play(write_tape(*turns), intercept=False) as player:
            sdk = sdk_for(dialect, player.transport(), strict=True)
            yield sdk, player

    return playing


def respond(sdk, stream, **settings):
    if not stream:
        return sdk.responses.create(model="m", input="Hi", **settings)
    with sdk.responses.stream(model="m", input="Hi", **settings) as events:
        return events.get_final_response()


def complete(sdk, stream, **settings):
    if not stream:
        return chat(sdk, "Hi", **settings)
    with sdk.chat.completions.stream(model="m", messages=[user("Hi")], **settings) as events:
        return events.get_final_completion()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_gives_its_text_and_then_an_error_event(scripted, dialect):
    turn = "{say: [Steep it, ' for'], error: 529, message: Busy, times: 2}"
    with scripted(dialect, turn) as (sdk, player):
        with pytest.raises(ERRORS, match="Busy"):
            converse(dialect, sdk, True)
        with pytest.raises(ERRORS, match="Busy") as unstreamed:
            converse(dialect, sdk, False)
    streamed = player.calls[0]
    assert (streamed.response.status, streamed.response.is_success) == (200, False)
    assert (streamed.reply.text, streamed.reply.finish) == ("Steep it for", None)
    assert unstreamed.value.status_code == 529


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_error_has_its_code(scripted, dialect):
    turn = "{error: 400, code: too_long}"
    with scripted(dialect, turn) as (sdk, _), pytest.raises(ERRORS) as caught:
        converse(dialect, sdk, False)
    error = caught.value
    assert (error.body["error"]["type"] if dialect == "anthropic" else error.code) == "too_long"


@STREAMS
def test_a_refusal_goes_where_each_provider_puts_it(scripted, stream):
    with scripted("openai-chat", "{refuse: No., times: 3}") as (sdk, player):
        message = complete(sdk, stream).choices[0].message
        (part,) = respond(sdk, stream).output[0].content
        assert converse("anthropic", sdk_for("anthropic", player.transport()), stream)[0] == "No."
    assert (message.refusal, message.content, part.refusal) == ("No.", None, "No.")
    assert [call.reply.refusal for call in player.calls[:2]] == ["No.", "No."]
    assert b'"stop_reason":"refusal"' in player.calls[2].response.content


@STREAMS
def test_a_request_gets_as_many_choices_as_it_asks_for(scripted, stream):
    with scripted("openai-chat", "say: a", "{choices: [a, b], times: 2}") as (sdk, player):
        texts = [[c.message.content for c in complete(sdk, stream, n=n).choices] for n in (2, 3, 1)]
    assert texts == [["a", "a"], ["a", "b", "a"], ["a"]]
    assert [other.text for other in player.calls[1].reply.alternatives] == ["b", "a"]


@STREAMS
def test_a_call_takes_the_form_of_the_tool_on_offer(scripted, stream):
    custom, shell = (
        "call: [{name: sh, args: ls -l}]",
        "call: [{name: shell, args: {commands: [ls]}}]",
    )
    with scripted("openai-chat", custom, shell, "call: [{name: w}]", custom) as (sdk, player):
        (item,) = respond(sdk, stream, tools=[{"type": "custom", "name": "sh"}]).output
        (command,) = respond(sdk, stream, tools=[{"type": "shell"}]).output
        older = complete(sdk, stream, functions=[{"name": "w"}]).choices[0]
        tools = [{"type": "custom", "custom": {"name": "sh"}}]
        (call,) = chat(sdk, "Hi", tools=tools).choices[0].message.tool_calls
    assert (item.type, item.input, call.custom.input) == ("custom_tool_call", "ls -l", "ls -l")
    assert command.action.commands == ["ls"]
    assert (older.message.function_call.name, older.finish_reason) == ("w", "function_call")
    assert [call.reply.calls[0].name for call in player.calls] == ["sh", "shell", "w", "sh"]


@STREAMS
def test_logprobs_come_when_asked(scripted, stream):
    with scripted("openai-chat", "say: [a, b]") as (sdk, _):
        odds = complete(sdk, stream, logprobs=True).choices[0].logprobs
    assert [token.token for token in odds.content] == ["a", "b"]


@pytest.mark.parametrize("dialect", DIALECTS)
@STREAMS
def test_cached_and_reasoning_tokens_survive_each_dialect(scripted, dialect, stream):
    turn = "{say: a, usage: {input: 9, output: 5, cached: 6, reasoning: 2}}"
    asks = {"stream_options": {"include_usage": True}} if stream and "chat" in dialect else {}
    with scripted(dialect, turn) as (sdk, player):
        converse(dialect, sdk, stream, **asks)
    assert player.calls[0].reply.usage == Usage(9, 5, cached=6, reasoning=2)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ("{say: a, error: timeout}", "use cut"),
        ("{say: a, code: x}", "code names a status error"),
        ("{say: a, choices: [b]}", "in place of say"),
        ("{say: a, usage: {input: 1, output: 1, cached: 2}}", "a part of input"),
    ],
)
def test_a_turn_that_no_provider_could_give_is_refused(scripted, turn, cause):
    with pytest.raises(AgenArcError, match=cause), scripted("openai-chat", turn):
        pass


def test_counts_lists_and_earlier_replies_need_no_turn(scripted):
    with scripted("openai-chat", "say: ok") as (sdk, player):
        claude = sdk_for("anthropic", player.transport(), strict=True)
        counted = claude.messages.count_tokens(model="m", messages=[user("a b c")])
        assert sdk.responses.input_tokens.count(model="m", input="a b c").input_tokens == 4
        assert [m.id for client in (sdk, claude) for m in client.models.list()] == ["tape"] * 2
        assert [client.models.retrieve("x").id for client in (sdk, claude)] == ["x"] * 2
        assert sdk.conversations.create().id
        given = sdk.responses.create(model="m", input="a b c", background=True)
        assert sdk.responses.retrieve(given.id) == given
    assert counted.input_tokens == given.usage.input_tokens == 4


def test_embeddings_are_fixed_and_lie_close_where_words_are_shared(scripted):
    def similarity(one, other):
        return sum(a * b for a, b in zip(one, other, strict=True))

    texts = ["green tea", "Steep green tea briefly", "Refund order 7", ""]
    with scripted("openai-chat", "{say: ok, times: any}") as (_, player):
        create = sdk_for("openai-chat", player.transport()).embeddings.create
        query, near, far, empty = (e.embedding for e in create(model="e", input=texts).data)
        (again,) = create(model="e", input=texts[0], encoding_format="float").data
        (tokens,) = create(model="e", input=[1, 2, 3], dimensions=8).data
    assert again.embedding == pytest.approx(query)
    assert similarity(query, near) > 0.5 > similarity(query, far)
    assert (len(query), len(tokens.embedding)) == (1536, 8)
    assert math.hypot(*empty) == pytest.approx(1)


def test_only_a_script_answers_aside_and_only_for_a_provider(scripted):
    with scripted("openai-chat") as (sdk, _):
        sdk.embeddings.create(model="e", input="tea", encoding_format="float")
    recorded = "{request: {url: 'http://a.invalid/'}, response: {status: 200}}"
    with pytest.raises(LedgerError, match="1 miss"), scripted("openai-chat", recorded) as (sdk, _):
        sdk.embeddings.create(model="e", input="tea", encoding_format="float")
    with pytest.raises(LedgerError, match="1 miss"), scripted("openai-chat") as (_, player):
        httpx2.Client(transport=player.transport()).get(f"{NOWHERE}/cars/models")


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "w", "input": {}}


def answer(call_id):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "x"}


def text(words):
    return {"type": "text", "text": words}


def history(*messages, key="messages"):
    return {key: [user("Hi"), *messages]}


OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "x"}
BOTH = said("assistant", use("1"), use("2"))
REQUESTS = [
    ("openai-chat", {"messages": []}, "is empty"),
    ("openai-chat", history(calling("1"), result("1", {"t": 18})), "neither text nor a list"),
    ("openai-chat", history(calling(), user("Hi")), "empty tool_calls"),
    ("openai-chat", history({"role": "human", "content": "a"}), "the role 'human'"),
    ("openai-chat", history() | {"tools": [{"type": "function", "name": "w"}]}, "no 'function'"),
    ("openai-chat", history() | {"stream_options": {"include_usage": True}}, "without stream"),
    ("anthropic", history({"role": "tool", "content": "x"}), "the role 'tool'"),
    ("anthropic", history(said("assistant", use("1"), use("1"))), "with one id"),
    ("anthropic", history(said("assistant", text("")), user("Hi")), "empty text block"),
    ("anthropic", history(said("assistant", use("1")), said("assistant", answer("1"))), "only a"),
    ("anthropic", history(BOTH, said("user", answer("1"), text("x"), answer("2"))), "ahead of"),
    ("anthropic", history(BOTH, said("user", answer("1"), answer("2"), text("x"))), None),
    ("anthropic", history(BOTH, said("user", answer("1")), said("user", answer("2"))), None),
    (
        "anthropic",
        history(*(said("assistant", use(n)) for n in "12"), said("user", *map(answer, "12"))),
        None,
    ),
    ("openai-responses", history({"type": "item_reference", "id": "f"}, OUTPUT, key="input"), None),
    ("openai-responses", history(OUTPUT, key="input"), "no call with that id"),
]


@pytest.mark.parametrize(("dialect", "body", "reason"), REQUESTS)
def test_a_script_refuses_what_providers_refuse_and_no_more(scripted, dialect, body, reason):
    with suppress(LedgerError), scripted(dialect, "say: ok") as (sdk, player):
        if dialect == "anthropic":
            sdk.messages.create(model="m", max_tokens=9, **body)
        else:
            (sdk.responses if "input" in body else sdk.chat.completions).create(model="m", **body)
    (call,) = player.calls
    assert call.outcome == ("refusal" if reason else "played")
    assert (reason or "") in call.detail


def test_a_call_in_the_previous_response_must_be_answered(scripted):
    turns = "call: [{name: w, id: c, unoffered: true}]", "say: ok"
    with suppress(LedgerError), scripted("openai-responses", *turns) as (sdk, player):
        earlier = {"model": "m", "previous_response_id": respond(sdk, False).id}
        with pytest.raises(openai.BadRequestError, match="the previous response calls the tool"):
            sdk.responses.create(input="Next", **earlier)
        sdk.responses.create(input=[OUTPUT], **earlier)
    assert [call.outcome for call in player.calls] == ["played", "refusal", "played"]
