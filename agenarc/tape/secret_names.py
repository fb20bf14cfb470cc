"""Which secret each placeholder of a tape stands for in this run."""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import count, filterfalse, islice
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from agenarc._base.credential_names import announces_a_credential, names_a_record
from agenarc._base.lenient import mapping
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.redaction import (
    EMPTY_KEY,
    STAND_IN,
    checksum_of,
    number_for,
    short_checksum_of,
)
from agenarc._base.secrets import (
    MIN_SECRET_LENGTH,
    PLACEHOLDER_KEY,
    REDACTED,
    SECRET_PLACEHOLDER,
    Edit,
    Secret,
    Secrets,
    apply_edits,
)
from agenarc._base.web_tokens import WEB_TOKEN, claims_of, without_signature
from agenarc.tape.early_values import EarlyValues
from agenarc.tape.encoded_text import texts_in_base64
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.placeholders import (
    ENCODED_MARKS,
    MARK,
    as_name,
    checksum_in,
    has_checksum,
    may_stand_for,
    names_in,
)
from agenarc.tape.redact_key import HOW_TO_GET_IT, VARIABLE
from agenarc.tape.rewrite import JSON_TEXT, NUMBER

WRITTEN_BACK = re.compile(f"{SECRET_PLACEHOLDER.pattern}|{STAND_IN.pattern}")
_ANY_WORD = r"""[^\s"&]*?"""
_ANY_WORDS = r"[^\n]{1,200}?"
_DUMMY = re.compile(r"[\w.-]+")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+(?:"|$)')
_LONGEST_LEAD = 40
_PROVIDERS_KEY = re.compile(r"[?&]key=%5BREDACTED%5D")
_CONTEXT = 16
_MOST_NAMES = 3
_MOST_GUESSES = 200
_MOST_TURNS_SEARCHED = 3


class Guess(NamedTuple):
    """A live request with a recorded one's placeholders, and the values that they then have."""

    sent: Sent
    values: dict[str, str]


class SecretNames:
    """Names secrets for the tape, and binds the tape's names to this run's values.

    A variable's placeholder stands for that variable's value. Any other, and that of a variable
    which is not set, takes the first value that is sent in its place, and then keeps it. One with
    a checksum stands for a value that may be an id, and takes no other.
    """

    def __init__(self, secrets: Secrets, tape: Tape) -> None:
        self._secrets, self._tape = secrets, tape
        self._placeholders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._in_urls: dict[str, str] = {}
        self._early = EarlyValues()
        self._numbering: dict[str, Iterator[int]] = {}
        self._handed_out: dict[str, str] = {}
        """The web tokens that a server was first to show, by what they are without a signature."""
        self.hidden: dict[str, Secret] = {}
        """Each secret that it was asked to name, by its value."""
        self.numbers: dict[str, str] = {}
        """The placeholder of each number that it has made up."""
        self.changes = 0
        """A number that grows whenever a value gets another placeholder than it had."""
        if secrets.redaction and self._key_names() == {EMPTY_KEY.name}:
            secrets.redact((), EMPTY_KEY)

    def _key_names(self) -> set[str]:
        """Names the keys that made the stand-ins of the recorded requests."""
        return {name for text in self.recorded.values() for name in STAND_IN.findall(text)}

    @cached_property
    def recorded(self) -> dict[int, str]:
        """The text of each recorded request that has something hidden in it, by its turn."""
        sents = {index: turn.sent for index, turn in self._tape.exchanges.items()}
        texts: dict[int, str] = {}  # by identity: a history repeats the messages before it
        marked = {index: "".join(_marked(s, texts)) for index, s in sents.items()}
        return {index: text for index, text in marked.items() if text}

    @cached_property
    def _on_tape(self) -> set[str]:
        turns = self._tape.exchanges.values()
        said = (f"{t.response.headers}{t.response.content.decode('latin-1')}" for t in turns)
        texts = (*self.recorded.values(), *said)
        return {found[0] for text in texts for found in SECRET_PLACEHOLDER.finditer(text)}

    @cached_property
    def _is_unnamed(self) -> bool:
        """Whether the tape is from before secrets had names, and so has one word for them all."""
        return not self._on_tape and any("REDACTED" in text for text in self.recorded.values())

    def placeholder(self, secret: Secret, spelled: str = "") -> str:
        """Gives what the tape is to hold in a secret's place."""
        value = secret.value
        if WRITTEN_BACK.fullmatch(value) or value == REDACTED or value.startswith("<<tape:"):
            return value
        self.hidden[value] = secret
        if stand_in := self._secrets.stand_in(secret):
            self._values[stand_in] = value
            return stand_in
        if self._is_unnamed:
            return REDACTED
        if self._may_show_claims(secret):
            return without_signature(value)
        if value not in self._placeholders or self._has_lost_its_doubt(secret):
            self._placeholders[value] = fresh = self._fresh(secret)
            self._values[fresh] = value
        if "%" in spelled and spelled != value:
            self._in_urls[value] = spelled
        return self._placeholders[value]

    def hear(self, content: Any) -> None:
        """Takes note of the keys in doubt that a request's new parts announce as credentials."""
        doubted = [Secret(name, value, "variable") for name, value in self._secrets.variables]
        doubted = [
            s for s in doubted if self._secrets.is_in_doubt(s) and not names_a_record(s.name)
        ]
        told = str(_without_replies(content)) if doubted else ""
        for value in (secret.value for secret in doubted):
            starts = (found.start() for found in re.finditer(re.escape(value), told))
            if any(announces_a_credential(told[max(at - _LONGEST_LEAD, 0) : at]) for at in starts):
                self._secrets.confirm(value)

    def hand_out(self, response: str) -> None:
        """Takes note of the web tokens in a server's response that the run did not have before."""
        had = {secret.value for secret in self._secrets.learned()}
        for token in WEB_TOKEN.findall(response):
            if token not in had:
                self._handed_out.setdefault(without_signature(token), token)

    def _may_show_claims(self, secret: Secret) -> bool:
        """Whether it is a token whose claims the agent may read, and which hold nothing to hide."""
        if self._handed_out.get(without_signature(secret.value)) != secret.value:
            return False
        claims = claims_of(secret.value)
        self._secrets.add_fields(claims)
        return claims is not None and not self._secrets.find(json.dumps(claims))

    def _has_lost_its_doubt(self, secret: Secret) -> bool:
        given = self._placeholders[secret.value]
        is_new_checksum = checksum_in(given) and given not in self._on_tape
        return bool(is_new_checksum) and not self._secrets.is_in_doubt(secret)

    def _is_compared(self, secret: Secret, stem: str) -> bool:
        """Whether its placeholder has a checksum. The tape decides, as its run saw the most."""
        if secret.is_sure and secret.may_be_an_id and stem in self._has_checksums:
            return self._has_checksums[stem]
        return self._secrets.is_in_doubt(secret)

    @cached_property
    def _has_checksums(self) -> dict[str, bool]:
        """Whether any of the tape's placeholders has one, by how they begin."""
        names = sorted(self._on_tape, key=checksum_in)
        return {MARK + "-".join(names_in(n)).partition(".")[0]: bool(checksum_in(n)) for n in names}

    def _fresh(self, secret: Secret) -> str:
        # Upper case marks a variable. Of two with one value, the agent may have read either.
        variables = sorted(n.upper() for n, v in self._secrets.variables if v == secret.value)
        stem = MARK + "-".join(map(as_name, variables[:_MOST_NAMES] or [secret.name.lower()]))
        if self._is_compared(secret, stem):
            short = f"{stem}.{short_checksum_of(secret.value)}__"
            is_free = self._values.get(short, secret.value) == secret.value
            return (
                short if is_free and not secret.is_sure else f"{stem}.{checksum_of(secret.value)}__"
            )
        if variables and f"{stem}__" not in self._values:
            return f"{stem}__"
        # Numbers follow the order of one run, so they say nothing of which is which on the tape.
        numbers = self._numbering.setdefault(stem, count(1))
        names = (f"{stem}__" if number == 1 else f"{stem}.{number}__" for number in numbers)
        return next(n for n in names if n not in self._values and n not in self._on_tape)

    def to_live(self, text: str, key: str | None) -> list[Edit]:
        """Edits a recorded reply so that it holds this run's values."""
        edits = []
        for found in WRITTEN_BACK.finditer(text):
            value = self._value_of(found)
            if value == found[0] and _stands_for_a_number(found, key):
                value = self._made_up_number(found[0])
            if value != found[0]:
                if "://" in text[: found.start()].rpartition(" ")[2]:
                    value = self._in_urls.get(value, value)
                escaped = json.dumps(value, ensure_ascii=False)[1:-1]
                edits.append((*found.span(), escaped if key == JSON_TEXT else value))
        return edits

    def _made_up_number(self, placeholder: str) -> str:
        """Gives a number that stands for the placeholder wherever the agent sends it."""
        number = number_for(placeholder)
        if number not in self.numbers:
            self.numbers[number] = placeholder
            self.changes += 1
        return number

    def _value_of(self, found: re.Match[str]) -> str:
        placeholder = found[0]
        if placeholder in self._values:
            return self._values[placeholder]
        learned = self._secrets.learned()
        if not placeholder.startswith(MARK):
            self._values |= {name: s.value for s in learned if (name := self._secrets.stand_in(s))}
            return self._values.get(placeholder, placeholder)
        named = [s.value for s in learned if as_name(s.name.lower()) == found[1]]
        named = [v for v in named if not found[2] or has_checksum(v, checksum_in(placeholder))]
        free = [value for value in named if self._placeholders.get(value) not in self._on_tape]
        # What a recorded server handed out has no value here, so the placeholder serves as one.
        value = [placeholder, *free, *self._of_variable(placeholder)][-1]
        self.adopt({placeholder: value})
        return value

    def _of_variable(self, placeholder: str) -> list[str]:
        """Gives the values that the variables of a placeholder have had, the present one last."""
        names = names_in(placeholder)
        had = [(n, v) for n, v in self._secrets.variables if as_name(n.upper()) in names]
        values = [value for _, value in sorted(had, key=lambda p: os.environ.get(p[0]) == p[1])]
        dummies = (os.environ.get(name, PLACEHOLDER_KEY) for name in names if name.isupper())
        values = values or [v for v in dummies if v != PLACEHOLDER_KEY and _DUMMY.fullmatch(v)]
        return [value for value in values if may_stand_for(placeholder, value)]

    def lacked(self) -> list[str]:
        """Lists the placeholders of unset variables, and of values that it may have missed."""
        had = {as_name(name.upper()) for name, _ in self._secrets.variables}
        found = filter(None, map(SECRET_PLACEHOLDER.fullmatch, sorted(self._on_tape)))
        unset = [one[0] for one in found if one[1].isupper() and had.isdisjoint(one[1].split("-"))]
        missed = self._unknown_stand_ins().values() if self._early.has_given_up else ()
        return [*unset, *sorted({name for names in missed for name in names})]

    def adopt(self, values: Mapping[str, str]) -> None:
        """Binds the tape's placeholders to these values for the rest of the playing."""
        for placeholder, value in values.items():
            self._values[placeholder] = value
            if self._placeholders.get(value) not in self._on_tape:
                self._placeholders[value] = placeholder
                self.changes += 1
            if not is_made_of_words(value):  # the recording learned it later than it was sent
                self._secrets.add_certain(value, source="field")

    def guesses(self, live: Sent, unless: Container[int] = ()) -> Iterator[Guess]:
        """Gives a cleaned request with each turn's placeholders, where its values allow them."""
        turns = (
            self._tape.turns[i]
            for i, text in self.recorded.items()
            if i not in unless and MARK in text
        )
        sents = (turn.sent for turn in turns if isinstance(turn, Exchange))
        outline = _outline(live) if self.recorded else None
        alike = (sent for sent in sents if _outline(sent) == outline)
        return filter(None, (self._guess(sent, live) for sent in islice(alike, _MOST_GUESSES)))

    def learns_redacted(self, live: Sent, unless: Container[int]) -> bool:
        """Looks in a cleaned request for a value that the tape hides and no pattern has shown."""
        redaction = self._secrets.redaction
        if not redaction or self._about_other_key():
            return False
        unknown, outline = self._unknown_stand_ins(), _outline(live)
        unused = [(i, turn.sent) for i, turn in self._tape.exchanges.items() if i not in unless]
        alike = [(i, sent) for i, sent in unused if i in unknown and _outline(sent) == outline]
        nearest = [sent for i, sent in (alike or unused[:1])[:_MOST_TURNS_SEARCHED] if i in unknown]
        wanted = {name for names in unknown.values() for name in names}
        if not (nearest and (value := self._early.find(wanted, nearest, live, redaction))):
            return False
        self._values[redaction.stand_in(value)] = value
        self._secrets.add_redacted(value)
        return True

    def _unknown_stand_ins(self) -> dict[int, set[str]]:
        """Gives by turn those of the recorded requests whose values this run has not had."""
        return {
            i: new for i, names in self._stand_ins.items() if (new := names - self._values.keys())
        }

    @cached_property
    def _stand_ins(self) -> dict[int, set[str]]:
        return {i: {one[0] for one in STAND_IN.finditer(text)} for i, text in self.recorded.items()}

    def _guess(self, recorded: Sent, live: Sent) -> Guess | None:
        values: dict[str, str] = {}

        def aligned(old: Any, new: Any) -> Any:
            if isinstance(old, str) and isinstance(new, str):
                if old != new and _has_mark_in_base64(old):
                    new = apply_edits(new, [*self._fitted_in_base64(old, new, values)])
                return self._fitted(old, new, values) if MARK in old and old != new else new
            if old == new:
                return new
            if isinstance(old, dict) and isinstance(new, dict):
                return {key: aligned(old.get(key), value) for key, value in new.items()}
            if isinstance(old, list) and isinstance(new, list):
                # A drift may add or drop a system message.
                systems, others = filter(_is_system, old), filterfalse(_is_system, old)
                return [aligned(next(systems if _is_system(n) else others, None), n) for n in new]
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
                if value is None or not may_stand_for(placeholder, value):
                    continue
                values[placeholder] = value
            pieces += [live[done : found.start(1)], placeholder]
            done = found.end(1)
        return "".join([*pieces, live[done:]])

    def _allowed(self, placeholder: str, pending: Mapping[str, str]) -> list[str]:
        """Gives the values that a placeholder may stand for, or none if it is still free."""
        bound = pending.get(placeholder, self._values.get(placeholder))
        return [*self._of_variable(placeholder), *([] if bound is None else [bound])]

    def _spelled(self, value: str) -> str:
        """Makes a pattern for a value as a cleaned request may hold it."""
        raw = value.encode(errors="replace")
        forms = [value, json.dumps(value)[1:-1], quote(raw, safe=""), quote_plus(raw)]
        return "|".join(map(re.escape, [self._placeholders.get(value, value), *forms]))

    def _free_value(self, word: str, pending: Mapping[str, str]) -> str | None:
        """Gives the value that a word stands for, unless that is another of the tape's secrets."""
        value = self._values.get(word, word)
        if len(value) < MIN_SECRET_LENGTH or value == PLACEHOLDER_KEY:
            return value  # one dummy may serve for many
        is_taken = {
            word,
            self._placeholders.get(value),
        } & self._on_tape or value in pending.values()
        return None if is_taken else value

    def _advice_on_ids(self) -> str:
        """Says why a key is compared, if this run has another value for it than the tape."""
        sent = {name for name in self._values if checksum_in(name) and name not in self._on_tape}
        taped = {"-".join(names_in(name)) for name in self._on_tape if checksum_in(name)}
        names = sorted(taped.intersection("-".join(names_in(name)) for name in sent))
        return "".join(
            f"\n{name} has another value than when it was recorded. It was not used as a "
            "credential, so it is compared as an id. If it is a secret, keep it in a variable "
            "like *_API_KEY or *_PASSWORD, and record again."
            for name in names
        )

    def remarks_on_key(self) -> list[str]:
        """Tells whoever has recorded a stand-in what other machines need, if they may lack it."""
        redaction = self._secrets.redaction
        if not redaction or redaction.key.source == VARIABLE:
            return []
        needed = (
            f"The stand-ins of `redact:` were made with the key in {redaction.key.source}. Keep "
            f"that file, and give its text to your team and your CI as the secret {VARIABLE}."
        )
        return [needed] * any(map(STAND_IN.fullmatch, self._values))

    def why_none_can_be_added(self) -> str | None:
        """Says why this run must not add turns to the tape, if their stand-ins would not do."""
        if self._secrets.redaction and self._secrets.redaction.key == EMPTY_KEY:
            return "its stand-ins were made without a key. Record all of it again."
        return self._about_other_key()

    def _about_other_key(self) -> str | None:
        redaction = self._secrets.redaction
        if not redaction or self._key_names() <= {redaction.key.name}:
            return None
        source = redaction.key.source
        which = f"another key than that in {source}" if source else "a key that this machine lacks"
        return f"its stand-ins were made with {which}. {HOW_TO_GET_IT}"

    def advice(self) -> str:
        """Says why hidden values may not match: an id has changed, or another key made them."""
        if problem := self._about_other_key():
            return f"\nCannot check the tape's redacted values: {problem}"
        return self._advice_on_ids()


def _stands_for_a_number(found: re.Match[str], key: str | None) -> bool:
    """Whether a placeholder has taken the place of a number, or stands in JSON with no quotes."""
    if key != JSON_TEXT or found.string.lstrip()[:1] not in ("{", "["):
        return key == NUMBER
    return not any(s.start() < found.start() < s.end() for s in _JSON_STRING.finditer(found.string))


def _without_replies(content: Any) -> Any:
    """Leaves out of a request what the model wrote, whose wording is no evidence."""
    if isinstance(content, dict):
        return {
            key: _without_replies(v) if key in HISTORY_KEYS else v for key, v in content.items()
        }
    if not isinstance(content, list):
        return content
    return [item for item in content if mapping(item).get("role") not in ("assistant", "model")]


def _outline(sent: Sent) -> object:
    fields = sent.content if isinstance(sent.content, dict) else {}
    histories = (fields[key] for key in HISTORY_KEYS if isinstance(fields.get(key), list))
    return sent.method, [len(history) - sum(map(_is_system, history)) for history in histories]


def _is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _loosely(text: str) -> str:
    """Makes a pattern for the text in which numbers and ids may differ."""
    return r"\w+".join(map(re.escape, re.split(r"[^\W_]*\d[^\W_]*", text)))


def _marked(sent: Sent, texts: dict[int, str]) -> Iterator[str]:
    values: Iterable[Any] = (
        sent.content.values() if isinstance(sent.content, dict) else [sent.content]
    )
    yield url if _is_marked(url := _PROVIDERS_KEY.sub("", sent.url)) else ""
    for value in values:
        for part in value if isinstance(value, list) else [value]:
            if id(part) not in texts:
                text = str(part)
                if _has_mark_in_base64(text):
                    text += "".join(one.plain for one in texts_in_base64(text))
                texts[id(part)] = text if _is_marked(text) else ""
            yield texts[id(part)]


def _has_mark_in_base64(text: str) -> bool:
    return any(mark.decode() in text for mark in ENCODED_MARKS)


def _is_marked(text: str) -> bool:
    return MARK in text or "REDACTED" in text or "__redacted." in text
