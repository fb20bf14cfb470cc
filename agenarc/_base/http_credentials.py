"""Finds the credentials in HTTP headers and in a URL's parameters."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from agenarc._base.command_options import secrets_of_account
from agenarc._base.credential_names import (
    names_a_preference,
    names_credential_parameter,
    suggests_credential_parameter,
)
from agenarc._base.ordinary_values import MIN_SECRET_LENGTH, is_made_of_words
from agenarc._base.patterns import lazy_pattern

RANDOM = lazy_pattern(
    r"(?!0x)(?=\S{16})(?=.*(?:[^\W_]{12}|\S{32}))(?=.*[a-z]|.{32})(?=.*\d|.*[A-Z].*[A-Z].*[A-Z])"
    r"[\w.~+/=*!$-]+",
    re.ASCII,
)
_OF_OAUTH = lazy_pattern(r"[?&](?:grant_type|redirect_uri|code_verifier)=")
_IN_A_HEADER = lazy_pattern(
    r"(?:\bBearer |[?#&](?:(?:access|id|private|refresh)_token|sig|signature)=)([^&\s<>\",;]+)",
    re.IGNORECASE,
)
SIGNED_PART = lazy_pattern(r"\b(?:Credential|Signature)=(\w+)")


def is_secret_parameter(name: str, value: str, url: str) -> bool:
    """Whether a URL's parameter holds a credential. `code=US` and `from_token=ETH` do not."""
    if value in ("", "[REDACTED]", "true", "false"):
        return False
    if names_credential_parameter(name):
        return True
    is_function_key = ".azurewebsites.net/" in url and len(value) >= MIN_SECRET_LENGTH
    if name.lower() == "code" and (is_function_key or _OF_OAUTH.search(url)):
        return True
    return bool(suggests_credential_parameter(name) and RANDOM.fullmatch(value))


def credentials_within(headers: Mapping[str, str]) -> list[str]:
    """Finds the bearer tokens, and the tokens and signatures of links, in a response's headers."""
    values = (value for name, value in headers.items() if not name.endswith("authenticate"))
    found = [secret for value in values for secret in _IN_A_HEADER.findall(value)]
    return [*found, *map(unquote, found)]


def secrets_of_header(header: str, value: str) -> Iterator[str]:
    """Gives the secret parts of a header that holds credentials or cookies."""
    if "cookie" in header:
        # Several Set-Cookie lines arrive joined by commas, each with its attributes.
        for name, content in re.findall(r'([^=;,\s]+)="?([^;,"]*)', value):
            is_plain = names_a_preference(name) and is_made_of_words(content)
            if not (is_plain or name.lower() in ("domain", "path", "expires", "samesite")):
                yield from (content, unquote(content))
        return
    scheme, _, credentials = value.partition(" ")
    yield credentials or value
    yield from SIGNED_PART.findall(credentials)
    if scheme.lower() == "basic":
        yield from password_of_basic(credentials)


def password_of_basic(credentials: str) -> list[str]:
    return secrets_of_account(account) if (account := text_in_base64(credentials)) else []


def text_in_base64(value: str) -> str | None:
    with suppress(ValueError):
        text = base64.b64decode(value, validate=True).decode().strip()
        return text if text.isprintable() else None
    return None
