"""Imports a plugin's folder as a package of its own, so that equal file names never collide."""

import builtins
import sys
from collections.abc import Sequence
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_numbers = count(1)


class PrivatePackage:
    """A package in which both `from . import helper` and `import helper` find a neighbour."""

    def __init__(self, entry: Path) -> None:
        self._entry = entry
        self._folder = entry.parent
        self._name = f"agenarc_plugin_{next(_numbers)}"
        self._builtins = vars(builtins) | {"__import__": self.import_statement}

    def load(self) -> ModuleType:
        invalidate_caches()
        sys.meta_path.insert(0, self)
        package = ModuleSpec(self._name, None, is_package=True)
        package.submodule_search_locations = [str(self._folder)]
        sys.modules[self._name] = module_from_spec(package)
        name = f"{self._name}.{self._entry.stem.replace('.', '_')}".removesuffix(".__init__")
        loader = _FreshLoader(name, str(self._entry), self._builtins)
        spec = spec_from_file_location(name, self._entry, loader=loader)
        assert spec
        module = sys.modules[name] = module_from_spec(spec)
        loader.exec_module(module)
        return module

    def unload(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        for name in [name for name in sys.modules if name.partition(".")[0] == self._name]:
            del sys.modules[name]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if not fullname.startswith(f"{self._name}."):
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(fullname, spec.loader.path, self._builtins)
        return spec

    def import_statement(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Stands in for `__import__`. By this name a case's worker tells it from its caller."""
        top = name.partition(".")[0]
        if level or not self._is_neighbour(top, (globals or {}).get("__name__")):
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist or ())
        return module if fromlist else import_module(f"{self._name}.{top}")

    def _is_neighbour(self, name: str, importer: str | None) -> bool:
        # A plugin's redis.py that imports redis means the library.
        if name in sys.stdlib_module_names or importer == f"{self._name}.{name}":
            return False
        path = self._folder / name
        return (
            f"{self._name}.{name}" in sys.modules
            or path.with_suffix(".py").is_file()
            or (path / "__init__.py").is_file()
            or (path.is_dir() and find_spec(name) is None)
        )


class _FreshLoader(SourceFileLoader):
    """Uses no cached bytecode, which would litter the bundle and miss two edits in one second."""

    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
