"""What a plugin offers, as far as its manifest and its source text tell."""

import ast
import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError
from agenarc.plugins.manifest import OperatorEntry
from agenarc.protocol.schema import Port

Role = Literal["operator", "event"]

_PORT_FIELDS = ("name", "type", "description", "default")


class Offer(NamedTuple):
    entry: OperatorEntry
    role: Role | None
    """None if only running the code would tell."""


class Outline(NamedTuple):
    offers: dict[str, Offer]
    names: set[str] | None
    """Every name that could turn out to be an operator's. None if any could."""


def outline(plugin: Plugin) -> Outline:
    """Raises PluginError if the plugin's code is missing or does not compile."""
    listed = plugin.manifest.listed
    if plugin.manifest.kind == "cpp" and not plugin.library.is_file():
        raise PluginError(plugin.name, f"its library {plugin.library} is missing. Compile it.")
    if plugin.manifest.kind != "python":
        return Outline({n: Offer(e, "operator") for n, e in listed.items()}, set(listed) or None)
    tree = _parse(plugin)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    offers = {name: _offer(entry, classes) for name, entry in listed.items()}
    if plugin.origin != "built-in":
        for name in classes:
            is_plugin_class = _base_names(name, classes) & {"IOperator", "EventPlugin"}
            if is_plugin_class and name not in offers and not name.startswith("_"):
                offers[name] = _offer(OperatorEntry(name=name), classes)
    names = set(_bound_names(tree))
    return Outline(offers, None if "*" in names else names)


def _parse(plugin: Plugin) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(plugin.entry.read_bytes())
    except OSError as error:
        problem = f"its entry {plugin.entry} cannot be read: {error.strerror}."
    except SyntaxError as error:
        problem = f"{plugin.entry}:{error.lineno}: SyntaxError: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        problem = f"{plugin.manifest.entry!r} is not Python source: {error}"
    raise PluginError(plugin.name, problem)


def _bound_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _lineage(name: str, classes: dict[str, ast.ClassDef]) -> list[ast.ClassDef]:
    """The class and those of its bases that are in the same file, nearest first."""
    found = [classes[name]] if name in classes else []
    for member in found:
        bases = (classes.get(_last_name(base)) for base in member.bases)
        found += [base for base in bases if base and base not in found]
    return found


def _base_names(name: str, classes: dict[str, ast.ClassDef]) -> set[str]:
    return {_last_name(base) for member in _lineage(name, classes) for base in member.bases}


def _last_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


def _offer(entry: OperatorEntry, classes: dict[str, ast.ClassDef]) -> Offer:
    lineage = _lineage(entry.name, classes)
    methods = {
        node.name: node
        for member in reversed(lineage)
        for node in member.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    role: Role | None = None
    if ("execute" in methods) != ("start" in methods):
        role = "operator" if "execute" in methods else "event"
    docstring = lineage and ast.get_docstring(lineage[0])
    from_source = {
        "description": entry.description or (docstring or "").partition("\n")[0],
        "inputs": entry.inputs or _ports(methods.get("get_input_ports")),
        "outputs": entry.outputs or _ports(methods.get("get_output_ports")),
    }
    return Offer(entry.model_copy(update=from_source), role)


def _ports(method: ast.FunctionDef | ast.AsyncFunctionDef | None) -> list[Port] | None:
    """From `return [Port("text", "string")]`. None if they are worked out in any other way."""
    match method and method.body[-1]:
        case ast.Return(value=ast.List(elts=items)):
            try:
                return [Port(**_port_fields(item)) for item in items]
            except (ValueError, TypeError):
                return None
    return None


def _port_fields(call: ast.expr) -> dict[str, Any]:
    if not isinstance(call, ast.Call):
        raise ValueError("not a Port")
    given = dict(zip(_PORT_FIELDS, call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return {field: ast.literal_eval(value) for field, value in given.items()}
