"""Python values as JSON that gives them back with their types. Stored files rely on this form.

What JSON lacks is written `{"$": KIND, "v": CONTENT}`. A kind may be added, but never changed.
"""

import dataclasses
import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from agenarc._base.ordering import in_order
from agenarc.errors import AgenArcError

# Python refuses to write much longer integers in decimal.
_HUGE = 10**1000
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "int": (int, hex, lambda text: int(text, 16)),
    "float": (float, float.hex, float.fromhex),
    "bytes": (bytes, lambda data: b64encode(data).decode(), b64decode),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (
        timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda v: timedelta(*v),
    ),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "path": (Path, str, Path),
    "purepath": (PurePath, str, PurePosixPath),
}


class Unstorable(AgenArcError):
    """A value has no stored form."""


def as_json_data(value: Any) -> Any:
    """Scripts can give sets, bytes, dates and NaN, none of which JSON has."""
    if isinstance(value, dict):
        return {k if isinstance(k, str) else str(k): as_json_data(v) for k, v in value.items()}
    if isinstance(value, set | frozenset):
        return [as_json_data(item) for item in in_order(value)]
    if isinstance(value, list | tuple):
        return [as_json_data(item) for item in value]
    if isinstance(value, int) and value.bit_length() > 14_000:  # Python will not print it.
        return hex(value)
    if value is None or isinstance(value, str | int):
        return value
    return value if isinstance(value, float) and math.isfinite(value) else str(value)


def tagged(kind: str, content: Any) -> dict[str, Any]:
    return {"$": kind, "v": content}


class Codec:
    """Subclasses may store text, and values of unknown types, in ways of their own."""

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind is bool or kind is float or (kind is int and abs(value) < _HUGE):
            return value
        if isinstance(value, str):
            return self.encode_text(value)
        if isinstance(value, dict):
            return self._encode_dict(value)
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        for name, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return tagged(name, self.encode(list(value)))  # type: ignore[call-overload]
        for name, (scalar, write, _) in _SCALARS.items():
            if isinstance(value, scalar):
                return tagged(name, write(value))
        return self.encode_unknown(value)

    def _encode_dict(self, value: dict[Any, Any]) -> Any:
        for key in value:
            if type(key) is not str or key == "$" or type(self.encode_text(key)) is not str:
                return tagged("dict", [[self.encode(k), self.encode(v)] for k, v in value.items()])
        return {key: self.encode(item) for key, item in value.items()}

    def encode_text(self, text: str) -> Any:
        return text

    def encode_unknown(self, value: Any) -> Any:
        raise Unstorable(f"a value of type {type(value).__name__} cannot be stored.")

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        if "$" not in data:
            return {key: self.decode(item) for key, item in data.items()}
        return self.decode_tagged(data["$"], data["v"])

    def decode_tagged(self, kind: str, content: Any) -> Any:
        if kind == "dict":
            return dict(self.decode(content))
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.decode(content))
        if kind in _SCALARS:
            return _SCALARS[kind][2](content)
        raise Unstorable(f"a value of kind '{kind}' was stored by a newer AgenArc. Upgrade.")


def json_or_none(text: str | bytes) -> Any:
    """The value, or None if the text is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_data(value: Any, depth: int = 0) -> Any:
    """JSON from dicts, models, dataclasses and plain objects, whatever else they hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if depth > 12:
        return f"<{type(value).__name__}>"
    if isinstance(value, Mapping):
        return {str(key): as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item, depth + 1) for item in value]
    if dataclasses.is_dataclass(value) or hasattr(type(value), "model_fields"):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        names = [field.name for field in fields] or list(getattr(type(value), "model_fields", ()))
        public = (name for name in names if not name.startswith("_"))
        return {name: as_data(getattr(value, name, None), depth + 1) for name in public}
    is_own_object = depth == 0 and not isinstance(value, Enum | str) and hasattr(value, "__dict__")
    if is_own_object and (public_values := {k: v for k, v in vars(value).items() if k[0] != "_"}):
        return as_data(public_values, depth + 1)
    return to_jsonable_python(
        value, bytes_mode="base64", fallback=lambda v: f"<{type(v).__name__}>"
    )
