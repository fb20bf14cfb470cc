"""Carries a forked child's calls to its parent's player, so that there is one ledger."""

import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agenarc._base.process.channel import Channel
from agenarc.tape.adapters.plumbing import on_own_thread
from agenarc.tape.file.format import Tape
from agenarc.tape.player import Player
from agenarc.tape.wire import GoLive, Request, Responder, Response, rejection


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

    def respond(self, request: Request) -> Response | GoLive:
        answer = self._ask("respond", _portable(request))
        if isinstance(answer, Response):
            return answer
        number, outgoing, backoff = answer
        return GoLive(outgoing, partial(self._end_take, number), backoff)

    def refuse(self, request: Request, reason: str) -> Response:
        refusal: Response = self._ask("refuse", _portable(request), reason)
        return refusal

    def note_credentials(self, request: Request) -> None:
        self._ask("note_credentials", _portable(request))

    def close(self) -> None:
        self._channel.close()

    def _end_take(self, number: int, take: GoLive, response: Response) -> None:
        ended = replace(response, headers=dict(response.headers))
        self._ask("end_take", number, ended, take.is_over_limit)

    def _ask(self, *question: object) -> Any:
        with self._lock, suppress(OSError, EOFError, ValueError):
            self._channel.send(question)
            return self._channel.receive()
        return rejection("refusal", "the process that played this tape has ended.")


def serve_fork(connection: socket.socket, player: Callable[[], Responder]) -> None:
    """Answers a `ParentsPlayer` until its process has ended."""
    takes: dict[int, GoLive] = {}
    with closing(_channel_on(connection)) as fork, suppress(OSError):
        for name, *arguments in fork:
            if name == "end_take":
                number, response, is_over_limit = arguments
                _end(takes.pop(number), response, is_over_limit)
                answer = None
            elif isinstance(answer := getattr(player(), name)(*arguments), GoLive):
                takes[id(answer)] = answer
                answer = id(answer), _portable(answer.outgoing), answer.backoff
            elif isinstance(answer, Response) and answer.hold:
                answer.hold.wait()
                answer = replace(answer, hold=None)
            fork.send(answer)


class ForkDoor:
    """Lets the forks of a fork server call a player. Make it before the server, and open it after.

    Each fork gives `descriptor` to `parents_player`.
    """

    def __init__(self) -> None:
        self._ours, self._theirs = socket.socketpair()
        self.descriptor = self._theirs.fileno()

    def open(self, player: Responder) -> None:
        """Answers each fork on a thread of its own, until `close`."""
        on_own_thread(self._admit, player)

    def _admit(self, player: Responder) -> None:
        with suppress(OSError):
            while lines := socket.recv_fds(self._ours, 1, 1)[1]:
                (line := socket.socket(fileno=lines[0])).set_inheritable(False)
                on_own_thread(serve_fork, line, lambda: player)

    def close(self) -> None:
        """Admits no more forks."""
        with self._ours, self._theirs:
            self._theirs.shutdown(socket.SHUT_WR)


def parents_player(door: int, path: Path, is_recording: bool) -> Player:
    """In a fork, gives a player that hands its calls to the one behind a `ForkDoor`."""
    ours, theirs = socket.socketpair()
    with socket.socket(fileno=door) as knocking, theirs:
        socket.send_fds(knocking, [b"!"], [theirs.fileno()])
    return player_behind(ParentsPlayer(ours, is_recording), path)


def player_behind(stand_in: ParentsPlayer, path: Path) -> Player:
    player = Player(Tape(), path)
    player.is_recording = stand_in.is_recording
    player.answer_from(stand_in)
    return player


def _end(take: GoLive, response: Response, is_over_limit: bool) -> None:
    if response.status is not None:
        take.begin(response.status, response.headers)
    take.feed(response.content)
    take.is_over_limit |= is_over_limit
    take.end(response.breaks)
