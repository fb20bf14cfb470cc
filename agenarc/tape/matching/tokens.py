"""The values in a text that may differ from run to run."""

import re
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from agenarc._base.secrets import is_opaque
from agenarc.tape.matching.clock import TIME
from agenarc.tape.scrubber import PLACEHOLDER

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
ANY = "any"
"""The kind of a value that is neither compared nor bound."""

_BUILT_IN = re.compile(
    rf"(?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) ) (?: (?P<uuid>{UUID}) | {TIME} ) (?![0-9a-z])",
    re.VERBOSE | re.ASCII,
)
_COULD_HOLD_BUILT_IN = re.compile(r"[0-9]{4}|-[0-9a-fA-F]{4}-")


class Token(NamedTuple):
    start: int
    end: int
    kind: str
    text: str


class Scanner:
    def __init__(self, volatile: Sequence[str]) -> None:
        self._volatile = [re.compile(pattern) for pattern in volatile]

    def scan(self, text: str, key: str | None = None) -> list[Token]:
        """Finds the tokens in order. In an overlap a placeholder wins, then the tape's pattern."""
        if is_opaque(text, key):
            return []
        found = [Token(*m.span(), f"made {m[1]}", m[0]) for m in PLACEHOLDER.finditer(text)]
        for number, pattern in enumerate(self._volatile):
            kind = ANY if ANY in pattern.groupindex else f"volatile {number}"
            _add(found, [Token(*m.span(), kind, m[0]) for m in pattern.finditer(text) if m[0]])
        if _COULD_HOLD_BUILT_IN.search(text):
            matches = _BUILT_IN.finditer(text)
            _add(found, [Token(*m.span(), m.lastgroup or "", m[0]) for m in matches])
        return found


def _add(found: list[Token], more: list[Token]) -> None:
    def is_free(token: Token) -> bool:
        at = bisect(found, token)
        is_clear_before = at == 0 or found[at - 1].end <= token.start
        return is_clear_before and (at == len(found) or token.end <= found[at].start)

    found += list(filter(is_free, more))
    found.sort()
