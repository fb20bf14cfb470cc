"""Finds the key of the stand-ins of `redact:`, without which nobody can test a guess at one."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agenarc._base.documents import read_text
from agenarc._base.keys import key_in
from agenarc._base.project_files import project_of
from agenarc._base.redaction import EMPTY_KEY, LACKING_KEY, Redaction, RedactKey
from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, FileError
from agenarc.tape.file.folder import tapes_under
from agenarc.tape.placeholders import stand_ins_in

VARIABLE = "AGENARC_REDACT_KEY"
KEY_FILE = ".agenarc/redact.key"
_SHORTEST_KEY = 16
_REFERENCE = re.compile(r"\$\{.*\}|^\$[A-Z_][A-Z\d_]*$|^\$\(.*\)$")
HOW_TO_GET_IT = (
    f"Set {VARIABLE} to the recording's key. Whoever recorded has it in that variable, or in the "
    f"project's {KEY_FILE}."
)


class KeyNeeded(AgenArcError):
    """This machine lacks the key with which to hide something, or to open a file."""


def redaction_for(secrets: Secrets, why: str) -> Redaction:
    """Gives what makes stand-ins, or says why a run with no pattern needs a key for them."""
    try:
        return secrets.with_key()
    except AgenArcError as error:
        raise KeyNeeded(f"{why}, and to hide it takes a key. {error}") from None


def redact_key_for(tape_path: Path, dotenv: Mapping[str, str], makes: bool) -> RedactKey:
    """Gives the variable's key, or else that of the nearest key file, which it `makes` if asked."""
    if given := os.environ.get(VARIABLE, "").strip() or dotenv.get(VARIABLE, "").strip():
        if _REFERENCE.search(given):  # as a key, that text would be no secret
            raise AgenArcError(
                f"{VARIABLE} names another variable, which is not expanded. Give it the key itself."
            )
        return _checked(RedactKey(given, VARIABLE), makes)
    folder = tape_path.parent.resolve()
    file = next(filter(os.path.lexists, (up / KEY_FILE for up in (folder, *folder.parents))), None)
    if not (file or makes):
        return LACKING_KEY
    file = file or _new_file(project_of(folder, [Path.cwd()]))
    _hide_from_git(file)
    if not (key := read_text(file).strip()):
        raise FileError(file, "is empty. Put your team's key for `redact:` in it, or remove it.")
    return _checked(RedactKey(key, str(file)), makes)


def _checked(key: RedactKey, is_to_write: bool) -> RedactKey:
    """Lets a key that could be guessed open older tapes, and make no new one."""
    if is_to_write and len(key.text or "") < _SHORTEST_KEY:
        raise AgenArcError(
            f"The key in {key.source} has under {_SHORTEST_KEY} characters, so is too weak. "
            "Set a random one, such as `openssl rand -hex 32` prints, and record the tapes again."
        )
    return key


def _new_file(project: Path) -> Path:
    file = project / KEY_FILE
    # A recording beside this one may have made the key meanwhile.
    if (tape := next(filter(_has_key, tapes_under(project)), None)) and not file.exists():
        raise AgenArcError(
            f"The stand-ins of {tape} were made with a key that this machine lacks, so nothing was "
            f"recorded. {HOW_TO_GET_IT} If it is lost, set a new one, and record all tapes again."
        )
    key_in(file)
    if not file.exists():
        raise FileError(file, f"cannot be written, and `redact:` needs a key. Set {VARIABLE}.")
    return file


def _has_key(tape: Path) -> bool:
    with suppress(FileError):
        return bool({found[1] for found in stand_ins_in(read_text(tape))} - {EMPTY_KEY.name})
    return False


def _hide_from_git(file: Path) -> None:
    """Does so for a file that was put there by hand too. One that is committed stays so."""
    ignored, line = file.with_name(".gitignore"), f"/{file.name}"
    with suppress(OSError, FileError):
        text = read_text(ignored) if ignored.exists() else None
        if text is None or file.name not in text:  # a line may also say to keep it
            with ignored.open("a") as rules:
                rules.write(f"{'/.gitignore' if text is None else ''}\n{line}\n")
