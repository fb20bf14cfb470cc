"""Where a case's takes lie: the first is its usual tape, and take N is `NAME.takes/N.tape.yaml`."""

import os
import re
from pathlib import Path

from agenarc._base.documents import read_text, write_atomically
from agenarc._base.paths import TAKES_COUNT, TAKES_SUFFIX, TAPE_SUFFIX, folder_beside
from agenarc.errors import FileError

MAX_TAKES = 1000
_NUMBERED = re.compile(rf"([1-9][0-9]{{0,8}}){re.escape(TAPE_SUFFIX)}")
_UNFINISHED = (".journal", ".unproven")
_ABOUT_THE_COUNT = (
    "# How many takes were recorded. To keep fewer, delete the last ones and lower this.\n"
)


def path_of_take(first: Path, number: int) -> Path:
    """Gives the place of a take, from that of the first."""
    return first if number == 1 else folder_beside(first, TAKES_SUFFIX) / f"{number}{TAPE_SUFFIX}"


def path_of_count(first: Path) -> Path:
    """Gives the file that says how many takes were recorded, so that none is lost unnoticed."""
    return folder_beside(first, TAKES_SUFFIX) / TAKES_COUNT


def counted_takes(first: Path) -> int:
    """Gives the number in that file, or 0 if there is none."""
    if not os.path.lexists(path := path_of_count(first)):
        return 0
    written = re.sub("#.*", "", read_text(path)).strip()
    if not (re.fullmatch("[0-9]{1,4}", written) and 1 <= int(written) <= MAX_TAKES):
        raise FileError(path, f"expected the number of takes, from 1 to {MAX_TAKES}.")
    return int(written)


def count_takes(first: Path, declared: int | None) -> None:
    """Notes how many takes there are now, if that is more than the case or the file says."""
    count = max(later_takes(first), default=1)
    if count > max(declared or 1, counted_takes(first)):
        write_atomically(path_of_count(first), f"{_ABOUT_THE_COUNT}{count}\n")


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
