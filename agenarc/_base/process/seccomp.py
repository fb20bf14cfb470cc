"""Lets a parent decide on each connection of its descendants, through Linux's seccomp.

It needs no privilege. It guards against accidents, and is no security boundary.
"""

import errno
import os
import re
import select
import socket
import struct
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from agenarc.errors import AgenArcError


class _Machine(NamedTuple):
    """A processor's number in <linux/audit.h>, and those of its system calls."""

    architecture: int
    seccomp: int
    connect: int
    listen: int
    sendto: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 317, 42, 50, 44),
    "aarch64": _Machine(0xC00000B7, 277, 203, 201, 206),
}
_OLDEST_KERNEL = (5, 5)
_IO_URING_SETUP = 425
_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_THIRD_ARGUMENT, _SIXTH_ARGUMENT = 32, 56
_SET_PTRACER = 0x59616D61
_FIRST_QUIC_BYTES, _QUIC_PORTS = 1200, (443, 4433, 8443)
_QUIC_OPENING = re.compile(rb"[\xc0-\xff](?:\0\0\0\x01|\x6b\x33\x43\xcf)")  # versions 1 and 2
_LONGEST_ADDRESS = 110
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_LISTENING = "0A"  # the state, as /proc/net/tcp shows it
DNS_PORT = 53
_CALLER_HAS_GONE = (FileNotFoundError, ProcessLookupError, InterruptedError)
_INSTRUCTION = struct.Struct("HBBI")
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_VERDICT = struct.Struct("QqiI")

Address = tuple[str, int]


class CannotFilter(AgenArcError):
    """The kernel will not report connections here. The message says why."""


def filter_this_thread() -> int:
    """Holds up each `connect` of this thread, and of all that it starts, for good.

    Gives the descriptor for `supervise`. Once that is closed, every `connect` fails.
    """
    import ctypes

    machine = _this_machine()
    instructions = [
        (_LOAD, 0, 0, 4),
        (_JUMP_IF_EQUAL, 0, 9, machine.architecture),
        (_LOAD, 0, 0, 0),
        (_JUMP_IF_EQUAL, 8, 0, machine.connect),
        (_JUMP_IF_EQUAL, 7, 0, machine.listen),
        (_JUMP_IF_EQUAL, 7, 0, _IO_URING_SETUP),  # a ring would connect unseen
        (_JUMP_IF_EQUAL, 0, 4, machine.sendto),  # with an address, and long enough to open QUIC
        (_LOAD, 0, 0, _SIXTH_ARGUMENT),
        (_JUMP_IF_EQUAL, 2, 0, 0),
        (_LOAD, 0, 0, _THIRD_ARGUMENT),
        (_JUMP_IF_AT_LEAST, 1, 0, _FIRST_QUIC_BYTES),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _NOTIFY),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    code = ctypes.create_string_buffer(b"".join(_INSTRUCTION.pack(*one) for one in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    libc = _libc()
    libc.prctl(*map(ctypes.c_ulong, (_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    for newer in (_WAIT_KILLABLE, 0):
        numbers = (machine.seccomp, _SET_MODE_FILTER, _SPEC_ALLOW | _NEW_LISTENER | newer)
        if (listener := int(libc.syscall(*map(ctypes.c_long, numbers), program))) >= 0:
            return listener
    if ctypes.get_errno() == errno.EBUSY:
        raise CannotFilter("another seccomp supervisor already watches this process")
    raise CannotFilter(f"seccomp is not available: {os.strerror(ctypes.get_errno())}")


def prepare_filters() -> bool:
    """Does once what each fork would repeat in `filter_this_thread`. Says if that may work."""
    with suppress(CannotFilter):
        _this_machine()
        _libc()
        return True
    return False


def show_memory_to(supervisor: int) -> None:
    """Lets it read this process's addresses, where Yama would let only an ancestor."""
    import ctypes

    _libc().prctl(*map(ctypes.c_ulong, (_SET_PTRACER, supervisor, 0, 0, 0)))


@cache
def _libc() -> Any:
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl.restype = libc.syscall.restype = ctypes.c_int
    return libc


@cache
def _this_machine() -> _Machine:
    if sys.platform != "linux":
        raise CannotFilter("this is not Linux")
    system = os.uname()
    if tuple(map(int, re.findall(r"\d+", system.release)[:2])) < _OLDEST_KERNEL:
        raise CannotFilter("Linux is older than {}.{}".format(*_OLDEST_KERNEL))
    if system.machine not in _MACHINES or sys.maxsize < 2**32:
        raise CannotFilter(f"only {' and '.join(_MACHINES)} are supported")
    try:
        with socket.socket() as probe, Path("/proc/self/mem").open("rb"):
            _protocol(os.getpid(), probe.fileno())
    except OSError as error:
        raise CannotFilter(f"/proc cannot be read: {error.strerror}") from None
    return _MACHINES[system.machine]


class Connecting(NamedTuple):
    """A process that waits to connect. `address` is None if its memory cannot be read."""

    program: str
    address: Address | None
    kind: Literal["tcp", "lookup", "unix", "quic"] = "tcp"
    """A Unix socket's address is its path, and the room that the program has for that."""


class HeldCall(NamedTuple):
    """A system call that waits for `release`."""

    key: int
    thread: int
    arguments: tuple[int, ...] = ()
    attempt: Connecting | None = None
    listens: int | None = None
    """The inode of a socket that starts to listen."""


def supervise(
    listener: int,
    stop: socket.socket,
    route: Callable[[Connecting], Address | None],
    on_listen: Callable[[int], None],
) -> None:
    """Answers for the filtered processes until all have ended, or `stop` becomes readable.

    `route` gives the address to connect to, which may be another, or None to refuse.
    `on_listen` gets the inode of each socket that starts to listen, for `listening_ports`.
    """
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(stop, select.POLLIN)
    while waiting.poll() == [(listener, select.POLLIN)]:
        if call := next_call(listener):
            address = None
            try:
                if call.listens:
                    on_listen(call.listens)
                address = route(call.attempt) if call.attempt else None
            finally:
                release(listener, call, address)


def next_call(listener: int) -> HeldCall | None:
    """Takes a call from a readable listener. Gives None if its caller has gone in the meantime."""
    import fcntl

    with suppress(*_CALLER_HAS_GONE):
        fcntl.ioctl(listener, _RECEIVE, received := bytearray(_NOTIFICATION.size))
        key, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        if number == _this_machine().connect:
            return read_connect(HeldCall(key, thread, (arguments[0] & 0xFFFFFFFF, *arguments[1:3])))
        if number == _this_machine().sendto:
            return HeldCall(key, thread, (-1,), _datagram(thread, arguments[1], arguments[4]))
        inode = None
        with suppress(OSError):  # a bad descriptor, or a process that hides its own
            inode = Path(f"/proc/{thread}/fd/{arguments[0] & 0xFFFFFFFF}").stat().st_ino
        return HeldCall(key, thread, listens=inode)
    return None


def release(listener: int, call: HeldCall, address: Address | None) -> None:
    """Lets a call go on. An attempt to connect goes to `address`, or is refused if that is None."""
    import fcntl

    readdress(call, address)
    error, flags = (-errno.ECONNREFUSED, 0) if call.attempt and not address else (0, _CONTINUE)
    with suppress(*_CALLER_HAS_GONE):
        fcntl.ioctl(listener, _SEND, _VERDICT.pack(call.key, 0, error, flags))


def read_connect(call: HeldCall) -> HeldCall:
    """Reads where a `connect` goes, unless it is of a kind that carries no HTTP and no lookup."""
    thread, (descriptor, pointer, size) = call.thread, call.arguments
    program, protocol = _program(thread), b""
    try:
        protocol = _protocol(thread, descriptor)
        written = _read(thread, pointer, min(size & 0xFFFFFFFF, _LONGEST_ADDRESS))
        attempt = None
        if protocol == b"UNI":
            attempt = _to_unix_socket(program, thread, written)
        elif protocol == b"TCP" and (address := _inet_address(written)):
            attempt = Connecting(program, address)
        elif protocol == b"UDP" and (address := _inet_address(written)):
            if address[1] == DNS_PORT:
                attempt = Connecting(program, address, "lookup")
            # The C library connects too, to sort a name's addresses, but its socket blocks.
            elif address[1] in _QUIC_PORTS and not _blocks(thread, descriptor):
                attempt = Connecting(program, address, "quic")
    except PermissionError:
        attempt = Connecting(program, None) if protocol in (b"", b"TCP", b"UDP") else None
    except (OSError, OverflowError):  # not a socket or not an address, as the kernel will say
        attempt = None
    return call._replace(attempt=attempt)


def _datagram(thread: int, data: int, pointer: int) -> Connecting | None:
    with suppress(OSError, OverflowError):
        address = _inet_address(_read(thread, pointer, 28))
        if address and _QUIC_OPENING.match(_read(thread, data, 5)):
            return Connecting(_program(thread), address, "quic")
    return None


def _to_unix_socket(program: str, thread: int, written: bytes) -> Connecting | None:
    name = os.fsdecode(written[2:])
    if not (name and _shares("mnt", thread)):
        return None
    if not name.startswith("\0"):
        name = str(Path(f"/proc/{thread}/cwd").readlink() / name.partition("\0")[0])
    return Connecting(program, (name, len(written) - 2), "unix")


def _inet_address(written: bytes) -> Address | None:
    written = written.ljust(28, b"\0")
    family, port = int.from_bytes(written[:2], sys.byteorder), int.from_bytes(written[2:4])
    packed = {socket.AF_INET.value: written[4:8], socket.AF_INET6.value: written[8:24]}.get(family)
    return (socket.inet_ntop(family, packed), port) if packed else None


def _program(thread: int) -> str:
    return Path(f"/proc/{thread}/comm").read_text(errors="replace").strip()


def _read(thread: int, pointer: int, size: int) -> bytes:
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, pointer)


def _blocks(thread: int, descriptor: int) -> bool:
    flags = Path(f"/proc/{thread}/fdinfo/{descriptor}").read_text().split()[3]
    return not int(flags, 8) & os.O_NONBLOCK


def _shares(namespace: str, thread: int) -> bool:
    return Path(f"/proc/{thread}/ns/{namespace}").samefile(f"/proc/self/ns/{namespace}")


def _protocol(thread: int, descriptor: int) -> bytes:
    name = os.getxattr(f"/proc/{thread}/fd/{descriptor}", "system.sockprotoname")
    return name.removeprefix(b"MP")[:3]


def readdress(call: HeldCall, address: Address | None) -> None:
    """Changes where a `connect` goes, within its family. Another network is left to itself."""
    if not (call.attempt and call.attempt.address and address) or address == call.attempt.address:
        return
    (host, port), thread, pointer = address, call.thread, call.arguments[1]
    family, offset = (socket.AF_INET6, 8) if ":" in host else (socket.AF_INET, 4)
    with suppress(OSError), Path(f"/proc/{thread}/mem").open("r+b", buffering=0) as memory:
        if not _shares("net", thread):
            return
        if call.attempt.kind == "unix":
            os.pwrite(memory.fileno(), os.fsencode(host), pointer + 2)
        else:
            os.pwrite(memory.fileno(), port.to_bytes(2), pointer + 2)
            os.pwrite(memory.fileno(), socket.inet_pton(family, host), pointer + offset)


def listening_ports(inodes: Container[int] | None = None) -> set[int]:
    """Gives the TCP ports on which any or these sockets listen, whichever process holds them."""
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows += map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
    listening = (row for row in rows if row[3] == _LISTENING)
    ours = (row for row in listening if inodes is None or int(row[9]) in inodes)
    return {int(row[1].rpartition(":")[2], 16) for row in ours}
