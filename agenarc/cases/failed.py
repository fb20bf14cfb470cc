"""Remembers which cases did not pass when they were last run on this machine."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from agenarc.cases.file.case import Case
from agenarc.config import home


class FailedCases:
    """The cases that `--failed` chooses.

    Each is an empty file in the home folder, named by a hash. So nothing enters the checkout, no
    row can be read there, and runs of different cases never undo each other's notes.
    """

    def __init__(self) -> None:
        self._listed: dict[str, set[str]] = {}

    @staticmethod
    def marks_of(case: Case) -> list[str]:
        """Names a case. A row with no id may be moved or edited, so it has two names."""
        names = [case.name]
        if case.row_id and not case.cells.get("id"):
            names.append(json.dumps([case.cells, case.variant], default=str))
        return [f"{_mark_of_file(case.path)}/{_hashed(name)}" for name in names]

    def has(self, marks: Sequence[str]) -> bool:
        """Whether the case with these marks did not pass."""
        return any(mark in self._beside(mark) for mark in marks)

    def note(self, marks: Sequence[str], has_passed: bool) -> None:
        """Enters how a case went. A home folder that cannot be written must not fail a run."""
        if has_passed and not self.has(marks):
            return
        with suppress(OSError, RuntimeError):
            for file in (_folder() / mark for mark in marks):
                if has_passed:
                    file.unlink(missing_ok=True)
                else:
                    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    file.touch()

    def _beside(self, mark: str) -> set[str]:
        if (of_file := mark.partition("/")[0]) not in self._listed:
            self._listed[of_file] = set()
            with suppress(OSError, RuntimeError):
                names = os.listdir(_folder() / of_file)  # noqa: PTH208
                self._listed[of_file] = {f"{of_file}/{name}" for name in names}
        return self._listed[of_file]


def _folder() -> Path:
    return home() / "failed"


@lru_cache(maxsize=16)
def _mark_of_file(path: Path) -> str:
    return _hashed(str(path.resolve()))


def _hashed(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
