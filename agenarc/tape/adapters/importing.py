"""Tells when the program has a module, without importing one that it does not use."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

OnImport = Callable[[str, ModuleType], None]


@contextmanager
def watching_imports(names: Collection[str], on_import: OnImport) -> Iterator[None]:
    """Reports each of the modules that is imported already, and the others as they come to be."""
    finder = _Finder(frozenset(names), on_import)
    sys.meta_path.insert(0, finder)
    try:
        for name in names:
            if sys.modules.get(name):
                on_import(name, import_module(name))  # waits if another thread is importing it
        yield
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, names: frozenset[str], on_import: OnImport) -> None:
        self._names = names
        self._on_import = on_import

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._names or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _ReportingLoader(spec, self._on_import)  # type: ignore[assignment]
                return spec
        return None


class _ReportingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec, on_import: OnImport) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._on_import = on_import

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._on_import(self._spec.name, module)
