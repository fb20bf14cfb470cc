"""Finds the case files under a folder, and the files that were meant to be ones."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from agenarc._base.paths import CASE_SUFFIXES, TAPE_SUFFIX
from agenarc._base.project_files import is_foreign
from agenarc.errors import FileError

CASE_SESSION = "agenarc-case-run"
"""The name of the plugin that a pytest run has once it has found a case."""
_LEFT_BY_TOOLS = ("._", ".#")  # macOS's attributes, and Emacs's locks
_SET_ASIDE = re.compile(
    r"(?:~|#|\.(?:bak|backup|orig|rej|old|tmp|sw.|off|disabled|skip|"
    r"example|sample|template|j2|jinja2?|py[ci]?|md|rst|html|[jt]s|log))$"
)
_NEAR = re.compile(r"\.ya?ml\b|[._-](?:cases?|csae|caes)\b|^cases?\.")
_BYTES_READ = 2**18


def is_case_file(name: str) -> bool:
    return name.endswith(CASE_SUFFIXES) and not name.startswith(_LEFT_BY_TOOLS)


def is_misnamed_case(path: Path) -> bool:
    """Whether a file would not run only because of its name. One that is set aside is not."""
    name = path.name.lower()
    if is_case_file(name.strip()):
        return not is_case_file(path.name)
    if name.endswith(TAPE_SUFFIX) or not _NEAR.search(name) or _SET_ASIDE.search(name):
        return False
    if name.startswith(_LEFT_BY_TOOLS) or path.parent.name == ".ipynb_checkpoints":
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_BYTES_READ).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return False
    if not (b"expect" in start and b"target" in start and b"steps" in start):
        return False
    return _has_shape_of_case(start.decode(errors="replace"), path)


def _has_shape_of_case(text: str, path: Path) -> bool:
    from agenarc._base.documents import parse_yaml

    try:
        data = parse_yaml(text, path)
    except FileError:
        return all(re.search(f"^{key}:", text, re.MULTILINE) for key in ("target", "steps"))
    return isinstance(data, dict) and isinstance(data.get("target"), dict) and "steps" in data


def misnamed_error(path: Path) -> FileError:
    advice = "Name it NAME.case.yaml, or add .off to its name if it is not meant to run."
    return FileError(path, f"looks like a case, but its name would keep it from running. {advice}")


def case_files_in(folder: Path, unseen: list[FileError]) -> Iterator[Path]:
    """Lists every case file, misnamed ones too. Adds to `unseen` what cannot be searched.

    A folder that links also lead to is listed once, under its own name if that is in reach.
    """
    waiting, seen = deque([folder]), set[str]()
    while waiting:
        here = waiting.popleft()
        if (real := os.path.realpath(here)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(here) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            problem = f"cannot be searched for cases: {error.strerror}."
            unseen.append(FileError(here, f"{problem} Mend that, or name other folders."))
            continue
        for entry in entries:
            path = here / entry.name
            if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
                yield from _behind_broken_link(path, unseen)
            elif entry.is_dir():
                if not is_foreign(path):
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
            elif entry.is_file() and (is_case_file(entry.name) or is_misnamed_case(path)):
                yield path


def _behind_broken_link(path: Path, unseen: list[FileError]) -> Iterator[Path]:
    if is_case_file(path.name):
        yield path  # loading it says that it is missing
    elif "." not in path.name:
        problem = f"links to {path.readlink()}, which is missing and may hold cases."
        unseen.append(FileError(path, f"{problem} Mend or remove the link."))
