"""Tells a failure that a server gave from an answer."""

from collections.abc import Iterable

from agenarc.tape.dialects.registry import is_model_endpoint
from agenarc.tape.file.exchange import Exchange

_PASSING = (401, 402, 403, 408, 429)


def is_failure(turn: Exchange) -> bool:
    """Whether asking again might get an answer. To plain HTTP, a 404 or a 422 is the answer."""
    response, sent = turn.response, turn.sent
    if response.is_success or response.was_abandoned:
        return False
    status = response.status or 0
    if response.breaks in ("timeout", "disconnect") or status >= 500 or status in _PASSING:
        return True
    return bool(sent.dialect or is_model_endpoint(sent.address.path))


def answer_after(failure: Exchange, later: Iterable[Exchange]) -> Exchange | None:
    """Finds the turn in which the same request was answered after all."""
    return next((t for t in later if t.sent == failure.sent and t.response.is_success), None)
