"""Gives an agent its project's packages, and none of AgenArc's, if the two are installed apart."""

import builtins
import importlib
import os
import re
import site
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from agenarc._base.paths import PACKAGE
from agenarc._base.saves import stamp

_MARKS_OF_A_TOOL = ("uv-receipt.toml", "pipx_metadata.json")
_UV_CACHE = re.compile(r"(?:archive|environments)-v\d+")


class ProjectPython(NamedTuple):
    """The interpreter that has a project's packages, when it is not the one that runs AgenArc."""

    path: str
    version: str

    def why_no_worker(self) -> str | None:
        """Says why AgenArc's own libraries cannot be loaded into it, if so."""
        if self.version == _own_version():
            return None
        return (
            f"The project has Python {self.version} at {self.path}, and AgenArc is installed "
            f"apart from it, for {_own_version()}. Install AgenArc in the project's environment "
            f"and run it there, give uv or pipx `--python {self.path}`, or use a command target."
        )


def project_python(folder: Path) -> ProjectPython | None:
    """Finds the active environment's Python, or for a tool the project's. None means our own."""
    return _project_python(folder, os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"))


@cache
def _project_python(folder: Path, active: str | None, conda: str | None) -> ProjectPython | None:
    own = Path(sys.prefix).resolve()
    if folder.is_relative_to(PACKAGE.parent) or (
        own.name == ".venv" and folder.is_relative_to(own.parent)
    ):
        return None  # one of our own suites, or a project that we are installed in
    is_tool = any((own / mark).exists() for mark in _MARKS_OF_A_TOOL)
    is_tool |= any(map(_UV_CACHE.fullmatch, own.parts))
    places = [Path(active)] if active else []
    if is_tool:
        places += [above / ".venv" for above in (folder, *folder.parents)]
        places += [Path(conda)] if conda else []
    for place in map(Path.resolve, places):
        if any(Path(entry).resolve().is_relative_to(place) for entry in sys.path if entry):
            return None  # we have its packages
        for name in ("bin/python", "Scripts/python.exe", "python.exe"):
            if (place / name).exists():
                return ProjectPython(str(place / name), _version_in(place))
    base = getattr(sys, "_base_executable", sys.executable)
    return ProjectPython(base, _own_version()) if is_tool else None


def stamps_of_project(folder: Path) -> object:
    """Gives a value that changes with the project's Python, or with the packages that it has."""
    _project_python.cache_clear()  # its environment may have been made, or made anew
    if (python := project_python(folder)) is None:
        return None
    place = Path(python.path).parent.parent
    folders = (*place.glob("lib/python*/*-packages"), place / "Lib" / "site-packages")
    return python, list(map(stamp, folders))


def _own_version() -> str:
    return "{}.{}".format(*sys.version_info)


def _version_in(environment: Path) -> str:
    said = " ".join(f"version={lib.name[6:]}" for lib in environment.glob("lib/python3.*"))
    with suppress(OSError):
        said = (environment / "pyvenv.cfg").read_text("utf-8") + said
    found = re.search(r"version(?:_info)? *= *(\d+\.\d+)", said)
    return found[1] if found else "of an unknown version"


def own_library_folders() -> list[str]:
    """Lists the folders of AgenArc's libraries, which a worker in the project's Python needs."""
    return site.getsitepackages()


def withhold_packages(folders: Collection[str]) -> None:
    """From now on, lets only AgenArc and its libraries import what only these folders hold."""

    @cache
    def is_lent(name: str) -> bool:
        others = [entry for entry in sys.path if entry not in folders]
        is_ours = name != PACKAGE.name and PathFinder.find_spec(name, list(folders)) is not None
        return is_ours and PathFinder.find_spec(name, others) is None

    def check(name: str) -> None:
        importer = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
        if importer in sys.stdlib_module_names or importer == PACKAGE.name or is_lent(importer):
            return
        if (top := name.partition(".")[0]) not in sys.stdlib_module_names and is_lent(top):
            problem = f"No module named '{top}' in the project's environment ({sys.prefix})"
            raise ModuleNotFoundError(f"{problem}. AgenArc lends the agent none", name=top)

    def import_statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if not level:
            check(name)
        return real_statement(name, globals, locals, fromlist, level)

    def import_module(name: str, package: str | None = None) -> Any:
        if not name.startswith("."):
            check(name)
        return real_function(name, package)

    real_statement, real_function = builtins.__import__, importlib.import_module
    builtins.__import__, importlib.import_module = import_statement, import_module
