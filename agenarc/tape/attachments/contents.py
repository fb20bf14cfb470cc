"""What has been read in a file, and in the files within it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from agenarc._base.table_cells import heads_credentials

_MOST_BYTES_UNPACKED = 64 * 2**20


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
        """Reads columns under headings, and a label beside its value."""
        headings = rows[0] if rows else []
        if any(heads_credentials(cell) for row in rows for cell in row):
            width = max(map(len, rows))
            even = [row + [""] * (width - len(row)) for row in rows]
            self.tables += [even, {"columns": even[0], "rows": even[1:]}]
        values = [n for n, heading in enumerate(headings) if n and heading.lower() == "value"]
        for row in rows:
            pair = row[values[0] - 1 : values[0] + 1] if values else list(filter(None, row))
            if len(pair) == 2 and heads_credentials(pair[0].rstrip(":")):
                self.tables.append([pair[0].rstrip(":"), pair[1]])
        self.add_lines(
            f"{a} {b}" for row in rows for a, b in pairwise(row) if a.endswith((":", "\uff1a"))
        )

    def count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > _MOST_BYTES_UNPACKED:
            raise FileTooLarge

    def all_of(self, file: Any) -> bytes:
        """Reads a file that is being unpacked, as far as it goes if it is cut short."""
        pieces = []
        with suppress(EOFError, OSError):
            while piece := file.read1(2**16):
                self.count(len(piece))
                pieces.append(piece)
        return b"".join(pieces)
