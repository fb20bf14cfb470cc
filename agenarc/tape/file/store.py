"""Keeps large values once for all the tapes of a folder, each in a file of `_shared/`.

A file is named by its value, and never changes. So recorders need no lock, branches merge, and
recording one tape again cannot change what another one says that it was asked.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenarc._base import documents
from agenarc._base.paths import TAPE_FOLDER_SUFFIXES, TAPE_SUFFIX, lineage_of
from agenarc.errors import FileError

STORE_FOLDER = "_shared"
STORED_NAME = re.compile(r"[a-z_]{1,40}-([0-9a-f]{16})\.yaml")
_HEADING = "# Tapes refer to this value by its checksum. Do not edit it.\n"

ReadFile = Callable[[Path], str]
"""Gives the text of a file, or raises FileError."""


class StoredValueLost(FileError):
    """A file that a tape refers to is missing or changed. Recording the tape again mends it."""


def store_of(tape_path: Path) -> Path:
    """Gives the folder of a tape's stored values. All of a case's tapes use the one beside it."""
    tape = tape_path.resolve() if tape_path.is_symlink() else tape_path
    top = lineage_of(tape)[-1].parent
    if top.name in ("", "..") and top.resolve().suffix in TAPE_FOLDER_SUFFIXES:
        top = lineage_of(tape.resolve())[-1].parent
    return top / STORE_FOLDER


def stored_name(label: str, value: Any) -> str:
    """Names a value's file. A label's number is left out, as it differs from tape to tape."""
    return f"{re.sub('[^a-z_]', '', label.lower())[:40] or 'value'}-{_checksum(value)}.yaml"


def read_stored_file(path: Path) -> str:
    """Reads a file of the store, and nothing that it may link to."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise FileError(path, "is not a plain file.")
    return documents.read_text(path)


def read_value(name: str, tape_path: Path, read: ReadFile) -> Any:
    """Reads a value that a tape refers to, or raises a FileError about that tape."""
    if not (named := STORED_NAME.fullmatch(name)):
        problem = f"`stored` must name a file of {STORE_FOLDER}/, with no folder. Undo the edit."
        raise FileError(tape_path, problem)
    path = store_of(tape_path) / name
    try:
        text = read(path)
    except FileError as error:
        raise StoredValueLost(
            tape_path,
            f"it needs {path}, which cannot be had ({error.problem.partition('.')[0]}). Copy that "
            "file from where the tape came from, restore it from version control, or record again.",
        ) from None
    with suppress(FileError, TypeError, KeyError):
        value = documents.parse_yaml(text, path)["value"]
        if _checksum(value) == named[1]:
            return value
    raise StoredValueLost(
        tape_path,
        f"it needs {path}, which was changed since the recording. Restore that file from version "
        "control, or record again. To change a prompt, change the agent and use `tape accept`.",
    )


def write_values(values: Mapping[str, Any], tape_path: Path) -> None:
    """Writes each value that the store lacks, or holds in a damaged file."""
    for name, value in values.items():
        try:
            read_value(name, tape_path, read_stored_file)
        except StoredValueLost:
            if (path := store_of(tape_path) / name).is_symlink():
                path.unlink()
            documents.write_atomically(path, _HEADING + documents.format_yaml({"value": value}))


def unused_values(folder: Path, without: Collection[Path] = ()) -> list[Path]:
    """Lists the stored files under a folder that no tape names, but for the tapes in `without`.

    A tape is searched as text, so that a copy or one that does not open keeps its values too.
    """
    gone, unused = {path.resolve() for path in without}, list[Path]()
    for store in sorted(folder.rglob(STORE_FOLDER)):
        if store.is_symlink() or not store.is_dir():  # tapes elsewhere may use a linked one
            continue
        folders = [store.parent]
        for suffix in TAPE_FOLDER_SUFFIXES:
            folders += [inner for outer in folders for inner in outer.glob(f"*{suffix}")]
        tapes = [tape for beside in folders for tape in beside.glob(f"*{TAPE_SUFFIX}*")]
        with suppress(OSError):  # what cannot be read may name any
            contents = (t.read_bytes() for t in tapes if t.is_file() and t.resolve() not in gone)
            texts = (content.replace(b"\0", b"").decode("latin-1") for content in contents)
            used = {found for text in texts for found in re.findall(r"-(\w{16})\.yaml", text)}
            files = ((path, STORED_NAME.fullmatch(path.name)) for path in sorted(store.iterdir()))
            unused += [path for path, named in files if named and named[1] not in used]
    return unused


def _checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
