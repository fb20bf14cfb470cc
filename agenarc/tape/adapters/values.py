"""Turns a tool's results and exceptions into JSON, and back.

A tape is data: restoring looks only among classes that are already loaded, and only at kinds that
hold values.
"""

import base64
import dataclasses
import inspect
import json
import sys
import typing
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from agenarc._base.values import Unstorable

_VALUE_CLASSES = (BaseModel, Enum, date, time, timedelta, UUID, Decimal, PurePath)
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def _name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _in_fixed_order(value: Any) -> Any:
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


class ToolCodec:
    """Stores what one `@taped` function takes, returns and raises. Tapes rely on this form.

    Unlike `_base.values.Codec` it keeps each value's class, as `{"$type": CLASS, "value": DATA}`.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def describe_argument(self, name: str, value: Any) -> Any:
        try:
            return to_jsonable_python(_in_fixed_order(value), bytes_mode="base64")
        except ValueError:
            raise Unstorable(
                f"the argument '{name}' is a {type(value).__name__}, which is not data. "
                f'Leave it out with @taped(ignore=["{name}"]).'
            ) from None

    def store_exactly(self, value: Any) -> Any:
        with suppress(ValueError, TypeError, RecursionError, Unstorable):
            stored = json.loads(json.dumps(self._store(value)))
            if (restored := self.restore(stored)) == value or repr(restored) == repr(value):
                return stored
        raise Unstorable(
            f"its result, a {type(value).__name__}, would not be the same on replay. "
            "Return JSON data, a dataclass or a pydantic model."
        )

    def restore(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.restore(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        if "$type" not in stored:
            return {key: self.restore(item) for key, item in stored.items()}
        kind, value = stored["$type"], stored.get("value")
        if kind == "bytes":
            return base64.b64decode(str(value))
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.restore(value))
        cls = self._class_named(kind)
        if cls is None or not (issubclass(cls, _VALUE_CLASSES) or dataclasses.is_dataclass(cls)):
            raise Unstorable(f"The tape holds a {kind}, which is not loaded. Record again.")
        return TypeAdapter(cls).validate_json(json.dumps(value))

    def store_exception(self, error: Exception) -> dict[str, Any]:
        raised: dict[str, Any] = {"type": _name_of(type(error)), "message": str(error)}
        with suppress(Unstorable):
            raised["args"] = self.store_exactly(list(error.args))
        return {"raises": raised}

    def restore_exception(self, raised: dict[str, Any]) -> Exception:
        cls, message = self._class_named(raised["type"]), raised["message"]
        base = cls if cls and issubclass(cls, Exception) else Exception
        args = [message] if raised.get("args") is None else self.restore(raised["args"])
        with suppress(Exception):
            if base is cls and str(error := base(*args)) == message:
                return error
        # Its constructor wants more than the tape has: make one that is caught and reads the same.
        members = {"__init__": Exception.__init__, "__str__": lambda _: message}
        name = raised["type"].rpartition(":")[2].rpartition(".")[2]
        try:
            return typing.cast(Exception, type(name, (base,), members)(*args))
        except TypeError:
            return typing.cast(Exception, type(name, (Exception,), members)(*args))

    def _store(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (str, int, float, bool):
            return value
        if cls is list:
            return [self._store(item) for item in value]
        if cls is dict and all(type(key) is str and key != "$type" for key in value):
            return {key: self._store(item) for key, item in value.items()}
        if cls is bytes:
            return {"$type": "bytes", "value": base64.b64encode(value).decode()}
        if cls in _COLLECTIONS.values():
            items = map(list, value.items()) if cls is dict else _in_fixed_order(value)
            return {"$type": cls.__name__, "value": self._store(list(items))}
        return {"$type": _name_of(cls), "value": to_jsonable_python(value)}

    def _class_named(self, name: str) -> type | None:
        module, _, qualified = name.rpartition(":")
        found: Any = sys.modules.get(module or "builtins")
        for attribute in qualified.split("."):
            found = getattr(found, attribute, None)
        if isinstance(found, type):
            return found
        # A class made inside a function is known only to the tool that uses it.
        enclosed = inspect.getclosurevars(inspect.unwrap(self._function)).nonlocals.values()
        return next((c for c in enclosed if isinstance(c, type) and _name_of(c) == name), None)
