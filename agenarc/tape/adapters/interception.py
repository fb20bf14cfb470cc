"""Routing unmodified httpx and httpx2 clients to the open tape.

The patch sits on the libraries' own transports, so that a recording goes out through the caller's
proxy, certificates and timeouts.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from agenarc.tape.adapters import guard
from agenarc.tape.adapters.bridge import Bridge, bridge_for, read_request
from agenarc.tape.adapters.scopes import (
    OFF_TAPE,
    Scope,
    candidates,
    off_tape,
    recorders,
    refuse_ambiguous,
)
from agenarc.tape.dialects import DIALECTS
from agenarc.tape.dialects.endpoints import is_for_provider, is_trace_upload
from agenarc.tape.player import Player
from agenarc.tape.wire import Request, Response, json_response

_MODEL_PATHS = tuple(dialect.path_end for dialect in DIALECTS)
_DEFAULT_PORTS = {"http": 80, "https": 443}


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
                self._apply(self._undo)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


def _patch(undo: ExitStack) -> None:
    replacements = guard.replacements()
    replacements.append(
        (ThreadPoolExecutor, "submit", _staying_off_tape(ThreadPoolExecutor.submit))
    )
    for name in filter(find_spec, ("httpx2", "httpx")):
        library = import_module(name)
        sync, not_sync, bridge = (
            library.HTTPTransport,
            library.AsyncHTTPTransport,
            bridge_for(library),
        )
        replacements += [
            (sync, "handle_request", _intercept(sync.handle_request, bridge)),
            (
                not_sync,
                "handle_async_request",
                _intercept_async(not_sync.handle_async_request, bridge),
            ),
        ]
    for owner, attribute, replacement in replacements:
        undo.callback(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, replacement)


patches = ProcessPatch(_patch)


def _intercept(original: Any, bridge: Bridge) -> Any:
    def handle_request(transport: Any, request: Any) -> Any:
        if scopes := candidates():
            if _needs_body(scopes, request):
                request.read()
            route = _route(scopes, request)
            if isinstance(route, Player):
                return bridge.send(route, request, partial(original, transport))
            if route:
                return bridge.played(route)
        _let_recorders_overhear(request)
        return original(transport, request)

    return handle_request


def _intercept_async(original: Any, bridge: Bridge) -> Any:
    async def handle_async_request(transport: Any, request: Any) -> Any:
        if scopes := candidates():
            if _needs_body(scopes, request):
                await request.aread()
            route = _route(scopes, request)
            if isinstance(route, Player):
                return await bridge.send_async(route, request, partial(original, transport))
            if route:
                return bridge.played(route)
        _let_recorders_overhear(request)
        return await original(transport, request)

    return handle_async_request


def _let_recorders_overhear(request: Any) -> None:
    """Its credentials may come back in a tool's result."""
    for recorder in recorders():
        recorder.note_credentials(Request(request.method, str(request.url), request.headers))


def _staying_off_tape(submit: Any) -> Any:
    """A pool's threads do not inherit the context of the `@taped` tool that gives them work."""

    def submit_in_kind(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        return submit(pool, off_tape()(function) if OFF_TAPE.get() else function, *args, **options)

    return submit_in_kind


def _needs_body(scopes: list[Scope], request: Any) -> bool:
    """An upload that passes through is left unread, so that it still streams."""
    return len(scopes) > 1 or request.url.path.rstrip("/").endswith(_MODEL_PATHS)


def _route(scopes: list[Scope], request: Any) -> Player | Response | None:
    """A player, a ready answer, or None to let the request through."""
    url = request.url
    is_model_call = _needs_body(scopes, request) and read_request(request).dialect
    if not is_model_call and not is_for_provider(url.path, request.headers):
        port = url.port or _DEFAULT_PORTS.get(url.scheme)
        if all(scope.allowed and scope.allowed.allows(url.host, port) for scope in scopes):
            return None
        if is_trace_upload(request.method, str(url)):
            return None if scopes[0].player.is_recording else json_response(200, {})
    return scopes[0].player if len(scopes) == 1 else refuse_ambiguous(scopes, read_request(request))
