"""Finds afterwards the model calls of what no guard stands around.

Those are the processes that are older than the tape, and the C code of a process that is only
lent to it. Holding a key or a client proves nothing: the process must have sent something.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from agenarc._base.process.census import has_children
from agenarc._base.process.connections import TcpTable, sockets_of
from agenarc._base.process.seccomp import Address
from agenarc.tape.adapters.interception import ports_of_python
from agenarc.tape.adapters.native import native_port
from agenarc.tape.adapters.own_sockets import served_ports
from agenarc.tape.adapters.plumbing import on_own_thread
from agenarc.tape.adapters.scopes import AllowList, is_on_this_machine
from agenarc.tape.player import Player
from agenarc.tape.seal.reach import Reach, is_allowed_address, place_of
from agenarc.tape.seal.stores import is_local_store, is_stores_port, is_stores_program
from agenarc.tape.seal.traces import Use, has_model_client, memory_of, uses_in

if TYPE_CHECKING:
    import psutil

_SECONDS_BETWEEN_LOOKS = 0.04
_LOOKS_BETWEEN_WHOLE_ONES = 500  # within the minute for which a closed connection shows
_SHORTEST_REQUEST = 64  # more than a ping, or the end of TLS
_OLLAMAS_PORT = 11434
_BROWSER = re.compile(r"chrom|headless_shell|firefox|msedge|webkit|WPE", re.IGNORECASE)


class _Elder(NamedTuple):
    """A descendant that was there before the tape."""

    process: "psutil.Process"
    name: str
    settings: bytes
    time_used: int | None


class _Sighting(NamedTuple):
    """A request to a server. Its `sender` is an elder's id, ours, or 0 for anyone else's."""

    server: Address
    sender: int | None
    """None if it was over before we looked."""


class Lookout:
    """Notes who connects where while a tape is open, and enters the calls that went round it."""

    def __init__(self, player: Callable[[], Player], allowed: AllowList, advice: str) -> None:
        self._player, self._reach = player, Reach(player, 0, allowed, advice)
        self._elders = {elder.process.pid: elder for elder in _find_elders()}
        self._sightings: dict[tuple[int, int], _Sighting] = {}
        self._judged: set[tuple[int, int]] = set()
        self._lock = threading.Lock()
        self._ports_of_python: set[int] = set()
        self._spared: set[int] = set()
        self._before: TcpTable | None = None
        self._remarks: list[str] = []
        self._pid, self._start = os.getpid(), time.monotonic()
        self._older_sockets = sockets_of(self._pid)
        try:
            self._before = TcpTable() if self._elders else None
        except OSError as error:
            self._remarks += [
                f"{elder.name} was started before the tape opened, and its connections cannot be "
                f"watched here ({error}). It could call a provider unseen."
                for elder in self._elders.values()
            ]
        else:
            if sys.platform == "linux":
                ports_of_python[self] = self._ports_of_python
                _rounds.add(self)

    def spare(self, pid: int) -> None:
        """Stops watching a process that has come onto the tape."""
        with self._lock:
            self._elders.pop(pid, None)
            self._spared.add(pid)

    def close(self, has_seen_stranger: bool) -> list[str]:
        """Judges for the last time, and gives the remarks."""
        try:
            self.judge(has_seen_stranger)
        finally:
            _rounds.lookouts.discard(self)
            ports_of_python.pop(self, None)
        return self._remarks

    def glance(self, is_thorough: bool) -> None:
        with self._lock, suppress(OSError):
            self._look(with_closed=is_thorough and bool(self._elders))

    def _look(self, with_closed: bool) -> None:
        is_alone = not (with_closed or has_children())
        inodes = sockets_of(self._pid) - self._older_sockets if is_alone else None
        if inodes == set():
            return
        table, seconds = TcpTable(with_closed), time.monotonic() - self._start
        listening, senders = table.listening_ports(), None
        for one, is_new in table.changes_since(self._before, inodes):
            is_servers_end = one.own[1] in listening
            client, server = (one.peer, one.own) if is_servers_end else (one.own, one.peer)
            known = self._sightings.get(key := (client[1], server[1]))
            if is_stores_port(server[1]) or (known and known.sender is not None):
                continue
            if one.inode and not is_servers_end and one.bytes_sent >= _SHORTEST_REQUEST:
                if client[1] in self._ports_of_python:
                    continue
                if senders is None:
                    senders = self._senders()
                    # One that has been closed meanwhile may have been anyone's.
                    still_open = TcpTable(with_closed=False).changes_since(None)
                    senders = {later.inode: 0 for later, _ in still_open} | senders
                sender = senders.get(one.inode)
                is_pythons = one.inode in self._older_sockets  # or may well be
                self._sightings[key] = _Sighting(server, 0 if is_pythons else sender)
            elif is_new and not one.inode:
                is_recent = self._before or one.closed_for < seconds
                if is_recent and is_on_this_machine(client[0]):
                    self._sightings[key] = _Sighting(server, None)

    def _senders(self) -> dict[int, int]:
        """Gives for each socket of ours and our descendants' the process that answers for it."""
        senders = dict.fromkeys(sockets_of(self._pid), self._pid)
        for process in _descendants():
            with suppress(OSError, _psutil_error()):
                line = (one.pid for one in (process, *process.parents()))
                sender = next((pid for pid in line if pid in self._elders), None)
                if sender or not (process.pid in self._spared or _is_on_a_tape(process)):
                    senders = dict.fromkeys(sockets_of(process.pid), sender or self._pid) | senders
        return senders

    def judge(self, has_seen_stranger: bool = False) -> None:
        """Enters what has gone round the tape by now. A stranger is a child of C code."""
        if self not in _rounds.lookouts:
            return
        with self._lock, suppress(OSError):
            is_worth_a_look = self._elders or has_seen_stranger
            self._look(with_closed=bool(is_worth_a_look))
            fresh = {key: self._sightings[key] for key in self._sightings.keys() - self._judged}
            self._judged |= fresh.keys()
            tapes = {native_port(), *served_ports}
            found = {
                one
                for (client, server), one in fresh.items()
                if client not in self._ports_of_python and server not in tapes
            }
            unclaimed = {one.server for one in found if one.sender is None}
            for pid, elder in self._elders.items():
                has_run = unclaimed and _time_used(pid) != elder.time_used
                own = {one.server for one in found if one.sender == pid}
                self._judge_elder(elder, own, unclaimed - own if has_run else set())
            if not self._player().is_recording:  # a fork that records calls the provider itself
                own = {one.server for one in found if one.sender == self._pid}
                self._judge_c_code(own | (unclaimed if has_seen_stranger else set()))

    def _judge_elder(self, elder: _Elder, own: set[Address], unclaimed: set[Address]) -> None:
        if not (own or unclaimed):
            return
        served = TcpTable(with_closed=False).listening_ports(sockets_of(elder.process.pid))
        who = f"{elder.name} (process {elder.process.pid}), which was started before the tape,"
        if _BROWSER.search(elder.name):
            if any(not is_on_this_machine(host) for host, _ in own):
                self._remarks.append(f"{who} reached another machine. Its requests are not read.")
            return
        servers = own | {server for server in unclaimed if server[1] not in served}
        if not (servers := {one for one in servers if not (one in own and _is_local_store(one))}):
            return
        pid, ports = elder.process.pid, _local_ports(servers)
        try:
            uses = uses_in(memory_of(pid), ports)
            is_for_http = any(self._use_of(*server, uses) for server in servers)
            if not (is_for_http and has_model_client(memory_of(pid))):
                return
        except OSError:  # it has ended, or hides its memory
            uses = uses_in([elder.settings], ports)
            uses |= {port: max(uses[port], Use.UNKNOWN) for port in ports & _local_ports(own)}
        is_named = any(self._reach.is_named("localhost", port) for port in served)
        for host, port in sorted(servers):
            use = self._use_of(host, port, uses)
            if use is Use.NO_HTTP or _is_tape_server(host, port):
                continue
            what = f"{who} sent a request to {place_of(host, port)} that is not on the tape."
            if use is Use.OTHER or is_named or self._is_permitted(host, port):
                self._remarks.append(what)
            else:
                advice = self._reach.advice_for(host, port)
                reason = (
                    f"{what} It holds a model's client, so that may have been a live call. Start "
                    f"it inside the tape, or if this is not for a model, permit it with {advice}"
                )
                self._reach.refuse(host, port, reason)

    def _judge_c_code(self, servers: set[Address]) -> None:
        servers = {one for one in servers if not (_is_local_store(one) or self._is_permitted(*one))}
        ports = _local_ports(servers) - _without_http
        uses = uses_in(memory_of(self._pid), ports)
        _without_http.update(port for port in ports if uses[port] is Use.NO_HTTP)
        for host, port in sorted(servers):
            use = self._use_of(host, port, uses)
            if use is Use.NO_HTTP or _is_tape_server(host, port):
                continue
            what = f"C code, or a child of it, went round the tape to {place_of(host, port)}."
            if use is Use.MODEL or not is_on_this_machine(host):
                reason = (
                    f"{what} That may have been a live call. Mark the function @taped, or if it "
                    f"is not for a model, permit it with {self._reach.advice_for(host, port)}"
                )
                self._reach.refuse(host, port, reason)
            else:
                self._remarks.append(f"{what} What it sent is not known.")

    def _use_of(self, host: str, port: int, uses: dict[int, Use]) -> Use:
        if not is_on_this_machine(host):
            return Use.UNKNOWN
        use = uses.get(port, Use.NO_HTTP)
        is_known = port == _OLLAMAS_PORT or self._reach.is_on_tape(host, port)
        return Use.MODEL if use and is_known else use

    def _is_permitted(self, host: str, port: int) -> bool:
        return is_allowed_address(self._reach.allowed.named, host, port)


class _Rounds:
    """One thread for all lookouts, which ends once there are none. A thread each would be slow."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lookouts: set[Lookout] = set()
        self._lock, self._is_going = threading.Lock(), False

    def add(self, lookout: Lookout) -> None:
        with self._lock:
            self.lookouts.add(lookout)
            if not self._is_going:
                self._is_going = True
                on_own_thread(self._go)

    def _go(self) -> None:
        for number in count(1):
            threading.Event().wait(_SECONDS_BETWEEN_LOOKS)  # a test may have replaced `sleep`
            with self._lock:
                if not (lookouts := self.lookouts.copy()):
                    self._is_going = False
                    return
            for lookout in lookouts:
                lookout.glance(is_thorough=number % _LOOKS_BETWEEN_WHOLE_ONES == 0)


_rounds = _Rounds()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_rounds.reset)
_without_http: set[int] = set()
"""The ports for which this process's memory need not be read again."""


def _local_ports(servers: set[Address]) -> set[int]:
    return {port for host, port in servers if is_on_this_machine(host)}


def _is_local_store(server: Address) -> bool:
    return is_on_this_machine(server[0]) and is_local_store(server[1])


def _is_tape_server(host: str, port: int) -> bool:
    """Whether `agenarc tape serve` listens there."""
    import psutil

    table = TcpTable(with_closed=False)
    for process in psutil.process_iter() if is_on_this_machine(host) else ():
        with suppress(psutil.Error):
            is_tape = " tape serve " in " ".join(process.cmdline())
            if is_tape and port in table.listening_ports(sockets_of(process.pid)):
                return True
    return False


def _psutil_error() -> type[Exception]:
    import psutil

    return psutil.Error


def _descendants() -> list["psutil.Process"]:
    if hasattr(os, "waitid") and not has_children():
        return []
    import psutil

    return psutil.Process().children(recursive=True)


def _is_on_a_tape(process: "psutil.Process") -> bool:
    return "AGENARC_TAPE_URL" in process.environ()


def _find_elders() -> Iterator[_Elder]:
    for process in _descendants():
        with suppress(OSError, _psutil_error()):
            name, command = process.name(), process.cmdline()
            is_tracker = any("resource_tracker import main" in word for word in command)
            if not (is_stores_program(name) or is_tracker or _is_on_a_tape(process)):
                settings = "\0".join([*command, *map("=".join, process.environ().items())])
                yield _Elder(process, name, os.fsencode(settings), _time_used(process.pid))


def _time_used(pid: int) -> int | None:
    with suppress(OSError, AttributeError):
        return time.clock_gettime_ns(~pid << 3 | 2)  # Linux's id of that process's clock
    return None
