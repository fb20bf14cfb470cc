"""Reads JSON that may have any shape. A value of the wrong type reads as empty."""

import json
import re
from functools import cache
from typing import Any


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return value if isinstance(value, int) else 0


def text_of(content: Any, separator: str = "\n") -> str:
    """Gives the text of a string or of a list of blocks, without any media."""
    if isinstance(content, str):
        return content
    return separator.join(text for block in objects(content) if (text := string(block.get("text"))))


def arguments_text(arguments: Any) -> str:
    if arguments is None or isinstance(arguments, str):
        return string(arguments)
    return json.dumps(arguments, ensure_ascii=False)


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def field(holder: dict[str, Any], name: str) -> Any:
    """Reads a field of protobuf's JSON, which may spell it in camel case or in snake case."""
    return holder.get(name, holder.get(snake_case(name)))
