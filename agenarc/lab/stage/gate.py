"""A tape on a socket, whose replies can be stopped halfway.

A check that must act while a turn is running holds the reply, so that no timing is involved.
"""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agenarc.lab.checks import CheckFailed
from agenarc.tape import Player, serving


@dataclass
class Hold:
    text: str
    deadline: float
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self) -> None:
        self.released.set()

    def wait(self, give_up: Callable[[], object] = bool) -> None:
        """Returns once the text is out. `give_up` may say that it never will be."""
        for _ in range(max(1, int(self.deadline * 10))):
            if self.reached.wait(0.1):
                return
            if give_up():
                break
        cause = "The run ended, or hung, before it asked the model for that reply."
        raise CheckFailed(f"a model call whose reply holds {self.text!r}", "none", cause)


class Gate:
    def __init__(self, url: str, deadline: float) -> None:
        self.url = url
        self._deadline = deadline
        self._hold: Hold | None = None

    @contextmanager
    def holding(self, text: str) -> Iterator[Hold]:
        """Until the block ends, the reply with this ASCII text stops after the event it is in."""
        self._hold = hold = Hold(text, self._deadline)
        try:
            yield hold
        finally:
            self._hold = None
            hold.release()

    def pass_on(self, data: bytes, client: socket.socket) -> None:
        hold = self._hold
        if hold and not hold.reached.is_set() and (start := data.find(hold.text.encode())) >= 0:
            event_end = data.find(b"\n\n", start)
            end = start if event_end < 0 else event_end + 2  # a reply that is no stream stays open
            client.sendall(data[:end])
            hold.reached.set()
            hold.released.wait()
            data = data[end:]
        client.sendall(data)


@contextmanager
def gated(player: Player, deadline: float) -> Iterator[Gate]:
    with serving(lambda _: player) as url, socket.create_server(("127.0.0.1", 0)) as listener:
        gate = Gate(f"http://127.0.0.1:{listener.getsockname()[1]}", deadline)
        accepting = _started(_accept, listener, urlsplit(url).port, gate)
        try:
            yield gate
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            accepting.join(1)


def _started(function: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, name="gate", daemon=True)
    thread.start()
    return thread


def _accept(listener: socket.socket, port: int, gate: Gate) -> None:
    with suppress(OSError):
        while True:
            _started(_relay, listener.accept()[0], port, gate)


def _relay(client: socket.socket, port: int, gate: Gate) -> None:
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as tape:
        for end in (client, tape):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = _started(_copy, client, tape, lambda data, to: to.sendall(data))
        _copy(tape, client, gate.pass_on)
        requests.join()


def _copy(
    source: socket.socket, target: socket.socket, send: Callable[[bytes, socket.socket], None]
) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            send(data, target)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
