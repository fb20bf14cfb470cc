"""Keeping secrets out of tapes, logs, checkpoints and reports."""

import html
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, quote_plus
from weakref import WeakKeyDictionary

from agenarc._base.credential_names import is_secret_name as is_secret_name
from agenarc._base.credential_names import may_name_a_secret as may_name_a_secret
from agenarc._base.credential_names import may_name_an_id, names_a_record
from agenarc._base.ordinary_values import MIN_SECRET_LENGTH as MIN_SECRET_LENGTH
from agenarc._base.ordinary_values import UNSPACED_LETTER, is_made_of_words
from agenarc._base.patterns import lazy_pattern
from agenarc._base.process.variables import copy_of
from agenarc._base.redaction import LACKING_KEY, STAND_IN, Redaction, RedactKey
from agenarc._base.secret_shapes import shapes_in
from agenarc._base.secret_signs import (
    can_be_hidden,
    is_opaque,
    secret_fields,
    secrets_of_variable,
)
from agenarc._base.text import shorten
from agenarc._base.text_edits import Edit, apply_edits, map_text
from agenarc._base.web_tokens import NO_SIGNATURE

REDACTED = "[REDACTED]"
SECRET_PLACEHOLDER = re.compile(
    r"__secret\.([A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*)(\.\d+|\.[a-p]{8}|\.[a-p]{16})?__"
)
"""What a tape holds in a secret's place. No URL, header or XML has to escape any of it.

After the name, a number tells two apart, and letters are the checksum of a value that is compared.
"""
PLACEHOLDER_KEY = "agenarc-placeholder-key"
"""What an SDK gets for a key on replay, so that it starts without a real one."""

_ALREADY_HIDDEN = lazy_pattern(
    "|".join([SECRET_PLACEHOLDER.pattern, STAND_IN.pattern, NO_SIGNATURE, re.escape(REDACTED)])
)
_SHORTEST_REDACTED_ANYWHERE = 3
_SHORTEST_WITHIN_A_WORD = 8
# What touches a word may be an escape, a terminal's colour, an option or a country's code.
_NO_PART_OF_A_WORD = lazy_pattern(r"(?:\\[nrt]|\\u[\da-fA-F]{4}|%\w\w|\[[\d;]*m|\s-\w|\+\d{1,3})\Z")
# Where `shorten` may cut: after a space, a quote or a character that is not ASCII.
_WORD_BREAK = lazy_pattern(r"[^!#-~]")
_LONGEST_HARMLESS_START = len("Bearer ")
_DOTENV_LINE = lazy_pattern(
    r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?$)""", re.MULTILINE
)

Source = Literal["variable", "given", "field", "shape", "pattern"]
"""How a value is known. Only the first two are sure enough to be hidden from a user's answer."""


class Secret(NamedTuple):
    name: str
    value: str
    source: Source
    is_sure: bool = True

    @property
    def may_be_an_id(self) -> bool:
        """Whether too little speaks for a credential, such as only the word `key` in its name."""
        if not self.is_sure:
            return True
        if self.source == "variable":
            return may_name_an_id(self.name) and not any(shapes_in(self.value))
        return self.source != "pattern" and names_a_record(self.name)


Found = tuple[int, int, Secret]
"""The start and end of a span of text, and the secret that it spells."""


class Secrets:
    """The secrets of one run. The player, the runtime and the reports all add to the same one.

    It hides the values that it was given, those of the environment's variables with secret names,
    any string shaped like a well-known key, and whatever a `redact:` pattern matches.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Each is replaced and never changed, so that a shallow copy learns apart from this one.
        self._spellings: dict[str, Secret] = {}
        self._changes = 0
        self._confirmed = frozenset[str]()
        self.variables: dict[tuple[str, str], None] = {}
        """Each name and secret value that the environment has had, in order."""
        self.redaction: Redaction | None = None
        self.find_key: Callable[[], RedactKey] | None = None
        """Gives the project's key, which a run with no pattern needs only to hide a file."""
        self.not_secret: tuple[re.Pattern[str], ...] = ()
        """Patterns for values that only look secret. A variable's value is hidden all the same."""
        self.add_environment()
        self.add(secrets)

    @property
    def known(self) -> int:
        """A number that grows whenever it learns a secret."""
        return self._changes

    @property
    def patterns(self) -> list[str]:
        """The `redact:` patterns that it applies."""
        return list(self.redaction.patterns) if self.redaction else []

    def add(self, secrets: Iterable[str], name: str = "key") -> None:
        """Adds values, also as JSON and URLs spell them. Short ones are taken for dummies."""
        for secret in secrets:
            if len(secret) >= MIN_SECRET_LENGTH:
                self._learn(Secret(name, secret, "given"))

    def add_certain(self, secret: str, name: str = "key", source: Source = "given") -> None:
        """Adds a value known to be real. A short one is hidden too, where it is a whole word."""
        if can_be_hidden(secret):
            self._learn(Secret(name, secret, source))

    def add_fields(self, data: Any, unless: Callable[[str], bool] | None = None) -> None:
        """Adds the values that data holds under names like `api_key`."""
        for name, value, is_sure in secret_fields(data):
            if can_be_hidden(value) and not (unless and unless(value)):
                self._learn(Secret(name, value, "field", is_sure))

    def add_redacted(self, value: str) -> None:
        """Adds a value that a pattern matched, since it may recur without the words around it."""
        if len(value) + bool(UNSPACED_LETTER.match(value)) >= _SHORTEST_REDACTED_ANYWHERE:
            self._learn(Secret("redact", value, "pattern"))

    def expect_redacted(self, texts: Iterable[str]) -> Secret | None:
        """Finds what the patterns match in a file's texts, to learn each value once it recurs."""
        values = [value for text in texts for *_, value in self._matches(text)]
        if values:
            self.expect(values)
        return Secret("redact", values[0], "pattern") if values else None

    def expect(self, values: Iterable[str]) -> None:
        """Has each of a file's values get a stand-in, should it recur."""
        self.with_key().expect(values)
        self._changes += 1

    def forget_fields(self, keep: int) -> None:
        """Forgets all but the latest of the fields' values, for a process that runs for ever."""
        if len(self._spellings) <= keep:
            return
        if old := set([secret for secret in self.learned() if secret.source == "field"][:-keep]):
            self._spellings = {text: s for text, s in self._spellings.items() if s not in old}

    def add_environment(self, variables: Mapping[str, str] = os.environ) -> None:
        """Adds the values of variables with names like OPENAI_API_KEY or PGPASSWORD."""
        for name, value in copy_of(variables).items():
            for secret in secrets_of_variable(name, value) if value != PLACEHOLDER_KEY else ():
                if (name, secret) not in self.variables:
                    self.variables = self.variables | {(name, secret): None}
                    self._learn(Secret(name, secret, "variable"))

    def add_dotenv(self, file: Path) -> dict[str, str]:
        """Adds the secrets of a `.env` file, which may be read without setting any variable.

        It gives all the file's variables.
        """
        self.add_environment(variables := _variables_in(file))
        return variables

    def add_settings(self, file: Path) -> None:
        """Adds the secrets of a file like `.env.prod`, which need not be those of this run."""
        for name, value in _variables_in(file).items():
            for secret in secrets_of_variable(name, value):
                # A project's name is often the password of its own test database too.
                if not (is_made_of_words(secret) or Secret(name, secret, "variable").may_be_an_id):
                    self.add_certain(secret, name)

    def watch_environment(self, tell: "Callable[[Secrets], None] | None" = None) -> None:
        """From now on adds each secret as it is put in the environment, and calls `tell`."""
        watchers = _environment_watchers()
        if self not in watchers:
            self.add_environment()
        watchers[self] = tell or watchers.get(self)

    def stop_watching(self) -> None:
        _environment_watchers().pop(self, None)

    def redact(self, patterns: Iterable[str], key: RedactKey) -> None:
        """Replaces whatever these patterns match by a stand-in that is made with the key."""
        new = [pattern for pattern in patterns if pattern not in self.patterns]
        if self.redaction and key.text is None:  # a recording may share these with a replay
            key = self.redaction.key
        if new or (self.redaction and self.redaction.key != key):
            self.redaction = Redaction([*self.patterns, *new], key, self.redaction)
            self.add([key.text or ""])
            self._changes += 1

    def with_key(self) -> Redaction:
        """Gives what makes stand-ins, though there be no pattern."""
        if not self.redaction:
            key = self.find_key() if self.find_key else LACKING_KEY
            self.redaction = Redaction((), key)
            self.add([key.text or ""])
        return self.redaction

    def is_declared_plain(self, value: str) -> bool:
        """Whether a `not_secret:` pattern matches all of a value that is not surely hidden."""
        if not any(pattern.fullmatch(value) for pattern in self.not_secret):
            return False
        known = self._spellings.get(value)
        return known is None or known.source not in ("variable", "pattern")

    def is_in_doubt(self, secret: Secret) -> bool:
        """Whether it may be an id, such as a tenant's, and has stood in no credential's place."""
        return secret.may_be_an_id and secret.value not in self._confirmed

    def confirm(self, value: str) -> None:
        """Takes note that a value which might have been an id was used as a credential."""
        if value not in self._confirmed:
            self._confirmed |= {value}
            self._changes += 1

    @property
    def hides_numbers(self) -> bool:
        """Whether a number in JSON data may have to be hidden."""
        return bool(self.patterns) or any(map(str.isdigit, self._spellings))

    def may_hide_number(self, value: Any) -> bool:
        """Whether it is a whole number, or a fraction that is to be hidden as a whole.

        The digits of an embedding's fractions would match a card's pattern by chance.
        """
        if type(value) is not float or value.is_integer():
            return type(value) in (int, float)
        text = str(value)
        return text in self._spellings or bool(self.redaction and self.redaction.covers(text))

    def learned(self) -> list[Secret]:
        """Lists the secrets whose values it knows, the latest last."""
        return list(dict.fromkeys(self._spellings.values()))

    def spellings(self) -> Iterable[str]:
        """Gives each form in which a text may hold a known secret."""
        return self._spellings.keys()

    def find(self, text: str, key: str | None = None, is_answer: bool = False) -> list[Found]:
        """Finds the secrets in order, and joins those that overlap."""
        if self.redaction and self.redaction.in_files and not is_opaque(text, key):
            for value in self.redaction.expected_in(text):
                self.add_redacted(value)
        spans = list(self._known_in(text, key))
        if is_answer:
            spans = [span for span in spans if span[2].source in ("variable", "given")]
        elif (self.redaction or len(text) >= MIN_SECRET_LENGTH) and not is_opaque(text, key):
            spans += ((a, b, Secret(name, text[a:b], "shape")) for a, b, name in shapes_in(text))
            spans += self._redacted_in(text)
        if self.not_secret:
            spans = [span for span in spans if not self.is_declared_plain(span[2].value)]
        if not spans:
            return []
        hidden = [found.span() for found in _ALREADY_HIDDEN.finditer(text)]
        joined: list[Found] = []
        for start, end, secret in sorted(spans, key=lambda span: (span[0], -span[1])):
            is_unsigned = text.endswith(NO_SIGNATURE, start, end)
            if is_unsigned or any(a <= start and end <= b for a, b in hidden):
                continue
            if not joined or start >= joined[-1][1]:
                joined.append((start, end, secret))
            elif end > joined[-1][1]:
                start, _, first = joined.pop()
                joined.append((start, end, Secret(first.name, text[start:end], "shape")))
        return joined

    def edits(self, text: str, key: str | None = None, is_answer: bool = False) -> list[Edit]:
        """The spans to remove, in order, and what takes the place of each."""
        found = self.find(text, key, is_answer)
        return [(start, end, self.stand_in(secret) or REDACTED) for start, end, secret in found]

    def stand_in(self, secret: Secret) -> str | None:
        """Gives what stands for a value that a `redact:` pattern matched, and None for another."""
        if self.redaction and secret.source == "pattern":
            return self.redaction.stand_in(secret.value)
        return None

    def text(self, text: str, key: str | None = None) -> str:
        """Gives the text with each secret replaced. `key` is its name in JSON data, if any."""
        return apply_edits(text, self.edits(text, key))

    def data(self, data: Any) -> Any:
        """Gives a copy of JSON data with the secrets in its strings and keys replaced."""
        return map_text(data, self.text)

    def answer(self, data: Any) -> Any:
        """Gives text or JSON data that goes to a user, without the secrets whose values we know."""
        return map_text(data, lambda text, key: apply_edits(text, self.edits(text, key, True)))

    def shorten(self, text: str, limit: int) -> str:
        """Hides the secrets in the text, and then cuts it to about `limit` characters."""
        return shorten(self.text(text), limit)

    def _learn(self, secret: Secret) -> None:
        value, known = secret.value, self._spellings.get(secret.value)
        is_settled = known and known.may_be_an_id != secret.may_be_an_id
        if known and is_settled and "pattern" not in (known.source, secret.source):
            self.confirm(value)
        if known and _SURENESS.index(known.source) <= _SURENESS.index(secret.source):
            return
        if value == PLACEHOLDER_KEY or _ALREADY_HIDDEN.search(value):
            return
        escaped, raw = json.dumps(value)[1:-1], value.encode(errors="replace")
        forms = [value, escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1]]
        forms += [repr(value)[1:-1], html.escape(value), html.escape(value, quote=False)]
        forms += [quote(raw), quote(raw, safe=""), quote_plus(raw)]
        if len(value) >= MIN_SECRET_LENGTH and secret.source != "pattern":
            forms += [*_cut_short(value), *_cut_short(escaped)]
        spellings = dict.fromkeys(forms, secret)
        # With no call in these lines, no other thread can cut in.
        self._spellings = self._spellings | spellings
        self._changes += 1

    def _known_in(self, text: str, key: str | None) -> Iterator[Found]:
        for spelling, secret in self._spellings.items():
            if (start := text.find(spelling)) < 0:
                continue
            must_be_word = len(secret.value) < MIN_SECRET_LENGTH or secret.source == "pattern"
            if must_be_word and is_opaque(text, key):
                continue
            while start >= 0:
                end = start + len(spelling)
                if is_found := not must_be_word or _is_whole_word(text, start, end):
                    yield start, end, secret
                start = text.find(spelling, end if is_found else start + 1)

    def _redacted_in(self, text: str) -> Iterator[Found]:
        for start, end, value in self._matches(text):
            self.add_redacted(value)
            yield start, end, Secret("redact", value, "pattern")

    def _matches(self, text: str) -> Iterable[tuple[int, int, str]]:
        if not (self.redaction and self.redaction.patterns):
            return ()
        return self.redaction.matches(_ALREADY_HIDDEN.sub(lambda one: "\n" * len(one[0]), text))


_SURENESS: tuple[Source, ...] = ("variable", "given", "pattern", "field", "shape")


@cache
def _environment_watchers() -> "WeakKeyDictionary[Secrets, Callable[[Secrets], None] | None]":
    """Wraps `os.putenv`, through which every change of `os.environ` goes."""
    watchers = WeakKeyDictionary[Secrets, Callable[[Secrets], None] | None]()
    real = os.putenv

    def putenv(name: Any, value: Any, /) -> None:
        real(name, value)
        name, value = os.fsdecode(name), os.fsdecode(value)
        if value != PLACEHOLDER_KEY and secrets_of_variable(name, value):
            for reference in watchers.keyrefs():
                if secrets := reference():
                    secrets.add_environment({name: value})
                    if tell := watchers.get(secrets):
                        tell(secrets)

    os.putenv = putenv
    if hasattr(os, "register_at_fork"):  # a child must not speak on its parent's channels
        os.register_at_fork(after_in_child=watchers.clear)
    return watchers


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """Whether a value does not just happen to be part of a longer word or number."""
    value = text[start:end]
    is_distinct = len(value) >= _SHORTEST_WITHIN_A_WORD and any(map(str.isdigit, value))

    def runs_on(edge: str, neighbour: str) -> bool:
        if UNSPACED_LETTER.search(edge + neighbour):
            return False
        return edge.isdigit() and neighbour.isdigit() if is_distinct else neighbour.isalnum()

    before = text[max(start - 20, 0) : start]
    begins = not runs_on(value[0], before[-1:]) or _NO_PART_OF_A_WORD.search(before)
    return bool(begins) and not runs_on(value[-1], text[end : end + 1])


def _variables_in(dotenv: Path) -> dict[str, str]:
    with suppress(OSError):
        lines = _DOTENV_LINE.findall(dotenv.read_text("utf-8-sig", "replace"))
        return {name: "".join(value) for name, *value in lines}
    return {}


def _cut_short(secret: str) -> Iterator[str]:
    """What `shorten` may leave of a secret of several words, if it comes to the text first."""
    breaks = _WORD_BREAK.finditer(secret, _LONGEST_HARMLESS_START)
    return (f"{secret[: found.end()]}..." for found in breaks)
