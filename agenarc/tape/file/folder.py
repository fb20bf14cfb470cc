"""Finds tapes by name and by folder, and knows which were used."""

import os
import re
from pathlib import Path

from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.project_files import files_around
from agenarc.errors import AgenArcError, FileError

_NAME = re.compile(r"\w[\w .-]{0,200}(?:/\w[\w .-]{0,200}){0,10}")

used_paths: set[Path] = set()
"""The tapes that this process has attached. A test run empties it, and lists the other tapes."""


def tape_named(name: str) -> Path:
    """Gives the file for a name from a client. It may not exist, but it is in the tape folder."""
    folder = Path(os.environ.get("AGENARC_TAPES") or "tapes")
    path = folder / (name.removesuffix(TAPE_SUFFIX) + TAPE_SUFFIX)
    if not _NAME.fullmatch(name) or not path.resolve().is_relative_to(folder.resolve()):
        raise AgenArcError(
            f"{name!r} is not a tape name: a name cannot leave the tape folder. "
            f"Use 'c1' for c1{TAPE_SUFFIX}, and set AGENARC_TAPES to choose the folder."
        )
    return path


def tapes_under(folder: Path) -> list[Path]:
    """Lists the tapes under a folder, but not those of an environment or a tool in it."""
    found = files_around(folder, folder, follows_links=False)
    return sorted(path for path in found if path.name.endswith(TAPE_SUFFIX))


def tapes_in(target: Path) -> list[Path]:
    """Lists every tape under a folder, or only the target if it is a file."""
    if not target.is_dir():
        return [target]
    if found := tapes_under(target):
        return found
    raise FileError(target, f"holds no tapes. Their names end in {TAPE_SUFFIX}.")
