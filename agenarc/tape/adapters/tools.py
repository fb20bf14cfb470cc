"""Keeps a `@taped` tool's result on the tape, so that replay does not run the tool."""

import inspect
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, overload

from agenarc._base.values import Unstorable
from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape.adapters.scopes import Scope, candidates, off_tape, route
from agenarc.tape.adapters.values import ToolCodec
from agenarc.tape.file.exchange import TOOL_METHOD
from agenarc.tape.wire import JSON_TYPE, Request, Response

Function = TypeVar("Function", bound=Callable[..., Any])

# What frameworks pass to a tool besides the model's arguments.
_FRAMEWORK_CONTEXTS = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"}


class ToolNotOnTape(RunFailed):
    """A `@taped` function was called in a way that the tape has no result for."""


@dataclass
class _Outcome:
    is_known: bool = False
    value: Any = None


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
        return lambda function: _Tool(function, name, ignore).wrapper()
    return _Tool(function, name, ignore).wrapper()


class _Tool:
    def __init__(self, function: Any, name: str | None, ignore: Collection[str]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise AgenArcError(f"@taped cannot store the generator {function.__name__}.")
        self._function = function
        self._name = name or function.__qualname__.rpartition("<locals>.")[2]
        self._ignored = {"self", "cls", *([ignore] if isinstance(ignore, str) else ignore)}
        self._codec = ToolCodec(function)

    def wrapper(self) -> Any:
        @wraps(self._function)
        def call(*args: Any, **options: Any) -> Any:
            with self._on_tape(args, options) as outcome:
                if not outcome.is_known:
                    outcome.value = self._function(*args, **options)
            return outcome.value

        @wraps(self._function)
        async def call_async(*args: Any, **options: Any) -> Any:
            with self._on_tape(args, options) as outcome:
                if not outcome.is_known:
                    outcome.value = await self._function(*args, **options)
            return outcome.value

        return call_async if inspect.iscoroutinefunction(self._function) else call

    @contextmanager
    def _on_tape(self, args: Any, options: Any) -> Iterator[_Outcome]:
        scopes = candidates(intercepting=False)
        if not scopes:
            yield _Outcome()
            return
        with self._storing(scopes[0]):
            content = json.dumps(self._arguments(args, options)).encode()
        answer = route(scopes, Request(TOOL_METHOD, self._name, {}, content))
        if isinstance(answer, Response):
            yield _Outcome(True, self._replay(answer))
            return
        outcome, stored = _Outcome(), self._codec.store_exception(TimeoutError("cancelled"))
        try:
            with off_tape():  # its own traffic would be missing on replay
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
