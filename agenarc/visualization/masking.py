"""Keeps keys away from the page without losing them from the files that it edits."""

import re
from secrets import token_hex

from agenarc._base.secrets import Secrets, apply_edits

_MASK = re.compile(r"\[hidden key [0-9a-f]{8}\]")


class Masks:
    """Shows a key in a file as a mask, which turns back into the key when the file is saved."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._masks: dict[str, str] = {}

    def hide(self, text: str) -> str:
        def mask(key: str) -> str:
            return self._masks.setdefault(key, f"[hidden key {token_hex(4)}]")

        spans = self._secrets.edits(text)
        return apply_edits(text, ((start, end, mask(text[start:end])) for start, end, _ in spans))

    def restore(self, text: str) -> str:
        keys = {mask: key for key, mask in self._masks.items()}
        return _MASK.sub(lambda found: keys.get(found[0], found[0]), text)
