"""Finds the installed dialects, and tells which of them a request is for."""

import inspect
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from agenarc._base.seams import ExtensionError, Seam
from agenarc.tape.dialects.base import Dialect

_SEAM = Seam("agenarc.dialects", Dialect)  # type: ignore[type-abstract]

_PATHS_REMEMBERED = 256  # a run asks about the same few many times
_TRACE_PATH = re.compile(
    r"/(?:v1/traces(?:/ingest)?|runs/(?:batch|multipart)|api/public/(?:ingestion|otel/.*))$"
)
_TRACE_HOST = re.compile(
    r"(?:^|\.)(?:smith\.langchain\.com|langfuse\.com|posthog\.com|sentry\.io)$"
    r"|^logfire[\w-]*\.pydantic\.dev$"
)


@cache
def dialect_named(name: str) -> Dialect:
    """Gives the installed dialect of that name, such as `openai-chat`."""
    kind = _SEAM[name]
    given = {key: getattr(kind, key, None) for key in ("path_end", "history_key")}
    lacking = [key for key in given if not given[key]]
    if lacking or inspect.isabstract(kind):
        names = ", ".join([*lacking, *sorted(kind.__abstractmethods__)])
        raise ExtensionError(f"The dialect '{name}' in {kind.__module__} must define {names}.")
    ends = kind.path_end if isinstance(kind.path_end, tuple) else (kind.path_end,)
    if not all(isinstance(text, str) and text.rstrip("/") for text in (*ends, kind.history_key)):
        raise ExtensionError(
            f"The dialect '{name}' in {kind.__module__} has path_end = {kind.path_end!r} and "
            f"history_key = {kind.history_key!r}. Give each as text, or path_end as a tuple."
        )
    return kind(name)


@cache
def all_dialects() -> list[Dialect]:
    """Lists other packages' dialects first, so that one may take over a built-in one's path."""
    return sorted(map(dialect_named, _SEAM), key=lambda d: d.__module__.startswith("agenarc."))


def recognise(method: str, path: str, body: Any) -> Dialect | None:
    """Finds a request's dialect by its path on any host, so that gateways and imitators count."""
    if method == "POST" and isinstance(body, dict):
        for dialect in dialects_at(path):
            if dialect.recognises(body):
                return dialect
    return None


@lru_cache(_PATHS_REMEMBERED)
def dialects_at(path: str) -> list[Dialect]:
    """Lists the dialects whose model calls have this path."""
    bare = path.rstrip("/")
    return [d for d in all_dialects() if bare.endswith(d.path_end) or path.endswith(d.path_end)]


@lru_cache(_PATHS_REMEMBERED)
def takes_any_body(path: str) -> bool:
    """Whether every JSON object that is posted to this path is a model call."""
    return any(type(dialect).recognises is Dialect.recognises for dialect in dialects_at(path))


@lru_cache(_PATHS_REMEMBERED)
def _with_account_path(path: str) -> list[Dialect]:
    """Lists the dialects that have such a path, but only one of those that know an SDK alike."""
    asked = dialects_at(path)
    having = [d for d in all_dialects() if re.search(d.account_endpoints or "", path)]
    if asked:  # "any path" does not cover another dialect's model calls
        having = [d for d in having if d.account_endpoints or d in asked]
    return list({(type(d).is_sent_by_sdk, d.sdk_header): d for d in having}.values())


@cache
def _endpoints() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Joins the dialects' `model_endpoints`, and their `account_endpoints`."""
    models = dict.fromkeys(filter(None, (d.model_endpoints for d in all_dialects())))
    accounts = dict.fromkeys(filter(None, (d.account_endpoints for d in all_dialects())))
    return re.compile("|".join(models)), re.compile("|".join(accounts))


@lru_cache(_PATHS_REMEMBERED)
def provider_endpoint(path: str) -> str | None:
    """Gives the end of the path that is the same at every provider, if it is one of theirs."""
    models, accounts = _endpoints()
    found = models.search(path) or accounts.search(path)
    return found[0] if found else None


@lru_cache(_PATHS_REMEMBERED)
def is_model_endpoint(path: str) -> bool:
    return _endpoints()[0].search(path) is not None


def is_from_sdk(path: str, headers: Mapping[str, str]) -> bool:
    """Whether a provider's SDK asks for an account endpoint. Any API may have a /v1/files."""
    for dialect in _with_account_path(path):  # noqa: SIM110 (quicker than `any`)
        if dialect.is_sent_by_sdk(headers):
            return True
    return False


def signing_in_to(url: str, content: object) -> Dialect | None:
    """Finds the provider at which a request signs in, if it does."""
    text = content if isinstance(content, str) else ""
    return next((d for d in all_dialects() if d.is_sign_in(url, text)), None)


def is_trace_host(host: str) -> bool:
    return _TRACE_HOST.search(host) is not None


def is_trace_upload(method: str, url: str) -> bool:
    """Whether a framework reports on itself. It does so on a timer, so a tape cannot rely on it."""
    parts = urlsplit(url)
    is_trace_path = method == "POST" and _TRACE_PATH.search(parts.path) is not None
    return is_trace_path or is_trace_host(parts.hostname or "")
