"""Stops, during replay, the connections of libraries that a tape cannot answer."""

import errno
import socket
from collections.abc import Iterable
from typing import Any

from agenarc.tape.adapters.scopes import as_ip, candidates
from agenarc.tape.dialects.registry import is_trace_host
from agenarc.tape.wire import Request

_INTERNET = (socket.AF_INET, socket.AF_INET6)


def replacements(libraries: Iterable[str]) -> list[tuple[Any, str, Any]]:
    real_lookup = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *args: Any, **options: Any) -> Any:
        # Checked here as well: offline, the lookup fails before anything would connect.
        name = host.decode() if isinstance(host, bytes) else host
        if not name or as_ip(name) or name == socket.gethostname():
            return real_lookup(host, port, *args, **options)
        _check(name, port if isinstance(port, int) and port else None, libraries)
        found = real_lookup(host, port, *args, **options)
        for allowed in filter(None, (scope.allowed for scope in candidates())):
            for *_, address in found:
                allowed.add_resolved(name, str(address[0]))
        return found

    def guarded(method: str) -> Any:
        real = getattr(socket.socket, method)

        def connect(sock: socket.socket, address: Any) -> Any:
            if sock.family in _INTERNET and sock.type == socket.SOCK_STREAM:
                _check(str(address[0]), address[1], libraries)
            return real(sock, address)

        return socket.socket, method, connect

    return [(socket, "getaddrinfo", getaddrinfo), guarded("connect"), guarded("connect_ex")]


def _check(host: str, port: int | None, libraries: Iterable[str]) -> None:
    refusing = [
        scope.player
        for scope in candidates()
        if scope.allowed and not scope.player.is_recording and not scope.allowed.allows(host, port)
    ]
    if not refusing:
        return
    place = f"{host}:{port}" if port else host
    reason = (
        f"a connection to {place} was stopped, because only {' and '.join(libraries)} clients are "
        "replayed. Mark the tool @taped, or add the address to allow_hosts."
    )
    for player in refusing if not is_trace_host(host) else ():
        player.refuse(Request("CONNECT", f"//{place}"), reason)
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"AgenArc tape refusal: {reason}")
