"""The value that a worse model gives in place of the right one."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

_DATE = re.compile(r"(\d{4}-\d\d-\d\d)([T ]\d\d:[\d:.Z+-]*)?")
_ORIGIN = re.compile(r"(https?://[^\s/?#]+)\S*")
_MAILBOX = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_HOST_OR_FILE = re.compile(r"\.[A-Za-z]|\d\.\d+\.\d+\.\d|[A-Za-z]:\d{2,5}$|::")
_PLAIN_ID = re.compile(r"([#$€£]?[\w:.@+-]*)(\d)([A-Za-z_:.@+-]*)")
_LONGEST_ID = 200


def other_value(value: Any, choices: Mapping[str, Any], words: str) -> Any:
    """Gives another value of the same form, since a tool that refused the form would seem a catch.

    A path, a host or a command becomes plain `words`, never one like itself: the tools are real.
    """
    if (key := json.dumps(value)) in choices:
        return choices[key]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return _other_number(value)
    if not isinstance(value, str):
        return value
    other = _of_the_same_form(value) or words
    return other if other != value else f"{other}s"


def _other_number(number: float) -> float:
    """Steps towards 1, as a limit is more often above a number than below it. A share stays one."""
    if isinstance(number, float) and 0 <= number <= 1:
        return 0.25 if number == 0.5 else 0.5
    if number == (other := number - 1 if number >= 2 else number + 1):
        return number / 2
    return round(other, 10)


def _of_the_same_form(text: str) -> str | None:
    if dated := _DATE.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return f"{date.fromisoformat(dated[1]) + timedelta(days=1)}{dated[2] or ''}"
    if address := _ORIGIN.fullmatch(text):
        return f"{address[1]}/other"
    if len(text) > _LONGEST_ID:
        return None
    if _MAILBOX.fullmatch(text):
        return "other@example.com"
    if (plain := _PLAIN_ID.fullmatch(text)) and not _HOST_OR_FILE.search(text):
        digit = int(plain[2])
        return f"{plain[1]}{digit - 1 if digit > 1 else digit + 1}{plain[3]}"
    return None
