"""Finds this run's values for a tape's stand-ins, and says when that takes another key."""

from collections.abc import Container, Iterable

from agenarc._base.redaction import EMPTY_KEY, STAND_IN
from agenarc._base.secrets import Secrets
from agenarc.tape.early_values import EarlyValues, in_place_of_stand_ins, new_texts
from agenarc.tape.file.exchange import Sent
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.redact_key import HOW_TO_GET_IT, VARIABLE
from agenarc.tape.secret_fitting import outline_of
from agenarc.tape.secret_names import SecretNames

_MOST_TURNS_SEARCHED = 3
_TOO_MUCH_IS_NEW = (
    "\nToo much has changed to find a value that the tape hides, so the new text is hidden too. "
    "Record the tape again."
)


class RedactedValues:
    def __init__(self, secrets: Secrets, names: SecretNames, on_tape: HiddenOnTape) -> None:
        self._secrets, self._names, self._on_tape = secrets, names, on_tape
        self._early = EarlyValues()
        self._unsearched: set[str] = set()
        if secrets.redaction and on_tape.key_names == {EMPTY_KEY.name}:
            secrets.redact((), EMPTY_KEY)

    def learns_one(self, live: Sent, unless: Container[int]) -> bool:
        """Looks in a cleaned request for a value that the tape hides and no pattern has shown."""
        if not (nearest := self._nearest(live, unless)):
            return False
        redaction = self._secrets.with_key()
        if self._about_other_key():  # the run fails, and its report must not show them
            return self._hides(t for sent in nearest for t in in_place_of_stand_ins(sent, live))
        unknown = {name for names in self._unknown_stand_ins().values() for name in names}
        wanted = {name: name.removesuffix("__").rpartition(".")[2] for name in unknown}
        if not (value := self._early.find(set(wanted.values()), nearest, live, redaction)):
            return False
        for name in (name for name in unknown if wanted[name] == redaction.checksum(value)):
            if STAND_IN.fullmatch(name):
                self._names.values[name] = value
                self._secrets.add_redacted(value)
            else:
                self._names.adopt({name: value})
                self._secrets.add_certain(value, source="field")
        return True

    def hides_what_is_new(self, live: Sent, unless: Container[int]) -> bool:
        """Keeps out of a failed run's report all the text in which it could not find a value."""
        nearest = self._nearest(live, unless)
        if not (nearest and (self._early.has_given_up or self._about_other_key())):
            return False
        in_place = [text for sent in nearest for text in in_place_of_stand_ins(sent, live)]
        texts = [*in_place, *new_texts(nearest, live)]
        self._unsearched.update(texts)
        return self._hides(texts)

    def _hides(self, texts: Iterable[str]) -> bool:
        known = self._secrets.known
        for text in texts:
            self._secrets.add_redacted(text)
        return self._secrets.known != known

    def _nearest(self, live: Sent, unless: Container[int]) -> list[Sent]:
        """Gives the requests that a live one may be, if they hide values that this run lacks."""
        if not self._on_tape.key_names:
            return []
        self._secrets.with_key()
        unknown, outline = self._unknown_stand_ins(), outline_of(live)
        unused = [
            (i, turn.sent) for i, turn in self._on_tape.tape.exchanges.items() if i not in unless
        ]
        alike = [(i, sent) for i, sent in unused if i in unknown and outline_of(sent) == outline]
        return [sent for i, sent in (alike or unused[:1])[:_MOST_TURNS_SEARCHED] if i in unknown]

    def _unknown_stand_ins(self) -> dict[int, set[str]]:
        """Gives by turn those of the recorded requests whose values this run has not had."""
        return {
            i: new
            for i, names in self._on_tape.stand_ins.items()
            if (new := names - self._names.values.keys())
        }

    def missed(self) -> list[str]:
        """Lists what the search gave up on: the tape's stand-ins, and those of the new text."""
        if not self._early.has_given_up:
            return []
        new = (name for name, value in self._names.values.items() if value in self._unsearched)
        return sorted(set(new).union(*self._unknown_stand_ins().values()))

    def how_to_share_key(self) -> list[str]:
        redaction = self._secrets.redaction
        if not redaction or redaction.key.source == VARIABLE:
            return []
        return [
            f"The stand-ins were made with the key in {redaction.key.source}. Keep "
            f"that file, and give its text to your team and your CI as the secret {VARIABLE}."
        ]

    def why_none_can_be_added(self) -> str | None:
        """Says why this run must not add turns to the tape, if their stand-ins would not do."""
        if self._secrets.redaction and self._secrets.redaction.key == EMPTY_KEY:
            return "its stand-ins were made without a key. Record all of it again."
        return self._about_other_key()

    def _about_other_key(self) -> str | None:
        redaction = self._secrets.redaction
        if not redaction or self._on_tape.key_names <= {redaction.key.name}:
            return None
        source = redaction.key.source
        which = f"another key than that in {source}" if source else "a key that this machine lacks"
        return f"its stand-ins were made with {which}. {HOW_TO_GET_IT}"

    def advice(self) -> str:
        """Says that stand-ins cannot match if another key made them, or why new text has some."""
        if problem := self._about_other_key():
            return f"\nCannot check the tape's redacted values: {problem}"
        return _TOO_MUCH_IS_NEW if self._unsearched else ""
