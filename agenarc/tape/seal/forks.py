"""Carries a forked child's calls to its parent's player, so that there is one ledger."""

import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from agenarc._base.process.channel import Channel
from agenarc.tape.wire import Request, Responder, Response, Take, rejection


def _channel_on(connection: socket.socket) -> Channel:
    with connection:  # the files keep it open
        return Channel(connection.makefile("rb"), connection.makefile("wb"))


def _portable(request: Request) -> Request:
    return replace(request, headers=dict(request.headers.items()))


class ParentsPlayer:
    """Stands in a fork for a player of its parent, where `serve_fork` answers."""

    def __init__(self, connection: socket.socket, is_recording: bool) -> None:
        self.is_recording = is_recording
        self._channel = _channel_on(connection)
        self._lock = threading.Lock()

    def respond(self, request: Request) -> Response | Take:
        answer = self._ask("respond", _portable(request))
        if isinstance(answer, Response):
            return answer
        number, outgoing, backoff = answer
        return Take(outgoing, partial(self._end_take, number), backoff)

    def refuse(self, request: Request, reason: str) -> Response:
        refusal: Response = self._ask("refuse", _portable(request), reason)
        return refusal

    def note_credentials(self, request: Request) -> None:
        self._ask("note_credentials", _portable(request))

    def _end_take(self, number: int, take: Take, response: Response) -> None:
        ended = replace(response, headers=dict(response.headers))
        self._ask("end_take", number, ended, take.is_over_limit)

    def _ask(self, *question: object) -> Any:
        with self._lock, suppress(OSError, EOFError):
            self._channel.send(question)
            return self._channel.receive()
        return rejection("refusal", "the process that played this tape has ended.")


def serve_fork(connection: socket.socket, player: Callable[[], Responder]) -> None:
    """Answers a `ParentsPlayer` until its process has ended."""
    takes: dict[int, Take] = {}
    with closing(_channel_on(connection)) as fork, suppress(OSError):
        for name, *arguments in fork:
            if name == "end_take":
                number, response, is_over_limit = arguments
                _end(takes.pop(number), response, is_over_limit)
                answer = None
            elif isinstance(answer := getattr(player(), name)(*arguments), Take):
                takes[id(answer)] = answer
                answer = id(answer), _portable(answer.outgoing), answer.backoff
            elif isinstance(answer, Response) and answer.hold:
                answer.hold.wait()
                answer = replace(answer, hold=None)
            fork.send(answer)


def _end(take: Take, response: Response, is_over_limit: bool) -> None:
    if response.status is not None:
        take.begin(response.status, response.headers)
    take.feed(response.content)
    take.is_over_limit |= is_over_limit
    take.end(response.breaks)
