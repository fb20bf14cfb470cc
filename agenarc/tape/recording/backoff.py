"""Waits out a provider's rate limit, so that neither the agent nor the tape sees it."""

import random
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import time

_MOST_RETRIES = 10
_MOST_SECONDS = 150.0
"""For one call. It covers two windows of a limit by the minute."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_SPENT = re.compile(
    rb"insufficient.(?:quota|balance|credit|funds)|billing_|credit balance|per.?day|daily", re.I
)
_DELAY_IN_BODY = re.compile(rb'(?:"retryDelay":\s*"|(?:try again|retry) in )(\d+(?:\.\d+)?)(m?)s')


@dataclass
class Backoff:
    """Decides, for one call, how long to wait before it is sent again."""

    waited: float = field(default=0.0, init=False)
    has_given_up: bool = field(default=False, init=False)
    _retries: int = field(default=0, init=False)

    def __call__(self, status: int, headers: Mapping[str, str], body: bytes) -> float | None:
        """Gives the seconds to wait, or None if the caller is to have this response."""
        named = _named_wait(headers, body)
        if status == 503 and named is None:  # an outage, and no limit
            return None
        is_spent = _SPENT.search(body) or (named is None and b"quota" in body.lower())
        pause = min(_FIRST_PAUSE * 2**self._retries, _LONGEST_PAUSE) if named is None else named
        pause *= 1 + random.SystemRandom().random() / 10  # cases side by side must not keep step
        is_too_long = self._retries >= _MOST_RETRIES or self.waited + pause > _MOST_SECONDS
        if is_spent or is_too_long or headers.get("x-should-retry") == "false":
            self.has_given_up = True
            return None
        self._retries += 1
        self.waited += pause
        return pause


def _named_wait(headers: Mapping[str, str], body: bytes) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        due = parsedate_to_datetime(headers["retry-after"]).timestamp()
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time()
        return max(0.0, due - now)
    if found := _DELAY_IN_BODY.search(body):
        return float(found[1]) / (1000 if found[2] else 1)
    return None
