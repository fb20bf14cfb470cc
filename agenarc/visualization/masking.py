"""Keeps keys away from the page without losing them from the files that it edits."""

import re
import secrets

from agenarc.redaction import Redactor, apply_edits

_MASK = re.compile(r"\[hidden key [0-9a-f]{8}\]")


class Masks:
    """A key in a file is shown as a mask, which turns back into the key when the file is saved."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._masks: dict[str, str] = {}

    def hide(self, text: str) -> str:
        def mask(key: str) -> str:
            return self._masks.setdefault(key, f"[hidden key {secrets.token_hex(4)}]")

        spans = self._redactor.edits(text)
        return apply_edits(text, ((start, end, mask(text[start:end])) for start, end, _ in spans))

    def restore(self, text: str) -> str:
        keys = {mask: key for key, mask in self._masks.items()}
        return _MASK.sub(lambda found: keys.get(found[0], found[0]), text)
