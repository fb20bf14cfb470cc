"""A client of Vertex AI replays with no credentials."""

import json
import os
from pathlib import Path

import pytest

from agenarc import LedgerError, play
from agenarc.tape import Request, open_player
from tests.support import run_python, user

AGENTS = {
    "genai": """
import google.auth
from google import genai
where = {"project": google.auth.default()[1], "location": "us-east5"}
client = genai.Client(vertexai=True, **where, http_options={"base_url": URL})
said = client.models.generate_content(model="m", contents="Hi").text
""",
    "anthropic": f"""
import anthropic
with anthropic.AnthropicVertex(region="us-east5", project_id="shop", base_url=URL) as client:
    said = client.messages.create(model="m", max_tokens=9, messages=[{user("Hi")}]).content[0].text
""",
}
TOKEN_URL = "https://oauth2.googleapis.com/token"


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch, tmp_path, upstream):
    for name in [name for name in os.environ if name.startswith(("GOOGLE_", "GCLOUD_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, upstream.url.removeprefix("http://"))


def asked(player):
    return [call.request.path.rpartition("/")[2] for call in player.calls]


@pytest.mark.parametrize(
    ("name", "call"), [("genai", "m:generateContent"), ("anthropic", "m:rawPredict")]
)
def test_an_agent_signs_in_at_the_tape(write_tape, upstream, name, call):
    agent = {"URL": upstream.url}
    with play(write_tape("say: Hello")) as player:
        exec(AGENTS[name], agent)
        account = os.environ["GOOGLE_APPLICATION_CREDENTIALS"]
    assert (agent["said"], asked(player)) == ("Hello", ["google-token", call])
    assert not upstream.requests
    assert not Path(account).exists()


@pytest.mark.server
def test_so_does_a_child_process(write_tape, upstream):
    with play(write_tape("say: Hello")) as player:
        done = run_python("-c", f"URL = 'https://vertex.invalid'{AGENTS['anthropic']}print(said)")
    assert (done.stdout.strip(), asked(player)) == ("Hello", ["google-token", "m:rawPredict"])
    assert not upstream.requests


def test_a_sign_in_need_not_be_the_one_that_was_recorded(write_tape):
    request = {"url": TOKEN_URL, "text": "grant_type=refresh_token&client_id=theirs"}
    player = open_player(write_tape(json.dumps({"request": request, "response": {"status": 200}})))
    answer = player.respond(Request("POST", TOKEN_URL, {}, b"grant_type=jwt-bearer"))
    assert "access_token" in json.loads(answer.content)
    player.close()
    player.respond(Request("POST", TOKEN_URL, {}, b"grant_type=authorization_code&code=1"))
    with pytest.raises(LedgerError, match="1 miss"):
        player.close()
