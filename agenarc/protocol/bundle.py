"""Opens a bundle: a folder, a zip, or a bare flow file."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from agenarc._base.documents import read_text
from agenarc._base.values import parse_json
from agenarc.errors import FileError, did_you_mean
from agenarc.protocol.parsing import read_flow, read_manifest
from agenarc.protocol.problems import Problem, ProblemLog
from agenarc.protocol.schema import Flow, Manifest

FLOW_FILE = "flow.json"
MANIFEST_FILE = "manifest.json"


class Location(NamedTuple):
    """Where a bundle is."""

    path: Path
    """What to open. For a bundle inside a zip, this is in a temporary folder."""
    name: str
    """Its path as the user would write it."""
    identity: str
    """The same for every way of naming this bundle, and on every run."""
    zipped: bool = False

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Location":
        real = Path(os.path.realpath(path))
        return cls(real, os.path.normpath(path), str(real))


class Bundle(NamedTuple):
    """An opened bundle, with its manifest and its flow."""

    location: Location
    root: Path | None
    """The folder that holds its files. A bare flow has none."""
    zipped: bool
    manifest: Manifest
    flow_file: str
    """The flow's file, for messages."""
    flow_text: str
    flow: Flow


def inside(root: Path, relative: str) -> Path | None:
    """Gives the real path of `relative`, or None if it or a link on the way leaves `root`."""
    if "\0" in relative:
        return None
    path = Path(os.path.realpath(root / relative))
    return path if path.is_relative_to(root) else None


class Opener:
    """Opens a bundle and its children. `cleanup` owns the folders that zips are unpacked into.

    `drafts` has other text for flow files, which need not exist yet. A file in a zip has the path
    that it would have if the zip were a folder.
    """

    def __init__(
        self, cleanup: ExitStack, problems: list[Problem], drafts: dict[Path, str] | None = None
    ) -> None:
        self._drafts = drafts or {}
        self._cleanup = cleanup
        self.problems = problems
        self._unpacked_bytes = 0

    def open(self, location: Location) -> Bundle:
        path = location.path
        is_new = path / FLOW_FILE in self._drafts and not os.path.isfile(path)  # noqa: PTH113
        if is_new or os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on an overlong name)
            return self._read(location, path, location.zipped)
        if path not in self._drafts and not os.path.isfile(path):  # noqa: PTH113
            siblings = (p.name for p in path.parent.glob("*"))
            raise FileError(location.name, f"no such bundle.{did_you_mean(path.name, siblings)}")
        if path.suffix.lower() == ".json":
            flow = self._flow(path, location.name, Path(location.identity))
            return Bundle(location, None, False, Manifest(), *flow)
        return self._read(location, self._unpack(location), True)

    def _unpack(self, location: Location) -> Path:
        from tempfile import TemporaryDirectory

        from agenarc.protocol.archive import check_size, unpack

        folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="agenarc-"))).resolve()
        self._unpacked_bytes += unpack(location.path, location.name, folder)
        check_size(location.name, 0, self._unpacked_bytes)  # Zips may hold zips.
        if _holds_a_bundle(folder):
            return folder
        roots = [child for child in sorted(folder.iterdir()) if _holds_a_bundle(child)]
        if len(roots) > 1:
            names = ", ".join(root.name for root in roots)
            raise FileError(location.name, f"holds several bundles ({names}); zip only one")
        return roots[0] if roots else folder

    def _read(self, location: Location, root: Path, zipped: bool) -> Bundle:
        manifest, draft = Manifest(), self._drafts.get(root / MANIFEST_FILE)
        if draft or os.path.lexists(root / MANIFEST_FILE):
            name = f"{location.name}/{MANIFEST_FILE}"
            try:
                data = parse_json(draft or _text(_member(root, MANIFEST_FILE, name), name), name)
                manifest = read_manifest(data, ProblemLog(name, self.problems))
            except FileError as error:
                self.problems.append(Problem.of(error))
        name = f"{location.name}/{manifest.entry}"
        path = _member(root, manifest.entry, name)
        if path not in self._drafts and not path.is_file():
            hint = did_you_mean(manifest.entry, (p.name for p in root.glob("*.json")))
            raise FileError(location.name, f"not a bundle: it has no {manifest.entry}.{hint}")
        known_as = Path(location.identity, manifest.entry) if zipped else path
        return Bundle(location, root, zipped, manifest, *self._flow(path, name, known_as))

    def _flow(self, path: Path, name: str, known_as: Path) -> tuple[str, str, Flow]:
        text = self._drafts[known_as] if known_as in self._drafts else _text(path, name)
        return name, text, read_flow(parse_json(text, name), ProblemLog(name, self.problems))


def _holds_a_bundle(folder: Path) -> bool:
    return (folder / FLOW_FILE).is_file() or (folder / MANIFEST_FILE).is_file()


def _member(root: Path, relative: str, name: str) -> Path:
    path = inside(root, relative)
    if path is None:
        raise FileError(name, "this path or link leaves the bundle")
    return path


def _text(path: Path, name: str) -> str:
    try:
        return read_text(path)
    except FileError as error:
        raise FileError(name, error.problem, error.line) from error
