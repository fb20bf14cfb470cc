"""Finds the secrets among a plugin's settings, in its manifest or in the user's config."""

from collections.abc import Iterator
from typing import Any

from agenarc._base.credential_names import names_secret_setting
from agenarc._base.secret_signs import is_likely_token


def secret_settings(settings: Any, place: str = "", key: str = "") -> Iterator[tuple[str, str]]:
    """Gives the dotted place and the text of each value, at any depth, named like `api_key`."""
    if isinstance(settings, dict):
        for name, inner in settings.items():
            yield from secret_settings(inner, f"{place}.{name}", str(name))
    elif isinstance(settings, list):
        for number, item in enumerate(settings):
            yield from secret_settings(item, f"{place}[{number}]", key)
    elif isinstance(settings, str):
        if key.upper() == "AUTHORIZATION":
            yield place, settings.rpartition(" ")[2]
        elif names_secret_setting(key) or is_likely_token(key, settings):
            yield place, settings
