"""Finds providers and calls them, over the network or over a transport that stands in for it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

from agenarc._base.extras import from_extra
from agenarc._base.secrets import REDACTED
from agenarc._base.text import shorten
from agenarc.config import KNOWN_ADDRESSES, Config, ConfigError, Habits, Provider
from agenarc.engine import NodeFailure
from agenarc.errors import did_you_mean
from agenarc.operators.models.exchange import ChatMessage, Choice, ModelReply, ModelRequest, OnText
from agenarc.operators.models.habits import habits_of

# Imported at first use: each SDK takes longer to load than most runs take.
_PROTOCOLS = {"openai": ".openai_chat", "anthropic": ".anthropic_messages"}
_USUAL_PROVIDERS = ("openai", "deepseek")
_KINDS = {401: "auth_error", 403: "auth_error", 408: "timeout", 429: "rate_limit"}
# The node's own time limit ends a call; this only has to be longer.
_SDK_TIMEOUT_SECONDS = 24 * 3600
_CONNECT_SECONDS = 10
_SHORTEST_REAL_KEY = 7

LEFT_THE_TAPE = "tape_miss"

ProviderSource = Callable[[list[Choice], list[ChatMessage]], Iterable[Provider]]
"""Gives the providers to try in turn for these messages, each with the model to ask it for."""


@dataclass
class _Relay:
    """Sends through the transport that it was last given."""

    transport: Any

    async def handle_async_request(self, request: Any) -> Any:
        return await self.transport.handle_async_request(request)


class _ReplayClient(NamedTuple):
    """An SDK's client that serves one tape after another: making it costs more than a call."""

    client: Any
    http: Any
    relay: _Relay


class Models:
    """Calls providers, with one client for each. `providers` replaces the configured ones."""

    def __init__(
        self, config: Config, transport: Any = None, providers: ProviderSource | None = None
    ) -> None:
        self._config = config
        self._transport = transport
        self._stand_ins = providers
        self._clients: dict[Provider, Any] = {}
        self._idle: dict[Provider, _ReplayClient] = {}
        self._replays = False
        self._connections = AsyncExitStack()
        self._warned: set[str] = set()

    def through(self, transport: Any, providers: ProviderSource | None, replays: bool) -> "Models":
        """Gives the models of one run on a tape. Runs that replay take turns with a client."""
        models = Models(self._config, transport, providers)
        models._idle, models._replays = self._idle, replays
        return models

    def share_replay_clients(self, lender: "Models") -> None:
        """Takes turns with another's clients, in the runs that replay."""
        self._idle = lender._idle

    def providers(
        self, choices: list[Choice], messages: list[ChatMessage], warn: Callable[[str], None]
    ) -> Iterable[Provider]:
        """Gives the chosen providers that are set up, and raises ConfigError if none is."""
        if self._stand_ins:
            return self._stand_ins(choices, messages)
        usable, reasons = [], []
        for choice in choices:
            for name in [choice.name] if choice.name else self._default_names():
                try:
                    usable.append(self._configured(name, choice.model))
                except ConfigError as error:
                    if self._is_misspelt(name, choices):
                        raise
                    reasons.append(str(error))
        if not usable:
            raise ConfigError(" ".join(reasons) or "No provider is set up.")
        for reason in (reason for reason in reasons if reason not in self._warned):
            self._warned.add(reason)
            warn(f"a provider is passed over. {reason}")
        return usable

    def _configured(self, name: str, model: str | None) -> Provider:
        provider = self._config.provider(name)
        if not (model := model or provider.model):
            raise ConfigError(f"Set a model on the node, or providers.{name}.default_model.")
        return replace(provider, model=model)

    def _is_misspelt(self, name: str, choices: list[Choice]) -> bool:
        """Whether a name is a slip for a configured one, whose prompt must not go to another."""
        known = [known.lower() for known in self._config.provider_names()]
        unlisted = set(known) - {(choice.name or "").lower() for choice in choices}
        is_real = name.lower() in (*known, *KNOWN_ADDRESSES)
        return not is_real and bool(did_you_mean(name, unlisted))

    def _default_names(self) -> list[str]:
        configured = self._config.provider_names()
        names = [name for name in _USUAL_PROVIDERS if name in configured]
        if chosen := self._config.get("default_provider"):
            try:
                self._config.provider(str(chosen))
            except ConfigError as error:
                raise ConfigError(f"default_provider cannot be used. {error}") from None
            names.insert(0, str(chosen))
        return list(dict.fromkeys(names)) or configured[:1]

    async def send(self, provider: Provider, request: ModelRequest, on_text: OnText) -> ModelReply:
        try:
            return await self._send(provider, request, on_text)
        except NodeFailure as failure:
            # Providers echo a key that they refuse, and a short one is no secret to `Secrets`.
            if len(key := provider.api_key) < _SHORTEST_REAL_KEY or key not in failure.message:
                raise
            raise NodeFailure(failure.message.replace(key, REDACTED), failure.kind) from None

    async def _send(self, provider: Provider, request: ModelRequest, on_text: OnText) -> ModelReply:
        import httpx2

        protocol = _protocol(provider.protocol)
        sdk = protocol.sdk
        try:
            with self._client(provider, protocol) as client:
                reply: ModelReply = await protocol.send(
                    client, request, habits_of(provider), on_text
                )
        except sdk.APIStatusError as error:
            kind = _KINDS.get(error.status_code, "api_error")
            if error.response.headers.get("x-agenarc-tape") in ("miss", "refusal"):
                kind = LEFT_THE_TAPE
            raise NodeFailure(f"HTTP {error.status_code}: {_reason(error)}", kind) from error
        except (sdk.APITimeoutError, httpx2.TimeoutException) as error:
            raise NodeFailure(f"no answer in time from {provider.base_url}.", "timeout") from error
        except (sdk.APIConnectionError, httpx2.TransportError) as error:
            message = f"the connection to {provider.base_url} failed: {error.__cause__ or error}"
            raise NodeFailure(message, "connection_error") from error
        except (sdk.APIError, ValueError, httpx2.InvalidURL) as error:
            raise NodeFailure(str(error), "api_error") from error
        except (AttributeError, LookupError, TypeError) as error:
            # The SDKs do not check an answer's shape, so a wrong one shows as it is read.
            raise NodeFailure(f"the answer is malformed: {error!r}", "invalid_response") from error
        return reply

    @contextmanager
    def _client(self, provider: Provider, protocol: Any) -> Iterator[Any]:
        provider = replace(provider, model=None, temperature=None, habits=Habits())
        if self._replays:
            lent = self._idle.pop(provider, None) or _replay_client(provider, protocol)
            lent.relay.transport = self._transport
            yield lent.client
            lent.http.cookies.clear()
            lent.relay.transport, self._idle[provider] = None, lent
            return
        if provider not in self._clients:
            if self._transport:
                http = _http_over(self._transport)
            else:
                http = protocol.HttpClient()
                self._connections.push_async_callback(http.aclose)
            self._clients[provider] = _sdk_client(provider, protocol, http)
        yield self._clients[provider]

    async def aclose(self) -> None:
        await self._connections.aclose()
        self._clients.clear()


def _http_over(transport: Any) -> Any:
    import httpx2

    return httpx2.AsyncClient(transport=transport, trust_env=False)


def _replay_client(provider: Provider, protocol: Any) -> _ReplayClient:
    http = _http_over(relay := _Relay(None))
    return _ReplayClient(_sdk_client(provider, protocol, http), http, relay)


def _sdk_client(provider: Provider, protocol: Any, http: Any) -> Any:
    import httpx2

    # An empty key would make the SDK look for another in the environment.
    key = provider.api_key or "none"
    # Anthropic's SDK adds the /v1 itself.
    suffix = "/v1" if provider.protocol == "anthropic" else ""
    return protocol.Client(
        api_key=key,
        base_url=provider.base_url.removesuffix(suffix),
        http_client=http,
        timeout=httpx2.Timeout(_SDK_TIMEOUT_SECONDS, connect=_CONNECT_SECONDS),
        default_headers=_without_ambient_headers(provider, key, protocol.sdk.Omit()),
    )


def _protocol(name: str) -> Any:
    with from_extra("flows", "A flow that calls a model"):
        return import_module(_PROTOCOLS[name], __package__)


def load_model_sdk() -> None:
    """Imports the usual SDK now. That takes a second, which would count as the first call's."""
    _protocol("openai")
    import_module("openai.resources.chat")


def name_on_tape(base_url: str, protocol: str) -> str:
    """Names a provider by its address, which is all that a tape keeps of it."""
    return next((name for name, known in KNOWN_ADDRESSES.items() if known == base_url), protocol)


def _without_ambient_headers(provider: Provider, key: str, omit: Any) -> dict[str, Any]:
    """Cancels the headers that an SDK takes from its maker's variables, for any other provider."""
    if provider.name.lower() == provider.protocol:
        return {}
    lines = os.environ.get(f"{provider.protocol.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return {
        name: f"Bearer {key}" if name.lower() == "authorization" else omit
        for name in (*names, "OpenAI-Organization", "OpenAI-Project")
    }


def _reason(error: Any) -> str:
    body = error.body
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    said = body.get("message", body) if isinstance(body, dict) else body or error
    return shorten(str(said), 2000)
