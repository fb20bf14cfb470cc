"""Sends the requests of unmodified clients to the open tape, whichever library they use."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from agenarc._base.seams import Seam
from agenarc.tape.adapters import guard
from agenarc.tape.adapters.scopes import (
    OFF_TAPE,
    Scope,
    candidates,
    off_tape,
    recorders,
    refuse_ambiguous,
)
from agenarc.tape.dialects.registry import all_dialects, is_for_provider, is_trace_upload
from agenarc.tape.wire import Request, Response, Take, json_response

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Interceptor(ABC):
    """Carries one HTTP library's requests to the open tape, and the answers back.

    Its entry point in `agenarc.interceptors` has the library's import name, and is loaded only if
    that is installed. A subclass converts requests and responses; `answer` does the routing.
    """

    def __init__(self, library: ModuleType) -> None:
        self.library = library

    @abstractmethod
    def replacements(self) -> Iterable[tuple[Any, str, Any]]:
        """Gives each object, attribute name and value to set for as long as a tape is open."""

    def wants(self, head: Request) -> bool:
        """Says, before the body is read, whether to ask `answer`, so that uploads still stream."""
        path, scopes = head.path.rstrip("/"), candidates()
        may_be_model_call = scopes and any(path.endswith(d.path_end) for d in all_dialects())
        return bool(may_be_model_call) or not _lets_through(scopes, head)

    def answer(self, request: Request) -> Response | Take | None:
        """Gives a response to play, a take to send live, or None to let the request through."""
        scopes = candidates()
        if not (scopes and request.dialect):
            if _lets_through(scopes, request):
                return None
            if is_trace_upload(request.method, request.url) and not _is_for_provider(request):
                return json_response(200, {})
        if len(scopes) > 1:
            return refuse_ambiguous(scopes, request)
        return scopes[0].player.respond(request)


INTERCEPTORS = Seam("agenarc.interceptors", Interceptor)  # type: ignore[type-abstract]


def _is_for_provider(request: Request) -> bool:
    return is_for_provider(unquote(request.path), request.headers)


def _lets_through(scopes: list[Scope], request: Request) -> bool:
    """Whether a request stays real. Recorders then learn its credentials, which a tool may echo."""
    if scopes:
        url = urlsplit(request.url)
        host, port = url.hostname or "", url.port or _DEFAULT_PORTS.get(url.scheme)
        is_allowed = all(scope.allowed and scope.allowed.allows(host, port) for scope in scopes)
        is_live_trace = scopes[0].player.is_recording and is_trace_upload(
            request.method, request.url
        )
        if _is_for_provider(request) or not (is_allowed or is_live_trace):
            return False
    for recorder in recorders():
        recorder.note_credentials(replace(request, content=b""))
    return True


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


def _is_installed(library: str) -> bool:
    package = library.rpartition(".")[0]
    return (not package or _is_installed(package)) and find_spec(library) is not None


@cache
def _interceptor_of(library: str) -> Interceptor:
    return INTERCEPTORS[library](import_module(library))


def _patch(undo: ExitStack) -> None:
    replacements = guard.replacements(INTERCEPTORS)
    replacements.append(
        (ThreadPoolExecutor, "submit", _staying_off_tape(ThreadPoolExecutor.submit))
    )
    for library in filter(_is_installed, INTERCEPTORS):
        replacements += _interceptor_of(library).replacements()
    for owner, attribute, replacement in replacements:
        undo.callback(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, replacement)


patches = ProcessPatch(_patch)
"""While `.held()`, the installed HTTP libraries and the socket module are patched."""


def _staying_off_tape(submit: Any) -> Any:
    """Keeps a `@taped` tool's work in a pool off the tape: threads do not inherit its context."""

    def submit_in_kind(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        return submit(pool, off_tape()(function) if OFF_TAPE.get() else function, *args, **options)

    return submit_in_kind
