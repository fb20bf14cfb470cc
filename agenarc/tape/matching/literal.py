"""The parts of a request that are matched, and their hash."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl, unquote

from agenarc.tape.dialects.registry import is_model_endpoint, provider_endpoint, recognise
from agenarc.tape.file.exchange import HISTORY_KEYS, Sent
from agenarc.tape.file.shared import Digests

ENDPOINT = "(endpoint)"
_KEY_PARAMETERS = {"key", "api_key", "api-key"}


class Matchable:
    """Reduces requests to what counts, given a tape's `ignore:` paths."""

    def __init__(self, ignore: Sequence[str]) -> None:
        self._ignored = [re.findall(r"[^.\[\]]+", path.removeprefix("$.")) for path in ignore]

    def fields(self, sent: Sent) -> dict[str, Any]:
        """Gives the body's own fields and, under names in brackets, what the URL says."""
        address = sent.address
        dialect = recognise(sent.method, address.path, sent.content)
        content = dialect.matched_fields(sent.for_dialect) if dialect else sent.content
        for ignored in self._ignored if sent.form == "body" else ():
            content = _without(content, ignored)
        if dialect:
            fields = content
            fields[ENDPOINT] = dialect.name
        else:
            fields = dict(content) if isinstance(content, dict) else {f"({sent.form})": content}
            endpoint = provider_endpoint(address.path) or address.path
            fields[ENDPOINT] = f"{sent.method} {unquote(endpoint)}"
        for name, value in (
            parse_qsl(address.query, keep_blank_values=True) if address.query else ()
        ):
            if [name] not in self._ignored and not (dialect and name in _KEY_PARAMETERS):
                fields.setdefault(f"(query {name})", []).append(value)
        return fields

    def key(self, sent: Sent, digests: Digests) -> bytes:
        """Makes a hash that literally equal requests share, on whatever host."""
        key, small = blake2b(digest_size=16), {}
        for name, value in sorted(self.fields(sent).items()):
            if name in HISTORY_KEYS and isinstance(value, list):
                small[name] = [len(value)]
                key.update(b"".join(map(digests.of, value)))
            elif isinstance(value, list | dict):
                small[name] = []
                key.update(digests.of(value))
            else:
                small[name] = value
        key.update(repr(small).encode())
        return key.digest()


def origin_of(sent: Sent) -> str | None:
    """Gives the host to match, or None for a provider, which may be reached at any address."""
    address = sent.address
    if sent.dialect or is_model_endpoint(address.path):
        return None
    prefix = address.path.removesuffix(provider_endpoint(address.path) or address.path)
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}".lower() + prefix


def _without(value: Any, path: list[str]) -> Any:
    if not path or not isinstance(value, dict | list):
        return value
    step, *rest = path
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {
        key: _without(item, rest) if step in ("*", str(key)) else item
        for key, item in entries
        if rest or step not in ("*", str(key))
    }
    return kept if isinstance(value, dict) else list(kept.values())
