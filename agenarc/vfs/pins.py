"""Keeps a long-lived flow on the prompts and scripts that it was validated with."""

import os
from pathlib import Path

Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Changes when the file does. None if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class Pins:
    """Shared by a bundle and its children. An edit on disk counts only once it is reloaded."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}
        # The pinned files that the flow itself rewrote, which need no reload.
        self.rewritten: dict[Path, Stamp] = {}

    def replace(self, path: Path, text: str | None) -> None:
        """The flow has written or deleted a file."""
        if self.texts.pop(path, None) is not None:
            self.rewritten[path] = stamp(path)
            if text is not None:
                self.texts[path] = text
