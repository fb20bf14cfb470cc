"""Keeps a long-lived flow on the prompts and scripts that it was validated with."""

from pathlib import Path

from agenarc._base.saves import Stamp, stamp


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
