"""Fits a recorded request's placeholders to the words that a live one has in their places."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from itertools import filterfalse, islice
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from agenarc._base.secrets import MIN_SECRET_LENGTH, PLACEHOLDER_KEY, SECRET_PLACEHOLDER
from agenarc._base.text_edits import Edit, apply_edits
from agenarc.tape.encoded_text import texts_in_base64
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.placeholders import MARK, checksum_in, has_mark_in_base64
from agenarc.tape.secret_names import SecretNames

_ANY_WORD = r"""[^\s"&]*?"""
_ANY_WORDS = r"[^\n]{1,200}?"
_CONTEXT = 16
_MOST_GUESSES = 200


class Guess(NamedTuple):
    """A live request with a recorded one's placeholders, and the values that they then have."""

    sent: Sent
    values: dict[str, str]


class SecretFitter:
    def __init__(self, names: SecretNames, on_tape: HiddenOnTape) -> None:
        self._names, self._on_tape = names, on_tape

    def guesses(self, live: Sent, unless: Container[int] = ()) -> Iterator[Guess]:
        """Gives a cleaned request with each turn's placeholders, where its values allow them."""
        turns = (
            self._on_tape.tape.turns[i]
            for i, text in self._on_tape.requests.items()
            if i not in unless and MARK in text
        )
        sents = (turn.sent for turn in turns if isinstance(turn, Exchange))
        outline = outline_of(live) if self._on_tape.requests else None
        alike = (sent for sent in sents if outline_of(sent) == outline)
        return filter(None, (self._guess(sent, live) for sent in islice(alike, _MOST_GUESSES)))

    def _guess(self, recorded: Sent, live: Sent) -> Guess | None:
        values: dict[str, str] = {}

        def aligned(old: Any, new: Any) -> Any:
            if isinstance(old, str) and isinstance(new, str):
                if old != new and has_mark_in_base64(old):
                    new = apply_edits(new, [*self._fitted_in_base64(old, new, values)])
                return self._fitted(old, new, values) if MARK in old and old != new else new
            if old == new:
                return new
            if isinstance(old, dict) and isinstance(new, dict):
                return {key: aligned(old.get(key), value) for key, value in new.items()}
            if isinstance(old, list) and isinstance(new, list):
                # A drift may add or drop a system message.
                systems, others = filter(is_system, old), filterfalse(is_system, old)
                return [aligned(next(systems if is_system(n) else others, None), n) for n in new]
            return new

        url, content = aligned(recorded.url, live.url), aligned(recorded.content, live.content)
        return Guess(replace(live, url=url, content=content), values) if values else None

    def _fitted_in_base64(self, recorded: str, live: str, values: dict[str, str]) -> Iterator[Edit]:
        for old, new in zip(texts_in_base64(recorded), texts_in_base64(live), strict=False):
            if MARK in old.plain and old.plain != new.plain:
                yield new.replaced_by(self._fitted(old.plain, new.plain, values))

    def _fitted(self, recorded: str, live: str, values: dict[str, str]) -> str:
        places = list(SECRET_PLACEHOLDER.finditer(recorded))
        starts, ends = [*(p.start() for p in places), None], [0, *(p.end() for p in places)]
        between = [recorded[end:start] for end, start in zip(ends, starts, strict=True)]
        pieces, done = list[str](), 0
        for number, place in enumerate(places):
            before, after, placeholder = between[number], between[number + 1], place[0]
            allowed = self._allowed(placeholder, values)
            spellings = {self._spelled(value): value for value in allowed}
            unknown = _ANY_WORDS if checksum_in(placeholder) else _ANY_WORD
            word = "|".join([placeholder, *spellings]) if allowed else unknown
            is_last = number == len(places) - 1 and len(after) <= _CONTEXT
            rest = f"({word})(?={_loosely(after[:_CONTEXT])}{'$' * is_last})"
            found = live.startswith(before, done) and re.compile(rest).match(
                live, done + len(before)
            )
            if not found and before:  # other text differs too: a time, an id or a drift
                found = re.compile(_loosely(before[-_CONTEXT:]) + rest).search(live, done)
            if not found:
                continue
            if found[1] != placeholder:
                fitting = (v for pattern, v in spellings.items() if re.fullmatch(pattern, found[1]))
                value = next(fitting, None) if allowed else self._free_value(found[1], values)
                if value is None or not self._names.checksums.allows(placeholder, value):
                    continue
                values[placeholder] = value
            pieces += [live[done : found.start(1)], placeholder]
            done = found.end(1)
        return "".join([*pieces, live[done:]])

    def _allowed(self, placeholder: str, pending: Mapping[str, str]) -> list[str]:
        """Gives the values that a placeholder may stand for, or none if it is still free."""
        bound = pending.get(placeholder, self._names.values.get(placeholder))
        return [*self._names.of_variable(placeholder), *([] if bound is None else [bound])]

    def _spelled(self, value: str) -> str:
        """Makes a pattern for a value as a cleaned request may hold it."""
        raw = value.encode(errors="replace")
        forms = [value, json.dumps(value)[1:-1], quote(raw, safe=""), quote_plus(raw)]
        return "|".join(map(re.escape, [self._names.placeholders.get(value, value), *forms]))

    def _free_value(self, word: str, pending: Mapping[str, str]) -> str | None:
        """Gives the value that a word stands for, unless that is another of the tape's secrets."""
        value = self._names.values.get(word, word)
        if len(value) < MIN_SECRET_LENGTH or value == PLACEHOLDER_KEY:
            return value  # one dummy may serve for many
        is_taken = {
            word,
            self._names.placeholders.get(value),
        } & self._on_tape.placeholders or value in pending.values()
        return None if is_taken else value


def outline_of(sent: Sent) -> object:
    fields = sent.content if isinstance(sent.content, dict) else {}
    histories = (fields[key] for key in HISTORY_KEYS if isinstance(fields.get(key), list))
    return sent.method, [len(history) - sum(map(is_system, history)) for history in histories]


def is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _loosely(text: str) -> str:
    """Makes a pattern for the text in which numbers and ids may differ."""
    return r"\w+".join(map(re.escape, re.split(r"[^\W_]*\d[^\W_]*", text)))
