"""Rewrites the Python that Monty would get wrong or refuse, and names what it cannot run at all.

The helpers that rewritten scripts call are in `guest_helpers`.
"""

import ast
import collections
import datetime
import re
from functools import cache, lru_cache
from typing import NamedTuple

ADVICE = "For all of Python, set script_trust_level to 'developer'."

_TYPES = (
    *(str, bytes, int, bool, float, list, tuple, dict, set, frozenset, range),
    *(collections.Counter, collections.defaultdict, collections.OrderedDict, collections.deque),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, re.Pattern, re.Match),
)
_LISTS_IN_MONTY = ("zip", "enumerate", "reversed")


class Translation(NamedTuple):
    source: str
    needs_helpers: bool
    lines: dict[int, int]
    """From a line of `source` to the one that the user wrote, if they can differ."""


@cache
def methods() -> dict[str, list[str]]:
    """Lists the built-in methods by type. Monty can call them, but lacks them as attributes."""
    return {t.__name__: [n for n in dir(t) if callable(getattr(t, n))] for t in _TYPES}


@cache
def _method_names() -> frozenset[str]:
    return frozenset(name for names in methods().values() for name in names)


def unsupported(tree: ast.AST) -> str | None:
    for node in ast.walk(tree):
        match node:
            case ast.Yield() | ast.YieldFrom():
                what = "yield"
            case ast.Name(ctx=ast.Del()) | ast.Attribute(ctx=ast.Del()):
                what = "del of anything but an item"
            case ast.TryStar():
                what = "except*"
            case _:
                continue
        return f"a confined script cannot use {what} (line {node.lineno}). {ADVICE}"
    return None


@lru_cache(maxsize=1024)
def translate(source: str) -> Translation:
    tree = ast.parse(source)
    before = ast.dump(tree)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    tree = ast.fix_missing_locations(_Rewriter(bound_names(tree)).visit(tree))
    if ast.dump(tree) == before and names.isdisjoint(("hasattr", "getattr")):
        return Translation(source, False, {})
    # Line 1 is left to the helpers' own one-line functions, so that their frames stand out.
    text = "\n" + ast.unparse(tree)
    pairs = zip(_statements(ast.parse(text)), _statements(tree), strict=True)
    return Translation(text, True, {new.lineno: old.lineno for new, old in pairs})


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def bound_names(tree: ast.AST) -> set[str]:
    """Finds the names that a script gives a value of its own, in any scope."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name)
    return names


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, rebound: set[str]) -> None:
        self._rebound = rebound
        self._called: set[ast.expr] = set()

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        """Lets a built-in method be handed over, as in `key=scores.get`."""
        self.generic_visit(node)
        is_reference = isinstance(node.ctx, ast.Load) and node not in self._called
        if is_reference and node.attr in _method_names() and not node.attr.startswith("_"):
            return _call("_getattr", node.value, ast.Constant(node.attr))
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node  # A pattern cannot hold a call.

    def visit_Delete(self, node: ast.Delete) -> ast.stmt:
        self.generic_visit(node)
        calls: list[ast.expr] = []
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                return node
            calls.append(_call("_delete", target.value, _as_value(target.slice)))
        return ast.copy_location(ast.Expr(ast.Tuple(calls, ast.Load())), node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        """Makes a generator that is kept in a variable one that `next` can take from."""
        self.generic_visit(node)
        if isinstance(node.value, ast.GeneratorExp):
            node.value = _call("_iter", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """Lets `any`, `all` and `next` stop early, where Monty would run a generator to its end."""
        self._called.add(node.func)
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name not in ("any", "all", "next") or name in self._rebound or not node.args:
            return node
        match first := node.args[0]:
            case ast.GeneratorExp(elt=item, generators=loops) if not _assigns(first):
                if name == "next":
                    node.args[0] = _call("_iter", _first(item, loops))
                else:
                    decides = item if name == "any" else ast.UnaryOp(ast.Not(), item)
                    loops[-1].ifs.append(decides)
                    node.args[0] = _first(ast.Constant(name == "any"), loops)
            case ast.GeneratorExp():
                node.args[0] = _call("_iter", first)
            case ast.Call(func=ast.Name(id=maker)) if maker in _LISTS_IN_MONTY:
                node.args[0] = _call("_iter", first)
        return node


def _assigns(node: ast.expr) -> bool:
    """Says whether it holds `:=`, which inside a lambda would miss the script's own variable."""
    return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))


def _first(item: ast.expr, loops: list[ast.comprehension]) -> ast.expr:
    """Builds code for a list of the generator's first item, if any, found one lap at a time."""
    loop, *inner = loops
    one_lap = [ast.comprehension(loop.target, ast.Name("_lap", ast.Load()), loop.ifs, 0)]
    if inner:
        found = ast.Name("_found", ast.Store())
        one_lap.append(ast.comprehension(found, _first(item, inner), [], 0))
        item = ast.Name("_found", ast.Load())
    parameters = ast.arguments([], [ast.arg("_lap")], None, [], [], None, [])
    return _call("_first", loop.iter, ast.Lambda(parameters, ast.ListComp(item, one_lap)))


def _as_value(index: ast.expr) -> ast.expr:
    if not isinstance(index, ast.Slice):
        return index
    parts = (index.lower, index.upper, index.step)
    return _call("_slice", *(part or ast.Constant(None) for part in parts))
