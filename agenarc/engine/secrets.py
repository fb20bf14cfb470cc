"""Stores the secrets that are known by their names, so that reading can put them back."""

import re
from collections.abc import Mapping
from copy import copy
from typing import Any

from agenarc._base.secrets import MIN_SECRET_LENGTH, REDACTED, Secrets
from agenarc._base.values import Codec, tagged


class SecretCodec(Codec):
    """Stores each of `named_secrets` as its name, which must mean the same in a later process."""

    def __init__(self, named_secrets: Mapping[str, str], secrets: Secrets | None = None) -> None:
        self._values = named_secrets
        self._names = {v: name for name, v in self._values.items() if len(v) >= MIN_SECRET_LENGTH}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._splitter = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        # A copy, since a variable that is stored by name need not be hidden from the user.
        self.secrets = copy(secrets) if secrets else Secrets()
        self.secrets.add(self._names)

    def encode_text(self, text: str) -> Any:
        if len(text) < MIN_SECRET_LENGTH:
            return text
        pieces = self._splitter.split(text)
        pieces[::2] = map(self.without_other_keys, pieces[::2])
        if len(pieces) == 1:
            return pieces[0]
        pieces[1::2] = [self._names[secret] for secret in pieces[1::2]]
        return tagged("secrets", pieces)

    def without_other_keys(self, text: str) -> str:
        """Gives the stored form of text that may hold something shaped like a key, with no name."""
        return self.secrets.text(text)

    def missing_secret(self, name: str) -> str:
        """Gives what stands for a stored secret that is no longer set."""
        return REDACTED

    def decode_tagged(self, kind: str, content: Any) -> Any:
        if kind != "secrets":
            return super().decode_tagged(kind, content)
        pieces = list(content)
        pieces[1::2] = [self._values.get(n) or self.missing_secret(n) for n in content[1::2]]
        return "".join(pieces)
