import re

import pytest

import agenarc
from agenarc._base.secrets import Secrets
from agenarc.config import ConfigError, config_path, get_config
from agenarc.errors import FileError
from tests.support import ROOT, run_python


def test_importing_agenarc_loads_neither_agentscope_nor_an_sdk():
    script = "import sys; from agenarc import play; print(*sys.modules)"
    loaded = set(run_python("-c", script, check=True).stdout.split())
    assert not loaded & {"agentscope", "openai", "anthropic"}


def test_the_public_names():
    for name in (
        "AgenArcError",
        "LedgerError",
        "Player",
        "TapeCredential",
        "play",
        "record",
        "taped",
    ):
        assert getattr(agenarc, name).__name__ == name


def test_constraints_pin_versions_and_hold_no_address():
    for line in (ROOT / "constraints.txt").read_text().splitlines():
        assert re.fullmatch(r"#.*|[\w.-]+==[\w.]+( ;[^/]*)?", line)


def write_config(text):
    config_path().parent.mkdir()
    config_path().write_text(text)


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


def test_redaction_takes_keys_and_leaves_ordinary_text():
    redactor = Secrets(["test", "my own secret/1"])
    ordinary = (
        "a test of task-list-management-for-teams, sk-learn-is-a-library-for-you and hf_model"
    )
    assert redactor.text(ordinary) == ordinary
    assert redactor.text("?k=my%20own%20secret%2F1") == "?k=[REDACTED]"
    key = "sk-" + "A1" * 12
    assert redactor.data({"a": [f"\\n{key}."], "signature": key}) == {
        "a": ["\\n[REDACTED]."],
        "signature": key,
    }
