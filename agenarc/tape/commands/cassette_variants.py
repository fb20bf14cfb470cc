"""A serializer for vcrpy that rewrites other projects' forms of an interaction into its own."""

import json
from typing import Any
from urllib.parse import urlencode

_FORM_TYPE = "application/x-www-form-urlencoded"


def deserialize(interaction: dict[str, Any]) -> dict[str, Any]:
    """Gives a cassette of this one interaction, which is already parsed."""
    asked, answered = interaction["request"], interaction["response"]
    request = {"method": asked["method"], "uri": asked["uri"], "headers": _headers(asked)}
    status = answered.get("status_code") or answered["status"]
    response = {
        "status": status if isinstance(status, dict) else {"code": status},
        "headers": _headers(answered),
        "body": {"string": _body(answered)},
    }
    return {"interactions": [{"request": request | {"body": _body(asked)}, "response": response}]}


def _headers(side: dict[str, Any]) -> dict[str, list[str]]:
    """Joins a repeated header, of which vcrpy would keep only the first value."""

    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return {
        name.lower(): [", ".join(map(text, value if isinstance(value, list | tuple) else [value]))]
        for name, value in (side.get("headers") or {}).items()
    }


def _body(side: dict[str, Any]) -> Any:
    if "parsed_body" in side:  # pydantic-ai's
        return _as_json(side["parsed_body"])
    body: Any = side.get("body", side.get("content"))
    match body:
        case {"string": str() | bytes() | None as content, **rest} if rest.keys() <= {"encoding"}:
            return content
        # cassetter's
        case {"type": "json", "content": content} if len(body) == 2:
            return json.dumps(content, default=str)
        case {"type": "text", "content": str(content)} if len(body) == 2:
            return content
        case {"type": "binary", "content": str(content)} if len(body) == 2:
            return bytes.fromhex(content)
        case {"type": "none", **rest} if rest.keys() <= {"content"}:
            return None
        # What aiohttp was given as `data` or `json`, before it was encoded
        case dict() | list():
            is_form = _FORM_TYPE in "".join(_headers(side).get("content-type", []))
            return urlencode(body, doseq=True) if is_form else _as_json(body)
        case int() | float():
            raise TypeError(f"its body is a {type(body).__name__}")
    return body


def _as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=str)
