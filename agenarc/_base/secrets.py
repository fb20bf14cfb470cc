"""Keeping secrets out of tapes, logs, checkpoints and reports."""

import json
import os
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from agenarc._base.text import shorten

REDACTED = "[REDACTED]"
MIN_SECRET_LENGTH = 12
"""Anything shorter is a dummy such as `test`, and removing it would damage ordinary text."""

# Each shape needs a left boundary and a long tail: `task-list` and `hf_model` are not keys.
_KEY_SHAPE = re.compile(
    r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}) )
    (?: (?:glpat|xox[abprs])-(?=[\w-]*[0-9A-Z])[\w-]{20,}
      | (?:sk|xai|pplx)-(?=[\w-]{0,200}?(?:[^\W_]{20}|\d[^\W_]{11}|[^\W_]{11}\d))[\w-]{20,}
      | (?:hf|gsk|r8|gh[pousr]|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}
      | (?:github_pat|lsv2)_\w{20,}
      | AIza[\w-]{35}
      | (?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9])
      | ya29\.[\w-]{20,}
      | eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}
    )
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----
      (?: [^-]+-----END\ [A-Z ]{0,20}PRIVATE\ KEY-----
        | [\w+/=\s]{64,}+ (?:-----END\ [A-Z ]{0,30})? \.\.\.  # as `shorten` leaves one
      )
    """,
    re.VERBOSE | re.ASCII,
)
# HTTP libraries put the whole URL into their exceptions.
_IN_URL = re.compile(
    r"""
      [?&] (?: [\w-]{0,30}(?:api[_-]?key|(?:access|private|auth|api)[_-]?token|secret|password)
             | key|token|appid|sig | code (?==[\w%.~+/=-]{40}) ) =
      ( (?=[\w%.~+/=-]{0,200}\d) [\w%.~+/=-]{11,} [\w=] )
    | :// [\w%.~+-]{0,100} : ( [^\s/@"'<>{}\[\]]{1,200} ) @
    """,
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_SHORTEST_PASSWORD = 6
# Where `shorten` may cut: after a space, a quote or a character that is not ASCII.
_WORD_BREAK = re.compile(r"[^!#-~]")
_LONGEST_HARMLESS_START = len("Bearer ")
# The last word of a stream may yet grow into a secret, so it waits unless it is short and plain.
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_PLAIN_WORD = re.compile(r"(?:[A-Z]?[a-z']{0,8})[.,!?:;]*")
_LONGEST_WORD_HELD = 4096
_UNFINISHED_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,40}(?:-{0,5}|PRIVATE KEY-----[^-]*+-{0,5}[A-Z ]{0,40}-{0,4})\Z"
)
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET|PASSWORD)$")
_MAYBE_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEY|PASS|PASSWD|AUTH|CREDENTIALS?|DSN|TOKEN)(?:_|$)"
)
_OPAQUE_KEYS = {"signature", "encrypted_content", "thought_signature", "thoughtSignature"}
_BASE64 = re.compile(r"data:[\w/+.;=-]*;base64,[\w+/=\s-]*|[A-Za-z0-9+/=]{256,}", re.ASCII)

Edit = tuple[int, int, str]
"""The start and end of a span of text, and what takes its place."""


def is_opaque(text: str, key: str | None = None) -> bool:
    """Whether text is a signature, encrypted or media, and so may match a key's shape by chance."""
    return key in _OPAQUE_KEYS or _BASE64.fullmatch(text) is not None


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def map_text(data: Any, change: Callable[[str, str | None], str], key: str | None = None) -> Any:
    """A copy of JSON data in which each string, keys too, went through `change(text, its key)`."""
    if isinstance(data, str):
        return change(data, key)
    if isinstance(data, dict):
        return {map_text(k, change): map_text(v, change, k) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [map_text(item, change, key) for item in data]
    return data


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return _SECRET_VARIABLE.search(name.upper()) is not None


def may_name_a_secret(name: str) -> bool:
    """Tests a name more widely than `is_secret_name`, for the variables that a bundle reads."""
    return is_secret_name(name) or _MAYBE_SECRET_VARIABLE.search(name.upper()) is not None


def environment_secrets(variables: Mapping[str, str] = os.environ) -> list[str]:
    """The values of variables with names like OPENAI_API_KEY or GITHUB_TOKEN."""
    return [variables.get(name, "") for name in variables if is_secret_name(name)]


class Secrets:
    """The secrets of one run. The player, the runtime and the reports all add to the same one.

    It hides the values that it was given, those of the environment's variables with secret names,
    and any string shaped like a well-known key.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._short: frozenset[str] = frozenset()
        self.add([*secrets, *environment_secrets()])

    @property
    def known(self) -> int:
        """A number that grows whenever it learns a secret."""
        return len(self._secrets) + len(self._short)

    def add(self, secrets: Iterable[str]) -> None:
        """Adds values, also as JSON and URLs spell them. Short ones are taken for dummies."""
        for secret in secrets:
            if len(secret) >= MIN_SECRET_LENGTH and secret not in self._secrets:
                escaped = json.dumps(secret)[1:-1]
                raw = secret.encode(errors="replace")
                forms = {secret, escaped, escaped.replace("/", "\\/"), *_cut_short(secret)}
                forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw), *_cut_short(escaped)}
                self._secrets |= forms  # With no call in this line, no other thread can cut in.

    def add_certain(self, secret: str) -> None:
        """Adds a value known to be real. A short one is hidden too, where it is a whole word."""
        self.add([secret])
        is_plain_word = secret.isalpha() and secret[1:].islower()
        if _SHORTEST_PASSWORD <= len(secret) < MIN_SECRET_LENGTH and not is_plain_word:
            forms = {secret, json.dumps(secret)[1:-1]}
            self._short |= forms

    def edits(self, text: str, key: str | None = None) -> list[Edit]:
        """The spans to remove, in order, with overlapping ones joined."""
        edits: list[Edit] = []
        for start, end in sorted(self._spans(text, key)):
            if edits and start < edits[-1][1]:
                start, earlier_end, _ = edits.pop()
                end = max(end, earlier_end)
            edits.append((start, end, REDACTED))
        return edits

    def text(self, text: str, key: str | None = None) -> str:
        """Gives the text with each secret replaced. `key` is its name in JSON data, if any."""
        return apply_edits(text, self.edits(text, key))

    def data(self, data: Any) -> Any:
        """Gives a copy of JSON data with the secrets in its strings and keys replaced."""
        return map_text(data, self.text)

    def shorten(self, text: str, limit: int) -> str:
        """Hides the secrets in the text, and then cuts it to about `limit` characters."""
        return shorten(self.text(text), limit)

    def stream(self) -> "SecretStream":
        """Makes a filter for text that arrives in pieces, between which a secret may be split."""
        return SecretStream(self)

    def unfinished_from(self, text: str) -> int:
        """Where a known secret or a private key begins that the text breaks off, else its end."""
        key = _UNFINISHED_PRIVATE_KEY.search(text)
        earliest = key.start() if key else len(text)
        for secret in self._secrets | self._short:
            start = text.find(secret[0], max(len(text) - len(secret) + 1, 0), earliest)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, earliest)
            earliest = earliest if start < 0 else start
        return earliest

    def _spans(self, text: str, key: str | None) -> Iterator[tuple[int, int]]:
        for secret in self._short:
            if secret in text and not is_opaque(text, key):
                word = rf"(?:(?<![^\W_])|(?<=\\[nrt])){re.escape(secret)}(?![^\W_])"
                yield from (found.span() for found in re.finditer(word, text))
        if len(text) < MIN_SECRET_LENGTH:
            return
        for secret in self._secrets:
            if secret in text:
                yield from (found.span() for found in re.finditer(re.escape(secret), text))
        if not is_opaque(text, key):
            yield from (found.span() for found in _KEY_SHAPE.finditer(text))
            if "=" in text or "@" in text:
                yield from (found.span(found.lastindex or 0) for found in _IN_URL.finditer(text))


def _cut_short(secret: str) -> Iterator[str]:
    """What `shorten` may leave of a secret of several words, if it comes to the text first."""
    breaks = _WORD_BREAK.finditer(secret, _LONGEST_HARMLESS_START)
    return (f"{secret[: found.end()]}..." for found in breaks)


class SecretStream:
    """Hides the secrets in streamed text, by holding back whatever may yet grow into one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        # The text that later pieces may still bear on, and how much of it has been given out.
        self._text = ""
        self._given = 0

    def add(self, piece: str) -> str:
        """Takes the next piece, and returns the text that can be shown now."""
        text = self._text = self._text + piece
        last_word = len(text.rstrip(_WORD_CHARACTERS))
        if len(text) - last_word > _LONGEST_WORD_HELD:
            last_word = len(text)
        end = len(text) if _PLAIN_WORD.fullmatch(text, last_word) else last_word
        ready = self._give(min(end, self._secrets.unfinished_from(text)))
        done = min(last_word, self._given)
        self._text, self._given = text[done:], self._given - done
        return ready

    def flush(self) -> str:
        """Ends the text, and returns what was held back. The next `add` begins another."""
        rest = self._give(len(self._text))
        self._text, self._given = "", 0
        return rest

    def _give(self, end: int) -> str:
        given = self._given
        if end <= given:
            return ""
        edits = self._secrets.edits(self._text)
        # A secret that reaches into what is held back waits with it.
        end = self._given = max(given, next((a for a, b, _ in edits if a < end < b), end))
        due = [(max(a - given, 0), b - given, new) for a, b, new in edits if given < b <= end]
        return apply_edits(self._text[given:end], due)
