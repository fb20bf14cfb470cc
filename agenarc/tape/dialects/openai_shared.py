"""What OpenAI's two protocols share: the addresses, the keys, usage and the other endpoints."""

import base64
import os
import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from agenarc._base.lenient import count, mapping, objects, string
from agenarc.config import KNOWN_ADDRESSES
from agenarc.tape.dialects.base import (
    BOOKKEEPING_KEYS,
    Dialect,
    Json,
    ProviderRequest,
    parameters_of,
    tool_name,
)
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.neutral import Prompt, Reply, Usage
from agenarc.tape.dialects.stand_ins import CREATED, SCRIPTED_MODEL, embedding_of, estimate_tokens

_BASE_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_AZURE_VARIABLE = "AZURE_OPENAI_ENDPOINT"
_PROVIDERS = "OPENAI AZURE_OPENAI DEEPSEEK OPENROUTER GEMINI GROQ MISTRAL DASHSCOPE XAI TOGETHER"
_MODELS = re.compile(r"(/v1)?/models(?:/(.+))?$")


class OpenAIDialect(Dialect):
    """The base of the dialects of chat completions and of Responses."""

    has_refusals = True
    thread_keys = frozenset({"previous_response_id", "conversation"})
    unmatched_keys = BOOKKEEPING_KEYS
    model_endpoints = (
        r"/(?:(?:deployments/[^/]+/)?embeddings|(?<=/v1/)completions|moderations"
        r"|audio/(?:speech|transcriptions|translations)|images/(?:generations|edits))$"
    )
    account_endpoints = (
        r"(?<=/v1)/(?:responses|conversations|models|files|batches|uploads|vector_stores)\b.*"
    )
    sdk_header = "x-stainless-lang"
    address, address_variable = KNOWN_ADDRESSES["openai"], "OPENAI_BASE_URL"
    key_variables = tuple(f"{provider}_API_KEY" for provider in _PROVIDERS.split())

    def tools_of(self, request: ProviderRequest) -> list[tuple[str, frozenset[str]]]:
        return [(tool_name(tool), parameters_of(tool)) for tool in _tools_in(request)]

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        choice = request.body.get("tool_choice") or request.body.get("function_call")
        if not isinstance(choice, dict):
            return set() if choice == "none" else None
        if choice.get("type") == "allowed_tools":
            chosen = objects(mapping(choice.get("allowed_tools") or choice).get("tools"))
        else:
            chosen = [choice]
        kinds = (tool.get("type") for tool in chosen)
        are_named = all(kind in (None, "function", "custom") for kind in kinds)
        return {tool_name(tool) for tool in chosen} if are_named else None

    def hidden_tools(self, request: ProviderRequest, reply: Reply, content: bytes) -> str | None:
        """Knows DashScope's `enable_search`, which its copy of these protocols takes too."""
        if not request.body.get("enable_search") or reply.hosted or b'"search_info"' in content:
            return None
        return (
            "the request has enable_search, and the reply does not say whether a search ran. "
            "Set enable_source in search_options, on DashScope's own API."
        )

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        bases = dict.fromkeys(_BASE_VARIABLES, f"{url}/v1")
        if not recording:
            return bases | {_AZURE_VARIABLE: url}
        # To set one that the user has not would change which of them a client reads.
        in_use = {name: value for name, value in bases.items() if os.environ.get(name)} or bases
        return in_use | ({_AZURE_VARIABLE: url} if os.environ.get(_AZURE_VARIABLE) else {})

    def address_for(self, path: str, headers: Mapping[str, str]) -> str | None:
        if path.startswith("/openai/"):
            return os.environ.get(_AZURE_VARIABLE)
        return next(filter(None, map(os.environ.get, _BASE_VARIABLES)), self.address)

    def path_under(self, base: str, path: str) -> str:
        return base + path.removeprefix("/v1")  # a base URL holds the version, whichever it is

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        """Asks for a chat completion, which the providers of both protocols answer."""
        messages = [{"role": m.role, "content": m.text} for m in prompt.messages]
        body = {"messages": messages, "model": prompt.model}
        return ProviderRequest("/chat/completions", body, {})

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        path, headers = urlsplit(request.url).path, request.headers
        if method == "POST" and path.endswith("/embeddings") and "input" in request.body:
            return _embeddings(request.body)
        if method != "GET" or "anthropic-version" in headers or not (found := _MODELS.search(path)):
            return None
        if self.sdk_header not in headers and not (found[1] and "authorization" in headers):
            return None  # any API may have a /models
        name = unquote(found[2] or SCRIPTED_MODEL)
        model = {"id": name, "object": "model", "created": CREATED, "owned_by": "agenarc"}
        return model if found[2] else {"object": "list", "data": [model]}


def read_usage(value: Any, read: str, written: str) -> Usage:
    """Reads usage whose counts stand under the keys `read` and `written`."""
    usage = mapping(value)
    cache, kinds = (mapping(usage.get(f"{key}_details")) for key in (read, written))
    cached = usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    tokens_read = count(usage.get(read))
    # Gemini and xAI count reasoning in the total alone.
    uncounted = max(0, count(usage.get("total_tokens")) - tokens_read - count(usage.get(written)))
    counts = Usage(
        input=tokens_read,
        output=count(usage.get(written)),
        cached=count(cache.get("cached_tokens") or cached),
        cache_written=count(cache.get("cache_write_tokens")),
        reasoning=count(kinds.get("reasoning_tokens")) or uncounted,
    )
    return settled(counts, usage.get(read), usage.get(written), usage.get("total_tokens"))


def write_usage(usage: Usage, read: str, written: str) -> Json:
    cache = {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written}
    return {
        read: usage.input,
        f"{read}_details": cache,
        written: usage.output,
        f"{written}_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }


def tool_types(request: ProviderRequest) -> dict[str, str]:
    """Gives the type of each tool on offer, such as `function` or `custom`, by its name."""
    return {tool_name(tool): string(tool.get("type")) for tool in _tools_in(request)}


def namespace_of(name: str, request: ProviderRequest) -> str | None:
    """Gives the namespace in which a tool is offered, if it is in one."""
    return next((t.get("namespace") for t in _tools_in(request) if tool_name(t) == name), None)


def _tools_in(request: ProviderRequest) -> Iterator[Json]:
    """Gives the tools on offer, with those that the history adds and those in a namespace."""
    body = request.body
    history = objects(body.get("input") or body.get("messages"))
    adding = (item for item in history if "tools" in item and item.get("type") != "mcp_list_tools")
    for tools in (body.get("tools"), body.get("functions"), *(item["tools"] for item in adding)):
        for tool in objects(tools):
            if tool.get("type") == "namespace":
                yield from (t | {"namespace": tool.get("name")} for t in objects(tool.get("tools")))
            else:
                yield tool


def _embeddings(body: Json) -> Json:
    given, model = body["input"], string(body.get("model"))
    is_batch = isinstance(given, list) and not any(isinstance(item, int) for item in given)
    texts = [str(item) for item in (given if is_batch else [given])]  # text, or its tokens
    dimensions = count(body.get("dimensions")) or (3072 if model.endswith("3-large") else 1536)
    data = []
    for index, text in enumerate(texts):
        vector: Any = embedding_of(text, dimensions)
        if body.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), estimate_tokens(texts))
    return {"object": "list", "model": model, "data": data, "usage": usage}
