import asyncio
import json
import time

import pytest
from agentscope.app import create_app
from agentscope.message import Msg, ThinkingBlock, ToolCallBlock, UserMsg
from starlette.testclient import TestClient

from agenarc import play
from agenarc.service import TapeCredential, registered, text_of
from agenarc.tape import Upstream, open_player, serving
from tests.service.conftest import slots
from tests.support import ROOT

pytestmark = pytest.mark.server


@pytest.fixture
def client(tmp_path, monkeypatch):
    """A plain create_app under Starlette's own client, with nothing of the driver."""
    monkeypatch.setenv("AGENARC_TAPES", str(tmp_path))
    with TestClient(create_app(**slots(tmp_path)), headers={"X-User-ID": "u"}) as client:
        yield client


def post_credential(client, name):
    return client.post("/credential/", json={"data": {"type": "tape", "tape": name}})


def first_reply(client, credential_id, model="any", question="Hi"):
    agent = client.post("/agent/", json={"name": "assistant"}).json()["agent_id"]
    config = {"type": "tape", "credential_id": credential_id, "model": model, "parameters": {}}
    body = {"agent_id": agent, "name": "s", "chat_model_config": config}
    session = client.post("/sessions/", json=body).json()["session_id"]
    message = {"name": "user", "role": "user", "content": [{"type": "text", "text": question}]}
    client.post("/chat/", json={"agent_id": agent, "session_id": session, "input": message})
    for _ in range(1200):
        page = client.get(f"/sessions/{session}/messages", params={"agent_id": agent}).json()
        if page["messages"] and page["messages"][-1].get("finished_reason"):
            return text_of(page["messages"][-1])
        time.sleep(0.05)
    pytest.fail("the turn did not end")


def test_each_credential_plays_its_tape_once(client, write_tape):
    write_tape("say: first", "say: second", name="two")
    one, other = (post_credential(client, "two").json()["credential_id"] for _ in range(2))
    assert [first_reply(client, c) for c in (one, other, one)] == ["first", "first", "second"]


def test_a_name_cannot_leave_the_folder(client, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "x.tape.yaml"
    outside.write_text("turns: []")
    (tmp_path / "link.tape.yaml").symlink_to(outside)
    away = f"{outside.parent.name}/x"
    for name in (f"../{away}", f"a/../../{away}", str(outside), "..\\x", "", "a\0", "link"):
        response = post_credential(client, name)
        assert response.status_code == 422
        assert "cannot leave the tape folder" in response.text


def test_a_missing_or_malformed_tape_is_refused_with_the_reason(client, write_tape):
    write_tape("sya: x", name="bad")
    assert "no such file" in post_credential(client, "absent").json()["detail"]
    assert "unknown key 'sya'" in post_credential(client, "bad").json()["detail"]


def test_no_request_can_start_a_recording(client, write_tape):
    write_tape("say: a")
    data = {"type": "tape", "tape": "test", "record": True}
    assert client.post("/credential/", json={"data": data}).status_code == 422


def test_a_recording_of_a_real_model_replays_on_an_unmodified_service(client, monkeypatch):
    def reply(model):
        credential = post_credential(client, "smollm2/c1").json()["credential_id"]
        return first_reply(client, credential, model, "Hello! Are you there?")

    monkeypatch.setenv("AGENARC_TAPES", str(ROOT / "tapes"))
    assert reply("SmolLM2-135M-Instruct").startswith("<system-reminder>Treat")  # it parrots
    assert reply("another model") == ""  # nobody reads this ledger, so a drift fails its turn


def test_a_child_process_reaches_the_player_by_url(client, write_tape, monkeypatch):
    tape = write_tape("say: from afar", name="elsewhere")
    with play(tape, intercept=False) as player, serving(lambda name: player) as url:
        monkeypatch.setenv("AGENARC_TAPE_URL", url)
        credential = post_credential(client, "any").json()["credential_id"]
        assert first_reply(client, credential) == "from afar"


def test_a_credential_lists_its_model_and_embeds_without_a_turn(client, write_tape):
    async def embed(*texts):
        model = TapeCredential.get_embedding_model_class()(TapeCredential(tape="test"), "tape", 8)
        return (await model(list(texts))).embeddings

    write_tape("say: a")
    for route in ("/model/", "/embedding-model/"):
        listed = client.get(route, params={"provider": "tape"}).json()
        assert [card["name"] for card in listed["models"]] == ["tape"]
    tea, same, other = asyncio.run(embed("tea", "Tea", "order"))
    assert (len(tea), tea == same, tea == other) == (8, True, False)


@pytest.mark.server
def test_a_recording_keeps_its_providers_formatter(client, upstream, tmp_path):
    thought = [ThinkingBlock(thinking="Hm"), ToolCallBlock(id="1", name="w", input="{}")]
    history = [UserMsg("user", "Hi"), Msg(name="a", role="assistant", content=thought)]

    def ask(player, model_class=None):
        with registered("t", player):
            credential = TapeCredential(tape="t")
            model = (model_class or credential.get_chat_model_class())(credential, "deepseek-chat")
            model.stream = False
            asyncio.run(model(history))
        player.close()
        return player.calls[0].body["messages"][1].get("reasoning_content")

    path, provider = tmp_path / "t.tape.yaml", Upstream(upstream.url, "key", "deepseek-chat")
    assert ask(open_player(path, "all", upstream=provider)) == "Hm"
    assert ask(open_player(path)) == "Hm"
    # A tape that OpenAI's class recorded keeps that class, whatever its model.
    generic = TapeCredential.get_chat_model_classes()[0]
    assert ask(open_player(path, "all", upstream=provider), generic) is None
    assert ask(open_player(path)) is None


@pytest.mark.parametrize(
    ("path", "body", "sent_to"),
    [
        ("/v1beta/models/m:generateContent", {"contents": []}, "gemini"),
        ("/api/chat", {"model": "m", "messages": [{"role": "user"}]}, "ollama-chat"),
    ],
)
def test_a_tape_of_gemini_or_ollama_is_played_by_that_providers_class(
    client, write_tape, path, body, sent_to
):
    earlier = {"request": {"url": f"http://a.invalid{path}", "body": body}}
    earlier["response"] = {"status": 200}
    turns = "call: [{name: TaskList}]", "say: Nothing is left.", json.dumps(earlier)
    player = open_player(write_tape(*turns))
    with registered("t", player):
        credential = post_credential(client, "t").json()["credential_id"]
        assert first_reply(client, credential) == "Nothing is left."
    assert [call.request.dialect.name for call in player.calls] == [sent_to] * 2


@pytest.mark.parametrize("streams", [True, False])
def test_every_providers_class_asks_the_tape_and_nothing_else(write_tape, streams):
    async def ask(model):
        answer = await model([UserMsg("user", "Hi")])
        return [part async for part in answer][-1] if streams else answer

    classes = TapeCredential.get_chat_model_classes()
    player = open_player(write_tape(f"{{say: Taped, times: {len(classes)}}}"))
    with play(write_tape(name="watch"), allow_hosts=[]), registered("t", player):
        for model_class in classes:
            model = model_class(TapeCredential(tape="t"), "m", stream=streams)
            assert asyncio.run(ask(model)).content[0].text == "Taped"
    assert "TapeDashScopeChatModel" in [one.__name__ for one in classes]
    assert [call.outcome for call in player.calls] == ["played"] * len(classes)
