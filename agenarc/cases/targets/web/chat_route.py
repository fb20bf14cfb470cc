"""Turns the text of a `chat` step into a request to an app's own route."""

from typing import Any, Self

from pydantic import Field, model_validator

from agenarc._base.documents import StrictModel
from agenarc._base.values import as_text
from agenarc.cases.matcher_mistakes import JmesPath
from agenarc.cases.placeholders import Values, fill, names_in
from agenarc.cases.places import search
from agenarc.cases.targets import StepResult
from agenarc.cases.targets.requests import filled_path
from agenarc.errors import AgenArcError

OWN_PLACEHOLDERS = ("chat", "history")


class ChatRoute(StrictModel):
    """The request that a `chat` step makes. `{{chat}}` is its text, `{{history}}` all messages."""

    path: str
    method: str = "POST"
    json_: Any = Field(default=None, alias="json")
    """By default {message: "{{chat}}"}, or OpenAI's body for a path that ends as OpenAI's does."""
    form: dict[str, Any] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    carry: dict[str, JmesPath] = Field(default_factory=dict)
    """Fields of the body that are taken from an earlier response, such as a conversation's id."""

    @model_validator(mode="after")
    def _sends_the_text(self) -> Self:
        if self.json_ is not None and self.form:
            raise ValueError("a request has json, or else form")
        if not set(OWN_PLACEHOLDERS) & set(names_in([self.path, self.written])):
            raise ValueError("the message would not be sent. Put {{chat}} where it belongs")
        if self.carry and not (self.form or isinstance(self.written["json"], dict)):
            raise ValueError("carry adds fields to the body, so give json as a mapping")
        return self

    @property
    def written(self) -> dict[str, Any]:
        """Its headers and body, as a `request` step has them."""
        fields = {"headers": self.headers, "form": self.form, "json": self.json_}
        if self.json_ is not None or self.form or "chat" in names_in(self.path):
            return fields
        if self.path.rstrip("/").endswith("/chat/completions"):
            return fields | {"json": {"model": "agent", "messages": "{{history}}"}}
        return fields | {"json": {"message": "{{chat}}"}}


class RouteChat:
    """What a client keeps of one conversation. It outlasts the app's restarts."""

    def __init__(self, route: ChatRoute) -> None:
        self._route = route
        self._history: list[dict[str, str]] = []
        self._carried: dict[str, Any] | None = None

    def request_for(self, text: str, values: Values) -> dict[str, Any]:
        """Gives the fields of the request that sends this message."""
        route = self._route
        self._history.append({"role": "user", "content": text})
        values = {**values, "chat": text, "history": self._history}
        fields: dict[str, Any] = fill(route.written, values)
        if self._carried is not None and route.carry:
            for name in route.carry.keys() - self._carried.keys():
                raise AgenArcError(f"target.chat.carry: no response has had {route.carry[name]}.")
            fields["form" if route.form else "json"] |= self._carried
        return fields | {"method": route.method, "path": filled_path(route.path, values)}

    def note(self, result: StepResult) -> None:
        """Keeps what the next request needs of a response."""
        if result.error:
            return
        self._history.append({"role": "assistant", "content": as_text(result.reply)})
        found = {name: search(place, result.json) for name, place in self._route.carry.items()}
        self._carried = (self._carried or {}) | {k: v for k, v in found.items() if v is not None}
