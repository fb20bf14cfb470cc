import pytest

from agenarc.cli import main
from agenarc.config import Config, ConfigError, config_path, get_config, user_secrets
from agenarc.errors import FileError
from agenarc.plugins import secrets_in_config

KEY = "made-up-key-0123456789"


def write_config(text):
    config_path().parent.mkdir(exist_ok=True)
    config_path().write_text(text, "utf-8")


def test_the_environment_overrides_the_file(monkeypatch):
    write_config("providers:\n  deepseek: {api_key: a, models: [m], temperature: 0}")
    monkeypatch.setenv("AGENARC_DEEPSEEK_API_KEY", "b")
    provider = get_config().provider("deepseek")
    assert (provider.api_key, provider.model, provider.temperature) == ("b", "m", 0)
    assert provider.base_url == "https://api.deepseek.com"


def test_a_key_never_falls_back_to_another_providers_address(monkeypatch):
    monkeypatch.setenv("AGENARC_MY_GATEWAY_API_KEY", "a")
    with pytest.raises(ConfigError, match="AGENARC_MY_GATEWAY_BASE_URL"):
        get_config().provider("my-gateway")
    write_config("providers:\n  openai: {api_key: a, baseurl: 'http://gateway.invalid'}")
    with pytest.raises(FileError, match="Did you mean 'base_url'"):
        get_config().provider("openai")


def test_providers_at_the_top_and_unknown_sections_are_read():
    write_config("openai: {default_temperature: 0.5}\ngroq: {api_key: 123}\nmine: {a: {b: 0}}")
    config = get_config()
    provider = config.provider("GROQ")
    assert (config.provider_names(), provider.api_key, provider.temperature) == (
        ["groq"],
        "123",
        0.5,
    )
    assert (config.get("mine.a.b", 1), config.get("mine.a.b.c", 1)) == (0, 1)


@pytest.mark.parametrize(
    ("own", "error", "cause"),
    [
        ("temperature: 0,2", FileError, ":5: providers.openai.temperature: expected a number"),
        ("temperature: nan", FileError, ":5: providers.openai.temperature: expected a finite"),
        ("models: gpt", FileError, ":5: providers.openai.models: expected a list"),
        ("api_kee: k", FileError, ":5: providers.openai: unknown key 'api_kee'"),
        ("base_url: localhost", ConfigError, ":5, or AGENARC_OPENAI_BASE_URL"),
        (f"api_key: “{KEY}”", ConfigError, ":5, or AGENARC_OPENAI_API_KEY"),
        ("protocol: grpc", ConfigError, ":5, or AGENARC_OPENAI_PROTOCOL"),
    ],
)
def test_a_fault_names_its_line_and_stops_only_its_own_provider(own, error, cause):
    write_config(f"providers:\n  ollama:\n  openai:\n    default_model: m\n    {own}\n")
    config = get_config()
    assert config.provider("ollama").base_url == "http://localhost:11434/v1"
    with pytest.raises(error) as caught:
        config.provider("openai")
    assert f"{config_path()}{cause}" in str(caught.value)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"providers:\n  openai:\n  api_key: {KEY}", ":3: providers.api_key: expected keys and"),
        (f"providers:\n  openai: {{api_key:{KEY}}}", "put a space after 'api_key:'"),
        ("providers:\n  openai: {base_url:http://a.long.name.invalid/v1}", "after 'base_url:'"),
        ("providers: [openai]", ":1: providers: expected keys and values, not a list"),
        (KEY, "expected `providers:`"),
    ],
)
def test_a_slip_in_the_layout_is_refused_without_repeating_the_key(text, cause):
    write_config(text)
    with pytest.raises(FileError) as caught:
        get_config().provider("openai")
    assert (cause in str(caught.value), KEY in str(caught.value)) == (True, False)


def test_secrets_have_the_names_that_checkpoints_hold(monkeypatch):
    monkeypatch.setenv("AGENARC_A_API_KEY", "c")
    plugins = {"qq": {"login": {"token": "t"}, "room": "r"}}
    config = Config(
        {"providers": {"a": {"api_key": "a"}}, "a": {"api_key": "b"}, "plugins": plugins}
    )
    assert config.named_secrets() == {
        "provider key ca978112": "a",
        "provider key 3e23e816": "b",
        "provider key 2e7d2c03": "c",
        "plugins.qq.login.token": "t",
    }


def test_a_plugins_secrets_are_known_by_the_same_names_as_in_its_manifest():
    settings = {"accessToken": "a", "api-key": "b", "tokens": ["c"], "room": "r", "max_tokens": 9}
    settings["servers"] = [{"password": "d", "headers": {"Authorization": "Bearer e"}}]
    assert list(Config({"plugins": {"qq": settings}}).named_secrets().values()) == list("abcde")
    assert secrets_in_config(settings) == list("abcde")


@pytest.mark.parametrize(
    ("text", "is_known"),
    [
        (f"providers: {{a: {{api_key: {KEY}}}}}", True),
        (f"providers: {{a: {{api_key: {KEY}, models: 1}}, b: text}}", True),
        (f"providers: [a]\nplugins: {{qq: {{token: {KEY}}}}}", True),
        ("providers: [", False),
        ("- a", False),
        (None, False),
    ],
)
def test_secrets_are_learnt_from_whatever_can_be_read(monkeypatch, text, is_known):
    monkeypatch.setenv("AGENARC_C_API_KEY", "from-the-environment")
    if text:
        write_config(text)
    expected = f"{'[REDACTED]' if is_known else KEY} [REDACTED]"
    assert user_secrets().text(f"{KEY} from-the-environment") == expected


def test_init_replaces_a_provider_whatever_its_capitals(capsys):
    write_config("providers: {OpenAI: {default_model: old}}")
    for more, model in (([], "old"), (["--force"], "new")):
        with pytest.raises(SystemExit):
            main(["init", "--provider", "openai", "--model", "new", *more])
        assert get_config().provider("openai").model == model
    assert "'OpenAI' is set up already" in capsys.readouterr().err
