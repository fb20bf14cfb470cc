"""Tells a failure that a server gave from an answer."""

from collections.abc import Iterable
from dataclasses import replace

from agenarc.errors import RunFailed
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.dialects.neutral import Absence, Reply
from agenarc.tape.dialects.registry import is_model_endpoint
from agenarc.tape.dialects.stated_errors import error_among
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.wire import Response, decode_reply, events_of

_PASSING = (401, 402, 403, 408, 429)
_SENDS_ON = (307, 308)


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
        if (key := ("holds a reply", dialect.name)) not in response.readings:
            response.readings[key] = _holds_reply(response, dialect)
        return bool(response.readings[key])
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


def is_cut_short(turn: Exchange, old_turns: Iterable[Exchange]) -> bool:
    """Whether a reply says nothing of why it ended, although the old replies of its kind do."""
    if turn.response.breaks or _has_finish(turn) is not False:
        return False
    return any(_has_finish(old) for old in old_turns if old.sent.dialect is turn.sent.dialect)


def answer_after(failure: Exchange, later: Iterable[Exchange]) -> Exchange | None:
    """Finds the turn in which the same request was answered after all."""
    return next((t for t in later if t.sent == failure.sent and is_answer(t)), None)


def name_of_failure(response: Response) -> str:
    """Names a failure by its status, or else by how it broke off."""
    if (status := response.status or 0) >= 400:
        return str(status)
    return response.breaks or f"{status} and no whole reply"


def _has_finish(turn: Exchange) -> bool | None:
    reply = decode_reply(turn.response, turn.sent.dialect)
    return reply.finish is not None if reply else None


def _holds_reply(response: Response, dialect: Dialect) -> bool:
    """Reads the body in each form, since an SDK does not mind a wrong content type."""
    for content_type in dict.fromkeys(("", dialect.framing.content_type, SSE.content_type)):
        as_typed = replace(response, status=200, headers={"content-type": content_type})
        if events := events_of(as_typed, dialect):
            is_as_sent = response.status == 200 and response.framing(dialect) is as_typed.framing(
                dialect
            )
            reply = decode_reply(response if is_as_sent else as_typed, dialect)
            if not (reply and _says_anything(reply)) or error_among(events, is_from_model=True):
                return False
            is_stream = as_typed.framing(dialect) or response.content.lstrip().startswith(b"[")
            return bool(reply.finish or not is_stream or _may_end_unsaid(response, dialect))
    return False


def _may_end_unsaid(stream: Response, dialect: Dialect) -> bool:
    """Whether a stream may be whole without a finish. One in OpenAI's form then says `[DONE]`."""
    content = stream.content
    return dialect.may_omit_finish and (b"[DONE]" in content[-32:] or b'"choices"' not in content)


def _says_anything(reply: Reply) -> bool:
    if reply.text or reply.thinking or reply.calls or reply.hosted or reply.refusal:
        return True
    if reply.unread:
        return not all(isinstance(part, Absence) for part in reply.unread)
    return reply.finish is not None
