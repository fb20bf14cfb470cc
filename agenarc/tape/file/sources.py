"""The files that a run's requests may have come from, and which of them have changed since."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path

from agenarc._base.paths import CASE_SUFFIXES, TAPE_SUFFIX
from agenarc._base.project_files import files_around, holds_many_projects, is_report, project_of
from agenarc._base.user_modules import loaded_files
from agenarc.tape.file.git import ask_git
from agenarc.tape.file.store import STORE_FOLDER

_MOST_FILES = 10_000
_LARGEST_READ = 2**22
_ABOUT_THE_PROJECT = re.compile(r"(?:README|CHANGELOG|CONTRIBUTING|LICENSE)\b|\.git|flow\.layout\.")
_DATA_SUFFIXES = ("", ".json", ".jsonl", ".ndjson", ".csv", ".xml", ".html", ".png", ".pkl", ".bin")


def sources_of(tape: Path, named: Iterable[Path] = ()) -> list[Path]:
    """Lists the `named` files, the user's loaded modules, and the project around the tape.

    A child process may have read any file, so only those that cannot matter are left out.
    """
    folder = tape.resolve().parent
    known = [path.resolve() for path in (*named, *loaded_files())]
    started_in = filter(None, [os.environ.get("PWD"), os.path.realpath(os.curdir)])
    top = project_of(folder, [*known, *(p for p in map(Path, started_in) if p in folder.parents)])
    is_project = (top / ".git").exists() or not holds_many_projects(top)
    around = filter(_may_matter, files_around(folder, top) if is_project else ())
    own = (path for path in known if not path.is_relative_to(sys.prefix) or top in path.parents)
    return sorted({*own, *islice(around, _MOST_FILES)})


def stamp_of(paths: Iterable[Path]) -> str:
    """Gives a name that stays the same while none of the files is written to."""
    stamp = sha256()
    for path in paths:
        with suppress(OSError):
            about = path.stat()
            stamp.update(
                ascii((path, about.st_size, about.st_mtime_ns, about.st_ctime_ns)).encode()
            )
    return stamp.hexdigest()


def checksums_of(paths: Iterable[Path]) -> dict[str, str]:
    """Gives a checksum for each file, but those that are empty or are a run's own output."""
    checksums = {}
    for path in paths:
        with suppress(OSError):
            if path.stat().st_size and (checksum := _checksum(path)):
                checksums[str(path)] = checksum
    return checksums


def changed_among(checksums: Mapping[str, str]) -> list[Path]:
    """Lists the files that are gone or hold something else, but for data that git ignores."""
    changed = []
    for name, checksum in checksums.items():
        try:
            if _checksum(Path(name)) not in (checksum, None):
                changed.append(Path(name))
        except OSError:
            changed.append(Path(name))
    return [path for path in changed if not _is_ignored_data(path)]


def _may_matter(path: Path) -> bool:
    is_of_a_suite = (
        any(suffix in path.name for suffix in (TAPE_SUFFIX, *CASE_SUFFIXES))
        or path.parent.name == STORE_FOLDER
    )
    return not (is_of_a_suite or _ABOUT_THE_PROJECT.match(path.name))


def _checksum(path: Path) -> str | None:
    about = path.stat()
    with path.open("rb") as file:
        content = file.read(_LARGEST_READ)
    if is_report(path, content):
        return None
    rest = f" {about.st_size} {about.st_mtime_ns}" if about.st_size > _LARGEST_READ else ""
    return sha256(content).hexdigest()[:16] + rest


def _is_ignored_data(path: Path) -> bool:
    if path.suffix not in _DATA_SUFFIXES or path.name.startswith(".env"):
        return False
    with suppress(OSError):
        return ask_git(path.parent, "check-ignore", "--quiet", "--", str(path)) is not None
    return False
