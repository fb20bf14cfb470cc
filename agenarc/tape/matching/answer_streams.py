"""MCP's older transport, in which calls are POSTed and their answers come on one long GET."""

import re
from collections import deque
from dataclasses import replace
from urllib.parse import urlsplit

from agenarc._base.lenient import mapping
from agenarc.tape.dialects.framing import SSE
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.matching.jsonrpc import is_answer
from agenarc.tape.wire import Response

_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\s+data: ?(\S+)", re.MULTILINE)


class AnswerStream:
    """Holds each recorded answer back until its call is made, since a client drops early ones."""

    def __init__(self, response: Response) -> None:
        self.coming: deque[bytes] = deque()
        self._response = response
        self._answers: dict[str, list[bytes]] = {}
        waiting: list[bytes] = []
        latest: deque[bytes] | list[bytes] = self.coming
        for frame in SSE.split(response.content):
            message = SSE.unframe(frame)
            if is_answer(message):
                latest = self._answers[repr(message.get("id"))] = [*waiting, frame]
                waiting = []
            elif message is None and not self._answers:
                self.coming.append(frame)
            else:
                waiting.append(frame)
        latest.extend(waiting)

    def answer_to(self, recorded: Sent) -> Response:
        """Takes out the answer to a call, with what the server said just before it."""
        call = mapping(recorded.content)
        frames = self._answers.pop(repr(call.get("id")), []) if "method" in call else []
        return replace(self._response, chunks=frames)


def endpoint_named_in(turn: Exchange) -> str | None:
    """Gives the address for calls, as `endpoint_of` does, if the turn opens such a stream."""
    is_open_stream = turn.sent.method == "GET" and turn.response.breaks == "closed"
    found = _ENDPOINT_EVENT.search(turn.response.content) if is_open_stream else None
    return endpoint_of(found[1].decode(errors="replace")) if found else None


def endpoint_of(url: str) -> str:
    """Gives what names the session in an address for calls: the query, or else the path."""
    parts = urlsplit(url)
    return parts.query or parts.path
