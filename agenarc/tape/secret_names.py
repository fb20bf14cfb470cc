"""Which secret each placeholder of a tape stands for in this run."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import Any

from agenarc._base.credential_names import announces_a_credential, names_a_record
from agenarc._base.lenient import mapping
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.redaction import STAND_IN, number_for
from agenarc._base.secrets import PLACEHOLDER_KEY, REDACTED, SECRET_PLACEHOLDER, Secret, Secrets
from agenarc._base.text_edits import Edit
from agenarc._base.web_tokens import WEB_TOKEN, claims_of, without_signature
from agenarc.tape.checksums import Checksums
from agenarc.tape.file.exchange import HISTORY_KEYS
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.placeholders import (
    MADE_WITH_KEY,
    MARK,
    WRITTEN_BACK,
    as_name,
    checksum_in,
    names_in,
)
from agenarc.tape.rewrite import JSON_TEXT, NUMBER

_DUMMY = re.compile(r"[\w.-]+")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+(?:"|$)')
_LONGEST_LEAD = 40
_MOST_NAMES = 3
_MOST_VALUES_OF_FILES = 5000


class SecretNames:
    """Names secrets for the tape, and binds the tape's names to this run's values.

    A variable's placeholder stands for that variable's value. Any other, and that of a variable
    which is not set, takes the first value that is sent in its place, and then keeps it. One with
    a checksum stands for a value that may be an id, and takes no other.
    """

    def __init__(self, secrets: Secrets, on_tape: HiddenOnTape) -> None:
        self._secrets, self._on_tape = secrets, on_tape
        self.checksums = Checksums(secrets, on_tape)
        self.placeholders: dict[str, str] = {}
        """By their values."""
        self.values: dict[str, str] = {}
        """By their placeholders and stand-ins."""
        self._in_urls: dict[str, str] = {}
        self._numbering: dict[str, Iterator[int]] = {}
        self._handed_out: dict[str, str] = {}
        """The web tokens that a server was first to show, by what they are without a signature."""
        self.hidden: dict[str, Secret] = {}
        """Each secret that it was asked to name, by its value."""
        self.numbers: dict[str, str] = {}
        """The placeholder of each number that it has made up."""
        self.changes = 0
        """A number that grows whenever a value gets another placeholder than it had."""

    def placeholder(self, secret: Secret, spelled: str = "") -> str:
        """Gives what the tape is to hold in a secret's place."""
        value = secret.value
        if WRITTEN_BACK.fullmatch(value) or value == REDACTED or value.startswith("<<tape:"):
            return value
        self.hidden[value] = secret
        if stand_in := self._stand_in_for(secret):
            self.values[stand_in] = value
            return stand_in
        if self._on_tape.is_unnamed:
            return REDACTED
        if self._may_show_claims(secret):
            return without_signature(value)
        if value not in self.placeholders or self._has_lost_its_doubt(secret):
            self.placeholders[value] = fresh = self._fresh(secret)
            self.values[fresh] = value
        if "%" in spelled and spelled != value:
            self._in_urls[value] = spelled
        return self.placeholders[value]

    def _stand_in_for(self, secret: Secret) -> str | None:
        """A file's value keeps its stand-in wherever it is used, unless it is a variable's."""
        value, redaction = secret.value, self._secrets.redaction
        if not redaction:
            return None
        if value in self.placeholders and self.placeholders[value] in self._on_tape.placeholders:
            return None
        if value not in redaction.in_files or secret.source == "pattern":
            return self._secrets.stand_in(secret)
        stand_in = redaction.stand_in(value)
        is_kept = secret.source != "variable" or stand_in in self._on_tape.in_requests
        return stand_in if is_kept else None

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
        given = self.placeholders[secret.value]
        is_new_checksum = checksum_in(given) and given not in self._on_tape.placeholders
        return bool(is_new_checksum) and not self._secrets.is_in_doubt(secret)

    def _is_compared(self, secret: Secret, stem: str) -> bool:
        """Whether its placeholder has a checksum. The tape decides, as its run saw the most."""
        if secret.is_sure and secret.may_be_an_id and stem in self._on_tape.has_checksums:
            return self._on_tape.has_checksums[stem]
        return self._secrets.is_in_doubt(secret)

    def _fresh(self, secret: Secret) -> str:
        # Upper case marks a variable. Of two with one value, the agent may have read either.
        variables = sorted(n.upper() for n, v in self._secrets.variables if v == secret.value)
        stem = MARK + "-".join(map(as_name, variables[:_MOST_NAMES] or [secret.name.lower()]))
        if self._is_compared(secret, stem):
            return self.checksums.placeholder(stem, secret)
        if variables and f"{stem}__" not in self.values:
            return f"{stem}__"
        # Numbers follow the order of one run, so they say nothing of which is which on the tape.
        numbers = self._numbering.setdefault(stem, count(1))
        names = (f"{stem}__" if number == 1 else f"{stem}.{number}__" for number in numbers)
        return next(
            n for n in names if n not in self.values and n not in self._on_tape.placeholders
        )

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
        if placeholder in self.values:
            return self.values[placeholder]
        learned = self._secrets.learned()
        if not placeholder.startswith(MARK):
            self.values |= {name: s.value for s in learned if (name := self._secrets.stand_in(s))}
            return self.values.get(placeholder) or self._from_a_file(placeholder) or placeholder
        named = [s.value for s in learned if as_name(s.name.lower()) == found[1]]
        named = [v for v in named if not found[2] or self.checksums.is_for(placeholder, v)]
        free = [
            value
            for value in named
            if self.placeholders.get(value) not in self._on_tape.placeholders
        ]
        # What a recorded server handed out has no value here, so the placeholder serves as one.
        value = [placeholder, *free, *self.of_variable(placeholder)][-1]
        self.adopt({placeholder: value})
        return value

    def _from_a_file(self, stand_in: str) -> str | None:
        """Finds the value among those of the run's files, which a model may have read."""
        redaction = self._secrets.redaction
        if not redaction or STAND_IN.findall(stand_in) != [redaction.key.name]:
            return None
        for value in islice(redaction.in_files, _MOST_VALUES_OF_FILES):
            if redaction.stand_in(value) == stand_in:
                self._secrets.add_redacted(value)
                return value
        return None

    def of_variable(self, placeholder: str) -> list[str]:
        """Gives the values that the variables of a placeholder have had, the present one last."""
        names = names_in(placeholder)
        had = [(n, v) for n, v in self._secrets.variables if as_name(n.upper()) in names]
        values = [value for _, value in sorted(had, key=lambda p: os.environ.get(p[0]) == p[1])]
        dummies = (os.environ.get(name, PLACEHOLDER_KEY) for name in names if name.isupper())
        values = values or [v for v in dummies if v != PLACEHOLDER_KEY and _DUMMY.fullmatch(v)]
        return [value for value in values if self.checksums.allows(placeholder, value)]

    def keyed(self) -> set[str]:
        """Names the values whose placeholders have a keyed checksum."""
        with_key = filter(MADE_WITH_KEY.fullmatch, self.placeholders.values())
        return {name for placeholder in with_key for name in names_in(placeholder)}

    def lacked(self) -> list[str]:
        """Lists the placeholders of the variables that this run has not had."""
        had = {as_name(name.upper()) for name, _ in self._secrets.variables}
        found = filter(None, map(SECRET_PLACEHOLDER.fullmatch, sorted(self._on_tape.placeholders)))
        return [one[0] for one in found if one[1].isupper() and had.isdisjoint(one[1].split("-"))]

    def adopt(self, values: Mapping[str, str]) -> None:
        """Binds the tape's placeholders to these values for the rest of the playing."""
        for placeholder, value in values.items():
            self.values[placeholder] = value
            if self.placeholders.get(value) not in self._on_tape.placeholders:
                self.placeholders[value] = placeholder
                self.changes += 1
            if not is_made_of_words(value):  # the recording learned it later than it was sent
                self._secrets.add_certain(value, source="field")

    def advice(self) -> str:
        """Says why a key is compared, if this run has another value for it than the tape."""
        sent = {
            name
            for name in self.values
            if checksum_in(name) and name not in self._on_tape.placeholders
        }
        taped = {
            "-".join(names_in(name)) for name in self._on_tape.placeholders if checksum_in(name)
        }
        names = sorted(taped.intersection("-".join(names_in(name)) for name in sent))
        return "".join(
            f"\n{name} has another value than when it was recorded. It was not used as a "
            "credential, so it is compared as an id. If it is a secret, keep it in a variable "
            "like *_API_KEY or *_PASSWORD, and record again."
            for name in names
        )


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
