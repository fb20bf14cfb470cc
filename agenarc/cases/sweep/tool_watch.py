"""Sees the user's tool functions start and end, whichever framework holds and calls them."""

import gc
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextvars import ContextVar
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from agenarc._base.user_modules import is_users_function
from agenarc.tape import Waiter

_PLACEHOLDER = b"the watcher"
_BODIES = {
    inspect.CO_COROUTINE: ("async def", "return await {}"),
    inspect.CO_ASYNC_GENERATOR: ("async def", "async for _piece in {}: yield _piece"),
    inspect.CO_GENERATOR: ("def", "return (yield from {})"),
    0: ("def", "return {}"),
}
_inside: ContextVar[tuple[str, ...]] = ContextVar("agenarc_inside_tools", default=())

OnEnd = Callable[[], Waiter | None]
"""Is called as the tool ends, and may keep its caller from learning of that yet."""
OnStart = Callable[[str, list[Any], bool, int], OnEnd]
"""Is told a tool's name and arguments, whether it is `@taped`, and how many functions of that
name are around this one, as a decorator is."""


class ToolWatch:
    """Gives the functions that bear a tool's name other code, which calls their own.

    Frameworks keep references to them in too many places for anything else to work.
    """

    def __init__(self, on_start: OnStart) -> None:
        self.found: set[str] = set()
        self.lasting: set[str] = set()
        """The names found outside any function. The others may be made anew for each turn."""
        self._on_start = on_start
        self._own_code: dict[FunctionType, CodeType] = {}

    def look_for(self, names: Collection[str]) -> None:
        """Watches the functions of these names that exist by now."""
        functions = filter(FunctionType.__instancecheck__, gc.get_objects() if names else ())
        for function in [one for one in functions if one.__name__ in names]:
            is_taped = function.__globals__.get("__name__") == "agenarc.tape.adapters.tools"
            if function not in self._own_code and (is_taped or is_users_function(function)):
                self._watch(function, is_taped)

    def close(self) -> None:
        while self._own_code:
            function, code = self._own_code.popitem()
            function.__code__ = code

    def _watch(self, function: FunctionType, is_taped: bool) -> None:
        code, name = function.__code__, function.__name__
        own = FunctionType(code, function.__globals__, "<own>", None, function.__closure__)
        kind = next(flag for flag in _BODIES if code.co_flags & flag == flag)
        run = {
            inspect.CO_COROUTINE: self._run_async,
            inspect.CO_ASYNC_GENERATOR: self._yield_async,
            inspect.CO_GENERATOR: self._yield,
            0: self._run,
        }[kind]
        self._own_code[function] = code
        function.__code__ = _calling(partial(run, name, is_taped, own), code, kind)
        self.found.add(name)
        if "<locals>" not in function.__qualname__:
            self.lasting.add(name)

    def _begin(self, name: str, is_taped: bool, own: Any, args: Any, options: Any) -> OnEnd:
        named = dict(zip(own.__code__.co_varnames[: own.__code__.co_argcount], args, strict=False))
        given = [named, *args[len(named) :], options]
        return self._on_start(name, given, is_taped, _inside.get().count(name))

    def _run(self, name: str, is_taped: bool, own: Any, /, *args: Any, **options: Any) -> Any:
        end = self._begin(name, is_taped, own, args, options)
        token = _inside.set((*_inside.get(), name))
        try:
            return own(*args, **options)
        finally:
            _inside.reset(token)
            if hold := end():
                hold.wait()

    async def _run_async(
        self, name: str, is_taped: bool, own: Any, /, *args: Any, **options: Any
    ) -> Any:
        end = self._begin(name, is_taped, own, args, options)
        outer = _inside.get()
        _inside.set((*outer, name))
        try:
            return await own(*args, **options)
        finally:
            _inside.set(outer)
            if hold := end():
                await hold.wait_async()

    def _yield(
        self, name: str, is_taped: bool, own: Any, /, *args: Any, **options: Any
    ) -> Iterator[Any]:
        end = self._begin(name, is_taped, own, args, options)
        yield from own(*args, **options)
        if hold := end():
            hold.wait()

    async def _yield_async(
        self, name: str, is_taped: bool, own: Any, /, *args: Any, **options: Any
    ) -> AsyncIterator[Any]:
        end = self._begin(name, is_taped, own, args, options)
        async for piece in own(*args, **options):
            yield piece
        if hold := end():
            await hold.wait_async()


def _calling(watcher: Callable[..., Any], code: CodeType, kind: int) -> CodeType:
    """Makes code that hands its arguments to `watcher`. To `inspect` it reads as `code` does."""
    names, flags = iter(code.co_varnames), code.co_flags
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if flags & inspect.CO_VARARGS else []
    options = [f"**{next(names)}"] if flags & inspect.CO_VARKEYWORDS else []
    only = code.co_posonlyargcount
    taken = [*positional[:only], *["/"] * bool(only), *positional[only:]]
    taken += [*(rest or ["*"] * bool(keywords)), *keywords, *options]
    given = [*positional, *rest, *(f"{name}={name}" for name in keywords), *options]
    heading, body = _BODIES[kind]
    cells = ", ".join(code.co_freevars)
    lines = [
        f"def outer({cells}):",
        f" {heading} watched({', '.join(taken)}):",
        f"  nonlocal {cells}" if cells else "",
        "  " + body.format(f"{_PLACEHOLDER!r}.__call__({', '.join(given)})"),
    ]
    made = compile("\n".join(lines), code.co_filename, "exec")
    for _ in ("outer", "watched"):
        made = next(one for one in made.co_consts if isinstance(one, CodeType))
    return made.replace(
        co_consts=tuple(watcher if one == _PLACEHOLDER else one for one in made.co_consts),
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=code.co_firstlineno,
    )
