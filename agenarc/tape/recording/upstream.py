"""Where a recording sends requests that were addressed to the tape itself."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlsplit

from agenarc.config import KNOWN_ADDRESSES, Provider, config_path
from agenarc.errors import AgenArcError
from agenarc.tape.dialects.endpoints import is_for_provider, provider_endpoint
from agenarc.tape.wire import Request


@dataclass(frozen=True)
class Upstream:
    base_url: str | None = None
    """As an SDK would be given it. Without one: the address that the calling SDK would use."""
    api_key: str | None = field(default=None, repr=False)
    """Sent in place of the request's own."""
    model: str | None = None
    dialect: str = "openai-chat"

    @classmethod
    def of(cls, provider: Provider) -> Self:
        if not provider.model:
            raise AgenArcError(
                f"The provider '{provider.name}' names no model. Set its default_model in "
                f"{config_path()}, or AGENARC_{provider.name.upper()}_MODEL."
            )
        dialect = "anthropic" if provider.protocol == "anthropic" else "openai-chat"
        return cls(provider.base_url, provider.api_key, provider.model, dialect)

    def __post_init__(self) -> None:
        with suppress(ValueError):
            address = urlsplit(self.base_url or KNOWN_ADDRESSES["openai"])
            if address.scheme in ("http", "https") and address.hostname and address.port != 0:
                return
        raise AgenArcError(
            "The upstream's address must be a URL that starts with https:// or http://."
        )

    def redirect(self, request: Request) -> Request:
        is_for_tape = request.any_host or urlsplit(request.url).hostname == "tape.invalid"
        if not (is_for_tape or request.dialect or is_for_provider(request.path, request.headers)):
            return request  # a tool's own traffic must not go there, nor carry the provider's key
        sdk = "anthropic" if "anthropic-version" in request.headers else "openai"
        own_address = os.environ.get(f"{sdk.upper()}_BASE_URL") or KNOWN_ADDRESSES[sdk]
        base, asked = urlsplit((self.base_url or own_address).rstrip("/")), urlsplit(request.url)
        path = asked.path
        if (request.dialect or provider_endpoint(path)) and not path.startswith(base.path + "/"):
            # OpenAI's base URLs hold the version; Anthropic's SDK adds it itself.
            has_version = sdk == "openai" or base.path.endswith("/v1")
            path = base.path + (path.removeprefix("/v1") if has_version else path)
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        if self.api_key is not None:
            names = ("authorization", "x-api-key") if sdk == "anthropic" else ("authorization",)
            for name in names:
                headers.pop(name, None)
                if self.api_key:
                    headers[name] = ("Bearer " if name == "authorization" else "") + self.api_key
        url = base._replace(path=path, query=asked.query).geturl()
        return replace(request, url=url, headers=headers)
