"""Keeps a long-lived flow on the prompts and scripts that it was validated with."""

import os
from pathlib import Path

Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Gives a value that changes when the file does, or None if the file is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class Pins:
    """The texts that a bundle and its children have read. An edit counts only after a reload."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}
        # The pinned files that the flow itself rewrote, which need no reload.
        self.rewritten: dict[Path, Stamp] = {}

    def replace(self, path: Path, text: str | None) -> None:
        """Takes note that the flow has written a file, or with None deleted it."""
        if self.texts.pop(path, None) is not None:
            self.rewritten[path] = stamp(path)
            if text is not None:
                self.texts[path] = text
