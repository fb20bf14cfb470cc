"""Where a recording sends requests that were addressed to the tape itself."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlsplit

from agenarc.config import Provider, config_path
from agenarc.errors import AgenArcError
from agenarc.tape.dialects.registry import all_dialects, dialect_named, provider_endpoint
from agenarc.tape.wire import Request


@dataclass(frozen=True)
class Upstream:
    """The provider that a recording calls, in place of the address that a request names."""

    base_url: str | None = None
    """As an SDK would be given it. Without one: the address that the calling SDK would use."""
    api_key: str | None = field(default=None, repr=False)
    """Sent in place of the request's own."""
    model: str | None = None
    dialect: str = "openai-chat"

    @classmethod
    def of(cls, provider: Provider) -> Self:
        """Makes one from a provider of the config."""
        if not provider.model:
            raise AgenArcError(
                f"The provider '{provider.name}' names no model. Set its default_model in "
                f"{config_path()}, or AGENARC_{provider.name.upper()}_MODEL."
            )
        dialect = "anthropic" if provider.protocol == "anthropic" else "openai-chat"
        return cls(provider.base_url, provider.api_key, provider.model, dialect)

    def __post_init__(self) -> None:
        if not self.base_url:
            return
        with suppress(ValueError):
            address = urlsplit(self.base_url)
            if address.scheme in ("http", "https") and address.hostname and address.port != 0:
                return
        raise AgenArcError(
            "The upstream's address must be a URL that starts with https:// or http://."
        )

    def redirect(self, request: Request) -> Request:
        """Gives the request as it goes to the provider: to its address, and with its key."""
        is_for_tape = request.any_host or urlsplit(request.url).hostname == "tape.invalid"
        if not (is_for_tape or request.dialect or request.is_for_provider):
            return request  # a tool's own traffic must not go there, nor carry the provider's key
        path, asked, sent = request.path, urlsplit(request.url), request.headers
        owners = (d for d in all_dialects() if d is request.dialect or d.is_own_request(path, sent))
        dialect = next(owners, dialect_named("openai-chat"))
        address = self.base_url or os.environ.get(dialect.address_variable or "") or dialect.address
        if not address:
            raise AgenArcError(f"the dialect '{dialect.name}' has no address. Name the upstream.")
        base = urlsplit(address.rstrip("/"))
        if (request.dialect or provider_endpoint(path)) and not path.startswith(base.path + "/"):
            path = dialect.path_under(base.path, path)
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        if self.api_key is not None:
            dialect.authorise(headers, self.api_key)
        url = base._replace(path=path, query=asked.query).geturl()
        return replace(request, url=url, headers=headers)
