"""A recorded turn in memory."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from agenarc._base.values import json_or_none
from agenarc.tape.dialects.base import Dialect, ProviderRequest
from agenarc.tape.dialects.neutral import Prompt
from agenarc.tape.dialects.registry import recognise
from agenarc.tape.wire import HARNESS_HEADERS, Request, Response

TOOL_METHOD = "TOOL"
"""A `@taped` call travels as a request with this method, and the tool's name as its URL."""
HISTORY_KEYS = ("messages", "input", "contents")
"""The lists that the file format packs as histories, whichever dialects are installed."""
SESSION_HEADER = "mcp-session-id"
"""A server hands it out, and it tells apart the otherwise equal requests of two clients."""

Form = Literal["body", "text", "base64", "parts"]


@dataclass(frozen=True)
class Sent:
    """A request as a tape keeps it: with few of its headers, and with its content as data."""

    method: str
    url: str
    form: Form = "text"
    """`body` is JSON, and `parts` is multipart."""
    content: Any = ""
    headers: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Only those that a replay needs, and never a credential."""

    @classmethod
    def of(cls, request: Request) -> Self:
        dialect = request.dialect
        names = (*dialect.kept_headers, *HARNESS_HEADERS) if dialect else (SESSION_HEADER,)
        kept = {name: request.headers[name] for name in names if name in request.headers}
        if isinstance(request.json, (dict, list)):
            return cls(request.method, request.url, "body", request.json, kept)
        content_type = request.headers.get("content-type", "")
        if content_type.startswith("multipart/") and (parts := _parts(content_type, request)):
            return cls(request.method, request.url, "parts", parts, kept)
        return cls(request.method, request.url, *as_storable(request.plain), kept)

    @classmethod
    def of_text(cls, method: str, url: str, text: str) -> Self:
        if isinstance(body := json_or_none(text), dict | list):
            return cls(method, url, "body", body)
        return cls(method, url, "text", text)

    @property
    def is_of_harness(self) -> bool:
        """Whether a judge or a simulated user sent it. Tapes of 1.0.0 do not say."""
        return any(name in self.headers for name in HARNESS_HEADERS)

    @property
    def address(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def dialect(self) -> Dialect | None:
        return recognise(self.method, self.address.path, self.content)

    @property
    def for_dialect(self) -> ProviderRequest:
        return ProviderRequest(self.url, self.content, self.headers)

    @property
    def prompt(self) -> Prompt | None:
        return dialect.read_request(self.for_dialect) if (dialect := self.dialect) else None

    def with_content(self, content: Any) -> Self:
        return type(self)(self.method, self.url, self.form, content, self.headers)


@dataclass(frozen=True)
class Exchange:
    """A recorded turn: a request and its response."""

    sent: Sent
    response: Response
    stale: str = ""
    """What was accepted since the response was recorded: `prompt`, `model` or `tool result`."""
    started: float | None = field(default=None, compare=False)
    """When the request was sent, in seconds since the tape's `recorded_at`."""
    seconds: float | None = field(default=None, compare=False)
    """How long the call took."""
    spare: bool = False
    """It may play, but need not."""
    told: list[str] | None = field(default=None, compare=False)
    """If a later run sent it: when that began and when it asked, by the machine's clock."""


def as_storable(content: bytes) -> tuple[Literal["text", "base64"], str]:
    """Gives bytes as text, or as base64 if they are not UTF-8, with the name of that form."""
    try:
        return "text", content.decode()
    except UnicodeDecodeError:
        return "base64", base64.b64encode(content).decode()


def _parts(content_type: str, request: Request) -> list[dict[str, Any]]:
    from email import message_from_bytes, policy  # slow to import, and few requests need it

    head = f"content-type: {content_type}\r\n\r\n".encode()
    parts = []
    for part in message_from_bytes(head + request.plain, policy=policy.HTTP).iter_parts():
        payload = part.get_payload(decode=True)
        form, content = as_storable(payload if isinstance(payload, bytes) else part.as_bytes())
        about = {
            "name": part.get_param("name", header="content-disposition"),
            "filename": part.get_filename(),
            "type": part.get("content-type"),
        }
        parts.append({key: str(value) for key, value in about.items() if value} | {form: content})
    return parts
