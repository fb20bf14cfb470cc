"""Lets a package offer many names, and import only the modules whose names are asked for."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

_TYPED_IMPORT = re.compile(r"^    from (\S+) import (\([^)]*\)|.*)", re.MULTILINE)


def load_on_first_use(package: str) -> Callable[[str], Any]:
    """Makes a `__getattr__` that performs the package's `if TYPE_CHECKING:` imports on demand.

    It reads them from the source, so that type checkers and the program follow one list.
    """
    module = sys.modules[package]
    source = module.__loader__.get_data(module.__file__).decode()  # type: ignore[union-attr]
    imports = _TYPED_IMPORT.findall(source)
    homes = {name: home for home, names in imports for name in re.findall(r"\w+", names)}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        setattr(module, name, value := getattr(import_module(homes[name]), name))
        return value

    return load
