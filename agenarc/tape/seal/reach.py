"""Where a run's child processes may really connect, and the ledger's entries for the rest."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import psutil

from agenarc._base.process.seccomp import Connecting, listening_ports
from agenarc.tape.adapters.scopes import LOOPBACK, AllowList, as_ip, off_tape
from agenarc.tape.dialects.registry import is_trace_host
from agenarc.tape.player import Player
from agenarc.tape.wire import Request

_THIS_MACHINE = AllowList([*LOOPBACK, "0.0.0.0", "::"])
_DNS_PORT = 53


def is_on_this_machine(host: str) -> bool:
    return _THIS_MACHINE.allows(host, None)


def place_of(host: str, port: int) -> str:
    host = str(as_ip(host) or host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def command_at(port: int) -> list[str]:
    """Gives the command line of the run's process that connects from this port, if it is found."""
    with suppress(psutil.Error):
        for process, one in _sockets():
            if one.laddr.port == port:
                return list(process.cmdline())
    return []


def _sockets() -> Iterator[tuple[psutil.Process, Any]]:
    """Gives the TCP sockets of this process and its descendants."""
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            for one in process.net_connections("tcp"):
                yield process, one


class Reach:
    """Lets children reach the tape's port, those that the run's processes opened, and `allowed`.

    `advice` says how to allow more, and has `{}` for the address.
    """

    def __init__(
        self, player: Callable[[], Player], tape_port: int, allowed: AllowList, advice: str
    ) -> None:
        self._player, self._allowed, self._advice = player, allowed, advice
        self._own_ports = {tape_port}
        self._listeners: set[int] = set()
        self._refused: set[tuple[str, int]] = set()
        self._in_doubt: dict[tuple[str, int], str] = {}

    def note_listener(self, inode: int) -> None:
        """Counts a socket as the run's own, even once a daemon has taken it over."""
        self._listeners.add(inode)

    def is_runs_server(self, host: str, port: int) -> bool:
        return is_on_this_machine(host) and self._is_own(port)

    def permits(self, host: str, port: int) -> bool:
        if self._allowed.allows(host, port):
            return True
        if not is_on_this_machine(host):
            return False
        # Names and addresses of this machine stand for one another, as clients try them in turn.
        is_named = any(self._allowed.allows(same, port) for same in ("localhost", "127.0.0.1"))
        return is_named or self._is_own(port)

    def may_connect(self, attempt: Connecting) -> bool:
        """Decides on a connection that the kernel holds up, and enters a refusal."""
        if attempt.address is None:
            reason = f"{attempt.program} was not let connect, since its address cannot be read."
            self.refuse("unknown", 0, reason)
            return False
        host, port = attempt.address
        if port == _DNS_PORT or self.permits(host, port) or self._is_of_allowed_name(host, port):
            return True
        self.stop(host, port, attempt.program)
        return False

    def stop(self, host: str, port: int, who: str = "a child process") -> None:
        """Enters that a connection was stopped, with the setting that would permit it."""
        place = place_of(host, port)
        reason = (
            f"a connection from {who} to {place} was stopped, because it goes round the tape. "
            f"If it is not for a model, permit it with {self._advice.format(place)}"
        )
        self.refuse_unless_own(host, port, reason)

    def refuse_unless_own(self, host: str, port: int, reason: str) -> None:
        """Enters a refusal, unless the run turns out to open this port itself."""
        if is_on_this_machine(host):  # it may be waiting for a server of the run to come up
            self._in_doubt.setdefault((host, port), reason)
        else:
            self.refuse(host, port, reason)

    def refuse(self, host: str, port: int, reason: str) -> None:
        """Enters a refusal once for each address, however often a client tries."""
        if (host, port) not in self._refused and not is_trace_host(host):
            self._refused.add((host, port))
            self._player().refuse(Request("CONNECT", f"//{place_of(host, port)}"), reason)

    def settle_doubts(self) -> None:
        """Enters the stopped connections to ports that the run has not opened since."""
        doubts, self._in_doubt = self._in_doubt, {}
        for (host, port), reason in list(doubts.items()):
            if not self._is_own(port):
                self.refuse(host, port, reason)

    def _is_own(self, port: int) -> bool:
        if port not in self._own_ports and self._listeners:
            self._own_ports |= listening_ports(self._listeners)
        if port not in self._own_ports:
            self._own_ports |= {s.laddr.port for _, s in _sockets() if s.status == "LISTEN"}
        return port in self._own_ports

    def _is_of_allowed_name(self, host: str, port: int) -> bool:
        for name in self._allowed.names(port):
            with suppress(OSError, UnicodeError), off_tape():
                for *_, address in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM):
                    self._allowed.add_resolved(name, str(address[0]))
        return self._allowed.allows(host, port)
