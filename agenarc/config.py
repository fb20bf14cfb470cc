"""The user's settings: `~/.agenarc/config.yaml`, overridden by the environment."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NoReturn, cast, get_args
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from agenarc._base import documents
from agenarc._base.documents import Mistake, file_error, mistakes_in, read_text, validate_model
from agenarc._base.secret_settings import secret_settings
from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, FileError, did_you_mean

__all__ = [
    "Config", "ConfigError", "Habits", "Provider", "config_path", "get_config", "home",
    "user_secrets",
]  # fmt: skip

Protocol = Literal["openai", "anthropic"]
TokenLimit = Literal["max_tokens", "max_completion_tokens"]
SchemaForm = Literal["as_written", "restricted", "json_object"]
ReasoningRule = Literal["as_given", "required", "refused"]
_Keys = tuple[str, ...]
_Text = Annotated[str, BeforeValidator(lambda value: str(value or "").strip())]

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
_ADDRESS_SYNONYMS = ("api_base", "api_url", "url", "endpoint", "host")


class ConfigError(AgenArcError):
    """A provider is missing, or its settings are incomplete."""


class Habits(NamedTuple):
    """What a provider accepts, where those of one protocol differ. None is as its maker does."""

    token_limit: TokenLimit | None = None
    schemas: SchemaForm | None = None
    reasoning: ReasoningRule | None = None
    knows_developer: bool | None = None


@dataclass(frozen=True)
class Provider:
    """Where model calls go, with which key, and the model and temperature to use by default."""

    name: str
    base_url: str
    api_key: str = field(repr=False)
    """Empty for a server that asks for none."""
    model: str | None
    temperature: float | None
    protocol: Protocol
    habits: Habits = field(default_factory=Habits)


class _ConfigFile(BaseModel, defer_build=True):
    """The shape of the whole file. Plugins and other tools may add sections of their own."""

    providers: dict[str, dict[str, Any] | None] | None = None


class _Section(BaseModel, defer_build=True):
    """One provider's part of the file, which is checked only when that provider is used."""

    api_key: _Text = ""
    base_url: _Text = ""
    default_model: _Text = ""
    protocol: _Text = ""
    models: list[_Text] = []
    temperature: FiniteFloat | None = Field(None, validation_alias=AliasChoices(*_TEMPERATURES))
    token_limit: TokenLimit | None = None
    schemas: SchemaForm | None = None


def home() -> Path:
    """The folder that holds the user's config, runs and plugins."""
    return Path.home() / ".agenarc"


def config_path() -> Path:
    """Where the config file is, or would be."""
    return home() / "config.yaml"


class Config:
    """Settings in the form of the config file. `text` is their YAML, for errors to name lines."""

    def __init__(self, data: dict[str, Any], text: str = "") -> None:
        self.data = data
        self.text = text

    def get(self, dotted_key: str, default: Any = None) -> Any:
        """Gives the value at a key such as `plugins.qq.token`, or `default` if it has none."""
        value: Any = self.data
        for key in dotted_key.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    @property
    def checkpoint_dir(self) -> Path:
        """The folder of the stored runs."""
        chosen = os.environ.get("AGENARC_CHECKPOINT_DIR") or self.get("agent.checkpoint_dir")
        return home() / Path(str(chosen or "checkpoints")).expanduser()

    @property
    def storage_dir(self) -> Path:
        """The folder of the flows' memory."""
        return home() / Path(str(self.get("agent.storage_dir", "storage"))).expanduser()

    def provider_names(self) -> list[str]:
        """Lists the providers that the file or the environment sets up, the file's first."""
        names = {_variable(place[-1], ""): place[-1] for place, _ in self._sections()}
        for variable in sorted(os.environ):
            if (found := _PROVIDER_VARIABLE.fullmatch(variable)) and os.environ[variable]:
                names.setdefault(_variable(found[1], ""), found[1].lower())
        return list(names.values())

    def provider(self, name: str) -> Provider:
        """Gives a provider's settings. Its key never falls back to another provider's address."""
        names = self.provider_names()
        if _variable(name, "") not in {_variable(known, "") for known in names}:
            raise ConfigError(
                f"The provider '{name}' is not set up.{did_you_mean(name, names)} Add "
                f"providers.{name} to {config_path()}, or set {_variable(name, 'API_KEY')}, "
                f"{_variable(name, 'BASE_URL')} and {_variable(name, 'MODEL')}."
            )
        same_name = (s for s in self._sections() if s[0][-1].lower() == name.lower())
        place, given = next(same_name, (("providers", name), {}))
        section = self._checked(place, given)
        temperature = section.temperature
        if temperature is None:
            shared = {"default_temperature": self.get("openai.default_temperature")}
            temperature = self._checked(("openai",), shared).temperature
        url = _setting(name, "BASE_URL", section.base_url, KNOWN_ADDRESSES.get(name.lower(), ""))
        key = _setting(name, "API_KEY", section.api_key)
        model = _setting(name, "MODEL", section.default_model, *section.models[:1]) or None
        usual = "anthropic" if name.lower() == "anthropic" else "openai"
        protocol = _setting(name, "PROTOCOL", section.protocol, usual)
        if not _is_address(url):
            self._refuse(place, "base_url", "needs an address like https://HOST or http://HOST:80")
        if not (key.isascii() and key.isprintable()):
            self._refuse(place, "api_key", "has an odd character in its key, such as a curly quote")
        if protocol not in get_args(Protocol):
            self._refuse(place, "protocol", f"speaks '{protocol}', and not openai or anthropic")
        habits, url = Habits(section.token_limit, section.schemas), url.rstrip("/")
        return Provider(name, url, key, model, temperature, cast(Protocol, protocol), habits)

    def named_secrets(self) -> dict[str, str]:
        """Gives every provider's key, overridden ones too, and plugin settings named like `token`.

        Checkpoints hold these names in place of the values, so a name must never change.
        """
        in_file = [str(section.get("api_key") or "") for _, section in self._sections()]
        in_environment = [_setting(name, "API_KEY") for name in self.provider_names()]
        keys = filter(None, [*in_file, *map(str.strip, in_file), *in_environment])
        hashes = {key: sha256(key.encode(errors="replace")).hexdigest() for key in keys}
        named = {f"provider key {digest[:8]}": key for key, digest in hashes.items()}
        return named | dict(secret_settings(self.get("plugins"), "plugins"))

    def _sections(self) -> Iterator[tuple[_Keys, dict[str, Any]]]:
        """Finds the sections under `providers`, and then those at the top, as older files have."""
        listed = self.get("providers")
        for name, section in listed.items() if isinstance(listed, dict) else ():
            yield ("providers", name), section if isinstance(section, dict) else {}
        for name, section in self.data.items():
            if name != "providers" and isinstance(section, dict) and _PROVIDER_KEYS & set(section):
                yield (name,), section

    def _checked(self, place: _Keys, given: dict[str, Any]) -> _Section:
        mistakes = list(_misspelt_keys(given))
        given = {key: value for key, value in given.items() if value is not None}
        try:
            section = _Section.model_validate(given) if given else _Section.model_construct()
        except ValidationError as error:
            mistakes += mistakes_in(error, given)
        if mistakes:
            placed = [((*place, *inner), problem) for inner, problem in mistakes]
            raise file_error(config_path(), placed, self.text)
        return section

    def _refuse(self, section: _Keys, key: str, problem: str) -> NoReturn:
        """Raises the kind of error after which a node may go on to its next provider."""
        name, place = section[-1], (*section, key)
        where = file_error(config_path(), [(place, problem)], self.text).where
        advice = f"Set {'.'.join(place)} in {where}, or {_variable(name, key.upper())}."
        raise ConfigError(f"The provider '{name}' {problem}. {advice}")


def get_config() -> Config:
    """Reads the settings as they are now. Having no file is fine; a broken one is an error."""
    config = _read_config()
    if config.data:
        validate_model(config.data, config_path(), _ConfigFile, config.text)
    return config


def user_secrets() -> Secrets:
    """Makes a `Secrets` that knows those of the config and the environment.

    It never fails, since a replay needs no config: what cannot be read adds nothing.
    """
    with suppress(AgenArcError, OSError, RuntimeError):  # the last, for a user without a home
        return Secrets(_read_config().named_secrets().values())
    return Secrets(Config({}).named_secrets().values())


def _read_config() -> Config:
    path = config_path()
    if not path.exists():
        return Config({})
    text = read_text(path)
    data = documents.parse_yaml(text, path) or {}
    if not isinstance(data, dict):
        raise FileError(path, "expected `providers:`, then each provider's name with its settings.")
    return Config(data, text)


def _misspelt_keys(section: dict[str, Any]) -> Iterator[Mistake]:
    """Lets other tools' keys pass, but no slip in ours: it could send a key to the wrong place."""
    known = [*_Section.model_fields, *_TEMPERATURES]
    unset = [key for key in known if key not in section]
    for key in section:
        word, colon, _ = key.partition(":")  # YAML reads `{api_key:VALUE}` as one key
        meant = "base_url" if word in _ADDRESS_SYNONYMS else word
        if key not in known and (advice := did_you_mean(meant, unset)):
            if colon:
                yield (), f"put a space after '{word}:'."
            else:
                yield (key,), f"unknown key '{key}'.{advice}"


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _variable(provider: str, setting: str) -> str:
    return f"AGENARC_{re.sub(r'[^A-Za-z0-9]', '_', provider).upper()}_{setting}"


def _setting(provider: str, setting: str, *fallbacks: str) -> str:
    """Gives the environment's value, or else the first of the fallbacks that is not empty."""
    values = (os.environ.get(_variable(provider, setting)), *fallbacks)
    return next(filter(None, values), "").strip()
