"""The threads and sockets that the seal's servers share."""

import contextvars
import selectors
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from agenarc._base.rest.naps import SEAL_THREAD
from agenarc.tape.adapters.scopes import off_tape

READ_BYTES = 2**16


class _OwnThreads:
    """Starts the seal's threads. A thread inherits the kernel's filter from its starter."""

    def __init__(self) -> None:
        self._ringer: socket.socket | None = None
        self._wanted: SimpleQueue[tuple[threading.Thread, Future[None]]] = SimpleQueue()

    def hand_to_other_thread(self, ringer: socket.socket) -> None:
        """From now on writes a byte for each thread, whose reader then calls `start_next`."""
        self._ringer = ringer

    def take_back(self) -> None:
        if self._ringer:
            self._ringer.close()
        self._ringer = None

    def start_next(self, bell: socket.socket) -> None:
        if not bell.recv(1):
            raise ConnectionResetError
        thread, started = self._wanted.get()
        try:
            _start(thread)
        except RuntimeError as error:
            started.set_exception(error)
        else:
            started.set_result(None)

    def start_here(self, function: Callable[..., object], *arguments: object) -> threading.Thread:
        _start(thread := _thread(function, *arguments))
        return thread

    def start(self, function: Callable[..., object], *arguments: object) -> threading.Thread:
        if self._ringer is None:
            return self.start_here(function, *arguments)
        self._wanted.put((thread := _thread(function, *arguments), started := Future[None]()))
        self._ringer.sendall(b"!")
        started.result()
        return thread


def _thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    run = contextvars.Context().run
    return threading.Thread(target=run, args=(function, *arguments), name=SEAL_THREAD, daemon=True)


def _start(thread: threading.Thread) -> None:
    with off_tape():
        thread.start()


own_threads = _OwnThreads()


def on_own_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Starts a thread that belongs to no run, and inherits no context."""
    return own_threads.start(function, *arguments)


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
