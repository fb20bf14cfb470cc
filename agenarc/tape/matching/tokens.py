"""The values in a text that may differ from run to run."""

import re
from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from agenarc._base.secret_signs import is_opaque
from agenarc._base.text_edits import apply_edits
from agenarc.tape.made_values import PLACEHOLDER
from agenarc.tape.matching.clock import STAMP, TIME
from agenarc.tape.matching.forms import NUMBER, UUID, WORD_START, Form

ANY = "any"
"""The kind of a value that is neither compared nor bound."""

_COULD_HOLD_BUILT_IN = re.compile(r"[0-9]|-[0-9a-fA-F]{4}-|Mon|Tue|Wed|Thu|Fri|Sat|Sun|星期|周")
_SHORTEST_REWORDED = 4
_BARE_NUMBER = re.compile(NUMBER)


class Token(NamedTuple):
    start: int
    end: int
    kind: str
    text: str

    @property
    def may_be_an_id(self) -> bool:
        """Whether it is a time that a random number could look like."""
        return self.kind in ("epoch", "stamp") or (self.kind == "day" and self.text.isdigit())


class Scanner:
    def __init__(self, volatile: Sequence[str], forms: Iterable[Form] = ()) -> None:
        self._volatile = [re.compile(pattern) for pattern in volatile]
        self.forms: dict[str, Form] = {}
        """The forms of the values that were seen to vary, by the kind of their tokens."""
        self.add_forms(forms)

    def add_forms(self, forms: Iterable[Form]) -> None:
        # In a fixed order, the most telling first, so that every playing cuts a text alike.
        known = {*self.forms.values(), *forms}
        ordered = sorted(known, key=lambda form: (-form.length, -len(form.before), form))
        self.forms = {form.name: form for form in ordered}
        self._patterns = [(name, form.pattern()) for name, form in self.forms.items()]

    def scan(self, text: str, key: str | None = None) -> list[Token]:
        """Finds the tokens in order. In an overlap a placeholder wins, then the tape's pattern."""
        if is_opaque(text, key):
            return []
        found = [Token(*m.span(), f"made {m[1]}", m[0]) for m in PLACEHOLDER.finditer(text)]
        for number, pattern in enumerate(self._volatile):
            kind = ANY if ANY in pattern.groupindex else f"volatile {number}"
            _add(found, [Token(*m.span(), kind, m[0]) for m in pattern.finditer(text) if m[0]])
        built_in = _built_in_tokens(text)
        if self._patterns:
            _add(found, [token for token in built_in if not token.may_be_an_id])
            worded = with_key(text, key)
            lead = len(worded) - len(text)
            for kind, pattern in self._patterns:
                formed = pattern.finditer(worded, lead)
                _add(found, [Token(m.start() - lead, m.end() - lead, kind, m[0]) for m in formed])
            if any(token.may_be_an_id for token in built_in):
                taken = ((t.start, t.end, "x" * len(t.text)) for t in found)
                built_in = _built_in_tokens(apply_edits(text, taken))
        if built_in:
            _add(found, built_in)
        return found

    def scan_for(self, bound: Collection[str], text: str, key: str | None) -> list[Token]:
        """Finds the tokens and, in whatever wording, the `bound` ids that have a form."""
        found = self.scan(text, key)
        if not self.forms or is_opaque(text, key):
            return found
        found = [token for token in found if token.kind not in self.forms or token.text in bound]
        for kind, form in self.forms.items():
            starts = form.pattern_anywhere().finditer(text) if form.is_written_back else ()
            known = (m for m in starts if m[1] in bound and len(m[1]) >= _SHORTEST_REWORDED)
            for match in known:
                _add(found, [Token(*match.span(1), kind, match[1])])
        return found


def _built_in_tokens(text: str) -> list[Token]:
    matches = _built_in().finditer(text) if _COULD_HOLD_BUILT_IN.search(text) else ()
    return [Token(*m.span(), m.lastgroup or "stamp", m[0]) for m in matches]


@cache  # slow to compile, and a literal match needs none of it
def _built_in() -> re.Pattern[str]:
    values = rf"{WORD_START} (?: (?P<uuid>{UUID}) | {TIME} ) | (?<![0-9]) (?=20) {STAMP}"
    pattern = rf"(?=[0-9a-fA-FJMNOSTW星周]) (?: {values} ) (?![0-9a-z])"
    return re.compile(pattern, re.VERBOSE | re.ASCII)


def with_key(text: str, key: str | None) -> str:
    """Puts before a bare number its JSON key, which is all that says what it is."""
    return f"{key}={text}" if key and _BARE_NUMBER.fullmatch(text) else text


def _add(found: list[Token], more: list[Token]) -> None:
    def is_free(token: Token) -> bool:
        at = bisect(found, token)
        is_clear_before = at == 0 or found[at - 1].end <= token.start
        return is_clear_before and (at == len(found) or token.end <= found[at].start)

    found += list(filter(is_free, more))
    found.sort()
