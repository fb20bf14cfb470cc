"""The model of a plugin's agenarc.json."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from agenarc._base.secret_settings import secret_settings
from agenarc.protocol.schema import Document, Port

PLUGIN_FILE = "agenarc.json"
LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")


def secrets_in_config(config: Any) -> list[str]:
    """Finds, at any depth of a manifest's `config`, the values with names like `api_key`."""
    env = config.get("env") if isinstance(config, dict) else None
    # A child gets a number as text.
    variables = {name: str(value) for name, value in env.items()} if isinstance(env, dict) else {}
    return [text for _, text in secret_settings([config, variables])]


class OperatorEntry(Document):
    """An operator or event class. It may be written as its bare name."""

    name: str = Field(min_length=1)
    description: str = ""
    inputs: list[Port] | None = None
    outputs: list[Port] | None = None
    config_schema: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("inputs", "outputs", mode="before")
    @classmethod
    def _from_names(cls, ports: Any) -> Any:
        if isinstance(ports, dict):
            ports = [
                {"name": name, **(kind if isinstance(kind, dict) else {"type": kind})}
                for name, kind in ports.items()
            ]
        if not isinstance(ports, list):
            return ports
        return [{"type": "any", **(p if isinstance(p, dict) else {"name": p})} for p in ports]


class ProcessConfig(Document):
    """How to reach an external or C++ plugin."""

    protocol: Literal["stdio", "http"] = "stdio"
    command: list[str] = Field(default_factory=list)
    env: dict[str, str | int | float] = Field(default_factory=dict)
    url: str = ""
    startup_timeout: float = Field(default=10, gt=0, allow_inf_nan=False)
    request_timeout: float = Field(default=30, gt=0, allow_inf_nan=False)


class PluginManifest(Document):
    name: str = ""
    version: str | float = ""
    description: str = ""
    type: str = "operator"
    loader: Literal["python", "external", "cpp"] = "python"
    entry: str = "plugin.py"
    operators: list[OperatorEntry] = Field(default_factory=list)
    config: ProcessConfig = Field(default_factory=ProcessConfig)
    library: str = ""
    symbols: list[str] = Field(default_factory=list)
    _secrets: tuple[str, ...] = ()

    @property
    def secrets(self) -> tuple[str, ...]:
        """The secrets in its `config`, whatever its loader."""
        return self._secrets

    @model_validator(mode="before")
    @classmethod
    def _settle_loader(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if value is not None}
        if str(data.get("entry")).endswith(LIBRARY_SUFFIXES):
            data.setdefault("library", data["entry"])
        data.setdefault("loader", "cpp" if data.keys() & {"library", "symbols"} else "python")
        if data["loader"] == "python":
            data.pop("config", None)  # Python plugins keep notes of their own there.
        return data

    @model_validator(mode="wrap")
    @classmethod
    def _note_secrets(cls, data: Any, validate: Any) -> Self:
        manifest: Self = validate(data)
        if isinstance(data, dict):
            manifest._secrets = tuple(secrets_in_config(data.get("config")))
        return manifest

    @model_validator(mode="after")
    def _check_address(self) -> "PluginManifest":
        config = self.config
        if self.kind == "stdio" and not config.command:
            raise ValueError(
                'config.command is missing. Give a list such as ["node", "main.js"], or '
                'config.url with "protocol": "http". A Python plugin needs no "loader".'
            )
        if self.kind == "http" and not config.url.startswith(("http://", "https://")):
            raise ValueError("config.url should be an address that starts with http:// or https://")
        return self

    @property
    def kind(self) -> Literal["python", "stdio", "http", "cpp"]:
        return self.config.protocol if self.loader == "external" else self.loader

    @property
    def listed(self) -> dict[str, OperatorEntry]:
        symbols = {name: OperatorEntry(name=name) for name in self.symbols if name}
        return symbols | {entry.name: entry for entry in self.operators}
