"""Finds the key of the stand-ins of `redact:`, without which nobody can test a guess at one."""

import os
from contextlib import suppress
from pathlib import Path

from agenarc._base.keys import key_in
from agenarc._base.project_files import project_of
from agenarc._base.redaction import RedactKey
from agenarc.config import home

VARIABLE = "AGENARC_REDACT_KEY"

_FOLDER, _NAME = ".agenarc", "redact.key"


def redact_key_for(tape_path: Path) -> RedactKey:
    """Gives the variable's key, or else that of the nearest key file, which it may have to make."""
    if given := os.environ.get(VARIABLE, "").strip():
        return RedactKey(os.fsencode(given), VARIABLE)
    folder = tape_path.parent.resolve()
    files = [up / _FOLDER / _NAME for up in (folder, *folder.parents)]
    with suppress(RuntimeError):  # a user without a home
        files.append(home() / _NAME)
    file = next(filter(os.path.isfile, files), None) or _new_file(folder) or files[-1]
    return RedactKey(key_in(file), str(file))


def _new_file(folder: Path) -> Path | None:
    """Gives a place at the top of the project that git ignores, if that can be written."""
    hidden = project_of(folder, [Path.cwd()]) / _FOLDER
    try:
        hidden.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (hidden / ".gitignore").open("a") as ignored:
            ignored.write(f"\n/.gitignore\n/{_NAME}\n")
    except OSError:
        return None
    return hidden / _NAME
