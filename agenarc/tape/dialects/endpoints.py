"""Telling a provider's endpoints from other plain HTTP."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

# Paths that only model providers have.
_MODEL_ENDPOINT = re.compile(
    r"""/(?: (?:deployments/[^/]+/)?embeddings
           | (?<=/v1/)completions | moderations | messages/count_tokens
           | audio/(?:speech|transcriptions|translations) | images/(?:generations|edits)
           | models/[^/]+:(?: (?:streamG|g)enerateContent | countTokens
                            | embedContent | batchEmbedContents )
        )$""",
    re.VERBOSE,
)
# Paths that are a provider's when its SDK asks for them.
_ACCOUNT_ENDPOINT = re.compile(
    r"(?<=/v1)/(?:responses|conversations|models|files|batches|uploads|vector_stores|messages)\b.*"
)
_TRACE_PATH = re.compile(
    r"/(?:v1/traces(?:/ingest)?|runs/(?:batch|multipart)|api/public/(?:ingestion|otel/.*))$"
)
_TRACE_HOST = re.compile(
    r"(?:^|\.)(?:smith\.langchain\.com|langfuse\.com|posthog\.com|sentry\.io)$"
    r"|^logfire[\w-]*\.pydantic\.dev$"
)


def provider_endpoint(path: str) -> str | None:
    """The end of the path that is the same at every provider, if it is one of their endpoints."""
    found = _MODEL_ENDPOINT.search(path) or _ACCOUNT_ENDPOINT.search(path)
    return found[0] if found else None


def is_model_endpoint(path: str) -> bool:
    return _MODEL_ENDPOINT.search(path) is not None


def is_from_sdk(path: str, headers: Mapping[str, str]) -> bool:
    """Any API may have a /v1/files. Only who asks shows that it is a provider's."""
    return _ACCOUNT_ENDPOINT.search(path) is not None and "x-stainless-lang" in headers


def is_for_provider(path: str, headers: Mapping[str, str]) -> bool:
    from_ollama = headers.get("user-agent", "").startswith("ollama-")
    return is_model_endpoint(path) or is_from_sdk(path, headers) or from_ollama


def is_trace_host(host: str) -> bool:
    return _TRACE_HOST.search(host) is not None


def is_trace_upload(method: str, url: str) -> bool:
    """A framework reporting on itself. It does so from a timer, so a tape cannot rely on it."""
    parts = urlsplit(url)
    return is_trace_host(parts.hostname or "") or bool(
        method == "POST" and _TRACE_PATH.search(parts.path)
    )
