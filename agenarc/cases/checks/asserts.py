"""Says where a user's `assert` failed, and which values it compared.

A failed `assert` has dropped those values, and to work them out again could repeat a paid call. So
the functions that a check uses are compiled anew, with each operand kept in a local variable.
"""

import ast
import inspect
import linecache
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from agenarc._base.syntax import parsed_file
from agenarc._base.text import shorten
from agenarc._base.user_modules import is_users_function, last_own_frame
from agenarc.cases.matchers import show_around

_NOT_REACHED = ...
_MAY_HOLD_NO_WALRUS = (ast.Starred, ast.GeneratorExp, ast.Lambda)
_LONGEST_VALUE = 400


class FailedAssert(NamedTuple):
    """The user's statement that an `AssertionError` came from, with the values that it had."""

    source: str
    values: list[str]


def keep_operands(function: Callable[..., Any]) -> None:
    """Has a function, and those of the user's that it names, keep the operands of each `assert`."""
    for one in _reached_from(function):
        old = one.__code__
        new = _compiled(old.co_filename).get((old.co_qualname, old.co_firstlineno))
        if (
            new
            and new.co_freevars == old.co_freevars
            and set(old.co_varnames) <= {*new.co_varnames}
        ):
            one.__code__ = new


def failed_assert(error: AssertionError) -> FailedAssert | None:
    """Explains the error, if it passed through the user's code."""
    if (own := last_own_frame(error)) is None:
        return None
    (frame, line), file = own, own[0].f_code.co_filename
    for node in ast.walk(tree_of(file)):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            source = f"assert {ast.unparse(node.test)}"
            return FailedAssert(source, list(_values(node.test, frame)))
    return FailedAssert(linecache.getline(file, line).strip(), [])


@cache
def tree_of(file: str) -> ast.Module:
    """Parses a file of the user's. One without source counts as empty. Do not change the tree."""
    return parsed_file(file)


def function_behind(callable_: Any) -> FunctionType | None:
    """Finds the function behind a method, a partial, a decorator or a callable object."""
    while isinstance(callable_ := inspect.unwrap(callable_), partial):
        callable_ = callable_.func
    if not inspect.isroutine(callable_):
        callable_ = type(callable_).__call__
    found = getattr(callable_, "__func__", callable_)
    return found if isinstance(found, FunctionType) else None


def _reached_from(start: Callable[..., Any]) -> list[FunctionType]:
    reached = [first] if (first := function_behind(start)) else []
    for function in reached:
        names = {name for code in _codes_in(function.__code__) for name in code.co_names}
        used = [function.__globals__.get(name) for name in names]
        holders = [one for one in used if isinstance(one, ModuleType | type)]
        used += [vars(holder).get(name) for holder in holders for name in names]
        for one in (function_behind(one) for one in used if isinstance(one, FunctionType)):
            if one and one not in reached and is_users_function(one):
                reached.append(one)
    return reached


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


@cache
def _compiled(file: str) -> dict[tuple[str, int], CodeType]:
    """Compiles only the parts of a file that may hold an `assert`, since each case pays for it."""
    lines = [number for number, line in enumerate(linecache.getlines(file), 1) if "assert" in line]
    if not lines:
        return {}
    tree = parsed_file(file)
    tree.body = [
        part
        for part in tree.body
        if isinstance(part, ast.Import | ast.ImportFrom)  # they decide how the rest is compiled
        or any(part.lineno <= line <= (part.end_lineno or 0) for line in lines)
    ]
    tree = ast.fix_missing_locations(_Keeper().visit(tree))
    codes = _codes_in(compile(tree, file, "exec", dont_inherit=True, optimize=0))
    # Two lambdas may share a line, and none holds an `assert`.
    return {(c.co_qualname, c.co_firstlineno): c for c in codes if c.co_name.isidentifier()}


class _Keeper(ast.NodeTransformer):
    def __init__(self) -> None:
        self._kept: list[ast.expr] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Assert):
            self._kept = list(_operands(node.test))
            # In a loop, an operand that is passed over must not show its value of an earlier round.
            names: list[ast.expr] = [ast.Name(_local_for(one), ast.Store()) for one in self._kept]
            reset = ast.copy_location(ast.Assign(names, ast.Constant(_NOT_REACHED)), node)
            return [reset, self.generic_visit(node)] if names else node
        self.generic_visit(node)
        if isinstance(node, ast.expr) and node in self._kept:
            kept = ast.NamedExpr(ast.Name(_local_for(node), ast.Store()), node)
            return ast.copy_location(kept, node)
        return node


def _local_for(node: ast.expr) -> str:
    return f"@{node.lineno}:{node.col_offset}-{node.end_lineno}:{node.end_col_offset}"


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    """Lists the parts of a test whose values say why it failed."""
    parts: list[ast.expr] = []
    match node:
        case ast.BoolOp(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            pass
        case ast.UnaryOp(operand=operand):
            parts = [operand]
        case ast.Compare(left=left, comparators=others):
            parts = [left, *others]
        case ast.Call(func=function, args=arguments):
            yield node
            parts = (
                [function.value, *arguments] if isinstance(function, ast.Attribute) else arguments
            )
        case _ if not isinstance(node, (ast.Constant, *_MAY_HOLD_NO_WALRUS)):
            yield node
    for part in parts:
        yield from _operands(part)


def _values(test: ast.expr, frame: FrameType) -> Iterator[str]:
    found: dict[str, Any] = {}
    looped_over = (node.iter for node in ast.walk(test) if isinstance(node, ast.comprehension))
    for node in (*_operands(test), *looped_over):
        source = ast.unparse(node)
        if (local := _local_for(node)) in frame.f_locals:
            found.setdefault(source, frame.f_locals[local])
        elif all(part.isidentifier() for part in source.split(".")):
            with suppress(Exception):  # a plain name, which is safe to read again
                found.setdefault(source, eval(source, frame.f_globals, frame.f_locals))
    written = (node.value for node in ast.walk(test) if isinstance(node, ast.Constant))
    texts = [text for text in (*written, *found.values()) if isinstance(text, str)]
    sought = [re.escape(text) for text in texts if 0 < len(text) < _LONGEST_VALUE]
    for source, value in found.items():
        with suppress(Exception):  # its repr may fail
            if isinstance(value, str):
                yield f"{source} = {show_around(str(value), sought)}"
            elif _says_something(source, value):
                yield f"{source} = {shorten(repr(value), _LONGEST_VALUE)}"


def _says_something(source: str, value: Any) -> bool:
    is_code = callable(value) or isinstance(value, ModuleType) or value is _NOT_REACHED
    return not is_code and repr(value) not in (object.__repr__(value), source)
