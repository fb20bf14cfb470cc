"""Which of the open tapes a call belongs to, and which addresses stay real under each."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from agenarc.errors import AgenArcError
from agenarc.tape.adapters.http1 import DEFAULT_PORTS
from agenarc.tape.adapters.own_sockets import own_ports
from agenarc.tape.dialects.registry import is_trace_upload
from agenarc.tape.wire import GoLive, Request, Responder, Response

OFF_TAPE = ContextVar("agenarc_off_tape", default=False)
"""True while a recorder forwards a request, or runs a `@taped` tool."""
LOOPBACK = ("localhost", "*.localhost", "127.0.0.0/8", "::1")
"""The default of `allow_hosts`: this machine's own addresses."""
_PROVIDER_SOCKET = re.compile(
    r"/(?:realtime|responses)/?$|BidiGenerateContent|/api-ws/v\d|/invoke-with-bidirectional-stream$"
)


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def address_of(url: str) -> tuple[str, int | None]:
    """Gives the host and port that a URL is served at."""
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or DEFAULT_PORTS.get(parts.scheme)


class AllowList:
    """The addresses that stay real while a tape is open.

    An entry is a name, `*.name` or an IP address, each with an optional port, or a network.
    """

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = (entries,) if isinstance(entries, str) else tuple(entries)
        self._rules = [_rule(entry) for entry in self.entries]

    def allows(self, host: str, port: int | None) -> bool:
        host, address = host.lower().rstrip("."), as_ip(host)
        return any(
            _covers(rule, host, address) and (rule_port is None or port in (None, rule_port))
            for rule, rule_port in self._rules
        )

    @property
    def named(self) -> "AllowList":
        """The entries that the user gave, without the default that allows all of loopback."""
        has_default = set(LOOPBACK) <= set(self.entries)
        return AllowList(e for e in self.entries if not (has_default and e in LOOPBACK))

    def names(self, port: int) -> list[str]:
        """Lists the host names that are allowed in full on this port."""
        rules = (rule for rule, rule_port in self._rules if rule_port in (None, port))
        return [rule for rule in rules if not (rule[0] == "*" or as_ip(rule.partition("/")[0]))]

    def add_resolved(self, host: str, address: str) -> None:
        """Allows an allowed name's address on the same ports, so that it can be reached."""
        name = host.lower().rstrip(".")
        ports = {port for rule, port in self._rules if _covers(rule, name, None)}
        self._rules += [(address, port) for port in ports if (address, port) not in self._rules]


@lru_cache(maxsize=1024)
def _rule(entry: str) -> tuple[str, int | None]:
    try:
        if as_ip(entry.partition("/")[0]):
            return str(ip_network(entry, strict=False)), None
        parts = urlsplit(f"//{entry}")
        if parts.hostname and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise AgenArcError(
        f"{entry!r} is not a host. Write it like db.internal, 127.0.0.1:5432 or 10.0.0.0/8."
    )


def _covers(rule: str, host: str, address: IPv4Address | IPv6Address | None) -> bool:
    if rule.startswith("*"):
        return host.endswith(rule[1:])
    if address and as_ip(rule.partition("/")[0]):
        return address in ip_network(rule)
    return rule == host


_THIS_MACHINE = AllowList([*LOOPBACK, "0.0.0.0", "::"])


def is_on_this_machine(host: str) -> bool:
    return _THIS_MACHINE.allows(host, None)


@dataclass(eq=False)
class Scope:
    """One open tape, and the traffic that it lets through."""

    player: Responder
    allowed: AllowList | None
    """None if it intercepts nothing."""
    is_backstop: bool = False
    """It catches only the calls that no other tape is open for."""
    outer: tuple["Scope", ...] = ()
    """The scopes that it was opened in, innermost first."""
    server: str | None = None
    """The URL of a tape server whose own ledger has the calls that are sent to it."""
    has_connected = False
    """Whether Python has made a real connection under it."""

    def covers_caller(self) -> bool:
        """Whether, as a backstop, it is for the calling thread or task."""
        return True


_entered: ContextVar[tuple[Scope, ...]] = ContextVar("agenarc_scopes", default=())
_open: list[Scope] = []


@contextmanager
def opened(scope: Scope) -> Iterator[None]:
    # No reset by token: a fixture may close its tape in another context than it opened it in.
    scope.outer = tuple(entered for entered in _entered.get() if entered in _open)
    _entered.set((scope, *scope.outer))
    _open.append(scope)
    try:
        yield
    finally:
        _open.remove(scope)
        leave(scope)


def leave(scope: Scope) -> None:
    """Takes the caller out of a scope. The tasks that it has started stay inside."""
    _entered.set(tuple(entered for entered in _entered.get() if entered is not scope))


def is_inside(scope: Scope) -> bool:
    return scope in _entered.get()


@contextmanager
def off_tape() -> Iterator[None]:
    """Lets the block's calls go past every open tape, to the real network."""
    token = OFF_TAPE.set(True)
    try:
        yield
    finally:
        OFF_TAPE.reset(token)


def candidates(intercepting: bool = True) -> list[Scope]:
    """Finds the caller's own tape or, for a thread that has none, each innermost open one."""
    if OFF_TAPE.get():
        return []
    if len(only := _open[:2]) == 1 and only[0].allowed and not only[0].is_backstop:
        return only
    eligible = [scope for scope in list(_open) if scope.allowed or not intercepting]
    tapes = [scope for scope in eligible if not scope.is_backstop]
    if own := next((scope for scope in _entered.get() if scope in tapes), None):
        return [own]
    outer = {ancestor for scope in tapes for ancestor in scope.outer}
    backstops = [scope for scope in eligible if intercepting and scope.covers_caller()]
    return [scope for scope in tapes if scope not in outer] or backstops[-1:]


def lets_through(scopes: list[Scope], request: Request) -> bool:
    """Whether a request stays real. Recorders then learn its credentials, which a tool may echo."""
    if scopes:
        if is_model_call(request, scopes[0].allowed):
            return False
        host, port = address_of(request.url)
        is_allowed = all(scope.allowed and scope.allowed.allows(host, port) for scope in scopes)
        is_live = scopes[0].player.is_recording and is_trace_upload(request.method, request.url)
        if not (is_allowed or is_live):
            return False
    for scope in list(_open):
        if scope.player.is_recording:
            scope.player.note_credentials(replace(request, content=b""))
    return True


def _is_own_server(host: str, port: int) -> bool:
    return is_on_this_machine(host) and port in own_ports()


def is_model_call(
    request: Request,
    allowed: AllowList | None,
    is_runs_server: Callable[[str, int], bool] = _is_own_server,
) -> bool:
    """Whether a request is for a model, and so never stays real.

    A prompt on a path like an app's own is one too, unless its server is the run's, whose own model
    calls are on the tape, or is named in `allowed`, so that the user answers for it.
    """
    try:
        if request.dialect or request.is_for_provider:
            return True
    except Exception:  # the player meets the same failure, and enters it in the ledger
        return True
    if is_websocket(request):
        return is_provider_socket(request.path)
    if not (allowed and request.prompts_a_model):
        return False
    host, port = address_of(request.url)
    is_named = AllowList(set(allowed.named.entries) - {"*"}).allows(host, port)
    return not (is_named or is_runs_server(host, port or 0))


def is_provider_socket(path: str) -> bool:
    """Whether a WebSocket with this path carries model calls."""
    return _PROVIDER_SOCKET.search(path) is not None


def is_websocket(request: Request) -> bool:
    return request.headers.get("upgrade", "").lower() == "websocket"


def why_no_socket(kind: str, url: str) -> str:
    """Explains the refusal of a kind of connection that a tape cannot hold."""
    parts = urlsplit(url)
    return (
        f"a {kind} connection to {parts.netloc.rpartition('@')[2]}{parts.path} was stopped, "
        "because a tape holds only HTTP requests. Switch the client to HTTP, or mark the function "
        "@taped. If it is not for a model, add the address to allow_hosts."
    )


def route(scopes: list[Scope], request: Request) -> Response | GoLive:
    """Asks the one candidate's player. If there are several, each of them refuses."""
    if len(scopes) == 1 and is_websocket(request):
        return scopes[0].player.refuse(request, why_no_socket("WebSocket", request.url))
    if len(scopes) == 1:
        return scopes[0].player.respond(request)
    reason = (
        f"{len(scopes)} tapes are open, and the calling thread belongs to none. Start it with "
        "contextvars.copy_context().run, or inject player.transport()."
    )
    return [scope.player.refuse(request, reason) for scope in scopes][0]  # noqa: RUF015
