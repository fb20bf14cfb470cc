"""Tells what statements can do, by following their calls through the user's own functions.

Whatever is not known to be harmless may do anything.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from agenarc._base.user_modules import is_users_function

LEAVES_NO_TRACE = re.compile(
    r"(?:.*\.)?(?:sleep|wait|wait_for|timeout|suppress|is_set|time|monotonic|perf_counter|now"
    r"|debug|info|warning|error|exception|task_done)|print|len|min|max|random\.\w+"
    r"|logging\.getLogger"
)
_TIDIES = re.compile(
    r"(?:.*\.)?(?:pop\w*|clear|discard|remove|items|keys|values|get|copy|a?close|cancel|dispose"
    r"|unlink|rmtree|cleanup|exists|stat|glob|iterdir|Path|timedelta|total_seconds)"
    r"|list|dict|set|tuple|sorted|any|all|sum|str|int|float|range|enumerate|isinstance"
)
_STORES = re.compile(
    r"(?:.*\.)?(?:append|add|update|touch|open|(?:read|write)(?:_text|_bytes)?|dumps?|loads?"
    r"|connect|cursor|execute|commit|fetch(?:one|all)|ping|isoformat|call_later|Timer(?:\(.*start)?)"
)

Names = Mapping[str, Any]
"""The variables that statements see."""


def only_tidies(steps: Iterable[ast.AST], names: Names) -> bool:
    """Whether they at most drop, close and log things, as an expiry does."""
    return not any(
        isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Attribute | ast.Subscript)
        else _is_call_but(node, _TIDIES)
        for node in _reached(steps, names, set())
    )


def may_ask_model(steps: Iterable[ast.AST], names: Names) -> bool:
    return any(_is_call_but(node, _TIDIES, _STORES) for node in _reached(steps, names, set()))


def call_of(function: Any) -> tuple[list[ast.AST], Names]:
    """Gives the statement that calls a function, and its names."""
    name = function.__name__ if getattr(function, "__name__", "").isidentifier() else "function"
    return [ast.Call(ast.Name(name), [], [])], {name: function}


def _is_call_but(node: ast.AST, *known: re.Pattern[str]) -> bool:
    if not isinstance(node, ast.Call):
        return False
    return not any(kind.fullmatch(ast.unparse(node.func)) for kind in (LEAVES_NO_TRACE, *known))


def _reached(steps: Iterable[ast.AST], names: Names, seen: set[CodeType]) -> Iterator[ast.AST]:
    """Gives all nodes, with a function's body in place of its call if that is the user's."""
    for node in (node for step in steps for node in ast.walk(step)):
        function, owner = _callee(node, names)
        if not (is_users_function(function) and (body := _body_of(code := function.__code__))):
            yield node
        elif code not in seen:
            seen.add(code)
            own = dict(function.__globals__) | dict.fromkeys(code.co_varnames + code.co_freevars)
            yield from _reached(body, own | {"self": owner}, seen)


def _callee(node: ast.AST, names: Names) -> tuple[Any, Any]:
    found, owner = _find(node.func, names) if isinstance(node, ast.Call) else (None, None)
    return (found.__func__, found.__self__) if inspect.ismethod(found) else (found, owner)


def _find(node: ast.AST, names: Names) -> tuple[Any, Any]:
    """Gives what a dotted name stands for, and its owner. No property is run."""
    if isinstance(node, ast.Attribute):
        owner = _find(node.value, names)[0]
        return inspect.getattr_static(owner, node.attr, None), owner
    return names.get(node.id) if isinstance(node, ast.Name) else None, None


@lru_cache(maxsize=256)
def _body_of(code: CodeType) -> list[ast.stmt]:
    """Gives no statements if the source cannot be read."""
    with suppress(OSError, SyntaxError):
        steps = ast.parse(textwrap.dedent(inspect.getsource(code))).body
        if code.co_name != "<lambda>":
            return list(getattr(steps[0], "body", ()))
        return [ast.Expr(one.body) for one in ast.walk(steps[0]) if isinstance(one, ast.Lambda)]
    return []
