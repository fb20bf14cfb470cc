"""Turns Python values into JSON and back: to be parsed, shown, compared or stored."""

import dataclasses
import json
import marshal
import math
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from uuid import UUID

from agenarc.errors import AgenArcError, FileError

MAX_NESTING = 100
UNREADABLE = "<unreadable "  # Begins the text that `as_data` gives for what it cannot see into.

_DEEPEST_READ = 12
_PLAIN = frozenset({str, int, float, bool, type(None)})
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


def parse_json(text: str, name: str) -> Any:
    """Parses JSON that a person wrote, or raises a FileError that calls the text `name`."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {_syntax_advice(error)} (column {error.colno})"
        raise FileError(name, problem, error.lineno) from None
    except RecursionError:
        raise FileError(name, f"nested more than {MAX_NESTING} levels deep") from None
    except ValueError as error:
        raise FileError(name, str(error)) from None


def _syntax_advice(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 2]
    if rest.startswith(("//", "/*", "#")):
        return "it cannot have comments"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return f"remove the comma before '{rest[0]}'"
    if rest.startswith(("'", "“", "”")):
        return "text needs straight double quotes"
    return error.msg


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key '{key}' appears twice in one object; keep one")
    return members


def json_or_none(text: str | bytes) -> Any:
    """Parses text that may be JSON, and gives None if it is not."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def nested_too_deeply(value: Any, limit: int = MAX_NESTING) -> bool:
    """Says whether JSON data has more than `limit` lists and objects inside one another."""
    containers = (dict, list)
    level: list[Any] = [[value]]
    for _ in range(limit + 1):
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, containers)
        ]
        if not level:
            return False
    return True


def spelling_of(value: Any) -> bytes:
    """Gives bytes that two JSON values share only if they are equal, in type and order too."""
    return marshal.dumps(value, 2)  # later versions also note which objects are the same one


def as_text(value: Any) -> str:
    """Gives text as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=as_json_data)


def as_json_data(value: Any) -> Any:
    """Makes a value fit to print as JSON: a set becomes a list; bytes, dates and NaN, text."""
    if isinstance(value, dict):
        return {k if isinstance(k, str) else str(k): as_json_data(v) for k, v in value.items()}
    if isinstance(value, set | frozenset):
        return [as_json_data(item) for item in _in_order(value)]
    if isinstance(value, list | tuple):
        return [as_json_data(item) for item in value]
    if isinstance(value, int) and value.bit_length() > 14_000:  # Python will not print it.
        return hex(value)
    if value is None or isinstance(value, str | int):
        return value
    return value if isinstance(value, float) and math.isfinite(value) else str(value)


def as_data(value: Any, depth: int = 0) -> Any:
    """Gives the public fields of models, dataclasses and plain objects, for a case to check."""
    if (kind := type(value)) in _PLAIN:
        return value
    # A state may hold megabytes, nearly all of these two kinds.
    if kind is dict and depth <= _DEEPEST_READ:
        return {str(k): v if type(v) in _PLAIN else as_data(v, depth + 1) for k, v in value.items()}
    if kind is list and depth <= _DEEPEST_READ:
        return [item if type(item) in _PLAIN else as_data(item, depth + 1) for item in value]
    return _object_as_data(value, depth)


def _object_as_data(value: Any, depth: int) -> Any:
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if depth > _DEEPEST_READ or isinstance(value, Iterator):
        return f"{UNREADABLE}{type(value).__name__}>"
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
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=lambda v: f"{UNREADABLE}{type(v).__name__}>")


def _in_order(items: Iterable[Any]) -> list[Any]:
    """Sorts a set's items of any types, into an order that does not depend on the hash seed."""

    def key(item: Any) -> tuple[str, Any]:
        is_number = isinstance(item, int | float)
        return ("", item) if is_number else (type(item).__name__, repr(with_ordered_sets(item)))

    return sorted(items, key=key)


class _Ordered:
    """Makes a kind of set iterate and print in a fixed order, and be copied as the plain kind."""

    _plain: Any

    def __iter__(self) -> Iterator[Any]:
        return iter(_in_order(self._plain.__iter__(self)))

    def __repr__(self) -> str:
        items = f"{{{', '.join(map(repr, self))}}}" if self else ""
        return items if items and self._plain is set else f"{self._plain.__name__}({items})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._plain, (list(self),)


class _Set(_Ordered, set[Any]):
    _plain = set


class _FrozenSet(_Ordered, frozenset[Any]):
    _plain = frozenset


def with_ordered_sets(value: Any) -> Any:
    """Copies a value so that its sets print and iterate in the same order on every run."""
    kind = type(value)
    if kind is dict:
        return {key: with_ordered_sets(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind(map(with_ordered_sets, value))
    if kind is set or kind is frozenset:
        return (_Set if kind is set else _FrozenSet)(map(with_ordered_sets, value))
    return value


class Unstorable(AgenArcError):
    """A value has no stored form."""


def tagged(kind: str, content: Any) -> dict[str, Any]:
    return {"$": kind, "v": content}


class Codec:
    """Stores Python values as JSON that gives them back with their types.

    What JSON lacks is written `{"$": KIND, "v": CONTENT}`. Stored files rely on this form, so a
    kind may be added, but never changed. Subclasses may store text and unknown types their own way.
    """

    def encode(self, value: Any) -> Any:
        if (kind := type(value)) is dict:
            return self._encode_dict(value)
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
        encoded = {}
        for key, item in value.items():  # a comprehension would be one more call for each dict
            encoded[key] = self.encode_text(item) if type(item) is str else self.encode(item)
        return encoded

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
