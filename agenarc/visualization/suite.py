"""The cases in a bundle, and whether anything that one of them depends on has changed."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

from agenarc._base.documents import read_text
from agenarc._base.paths import CASE_SUFFIXES, TAPE_SUFFIX
from agenarc.cases import Case, load_cases
from agenarc.errors import AgenArcError, FileError
from agenarc.visualization.case_text import texts_in
from agenarc.visualization.workspace import LAYOUT_SUFFIX, Workspace

_Stamp = tuple[int, int, int] | None


class ListedFile(NamedTuple):
    """A case file. Each of its `cases` is under an id: the file's name, its row and variant."""

    name: str
    cases: dict[str, Case]
    problem: str | None
    inputs: list[Path]
    """Itself, its rows and its tapes."""
    fingerprint: str = ""
    """Changes when its inputs do, or anything else in the bundle but other tests and the layout."""


class CaseShelf:
    """Lists the cases. It reads files again only after a change, so it may be asked often."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._digests: dict[Path, tuple[_Stamp, bytes]] = {}
        self._outside: list[Path] = []
        self._listed: list[ListedFile] = []
        self._stamps: dict[Path, _Stamp] = {}

    def files(self) -> list[ListedFile]:
        workspace = self._workspace
        names = workspace.files() if workspace.takes_files else []
        names = [name for name in names if not name.endswith(LAYOUT_SUFFIX)]
        children = [file for root in self._outside for file in _files_at(root)]
        known = [*(workspace.root / name for name in names), *children]
        inputs = (path for file in self._listed for path in file.inputs)
        stamps = {path: _stamp_of(path) for path in (*known, *inputs)}
        if stamps != self._stamps:
            self._stamps, self._listed = stamps, self._read(known)
        return self._listed

    def follow_children(self) -> None:
        """Adds the child bundles that lie outside this one to what every verdict depends on."""
        with suppress(AgenArcError), self._workspace.open_plan() as plan:
            roots = (member.bundle.location for member in plan.family())
            paths = (root.path for root in roots if not root.zipped)
            self._outside = [p for p in paths if not p.is_relative_to(self._workspace.root)]

    def _read(self, known: list[Path]) -> list[ListedFile]:
        if not any(".case" in path.name.lower() for path in known):
            return []
        from agenarc.pytest_plugin import case_files_in

        workspace = self._workspace
        shared = self._digest(p for p in known if not _is_of_a_test(p))
        listed = []
        for path in sorted(set(known).intersection(case_files_in(workspace.root, []))):
            file = self._load(path)
            listed.append(file._replace(fingerprint=shared + self._digest(file.inputs)))
        return listed

    def _load(self, path: Path) -> ListedFile:
        name = self._workspace.name_of(path)
        try:
            self._workspace.locate(name)
            if not name.endswith(CASE_SUFFIXES):
                raise FileError(name, "looks like a case, but runs only if named NAME.case.yaml.")
            cases = load_cases(path)
            written = texts_in(read_text(path))
            rows = [path.parent / t.value for t in written if t.place == ("rows",) and not t.is_key]
            tapes = dict.fromkeys(tape for case in cases for tape in case.tapes())
        except AgenArcError as error:
            return ListedFile(name, {}, str(error).replace(str(path), name), [path])
        by_id = {case.address_in(name): case for case in cases}
        return ListedFile(name, by_id, None, [path, *rows, *tapes])

    def _digest(self, paths: Iterable[Path]) -> str:
        whole = sha256()
        for path in paths:
            stamp = _stamp_of(path)
            if path not in self._digests or self._digests[path][0] != stamp:
                self._digests[path] = stamp, _content_digest(path)
            whole.update(bytes(path) + b"\0" + self._digests[path][1])
        return whole.hexdigest()


def _is_of_a_test(path: Path) -> bool:
    """Whether it is a case, a tape, or what a recording has set aside of a tape."""
    return path.name.endswith(CASE_SUFFIXES) or TAPE_SUFFIX in path.name


def _files_at(root: Path) -> list[Path]:
    found = sorted(root.rglob("*")) if root.is_dir() else [root]
    return [path for path in found if "__pycache__" not in path.parts]


def _stamp_of(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _content_digest(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").digest()
    return b""
