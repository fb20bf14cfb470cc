"""The case file, `NAME.case.yaml`."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from agenarc._base.documents.models import StrictModel
from agenarc.cases.checks.matcher_mistakes import checked, place_mistake
from agenarc.tape import TapeFile

Kind = Literal["service", "flow", "python", "command"]
KINDS: tuple[Kind, ...] = ("service", "flow", "python", "command")
ACTIONS = ("chat", "input", "event", "confirm", "result", "interrupt", "restart", "request")


def _is_place(place: str) -> str:
    if problem := place_mistake(place):
        raise ValueError(problem)
    return place


def _at_most(budget: Any) -> Any:
    return budget if isinstance(budget, dict) else {"max": budget}


def _text_or(other: str) -> Discriminator:
    return Discriminator(lambda value: other if isinstance(value, dict | list) else "(text)")


Matcher = Annotated[Any, AfterValidator(checked)]
TextMatcher = Annotated[Any, AfterValidator(partial(checked, is_text=True, has_places=False))]
NumberMatcher = Annotated[Any, AfterValidator(partial(checked, has_places=False))]
Budget = Annotated[NumberMatcher, BeforeValidator(_at_most)]
Place = Annotated[str, AfterValidator(_is_place)]
Text = Annotated[str, Tag("(text)")]


def _exactly_one(model: StrictModel, keys: tuple[str, ...], what: str) -> None:
    given = [key for key in keys if key in model.model_fields_set]
    if len(given) != 1 or (given != ["input"] and getattr(model, given[0]) is None):
        raise ValueError(f"{what} needs exactly one of {', '.join(keys)}, with a value")


class Target(StrictModel):
    """What is tested."""

    service: str | None = None
    """MODULE:FUNCTION, from a work folder to an AgentScope app."""
    flow: str | None = None
    """A bundle."""
    python: str | None = None
    """MODULE:FUNCTION, sync or async. The function may be dotted."""
    command: list[str] | None = Field(default=None, min_length=1)
    """A program and its arguments."""
    output: Place | None = None
    """Picks the reply from what the function, flow or command gives."""
    state: str | None = None
    """MODULE:FUNCTION that gives a Python target's state."""
    reload: bool = True
    """Import your own modules afresh for each case, so that no state carries over."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        _exactly_one(self, KINDS, "a target")
        return self

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)


class ExpectedTool(StrictModel):
    """A tool call."""

    name: str
    args: Matcher = None
    result: Matcher = None
    failed: bool = False
    """Expect a call that the target reported as failed or denied."""
    answered: bool = True
    """With false, expect a call whose result never went to the model."""


def _named(tool: Any) -> Any:
    return tool if isinstance(tool, dict) else {"name": tool}


ToolList = list[Annotated[ExpectedTool, BeforeValidator(_named, str | ExpectedTool)]]


class Trajectory(StrictModel):
    """Which tools were called."""

    exact: ToolList | None = None
    in_order: ToolList | None = Field(default=None, min_length=1)
    any_order: ToolList | None = Field(default=None, min_length=1)
    never: ToolList | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value is None for value in vars(self).values()):
            raise ValueError("this expects nothing. For no tool calls, write tools: []")
        return self


class Expect(StrictModel):
    """What must hold. docs/cases.md says which targets each key applies to."""

    reply: TextMatcher = None
    json_: Matcher = Field(default=None, alias="json")
    """The response's body, or the reply as data."""
    http: NumberMatcher = None
    status: TextMatcher = None
    finish: TextMatcher = None
    error: TextMatcher = None
    """The step fails, with this message."""
    tools: (
        Annotated[
            Annotated[ToolList, Tag("(list)")] | Annotated[Trajectory, Tag("(rules)")],
            Discriminator(lambda value: "(list)" if isinstance(value, list) else "(rules)"),
        ]
        | None
    ) = None
    sent: Matcher = None
    """The last request to the model."""
    messages: Matcher = None
    state: Matcher = None
    files: dict[str, TextMatcher] | None = Field(default=None, min_length=1)
    outputs: Matcher = None
    path: Matcher = None
    memory: Matcher = None
    calls: Budget = None
    tokens: Budget = None
    rubric: str | None = Field(default=None, min_length=1)
    """Judged by a model, whose verdict is on the tape."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("this expects nothing. Add an expectation, or remove the key")
        if empty := [key for key, value in self.given().items() if value is None]:
            raise ValueError(f"{empty[0]} has no value. To expect null, write {{equals: null}}")
        return self

    def given(self) -> dict[str, Any]:
        fields = (name for name in type(self).model_fields if name in self.model_fields_set)
        return {name.rstrip("_"): getattr(self, name) for name in fields}


class HttpRequest(StrictModel):
    """A route of the service, or any allowed URL."""

    method: str = "GET"
    path: str
    json_: Any = Field(default=None, alias="json")
    headers: dict[str, str] = Field(default_factory=dict)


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
    result: Annotated[Text | Annotated[list[str], Tag("(list)")], _text_or("(list)")] | None = None
    """The result of each external tool call that waits."""
    interrupt: Literal[True] | None = None
    restart: Literal[True] | None = None
    request: HttpRequest | None = None
    wait: bool = True
    """With false, a service's chat only starts, so that the next step can interrupt it."""
    capture: dict[str, Place] = Field(default_factory=dict)
    """Names for places in this step's JSON, for later steps."""
    expect: Expect | None = None

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        _exactly_one(self, ACTIONS, "a step")
        if self.args is not None and not self.confirm:
            raise ValueError("args goes with confirm: true")
        if not self.wait and (self.chat is None or self.expect or self.capture):
            raise ValueError("wait: false goes with a chat that has no expect or capture")
        return self

    @property
    def action(self) -> str:
        return next(action for action in ACTIONS if action in self.model_fields_set)


class CaseFile(StrictModel):
    """A check of an agent: a target, a tape, and steps with expectations."""

    version: Literal[1] = 1
    title: str | None = None
    target: Target
    tape: Annotated[Text | Annotated[TapeFile, Tag("(tape)")], _text_or("(tape)")] | None = None
    """A file, or a tape written here. By default NAME.tape.yaml beside the case."""
    rows: (
        Annotated[Text | Annotated[list[dict[str, Any]], Tag("(rows)")], _text_or("(rows)")] | None
    ) = None
    """Runs the case once for each: a list, or a CSV or JSON Lines file."""
    env: dict[str, str] = Field(default_factory=dict)
    allow_hosts: list[str] = Field(default_factory=list)
    """Addresses that stay real, besides loopback."""
    copy_: list[str] = Field(default_factory=list, alias="copy")
    """Files and folders that the work folder starts with."""
    setup: str | None = None
    """MODULE:FUNCTION, called before the first step."""
    teardown: str | None = None
    """MODULE:FUNCTION, called last, whatever happened."""
    deadline: float = Field(default=30, gt=0, le=86400)
    """Seconds for the whole case."""
    agent: dict[str, Any] = Field(default_factory=dict)
    """For a service: fields of POST /agent/."""
    session: dict[str, Any] = Field(default_factory=dict)
    """For a service: fields of POST /sessions/, and permission_mode."""
    steps: list[CaseStep] = Field(min_length=1)
    expect: Expect | None = None
    """What must hold at the end, of the whole case."""

    @property
    def expects(self) -> list[Expect]:
        return [expect for expect in (*(step.expect for step in self.steps), self.expect) if expect]
