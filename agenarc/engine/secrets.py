"""Keeps secrets out of what is stored, in ways that let reading put them back."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from agenarc._base.keys import key_in, seal, unseal
from agenarc._base.secrets import MIN_SECRET_LENGTH, REDACTED, Secrets
from agenarc._base.sqlite import StoreError
from agenarc._base.values import Codec, tagged

_SEALED = "sealed:"


class Vault:
    """Encrypts each record that holds a secret, or text that may be one, with its store's key."""

    def __init__(self, folder: Path | None) -> None:
        self._key_file = folder and folder / "store.key"

    @cached_property
    def _key(self) -> bytes:
        return key_in(self._key_file)

    def stored(self, record: str, secrets: Secrets) -> str:
        """Gives the form in which a record of JSON may be on the disk."""
        if self._key_file is None or self.is_sealed(record):
            return record
        secrets.add_fields(record)
        return self.sealed(record) if secrets.find(record) else record

    def sealed(self, record: str) -> str:
        """Encrypts a record whatever it holds, unless the store is off the disk."""
        if self._key_file is None or self.is_sealed(record):
            return record
        return _SEALED + seal(record, self._key)

    @staticmethod
    def is_sealed(stored: str) -> bool:
        return stored.startswith(_SEALED)

    def read(self, stored: str) -> str:
        """Gives back the record, or raises StoreError if its key is lost."""
        if not self.is_sealed(stored):
            return stored
        if (record := unseal(stored.removeprefix(_SEALED), self._key)) is None:
            advice = "Put the earlier file back, or move the store away."
            raise StoreError(f"{self._key_file}: is not the key of the store beside it. {advice}")
        return record


class SecretCodec(Codec):
    """Stores each of `named_secrets` as its name, which must mean the same in a later process."""

    def __init__(self, named_secrets: Mapping[str, str]) -> None:
        self._values = named_secrets
        self._names = {v: name for name, v in self._values.items() if len(v) >= MIN_SECRET_LENGTH}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._splitter = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def encode_text(self, text: str) -> Any:
        if len(text) < MIN_SECRET_LENGTH:
            return text
        pieces = self._splitter.split(text)
        if len(pieces) == 1:
            return pieces[0]
        pieces[1::2] = [self._names[secret] for secret in pieces[1::2]]
        return tagged("secrets", pieces)

    def missing_secret(self, name: str) -> str:
        """Gives what stands for a stored secret that is no longer set."""
        return REDACTED

    def decode_tagged(self, kind: str, content: Any) -> Any:
        if kind != "secrets":
            return super().decode_tagged(kind, content)
        pieces = list(content)
        pieces[1::2] = [self._values.get(n) or self.missing_secret(n) for n in content[1::2]]
        return "".join(pieces)
