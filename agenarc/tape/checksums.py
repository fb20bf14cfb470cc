"""Compares a value that a tape hides, and that may be an id, by a checksum in its placeholder."""

import re

from agenarc._base.credential_names import names_a_record
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.redaction import checksum_of
from agenarc._base.secrets import MIN_SECRET_LENGTH, Secret, Secrets
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.placeholders import MADE_WITH_KEY, checksum_in, names_in
from agenarc.tape.redact_key import redaction_for

_SAYS_DUMMY = re.compile(r"dummy|placeholder|example|fake|x{8}|0{8}|^__secret\.", re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{24,}")
_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_FEWEST_SWITCHES = 8


class Checksums:
    """That of a value which could be guessed is keyed, so that the tape confirms no guess."""

    def __init__(self, secrets: Secrets, on_tape: HiddenOnTape) -> None:
        self._secrets, self._on_tape = secrets, on_tape

    def placeholder(self, stem: str, secret: Secret) -> str:
        value, on_tape = secret.value, self._on_tape
        if on_tape.has_short_checksums:
            short = f"{stem}.{_short_checksum_of(value)}__"
            if short in on_tape.placeholders:
                return short
        if secret.is_sure or _is_beyond_guessing(value):
            return f"{stem}.{checksum_of(value)}__"
        redaction = redaction_for(self._secrets, f"a value under `{secret.name}` may be a secret")
        return f"{stem}.{redaction.checksum(value)}__"

    def is_for(self, placeholder: str, value: str) -> bool:
        if not (checksum := checksum_in(placeholder)):
            return False
        if MADE_WITH_KEY.fullmatch(placeholder):
            return checksum == self._secrets.with_key().checksum(value)
        return checksum in (checksum_of(value), _short_checksum_of(value))

    def allows(self, placeholder: str, value: str) -> bool:
        """Whether the value has the placeholder's checksum, if any. A dummy does for a mere key."""
        if not checksum_in(placeholder) or self.is_for(placeholder, value):
            return True
        is_dummy = (
            len(value) < MIN_SECRET_LENGTH or is_made_of_words(value) or _SAYS_DUMMY.search(value)
        )
        names = names_in(placeholder)
        return bool(is_dummy) and all(name.isupper() and not names_a_record(name) for name in names)


def _is_beyond_guessing(value: str) -> bool:
    """Whether it has a long run that switches between cases and digits more than words do."""
    return any(len(_SWITCH.findall(run)) >= _FEWEST_SWITCHES for run in _LONG_RUN.findall(value))


def _short_checksum_of(value: str) -> str:
    """Gives the 16 bits that older tapes have in the place of a keyed checksum."""
    return f"aaaa{checksum_of(value)[:4]}"
