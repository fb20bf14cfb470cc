"""Finds the dialects, interceptors, targets, checks and reports of all installed packages."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib import metadata
from typing import Generic, TypeVar

from agenarc.errors import AgenArcError, describe_error, did_you_mean

T = TypeVar("T")


@cache
def _installed() -> list[metadata.EntryPoint]:
    """Parses only the packages that extend AgenArc, in half the time of `entry_points()`."""
    by_package: dict[str, metadata.EntryPoints] = {}
    for package in metadata.distributions():
        if "[agenarc." in (package.read_text("entry_points.txt") or ""):
            by_package.setdefault(package.name, package.entry_points)  # The first on the path wins.
    return [entry for entries in by_package.values() for entry in entries]


class ExtensionError(AgenArcError):
    """An entry point is missing, is claimed by two packages, or does not load."""


class Seam(Mapping[str, type[T]], Generic[T]):
    """The subclasses of `base` in one entry-point group, each imported when first asked for."""

    def __init__(self, group: str, base: type[T]) -> None:
        self._group = group
        self._base = base
        self._loaded: dict[str, type[T]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    @cached_property
    def _entries(self) -> dict[str, list[metadata.EntryPoint]]:
        """Sorted by name, so that nothing depends on the order in which packages were installed."""
        entries: dict[str, list[metadata.EntryPoint]] = {}
        for entry in sorted(_installed(), key=lambda entry: entry.name):
            if entry.group == self._group:
                entries.setdefault(entry.name, []).append(entry)
        if not any(_is_built_in(e) for named in entries.values() for e in named):
            problem = f"AgenArc's own entries in {self._group} are not installed."
            raise ExtensionError(f"{problem} In its clone, run: pip install -e .")
        return entries

    def __getitem__(self, name: str) -> type[T]:
        if name in self._loaded:
            return self._loaded[name]
        if name not in self:
            advice = did_you_mean(name, self) or f" It has: {', '.join(self)}."
            raise ExtensionError(f"There is no '{name}' in {self._group}.{advice}")
        # Of rivals, the blame goes to one that is not our own.
        entry, *rivals = sorted(self._entries[name], key=_is_built_in)
        try:
            if rivals:
                raise ValueError(f"{rivals[0].value} has the same name")
            if not (isinstance(found := entry.load(), type) and issubclass(found, self._base)):
                raise TypeError(f"it is not a subclass of {self._base.__name__}")
        except AgenArcError:
            raise
        except Exception as error:
            package = entry.dist.name if entry.dist else entry.module
            raise ExtensionError(
                f"'{name}' of {self._group} ({entry.value}) cannot be used: "
                f"{describe_error(error)}. Mend or uninstall the package {package}."
            ) from error
        return self._loaded.setdefault(name, found)


def _is_built_in(entry: metadata.EntryPoint) -> bool:
    return entry.module.startswith("agenarc.")
