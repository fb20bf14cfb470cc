import json
import shutil
import socket
import threading

import pytest

from agenarc.engine.events import ModelCalled, TextStreamed
from tests.engine.drawing import EXAMPLES, START, llm, log, node, script

ASK = "start.payload > m.messages"
HELLO = {"payload": "Hello!"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}

every_wire = pytest.mark.parametrize(
    "wire",
    [{"provider": p, "stream": s} for p in ("openai", "anthropic") for s in (False, True)],
    ids=lambda wire: f"{wire['provider']}{'-stream' * wire['stream']}",
)


def configure(home, text):
    (home / ".agenarc").mkdir(exist_ok=True)
    (home / ".agenarc/config.yaml").write_text(text)


@every_wire
def test_f1_f2_f10_the_quick_start(bundle, run, tape, wire):
    model = llm("m", system_prompt="agrc://prompts/s.pt", temperature=0, max_tokens=20, **wire)
    path = bundle([START, model], ASK, files={"prompts/s.pt": "\ufeffBe {{mood}}.\r\nAlways."})
    turn = {"when": {"system": "Be kind.\nAlways.", "user": "Hello!"}, "say": ["Hi ", "there"]}
    outputs = run(path, HELLO | {"mood": "kind"}, tape(turn)).outputs["m"]
    assert outputs["response"] == "Hi there"
    assert run.sent[0]["messages"][-1] == {"role": "user", "content": "Hello!"}
    assert (run.sent[0]["temperature"], run.sent[0]["max_tokens"]) == (0, 20)
    streamed = [event.text for event in run.events if isinstance(event, TextStreamed)]
    (called,) = [event for event in run.events if isinstance(event, ModelCalled)]
    assert called.completion_tokens > 0
    if wire["stream"]:
        assert streamed == ["Hi ", "there"]
        assert outputs["usage"] == {"streaming": True, "provider": wire["provider"]}
    else:
        assert outputs["usage"]["total_tokens"] == called.prompt_tokens + called.completion_tokens


@every_wire
def test_a_tool_loop(run, tmp_path, wire):
    folder = shutil.copytree(EXAMPLES / "tool_loop.agrc", tmp_path / "tools.agrc")
    flow = json.loads((folder / "flow.json").read_text())
    next(n for n in flow["nodes"] if n["id"] == "model")["config"] |= wire
    (folder / "flow.json").write_text(json.dumps(flow))

    result = run(folder, {"payload": "sencha?"}, EXAMPLES / "tool_loop.tape.yaml")

    assert result.answer.startswith("300 g of sencha")
    assert [each["content"] for each in result.outputs["tools"]["result"]] == [9.5, 1200]
    tool = run.sent[0]["tools"][0]
    schema = (
        tool["input_schema"] if wire["provider"] == "anthropic" else tool["function"]["parameters"]
    )
    assert schema["required"] == ["tea"]


@every_wire
def test_a_response_schema_gives_parsed(bundle, run, tape, wire):
    path = bundle([START, llm("m", response_schema=CITY, **wire)], ASK)
    result = run(path, HELLO, tape({"say": '{"city": "Oslo"}'}))
    assert result.outputs["m"]["parsed"] == {"city": "Oslo"}
    assert json.dumps(CITY["properties"]) in json.dumps(run.sent[0])


@pytest.mark.parametrize(("reply", "cause"), [("Oslo", "not JSON"), ('{"city": 1}', "$.city")])
def test_a_reply_that_breaks_the_schema_fails(bundle, run, tape, reply, cause):
    path = bundle([START, llm("m", response_schema=CITY)], ASK)
    assert cause in run(path, HELLO, tape({"say": reply})).error


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_cut_stream_is_never_an_answer(bundle, run, tape, protocol):
    path = bundle([START, llm("m", provider=protocol, stream=True)], ASK)
    result = run(path, HELLO, tape({"say": "It is", "cut": True}))
    assert result.status == "failed"


@pytest.mark.parametrize(
    ("status", "kind", "retryable", "attempts"),
    [(401, "auth_error", False, 1), (429, "rate_limit", True, 3), (500, "api_error", True, 3)],
)
def test_a_wired_error_is_data(bundle, run, provider, status, kind, retryable, attempts):
    provider.answer = lambda body: status
    result = run(bundle([START, llm("m"), log("end")], f"{ASK}, m.error > end.data"), HELLO)
    assert (result.status, result.outputs["m"]["response"]) == ("success", "")
    assert (result.answer["type"], result.answer["retryable"]) == (kind, retryable)
    assert len(provider.requests) == attempts


def test_a_call_that_hangs_times_out(bundle, run, provider):
    release = threading.Event()
    provider.answer = lambda body: (release.wait(20), "late")[1]
    path = bundle([START, llm("m", timeout=0.1), log("end")], f"{ASK}, m.error > end.data")
    assert run(path, HELLO).answer["type"] == "timeout"
    release.set()


def test_empty_messages_make_no_call(bundle, run, provider):
    assert "payload" in run(bundle([START, llm("m")], ASK)).error
    assert provider.requests == []


def test_each_provider_gets_its_own_model_and_only_its_own_key(
    bundle, run, start_provider, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient-key-0123456789")
    monkeypatch.setenv("OPENAI_ORG_ID", "ambient-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Key: ambient")
    first, second = start_provider("first"), start_provider("second")
    first.answer = lambda body: 401
    providers = ["unset", "first", {"provider": "second", "model": "other"}]
    result = run(bundle([START, llm("m", providers=providers)], ASK), HELLO)
    assert result.outputs["m"]["usage"]["provider"] == "second"
    assert [server.requests[0]["model"] for server in (first, second)] == ["tiny", "other"]
    for server in (first, second):
        assert server.headers[0]["authorization"] == f"Bearer {server.key}"
        assert "ambient" not in str(server.headers)


def test_f11_the_config_file_gives_model_and_temperature(
    bundle, run, start_provider, home, monkeypatch
):
    server = start_provider()
    settings = f"base_url: {server.url}, api_key: '', default_model: filed, temperature: 0.1"
    configure(home, f"providers:\n  local: {{{settings}}}\n")
    path = bundle([START, node("m", "LLM_Task")], ASK)
    run(path, HELLO)
    monkeypatch.setenv("AGENARC_LOCAL_MODEL", "from-env")
    run(path, HELLO)
    assert [(r["model"], r["temperature"]) for r in server.requests] == [
        ("filed", 0.1),
        ("from-env", 0.1),
    ]


def test_f12_when_every_provider_fails_the_run_does_and_no_key_shows(bundle, cli, provider, home):
    provider.answer = lambda body: 401
    done = cli("run", bundle([START, llm("m")], ASK), "-i", json.dumps(HELLO), "-v", "--json")
    assert done.code == 1
    assert "HTTP 401: refused Bearer [REDACTED]" in done.err
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"HTTP 401" in stored
    assert provider.key not in done.out + done.err + stored.decode(errors="replace")


def test_a_provider_that_is_down_is_named(bundle, run, monkeypatch):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        monkeypatch.setenv("AGENARC_MAIN_BASE_URL", url)
        assert f"the connection to {url} failed" in run(bundle([START, llm("m")], ASK), HELLO).error


def test_a_miss_fails_the_run_even_if_the_flow_swallows_it(bundle, cli, tape):
    path = bundle([START, llm("m"), log("end")], f"{ASK}, m.error > end.data")
    turns = tape({"when": {"user": "Paris"}, "say": "x"})
    done = cli("run", path, "-i", json.dumps(HELLO), "--tape", turns, "--json")
    assert (done.code, json.loads(done.out)["status"]) == (1, "failed")
    assert "1 miss" in done.err


def test_an_unused_turn_fails_the_run(bundle, cli, tape):
    done = cli("run", bundle([START]), "--tape", tape({"say": "x"}))
    assert (done.code, done.out) == (1, "")
    assert "1 unused turn" in done.err


@pytest.mark.parametrize("name", ["my_first_agent", "translator"])
def test_a_recording_replays_with_no_configuration(cli, start_provider, home, tmp_path, name):
    server, path = start_provider(), tmp_path / "new.tape.yaml"
    server.answer = lambda body: str(len(str(body["messages"])))
    settings = "api_key: own-key-0123456789, default_model: filed, temperature: 0.1"
    configure(home, f"providers:\n  local: {{base_url: {server.url}, {settings}}}\n")
    command = ["run", EXAMPLES / f"{name}.agrc", "-i", json.dumps(HELLO)]
    live = cli(*command, "--record", path)
    (home / ".agenarc/config.yaml").unlink()
    calls = len(server.requests)

    replayed = cli(*command, "--tape", path)

    assert (live.code, replayed.code, replayed.out) == (0, 0, live.out)
    assert len(server.requests) == calls
    assert "own-key" not in path.read_text()


def test_a_recorded_fallback_replays_and_a_changed_model_is_drift(
    bundle, cli, start_provider, tmp_path
):
    start_provider("first").answer = lambda body: 401
    start_provider("second")

    def run_with(model, *options):
        providers = [{"name": "unset", "model": "x"}, "first", {"name": "second", "model": model}]
        path = bundle([START, llm("m", providers=providers)], ASK)
        return cli("run", path, "-i", json.dumps(HELLO), *options, tmp_path / "new.tape.yaml")

    live, replayed = run_with("other", "--record"), run_with("other", "--tape")
    assert (live.code, replayed.code, replayed.out) == (0, 0, live.out)
    changed = run_with("newer", "--tape")
    assert (changed.code, "1 drift" in changed.err) == (1, True)


def test_a_recording_in_the_anthropic_protocol_replays_in_it(
    bundle, cli, provider, tmp_path, monkeypatch
):
    monkeypatch.setenv("AGENARC_MAIN_PROTOCOL", "anthropic")
    command = ["run", bundle([START, llm("m")], ASK), "-i", json.dumps(HELLO)]
    live = cli(*command, "--record", tmp_path / "new.tape.yaml")
    assert "/v1/messages" in (tmp_path / "new.tape.yaml").read_text()
    assert "re: Hello!" in live.out
    assert cli(*command, "--tape", tmp_path / "new.tape.yaml").out == live.out


def test_a_failed_run_leaves_the_old_tape(bundle, cli, provider, tape):
    old = tape({"say": "good"})
    before = old.read_text()
    path = bundle([START, llm("m"), script("boom", "1 / 0")], f"{ASK}, m > boom")
    done = cli("run", path, "-i", json.dumps(HELLO), "--record", old)
    assert (done.code, old.read_text(), "is unchanged" in done.err) == (1, before, True)
