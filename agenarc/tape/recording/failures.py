"""Tells a failure that a server gave from an answer."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agenarc.errors import RunFailed
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.dialects.lenient import mapping, objects
from agenarc.tape.dialects.neutral import Absence, Reply
from agenarc.tape.dialects.registry import is_model_endpoint
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.wire import Response, decode_reply, events_of

_PASSING = (401, 402, 403, 408, 429)
_SENDS_ON = (307, 308)
_FAILED_FINISHES = ("error", "network_error", "insufficient_system_resource")


class RecordingFailed(RunFailed):
    """The recording is of no use, so the tape was left as it was."""


def is_answer(turn: Exchange) -> bool:
    """Whether a turn is worth keeping. A model's must hold a reply, whatever its status says."""
    response, sent = turn.response, turn.sent
    if not response.is_success:
        return False
    dialect = sent.dialect
    is_for_model = dialect or (sent.method == "POST" and is_model_endpoint(sent.address.path))
    if not is_for_model or response.status in _SENDS_ON:
        return True
    is_page = "html" in response.headers.get("content-type", "").lower()
    if response.breaks and not is_page:  # the caller did not wait for the rest
        return True
    if dialect:
        return _holds_reply(response, dialect)
    start = response.content.lstrip()[:14].lower()
    return bool(start) and not start.startswith((b"<!doctype html", b"<html"))


def is_failure(turn: Exchange) -> bool:
    """Whether asking again might get an answer. To plain HTTP, a 404 or a 422 is the answer."""
    response, sent = turn.response, turn.sent
    if response.was_abandoned or is_answer(turn):
        return False
    status = response.status or 0
    if response.breaks in ("timeout", "disconnect") or status >= 500 or status in _PASSING:
        return True
    return bool(sent.dialect or is_model_endpoint(sent.address.path))


def answer_after(failure: Exchange, later: Iterable[Exchange]) -> Exchange | None:
    """Finds the turn in which the same request was answered after all."""
    return next((t for t in later if t.sent == failure.sent and is_answer(t)), None)


def name_of_failure(response: Response) -> str:
    """Names a failure by its status, or else by how it broke off."""
    if (status := response.status or 0) >= 400:
        return str(status)
    return response.breaks or f"{status} and no reply"


def _holds_reply(response: Response, dialect: Dialect) -> bool:
    """Reads the body in each form, since an SDK does not mind a wrong content type."""
    for content_type in dict.fromkeys(("", dialect.framing.content_type, SSE.content_type)):
        as_typed = replace(response, status=200, headers={"content-type": content_type})
        if events := events_of(as_typed, dialect):
            reply = decode_reply(as_typed, dialect)
            return bool(reply and _says_anything(reply)) and not any(map(_reports_error, events))
    return False


def _says_anything(reply: Reply) -> bool:
    if reply.text or reply.thinking or reply.calls or reply.hosted or reply.refusal:
        return True
    if reply.unread:
        return not all(isinstance(part, Absence) for part in reply.unread)
    return reply.finish is not None


def _reports_error(event: dict[str, Any]) -> bool:
    if event.get("error") or event.get("status") == "failed" or event.get("type") == "error":
        return True
    if event.get("code") and event.get("message") and not event.get("output"):  # DashScope's
        return True
    choices = objects(event.get("choices") or mapping(event.get("output")).get("choices"))
    return any(c.get("error") or c.get("finish_reason") in _FAILED_FINISHES for c in choices)
