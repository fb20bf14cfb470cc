"""Reads a secret's placeholder: whose it is, and which key made it."""

import re

from agenarc._base.redaction import STAND_IN
from agenarc._base.secrets import SECRET_PLACEHOLDER
from agenarc.tape.encoded_text import marks_in_base64, runs_of_base64

MARK = "__secret."
PLAIN_MARKS = (MARK.encode(), b"__redacted.")
"""How a placeholder and a stand-in begin."""
ENCODED_MARKS = tuple(spelled for mark in PLAIN_MARKS for spelled in marks_in_base64(mark))
WRITTEN_BACK = re.compile(f"{SECRET_PLACEHOLDER.pattern}|{STAND_IN.pattern}")
MADE_WITH_KEY = re.compile(r"__(?:redacted|secret\.[\w-]+)\.([a-p]{4})[a-p]{12}__")
"""A stand-in, or a placeholder with a keyed checksum. The group names the key."""
SHORT_CHECKSUM = re.compile(r"__secret\.[\w-]+\.aaaa[a-p]{4}__")
"""A placeholder as older tapes have it for a value that could be guessed."""


def has_mark_in_base64(text: str) -> bool:
    return any(mark.decode() in text for mark in ENCODED_MARKS)


def stand_ins_in(text: str) -> list[re.Match[str]]:
    """Finds all that a key made, in base64 too, where one may stand for a whole file."""
    runs = runs_of_base64(text) if has_mark_in_base64(text) else ()
    texts = (text, *(run.content.replace(b"\0", b"").decode("latin-1") for run in runs))
    return [found for one in texts for found in MADE_WITH_KEY.finditer(one)]


def checksum_in(placeholder: str) -> str:
    found = SECRET_PLACEHOLDER.fullmatch(placeholder)
    return found[2][1:] if found and found[2] and found[2][1:].isalpha() else ""


def names_in(placeholder: str) -> list[str]:
    named = placeholder.removeprefix(MARK).removesuffix("__")
    return named.removesuffix(f".{checksum_in(placeholder)}").split("-")


def as_name(name: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", name)) or "key"
