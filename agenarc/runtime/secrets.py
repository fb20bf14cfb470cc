"""Works out which values a bundle, its plugins and the user's config make secret."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agenarc._base.documents import read_text
from agenarc._base.secrets import Secrets, environment_secrets, is_secret_name, may_name_a_secret
from agenarc.config import Config, get_config
from agenarc.engine import Plan
from agenarc.errors import FileError
from agenarc.protocol import MANIFEST_FILE, ProblemLog, parse_json, read_manifest


def learn_secrets(
    secrets: Secrets,
    plan: Plan | None = None,
    *,
    config: Config | None = None,
    files: Iterable[Path] = (),
) -> None:
    """Teaches `secrets` all that the config and a bundle make secret. A `Runtime` does so itself.

    That is provider keys, plugin settings and `allowed_env` variables with secret-like names, and
    the keys in plugins' manifests. For a bundle that has no `plan` as it stands, give its `files`.
    """
    secrets.add(config_secrets(config or get_config()).values())
    if plan:
        secrets.add([*_secret_variables(plan.allowed_env), *_plugin_keys(plan)])
    for file in files:
        with suppress(FileError, ValidationError):  # Validating the bundle reports a broken one.
            secrets.add(_declared_in(file))


def named_secrets(plan: Plan, config: Config) -> dict[str, str]:
    """The values that a store keeps by name only. A later process gives them the same names."""
    secret_values = set(environment_secrets())
    return (
        {name: value for name, value in os.environ.items() if value in secret_values}
        | config_secrets(config)
        | {name: os.environ[name] for name in plan.allowed_env if name in os.environ}
        | {f"plugin key {_fingerprint(ascii(key))}": key for key in _plugin_keys(plan)}
    )


def config_secrets(config: Config) -> dict[str, str]:
    keys = {f"provider key {_fingerprint(key)}": key for key in config.secrets()}
    return keys | dict(_secret_settings(config.get("plugins"), "plugins"))


def _fingerprint(key: str) -> str:
    return sha256(key.encode()).hexdigest()[:8]


def _secret_settings(settings: Any, name: str) -> Iterator[tuple[str, str]]:
    """The settings with names like `token`, each with its dotted key."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from _secret_settings(value, f"{name}.{key}")
    elif isinstance(settings, str) and is_secret_name(name.rpartition(".")[2]):
        yield name, settings


def _secret_variables(names: Iterable[str]) -> list[str]:
    return [os.environ.get(name, "") for name in names if may_name_a_secret(name)]


def _plugin_keys(plan: Plan) -> list[str]:
    if not plan.has_plugins:
        return []
    from agenarc.plugins import plugins_of

    return [key for plugin in plugins_of(plan) for key in plugin.manifest.config.secrets]


def _declared_in(file: Path) -> list[str]:
    from agenarc.plugins import PLUGIN_FILE, ProcessConfig

    if file.name not in (MANIFEST_FILE, PLUGIN_FILE):
        return []
    data = parse_json(read_text(file), str(file))
    if file.name == MANIFEST_FILE:
        manifest = read_manifest(data, ProblemLog(str(file), []))
        return _secret_variables(manifest.permissions.allowed_env)
    config = data.get("config") if isinstance(data, dict) else None
    return ProcessConfig.model_validate(config).secrets
