"""Keeps the values of `{{env.NAME}}` off a tape, and lets a replay do without them."""

import json
import os
import re
from collections.abc import Collection, Iterable
from typing import Any

import httpx2

from agenarc._base.secrets import MIN_SECRET_LENGTH, REDACTED, may_name_a_secret
from agenarc.tape import MADE_HEADER, Tape

_DIGITS_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def _kind(name: str) -> str:
    return "env" + re.sub("[^a-z]", "", name.lower().translate(_DIGITS_AS_LETTERS))


class NamingTransport(httpx2.AsyncBaseTransport):
    """Tells the tape which parts of a request are variables, so that it stores their names.

    The header that says so goes no further than the tape.
    """

    def __init__(self, transport: Any, names: Iterable[str]) -> None:
        self._transport = transport
        values = {_kind(name): os.environ.get(name, "") for name in names}
        self._values = {k: v for k, v in values.items() if len(v) >= MIN_SECRET_LENGTH}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._values:
            request.headers[MADE_HEADER] = json.dumps(self._values)
        response: httpx2.Response = await self._transport.handle_async_request(request)
        return response


def stand_in_values(tape: Tape, names: Collection[str]) -> dict[str, str]:
    """For each of these variables that is not set, the text that the tape has in its place."""
    unset = [name for name in names if not os.environ.get(name)]
    recorded = json.dumps([turn.sent.content for turn in tape.exchanges.values()] if unset else "")
    values = {}
    for name in unset:
        if (placeholder := f"<<tape:{_kind(name)}:1>>") in recorded:
            values[name] = placeholder
        elif may_name_a_secret(name) and REDACTED in recorded:
            values[name] = REDACTED
    return values
