"""Finds a misspelt MODULE:FUNCTION as a case loads, without running any of the user's code."""

import ast
import re
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from agenarc._base.saves import Stamp, stamp
from agenarc._base.syntax import bound_names
from agenarc._base.user_modules import UserModules
from agenarc.errors import did_you_mean

_MAKES_NAMES = re.compile(rb"import\s+\*|__getattr__|globals\(|vars\(|locals\(|setattr\(|exec\(")


def why_misspelt(name: str, folder: Path) -> str | None:
    """Says why the name surely finds nothing. What only an import could tell is left to that."""
    module, _, attributes = name.rpartition(":")
    if "{{" in name:
        return "a placeholder is not filled here. Write the function's name."
    if not (module and attributes):
        return f"'{name}' is not MODULE:FUNCTION. For example: shop.checks:is_polite"
    place = folder / module
    if not module.endswith(".py"):
        place = UserModules(folder).search_folder(module).joinpath(*module.split("."))
    files = (place / "__init__.py", place.with_name(f"{place.name}.py"), place)
    if (file := next(filter(Path.is_file, files), None)) is None:
        return _why_no_module(module, place)
    known, wanted = _names_in(file, stamp(file)), attributes.partition(".")[0]
    if known is None or wanted in known or file.name == "__init__.py":  # which has its submodules
        return None
    return f"'{module}' has no '{wanted}'.{did_you_mean(wanted, known) or ' Check the name.'}"


def _why_no_module(module: str, place: Path) -> str | None:
    """A module may be installed only where the case runs, so it takes a near miss to be sure."""
    beside = [path.stem for path in place.parent.glob("*.py")]
    advice = did_you_mean(place.name.removesuffix(".py"), sorted(beside))
    if not advice or place.exists() or any(place.parent.glob(f"{place.name}.*")):
        return None
    is_installed = module.isidentifier() and find_spec(module) is not None
    return None if is_installed else f"there is no module '{module}'.{advice}"


@lru_cache(maxsize=64)
def _names_in(file: Path, version: Stamp) -> list[str] | None:
    """Lists every name that a module might bind, or gives None if its source cannot tell."""
    try:
        tree = ast.parse(source := file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    return None if _MAKES_NAMES.search(source) else sorted(bound_names(tree))
