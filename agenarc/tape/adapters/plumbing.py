"""The threads and sockets that the seal's servers share."""

import contextvars
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agenarc.tape.adapters.scopes import off_tape

READ_BYTES = 2**16


def on_own_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Starts a thread that belongs to no run, and inherits no context."""
    run = contextvars.Context().run
    thread = threading.Thread(target=run, args=(function, *arguments), name="seal", daemon=True)
    with off_tape():
        thread.start()
    return thread


def readable(*sockets: socket.socket, seconds: float | None = None) -> list[Any]:
    with selectors.DefaultSelector() as selector:
        for one in sockets:
            selector.register(one, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(seconds)]


def join_sockets(one: socket.socket, other: socket.socket) -> None:
    """Passes bytes both ways, until both sides have finished."""
    for side in (one, other):
        side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    back = on_own_thread(_copy, other, one)
    _copy(one, other)
    back.join()


@off_tape()
def _copy(source: socket.socket, to: socket.socket) -> None:
    ending = socket.SHUT_RDWR
    with suppress(OSError):
        while data := source.recv(READ_BYTES):
            to.sendall(data)
        ending = socket.SHUT_WR
    with suppress(OSError):
        to.shutdown(ending)
