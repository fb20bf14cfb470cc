"""Reaches the text that a request or response holds in another form: in base64, or as tokens."""

import base64
from collections.abc import Callable
from typing import Any

from agenarc._base.patterns import lazy_pattern
from agenarc._base.secrets import Edit, apply_edits

_BASE64 = lazy_pattern(r"(?:data:[\w/+.;=-]*;base64,)?([A-Za-z0-9+/_\n-]{10,}+={0,2})\n?")
_TOKENS = lazy_pattern(r'"logprobs(?:Result)?": ?[\[{]')
_WITHOUT_TEXT = {"token": "", "tokenId": 0, "bytes": None, "tokens": []}


def edits_in_base64(text: str, editor: Callable[[str, None], list[Edit]]) -> list[Edit]:
    """Edits the text that base64 spells, as that of an attachment or a tool's bytes may."""
    if not (found := _BASE64.fullmatch(text)):
        return []
    try:
        plain = base64.urlsafe_b64decode(found[1]).decode()
    except ValueError:
        return []
    if "\0" in plain or not (edits := editor(plain, None)):
        return []
    encode = base64.urlsafe_b64encode if {*"-_"} & {*found[1]} else base64.b64encode
    return [(*found.span(1), encode(apply_edits(plain, edits).encode()).decode())]


def lists_tokens(content: bytes) -> bool:
    return b"logprobs" in content and _TOKENS.search(content.decode("latin-1")) is not None


def without_tokens(data: Any, is_within: bool = False) -> Any:
    """Keeps of a reply's log probabilities only the numbers, since its tokens spell its text."""
    if isinstance(data, list):
        return [without_tokens(item, is_within) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: _WITHOUT_TEXT[key]
        if is_within and key in _WITHOUT_TEXT
        else without_tokens(value, is_within or key.startswith("logprobs"))
        for key, value in data.items()
    }
