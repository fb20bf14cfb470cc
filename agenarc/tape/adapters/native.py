"""Leads the HTTP of this process's C and Rust code, and of that code's children, to the tape.

Such code reads the proxy variables from the C environment, which `os.environ` does not show. A
client may keep the address beyond one tape, so the process has one port for as long as it lives.
"""

import atexit
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from agenarc._base.http import listen, url_of
from agenarc.tape.adapters.interception import ProcessPatch
from agenarc.tape.adapters.plumbing import READ_BYTES, join_sockets, on_own_thread
from agenarc.tape.adapters.scopes import Scope, address_of, off_tape
from agenarc.tape.wire import Request

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
PROXY_EXCEPTIONS = ("NO_PROXY", "no_proxy", "ALL_PROXY", "all_proxy")
# gRPC has an interceptor, and the empty value keeps it off the proxy.
_SWITCHES = {"grpc_proxy": "", "NODE_USE_ENV_PROXY": "1"}
_NAMES = frozenset((*PROXY_VARIABLES, *PROXY_EXCEPTIONS, *_SWITCHES))
_ORIGIN = re.compile(rb"(?<= )http://[^/ ]+")
_putenv, _unsetenv = os.putenv, os.unsetenv


class _ProxyPort:
    """The process's listener, and the seals that take its connections."""

    def __init__(self) -> None:
        self.listener: socket.socket | None = None
        self.takers: dict[Scope, Callable[[socket.socket], None]] = {}
        self.tools_running = 0
        self.lock = threading.RLock()

    def update_environment(self) -> None:
        with self.lock:
            values: Mapping[str, str] = os.environ
            if self.listener and is_led_to_tape():
                url = url_of("127.0.0.1", self.listener)
                values = dict.fromkeys(PROXY_VARIABLES, url) | _SWITCHES
            put_for_c(_NAMES, values)

    def open(self) -> None:
        if self.listener is None:
            self.listener = listen()
            atexit.register(self.listener.close)
            on_own_thread(self._accept, self.listener)

    def forget_in_fork(self) -> None:
        """A fork of a run stays with its parent's port. Any other needs one of its own."""
        self.lock = threading.RLock()
        if self.listener and not self.takers:
            self.listener.close()
            self.listener = None

    def _accept(self, listener: socket.socket) -> None:
        while listener.fileno() >= 0:
            with suppress(OSError):
                self.assign(listener.accept()[0])

    def assign(self, connection: socket.socket) -> None:
        takers = {} if self.tools_running else dict(self.takers)
        innermost = [s for s in takers if not any(s in other.outer for other in takers)]
        if not innermost:
            on_own_thread(_pass_on, connection)
        elif len(innermost) == 1:
            takers[innermost[0]](connection)
        else:
            reason = f"{len(innermost)} tapes are open, and a C library's request belongs to none."
            for scope in innermost:
                scope.player.refuse(Request("CONNECT", "//unknown"), reason)
            connection.close()


_port = _ProxyPort()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_port.forget_in_fork)


def is_led_to_tape() -> bool:
    return bool(_port.takers) and not _port.tools_running


def open_native_port() -> socket.socket:
    """Opens it for a process that only replays. The caller accepts, for `take_native`."""
    _port.listener = listen()
    return _port.listener


def take_native(connection: socket.socket) -> None:
    if _port.takers:
        _port.assign(connection)
    else:
        connection.close()


def native_port() -> int | None:
    return _port.listener.getsockname()[1] if _port.listener else None


def put_for_c(names: frozenset[str], values: Mapping[str, str]) -> None:
    """Changes what C code reads and a child inherits, and not `os.environ`."""
    for name in names:
        if name in values:
            _putenv(name, values[name])
        else:
            _unsetenv(name)


@contextmanager
def inherited(variables: Mapping[str, str]) -> Iterator[None]:
    """Gives these variables to the children of the block, unknown to other threads' Python code."""
    changed = _NAMES | {name for name, _ in variables.items() ^ os.environ.items()}
    with _port.lock:
        put_for_c(changed, variables)
        try:
            yield
        finally:
            put_for_c(changed - _NAMES, os.environ)
            _port.update_environment()


def _keep_variables(undo: ExitStack) -> None:
    """Keeps a change to `os.environ`, such as a .env file's NO_PROXY, from reaching C code."""

    def unless_ours(change: Any) -> Any:
        def change_variable(name: Any, *value: Any) -> None:
            if _port.tools_running or os.fsdecode(name) not in _NAMES:
                change(name, *value)

        return change_variable

    for name in ("putenv", "unsetenv"):
        undo.callback(setattr, os, name, getattr(os, name))
        setattr(os, name, unless_ours(getattr(os, name)))


_kept_variables = ProcessPatch(_keep_variables)


@contextmanager
def native_code_led_to(scope: Scope, take: Callable[[socket.socket], None]) -> Iterator[None]:
    """Hands each connection that C code makes to its proxy during the block to `take`."""
    with _port.lock:
        _port.open()
        _port.takers[scope] = take
        _port.update_environment()
    try:
        with _kept_variables.held():
            yield
    finally:
        del _port.takers[scope]
        _port.update_environment()


@contextmanager
def native_code_live() -> Iterator[None]:
    """Lets C code reach the real network, as a `@taped` function may while it is recorded."""
    with _port.lock:
        _port.tools_running += 1
        _port.update_environment()
    try:
        yield
    finally:
        with _port.lock:
            _port.tools_running -= 1
            _port.update_environment()


@off_tape()
def _pass_on(client: socket.socket) -> None:
    """Serves as a plain proxy a client that was made under a tape, and is used off it."""
    with client, suppress(OSError, ValueError, IndexError):
        sent = b""
        while b"\r\n\r\n" not in sent and (more := client.recv(READ_BYTES)):
            sent += more
        line, _, rest = sent.partition(b"\r\n")
        is_tunnel, target = line.startswith(b"CONNECT "), line.decode().split(" ")[1]
        host, port = address_of(f"https://{target}" if is_tunnel else target)
        with socket.create_connection((host, port)) as server:
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:  # the next request may be for another server
                server.sendall(_ORIGIN.sub(b"", line) + b"\r\nConnection: close\r\n" + rest)
            join_sockets(client, server)
