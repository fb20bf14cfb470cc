"""What has been read in a file, and in the files within it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO, Any

_MOST_BYTES_UNPACKED = 64 * 2**20
_MOST_ROWS_ABOVE_HEADINGS = 5


class FileTooLarge(Exception):
    pass


@dataclass
class FileContents:
    texts: list[str] = field(default_factory=list)
    """What a person would read."""
    rejoined: list[str] = field(default_factory=list)
    """The same without the line breaks, one of which a page may have put within a value."""
    tables: list[Any] = field(default_factory=list)
    """As JSON data, in which a secret is known by its column."""
    raw: list[bytes] = field(default_factory=list)
    """Bytes that may fit a pattern by chance, such as pixels, offsets and markup."""
    has_closed_part: bool = False
    is_too_large: bool = False
    _unpacked: int = 0

    def add_lines(self, lines: Iterable[Any]) -> None:
        self.texts.append("\n".join(line for line in lines if isinstance(line, str)))

    def add_table(self, rows: Sequence[list[str]]) -> None:
        """Takes any of the first rows for the headings, and a cell like `Name:` for a label."""
        width = max(map(len, rows), default=0)
        even = [row + [""] * (width - len(row)) for row in rows]
        tops = enumerate(even[:_MOST_ROWS_ABOVE_HEADINGS], 1)
        self.tables += ({"columns": top, "rows": even[at:]} for at, top in tops)
        self.tables += (row for row in rows if len(row) == 2)
        self.add_lines(
            f"{a} {b}" for row in rows for a, b in pairwise(row) if a.endswith((":", "\uff1a"))
        )

    def count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > _MOST_BYTES_UNPACKED:
            raise FileTooLarge

    def all_of(self, file: IO[bytes]) -> bytes:
        """Reads a file that is being unpacked, as far as it goes if it is cut short."""
        pieces = []
        try:
            while piece := file.read(2**14):
                self.count(len(piece))
                pieces.append(piece)
        except (EOFError, OSError):
            self.has_closed_part = True
        return b"".join(pieces)
