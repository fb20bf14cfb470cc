"""The cases in a bundle, and whether anything that one of them depends on has changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest, sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agenarc._base.documents import read_text
from agenarc._base.paths import (
    CASE_SUFFIXES,
    SUITE_FILE,
    TAPE_FOLDER_SUFFIXES,
    TAPE_SUFFIX,
    folder_beside,
)
from agenarc._base.project_files import files_around, holds_many_projects, project_of
from agenarc._base.saves import MOST_FILES, Stamp, stamp
from agenarc._base.user_modules import stamps_of_packages, users_search_folders
from agenarc.cases import Case, load_cases
from agenarc.errors import AgenArcError, FileError
from agenarc.visualization.case_text import texts_in
from agenarc.visualization.workspace import LAYOUT_SUFFIX, Workspace

_SETTINGS = (".env", ".env.local", SUITE_FILE)


class ListedFile(NamedTuple):
    """A case file. Each of its `cases` is under an id: the file's name, its row and variant."""

    name: str
    cases: dict[str, Case]
    problem: str | None
    inputs: list[Path]
    """Itself, its rows and its tapes."""
    fingerprint: str = ""
    """Changes when its inputs do, or anything else in the bundle but other tests and the layout."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The further files that a run may have rested on, and their digest if none changed in it."""

    paths: tuple[Path, ...]
    digest: str | None


class CaseShelf:
    """Lists the cases. It reads files again only after a change, so it may be asked often."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._digests: dict[Path, tuple[Stamp, bytes]] = {}
        self._outside: list[Path] = []
        self._listed: list[ListedFile] = []
        self._stamps: dict[Path, Stamp] = {}

    def files(self) -> list[ListedFile]:
        workspace = self._workspace
        names = workspace.files() if workspace.takes_files else []
        names = [name for name in names if not name.endswith(LAYOUT_SUFFIX)]
        children = [file for root in self._outside for file in _files_at(root)]
        known = [*(workspace.root / name for name in names), *children]
        if names:  # The page is not shown hidden files, but a script may read them.
            unlisted = _files_under(workspace.root).difference(known)
            known += sorted(path for path in unlisted if not path.name.endswith(LAYOUT_SUFFIX))
        inputs = [path for file in self._listed for path in file.inputs]
        # A tape outside the bundle may get another take.
        tapes = (path for path in inputs if path.name.endswith(TAPE_SUFFIX))
        folders = (folder_beside(tape, suffix) for tape in tapes for suffix in TAPE_FOLDER_SUFFIXES)
        stamps = {path: stamp(path) for path in (*known, *inputs, *folders)}
        if stamps != self._stamps:
            self._stamps, self._listed = stamps, self._read(known)
        return self._listed

    def follow_children(self) -> None:
        """Adds the child bundles that lie outside this one to what every verdict depends on."""
        with suppress(AgenArcError), self._workspace.open_plan() as plan:
            roots = (member.bundle.location for member in plan.family())
            paths = (root.path for root in roots if not root.zipped)
            self._outside = [p for p in paths if not p.is_relative_to(self._workspace.root)]

    def surroundings(self, read: list[str], is_whole: bool, since_ns: int) -> Surroundings:
        """Takes what a run has `read`. If other processes had a part, any module may count."""
        root, here = self._workspace.root, Path.cwd()
        paths = {up / name for up in (here, root, *root.parents) for name in _SETTINGS}
        paths.update(map(Path, read))
        if not is_whole:
            near = {project_of(root, [here] * root.is_relative_to(here)), root.parent}
            for folder in near | users_search_folders():
                if not holds_many_projects(folder):
                    paths.update(path for path in _files_under(folder) if path.suffix == ".py")
        # A file that was edited during the run and is put back later was perhaps never tested.
        was_edited = any(found[-1] > since_ns for found in map(stamp, paths) if found)
        of_cases = {os.path.realpath(path) for file in self._listed for path in file.inputs}
        own = (path for path in paths if os.path.realpath(path) not in of_cases)
        further = tuple(sorted(path for path in own if not _is_of_a_test(path)))
        return Surroundings(further, None if was_edited else self._digest_with_packages(further))

    def unchanged(self, among: Iterable[Surroundings]) -> set[Surroundings]:
        return {each for each in among if each.digest == self._digest_with_packages(each.paths)}

    def _digest_with_packages(self, paths: Iterable[Path]) -> str:
        return f"{self._digest(paths)} {stamps_of_packages()}"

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
            now = stamp(path)
            if path not in self._digests or self._digests[path][0] != now:
                self._digests[path] = now, _content_digest(path)
            whole.update(bytes(path) + b"\0" + self._digests[path][1])
        return whole.hexdigest()


def _is_of_a_test(path: Path) -> bool:
    """Whether it is a case, a tape, or what a recording has set aside of a tape."""
    return path.name.endswith(CASE_SUFFIXES) or TAPE_SUFFIX in path.name


def _files_under(folder: Path) -> set[Path]:
    return set(islice(files_around(folder, folder, follows_links=False), MOST_FILES))


def _files_at(root: Path) -> list[Path]:
    found = sorted(root.rglob("*")) if root.is_dir() else [root]
    return [path for path in found if "__pycache__" not in path.parts]


def _content_digest(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").digest()
    return b""
