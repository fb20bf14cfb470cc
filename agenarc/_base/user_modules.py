"""Imports the code that a user names as MODULE:FUNCTION or FILE.py:FUNCTION, and forgets it."""

import os
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Self, cast

from agenarc._base.paths import PACKAGE
from agenarc._base.project_files import holds_many_projects
from agenarc._base.saves import stamp
from agenarc.errors import AgenArcError, MissingExtra, did_you_mean


class CannotImport(AgenArcError):
    """The named module or function cannot be loaded."""


class _UsersCode:
    """Knows whether this process has run any code of the user's, which may have changed it."""

    def __init__(self) -> None:
        self.has_run = False
        self.before_first: Callable[[], None] = lambda: None
        self._packages: tuple[str, ...] = ()

    def claim(self, module: str) -> None:
        """Takes the package of an imported module for the user's, wherever it is installed."""
        parts = module.split(".")
        if parts[0] not in (*sys.stdlib_module_names, "agenarc", "agentscope"):
            names = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
            # A namespace is shared with others' packages.
            own = [name for name in names if getattr(sys.modules.get(name), "__file__", None)]
            self._packages = tuple({*self._packages, *(f"{name}." for name in own[:1])})

    def has_claimed(self, module: object) -> bool:
        return f"{module}.".startswith(self._packages)

    def begins(self) -> None:
        if not self.has_run:
            self.has_run = True
            self.before_first()


users_code = _UsersCode()


class UserModules:
    """The user's own code, as seen from one folder.

    As a context manager it restores the search path, and unless `forgets` is false it forgets the
    user's modules that were imported in the block. Installed libraries stay loaded.
    """

    def __init__(self, folder: Path, forgets: bool = True) -> None:
        self._folder, self._forgets = folder, forgets

    def __enter__(self) -> Self:
        self._search_path = list(sys.path)
        self._before = set(sys.modules if self._forgets else ())
        return self

    def __exit__(self, *_: object) -> None:
        sys.path[:] = self._search_path
        if not self._forgets or len(sys.modules) == len(self._before):
            return
        self._forget(sys.modules.keys() - self._before)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Makes the block import the user's modules anew, as a new process would.

        The first ones are put back after it, so that a tear-down finds what its set-up left.
        """
        first = self._forget(sys.modules.keys() - {"__main__"})
        try:
            yield
        finally:
            self._forget(sys.modules.keys() - {"__main__"})
            sys.modules.update(first)

    def _forget(self, names: set[str]) -> dict[str, ModuleType]:
        places = {name: _place_of(sys.modules[name]) for name in names}
        own = {name: at for name, at in places.items() if at and self._is_own(name, at)}
        # A package with compiled parts can be loaded only once.
        compiled = {name.partition(".")[0] for name in own if own[name].endswith((".so", ".pyd"))}
        return {n: sys.modules.pop(n) for n in own if n.partition(".")[0] not in compiled}

    def function(self, name: str) -> Callable[..., Any]:
        """Imports a function, whose name may be dotted."""
        if not callable(found := self.value(name)):
            raise CannotImport(f"'{name}' is a {type(found).__name__}. Name a function.")
        return cast("Callable[..., Any]", found)

    def value(self, name: str) -> Any:
        """Imports any object, whose name may be dotted."""
        module_name, _, attributes = name.rpartition(":")
        if not module_name or not attributes:
            raise CannotImport(f"'{name}' is not MODULE:FUNCTION. For example: shop.app:build")
        users_code.begins()
        root = self._root_of(module_name)
        try:
            found: Any = _import(module_name, root)
        except MissingExtra:
            raise
        except (Exception, SystemExit) as error:
            raise CannotImport(
                f"Cannot import '{module_name}': {type(error).__name__}: {error}. It is looked for "
                f"in {root.resolve()} and among the packages of {sys.executable}."
            ) from error
        for attribute in attributes.split("."):
            if not hasattr(found, attribute):
                advice = did_you_mean(attribute, dir(found)) or " Check the name."
                raise CannotImport(f"'{module_name}' has no '{attributes}'.{advice}")
            found = getattr(found, attribute)
        return found

    def search_folder(self, module: str) -> Path:
        """Gives the folder that `function` puts first on the search path, for this module."""
        is_file = module.endswith(".py")
        return (
            (self._folder / module).resolve().parent if is_file else self._root_of(module).resolve()
        )

    def _root_of(self, module: str) -> Path:
        """Looks in the folder, then in each above it within the repository, and in their src/."""
        top = module.partition(".")[0]
        for folder in () if module.endswith(".py") else (self._folder, *self._folder.parents):
            for root in (folder, folder / "src"):
                may_be_namespace = "." in module and (root / top).is_dir()
                files = (root / top / "__init__.py", root / f"{top}.py")
                if may_be_namespace or any(file.exists() for file in files):
                    return root
            if (folder / ".git").exists():
                break
        return self._folder

    def _is_own(self, name: str, place: str) -> bool:
        # The folder itself may be an installed one, as a bundled lab's is.
        is_in_folder = place.rpartition(os.sep)[0] == str(self._folder)
        return (
            is_in_folder
            or users_code.has_claimed(name)
            or not place.startswith(installed_folders())
        )


@cache
def installed_folders() -> tuple[str, ...]:
    """Gives the prefixes of the paths of Python's own files, its libraries' and AgenArc's."""
    standard = map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib"))
    folders = (*standard, *site.getsitepackages(), site.getusersitepackages(), PACKAGE)
    return tuple(f"{folder}{os.sep}" for folder in folders)


def users_search_folders() -> set[Path]:
    """Lists the folders on Python's search path that hold the user's own code."""
    folders = set()
    for entry in (Path(entry).resolve() for entry in sys.path[not sys.flags.safe_path :]):
        is_installed = f"{entry}{os.sep}".startswith(installed_folders()) or entry == PACKAGE.parent
        if entry.is_dir() and not (is_installed or holds_many_projects(entry)):
            folders.add(entry)
    return folders


def stamps_of_packages() -> object:
    """Gives a value that changes when a package is installed or removed."""
    return [stamp(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]


def loaded_files() -> list[Path]:
    """Lists the files of the user's own modules that this process has imported."""
    return [Path(_place_of(module)) for module in loaded_modules().values()]


def loaded_modules() -> dict[str, ModuleType]:
    """Gives by name the user's own modules that this process has imported."""
    installed = installed_folders()
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if not (place := _place_of(module)).startswith(installed) and place.endswith(".py")
    }


def runs_users_code(thread: threading.Thread) -> bool:
    """Whether a thread is in the user's own code, or is about to be."""
    if (frame := sys._current_frames().get(thread.ident or 0)) is None:
        return False
    is_about_to = is_users_function(getattr(thread, "_target", None))
    is_in = any(is_users(step) for step, _ in traceback.walk_stack(frame))
    return is_in or is_about_to or isinstance(thread, threading.Timer)


def is_users(frame: FrameType) -> bool:
    return _is_users_place(frame.f_code.co_filename, frame.f_globals.get("__name__"))


def last_own_frame(error: BaseException) -> tuple[FrameType, int] | None:
    """Gives the innermost of the user's frames that an error passed through, with its line."""
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return next((at for at in frames if is_users(at[0])), None)


def is_users_function(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and _is_users_place(code.co_filename, function.__module__)


def _is_users_place(file: str, module: object) -> bool:
    return not file.startswith((*installed_folders(), "<")) or users_code.has_claimed(module)


def _place_of(module: object) -> str:
    found = getattr(module, "__dict__", {})
    return str(found.get("__file__") or next(iter(found.get("__path__", ())), ""))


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
