"""The turns of a tape file: those that people write by hand, and recorded ones."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from agenarc._base.documents import OneLine, StrictModel, fits_yaml
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_storable
from agenarc.tape.file.replies import SHOWN_KEYS, ShownReply, show_reply, shown_response
from agenarc.tape.wire import JSON_TYPE, Break, Response, json_response

JUDGE_HEADER = "x-agenarc-judge"
"""Marks a model call as a judge's."""
USER_HEADER = "x-agenarc-user"
"""Marks a model call as a simulated user's."""
USER_DONE = "[DONE]"
"""What a simulated user's answer ends with when the conversation is over."""

_USUAL_HEADERS = {"content-type": JSON_TYPE}
_RAW_KEYS = frozenset({"text", "base64", "events", "stored"})


def _expecting(what: str) -> WrapValidator:
    """Gives one plain message for a union, in place of one for each of its members."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("choice", f"expected {what}") from None

    return WrapValidator(validate)


def _text_or_chunks(value: Any, handler: Callable[[Any], Any]) -> Any:
    try:
        return handler(value)
    except ValidationError as error:
        if isinstance(value, dict):
            raise ValueError("expected text. Put quotes around text that starts with '{'") from None
        # Keep the complaints of the member that was meant, so that numbers can be taken as typed.
        meant = [e for e in error.errors() if (e["loc"][0] == "str") != isinstance(value, list)]
        details: list[Any] = [{**e, "loc": e["loc"][1:]} for e in meant]
        raise ValidationError.from_exception_data("say", details) from None


class When(StrictModel):
    """Every given text must occur in the request."""

    user: str | None = None
    """In the latest run of user messages."""
    system: str | None = None
    """In the system prompt."""
    tool_result: str | None = None
    """In a tool result since the last assistant message."""
    model: str | None = None
    """In the model's name."""
    whole: bool = False
    """Each text must be all that stands there, apart from space at its ends."""

    @property
    def texts(self) -> dict[str, str]:
        """Its conditions, by key."""
        return {key: text for key, text in vars(self).items() if isinstance(text, str)}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        given = self.model_fields_set - {"whole"}
        if not given or any(getattr(self, key) is None for key in given):
            raise ValueError("a condition has no text. Give it some, or remove it")
        return self


class ScriptedCall(StrictModel):
    """A tool call."""

    name: str
    args: Annotated[dict[str, Any] | str, _expecting("keys and values, or raw text")] = Field(
        default_factory=dict
    )
    """The arguments. Text is sent as it is, which allows malformed JSON."""
    id: str | None = None
    """Made from the turn's position if absent."""
    unoffered: bool = False
    """The model makes the call even though the request does not offer the tool."""


class ScriptedUsage(StrictModel):
    """Token counts."""

    input: int = Field(ge=0)
    output: int = Field(ge=0)
    cached: int = Field(default=0, ge=0)
    """The part of `input` that was read from a cache."""
    reasoning: int = Field(default=0, ge=0)
    """The part of `output` that was reasoning."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.cached > self.input or self.reasoning > self.output:
            raise ValueError("cached is a part of input, and reasoning of output. Raise those")
        return self


class ScriptedTurn(StrictModel):
    """One reply of the model, or one fault."""

    by: Literal["user", "judge"] | None = None
    """The turn answers only a simulated user, or only a judge, and never the agent."""
    when: When | None = None
    """Without it, the turn is due once every earlier turn for the same caller is used."""
    results: list[str] | None = Field(default=None, min_length=1)
    """The tool results that the request must bring, whole and in the order of their calls."""
    think: str | None = None
    """The model's reasoning."""
    say: Annotated[str | list[str], WrapValidator(_text_or_chunks)] | None = None
    """The reply's text. A list gives the stream's chunks."""
    choices: list[str] | None = Field(default=None, min_length=1)
    """In place of `say`, a text for each of the `n` choices that a request asks for."""
    refuse: str | None = Field(default=None, min_length=1)
    """The model declines, with these words."""
    call: list[ScriptedCall] | None = Field(default=None, min_length=1)
    """Tool calls. Several are made in parallel."""
    finish: Literal["length", "content_filter"] | None = None
    """Why the model stopped early."""
    usage: ScriptedUsage | None = None
    """Estimated from the text if absent."""
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How long the call counts as having taken. A replay does not wait."""
    cut: bool = False
    """The connection breaks before the reply ends."""
    error: Annotated[
        Annotated[int, Field(ge=400, le=599)] | Literal["timeout", "disconnect"] | None,
        _expecting("a status from 400 to 599, timeout or disconnect"),
    ] = None
    """A fault in place of a reply. After one, a status is an error event that ends the stream."""
    message: str | None = None
    """The text of a status error."""
    code: str | None = None
    """The provider's name for a status error, such as `context_length_exceeded`."""
    times: Annotated[
        Annotated[int, Field(ge=1)] | Literal["any"], _expecting("a number from 1 up, or any")
    ] = 1
    """How often the turn plays. With `any` it need not play at all."""
    verbatim: bool = False
    """Its braces are text, even where they look like a case's placeholder."""

    @property
    def replies(self) -> bool:
        """Whether the model says anything, be it only ahead of an error."""
        parts = (self.say, self.think, self.call, self.refuse, self.choices)
        return any(part is not None for part in parts)

    @model_validator(mode="after")
    def _is_reply_or_fault(self) -> Self:
        if self.error is None and not self.replies:
            raise ValueError(
                "a turn needs say, think, call or error, or else refuse or choices. Put quotes "
                "around text that starts with '#' or is the word null"
            )
        if self.error is not None and (self.cut or self.finish or self.usage):
            raise ValueError("a turn with an error has no cut, finish or usage. Split it in two")
        if isinstance(self.error, str) and self.replies:
            raise ValueError(
                "a turn is a reply or a broken connection, not both. To break off a reply, use cut"
            )
        if self.message is not None and not isinstance(self.error, int):
            raise ValueError("message is the text of a status error. For a reply, use say")
        if self.code is not None and not isinstance(self.error, int):
            raise ValueError("code names a status error. Add one, such as error: 400")
        if self.choices and self.say is not None:
            raise ValueError("choices stands in place of say. Remove one of them")
        if self.cut and self.finish:
            raise ValueError("a reply that is cut has no finish. Remove one of them")
        return self


class _Payload(StrictModel):
    text: str | None = None
    base64: str | None = None
    """Content that is not text."""

    @field_validator("base64")
    @classmethod
    def _decodes(cls, encoded: str | None) -> str | None:
        try:
            base64.b64decode(encoded or "", validate=True)
        except ValueError:
            raise ValueError("expected base64") from None
        return encoded


class RecordedRequest(_Payload):
    """What was sent."""

    method: str = "POST"
    url: str
    headers: dict[str, str] | None = None
    """The few that a replay needs, such as an id that the response repeats."""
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

    def sent(self, whole_body: Any = None) -> Sent:
        """Gives the request. `whole_body` is its body with every reference expanded."""
        if (body := self.body if whole_body is None else whole_body) is not None:
            return Sent(self.method, self.url, "body", body, self.headers or {})
        sent = self._without_headers()
        return replace(sent, headers=self.headers) if self.headers else sent

    def _without_headers(self) -> Sent:
        if self.parts is not None:
            return Sent(self.method, self.url, "parts", self.parts)
        if self.base64 is not None:
            return Sent(self.method, self.url, "base64", self.base64)
        return Sent.of_text(self.method, self.url, self.text or "")


class RecordedResponse(_Payload, ShownReply):
    """What came back, decompressed."""

    status: int | None = Field(default=None, ge=100, le=599)
    """Beside `wire`, it is 200."""
    headers: dict[str, str] | None = None
    """If absent, the only header is `content-type: application/json`."""
    events: list[str] | None = None
    """A stream's events. `text` then holds an unfinished last one."""
    ends: Break | None = None
    """How it broke off. `closed` means that the caller stopped reading."""
    wire: str | None = None
    """What it takes to give back the provider's bytes from the reply that is shown."""
    stored: str | None = None
    """In place of a large body, the file of `_shared/` that holds it."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = self.model_fields_set
        if self.wire is not None:
            if not _RAW_KEYS.isdisjoint(given) or self.status not in (None, 200):
                key = min(_RAW_KEYS & given, default="status")
                raise ValueError(f"`{key}` has no place beside `wire`. Remove one of them")
        elif not SHOWN_KEYS.isdisjoint(given):
            raise ValueError(
                f"`{min(SHOWN_KEYS & given)}` cannot play without the `wire` that was recorded "
                "with it. Undo the edit, or put a scripted turn in this one's place"
            )
        elif self.status is None and self.ends is None:
            raise ValueError("a response needs a status, or `ends` if there was none")
        elif self.stored is not None and len(_RAW_KEYS & given) > 1:
            raise ValueError("`stored` stands in place of the body. Remove one of them")
        return self

    def response(self, sent: Sent, stored: Mapping[str, str]) -> Response:
        """Raises ValueError if the reply was edited in a way that cannot play."""
        headers = _USUAL_HEADERS if self.headers is None else self.headers
        if self.wire is not None:
            return shown_response(self, self.wire, headers, self.ends, sent, stored)
        events = [e if e.endswith(("\n", "\r")) else e + "\n\n" for e in self.events or ()]
        chunks = [text.encode() for text in (*events, self.text) if text]
        if self.base64:
            chunks.append(base64.b64decode(self.base64))
        return Response(self.status, headers, chunks, self.ends)


def _is_moment(text: str) -> str:
    try:
        if datetime.fromisoformat(text).tzinfo:
            return text
    except ValueError:
        pass
    raise ValueError("expected a time with its offset, such as 2026-03-01T09:30:00+01:00")


Moment = Annotated[str, AfterValidator(_is_moment)]


class _Marked(StrictModel):
    stale: bool | str = False
    """Set by `tape accept`, to what has changed since the recording. `true` means `prompt`."""
    told: Annotated[list[Moment], Field(min_length=2, max_length=2)] | None = None
    """If a later run sent it: when that began and when it asked, by the machine's clock."""
    started: float | None = Field(default=None, allow_inf_nan=False)
    """When the call began, in seconds since `recorded_at`."""
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How long it took."""
    spare: bool = False
    """The turn may play, but need not: the last recording did not ask for it."""

    def marked(self, sent: Sent, response: Response) -> Exchange:
        stale = "prompt" if self.stale is True else self.stale or ""
        return Exchange(sent, response, stale, self.started, self.seconds, self.spare, self.told)


class RecordedTurn(_Marked):
    """One HTTP exchange."""

    id: str | None = None
    """Present if a later turn takes part of its history from this one."""
    request: RecordedRequest
    response: RecordedResponse

    def exchange(self) -> Exchange:
        """Gives the turn with its references not yet expanded."""
        return self.marked(sent := self.request.sent(), self.response.response(sent, {}))


class Raised(StrictModel):
    """An exception."""

    type: str
    """Its class, as MODULE:NAME."""
    message: str = ""
    args: list[Any] | None = None


class ToolTurn(_Marked):
    """One call of a `@taped` function."""

    tool: str
    args: dict[str, Any] = Field(default_factory=dict)
    returns: Any = None
    raises: Raised | None = None

    def exchange(self) -> Exchange:
        outcome = {"raises": self.raises.model_dump()} if self.raises else {"returns": self.returns}
        sent = Sent(TOOL_METHOD, self.tool, "body", self.args)
        return self.marked(sent, json_response(200, outcome))


def write_turn(exchange: Exchange, shows_reply: bool = False) -> dict[str, Any]:
    """Writes an exchange as the data of a RecordedTurn or a ToolTurn."""
    sent, marks = exchange.sent, _write_marks(exchange)
    if sent.method == TOOL_METHOD:
        call = {"tool": sent.url, "args": sent.content, **json.loads(exchange.response.content)}
        if fits_yaml(call):
            return marks | call
    request: dict[str, Any] = {} if sent.method == "POST" else {"method": sent.method}
    request |= {"url": sent.url} | ({"headers": OneLine(sent.headers)} if sent.headers else {})
    request |= {sent.form: sent.content} if sent.content != "" else {}
    shown = show_reply(exchange.response, sent) if shows_reply else None
    return marks | {"request": request, "response": _write_response(exchange.response, shown)}


def _write_marks(exchange: Exchange) -> dict[str, Any]:
    times = {"started": exchange.started, "seconds": exchange.seconds}
    marks: dict[str, Any] = {"stale": exchange.stale} if exchange.stale else {}
    marks |= {key: round(value, 3) for key, value in times.items() if value is not None}
    marks |= {"told": list(exchange.told)} if exchange.told else {}
    return marks | ({"spare": True} if exchange.spare else {})


def _write_response(response: Response, shown: dict[str, Any] | None) -> dict[str, Any]:
    written: dict[str, Any] = {"status": response.status} if response.status else {}
    if shown:
        written = {key: value for key, value in shown.items() if key != "wire"}
        written |= {"ends": response.breaks} if response.breaks else {}
        written |= (
            {"headers": OneLine(response.headers)} if response.headers != _USUAL_HEADERS else {}
        )
        return written | {"wire": shown["wire"]}
    if response.status and response.headers != _USUAL_HEADERS:
        written["headers"] = OneLine(response.headers)
    form, content = as_storable(response.content)
    if response.framing(None) and form == "text":
        events = SSE.split(response.content)
        content = events.pop().decode() if events and not SSE.is_whole(events[-1]) else ""
        written["events"] = [_without_blank_line(event.decode()) for event in events]
    written |= {form: content, "ends": response.breaks}
    return {key: value for key, value in written.items() if value or key == "headers"}


def _without_blank_line(event: str) -> str:
    short = event.removesuffix("\n\n")
    return event if short.endswith(("\n", "\r")) else short
