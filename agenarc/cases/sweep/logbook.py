"""What happened in the agent's own process. It is a file, since that process may be killed."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal

Happening = Literal["struck", "unseen", "unwatched", "began"]
"""The fault has struck; no function bears the name of its tool, or of another that was asked for;
a tool has begun."""


class Logbook:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "sweep.log"

    def add(self, what: Happening, *details: str | int) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps([what, *details]) + "\n")

    def entries(self, what: Happening) -> Counter[tuple[Any, ...]]:
        """Counts the details of all happenings of one kind."""
        lines = self._path.read_text("ascii").splitlines() if self._path.exists() else []
        return Counter(tuple(entry[1:]) for entry in map(json.loads, lines) if entry[0] == what)
