"""AgentScope's own models over a tape, so that its real formatting and parsing run."""

import os
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
from agentscope import credential as credentials
from agentscope import model as models
from agentscope.embedding import EmbeddingModelCard, OpenAIEmbeddingModel
from agentscope.model import ChatModelBase
from pydantic import SecretStr

from agenarc.service.brake import hold_if_braked
from agenarc.tape import PLACEHOLDER_KEY, SCRIPTED_MODEL, TAPE_URL, Player, Recorder, Sent

# AgentScope never closes a model, so a connection that was kept would stay open.
_UNPOOLED = httpx2.Limits(max_keepalive_connections=0)


_HOOKS: dict[str, list[Any]] = {"response": [hold_if_braked]}


def _connection(credential: Any) -> tuple[str, httpx2.AsyncClient]:
    """Gives the base URL and the client that reach a tape credential's player."""
    player = credential.player()
    url = _address(player)
    transport = player.transport() if player else _to_server(url)
    return url, httpx2.AsyncClient(transport=transport, event_hooks=_HOOKS)


def _to_server(url: str) -> httpx2.AsyncHTTPTransport:
    """Loading the root certificates takes longer than a turn, so for plain HTTP it trusts none."""
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http:") else True
    return httpx2.AsyncHTTPTransport(limits=_UNPOOLED, verify=verify)


def _address(player: Player | None) -> str:
    return TAPE_URL if player else os.environ["AGENARC_TAPE_URL"]


_Settings = tuple[dict[str, Any], dict[str, Any]]
"""The fields of a provider's own credential, and the arguments of its SDK's client."""


def _usual_settings(credential: Any) -> _Settings:
    url, client = _connection(credential)
    fields = {"api_key": SecretStr(PLACEHOLDER_KEY), "base_url": url}
    return fields, {"http_client": client, "max_retries": 0}


def _gemini_settings(credential: Any) -> _Settings:
    url, client = _connection(credential)
    options = {"base_url": url, "httpx_async_client": client}
    return {"api_key": SecretStr(PLACEHOLDER_KEY)}, {"vertexai": False, "http_options": options}


def _ollama_settings(credential: Any) -> _Settings:
    """Ollama's SDK makes its own client, of httpx."""
    player = credential.player()
    route = {"transport": player.transport()} if player else {"limits": _UNPOOLED}
    return {"host": _address(player)}, route | {"event_hooks": _HOOKS}


def _on_tape(
    model_class: Any, credential_class: Any, settings: Callable[[Any], _Settings] = _usual_settings
) -> type[ChatModelBase]:
    def initialise(self: Any, credential: Any, model: str, **options: Any) -> None:
        fields, arguments = settings(credential)
        own = credential_class(**fields)
        model_class.__init__(self, own, model, retry_delay=0, client_kwargs=arguments, **options)

    members = {"__init__": initialise, "__module__": __name__}
    return type(f"Tape{model_class.__name__}", (model_class,), members)


class TapeEmbeddingModel(OpenAIEmbeddingModel):
    """AgentScope's OpenAI embedding model over a tape."""

    def __init__(self, credential: Any, model: str, dimensions: int | None, **options: Any) -> None:
        url, client = _connection(credential)
        own = credentials.OpenAICredential(api_key=SecretStr(PLACEHOLDER_KEY), base_url=url)
        super().__init__(own, model, dimensions, **{"retry_delay": 0, **options})
        self.client = self.client.with_options(http_client=client, max_retries=0)

    @classmethod
    def list_models(cls, custom_yaml_dir: str | None = None) -> list[EmbeddingModelCard]:
        return [EmbeddingModelCard(name=SCRIPTED_MODEL, label="AgenArc tape", dimensions=1536)]


class _Imitator(NamedTuple):
    """A provider that speaks another's protocol, and has a model class of its own for that."""

    dialect: str
    domains: tuple[str, ...]
    model_names: Callable[[], frozenset[str]]
    """Reads AgentScope's cards of its models, once."""
    on_tape: type[ChatModelBase]


def _imitator(name: str, dialect: str, *domains: str) -> _Imitator:
    own_class = getattr(models, f"{name}ChatModel")
    on_tape = _on_tape(own_class, getattr(credentials, f"{name}Credential"))
    names = cache(lambda: frozenset(card.name for card in own_class.list_models()))
    return _Imitator(dialect, domains, names, on_tape)


MODELS_BY_DIALECT = {
    "openai-chat": _on_tape(models.OpenAIChatModel, credentials.OpenAICredential),
    "openai-responses": _on_tape(models.OpenAIResponseModel, credentials.OpenAICredential),
    "anthropic": _on_tape(models.AnthropicChatModel, credentials.AnthropicCredential),
    "gemini": _on_tape(models.GeminiChatModel, credentials.GeminiCredential, _gemini_settings),
    "ollama-chat": _on_tape(models.OllamaChatModel, credentials.OllamaCredential, _ollama_settings),
}
_IMITATORS = (
    _imitator("DeepSeek", "openai-chat", ".deepseek.com"),
    _imitator("DashScope", "openai-chat", ".aliyuncs.com"),
    _imitator("Moonshot", "openai-chat", ".moonshot.cn", ".moonshot.ai"),
    _imitator("Volcengine", "openai-chat", ".volces.com"),
    _imitator("MiniMax", "anthropic", ".minimax.io", ".minimaxi.com"),
)
CHAT_MODELS = (*MODELS_BY_DIALECT.values(), *(imitator.on_tape for imitator in _IMITATORS))


def chat_model_for(player: Player, dialect: str, model: str) -> type[ChatModelBase]:
    """Picks the class of the provider that is or was recorded, by its address or else its model."""
    sent = next((t.sent for t in player.tape.exchanges.values() if t.sent.dialect), None)
    if sent and _is_from_openai_class(sent):
        return MODELS_BY_DIALECT[dialect]
    upstream = player.upstream if isinstance(player, Recorder) else None
    address = (upstream and upstream.base_url) or (sent.url if sent else "")
    host = urlsplit(address).hostname or ""
    speakers = [imitator for imitator in _IMITATORS if imitator.dialect == dialect]
    found = next((i for i in speakers if host.endswith(i.domains)), None)
    found = found or next((i for i in speakers if model in i.model_names()), None)
    return found.on_tape if found else MODELS_BY_DIALECT[dialect]


def _is_from_openai_class(sent: Sent) -> bool:
    """Only it and Moonshot's name a message's author, and Moonshot's always sends `thinking`."""
    first = sent.prompt.messages[0].raw if sent.prompt and sent.prompt.messages else None
    return isinstance(first, dict) and "name" in first and "thinking" not in sent.content
