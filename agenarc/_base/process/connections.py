"""Reads Linux's table of TCP connections, and finds whose they are. It needs no privilege."""

import os
import socket
import struct
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from agenarc._base.process.seccomp import Address

_SOCK_DIAG, _GET_SOCKETS, _DUMP, _DONE = 4, 18, 0x301, 3
_TCP_INFO, _BYTES_SENT_AT = 2, 200
_LISTEN, _TIME_WAIT, _FIN_WAIT_2 = 10, 6, 5
_HEAD = struct.Struct("IHHII")
_QUERY = struct.Struct("BxxB48xI4x")
_ENTRY = struct.Struct("BB50xI12xI")
_SECONDS_IN_THE_TABLE = 60
_KEY = slice(4, 52)  # both addresses, and a number that is never used again
_SIZE_AND_KIND = struct.Struct("IH")
_ATTRIBUTE = struct.Struct("HH")


class Connection(NamedTuple):
    """One end of a connection."""

    own: Address
    peer: Address
    inode: int
    """0 once it is closed. The side that closed first stays in the table for a minute."""
    bytes_sent: int
    closed_for: float
    """If it is closed, the seconds since then."""


class TcpTable:
    """The connections of this moment. Raises OSError where the kernel does not tell them."""

    def __init__(self, with_closed: bool = True) -> None:
        if not hasattr(socket, "AF_NETLINK"):
            raise OSError("this is not Linux")
        states = 0xFFF if with_closed else 0xFFF & ~(1 << _TIME_WAIT | 1 << _FIN_WAIT_2)
        head = _HEAD.pack(_HEAD.size + _QUERY.size, _GET_SOCKETS, _DUMP, 0, 0)
        self._pages: list[bytes] = []
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            os.write(kernel.fileno(), head + _QUERY.pack(socket.AF_INET, _TCP_INFO, states))
            while (kind := _HEAD.unpack_from(page := kernel.recv(2**16))[1]) == _GET_SOCKETS:
                self._pages.append(page)
        if kind != _DONE:
            raise OSError("the kernel has no sock_diag")

    @cached_property
    def _entries(self) -> dict[bytes, bytes]:
        entries = {}
        for page in self._pages:
            at = 0
            while at < len(page):
                size, kind = _SIZE_AND_KIND.unpack_from(page, at)
                if kind == _GET_SOCKETS:
                    entry = page[at + _HEAD.size : at + size]
                    entries[entry[_KEY]] = entry
                at += size
        return entries

    def listening_ports(self, inodes: Container[int] | None = None) -> set[int]:
        """Gives the ports on which any or these sockets listen."""
        listeners = (_connection(one) for one in self._entries.values() if one[1] == _LISTEN)
        return {one.own[1] for one in listeners if inodes is None or one.inode in inodes}

    def changes_since(
        self, earlier: "TcpTable | None", inodes: Container[int] | None = None
    ) -> Iterator[tuple[Connection, bool]]:
        """Gives any or these connections with what they have sent since, and if they are new."""
        for key, entry in self._entries.items():
            inode = _ENTRY.unpack_from(entry)[3]
            if entry[1] == _LISTEN or not (inodes is None or inode in inodes):
                continue
            if earlier is None or (old := earlier._entries.get(key)) is None:
                yield _connection(entry), True
            elif inode and (more := _bytes_sent(entry) - _bytes_sent(old)) > 0:
                yield _connection(entry)._replace(bytes_sent=more), False


def _connection(entry: bytes) -> Connection:
    (family, state, milliseconds_left, inode), key = _ENTRY.unpack_from(entry), entry[_KEY]
    width = 4 if family == socket.AF_INET else 16
    own = socket.inet_ntop(family, key[4 : 4 + width]), int.from_bytes(key[:2])
    peer = socket.inet_ntop(family, key[20 : 20 + width]), int.from_bytes(key[2:4])
    is_over = state in (_TIME_WAIT, _FIN_WAIT_2)  # else it is still closing, on another timer
    age = _SECONDS_IN_THE_TABLE - milliseconds_left / 1000 if is_over else 0
    return Connection(own, peer, inode, _bytes_sent(entry), age)


def _bytes_sent(entry: bytes) -> int:
    at = _ENTRY.size
    while at < len(entry):
        size, kind = _ATTRIBUTE.unpack_from(entry, at)
        if kind == _TCP_INFO and size >= _ATTRIBUTE.size + _BYTES_SENT_AT + 8:
            return int(struct.unpack_from("Q", entry, at + _ATTRIBUTE.size + _BYTES_SENT_AT)[0])
        at += size + -size % 4
    return 0


def sockets_of(pid: int) -> set[int]:
    """Gives the inodes of a process's sockets."""
    inodes = set()
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if (target := os.readlink(descriptor)).startswith("socket:["):  # noqa: PTH115
                    inodes.add(int(target[8:-1]))
    return inodes
