"""Reads a secret's placeholder: whose it is, and which values it may stand for."""

import re

from agenarc._base.credential_names import names_a_record
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.redaction import STAND_IN, checksum_of, short_checksum_of
from agenarc._base.secrets import MIN_SECRET_LENGTH, SECRET_PLACEHOLDER
from agenarc.tape.encoded_text import marks_in_base64, runs_of_base64

MARK = "__secret."
PLAIN_MARKS = (MARK.encode(), b"__redacted.")
"""How a placeholder and a stand-in begin."""
ENCODED_MARKS = tuple(spelled for mark in PLAIN_MARKS for spelled in marks_in_base64(mark))
WRITTEN_BACK = re.compile(f"{SECRET_PLACEHOLDER.pattern}|{STAND_IN.pattern}")
_SAYS_DUMMY = re.compile(r"dummy|placeholder|example|fake|x{8}|0{8}|^__secret\.", re.IGNORECASE)


def has_mark_in_base64(text: str) -> bool:
    return any(mark.decode() in text for mark in ENCODED_MARKS)


def stand_ins_in(text: str) -> list[re.Match[str]]:
    """Finds them in base64 too, where one may stand for a whole file."""
    runs = runs_of_base64(text) if has_mark_in_base64(text) else ()
    texts = (text, *(run.content.replace(b"\0", b"").decode("latin-1") for run in runs))
    return [found for one in texts for found in STAND_IN.finditer(one)]


def checksum_in(placeholder: str) -> str:
    found = SECRET_PLACEHOLDER.fullmatch(placeholder)
    return found[2][1:] if found and found[2] and found[2][1:].isalpha() else ""


def names_in(placeholder: str) -> list[str]:
    named = placeholder.removeprefix(MARK).removesuffix("__")
    return named.removesuffix(f".{checksum_in(placeholder)}").split("-")


def may_stand_for(placeholder: str, value: str) -> bool:
    """Whether the value has the placeholder's checksum, if any. A dummy does for a mere key."""
    if not (checksum := checksum_in(placeholder)) or has_checksum(value, checksum):
        return True
    is_dummy = (
        len(value) < MIN_SECRET_LENGTH or is_made_of_words(value) or _SAYS_DUMMY.search(value)
    )
    names = names_in(placeholder)
    return bool(is_dummy) and all(name.isupper() and not names_a_record(name) for name in names)


def has_checksum(value: str, checksum: str) -> bool:
    return bool(checksum) and checksum in (checksum_of(value), short_checksum_of(value))


def as_name(name: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", name)) or "key"
