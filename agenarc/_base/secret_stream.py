"""Hides secrets in text that arrives in pieces, between which one may be split."""

import string

from agenarc._base.patterns import lazy_pattern
from agenarc._base.secrets import Secrets
from agenarc._base.text_edits import apply_edits

# The last word of a stream may yet grow into a secret, so it waits unless it is short and plain.
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_PLAIN_WORD = lazy_pattern(r"(?:[A-Z]?[a-z']{0,8})[.,!?:;]*")
_LONGEST_WORD_HELD = 4096
_UNFINISHED_PRIVATE_KEY = lazy_pattern(
    r"-----BEGIN [A-Z ]{0,40}(?:-{0,5}|PRIVATE KEY-----[^-]*+-{0,5}[A-Z ]{0,40}-{0,4})\Z"
)


class SecretStream:
    """Holds back whatever may yet grow into a secret."""

    def __init__(self, secrets: Secrets, is_answer: bool = False) -> None:
        self._secrets, self._is_answer = secrets, is_answer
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
        ready = self._give(min(end, self._unfinished_from(text)))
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
        edits = self._secrets.edits(self._text, is_answer=self._is_answer)
        # A secret that reaches into what is held back waits with it.
        end = self._given = max(given, next((a for a, b, _ in edits if a < end < b), end))
        due = [(max(a - given, 0), b - given, new) for a, b, new in edits if given < b <= end]
        return apply_edits(self._text[given:end], due)

    def _unfinished_from(self, text: str) -> int:
        """Where a known secret or a private key begins that the text breaks off, else its end."""
        key = _UNFINISHED_PRIVATE_KEY.search(text)
        earliest = key.start() if key else len(text)
        for secret in self._secrets.spellings():
            start = text.find(secret[0], max(len(text) - len(secret) + 1, 0), earliest)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, earliest)
            earliest = earliest if start < 0 else start
        return earliest
