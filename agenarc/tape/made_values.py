"""Gives placeholders to what a run made: its folders, sessions and the like."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from agenarc._base.secrets import Secrets
from agenarc._base.text_edits import Edit, apply_edits
from agenarc._base.values import json_or_none
from agenarc.tape.file.format import Tape
from agenarc.tape.rewrite import (
    JSON_TEXT,
    OPAQUE,
)

MADE_HEADER = "x-agenarc-made"
"""The header in which a client names what its run made, as JSON from each kind to its value."""
PLACEHOLDER = re.compile(r"<<tape:([a-z]+):(\d+)>>")

_SHORTEST_MADE_VALUE = 4
_WHOLE_PATH = r"(?:(?<![\w.-])|(?<=\\[nrt])){}(?![\w-]|\.\w)"


class MadeValues:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._placeholders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._roots: set[str] = set()

    def __len__(self) -> int:
        return len(self._values)

    def add(self, kind: str, value: str, is_root: bool = False) -> None:
        """Gives the value a placeholder, which stands for it even if it is a secret.

        A root is replaced only as a whole path, and not in reports.
        """
        if value in self._placeholders or len(value) < _SHORTEST_MADE_VALUE:
            return
        number = 1 + sum(known.startswith(f"<<tape:{kind}:") for known in self._values)
        placeholder = f"<<tape:{kind}:{number}>>"
        if not PLACEHOLDER.fullmatch(placeholder):
            raise ValueError(f"The kind of a made value is a lower-case word, not {kind!r}.")
        self._values[placeholder] = value
        # Tapes of earlier releases have no placeholder for what looks secret by name or shape.
        hidden = Secrets().text(value) if self._tape.exchanges else value
        if hidden != value and hidden in self._recorded and placeholder not in self._recorded:
            placeholder = hidden
        spellings = (value, json.dumps(value)[1:-1])
        self._placeholders |= dict.fromkeys(spellings, placeholder)
        self._roots.update(spellings if is_root else ())

    def add_those_named_in(self, headers: Mapping[str, str]) -> None:
        made = json_or_none(headers.get(MADE_HEADER, "null"))
        for kind, value in made.items() if isinstance(made, dict) else ():
            with suppress(ValueError):
                self.add(kind, str(value))

    @cached_property
    def _recorded(self) -> str:
        requests = [turn.sent.content for turn in self._tape.exchanges.values()]
        return json.dumps(requests, ensure_ascii=False)

    def value_of(self, placeholder: str, key: str | None) -> str:
        value = self._values.get(placeholder, placeholder)
        return json.dumps(value)[1:-1] if key == JSON_TEXT else value

    def edits(self, text: str, key: str | None) -> list[Edit]:
        present = [] if key == OPAQUE else [v for v in self._placeholders if v in text]
        if not present:
            return []
        longest_first = "|".join(
            _WHOLE_PATH.format(re.escape(value)) if value in self._roots else re.escape(value)
            for value in sorted(present, key=len, reverse=True)
        )
        return [(*m.span(), self._placeholders[m[0]]) for m in re.finditer(longest_first, text)]

    def in_report(self, text: str) -> str:
        made = self.edits(text, None)
        return apply_edits(text, (e for e in made if text[e[0] : e[1]] not in self._roots))
