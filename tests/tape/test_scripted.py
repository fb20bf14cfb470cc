import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import openai
import pytest

from agenarc import LedgerError, play
from tests.support import NOWHERE, ask, calling, chat, openai_client, result, system, user
from tests.tape.sdks import offering


def test_a_tool_conversation_plays(write_tape):
    tape = write_tape(
        "{when: {user: Paris}, think: Hm, call: [{name: weather, args: {city: Paris}}, {name: t}]}",
        "{when: {tool_result: '18'}, say: It is 18 °C., usage: {input: 7, output: 3}}",
    )
    with play(tape, intercept=False) as player:
        client = openai_client(player)
        first = chat(client, "Weather in Paris?", tools=offering("weather", "t")).choices[0]
        weather, other = first.message.tool_calls
        results = [result(weather.id, "18"), result(other.id, "noon")]
        second = chat(client, "Weather in Paris?", first.message, *results)
    assert first.finish_reason == "tool_calls"
    assert first.message.reasoning_content == "Hm"
    assert (weather.function.name, weather.function.arguments) == ("weather", '{"city": "Paris"}')
    assert weather.id != other.id
    assert second.choices[0].message.content == "It is 18 °C."
    assert second.usage.total_tokens == 10
    assert [call.turn for call in player.calls] == [1, 2]


def test_a_list_gives_the_streams_chunks_and_usage_comes_when_asked(write_tape):
    with play(write_tape("{say: [It, ' is', ' so.'], times: 2}"), intercept=False) as player:
        client = openai_client(player)
        plain = list(chat(client, "Hi", stream=True))
        counted = list(chat(client, "Hi", stream=True, stream_options={"include_usage": True}))
    assert [c.choices[0].delta.content for c in plain[1:-1]] == ["It", " is", " so."]
    assert plain[-1].choices[0].finish_reason == "stop"
    assert counted[-1].usage.completion_tokens == 4


def test_the_async_client_plays_too(write_tape):
    async def talk(player):
        http = httpx2.AsyncClient(transport=player.transport())
        client = openai.AsyncOpenAI(base_url=NOWHERE, api_key="unused", http_client=http)
        stream = await chat(client, "Hi", stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    with play(write_tape("say: [a, b]"), intercept=False) as player:
        assert asyncio.run(talk(player)) == "ab"


def test_two_playings_at_once_give_the_same_bytes(write_tape):
    tape = write_tape("call: [{name: a, unoffered: true}]")
    with play(tape, intercept=False) as one, play(tape, intercept=False) as two:
        assert chat(openai_client(one), "Hi") == chat(openai_client(two), "Hi")


def test_a_turn_without_when_waits_for_earlier_turns_except_endless_ones(write_tape):
    tape = write_tape(
        "{when: {user: ping}, say: pong, times: any}", "{when: {user: first}, say: '1'}", "say: '2'"
    )
    with pytest.raises(LedgerError, match="1 miss"), play(tape, intercept=False) as player:
        client = openai_client(player)
        with pytest.raises(openai.BadRequestError, match='Turn 2 wants user to contain "first'):
            ask(client, "too early")
        answers = [ask(client, text) for text in ("ping", "first", "ping", "anything")]
    assert answers == ["pong", "1", "pong", "2"]


@pytest.mark.parametrize(
    ("when", "messages", "holds"),
    [
        ("user: a", [user("a"), user("a clock hint")], True),
        ("user: x", [user("x"), {"role": "assistant", "content": "."}, user("b")], False),
        ("user: x", [user("x"), calling("1"), result("1", ".")], True),
        ("user: x", [user([{"type": "text", "text": "x"}])], True),
        ("system: x", [{"role": "developer", "content": "x"}, user("b")], True),
        ("system: x", [system("b"), user("x")], False),
        ("tool_result: x", [calling("1"), result("1", "x"), calling("2"), result("2", "b")], False),
        ("tool_result: ''", [user("b")], False),
        ("model: mini, user: b", [user("b")], True),
        ("model: large, user: b", [user("b")], False),
    ],
)
def test_what_each_condition_looks_at(write_tape, when, messages, holds):
    tape = write_tape(f"{{when: {{{when}}}, say: yes}}")
    with suppress(LedgerError), play(tape, intercept=False) as player:
        ask(openai_client(player), *messages, model="o-mini")
    assert player.ledger.clean is holds


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        ("error: 401", openai.AuthenticationError),
        ("error: 429", openai.RateLimitError),
        ("error: 503", openai.InternalServerError),
        ("error: timeout", openai.APITimeoutError),
        ("error: disconnect", openai.APIConnectionError),
        ("{say: It is, cut: true}", openai.APIConnectionError),
    ],
)
def test_faults_reach_the_sdk_as_such_and_nothing_sleeps(write_tape, monkeypatch, fault, raised):
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("something slept"))
    with play(write_tape(fault), intercept=False) as player, pytest.raises(raised):
        ask(openai_client(player), "Hi")


def test_the_sdk_retries_a_status_error_after_a_millisecond(write_tape, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with play(write_tape("error: 429", "say: ok"), intercept=False) as player:
        assert ask(openai_client(player, max_retries=2), "Hi") == "ok"
    assert waits == [0.001]


def test_a_cut_stream_gives_its_text_and_then_breaks(write_tape):
    seen = []
    with play(write_tape("{say: [It, ' is'], cut: true}"), intercept=False) as player:
        stream = chat(openai_client(player), "Hi", stream=True)
        with pytest.raises((httpx2.TransportError, openai.APIConnectionError)):
            seen.extend(chunk.choices[0].delta.content for chunk in stream)
    assert seen == ["", "It", " is"]


def test_malformed_arguments_and_an_early_finish_can_be_scripted(write_tape):
    tape = write_tape("""{call: [{name: a, args: '{"x": ', id: mine}], finish: length}""")
    with play(tape, intercept=False) as player:
        choice = chat(openai_client(player), "Hi", tools=offering("a")).choices[0]
    call = choice.message.tool_calls[0]
    assert (call.id, call.function.arguments, choice.finish_reason) == ("mine", '{"x": ', "length")


def test_threads_each_get_their_own_turn(write_tape):
    tape = write_tape(*(f"{{when: {{user: 'q{n}.'}}, say: a{n}}}" for n in range(40)))
    with play(tape, intercept=False) as player, ThreadPoolExecutor(8) as pool:
        client = openai_client(player)
        answers = list(pool.map(lambda n: ask(client, f"q{n}."), reversed(range(40))))
    assert answers == [f"a{n}" for n in reversed(range(40))]


def test_r2_a_check_sees_what_was_sent(write_tape):
    with play(write_tape("say: ok"), intercept=False) as player:
        ask(openai_client(player), "Hi", temperature=1)
    assert player.calls[0].body["temperature"] == 1
    assert [message.text for message in player.calls[0].messages] == ["Hi"]


def test_r4_a_miss_is_one_attempt_with_its_reason(write_tape, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("the SDK waited to retry"))
    with pytest.raises(LedgerError) as caught, play(write_tape(), intercept=False) as player:
        ask(openai_client(player, max_retries=5), "Hi")
    assert len(player.calls) == 1
    assert "The tape has 0 turns" in str(caught.value.__cause__)


def test_r7_a_miss_consumes_no_turn(write_tape):
    tape = write_tape("{when: {user: A}, say: a}", "{when: {user: B}, say: b}")
    with suppress(LedgerError), play(tape, intercept=False) as player:
        for text in "AXB":
            with suppress(openai.BadRequestError):
                ask(openai_client(player), text)
    assert [call.reply and call.reply.text for call in player.calls] == ["a", None, "b"]
    assert player.ledger.summary == "3 calls, 1 miss"


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        ([user("Hi"), result("1", "x")], r"messages\[1\] is a result"),
        ([user("Hi"), calling("1")], r"messages\[1\] calls the tool"),
        ([user("Hi"), calling("1", "2"), result("1", "x")], "id '2'"),
        ([calling("1"), user("Hi"), result("1", "x")], r"messages\[0\] calls the tool"),
        ([calling("1"), result("1", "x"), result("1", "x")], r"messages\[2\] is a result"),
    ],
)
def test_r19_a_history_that_providers_reject_is_refused(write_tape, messages, named):
    tape = write_tape("{say: ok, times: any}")
    with pytest.raises(LedgerError, match=named), play(tape, intercept=False) as player:
        ask(openai_client(player), *messages)
    assert player.ledger.summary == "1 call, 1 refusal"


def test_call_ids_may_repeat(write_tape):
    with play(write_tape("say: ok"), intercept=False) as player:
        assert ask(openai_client(player), *[calling("1"), result("1", "x")] * 2) == "ok"


def test_an_agent_that_swallows_a_miss_still_fails(write_tape):
    def agent(client):
        try:
            return ask(client, "Hi")
        except Exception:
            return "Sorry."

    with pytest.raises(LedgerError, match="miss"), play(write_tape(), intercept=False) as player:
        answer = agent(openai_client(player))
    assert answer == "Sorry."


def test_an_unused_turn_fails_but_does_not_hide_an_exception(write_tape):
    tape = write_tape("say: never")
    with pytest.raises(LedgerError, match="turn 1 was not used"), play(tape, intercept=False):
        pass
    with pytest.raises(LedgerError), play(tape, intercept=False):
        raise SystemExit(0)
    with pytest.raises(ZeroDivisionError), play(tape, intercept=False):
        raise ZeroDivisionError


def test_a_ledger_holds_no_key(write_tape):
    key = "sk-" + "A1b2" * 30
    with pytest.raises(LedgerError) as caught, play(write_tape(), intercept=False) as player:
        ask(openai_client(player), "x" * 70 + f" {key}")
    assert "sk-A1" not in str(caught.value)


@pytest.mark.parametrize("depth", [101, 100_000])
def test_a_request_nested_too_deep_is_refused(write_tape, depth):
    body = '{"messages": ' + "[" * depth + "]" * depth + "}"
    tape = write_tape("{say: ok, times: any}")
    with pytest.raises(LedgerError, match="limit of 100"), play(tape, intercept=False) as player:
        httpx2.Client(transport=player.transport()).post(
            f"{NOWHERE}/chat/completions", content=body
        )
