"""Reads what a check function returned. Nothing that it may have meant as a failure is a pass."""

import ast
import math
from collections.abc import Callable, Mapping
from numbers import Number
from types import CodeType
from typing import Any, NamedTuple

from agenarc._base.syntax import own_nodes
from agenarc._base.text import shorten
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks.asserts import function_behind, tree_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEEPEST_HELPER = 5
_ADVICE = "Use `assert`, or return True, False or a mapping of names to numbers."


class Returned(NamedTuple):
    """The scores that a function gave, and how it said that it fails, if it did."""

    scores: dict[str, float]
    denial: str = ""


def read_returned(name: str, function: Callable[..., Any], value: Any) -> Returned:
    """Gives the meaning of a function's value, or raises `CannotCheck`."""
    if value is None:
        if _owes_a_value(function):
            problem = "it returned None, although it otherwise returns its verdict."
            raise CannotCheck(name, f"{problem} End each path with True, False or a bare `return`.")
        if line := _dropped_comparison(function):
            raise CannotCheck(name, f"line {line} compares, and drops the answer. Add `assert`.")
        return Returned({})
    if (verdict := _as_bool(value)) is not None:
        return Returned({}, "" if verdict else "it returned False")
    if not (isinstance(value, Mapping) and value):
        raise CannotCheck(name, f"it returned {_shown(value)}, which is no verdict. {_ADVICE}")
    scores = {key: _score(name, key, item) for key, item in value.items()}
    denied = [key for key, item in value.items() if _as_bool(item) is False]
    return Returned(scores, f"it returned False for {', '.join(denied)}" * bool(denied))


def _as_bool(value: Any) -> bool | None:
    is_numpys = type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_")
    return bool(value) if is_numpys or isinstance(value, bool) else None


def _score(name: str, key: Any, value: Any) -> float:
    if not (isinstance(key, str) and key.strip()):
        raise CannotCheck(name, f"it named a score {_shown(key)}. A score's name is text.")
    number: Any = value if isinstance(value, Number) else _as_bool(value)
    try:
        if math.isfinite(score := float(number)):
            return score
    except (TypeError, ValueError, OverflowError):
        pass
    raise CannotCheck(name, f"its score '{key}' is {_shown(value)}, and not a finite number.")


def _shown(value: Any) -> str:
    is_plain = value is None or isinstance(value, Number | str | tuple | list | dict | set)
    return shorten(repr(value), 200) if is_plain else f"a {type(value).__name__}"


def _owes_a_value(function: Callable[..., Any], depth: int = 0) -> bool:
    """Whether its None may be a "no", as after `return re.search(...)` or `if ok: return True`."""
    if (found := function_behind(function)) is None or depth > _DEEPEST_HELPER:
        return True

    def is_verdict(node: ast.expr) -> bool:
        match node.value if isinstance(node, ast.Await) else node:
            case ast.Call(func=ast.Name(id=name)) if name in found.__globals__:
                return _owes_a_value(found.__globals__[name], depth + 1)  # it may only assert
        return not (_is_constant(node, False) or isinstance(node, ast.Dict))

    values = _returned_by(found.__code__)
    return not any(_is_constant(value, None) for value in values) and any(map(is_verdict, values))


def _dropped_comparison(function: Callable[..., Any]) -> int | None:
    found = function_behind(function)
    steps = ast.walk(node) if found and (node := _source_of(found.__code__)) else ()
    lone = (step.value for step in steps if isinstance(step, ast.Expr))
    return next((value.lineno for value in lone if isinstance(value, ast.Compare)), None)


def _returned_by(code: CodeType) -> list[ast.expr]:
    if (node := _source_of(code)) is None:
        return []
    if isinstance(node, ast.Lambda):
        return [node.body]
    returns = (one for one in own_nodes(node) if isinstance(one, ast.Return))
    return [one.value or ast.Constant(None) for one in returns]


def _source_of(code: CodeType) -> ast.AST | None:
    for node in ast.walk(tree_of(code.co_filename)):
        if isinstance(node, _FUNCTIONS) and code.co_name == getattr(node, "name", "<lambda>"):
            first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
            if first == code.co_firstlineno:
                return node
    return None


def _is_constant(node: ast.expr, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is value
