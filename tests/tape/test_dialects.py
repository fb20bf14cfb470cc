import json
from itertools import pairwise
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import LedgerError, Player, play
from agenarc.tape.file.format import Tape
from agenarc.tape.file.turns import ScriptedTurn
from agenarc.tape.wire import Response, decode_reply
from tests.support import NOWHERE, ROOT, openai_client, user
from tests.tape.sdks import DIALECTS, converse, sdk_for

WAYS = [(dialect, stream) for dialect in DIALECTS for stream in (False, True)]
ARGUMENTS = st.dictionaries(
    st.text(max_size=5), st.text(max_size=5) | st.integers(0, 99), max_size=3
)
CALLS = st.lists(
    st.fixed_dictionaries(
        {"name": st.sampled_from("abc"), "args": ARGUMENTS, "unoffered": st.just(True)}
    ),
    max_size=3,
)


def split_at(content, cuts):
    ends = sorted({0, len(content), *(cut % (len(content) + 1) for cut in cuts)})
    return [content[start:end] for start, end in pairwise(ends)]


@pytest.mark.parametrize(("dialect", "stream"), WAYS)
@settings(max_examples=30)
@given(st.lists(st.text(), max_size=4), st.text(), CALLS, st.lists(st.integers(0, 5000)))
def test_any_reply_survives_each_dialect_and_any_chunking(dialect, stream, say, think, calls, cuts):
    turn = ScriptedTurn.model_validate({"say": say, "think": think, "call": calls or None})
    player = Player(Tape([turn]), Path("property"))

    def rechunked(request):
        response = player.transport().handle_request(request)
        chunks = split_at(response.read(), cuts)
        return httpx2.Response(200, headers=response.headers, content=iter(chunks))

    expected = "".join(say), [(call["name"], call["args"]) for call in calls]
    assert converse(dialect, sdk_for(dialect, httpx2.MockTransport(rechunked)), stream) == expected
    (call,) = player.calls
    pieces = split_at(call.response.content, cuts)
    reply = decode_reply(Response(200, call.response.headers, pieces), call.request.dialect)
    assert (reply.text, [(c.name, c.args) for c in reply.calls]) == expected
    assert reply.thinking == think


@pytest.mark.parametrize(("dialect", "stream"), WAYS)
def test_faults_reach_every_sdk(write_tape, dialect, stream):
    sdk_module = anthropic if dialect == "anthropic" else openai
    tape = write_tape("{error: 429, message: Slow down}", "{say: It is, cut: true}")
    with play(tape, intercept=False) as player:
        sdk = sdk_for(dialect, player.transport())
        with pytest.raises(sdk_module.RateLimitError, match="Slow down"):
            converse(dialect, sdk, stream)
        with pytest.raises((sdk_module.APIConnectionError, httpx2.TransportError)):
            converse(dialect, sdk, stream)


def test_conditions_and_histories_in_the_anthropic_dialect(write_tape):
    tape = write_tape(
        "call: [{name: f, unoffered: true}]", "{when: {system: kind, tool_result: '18'}, say: ok}"
    )
    with (
        pytest.raises(LedgerError, match=r"messages\[1\] calls"),
        play(tape, intercept=False) as player,
    ):
        sdk = sdk_for("anthropic", player.transport())

        def send(*messages):
            return sdk.messages.create(model="m", max_tokens=9, system="Be kind", messages=messages)

        use = send(user("Hi")).content[0]
        history = user("Hi"), {"role": "assistant", "content": [use]}
        answer = {"type": "tool_result", "tool_use_id": use.id, "content": "18"}
        final = send(*history, user([answer]))
        send(*history, user("No result."))
    assert final.content[0].text == "ok"


def test_what_the_responses_dialect_exempts_from_the_history_rule(write_tape):
    output = {"type": "function_call_output", "call_id": "c", "output": "18"}
    search = {"type": "web_search_call", "id": "ws", "status": "completed"}
    tape = write_tape("{say: ok, times: 3}")
    with (
        pytest.raises(LedgerError, match=r"input\[0\] is a result"),
        play(tape, intercept=False) as player,
    ):
        create = openai_client(player).responses.create
        create(model="m", input=[output], previous_response_id="r")
        create(model="m", input=[output], conversation="c")
        create(model="m", input=[user("Hi"), search, user("More")])
        create(model="m", input=[output])
    assert player.ledger.summary == "4 calls, 1 refusal"


@pytest.mark.parametrize(
    "path",
    ["/chat/completions", "/api/v1/chat/completions", "/openai/deployments/d/chat/completions?v=1"],
)
def test_compatible_providers_are_recognised_by_path(write_tape, path):
    with play(write_tape("say: ok"), intercept=False) as player:
        http = httpx2.Client(transport=player.transport())
        body = http.post(NOWHERE + path, json={"messages": [user("Hi")]}).json()
    assert body["choices"][0]["message"]["content"] == "ok"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_recordings_of_a_real_model_server_replay(dialect):
    with play(ROOT / f"tapes/smollm2/{dialect}.tape.yaml") as player:
        sdk = sdk_for(dialect)
        question = {"text": "What is the capital of France?", "model": "SmolLM2-135M-Instruct"}
        answers = [converse(dialect, sdk, stream, **question)[0] for stream in (False, "raw")]
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="context"):
            converse(dialect, sdk, False, **question | {"text": "1 " * 1100})
    assert "Paris" in answers[0]
    assert answers == [call.reply.text for call in player.calls[:2]]
    assert json.loads(player.calls[0].response.content)["model"] == question["model"]
