"""Loading the function that a user names as MODULE:FUNCTION or FILE.py:FUNCTION."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from agenarc.errors import AgenArcError, MissingExtra, did_you_mean


class CannotImport(AgenArcError):
    """The named module or function cannot be loaded."""


def import_function(name: str, folder: Path) -> Callable[..., Any]:
    """Files and modules are looked for in `folder` first. The function may be dotted."""
    module_name, _, attributes = name.rpartition(":")
    if not module_name or not attributes:
        raise CannotImport(f"'{name}' is not MODULE:FUNCTION. For example: shop.app:build")
    try:
        found: Any = _import(module_name, folder)
    except MissingExtra:
        raise
    except (Exception, SystemExit) as error:
        raise CannotImport(
            f"Cannot import '{module_name}': {type(error).__name__}: {error}. It is looked for in "
            f"{folder.resolve()} and among the packages of {sys.executable}."
        ) from error
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            advice = did_you_mean(attribute, dir(found)) or " Check the name."
            raise CannotImport(f"'{module_name}' has no '{attributes}'.{advice}")
        found = getattr(found, attribute)
    if not callable(found):
        raise CannotImport(f"'{name}' is a {type(found).__name__}. Name a function.")
    function: Callable[..., Any] = found
    return function


def _import(module_name: str, folder: Path) -> ModuleType:
    if not module_name.endswith(".py"):
        _search_first(folder)
        return import_module(module_name)
    path = (folder / module_name).resolve()
    _search_first(path.parent)
    # Named by its path, because several labs have an assembly.py.
    spec = spec_from_file_location(path.with_suffix("").as_posix().replace(".", "_"), path)
    assert spec
    assert spec.loader
    if spec.name not in sys.modules:
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[spec.name]
            raise
    return sys.modules[spec.name]


def _search_first(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)


def own_function(name: str, case_folder: Path) -> Callable[..., Any]:
    """The module is looked for beside the case, then in each folder above it and their src/."""
    module = name.rpartition(":")[0]
    top = module.partition(".")[0]
    for folder in () if module.endswith(".py") else (case_folder, *case_folder.parents):
        for root in (folder, folder / "src"):
            is_package = (root / top / "__init__.py").exists() or (
                (root / top).is_dir() and "." in module
            )
            if is_package or (root / f"{top}.py").exists():
                return import_function(name, root)
        if (folder / ".git").exists():
            break
    return import_function(name, case_folder)
