"""Which provider gets a prompt, what counts as its answer, and what a tape keeps of both."""

import json

import pytest

from tests.engine.drawing import llm, log
from tests.engine.test_models import configure


def asking(**config):
    return llm("m", defaults={"messages": "hi"}, **{"provider": None, **config})


@pytest.fixture
def two_providers(start_provider, home):
    """Sets up `openai` and `local` in the file, with more lines at its top and in `local`."""

    def write(top="", own=""):
        servers = {name: start_provider() for name in ("openai", "local")}
        sections = "".join(f"  {n}:\n    base_url: {s.url}\n" for n, s in servers.items())
        configure(home, f"{top}\nproviders:\n{sections}    {own}\n")
        return servers

    return write


@pytest.mark.parametrize(
    ("top", "providers"), [("default_provider: locl", []), ("", ["locl", "openai"])]
)
def test_a_misspelt_provider_sends_the_prompt_to_nobody(bundle, cli, two_providers, top, providers):
    servers = two_providers(top)
    done = cli("run", bundle([asking(providers=providers)]))
    assert (done.code, "Did you mean 'local'?" in done.err) == (2, True)
    assert servers["openai"].requests == []


def test_a_provider_that_is_passed_over_is_named(bundle, cli, provider, monkeypatch):
    monkeypatch.setenv("AGENARC_TYPO_API_KEY", "k")
    monkeypatch.setenv("AGENARC_TYPO_BASE_URL", "http://127.0.0.1:port/v1")
    done = cli("run", bundle([asking(providers=["absent", "typo", "main"])]))
    assert (done.code, len(provider.requests)) == (0, 1)
    assert "'absent' is not set up" in done.err
    assert "'typo' needs an address" in done.err


@pytest.mark.parametrize(
    ("top", "own", "cause"),
    [
        ("", "api_kee: k", "Did you mean 'api_key'?"),
        ("openai: {default_temperature: hot}", "", "openai.default_temperature: expected a number"),
        ("", "api_key: “k”", "curly quote"),
    ],
)
def test_a_mistake_in_the_settings_is_never_data(bundle, cli, two_providers, top, own, cause):
    two_providers(top, own)
    done = cli("run", bundle([asking(provider="local"), log("end")], "m.error > end.data"))
    assert (done.code, cause in done.err) == (2, True)


def test_settings_as_other_tools_write_them(bundle, cli, start_provider, home):
    server = start_provider()
    section = f"base_url: '{server.url}', api_key: k, api_type: x, default_temperature: 0.25"
    configure(home, f"providers: {{anthropic: {{{section}}}}}")
    assert cli("run", bundle([asking(provider="anthropic")])).code == 0
    assert (server.paths, server.requests[0]["temperature"]) == (["/v1/messages"], 0.25)
    configure(home, f"providers: {{mine: {{api_key: k, api_base: '{server.url}'}}}}")
    assert "Did you mean 'base_url'?" in cli("run", bundle([asking(provider="mine")])).err


def choice(message, reason="stop"):
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (choice(None), "no message in it"),
        (choice({"tool_calls": [{"id": "1"}]}), "malformed"),
        (choice({"content": None}, "content_filter"), "filter stopped it"),
        (choice({"content": ""}, "length"), "ran out of max_tokens"),
        ({"error": {"message": "no credit"}}, "no model's reply: no credit"),
    ],
)
def test_after_an_unusable_answer_the_next_provider_is_tried(
    bundle, run, start_provider, provider, answer, cause
):
    start_provider("bad").answer = lambda body: answer
    assert cause in run(bundle([asking(provider="bad")])).error
    assert run(bundle([asking(providers=["bad", "main"])])).outputs["m"]["response"] == "re: hi"


def test_a_short_key_that_is_echoed_is_hidden(bundle, run, provider, monkeypatch):
    monkeypatch.setenv("AGENARC_MAIN_API_KEY", "sk-short123")
    provider.answer = lambda body: 401
    assert run(bundle([asking()])).error.endswith("refused Bearer [REDACTED]")


def test_a_flow_that_reads_its_providers_name_replays(bundle, cli, provider, tape_path):
    second = llm("n", provider=None, defaults={"messages": "by {{nodes.m.usage.provider}}"})
    path = bundle([asking(), second], "m > n")
    recorded, played = (cli("run", path, option, tape_path) for option in ("--record", "--tape"))
    assert (played.code, played.out) == (0, recorded.out)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SEARCH_KEY", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ("SEARCH_KEY", "sk-" + "A1b2" * 8),
        ("DB_PASSWORD", 'correct "horse" battery'),
        ("SHOP", "Zoë's little tea shop"),
    ],
)
def test_variables_stay_off_the_tape_and_replay_needs_none(
    bundle, cli, provider, tape_path, monkeypatch, name, value
):
    monkeypatch.setenv(name, value)
    nodes = [llm("m", defaults={"messages": "Use {{env." + name + "}}."}), log("end")]
    manifest = {"permissions": {"allowed_env": [name, "UNUSED"]}}
    monkeypatch.setenv("UNUSED", "never in any prompt")
    path = bundle(nodes, "m.response > end.message", manifest=manifest)
    recorded = cli("run", path, "--record", tape_path)
    assert provider.requests[0]["messages"][0]["content"] == f"Use {value}."
    assert "never in any" not in json.dumps(provider.headers)
    assert value[-7:] not in tape_path.read_text("utf-8")
    assert (value in recorded.out) == (name == "SHOP")
    assert cli("run", path, "--tape", tape_path).out == recorded.out
    monkeypatch.delenv(name)
    assert cli("run", path, "--tape", tape_path).code == 0
