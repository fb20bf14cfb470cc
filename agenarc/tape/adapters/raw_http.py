"""Stops a model call that is written straight to a socket, past every intercepted library."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from agenarc.tape.adapters.http1 import parse_request, url_at
from agenarc.tape.adapters.scopes import candidates
from agenarc.tape.wire import MAX_BODY_BYTES, Request

_START = b"POST "
_END_OF_HEAD = b"\r\n\r\n"
_LAST_CHUNK = b"0\r\n\r\n"


@dataclass
class _UnfinishedRequest:
    written: bytearray = field(default_factory=bytearray)
    length: int | None = None
    """Of the whole request, if its head has told it."""


_unfinished: WeakKeyDictionary[Any, _UnfinishedRequest] = WeakKeyDictionary()


class PostReader:
    """Shows `check` each POST among the pieces that a client sends, as `checked_writes` does."""

    def __init__(self, check: Callable[[Request], None]) -> None:
        self._check = check
        self._request: _UnfinishedRequest | None = None

    def feed(self, piece: bytes) -> None:
        if piece.startswith(_START):
            self._request = _UnfinishedRequest()
        if request := self._request:
            earlier = len(request.written)
            request.written += piece
            if _has_checked_all(request, earlier, self._check):
                self._request = None


def checked_writes(check: Callable[[Request], None]) -> Iterator[tuple[Any, str, Any]]:
    """Gives replacements that show `check` each POST's head, and then the whole, before it is sent.

    `check` raises to stop the request.
    """
    for owner, names in (
        (socket.socket, ("send", "sendall")),
        (ssl.SSLSocket, ("send", "write")),
        (ssl.SSLObject, ("write",)),
        (asyncio.StreamWriter, ("write",)),  # uvloop writes in C
    ):
        for name in names:
            yield owner, name, _checking(getattr(owner, name), check)
    if send_pieces := getattr(socket.socket, "sendmsg", None):

        def send_joined(sock: Any, data: bytes, *args: Any) -> Any:
            return send_pieces(sock, [data], *args)

        send_checked = _checking(send_joined, check)

        def sendmsg(sock: Any, pieces: Any, *args: Any) -> Any:
            return send_checked(sock, b"".join(pieces), *args)

        yield socket.socket, "sendmsg", sendmsg


def _checking(write: Any, check: Callable[[Request], None]) -> Any:
    def check_and_write(channel: Any, data: Any, *args: Any, **options: Any) -> Any:
        piece = data if isinstance(data, bytes | bytearray | memoryview) else b""
        if piece[: len(_START)] == _START and candidates():
            request = _unfinished[channel] = _UnfinishedRequest()
        elif not _unfinished or (request := _unfinished.get(channel)) is None:  # type: ignore[assignment]
            return write(channel, data, *args, **options)
        earlier = len(request.written)
        request.written += piece
        sent = 0
        try:
            if _has_checked_all(request, earlier, check):
                del _unfinished[channel]
            sent = write(channel, data, *args, **options)
            return sent
        finally:
            if isinstance(sent, int):  # the caller will write the rest again
                del request.written[earlier + sent :]

    return check_and_write


def _has_checked_all(
    request: _UnfinishedRequest, earlier: int, check: Callable[[Request], None]
) -> bool:
    written = request.written
    if len(written) > MAX_BODY_BYTES:
        return True
    end = written.find(_END_OF_HEAD) + len(_END_OF_HEAD)
    with suppress(ValueError):  # it is not HTTP after all
        if end < len(_END_OF_HEAD):
            if earlier <= (end_of_line := written.find(b"\n")):
                check(_parse(written[:end_of_line]))
            return False
        if earlier < end:
            check(head := _parse(written[:end]))
            if "chunked" not in head.headers.get("transfer-encoding", "").lower():
                request.length = end + int(head.headers.get("content-length", 0))
        if len(written) < request.length if request.length else not written.endswith(_LAST_CHUNK):
            return False
        check(_parse(written[: request.length]))
    return True


def _parse(written: bytearray) -> Request:
    request = parse_request("", bytes(written))
    origin = f"http://{request.headers.get('host', 'localhost')}"
    return replace(request, url=url_at(origin, request.url))
