"""Where a recording sends each request, and with whose key."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from agenarc._base.credential_names import may_be_credential, may_name_credential
from agenarc.config import KNOWN_ADDRESSES, Provider, config_path
from agenarc.errors import AgenArcError
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.framing import compact_json
from agenarc.tape.dialects.registry import all_dialects, dialect_named, provider_endpoint
from agenarc.tape.dialects.stand_ins import TAPE_HOST
from agenarc.tape.recording.addresses import Diverted, as_url, diverted
from agenarc.tape.wire import Request

# Many servers answer all of these, so a named provider is given each, whichever it is set up for.
_COMMON_DIALECTS = ("openai-chat", "openai-responses", "anthropic")
# Any other header may hold what a gateway takes for a key, under whatever name.
_HARMLESS_HEADER = re.compile(
    r"accept(?:-\w+)?|content-(?:type|encoding|length)|user-agent|idempotency-key"
    r"|[\w-]+-(?:version|beta)|x-(?:stainless|agenarc)-[\w-]+"
)
_HARMLESS_PARAMETERS = ("alt", "beta")
_AZURE_DEPLOYMENT = re.compile(r"^/deployments/[^/]+")
_VERSIONED = re.compile(r"/v\d+$")


@dataclass(frozen=True)
class Upstream:
    """The provider that a recording calls, in place of the address that a request names.

    Without `api_key` it gets only requests that were sent to the tape, since a request that names
    another host carries that host's key. With one, it gets the calls of its protocol, and nothing
    of their credentials.
    """

    base_url: str | None = None
    """As an SDK would be given it. Without one: the address that the calling SDK would use."""
    api_key: str | None = field(default=None, repr=False)
    """Sent in place of the request's own."""
    model: str | None = None
    """Asked for in place of the request's own."""
    dialect: str = "openai-chat"
    _stands_for: list[str] = field(default_factory=list, init=False, repr=False, compare=False)
    _origin_of: dict[frozenset[str], str] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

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
        """Gives the request as it goes out. One that keeps its address is not changed at all."""
        outgoing = self._addressed(request, via := diverted(request))
        if outgoing is request or self.api_key is not None:
            return outgoing
        keys = frozenset(v for name, v in request.headers.items() if may_be_credential(name))
        origin = "{}://{}".format(*urlsplit(outgoing.url))
        if via and keys:
            self._origin_of[keys] = origin
        # A relative redirect loses the variable's mark, and its key must not change hosts.
        # On the way, its client may have added a cookie or dropped one.
        akin = (at for known, at in self._origin_of.items() if known < keys or known > keys)
        home = self._origin_of.get(keys) or (next(akin, origin) if keys else origin)
        return outgoing if home == origin else _at(home, request.path, request)

    def _addressed(self, request: Request, via: Diverted | None) -> Request:
        request = via.request if via else request
        is_for_tape = urlsplit(request.url).hostname == TAPE_HOST
        dialect = _dialect_of(request, via)
        if self.api_key is not None:
            # A tool's own traffic must not go there, nor carry the provider's key.
            is_served = dialect and self._serves(dialect)
            if is_served or (is_for_tape and not via):
                return self._for_provider(request, dialect or dialect_named(self.dialect))
        if not is_for_tape:
            return request
        if self.base_url and self.api_key is None and (not via or self._replaces(via)):
            return _under(self.base_url, request, dialect or dialect_named(self.dialect))
        if via and via.address:
            return _at(via.address, urlsplit(via.address).path + via.rest, request)
        if not (dialect := via.dialect if via else dialect):
            raise AgenArcError(f"nothing says whose address {request.path} is. Name the upstream.")
        return _under(_own_address(dialect, request), request, dialect)

    def passes_over(self, request: Request) -> bool:
        """Whether a provider is named, and a model call that went out so is not for it."""
        if not (self.base_url and request.dialect):
            return False
        return urlsplit(request.url).netloc != urlsplit(self.base_url).netloc

    def _serves(self, dialect: Dialect) -> bool:
        return not self.base_url or dialect.name in (self.dialect, *_COMMON_DIALECTS)

    def _replaces(self, via: Diverted) -> bool:
        """Whether `base_url` is meant for this client. It stands for one address: the first."""
        base_url, dialect = (self.base_url or "").rstrip("/"), via.dialect
        if known := next((name for name, url in KNOWN_ADDRESSES.items() if url == base_url), None):
            owner = dialect_named("anthropic" if known == "anthropic" else "openai-chat")
            if owner.address_variable != dialect.address_variable:
                return False
        address = via.address or dialect.address or dialect.name
        adds_version = via.request.path == via.rest and not _VERSIONED.search(address)
        if via.address and adds_version and _VERSIONED.search(base_url):
            return False  # this SDK is never given such a URL
        if not self._stands_for:
            self._stands_for.append(address)
        return address == self._stands_for[0]

    def _for_provider(self, request: Request, dialect: Dialect) -> Request:
        """Addresses the provider on a path that it serves, with its own key and model alone."""
        headers = {
            name: value
            for name, value in request.headers.items()
            if _HARMLESS_HEADER.fullmatch(name) or name in dialect.kept_headers
        }
        dialect.authorise(headers, self.api_key or "")
        content, url = request.content, urlsplit(request.url)
        pairs = parse_qsl(url.query, keep_blank_values=True)
        pairs = [(n, v) for n, v in pairs if n != "api-version" and not may_name_credential(n)]
        if request.dialect:
            pairs = [(name, value) for name, value in pairs if name in _HARMLESS_PARAMETERS]
            body = {key: v for key, v in request.json.items() if not may_name_credential(key)}
            if self.model and ("model" in body or dialect.name in _COMMON_DIALECTS):
                body["model"] = self.model
            if body != request.json:
                content = compact_json(body)
                headers.pop("content-encoding", None)
                headers["content-length"] = str(len(content))
        url = url._replace(query=urlencode(pairs))
        bare = replace(request, url=url.geturl(), headers=headers, content=content)
        address = self.base_url or _own_address(dialect, request)
        if dialect.name not in _COMMON_DIALECTS or not (endpoint := _endpoint(request)):
            return _under(address, bare, dialect)
        base = urlsplit(address).path.rstrip("/")
        return _at(address, dialect.path_under(base, f"/v1{endpoint}"), bare)


def as_kept(request: Request, outgoing: Request) -> Request:
    """Gives the request as the tape keeps it: as a replay will send it, with where it went."""
    if outgoing is request:
        return request
    request = via.request if (via := diverted(request)) else request
    moved = replace(request, url=outgoing.url)
    if _what_url_says(moved) == _what_url_says(request):
        return moved
    asked, sent = urlsplit(request.url), urlsplit(outgoing.url)
    if asked.hostname != TAPE_HOST:
        return request
    return replace(request, url=asked._replace(scheme=sent.scheme, netloc=sent.netloc).geturl())


def _what_url_says(request: Request) -> object:
    query = urlsplit(request.url).query
    if dialect := request.dialect:
        return dialect.name, dialect.matched_fields(request.for_dialect), query
    return provider_endpoint(request.path) or request.path, query


def _dialect_of(request: Request, via: Diverted | None) -> Dialect | None:
    """Finds whose protocol a request is in, or gives None for what may be a tool's own."""
    if request.dialect:
        return request.dialect
    path, headers = request.path, request.headers
    is_for_tape = urlsplit(request.url).hostname == TAPE_HOST
    if via or not (is_for_tape or request.is_for_provider):
        return via.dialect if via else None
    if owner := next((d for d in all_dialects() if d.is_own_request(path, headers)), None):
        return owner
    usual = dialect_named("openai-chat")
    is_usual = usual.sdk_header in headers or (is_for_tape and path.startswith("/v1/"))
    return usual if is_usual else None


def _endpoint(request: Request) -> str | None:
    """Gives the end of the path that is the same at every provider of the protocol."""
    if request.dialect:
        ends, path = request.dialect.path_end, request.path.rstrip("/")
        return next(e for e in ([ends] if isinstance(ends, str) else ends) if path.endswith(e))
    return _AZURE_DEPLOYMENT.sub("", provider_endpoint(request.path) or "") or None


def _own_address(dialect: Dialect, request: Request) -> str:
    if address := dialect.address_for(request.path, request.headers):
        return as_url(address, dialect)
    raise AgenArcError(
        f"the dialect '{dialect.name}' has no address for {request.path}. Name the upstream."
    )


def _under(address: str, request: Request, dialect: Dialect) -> Request:
    base, path = urlsplit(address).path.rstrip("/"), request.path
    if dialect.name in _COMMON_DIALECTS and path == dialect.path_end == "/messages":
        path = f"/v1{path}"  # the AI SDK takes the version for a part of the base URL
    if not path.startswith(base + "/"):
        path = dialect.path_under(base, path)
    return _at(address, path, request)


def _at(address: str, path: str, request: Request) -> Request:
    base = urlsplit(address)
    query = "&".join(filter(None, [base.query, urlsplit(request.url).query]))
    headers = {name: value for name, value in request.headers.items() if name != "host"}
    return replace(request, url=base._replace(path=path, query=query).geturl(), headers=headers)
