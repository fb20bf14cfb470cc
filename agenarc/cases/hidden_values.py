"""Matches text in which a placeholder or a stand-in has taken the place of a value."""

import re

from agenarc._base.redaction import MADE_UP_NUMBER, STAND_IN
from agenarc._base.secrets import REDACTED, SECRET_PLACEHOLDER
from agenarc._base.web_tokens import NO_SIGNATURE
from agenarc.tape import has_played_a_blank

_HIDDEN = re.compile(
    "|".join([SECRET_PLACEHOLDER.pattern, STAND_IN.pattern, MADE_UP_NUMBER.pattern, NO_SIGNATURE])
)
_HIDDEN_OR_BLANK = re.compile(f"{_HIDDEN.pattern}|{re.escape(REDACTED)}")
_CHOSEN_BY_A_PERSON = re.compile(r"redacted|^\d|pass|pwd", re.IGNORECASE)
_PROSE = re.compile(r"(?=.{5})[A-Z]?[a-z']*(?: [A-Z]?[a-z']*)*")
_PATTERN_MARKS = re.compile(r"\(\?[i:]\)?|\\b|[()^$]")
UNLIKE_VALUES = ("\ue000" * 6, "\ue001" * 200)
"""What holds with each of these in a hidden value's place does not depend on that value."""


def hidden_in(text: str) -> list[str]:
    """Lists the placeholders and stand-ins in a text."""
    return [found[0] for found in _hidden_for(text).finditer(text)]


def filled(text: str, value: str) -> str:
    """Puts a value in the place of each hidden one."""
    return _hidden_for(text).sub(value, text)


def has_text(text: str, wanted: str) -> bool | None:
    """Whether a text contains another, or None if that depends on a hidden value."""
    if not (hidden := hidden_in(text)) or hidden_in(wanted):
        return wanted in text
    if wanted in filled(text, UNLIKE_VALUES[0]):
        return True
    return None if _may_hold(hidden, [wanted]) else False


def has_match(text: str, pattern: re.Pattern[str]) -> bool | None:
    """Whether a pattern is found in a text, or None if that depends on a hidden value."""
    if not (hidden := hidden_in(text)):
        return bool(pattern.search(text))
    if all(pattern.search(filled(text, value)) for value in UNLIKE_VALUES):
        return True
    choices = _PATTERN_MARKS.sub("", pattern.pattern).split("|")
    return None if _may_hold(hidden, choices) else False


def is_text(text: str, wanted: str) -> bool | None:
    """Whether a text equals another, or None if that depends on a hidden value."""
    if not hidden_in(text) or hidden_in(wanted):
        return text == wanted
    first, *middle, last = filled(text, UNLIKE_VALUES[0]).split(UNLIKE_VALUES[0])
    between = "".join(f"(?>.+?{re.escape(part)})" for part in middle)
    form = f"{re.escape(first)}{between}.+{re.escape(last)}"
    return None if re.fullmatch(form, wanted, re.DOTALL) else False


def _hidden_for(text: str) -> re.Pattern[str]:
    """A `[REDACTED]` hides a value if an older tape gave it. An agent's own is just text."""
    return _HIDDEN_OR_BLANK if REDACTED in text and has_played_a_blank() else _HIDDEN


def _may_hold(hidden: list[str], texts: list[str]) -> bool:
    """A password or a customer's data may hold any text. A key or a token holds no prose."""
    return any(map(_CHOSEN_BY_A_PERSON.search, hidden)) or not all(map(_PROSE.fullmatch, texts))
