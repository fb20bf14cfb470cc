"""Keeps a `@taped` tool's result on the tape, so that replay does not run the tool."""

import base64
import inspect
import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial, wraps
from pathlib import PurePath
from typing import Any, TypeVar, cast, overload
from uuid import UUID

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from agenarc._base.values import Unstorable
from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape.adapters.native import native_code_live
from agenarc.tape.adapters.scopes import Scope, candidates, off_tape, route
from agenarc.tape.file.exchange import TOOL_METHOD
from agenarc.tape.wire import JSON_TYPE, Request, Response, json_response

Function = TypeVar("Function", bound=Callable[..., Any])

# What frameworks pass to a tool besides the model's arguments.
_FRAMEWORK_CONTEXTS = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"}
_VALUE_CLASSES = (BaseModel, Enum, date, time, timedelta, UUID, Decimal, PurePath)
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


class ToolNotOnTape(RunFailed):
    """A `@taped` function was called in a way that the tape has no result for."""


@dataclass
class _Outcome:
    value: Any = None
    answer: Response | None = None


@overload
def taped(function: Function, /) -> Function: ...
@overload
def taped(
    *, name: str | None = None, ignore: Collection[str] = ()
) -> Callable[[Function], Function]: ...
def taped(function: Any = None, /, *, name: str | None = None, ignore: Collection[str] = ()) -> Any:
    """Records the function's result or exception, and replays it. Outside a tape it does nothing.

    Calls are matched by `name` and their arguments, apart from those named in `ignore`.
    """
    if function is None:
        return partial(taped, name=name, ignore=ignore)
    tool = _Tool(function, name, ignore)

    def call(*args: Any, **options: Any) -> Any:
        with tool.on_tape(args, options) as outcome:
            if not outcome.answer:
                outcome.value = function(*args, **options)
            elif outcome.answer.hold:
                outcome.answer.hold.wait()
        return outcome.value

    async def call_async(*args: Any, **options: Any) -> Any:
        with tool.on_tape(args, options) as outcome:
            if not outcome.answer:
                outcome.value = await function(*args, **options)
            elif outcome.answer.hold:
                await outcome.answer.hold.wait_async()
        return outcome.value

    return wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def raising(error: Exception) -> Response:
    """Makes the answer with which a `@taped` function raises a built-in exception."""
    return json_response(200, ToolCodec(raising).store_exception(error))


class _Tool:
    def __init__(self, function: Any, name: str | None, ignore: Collection[str]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise AgenArcError(f"@taped cannot store the generator {function.__name__}.")
        self._function = function
        self._name = name or function.__qualname__.rpartition("<locals>.")[2]
        self._ignored = {"self", "cls", *([ignore] if isinstance(ignore, str) else ignore)}
        self._codec = ToolCodec(function)

    @contextmanager
    def on_tape(self, args: Any, options: Any) -> Iterator[_Outcome]:
        scopes = candidates(intercepting=False)
        if not scopes:
            yield _Outcome()
            return
        with self._storing(scopes[0]):
            content = json.dumps(self._arguments(args, options)).encode()
        answer = route(scopes, Request(TOOL_METHOD, self._name, {}, content))
        if isinstance(answer, Response):
            yield (outcome := _Outcome(answer=answer))
            outcome.value = self._replay(answer)
            return
        outcome, stored = _Outcome(), self._codec.store_exception(TimeoutError("cancelled"))
        try:
            with off_tape(), native_code_live():  # its own traffic would be missing on replay
                yield outcome
        except Exception as error:
            stored = self._codec.store_exception(error)
            raise
        else:
            with self._storing(scopes[0]):
                stored = {"returns": self._codec.store_exactly(outcome.value)}
        finally:
            answer.begin(200, {"content-type": JSON_TYPE})
            answer.feed(json.dumps(stored, separators=(",", ":")).encode())
            answer.end()

    @contextmanager
    def _storing(self, scope: Scope) -> Iterator[None]:
        """Enters the failure in the ledger, because frameworks swallow a tool's exceptions."""
        try:
            yield
        except Unstorable as error:
            reason = f"@taped {self._name}: {error}"
            scope.player.refuse(Request(TOOL_METHOD, self._name), reason)
            raise Unstorable(reason) from None

    def _arguments(self, args: Any, options: Any) -> dict[str, Any]:
        bound = inspect.signature(self._function).bind(*args, **options)
        bound.apply_defaults()
        return {
            name: self._codec.describe_argument(name, value)
            for name, value in bound.arguments.items()
            if name not in self._ignored and type(value).__name__ not in _FRAMEWORK_CONTEXTS
        }

    def _replay(self, response: Response) -> Any:
        body = json.loads(response.content)
        if response.status != 200:
            raise ToolNotOnTape(body["error"]["message"])
        if "raises" in body:
            raise self._codec.restore_exception(body["raises"])
        return self._codec.restore(body["returns"])


def _name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _in_fixed_order(value: Any) -> Any:
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


class ToolCodec:
    """Stores what one `@taped` function takes, returns and raises. Tapes rely on this form.

    Unlike `_base.values.Codec` it keeps each value's class, as `{"$type": CLASS, "value": DATA}`.
    A tape is data: restoring looks only among loaded classes, and only at kinds that hold values.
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
        if cls is None or not (issubclass(cls, _VALUE_CLASSES) or is_dataclass(cls)):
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
            return cast(Exception, type(name, (base,), members)(*args))
        except TypeError:
            return cast(Exception, type(name, (Exception,), members)(*args))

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
