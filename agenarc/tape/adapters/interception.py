"""Sends the requests of unmodified clients to the open tape, whichever library they use.

During replay it also stops the connections of libraries that a tape cannot answer.
"""

import errno
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any
from weakref import WeakSet

from agenarc._base.seams import Seam
from agenarc.tape.adapters.importing import watching_imports
from agenarc.tape.adapters.raw_http import checked_writes
from agenarc.tape.adapters.scopes import (
    OFF_TAPE,
    Scope,
    as_ip,
    candidates,
    is_model_call,
    lets_through,
    off_tape,
    route,
)
from agenarc.tape.dialects.registry import is_trace_host, is_trace_upload
from agenarc.tape.wire import LIBRARIES, GoLive, Request, Response, json_response

# tiktoken fetches its vocabularies once for a machine, so a turn for one would go unused.
_FILLS_A_CACHE = "https://openaipublic.blob.core.windows.net/"
_last_take: ContextVar[GoLive | None] = ContextVar("agenarc_last_take", default=None)
_takes: WeakSet[GoLive] = WeakSet()
checked_threads: set[int] = set()
"""The threads that are making a connection which has been let through here."""
before_connecting: list[Callable[[int, int], None]] = []
"""Each is told the thread and the descriptor of such a connection."""
ports_of_python: dict[object, set[int]] = {}
"""Each of these sets gets the port that such a connection was made from."""


def _scopes_for(request: Request) -> list[Scope]:
    """Gives none for a download to a cache, or a call that an interceptor above is sending live."""
    if request.method == "GET" and request.url.startswith(_FILLS_A_CACHE):
        return []
    take = _last_take.get()
    is_sent_live = take and take.awaits_response and take.outgoing.path == request.path
    return [] if is_sent_live else _unless_served(request)


def _unless_served(request: Request) -> list[Scope]:
    return [s for s in candidates() if not (s.server and request.url.startswith(f"{s.server}/"))]


class Interceptor(ABC):
    """Carries one HTTP library's requests to the open tape, and the answers back.

    Its entry point in `agenarc.interceptors` has the library's import name, and is loaded once
    the program imports that. A subclass converts requests and responses; `answer` does the routing.
    """

    def __init__(self, library: ModuleType) -> None:
        self.library = library

    @abstractmethod
    def replacements(self) -> Iterable[tuple[Any, str, Any]]:
        """Gives each object, attribute name and value to set for as long as a tape is open."""

    def wants(self, head: Request) -> bool:
        """Says, before the body is read, whether to ask `answer`, so that uploads still stream."""
        scopes = _scopes_for(head)
        return bool(scopes and head.body_decides) or not lets_through(scopes, head)

    def answer(self, request: Request) -> Response | GoLive | None:
        """Gives a response to play, a take to send live, or None to let the request through."""
        scopes = _scopes_for(request)
        if not (scopes and request.is_for_model_by_path):
            if lets_through(scopes, request):
                return None
            if not is_model_call(request, None) and is_trace_upload(request.method, request.url):
                return json_response(200, {})
        if isinstance(answer := route(scopes, request), GoLive):
            _last_take.set(answer)
            _takes.add(answer)
        return answer


INTERCEPTORS = Seam("agenarc.interceptors", Interceptor)  # type: ignore[type-abstract]


class ProcessPatch:
    """A change to the whole process, which lasts from the first user to the last."""

    def __init__(self, apply: Callable[[ExitStack], None]) -> None:
        self._apply = apply
        self._undo = ExitStack()
        self._users = 0
        self._lock = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                with ExitStack() as undo:  # a change that fails halfway is taken back
                    self._apply(undo)
                    self._undo = undo.pop_all()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@cache
def _interceptor_of(name: str, library: ModuleType) -> Interceptor:
    return INTERCEPTORS[name](library)


def _replace(undo: ExitStack, replacements: Iterable[tuple[Any, str, Any]]) -> None:
    for owner, attribute, replacement in replacements:
        undo.callback(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, replacement)


@contextmanager
def _libraries_patched() -> Iterator[None]:
    """Patches each HTTP library that the program has imported, or imports during the block."""
    undo, lock, patched = ExitStack(), threading.Lock(), set[ModuleType]()
    is_open = True

    def patch(name: str, library: ModuleType) -> None:
        replacements = list(_interceptor_of(name, library).replacements())  # this may import more
        with lock:
            if is_open and library not in patched:
                patched.add(library)
                _replace(undo, replacements)

    try:
        with watching_imports(INTERCEPTORS, patch):
            yield
    finally:
        with lock, undo:
            is_open = False


def _patch(undo: ExitStack) -> None:
    replacements = [
        (socket, "getaddrinfo", _guarded_lookup(socket.getaddrinfo)),
        (socket.socket, "connect", _guarded_connect(socket.socket.connect)),
        (socket.socket, "connect_ex", _guarded_connect(socket.socket.connect_ex)),
        (ThreadPoolExecutor, "submit", _staying_off_tape(ThreadPoolExecutor.submit)),
        *checked_writes(_stop_model_call),
    ]
    _replace(undo, replacements)
    undo.enter_context(_libraries_patched())


patches = ProcessPatch(_patch)
"""While `.held()`, the program's HTTP libraries and the socket module are patched."""


def _staying_off_tape(submit: Any) -> Any:
    """Keeps a `@taped` tool's work in a pool off the tape: threads do not inherit its context."""

    def submit_in_kind(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        return submit(pool, off_tape()(function) if OFF_TAPE.get() else function, *args, **options)

    return submit_in_kind


def _guarded_lookup(real: Any) -> Any:
    def getaddrinfo(host: Any, port: Any, *args: Any, **options: Any) -> Any:
        # Checked here as well: offline, the lookup fails before anything would connect.
        name = host.decode() if isinstance(host, bytes) else host
        if not name or as_ip(name) or name == socket.gethostname():
            return real(host, port, *args, **options)
        _guard(name, port if isinstance(port, int) and port else None)
        found = real(host, port, *args, **options)
        for allowed in filter(None, (scope.allowed for scope in candidates())):
            for *_, address in found:
                allowed.add_resolved(name, str(address[0]))
        return found

    return getaddrinfo


def _guarded_connect(real: Any) -> Any:
    def connect(sock: socket.socket, address: Any) -> Any:
        is_inet = sock.family in (socket.AF_INET, socket.AF_INET6)
        if is_inet and sock.type == socket.SOCK_STREAM:
            _guard(str(address[0]), address[1])
        for scope in candidates():
            scope.has_connected = True
        checked_threads.add(thread := threading.get_native_id())
        for tell in before_connecting:
            tell(thread, sock.fileno())
        try:
            return real(sock, address)
        finally:
            checked_threads.discard(thread)
            with suppress(OSError):
                for ports in list(ports_of_python.values()) if is_inet else ():
                    ports.add(sock.getsockname()[1])

    return connect


def _stop_model_call(request: Request) -> None:
    # A proxy on another thread may be passing on a call that is being recorded.
    is_passed_on = any(t.awaits_response and t.outgoing.path == request.path for t in _takes.copy())
    if is_passed_on or not (scopes := _unless_served(request)):
        return
    if is_model_call(request, scopes[0].allowed):
        reason = (
            f"a model call to {request.url.partition('?')[0]} was stopped, because it was written "
            f"straight to a socket, and only requests through {LIBRARIES} are on the tape. "
            "Use one of those, or mark the function @taped."
        )
        for scope in scopes:
            scope.player.refuse(request, reason)
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"AgenArc tape refusal: {reason}")


def _guard(host: str, port: int | None) -> None:
    refusing = [
        scope.player
        for scope in candidates()
        if scope.allowed and not scope.player.is_recording and not scope.allowed.allows(host, port)
    ]
    if not refusing:
        return
    place = f"{host}:{port}" if port else host
    reason = (
        f"a connection to {place} was stopped, because only requests through {LIBRARIES} are "
        "replayed. Mark the tool @taped, or add the address to allow_hosts."
    )
    for player in refusing if not is_trace_host(host) else ():
        player.refuse(Request("CONNECT", f"//{place}"), reason)
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"AgenArc tape refusal: {reason}")
