"""Stops a model call on the connections that cannot be led to the proxy, and passes on the rest.

Those are a Unix socket's, and those of C code that may hold the interpreter's lock.
"""

import errno
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agenarc._base.http import listen
from agenarc._base.process.connections import TcpTable
from agenarc._base.process.seccomp import Address, Connecting
from agenarc.tape.adapters.plumbing import READ_BYTES, on_own_thread, readable
from agenarc.tape.adapters.raw_http import PostReader
from agenarc.tape.adapters.scopes import AllowList, as_ip, is_model_call, off_tape
from agenarc.tape.seal.reach import Stopped
from agenarc.tape.seal.stores import is_local_store
from agenarc.tape.wire import Request

# Some of these servers ask the kernel who their client is, and none of them speaks HTTP.
_NOT_FOR_HTTP = re.compile(
    r"nscd|dbus|/bus$|/systemd/|X11|wayland|pulse|pipewire|PGSQL|mysql|redis|pymp-|ssh|gnupg|tmux"
    r"|Singleton|/sss/|avahi|agenarc-door"
)
_TLS_HELLO = b"\x16\x03"
_MOST_DESCRIPTORS = 253

Serve = Callable[[socket.socket], None]
"""Serves a tap until the given socket becomes readable."""


class Taps:
    """Puts a tap before each server. `start` gets its listener, and runs it on a thread or fork.

    The run's own servers are those of the process `root` and its descendants.
    """

    def __init__(
        self,
        root: int,
        start: Callable[[socket.socket, Serve], None],
        report: Callable[[Stopped], None],
    ) -> None:
        self._root, self._start, self._report = root, start, report
        self._instead_of: dict[Address, Address] = {}

    def route(self, attempt: Connecting, allowed: AllowList) -> Address:
        """Gives the address to connect to, which is the same if there is nothing to read."""
        address = attempt.address
        assert address
        is_unix = attempt.kind == "unix"
        if address in self._instead_of.values() or (is_unix and _NOT_FOR_HTTP.search(address[0])):
            return address
        with suppress(OSError), off_tape():
            if not (_has_unix_server(address[0]) if is_unix else _has_tcp_server(address[1])):
                return address
            if address not in self._instead_of:
                self._instead_of[address] = self._open(attempt, address, allowed)
            return self._instead_of[address]
        return address

    def _open(self, attempt: Connecting, address: Address, allowed: AllowList) -> Address:
        if attempt.kind == "unix":
            # The new name must fill the room of the old one.
            name = "\0" + os.urandom(address[1]).hex()[: address[1] - 1]
            listener = socket.create_server(name, family=socket.AF_UNIX)
            tap, server = (name, address[1]), (address[0], 0)
        elif is_local_store(address[1]):
            return address
        else:
            host = str(as_ip(address[0]))
            listener = listen({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host))
            tap, server = (address[0], listener.getsockname()[1]), (host, address[1])
        reader = _Tap(server, attempt.program, allowed, self._root, self._report)
        self._start(listener, partial(reader.serve, listener))
        return tap


class _Tap(NamedTuple):
    server: Address
    """With the port 0, a Unix socket."""
    program: str
    allowed: AllowList
    root: int
    report: Callable[[Stopped], None]

    def serve(self, listener: socket.socket, stop: socket.socket) -> None:
        with listener, suppress(OSError, ValueError):
            while stop not in readable(listener, stop):
                on_own_thread(self._join, listener.accept()[0])

    @off_tape()
    def _join(self, client: socket.socket) -> None:
        with client, socket.socket(client.family) as server, suppress(OSError):
            server.connect(self.server if self.server[1] else self.server[0])
            for side in (client, server) if self.server[1] else ():
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = on_own_thread(_copy, server, client, lambda _: None)
            posts, is_first = PostReader(self._check), True

            def read(data: bytes) -> None:
                nonlocal is_first
                if is_first and data.startswith(_TLS_HELLO):
                    self._stop("TLS")
                is_first = False
                posts.feed(data)

            _copy(client, server, read)
            back.join()

    def _check(self, request: Request) -> None:
        if is_model_call(request, self.allowed, self._is_runs_server):
            self._stop("a model call")

    def _stop(self, what: str) -> None:
        self.report(Stopped(what, self.program, self.server))
        raise ConnectionRefusedError

    def _is_runs_server(self, *_: object) -> bool:
        import psutil

        place, port = self.server
        for process in (root := psutil.Process(self.root), *root.children(recursive=True)):
            with suppress(psutil.Error):
                for one in process.net_connections("tcp" if port else "unix"):
                    own = str(one.laddr)
                    if one.laddr[1] == port if port else own and place.endswith(own):
                        return True
        return False


@off_tape()
def _copy(source: socket.socket, to: socket.socket, read: Callable[[bytes], None]) -> None:
    """Passes on bytes and open files until their end, or until `read` raises."""
    try:
        while True:
            data, files, _, _ = socket.recv_fds(source, READ_BYTES, _MOST_DESCRIPTORS)
            try:
                read(data)
                to.sendall(data[socket.send_fds(to, [data], files) if files else 0 :])
            finally:
                for file in files:
                    os.close(file)
            if not data:
                to.shutdown(socket.SHUT_WR)
                return
    except OSError:
        for side in (source, to):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)


def _has_tcp_server(port: int) -> bool:
    return port in TcpTable(with_closed=False).listening_ports()


def _has_unix_server(path: str) -> bool:
    """Knocks with the wrong kind of socket, which the server does not notice."""
    if path.startswith("\0"):
        with open("/proc/net/unix", "rb") as table:  # noqa: PTH123
            return b" @" + os.fsencode(path[1:]) + b"\n" in table.read()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(path) == errno.EPROTOTYPE
