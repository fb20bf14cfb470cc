"""The turns that people write by hand."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from agenarc._base.documents.models import StrictModel


def _expecting(what: str) -> WrapValidator:
    """One plain message for a union, in place of one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("choice", f"expected {what}") from None

    return WrapValidator(validate)


def _text_or_chunks(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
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

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        given = self.model_fields_set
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


class ScriptedUsage(StrictModel):
    """Token counts."""

    input: int = Field(ge=0)
    output: int = Field(ge=0)


class ScriptedTurn(StrictModel):
    """One reply of the model, or one fault."""

    when: When | None = None
    """Without it, the turn is due once every earlier turn is used."""
    think: str | None = None
    """The model's reasoning."""
    say: Annotated[str | list[str], WrapValidator(_text_or_chunks)] | None = None
    """The reply's text. A list gives the stream's chunks."""
    call: list[ScriptedCall] | None = Field(default=None, min_length=1)
    """Tool calls. Several are made in parallel."""
    finish: Literal["length", "content_filter"] | None = None
    """Why the model stopped early."""
    usage: ScriptedUsage | None = None
    """Estimated from the text if absent."""
    cut: bool = False
    """The connection breaks before the reply ends."""
    error: Annotated[
        Annotated[int, Field(ge=400, le=599)] | Literal["timeout", "disconnect"] | None,
        _expecting("a status from 400 to 599, timeout or disconnect"),
    ] = None
    """A fault in place of a reply."""
    message: str | None = None
    """The text of a status error."""
    times: Annotated[
        Annotated[int, Field(ge=1)] | Literal["any"], _expecting("a number from 1 up, or any")
    ] = 1
    """How often the turn plays. With `any` it need not play at all."""

    @model_validator(mode="after")
    def _is_reply_or_fault(self) -> Self:
        replies = any(part is not None for part in (self.say, self.think, self.call))
        if self.error is None and not replies:
            raise ValueError(
                "a turn needs say, think, call or error. Put quotes around text that starts "
                "with '#' or is the word null"
            )
        if self.error is not None and (replies or self.cut or self.finish or self.usage):
            raise ValueError("a turn is a reply or an error, not both. Split it in two")
        if self.message is not None and not isinstance(self.error, int):
            raise ValueError("message is the text of a status error. For a reply, use say")
        if self.cut and self.finish:
            raise ValueError("a reply that is cut has no finish. Remove one of them")
        return self
