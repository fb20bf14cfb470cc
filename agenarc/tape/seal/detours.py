"""Reads the start of what a child sends past the proxy, to a local server or a name server."""

import os
import re
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from agenarc._base.http import listen
from agenarc._base.process.seccomp import Address, Connecting, listening_ports
from agenarc.tape.adapters.plumbing import READ_BYTES, join_sockets, on_own_thread, readable
from agenarc.tape.adapters.scopes import as_ip, is_on_this_machine, off_tape
from agenarc.tape.seal.reach import Reach, Stopped, is_quic_refused
from agenarc.tape.seal.taps import Serve, Taps

_HTTP_OR_TLS = re.compile(rb"(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) [/h*]|\x16\x03")
_SECONDS_FOR_FIRST_BYTES = 0.2
_SECONDS_FOR_NAME_SERVER = 30
_DNS_HEADER_BYTES = 12
_ADDRESS_QUERIES = (b"\0\x01", b"\0\x1c")  # A and AAAA
_NO_SUCH_NAME = b"\x81\x83"


class Detours:
    """Decides where each connection goes that the kernel holds up, until `stop` is readable.

    A connection to a permitted server on this machine comes here first. HTTP and TLS then go to
    `hand_over`. Any other protocol is passed on, and goes straight to that server from then on.
    """

    def __init__(
        self,
        reach: Reach,
        stop: socket.socket,
        hand_over: Callable[[socket.socket, Address], None],
    ) -> None:
        self._reach, self._stop, self._hand_over = reach, stop, hand_over
        self._instead_of: dict[tuple[Address, bool], Address] = {}
        self._meant: dict[int, int] = {}
        self._not_http: set[Address] = set()
        self._taps = Taps(os.getpid(), self._start_tap, reach.note_stopped)

    def _start_tap(self, _: socket.socket, serve: Serve) -> None:
        on_own_thread(serve, self._stop)

    def route(self, attempt: Connecting) -> Address | None:
        """Gives the address to connect to, or None to refuse."""
        if attempt.address and attempt.kind == "unix":
            return self._taps.route(attempt, self._reach.allowed)
        if attempt.address and attempt.kind == "quic":
            if not is_quic_refused(attempt, self._reach.allowed):
                return attempt.address
            self._reach.note_stopped(Stopped("QUIC", attempt.program, attempt.address))
            return None
        if attempt.address and attempt.kind == "lookup":
            return self._detour(attempt.address, is_tcp=False)
        if attempt.address and is_on_this_machine(host := attempt.address[0]):
            # A program may use again the address that was changed in its memory.
            port = attempt.address[1]
            attempt = attempt._replace(address=(host, self._meant.get(port, port)))
        if not (self._reach.may_connect(attempt) and (address := attempt.address)):
            return None
        host, port = address
        if not is_on_this_machine(host) or address in self._not_http or self._reach.is_tape(port):
            return address
        if self._reach.is_on_tape(host, port) or port in listening_ports():
            return self._detour(address, is_tcp=True)
        self._reach.note_closed_port(host, port, attempt.program)
        return address

    def _detour(self, address: Address, is_tcp: bool) -> Address:
        with suppress(OSError):
            if (address, is_tcp) not in self._instead_of:
                opened = self._open_for_server if is_tcp else self._open_for_lookups
                self._instead_of[address, is_tcp] = opened(address)
            return self._instead_of[address, is_tcp]
        return address

    def _open_for_server(self, server: Address) -> Address:
        host = str(as_ip(server[0]))
        listener = listen({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host))
        self._meant[port := listener.getsockname()[1]] = server[1]
        on_own_thread(self._accept, listener, (host, server[1]), server)
        return server[0], port

    def _accept(self, listener: socket.socket, server: Address, as_asked: Address) -> None:
        with listener, suppress(OSError, ValueError):
            while self._stop not in readable(listener, self._stop):
                on_own_thread(self._sort, listener.accept()[0], server, as_asked)

    @off_tape()
    def _sort(self, child: socket.socket, address: Address, as_asked: Address) -> None:
        with child, ExitStack() as stack, suppress(OSError):
            server, start = None, b""
            if not readable(child, seconds=_SECONDS_FOR_FIRST_BYTES):  # the server may speak first
                with suppress(ConnectionError):
                    server = stack.enter_context(socket.create_connection(address))
            if child in readable(*filter(None, [child, server])):
                start = child.recv(READ_BYTES, socket.MSG_PEEK)
            if _HTTP_OR_TLS.match(start):
                self._hand_over(child.dup(), address)
                return
            if start or (server and server.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)):
                self._not_http.add(as_asked)
            join_sockets(child, server or stack.enter_context(socket.create_connection(address)))

    def _open_for_lookups(self, server: Address) -> Address:
        host = "::1" if ":" in server[0] else "127.0.0.1"
        (own := _datagram_socket(host)).bind((host, 0))
        address = host, own.getsockname()[1]
        on_own_thread(self._take_lookups, own, server)
        return address

    def _take_lookups(self, own: socket.socket, server: Address) -> None:
        with own, suppress(OSError, ValueError):
            while self._stop not in readable(own, self._stop):
                on_own_thread(self._look_up, own, server, *own.recvfrom(READ_BYTES))

    def _look_up(self, own: socket.socket, server: Address, query: bytes, child: Address) -> None:
        name, answer = _name_asked_for(query), query[:2] + _NO_SUCH_NAME + query[4:]
        if name:
            self._reach.note_lookup(name)
        with suppress(OSError), _datagram_socket(server[0]) as upstream:
            if not name.endswith(".invalid"):  # RFC 6761 has resolvers answer these themselves
                upstream.settimeout(_SECONDS_FOR_NAME_SERVER)
                upstream.connect(server)
                upstream.send(query)
                answer = upstream.recv(READ_BYTES)
            if name and int.from_bytes(answer[6:8]):  # the number of records
                self._reach.note_resolved(name)
        with suppress(OSError):
            own.sendto(answer, child)


def _datagram_socket(host: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)


def _name_asked_for(query: bytes) -> str:
    """Gives the name whose address a query is for, without a domain that the resolver added."""
    labels, at = [], _DNS_HEADER_BYTES
    while length := int.from_bytes(query[at : at + 1]):
        labels.append(query[at + 1 : at + 1 + length].decode(errors="replace").lower())
        at += 1 + length
    name = ".".join(labels) if query[at + 1 : at + 3] in _ADDRESS_QUERIES else ""
    return min((name.removesuffix(f".{domain}") for domain in ["", *_search_domains()]), key=len)


def _search_domains() -> list[str]:
    with suppress(OSError):
        lines = map(str.split, Path("/etc/resolv.conf").read_text().lower().splitlines())
        return [word for line in lines if line[:1] in (["search"], ["domain"]) for word in line[1:]]
    return []
