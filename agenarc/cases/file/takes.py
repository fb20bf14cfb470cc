"""Where a case's takes lie: the first is its usual tape, and take N is `NAME.takes/N.tape.yaml`."""

import os
import re
from pathlib import Path

from agenarc._base.paths import TAKES_SUFFIX, TAPE_SUFFIX, folder_beside
from agenarc.errors import FileError

MAX_TAKES = 1000
_NUMBERED = re.compile(rf"([1-9][0-9]{{0,8}}){re.escape(TAPE_SUFFIX)}")
_UNFINISHED = (".journal", ".unproven")


def path_of_take(first: Path, number: int) -> Path:
    """Gives the place of a take, from that of the first."""
    return first if number == 1 else folder_beside(first, TAKES_SUFFIX) / f"{number}{TAPE_SUFFIX}"


def later_takes(first: Path, with_unfinished: bool = False) -> list[int]:
    """Lists the numbers of the takes after the first. A tape there that is no take is an error."""
    folder = folder_beside(first, TAKES_SUFFIX)
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError as error:
        if not os.path.lexists(folder):
            return []
        raise FileError(folder, f"cannot be searched for takes: {error.strerror}.") from None
    if with_unfinished:
        names = [name.rpartition(".")[0] if name.endswith(_UNFINISHED) else name for name in names]
    numbers = set()
    for name in sorted(names):
        if (found := _NUMBERED.fullmatch(name)) and 2 <= int(found[1]) <= MAX_TAKES:
            numbers.add(int(found[1]))
        elif name.lower().endswith((".yaml", ".yml")) and not name.startswith("."):
            rule = f"Takes here are named 2{TAPE_SUFFIX} and up, to at most {MAX_TAKES}"
            advice = f"{rule}, and take 1 is {first.name}. Rename it, or move it away."
            raise FileError(folder / name, f"is no take, so it would not be played. {advice}")
    return sorted(numbers)
