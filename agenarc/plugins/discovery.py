"""Finds the plugins that a bundle can use. It runs none of their code."""

import os
import sys
from collections.abc import Iterator
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import ValidationError

from agenarc._base.documents import read_text
from agenarc.config import home
from agenarc.errors import FileError, did_you_mean
from agenarc.plugins.errors import PluginError
from agenarc.plugins.manifest import LIBRARY_SUFFIXES, PLUGIN_FILE, PluginManifest
from agenarc.protocol import describe, parse_json

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "agenarc.plugins"

Origin = Literal["bundle", "home", "installed", "built-in"]

_BUNDLE_FOLDERS = ("plugins", "assets/plugins")
_BUILT_IN = {"webhook": "Webhook", "schedule": "Schedule"}
# Other files may be the plugin's own logs and data, which must not make it reload.
CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar", *LIBRARY_SUFFIXES)
_NOT_ITS_OWN = ("__pycache__", "node_modules", "venv", "site-packages")


class Plugin(NamedTuple):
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
        """The files whose change calls for a reload. Installed code is never reloaded."""
        if self.module:
            return []
        named = [self.folder / word for word in (PLUGIN_FILE, *self.manifest.config.command)]
        files = {path for path in (*named, self.library) if os.path.isfile(path)}  # noqa: PTH113
        for folder, children, names in os.walk(self.folder):
            children[:] = [c for c in children if c not in _NOT_ITS_OWN and c[0] != "."]
            files.update(
                Path(folder, n) for n in names if n.endswith(CODE_SUFFIXES) and n[0] != "."
            )
        # A command's interpreter may be given by its full path, and is not the plugin's code.
        return sorted(f for f in files if f.is_relative_to(self.folder) or f == self.library)

    def fingerprint(self) -> dict[Path, bytes]:
        digests = {}
        for path in self.code_files():
            try:
                with path.open("rb") as file:
                    digests[path] = file_digest(file, "sha256").digest()
            except OSError:
                continue  # Loading says so, if the file matters.
        return digests


class Catalog:
    """The plugins within reach of the bundle at `root`. The nearest of one name wins."""

    def __init__(self, root: Path | None) -> None:
        self._root = root

    def __iter__(self) -> Iterator[Plugin]:
        """Nearest first, with those that are hidden or broken. Farther places are read late."""
        yield from self.embedded
        yield from self._at_home
        yield from self._installed
        yield from _built_in()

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

        points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda p: (p.name, p.value))
        return [_from_entry_point(point) for point in points]

    def find(self, name: str) -> Plugin:
        plugin = next((plugin for plugin in self if plugin.name == name), None)
        if plugin is None:
            raise PluginError(name, self._why_not_found(name))
        if plugin.problem:
            raise PluginError(name, plugin.problem)
        for other in self._at_home if plugin.origin == "home" else self.embedded:
            if (
                other.name == name
                and other.folder.parent == plugin.folder.parent
                and other != plugin
            ):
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
        problem = f"{path}: {' '.join(describe(error))}"
    return Plugin(name, origin, folder, PluginManifest(), problem=problem)


def _from_entry_point(point: "EntryPoint") -> Plugin:
    """It names a package that holds a manifest, or else a module, or a class in one."""
    path = _locate(point.module)
    if path is None:
        problem = f"its entry point names the module '{point.module}', which is not installed."
        return Plugin(
            point.name, "installed", Path(point.module), PluginManifest(), problem=problem
        )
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
    """A package's folder or a module's file. Asking for a dotted name would import its parents."""
    from importlib.util import find_spec

    top, *inner = module.split(".")
    if (spec := find_spec(top)) is None:
        return None
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    places += [place.with_suffix(".py") for place in places]
    if spec.origin and not inner:
        places.append(Path(spec.origin))
    return next((place for place in places if place.exists()), None)


def _built_in() -> Iterator[Plugin]:
    for name, class_name in _BUILT_IN.items():
        fields = {"type": "event", "entry": "triggers.py", "operators": [class_name]}
        manifest = PluginManifest.model_validate(fields)
        yield Plugin(name, "built-in", Path(__file__).parent, manifest, f"{__package__}.triggers")
