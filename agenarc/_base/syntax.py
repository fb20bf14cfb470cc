"""Reads the user's Python source without running it."""

import ast
import linecache
from collections.abc import Iterator
from contextlib import suppress

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def parsed_file(file: str) -> ast.Module:
    """Parses a file as tracebacks read it. One without valid source counts as empty."""
    with suppress(SyntaxError, ValueError):
        return ast.parse("".join(linecache.getlines(file)))
    return ast.Module([], [])


def own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """Walks a function's body, without the functions and classes inside it."""
    for child in ast.iter_child_nodes(function):
        if not isinstance(child, _SCOPES):
            yield child
            yield from own_nodes(child)


def bound_names(tree: ast.AST) -> set[str]:
    """Finds the names that are assigned, defined or imported, in any scope. `*` is one of them."""
    names = set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(name := getattr(node, "name", None), str):
            names.add(name)
    return names
