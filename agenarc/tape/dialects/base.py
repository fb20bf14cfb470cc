"""What a dialect does, and the helpers for reading JSON that may have any shape."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from agenarc.tape.dialects.neutral import Message, Prompt, Reply, Role

Json = dict[str, Any]

CREATED = 1_700_000_000
"""The time on every made-up reply."""


class Dialect(ABC):
    """One protocol: reads requests and replies into the neutral form, and writes replies."""

    name: ClassVar[str]
    path_end: ClassVar[str]
    history_key: ClassVar[str]
    system_key: ClassVar[str | None] = None
    results_follow_calls: ClassVar[bool] = True
    """Whether a call's result must come before any other message."""

    def recognises(self, path: str, body: Json) -> bool:
        return path.endswith(self.path_end)

    def read_request(self, body: Json) -> Prompt:
        messages: list[Message] = []
        if self.system_key and (system := body.get(self.system_key)) is not None:
            messages.append(Message("system", text_of(system), place=self.system_key, raw=system))
        history = body.get(self.history_key)
        if isinstance(history, list):
            for index, item in enumerate(history):
                place = f"{self.history_key}[{index}]"
                if isinstance(item, dict):
                    messages += self.read_item(item, place)
                else:
                    messages.append(Message("user", text_of(item), place=place, raw=item))
        elif history is not None:
            messages.append(Message("user", text_of(history), place=self.history_key, raw=history))
        tools = objects(body.get("tools")) + objects(body.get("functions"))
        return Prompt(
            model=string(body.get("model")),
            messages=tuple(messages),
            tools=tuple(map(tool_name, tools)),
            stream=bool(body.get("stream")),
            continues_remotely=bool(body.get("previous_response_id") or body.get("conversation")),
        )

    @abstractmethod
    def read_item(self, item: Json, place: str) -> list[Message]:
        """One entry of the history. The messages' `raw` values cover all of it between them."""

    @abstractmethod
    def read_reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def read_stream(self, events: list[Json]) -> Reply: ...

    @abstractmethod
    def write_reply(self, reply: Reply, request: Json) -> Json: ...

    @abstractmethod
    def write_stream(self, reply: Reply, request: Json) -> Iterator[str]:
        """The events. A reply without `finish` stops before the closing ones."""


def write_error(status: int, message: str) -> Json:
    """An error body that the OpenAI and Anthropic SDKs both read."""
    kinds = {
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        429: "rate_limit_error",
        529: "overloaded_error",
    }
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {
        "type": "error",
        "error": {"type": kind, "message": message, "param": None, "code": None},
    }


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return value if isinstance(value, int) else 0


def text_of(content: Any, separator: str = "\n") -> str:
    """The text of a string or of a list of blocks, without any media."""
    if isinstance(content, str):
        return content
    return separator.join(text for block in objects(content) if (text := string(block.get("text"))))


def arguments_text(arguments: Any) -> str:
    if arguments is None or isinstance(arguments, str):
        return string(arguments)
    return json.dumps(arguments, ensure_ascii=False)


def role_of(item: Json) -> Role:
    role = item.get("role")
    if role in ("system", "developer"):
        return "system"
    return "assistant" if role == "assistant" else "user"


def tool_name(tool: Json) -> str:
    inner = mapping(tool.get("function") or tool.get("custom"))
    return string(inner.get("name") or tool.get("name") or tool.get("type"))


def halves(text: str) -> list[str]:
    """Providers stream arguments in pieces, so a client that reads only one must fail here."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]
