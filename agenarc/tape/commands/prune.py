"""Does `tape prune`, which moves tapes out of a project to where they can be had back."""

import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from agenarc._base.documents import read_text, write_atomically
from agenarc._base.paths import TAKES_COUNT, TAKES_SUFFIX, TAPE_FOLDER_SUFFIXES, TAPE_SUFFIX
from agenarc.config import home
from agenarc.errors import AgenArcError, FileError
from agenarc.tape.file.store import STORE_FOLDER, STORED_NAME, store_of
from agenarc.tape.recording.lock import TapeLock

_LIST = "removed.json"


def set_aside(files: Sequence[Path]) -> Path:
    """Removes tapes and shared values, once each has a copy in the folder that it returns."""
    files = [*files, *_counts_of(set(files))]
    needed = [value for file in files for value in _values_of(file) if value not in files]
    try:
        (pruned := _folder()).mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=pruned))
        copies = {
            f"{n}-{file.name}": file for n, file in enumerate(dict.fromkeys([*needed, *files]), 1)
        }
        for name, file in copies.items():
            write_atomically(folder / name, file.read_bytes(), mode=0o600)
        write_atomically(
            folder / _LIST, json.dumps({n: str(f) for n, f in copies.items()}, indent=1)
        )
    except (OSError, RuntimeError, FileError) as error:
        raise AgenArcError(f"Nothing was removed, as no copy could be kept: {error}") from None
    for file in files:  # tapes before their values, so that all that are left open
        try:
            with TapeLock(file):
                file.unlink()
        except OSError as error:
            raise FileError(file, f"cannot be removed: {error.strerror}.") from None
        with suppress(OSError):  # it is not empty
            for up in takewhile(_is_only_for_tapes, file.parents):
                up.rmdir()
    return folder


def put_back(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Undoes the latest pruning of these folders. Lists what is back, and what was in the way."""
    lists = sorted(_folder().glob(f"*/{_LIST}"), key=lambda path: path.stat().st_mtime_ns)
    for listed in reversed(lists):
        copies = {listed.with_name(n): Path(f) for n, f in json.loads(read_text(listed)).items()}
        if not any(f.is_relative_to(top.resolve()) for f in copies.values() for top in folders):
            continue
        back, blocked = [], []
        for copy, file in sorted(
            copies.items(), key=lambda pair: pair[1].parent.name != STORE_FOLDER
        ):
            if not file.exists():
                write_atomically(file, copy.read_bytes())
                back.append(file)
            elif file.read_bytes() != copy.read_bytes():
                blocked.append(copy)
        if blocked:
            listed.rename(listed.with_suffix(".undone"))
        else:
            shutil.rmtree(listed.parent)
        return back, blocked
    raise AgenArcError("Nothing was pruned from there on this machine. Look in version control.")


def _counts_of(going: set[Path]) -> list[Path]:
    """Lists the counts of the folders whose takes all go."""
    folders = sorted({file.parent for file in going if file.parent.suffix == TAKES_SUFFIX})
    emptied = (one for one in folders if going.issuperset(one.glob(f"*{TAPE_SUFFIX}")))
    return [count for folder in emptied if (count := folder / TAKES_COUNT).is_file()]


def _is_only_for_tapes(folder: Path) -> bool:
    return folder.suffix in TAPE_FOLDER_SUFFIXES or folder.name == STORE_FOLDER


def _folder() -> Path:
    return home() / "pruned"


def _values_of(tape: Path) -> list[Path]:
    """Lists the stored values that a tape names. They may be gone by the time it is put back."""
    with suppress(OSError):
        names = STORED_NAME.finditer(tape.read_text("latin-1"))
        return [path for name in names if (path := store_of(tape) / name[0]).is_file()]
    return []
