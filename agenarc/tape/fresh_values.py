"""Pairs the ids and paths of one playing with another's, as a model would copy them."""

import re
from collections.abc import Iterable, Mapping

_WORD = re.compile(r"[\w-]+")
_SHORTEST = 6  # a shorter word that differs would be replaced where it is not meant


class FreshValues:
    """Learns, from what the model is told, what stands in place of the first playing's values.

    `heard` is what it was told then, and `fresh` has the words of it that are new on each run.
    With None, any that differ are.
    """

    def __init__(self, heard: Iterable[str], fresh: frozenset[str] | None) -> None:
        self.learnt: dict[str, str] = {}
        self._fresh, self._seen = fresh, set[str]()
        worded = {text: _WORD.findall(text) for text in heard if fresh is None or fresh}
        self._known = {word for words in worded.values() for word in words}
        self._awaited = {t: w for t, w in worded.items() if fresh is None or fresh & set(w)}

    def hear(self, texts: Iterable[str]) -> None:
        for text in texts if self._awaited else ():
            if text not in self._seen and self._awaited.pop(text, None) is None:
                words = _WORD.findall(text)
                if not self._pair_by_place(words):
                    self._pair_by_length(words)
            self._seen.add(text)

    def _pair_by_place(self, words: list[str]) -> bool:
        """Finds the awaited text that has the same words in most places."""
        alike = {
            text: {old: new for old, new in zip(earlier, words, strict=True) if old != new}
            for text, earlier in self._awaited.items()
            if len(earlier) == len(words)
        }
        text = min(alike, key=lambda one: len(alike[one]), default=None)
        if text is None or len(differing := alike[text]) > max(len(words) // 2, 1):
            return False
        fresh = differing.keys() if self._fresh is None else self._fresh
        self.learnt |= {old: new for old, new in differing.items() if old in fresh}
        del self._awaited[text]
        return True

    def _pair_by_length(self, words: list[str]) -> None:
        """Finds the ids in a text whose other words a changed argument has moved."""
        known = self._known | set(self.learnt.values())
        unknown = [word for word in dict.fromkeys(words) if word not in known]
        for text, earlier in self._awaited.items() if self._fresh else ():
            due = [w for w in dict.fromkeys(earlier) if w in (self._fresh or ())]
            left, pairs = list(unknown), {}
            for old in (word for word in due if word not in self.learnt):
                if new := next((word for word in left if len(word) == len(old) >= _SHORTEST), None):
                    pairs[old] = left.pop(left.index(new))
            if pairs:
                self.learnt |= pairs
                del self._awaited[text]
                return

    def put_in(self, text: str, named: Mapping[str, object]) -> str:
        pairs = {
            old: new
            for old, new in {**named, **self.learnt}.items()
            if isinstance(new, str) and old != new and len(old) >= _SHORTEST
            if old in text
        }
        if not pairs:
            return text
        longest_first = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))
        return re.sub(longest_first, lambda found: pairs[found[0]], text)
