"""Finds, without running it, the libraries that a user's module is certain to import."""

import ast
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from agenarc._base.user_modules import installed_folders

_WITHOUT_EFFECT = {
    *("ConfigDict", "Field", "Path", "TypeVar", "classmethod", "compile", "dataclass", "field"),
    *("frozenset", "getLogger", "getenv", "property", "set", "staticmethod"),
}
_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")


class Import(NamedTuple):
    """`import module`, or `from module import names`."""

    module: str
    names: tuple[str, ...] = ()


class TopImports:
    """The imports of installed libraries at the top level of a module, and of the user's others.

    `leading` are those before which none of the user's statements can have had an effect, and
    `later` are the rest. Each is in the order in which Python would meet them.
    """

    def __init__(self) -> None:
        self.leading: list[Import] = []
        self.later: list[Import] = []
        self._found = self.leading
        self._seen: set[str] = set()

    def read(self, module: str, folder: Path) -> None:
        """Adds those of MODULE or FILE.py, for which `folder` is searched first."""
        self._search_path = [str(folder), *sys.path]
        if module.endswith(".py"):
            self._read_file(str(folder / Path(module).name), "")
        else:
            self._follow(Import(module))

    def note_effect(self) -> None:
        """Makes all that is read from now on `later`."""
        self._found = self.later

    def _follow(self, wanted: Import) -> None:
        top = wanted.module.partition(".")[0]
        spec = PathFinder.find_spec(top, self._search_path)
        if top in sys.modules or spec is None:
            with suppress(ImportError, ValueError):
                spec = find_spec(top)  # built in, or installed as editable
        if spec is None:
            self.note_effect()
        elif is_library(spec):
            self._found.append(wanted)
        else:
            for part in wanted.module.split(".")[1:]:
                spec = spec and self._child(spec, part)
            if spec:
                self._read_module(spec)
                for name in wanted.names:
                    self._child(spec, name, may_lack=True)

    def _child(self, package: ModuleSpec, name: str, may_lack: bool = False) -> ModuleSpec | None:
        self._read_module(package)
        folders = list(package.submodule_search_locations or ())
        # By its last name, since the finder would look for a namespace's parent in sys.modules.
        if (found := PathFinder.find_spec(name, folders)) is None:
            if not may_lack:
                self.note_effect()
            return None
        child = ModuleSpec(f"{package.name}.{name}", None, origin=found.origin)
        if found.submodule_search_locations is not None:
            child.submodule_search_locations = [str(Path(folder, name)) for folder in folders]
        self._read_module(child)
        return child

    def _read_module(self, spec: ModuleSpec) -> None:
        if spec.origin:
            self._read_file(spec.origin, spec.parent or "")

    def _read_file(self, path: str, package: str) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                self._read_block(ast.parse(Path(path).read_bytes()).body, package)
        except (OSError, SyntaxError, ValueError, ImportError, RecursionError):
            self.note_effect()  # the real import will say what is wrong

    def _read_block(self, statements: Sequence[ast.stmt], package: str) -> None:
        for statement in statements:
            match statement:
                case ast.Import(names):
                    for alias in names:
                        self._follow(Import(alias.name))
                case ast.ImportFrom(module, names, level):
                    whole = resolve_name("." * level + (module or ""), package)
                    self._follow(Import(whole, tuple(a.name for a in names if a.name != "*")))
                case ast.Try([ast.Import() | ast.ImportFrom() as only], orelse=[], finalbody=[]):
                    self._read_block([only], package)
                case ast.If(test, orelse=[]) if ast.unparse(test) in _NEVER_TRUE:
                    pass
                case _ if any(_effects(statement)):
                    self.note_effect()


def is_library(spec: ModuleSpec) -> bool:
    """Whether a module is Python's own, AgenArc's or an installed package's."""
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return place in ("built-in", "frozen") or place.startswith(installed_folders())


def _effects(node: ast.AST) -> Iterator[ast.AST]:
    """Gives the parts of a statement that may change more than its own module's names."""
    parts = list(ast.iter_child_nodes(node))
    called = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
    for function in called:
        name = getattr(function, "id", None) or getattr(function, "attr", None)
        if name not in _WITHOUT_EFFECT and not isinstance(function, ast.Call):
            yield node
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            parts = [node.args, *node.decorator_list]
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield node
        case ast.stmt() if not isinstance(
            node, ast.Assign | ast.AnnAssign | ast.ClassDef | ast.Expr | ast.Pass
        ):
            yield node
    for part in parts:
        yield from _effects(part)
