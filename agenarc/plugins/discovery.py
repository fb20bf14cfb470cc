"""Finds the plugins that a bundle can use, and what they offer. It runs none of their code."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import ValidationError

from agenarc._base.documents import explain, read_text
from agenarc._base.syntax import bound_names
from agenarc._base.values import parse_json
from agenarc.config import home
from agenarc.errors import FileError, did_you_mean
from agenarc.plugins.errors import PluginError
from agenarc.plugins.manifest import LIBRARY_SUFFIXES, PLUGIN_FILE, OperatorEntry, PluginManifest
from agenarc.protocol.schema import Port

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_HERE = Path(__file__).parent
CPP_FOLDER = _HERE / "cpp"
"""Holds the header for C++ plugins, and the program that hosts their libraries."""

Origin = Literal["bundle", "home", "installed", "built-in"]
Role = Literal["operator", "event"]

_BUNDLE_FOLDERS = ("plugins", "assets/plugins")
# Other files may be the plugin's own logs and data, which must not make it reload.
CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar", *LIBRARY_SUFFIXES)
_NOT_ITS_OWN = ("__pycache__", "node_modules", "venv", "site-packages")
_PORT_FIELDS = ("name", "type", "description", "default")


class Plugin(NamedTuple):
    """A plugin as it was found, which may be broken."""

    name: str
    origin: Origin
    folder: Path
    manifest: PluginManifest
    module: str | None = None
    """For installed Python code, the name by which it is imported."""
    problem: str | None = None
    """Why its manifest cannot be used."""

    @property
    def key(self) -> tuple[Path, str]:
        return self.folder, self.name

    @property
    def entry(self) -> Path:
        return self.folder / self.manifest.entry

    @property
    def library(self) -> Path:
        suffix = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
        return self.folder / (self.manifest.library or f"lib{self.folder.name}{suffix}")

    def code_files(self) -> list[Path]:
        """Lists the files whose change calls for a reload. Installed code is never reloaded."""
        if self.module:
            return []
        named = [self.folder / word for word in (PLUGIN_FILE, *self.manifest.config.command)]
        files = {path for path in (*named, self.library) if os.path.isfile(path)}  # noqa: PTH113
        for folder, children, names in os.walk(self.folder):
            children[:] = [c for c in children if c not in _NOT_ITS_OWN and c[0] != "."]
            visible = (name for name in names if not name.startswith("."))
            files.update(Path(folder, name) for name in visible if name.endswith(CODE_SUFFIXES))
        # A command's interpreter may be given by its full path, and is not the plugin's code.
        return sorted(f for f in files if f.is_relative_to(self.folder) or f == self.library)

    def fingerprint(self) -> dict[Path, bytes]:
        digests = {}
        for path in self.code_files():
            # If a file that cannot be read matters, loading says so.
            with suppress(OSError), path.open("rb") as file:
                digests[path] = file_digest(file, "sha256").digest()
        return digests


class Catalog:
    """The plugins within reach of the bundle at `root`. The nearest of one name wins."""

    def __init__(self, root: Path | None) -> None:
        self._root = root

    def __iter__(self) -> Iterator[Plugin]:
        """Gives them nearest first, hidden and broken ones too. Farther places are read late."""
        yield from self.embedded
        yield from self._at_home
        yield from self._installed
        for name, class_name in (("webhook", "Webhook"), ("schedule", "Schedule")):
            listed = [OperatorEntry(name=class_name)]
            manifest = PluginManifest(type="event", entry="triggers.py", operators=listed)
            yield Plugin(name, "built-in", _HERE, manifest, f"{__package__}.triggers")

    @cached_property
    def embedded(self) -> list[Plugin]:
        places = [self._root / name for name in _BUNDLE_FOLDERS] if self._root else []
        return [plugin for place in places for plugin in _in_folder(place, "bundle")]

    @cached_property
    def _at_home(self) -> list[Plugin]:
        return _in_folder(home() / "plugins", "home")

    @cached_property
    def _installed(self) -> list[Plugin]:
        from importlib.metadata import entry_points

        points = sorted(entry_points(group="agenarc.plugins"), key=lambda p: (p.name, p.value))
        return [_from_entry_point(point) for point in points]

    def find(self, name: str) -> Plugin:
        plugin = next((plugin for plugin in self if plugin.name == name), None)
        if plugin is None:
            raise PluginError(name, self._why_not_found(name))
        if plugin.problem:
            raise PluginError(name, plugin.problem)
        for other in self._at_home if plugin.origin == "home" else self.embedded:
            is_beside = other != plugin and other.folder.parent == plugin.folder.parent
            if is_beside and other.name == name:
                raise PluginError(name, f"both {plugin.folder} and {other.folder} have this name.")
        return plugin

    def _why_not_found(self, name: str) -> str:
        by_folder = next((p for p in self if p.folder.name == name and not p.module), None)
        if by_folder:
            return f"not found. The manifest in {by_folder.folder} names it '{by_folder.name}'."
        places = "the bundle's plugins/" if self._root else "a bundle folder's plugins/"
        unreadable = "".join(f" One could not be read: {p.problem}" for p in self if p.problem)
        return (
            f"not found.{did_you_mean(name, (plugin.name for plugin in self))} Put its folder, "
            f"with an {PLUGIN_FILE}, in {places} or in {home() / 'plugins'}.{unreadable}"
        )


def _in_folder(place: Path, origin: Origin) -> list[Plugin]:
    return [_read(path.parent, origin) for path in sorted(place.glob(f"*/{PLUGIN_FILE}"))]


def _read(folder: Path, origin: Origin) -> Plugin:
    path, name = folder / PLUGIN_FILE, folder.name
    try:
        data = parse_json(read_text(path), str(path))
        if isinstance(data, dict) and isinstance(data.get("name"), str):
            name = data["name"] or name
        return Plugin(name, origin, folder, PluginManifest.model_validate(data))
    except FileError as error:
        problem = str(error)
    except ValidationError as error:
        problem = f"{path}: {explain(error, data, PluginManifest)}"
    return Plugin(name, origin, folder, PluginManifest(), problem=problem)


def _from_entry_point(point: "EntryPoint") -> Plugin:
    """Reads an entry point, which names a package with a manifest, a module, or a class in one."""
    path = _locate(point.module)
    if path is None:
        problem = f"its entry point names the module '{point.module}', which is not installed."
        folder = Path(point.module)
        return Plugin(point.name, "installed", folder, PluginManifest(), problem=problem)
    if (path / PLUGIN_FILE).is_file():
        plugin = _read(path, "installed")._replace(name=point.name)
        if plugin.manifest.kind != "python":
            return plugin
        inner = Path(plugin.manifest.entry).with_suffix("").parts
        return plugin._replace(module=".".join([point.module, *inner]).removesuffix(".__init__"))
    entry = path / "__init__.py" if path.is_dir() else path
    version = point.dist.version if point.dist else ""
    fields = {"entry": entry.name, "version": version, "operators": [point.attr] * bool(point.attr)}
    manifest = PluginManifest.model_validate(fields)
    return Plugin(point.name, "installed", entry.parent, manifest, point.module)


def _locate(module: str) -> Path | None:
    """Finds a package's folder or a module's file, without importing the packages above it."""
    from importlib.util import find_spec

    top, *inner = module.split(".")
    if (spec := find_spec(top)) is None:
        return None
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    places += [place.with_suffix(".py") for place in places]
    if spec.origin and not inner:
        places.append(Path(spec.origin))
    return next((place for place in places if place.exists()), None)


class Offer(NamedTuple):
    entry: OperatorEntry
    role: Role | None
    """None if only running the code would tell."""


class Outline(NamedTuple):
    """What a plugin offers, as far as its manifest and its source text tell."""

    offers: dict[str, Offer]
    names: set[str] | None
    """Every name that could turn out to be an operator's. None if any could."""


def outline(plugin: Plugin) -> Outline:
    """Reads what a plugin offers. Raises PluginError if its code is missing or does not compile."""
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
            bases = {_last_name(base) for kin in _lineage(name, classes) for base in kin.bases}
            is_plugin_class = bases & {"IOperator", "EventPlugin"}
            if is_plugin_class and name not in offers and not name.startswith("_"):
                offers[name] = _offer(OperatorEntry(name=name), classes)
    names = bound_names(tree)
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


def _lineage(name: str, classes: dict[str, ast.ClassDef]) -> list[ast.ClassDef]:
    """Lists the class and those of its bases that are in the same file, nearest first."""
    found = [classes[name]] if name in classes else []
    for member in found:
        bases = (classes.get(_last_name(base)) for base in member.bases)
        found += [base for base in bases if base and base not in found]
    return found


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
    """Reads the ports of `return [Port("text", "string")]`. Gives None for any other code."""
    match method and method.body[-1]:
        case ast.Return(value=ast.List(elts=items)):
            with suppress(ValueError, TypeError):
                return [Port(**_port_fields(item)) for item in items]
    return None


def _port_fields(call: ast.expr) -> dict[str, Any]:
    if not isinstance(call, ast.Call):
        raise ValueError("not a Port")
    given = dict(zip(_PORT_FIELDS, call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return {field: ast.literal_eval(value) for field, value in given.items()}
