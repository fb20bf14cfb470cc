"""The user's settings: `~/.agenarc/config.yaml`, overridden by the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agenarc.errors import AgenArcError, FileError, did_you_mean

Protocol = Literal["openai", "anthropic"]

KNOWN_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "bytedance": "https://ark.cn-beijing.volces.com/api/v3",
    "dashscope": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "deepseek": "https://api.deepseek.com",
    "groq": "https://api.groq.com/openai/v1",
    "moonshot": "https://api.moonshot.cn/v1",
    "ollama": "http://localhost:11434/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "siliconflow": "https://api.siliconflow.cn/v1",
    "zhipu": "https://open.bigmodel.cn/api/paas/v4",
}
_PROVIDER_VARIABLE = re.compile(r"AGENARC_(\w+?)_(?:API_KEY|BASE_URL|MODEL)")
_PROVIDER_KEYS = {"api_key", "base_url", "default_model", "models"}
_TEMPERATURES = ("temperature", "default_temperature")
_SETTINGS = [*sorted(_PROVIDER_KEYS), *_TEMPERATURES, "protocol"]
_ADDRESS_SYNONYMS = ("api_base", "api_url", "url", "endpoint", "host")


class ConfigError(AgenArcError):
    """A provider is missing, or its settings are incomplete."""


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    api_key: str = field(repr=False)
    """Empty for a server that asks for none."""
    model: str | None
    temperature: float | None
    protocol: Protocol


def home() -> Path:
    return Path.home() / ".agenarc"


def config_path() -> Path:
    return home() / "config.yaml"


class Config:
    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def get(self, dotted_key: str, default: Any = None) -> Any:
        value: Any = self._data
        for key in dotted_key.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    @property
    def checkpoint_dir(self) -> Path:
        chosen = os.environ.get("AGENARC_CHECKPOINT_DIR") or self.get("agent.checkpoint_dir")
        return home() / Path(str(chosen or "checkpoints")).expanduser()

    @property
    def storage_dir(self) -> Path:
        return home() / Path(str(self.get("agent.storage_dir", "storage"))).expanduser()

    def provider_names(self) -> list[str]:
        """The providers that the file or the environment sets up, the file's first."""
        names = {_variable(name, ""): name for name in self._sections()}
        for variable, value in sorted(os.environ.items()):
            if value and (found := _PROVIDER_VARIABLE.fullmatch(variable)):
                names.setdefault(_variable(found[1], ""), found[1].lower())
        return list(names.values())

    def provider(self, name: str) -> Provider:
        """A provider has its own address or none: its key never falls back to another's."""
        names = self.provider_names()
        if _variable(name, "") not in {_variable(known, "") for known in names}:
            raise ConfigError(
                f"The provider '{name}' is not set up.{did_you_mean(name, names)} Add "
                f"providers.{name} to {config_path()}, or set {_variable(name, 'API_KEY')}, "
                f"{_variable(name, 'BASE_URL')} and {_variable(name, 'MODEL')}."
            )
        section = self._section(name)
        models = section.get("models") or [None]
        return Provider(
            name=name,
            base_url=self._base_url(name),
            api_key=self._api_key(name),
            model=_setting(name, "MODEL", section.get("default_model") or models[0]) or None,
            temperature=self._temperature(name),
            protocol=self._protocol(name),
        )

    def secrets(self) -> list[str]:
        """Every provider's key, overridden ones too, for `Secrets`."""
        in_file = [str(section.get("api_key") or "") for section in self._sections().values()]
        in_environment = [_setting(name, "API_KEY", None) for name in self.provider_names()]
        return [key for key in (*in_file, *in_environment) if key]

    def _sections(self) -> dict[str, dict[str, Any]]:
        top_level = {
            name: section
            for name, section in self._data.items()
            if name != "providers" and isinstance(section, dict) and _PROVIDER_KEYS & section.keys()
        }
        listed = {name: section or {} for name, section in self.get("providers", {}).items()}
        return listed | {name: old for name, old in top_level.items() if name not in listed}

    def _section(self, name: str) -> dict[str, Any]:
        same_name = (s for known, s in self._sections().items() if known.lower() == name.lower())
        section = next(same_name, {})
        unset = [key for key in _SETTINGS if key not in section]
        for key, value in section.items():
            # A misspelt base_url must not send the key to the default address.
            meant = "base_url" if key in _ADDRESS_SYNONYMS else key
            if key not in _SETTINGS and (advice := did_you_mean(meant, unset)):
                raise FileError(config_path(), f"providers.{name}: unknown key '{key}'.{advice}")
            if key == "models" and not isinstance(value, list | None):
                raise FileError(config_path(), f"providers.{name}.models: expected a list.")
        return section

    def _temperature(self, name: str) -> float | None:
        section = self._section(name)
        places = {f"providers.{name}.{key}": section.get(key) for key in _TEMPERATURES}
        places["openai.default_temperature"] = self.get("openai.default_temperature")
        for place, value in places.items():
            if isinstance(value, int | float):
                return value
            if value is not None:
                raise FileError(config_path(), f"{place}: expected a number.")
        return None

    def _api_key(self, name: str) -> str:
        key = _setting(name, "API_KEY", self._section(name).get("api_key"))
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(
                f"The key of provider '{name}' has a character that no key has, such as a curly "
                f"quote. Mend it in {config_path()}, or in {_variable(name, 'API_KEY')}."
            )
        return key

    def _base_url(self, name: str) -> str:
        in_file = self._section(name).get("base_url")
        url = _setting(name, "BASE_URL", in_file or KNOWN_ADDRESSES.get(name.lower()))
        if not _is_address(url):
            raise ConfigError(
                f"The provider '{name}' needs an address like https://HOST or http://HOST:80. Set "
                f"providers.{name}.base_url in {config_path()}, or {_variable(name, 'BASE_URL')}."
            )
        return url.rstrip("/")

    def _protocol(self, name: str) -> Protocol:
        usual = "anthropic" if name.lower() == "anthropic" else "openai"
        protocol = _setting(name, "PROTOCOL", self._section(name).get("protocol") or usual)
        if protocol not in ("openai", "anthropic"):
            raise ConfigError(
                f"The protocol of provider '{name}' is '{protocol}'. Use openai or anthropic."
            )
        return "anthropic" if protocol == "anthropic" else "openai"


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _variable(provider: str, setting: str) -> str:
    return f"AGENARC_{re.sub(r'[^A-Za-z0-9]', '_', provider).upper()}_{setting}"


def _setting(provider: str, setting: str, fallback: object) -> str:
    return (os.environ.get(_variable(provider, setting)) or str(fallback or "")).strip()


def get_config() -> Config:
    """The settings as they are now. Having no file is fine; a broken one is an error."""
    path = config_path()
    if not path.exists():
        return Config({})
    from agenarc._base.documents import read_yaml

    data = read_yaml(path) or {}
    providers = data.get("providers") or {} if isinstance(data, dict) else None
    if not isinstance(providers, dict) or not all(
        isinstance(section, dict | None) for section in providers.values()
    ):
        raise FileError(path, "expected `providers:`, then each provider's name with its settings.")
    return Config(data)
