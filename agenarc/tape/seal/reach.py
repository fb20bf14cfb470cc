"""Where a run's child processes may really connect, and the ledger's entries for the rest."""

import re
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from agenarc._base.process.seccomp import DNS_PORT, Address, Connecting, listening_ports
from agenarc.tape.adapters.native import native_port
from agenarc.tape.adapters.own_sockets import own_ports, own_sockets
from agenarc.tape.adapters.scopes import AllowList, address_of, as_ip, is_on_this_machine, off_tape
from agenarc.tape.dialects.registry import is_trace_host
from agenarc.tape.player import Player
from agenarc.tape.wire import Request

_BROWSERS_MAKER = re.compile(
    r"(?:update|clientservices|content-autofill|safebrowsing\w*|optimizationguide-pa)"
    r"\.googleapis\.com|(?:accounts|android\.clients|clients\d|mtalk)\.google\.com"
    r"|.+\.gvt[12]\.com|edge\.microsoft\.com|detectportal\.firefox\.com"
    r"|.+\.(?:services\.mozilla\.com|cdn\.mozilla\.net|telemetry\.mozilla\.org)"
)
_WARMED_UP_BY_BROWSERS = "www.google.com"
_PROBED = ("2001:4860:4860::8888", "8.8.8.8")  # to learn if there is a route; nothing is sent


def is_browsers_maker(host: str) -> bool:
    """Whether a browser calls this host unasked and on a timer. None of them serves a model."""
    return _BROWSERS_MAKER.fullmatch(host) is not None


def place_of(host: str, port: int) -> str:
    host = str(as_ip(host) or host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def settings_at(port: int) -> list[str]:
    """Gives the arguments and the NAME=VALUE variables of the run's process at this port."""
    import psutil

    with suppress(psutil.Error):
        for process, one in own_sockets():
            if one.laddr.port == port:
                return [*process.cmdline(), *map("=".join, process.environ().items())]
    return []


class Stopped(NamedTuple):
    """What was not let through to a server. A Unix socket has the port 0."""

    what: str
    program: str
    server: Address


class Reach:
    """Lets children reach the tape's port, those that the run's processes opened, and `allowed`.

    `advice` says how to allow more, and has `{}` for the address.
    """

    def __init__(
        self, player: Callable[[], Player], tape_port: int, allowed: AllowList, advice: str
    ) -> None:
        self._player, self.allowed, self._advice = player, allowed, advice
        self._tape_port = tape_port
        self.unread: set[str] = set()
        """The run's own HTTPS servers whose traffic went by unread, though nobody named them."""
        self.handshakes: dict[socket.socket, tuple[str, int, str]] = {}
        """For each that is under way, its host, its port and the reason to give if it fails."""
        self._closed_ports: dict[tuple[str, int], str] = {}
        self._looked_up: set[str] = set()
        self._resolved: set[str] = set()
        self._own_ports = {tape_port}
        self._listeners: set[int] = set()
        self._refused: set[tuple[str, int]] = set()
        self._in_doubt: dict[tuple[str, int], str] = {}

    def note_listener(self, inode: int) -> None:
        """Counts a socket as the run's own, even once a daemon has taken it over."""
        self._listeners.add(inode)

    def note_lookup(self, name: str) -> None:
        """Notes that a child wants a name's address, as no client of the proxy does."""
        self._looked_up.add(name)

    def note_resolved(self, name: str) -> None:
        """Leaves a name to the connection that follows."""
        self._resolved.add(name)

    def note_closed_port(self, host: str, port: int, program: str) -> None:
        self._closed_ports.setdefault((host, port), program)

    @property
    def remarks(self) -> list[str]:
        """Says which permitted connections found no server, and so never showed what they were."""
        up = listening_ports() if self._closed_ports else set()
        return [
            f"{program} went past the proxy to {place_of(host, port)}, where nothing listens. "
            "What it meant to send is not known."
            for (host, port), program in list(self._closed_ports.items())
            if not (port in up or self._is_own(port))
        ]

    def is_tape(self, port: int) -> bool:
        return port in (self._tape_port, native_port())

    def is_on_tape(self, host: str, port: int) -> bool:
        """Whether a recorded turn is for this server. This machine's names all mean the same."""
        is_local = is_on_this_machine(host)
        places = {address_of(turn.sent.url) for turn in self._player().tape.exchanges.values()}
        return any(
            port == its_port and (host == its_host or (is_local and is_on_this_machine(its_host)))
            for its_host, its_port in places
        )

    def is_named(self, host: str, port: int) -> bool:
        """Whether the user allowed it, and not only the default that allows all of loopback."""
        return _allows(self.allowed.named, host, port)

    def advice_for(self, host: str, port: int | None) -> str:
        return self._advice.format(place_of(host, port) if port else host)

    def is_runs_server(self, host: str, port: int) -> bool:
        return is_on_this_machine(host) and self._is_own(port)

    def permits(self, host: str, port: int) -> bool:
        if self.is_tape(port) and is_on_this_machine(host):
            return True
        return _allows(self.allowed, host, port) or self.is_runs_server(host, port)

    def may_connect(self, attempt: Connecting) -> bool:
        """Decides on a connection that the kernel holds up, and enters a refusal."""
        if attempt.address is None:
            reason = f"{attempt.program} was not let connect, since its address cannot be read."
            self.refuse("unknown", 0, reason)
            return False
        host, port = attempt.address
        if port == DNS_PORT or self.permits(host, port) or self._is_of_allowed_name(host, port):
            return True
        self.stop(host, port, attempt.program)
        return False

    def stop(self, host: str, port: int, who: str = "a child process") -> None:
        """Enters that a connection was stopped, with the setting that would permit it."""
        place = place_of(host, port)
        reason = (
            f"a connection from {who} to {place} was stopped, because it goes round the tape. "
            f"If it is not for a model, permit it with {self.advice_for(host, port)}"
        )
        self.refuse_unless_own(host, port, reason)

    def note_stopped(self, stopped: Stopped) -> None:
        what, program, (host, port) = stopped
        place = place_of(host, port) if port else "the Unix socket " + host.replace("\0", "@")
        advice = "Use HTTP over TCP, with the proxy variables, or mark the function @taped."
        if port:
            advice += f" If it is not for a model, permit it with {self.advice_for(host, port)}"
        reason = f"{what} from {program} to {place} was stopped, because it goes round the tape."
        self.refuse(host if port else "unix-socket", port, f"{reason} {advice}")

    def note_broken_tls(self, connection: socket.socket) -> None:
        """Enters a failed handshake, unless its client may be waiting for a server of the run."""
        if broken := self.handshakes.pop(connection, None):
            is_up = broken[1] in listening_ports()
            (self.refuse if is_up else self.refuse_unless_own)(*broken)

    def refuse_unless_own(self, host: str, port: int, reason: str) -> None:
        """Enters a refusal, unless the run turns out to open this port itself."""
        if is_on_this_machine(host):  # it may be waiting for a server of the run to come up
            self._in_doubt.setdefault((host, port), reason)
        else:
            self.refuse(host, port, reason)

    def refuse(self, host: str, port: int, reason: str) -> None:
        """Enters a refusal once for each address, however often a client tries."""
        is_noise = is_trace_host(host) or is_browsers_maker(host) or host == _WARMED_UP_BY_BROWSERS
        if (host, port) not in self._refused and not is_noise:
            self._refused.add((host, port))
            self._player().refuse(Request("CONNECT", f"//{place_of(host, port)}"), reason)

    def settle_doubts(self) -> None:
        """Enters the failed lookups, and the stopped connections to ports that never opened."""
        for connection in list(self.handshakes):
            self.note_broken_tls(connection)
        for name in sorted(self._looked_up - self._resolved):
            is_ours = name.partition(".")[0] == socket.gethostname().lower().partition(".")[0]
            if not (is_ours or is_on_this_machine(name) or self.allowed.allows(name, None)):
                reason = (
                    f"a child process looked for {name}, and did not find it. It goes round the "
                    f"tape. If it is not for a model, permit it with {self.advice_for(name, None)}"
                )
                self.refuse(name, 0, reason)
        doubts, self._in_doubt = self._in_doubt, {}
        for (host, port), reason in list(doubts.items()):
            if not self._is_own(port):
                self.refuse(host, port, reason)

    def _is_own(self, port: int) -> bool:
        if port not in self._own_ports and self._listeners:
            self._own_ports |= listening_ports(self._listeners)
        if port not in self._own_ports:
            self._own_ports |= own_ports()
        return port in self._own_ports

    def _is_of_allowed_name(self, host: str, port: int) -> bool:
        covered = [name for name in list(self._resolved) if self.allowed.allows(name, port)]
        return is_allowed_address(self.allowed, host, port, covered)


class Arrival(NamedTuple):
    """A connection for the proxy, with the rules that hold for it."""

    connection: socket.socket
    reach: Reach
    server: Address | None = None
    """Where it was going, if its client knows of no proxy."""
    is_native: bool = False
    """It is from C code in this process, which was not told of the run's certificates."""


def is_allowed_address(allowed: AllowList, host: str, port: int, names: Iterable[str] = ()) -> bool:
    """Whether it is allowed itself, or is the address of an allowed name or of one of `names`."""
    if _allows(allowed, host, port):
        return True
    for name in (*allowed.names(port), *names):
        with suppress(OSError, UnicodeError), off_tape():
            for *_, address in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM):
                allowed.add_resolved(name, str(address[0]))
    return allowed.allows(host, port)


def is_quic_refused(attempt: Connecting, allowed: AllowList) -> bool:
    """Whether it starts QUIC, which cannot be read, with a server that the user has not named."""
    assert attempt.address
    return not (
        attempt.address[0] in _PROBED or is_allowed_address(allowed.named, *attempt.address)
    )


def _allows(allowed: AllowList, host: str, port: int) -> bool:
    # Names and addresses of this machine stand for one another, as clients try them in turn.
    same = ("localhost", "127.0.0.1") if is_on_this_machine(host) else ()
    return any(allowed.allows(name, port) for name in (host, *same))
