"""Finds this run's values for a tape's stand-ins, and says when that takes another key."""

import re
from collections import Counter
from collections.abc import Callable, Container
from itertools import filterfalse

from agenarc._base.redaction import EMPTY_KEY, LACKING_KEY, STAND_IN
from agenarc._base.secrets import SECRET_PLACEHOLDER, Secrets
from agenarc.tape.early_values import (
    EarlyValues,
    in_place_of_stand_ins,
    new_texts,
    odd_new_words,
    text_of,
)
from agenarc.tape.file.exchange import Sent
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.placeholders import MADE_WITH_KEY, MARK, stand_ins_in
from agenarc.tape.redact_key import HOW_TO_GET_IT, VARIABLE
from agenarc.tape.secret_fitting import outline_of
from agenarc.tape.secret_names import SecretNames

_MOST_TURNS_SEARCHED = 3
_WHY_IT_IS_HIDDEN = "\nSome new text is hidden, as it may hold what the tape hides. Record again."


class RedactedValues:
    def __init__(
        self,
        secrets: Secrets,
        names: SecretNames,
        on_tape: HiddenOnTape,
        clean: Callable[[Sent], Sent],
    ) -> None:
        self._clean = clean
        self._secrets, self._names, self._on_tape = secrets, names, on_tape
        self._early = EarlyValues()
        self._unsearched: set[str] = set()
        if secrets.redaction and on_tape.key_names == {EMPTY_KEY.name}:
            secrets.redact((), EMPTY_KEY)
        if secrets.redaction:
            secrets.redaction.recorded = on_tape.in_requests

    def learns_one(self, live: Sent, unless: Container[int]) -> bool:
        """Looks in a cleaned request for a value that the tape hides and no pattern has shown."""
        if not self._on_tape.key_names:
            return False
        self._secrets.with_key()
        unknown, outline = self._unknown_stand_ins(), outline_of(live)
        unused = [
            (i, turn.sent) for i, turn in self._on_tape.tape.exchanges.items() if i not in unless
        ]
        alike = [(i, sent) for i, sent in unused if i in unknown and outline_of(sent) == outline]
        nearest = [sent for i, sent in (alike or unused[:1])[:_MOST_TURNS_SEARCHED] if i in unknown]
        return bool(nearest) and self._finds_one(live, nearest)

    def concealed(self, live: Sent, turn: int, played: Container[int], is_final: bool) -> Sent:
        """Gives a cleaned request that differs from its turn, with no value that the tape hides.

        Unless it `is_final`, the run plays on, and may yet show the values of turns not `played`.
        If one cannot be ruled out, all that is new is hidden.
        """
        recorded = self._on_tape.tape.exchanges[turn].sent
        texts = list[str]()
        while self._may_hold_one(live, turn, played, is_final):
            if not self._finds_one(live, [recorded]):
                if self._early.has_given_up or self._about_other_key():
                    texts += [*in_place_of_stand_ins(recorded, live), *new_texts(recorded, live)]
                break
            live = self._clean(live)
        while is_final and self._may_hold_a_servers(live) and self._finds_one(live, [recorded]):
            live = self._clean(live)
        if MARK in self._on_tape.requests.get(turn, "") and _has_lost_a_secret(recorded, live):
            texts += odd_new_words(recorded, live)
        if not texts:
            return live
        self._secrets.with_key()
        for text in texts:
            self._secrets.add_redacted(text)
        self._unsearched.update(texts)
        return self._clean(live)

    def _may_hold_one(self, live: Sent, turn: int, played: Container[int], is_final: bool) -> bool:
        if not self._on_tape.key_names:
            return False
        unknown, recorded = self._unknown_stand_ins(), self._on_tape.tape.exchanges[turn].sent
        before, after = _stand_ins_of(recorded), _stand_ins_of(live)
        lost = unknown.get(turn, set()).intersection(before - after)
        unplayed = (names for i, names in unknown.items() if is_final and i not in played)
        ahead = set[str]().union(*unplayed).difference(after)
        if ahead and not self._secrets.with_key().may_miss_one_in(text_of(live)):
            ahead = set(filterfalse(STAND_IN.fullmatch, ahead))
        return bool(lost or (ahead and ahead - self._on_tape.handed_out))

    def _may_hold_a_servers(self, live: Sent) -> bool:
        """A replay is never given such a value, so to give up on it hides nothing."""
        redaction = self._secrets.redaction
        if not (redaction and redaction.key.text and not self._about_other_key()):
            return False
        unknown = self._on_tape.handed_out - self._names.values.keys()
        return bool(unknown) and redaction.may_miss_one_in(text_of(live))

    def _finds_one(self, live: Sent, nearest: list[Sent]) -> bool:
        redaction, known = self._secrets.with_key(), self._secrets.known
        if self._about_other_key():  # the run fails, and its report must not show them
            for text in (text for sent in nearest for text in in_place_of_stand_ins(sent, live)):
                self._secrets.add_redacted(text)
            return self._secrets.known != known
        said = self._on_tape.handed_out - self._names.values.keys()
        unknown = said.union(*self._unknown_stand_ins().values())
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

    def _unknown_stand_ins(self) -> dict[int, set[str]]:
        """Gives by turn those of the recorded requests whose values this run has not had."""
        return {
            i: new
            for i, names in self._on_tape.stand_ins.items()
            if (new := names - self._names.values.keys())
        }

    def unsearched(self) -> list[str]:
        """Lists the stand-ins of the new text that is hidden for what it may hold."""
        return sorted(name for name, text in self._names.values.items() if text in self._unsearched)

    @property
    def bars_accepting(self) -> bool:
        """Whether it has hidden something that no tape could hold in that form."""
        redaction = self._secrets.redaction
        lacks_key = redaction and (redaction.key == LACKING_KEY or self._about_other_key())
        made = (name for name, value in self._names.values.items() if name != value)
        return bool(self._unsearched or (lacks_key and any(map(MADE_WITH_KEY.fullmatch, made))))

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
        return _WHY_IT_IS_HIDDEN if self._unsearched else ""


def _stand_ins_of(sent: Sent) -> Counter[str]:
    return Counter(found[0] for found in stand_ins_in(f"{sent.url} {sent.content}"))


def _has_lost_a_secret(recorded: Sent, live: Sent) -> bool:
    """Whether its prose has fewer of those that no variable holds, and no search can find."""

    def in_prose(sent: Sent) -> list[re.Match[str]]:
        messages = sent.prompt.messages if sent.prompt else ()
        prose = (m.text for m in messages if m.role in ("system", "user") and not m.observations)
        return [one for one in SECRET_PLACEHOLDER.finditer(" ".join(prose)) if one[1].islower()]

    before = in_prose(recorded)
    has_unkeyed = any(not MADE_WITH_KEY.fullmatch(one[0]) for one in before)
    return has_unkeyed and len(in_prose(live)) < len(before)
