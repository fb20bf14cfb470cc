"""Plays a recorded error so that a client decides as it did, and an SDK does not wait."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime

from agenarc.tape.file.exchange import Exchange
from agenarc.tape.headers import RETRY_COUNT_HEADER, names_a_wait
from agenarc.tape.wire import Response


def without_waiting(response: Response, turn: Exchange, again: Exchange | None) -> Response:
    """Tells an SDK to retry at once. `again` is the next turn with the same request, if any.

    An SDK gives up on a wait that it finds too long, so a named wait is shortened only if the tape
    shows that the SDK sat it out.
    """
    if names_a_wait(response):
        if again is None:
            return response
        counts = RETRY_COUNT_HEADER in turn.sent.headers
        if counts and again.sent.headers.get(RETRY_COUNT_HEADER, "0") == "0":
            return response  # the program asked again, and not its SDK
    return replace(response, headers={**response.headers, "retry-after-ms": "1"})


def dated_now(response: Response) -> Response:
    """Moves a `Retry-After` that is a date, so that it is as far ahead as it was."""
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        then, due = (parsedate_to_datetime(response.headers[n]) for n in ("date", "retry-after"))
        now = datetime.now(UTC)
        moments = {"date": now, "retry-after": now + (due - then)}
        moved = {name: format_datetime(moment, usegmt=True) for name, moment in moments.items()}
        return replace(response, headers={**response.headers, **moved})
    return response
