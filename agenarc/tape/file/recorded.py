"""Recorded turns as a tape file holds them."""

import base64
import binascii
import json
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from agenarc._base.documents.models import StrictModel
from agenarc._base.documents.yaml_writer import fits_yaml
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_text
from agenarc.tape.wire import JSON_TYPE, Break, Response, json_response

_USUAL_HEADERS = {"content-type": JSON_TYPE}


class _Content(StrictModel):
    text: str | None = None
    base64: str | None = None
    """Content that is not text."""

    @field_validator("base64")
    @classmethod
    def _decodes(cls, encoded: str | None) -> str | None:
        try:
            base64.b64decode(encoded or "", validate=True)
        except binascii.Error:
            raise ValueError("expected base64") from None
        return encoded


class RecordedRequest(_Content):
    """What was sent, without its headers."""

    method: str = "POST"
    url: str
    body: dict[str, Any] | list[Any] | None = None
    """JSON. `$shared` and `$turn` stand for values that the tape holds elsewhere."""
    parts: list[dict[str, str]] | None = None
    """A multipart form."""

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        try:
            urlsplit(url)
        except ValueError:
            raise ValueError("expected a URL") from None
        return url

    def sent(self) -> Sent:
        if self.body is not None:
            return Sent(self.method, self.url, "body", self.body)
        if self.parts is not None:
            return Sent(self.method, self.url, "parts", self.parts)
        if self.base64 is not None:
            return Sent(self.method, self.url, "base64", self.base64)
        return Sent.of_text(self.method, self.url, self.text or "")


class RecordedResponse(_Content):
    """What came back, decompressed."""

    status: int | None = Field(default=None, ge=100, le=599)
    headers: dict[str, str] | None = None
    """If absent, the only header is `content-type: application/json`."""
    events: list[str] | None = None
    """A stream's events. `text` then holds an unfinished last one."""
    ends: Break | None = None
    """How it broke off. `closed` means that the caller stopped reading."""

    @model_validator(mode="after")
    def _answers_or_breaks(self) -> Self:
        if self.status is None and self.ends is None:
            raise ValueError("a response needs a status, or `ends` if there was none")
        return self

    def response(self) -> Response:
        events = [e if e.endswith(("\n", "\r")) else e + "\n\n" for e in self.events or ()]
        chunks = [text.encode() for text in (*events, self.text) if text]
        if self.base64:
            chunks.append(base64.b64decode(self.base64))
        headers = _USUAL_HEADERS if self.headers is None else self.headers
        return Response(self.status, headers, chunks, self.ends)


class RecordedTurn(StrictModel):
    """One HTTP exchange."""

    id: str | None = None
    """Present if a later turn takes part of its history from this one."""
    stale: bool = False
    """Set by `tape accept`: the response was recorded for an older prompt."""
    request: RecordedRequest
    response: RecordedResponse

    def exchange(self) -> Exchange:
        """With its references not yet expanded."""
        return Exchange(self.request.sent(), self.response.response(), self.stale)


class Raised(StrictModel):
    """An exception."""

    type: str
    """Its class, as MODULE:NAME."""
    message: str = ""
    args: list[Any] | None = None


class ToolTurn(StrictModel):
    """One call of a `@taped` function."""

    stale: bool = False
    tool: str
    args: dict[str, Any] = Field(default_factory=dict)
    returns: Any = None
    raises: Raised | None = None

    def exchange(self) -> Exchange:
        outcome = {"raises": self.raises.model_dump()} if self.raises else {"returns": self.returns}
        sent = Sent(TOOL_METHOD, self.tool, "body", self.args)
        return Exchange(sent, json_response(200, outcome), self.stale)


def write_turn(exchange: Exchange) -> dict[str, Any]:
    """The data of a RecordedTurn or a ToolTurn."""
    sent, marks = exchange.sent, {"stale": True} if exchange.stale else {}
    if sent.method == TOOL_METHOD:
        call = {"tool": sent.url, "args": sent.content, **json.loads(exchange.response.content)}
        if fits_yaml(call):
            return marks | call
    return marks | {"request": write_request(sent), "response": _write_response(exchange.response)}


def write_request(sent: Sent) -> dict[str, Any]:
    request: dict[str, Any] = {} if sent.method == "POST" else {"method": sent.method}
    request["url"] = sent.url
    return request | ({sent.form: sent.content} if sent.content != "" else {})


def _write_response(response: Response) -> dict[str, Any]:
    written: dict[str, Any] = {"status": response.status} if response.status else {}
    if response.status and response.headers != _USUAL_HEADERS:
        written["headers"] = dict(response.headers)
    form, content = as_text(response.content)
    if response.is_stream and form == "text":
        events = SSE.split(response.content)
        content = events.pop().decode() if events and not SSE.is_whole(events[-1]) else ""
        written["events"] = [_without_blank_line(event.decode()) for event in events]
    written |= {form: content, "ends": response.breaks}
    return {key: value for key, value in written.items() if value or key == "headers"}


def _without_blank_line(event: str) -> str:
    short = event.removesuffix("\n\n")
    return event if short.endswith(("\n", "\r")) else short
