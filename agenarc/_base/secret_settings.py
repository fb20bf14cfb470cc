"""Finds the secrets among a plugin's settings, in its manifest or in the user's config."""

import re
from collections.abc import Iterator
from typing import Any

from agenarc._base.secrets import is_secret_name

_BETWEEN_WORDS = re.compile(r"[-. ]|(?<=[a-z])(?=[A-Z])")


def secret_settings(settings: Any, place: str = "", key: str = "") -> Iterator[tuple[str, str]]:
    """Gives the dotted place and the text of each value, at any depth, named like `api_key`."""
    if isinstance(settings, dict):
        for name, inner in settings.items():
            yield from secret_settings(inner, f"{place}.{name}", str(name))
    elif isinstance(settings, list):
        for number, item in enumerate(settings):
            yield from secret_settings(item, f"{place}[{number}]", key)
    elif isinstance(settings, str):
        variable = _BETWEEN_WORDS.sub("_", key).upper()
        if variable == "AUTHORIZATION":
            yield place, settings.rpartition(" ")[2]
        elif is_secret_name(variable) or is_secret_name(variable.removesuffix("S")):
            yield place, settings
