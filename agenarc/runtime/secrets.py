"""Works out which values a bundle, its plugins and the user's config make secret."""

import os
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic import ValidationError

from agenarc import plugins
from agenarc._base.documents import read_text
from agenarc._base.secrets import Secrets, may_name_a_secret
from agenarc._base.values import parse_json
from agenarc.config import Config, get_config
from agenarc.engine import Plan
from agenarc.errors import FileError
from agenarc.protocol import MANIFEST_FILE, ProblemLog, read_manifest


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
    secrets.add((config or get_config()).named_secrets().values())
    secrets.add(secrets_of(plan) if plan else ())
    for file in files:
        with suppress(FileError, ValidationError):  # Validating the bundle reports a broken one.
            secrets.add(_declared_in(file))


def secrets_of(plan: Plan) -> list[str]:
    return [*_secret_variables(plan.allowed_env), *_plugin_keys(plan)]


def named_secrets_of(plan: Plan) -> dict[str, str]:
    """The bundle's values that a store keeps by name, under names that must never change."""
    named = {name: os.environ[name] for name in plan.allowed_env if name in os.environ}
    for key in _plugin_keys(plan):
        named[f"plugin key {sha256(ascii(key).encode()).hexdigest()[:8]}"] = key
    return named


def _secret_variables(names: Iterable[str]) -> list[str]:
    return [os.environ.get(name, "") for name in names if may_name_a_secret(name)]


def _plugin_keys(plan: Plan) -> list[str]:
    used = plugins.plugins_of(plan) if plan.has_plugins else ()
    return [key for plugin in used for key in plugin.manifest.secrets]


def _declared_in(file: Path) -> list[str]:
    if file.name not in (MANIFEST_FILE, plugins.PLUGIN_FILE):
        return []
    data = parse_json(read_text(file), str(file))
    if file.name == MANIFEST_FILE:
        manifest = read_manifest(data, ProblemLog(str(file), []))
        return _secret_variables(manifest.permissions.allowed_env)
    config = data.get("config") if isinstance(data, dict) else None
    return plugins.secrets_in_config(config)
