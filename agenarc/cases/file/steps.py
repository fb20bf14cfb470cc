"""A case's steps, and the `expect` that a step or the case has."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Discriminator, Field, PlainValidator, SerializeAsAny, Tag, model_validator

from agenarc._base.documents import StrictModel
from agenarc.cases.checks import CHECKS, Check, matcher_of, read_check
from agenarc.cases.harness_models import ModelChoice
from agenarc.cases.matcher_mistakes import JmesPath

ACTIONS = (
    "chat", "input", "event", "confirm", "result", "resume", "interrupt", "restart", "fire",
    "request", "simulate",
)  # fmt: skip


def text_or(other: str) -> Discriminator:
    return Discriminator(lambda value: other if isinstance(value, dict | list) else "(text)")


Text = Annotated[str, Tag("(text)")]


def _with_own_keys(written: Any) -> Any:
    """Hands each entry's validator its key, which says what the check is."""
    if written == {}:
        raise ValueError("this expects nothing. Add an expectation, or remove the key")
    return {entry[0]: entry for entry in written.items()} if isinstance(written, dict) else written


def _expect_schema(_: Any, handler: Any) -> Any:
    keys = {key: schema_of(kind, handler) for key, kind in CHECKS.items()}
    return {"type": "object", "properties": keys, "additionalProperties": False}


def schema_of(model: type[StrictModel], handler: Any) -> Any:
    model.model_rebuild()
    return handler.generate_json_schema.generate_inner(model.__pydantic_core_schema__)


Expect = Annotated[
    dict[str, Annotated[SerializeAsAny[Check], PlainValidator(lambda entry: read_check(*entry))]],
    pydantic.BeforeValidator(_with_own_keys),
    pydantic.GetPydanticSchema(get_pydantic_json_schema=_expect_schema),
]


class Upload(StrictModel):
    """A file to send: the one at `path`, or one that holds `content`."""

    path: str | None = None
    content: str | None = None
    name: str | None = None
    """What the receiver is told that it is called. By default, the last part of `path`."""
    type: str | None = None
    """Its media type. By default it is guessed from the name."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.path is None) == (self.content is None) or not (self.path or self.name):
            raise ValueError("a file needs either a path, or a name and content")
        return self


_OneUpload = Annotated[Text | Annotated[Upload, Tag("(file)")], text_or("(file)")]
_Uploads = Annotated[
    Annotated[_OneUpload, Tag("(one)")] | Annotated[list[_OneUpload], Tag("(list)")],
    Discriminator(lambda value: "(list)" if isinstance(value, list) else "(one)"),
]


class HttpRequest(StrictModel):
    """A route of the service, or any allowed URL."""

    method: str = "GET"
    path: str
    json_: Any = Field(default=None, alias="json")
    headers: dict[str, str] = Field(default_factory=dict)
    files: dict[str, _Uploads] = Field(default_factory=dict)
    """Files by the name of their field. A path is in the work folder, or else beside the case."""
    form: dict[str, Any] = Field(default_factory=dict)
    """A form's other fields."""
    events: int | None = Field(default=None, ge=1)
    """For an ASGI app: the client disconnects once a stream has given so many events."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.json_ is not None and (self.files or self.form):
            raise ValueError("a request has json, or else files and form. Move the json to form")
        return self


class ResponseHeader(StrictModel):
    """A header of the step's response, by name in any case."""

    header: str


_Captured = Annotated[
    Annotated[JmesPath, Tag("(text)")] | Annotated[ResponseHeader, Tag("(header)")],
    text_or("(header)"),
]


class Simulation(ModelChoice):
    """A model plays the user, until it says that it is done."""

    goal: str = Field(min_length=1)
    """Who the user is, what they know and what they want."""
    turns: int = Field(default=10, ge=1, le=1000)
    """The most messages that the agent is sent."""
    must_finish: bool = True
    """With false, it is no failure that the user is not done by then."""


class CaseStep(StrictModel):
    """One action, and what must hold after it."""

    chat: str | None = None
    input: Any = None
    """Any JSON, in place of a chat's text."""
    event: dict[str, Any] | None = None
    """For a flow: an event, as `agenarc serve` would give it one."""
    confirm: bool | None = None
    """Allows, or with false denies, the tool calls that wait."""
    args: dict[str, Any] | None = None
    """With confirm: the arguments to run the tool with."""
    reason: str = ""
    """With a flow's confirm: what its Approval node gives as the reason."""
    node: str = ""
    """With a flow's confirm: the node whose request it decides, such as `each[2]/ask`."""
    result: Annotated[Text | Annotated[list[str], Tag("(list)")], text_or("(list)")] | None = None
    """The result of each external tool call that waits."""
    resume: Any = None
    """For a LangGraph graph: the value with which its interrupt goes on."""
    interrupt: Literal[True] | None = None
    restart: Literal[True, "kill"] | None = None
    """With kill, an ASGI app's process is ended at once, without its shutdown."""
    fire: str | None = None
    """For a service: the name or id of a schedule, whose tick comes now."""
    request: HttpRequest | None = None
    simulate: Simulation | None = None
    wait: bool = True
    """With false, a service's chat or request does not wait for what it sets off."""
    until: Expect | None = None
    """Waits until this holds, alone or after the action. A request is sent again each time."""
    within: float | None = Field(default=None, gt=0, le=86400)
    """With until: the most seconds to wait. By default, what is left of the deadline."""
    capture: dict[str, _Captured] = Field(default_factory=dict)
    """Names for places in this step's JSON, or for its response's headers, for later steps."""
    expect: Expect | None = None

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        given = [key for key in ACTIONS if key in self.model_fields_set]
        given = given or ["until"]
        if len(given) != 1 or (given != ["input"] and getattr(self, given[0]) is None):
            kinds = ", ".join(ACTIONS)
            raise ValueError(f"a step needs exactly one of {kinds}, with a value, or only until")
        if self.within and not self.until:
            raise ValueError("within goes with until")
        if self.simulate and self.until:
            raise ValueError("simulate ends by itself. To wait after it, give until its own step")
        if any(check.asks_model for check in (self.until or {}).values()):
            raise ValueError("until would ask the judge again and again. Move that to expect")
        for key, check in (self.until or {}).items():
            if key in ("calls", "tokens") and matcher_of(check).keys() == {"max"}:
                raise ValueError(f"a maximum holds at once. To wait, write {key}: {{min: N}}")
        if self.args is not None and not self.confirm:
            raise ValueError("args goes with confirm: true")
        if (self.reason or self.node) and self.confirm is None:
            raise ValueError(f"{'reason' if self.reason else 'node'} goes with confirm")
        if not (self.wait or self.request) and (self.chat is None or self.expect or self.capture):
            raise ValueError(
                "wait: false goes with a request, or a chat that has no expect or capture"
            )
        return self

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """What its action's settings ask of the target, each with its place in the step."""
        if self.request and self.request.events:
            return {"events": ("request", "events")}
        if self.reason or self.node:
            return {key: (key,) for key in ("reason", "node") if getattr(self, key)}
        return {"kill": ("restart",)} if self.restart == "kill" else {}

    @property
    def action(self) -> str:
        return next((action for action in ACTIONS if action in self.model_fields_set), "until")
