"""Which of the open tapes a call belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from agenarc.tape.adapters.hosts import AllowList
from agenarc.tape.wire import Request, Responder, Response

OFF_TAPE = ContextVar("agenarc_off_tape", default=False)
"""True while a recorder forwards a request, or runs a `@taped` tool."""


@dataclass(eq=False)
class Scope:
    player: Responder
    allowed: AllowList | None
    """None if it intercepts nothing."""
    is_backstop: bool = False
    """It catches only the calls that no other tape is open for."""
    parent: "Scope | None" = None

    def lineage(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


_current: ContextVar[Scope | None] = ContextVar("agenarc_scope", default=None)
_open: list[Scope] = []


@contextmanager
def opened(scope: Scope) -> Iterator[None]:
    # No reset by token: a fixture may close its tape in another context than it opened it in.
    scope.parent = next((s for s in _lineage() if s in _open), None)
    _current.set(scope)
    _open.append(scope)
    try:
        yield
    finally:
        _open.remove(scope)
        if _current.get() is scope:
            _current.set(scope.parent)


@contextmanager
def off_tape() -> Iterator[None]:
    token = OFF_TAPE.set(True)
    try:
        yield
    finally:
        OFF_TAPE.reset(token)


def candidates(intercepting: bool = True) -> list[Scope]:
    """The caller's own tape. A thread that has none gets each innermost open one."""
    if OFF_TAPE.get():
        return []
    eligible = [scope for scope in list(_open) if scope.allowed or not intercepting]
    tapes = [scope for scope in eligible if not scope.is_backstop]
    if own := next((scope for scope in _lineage() if scope in tapes), None):
        return [own]
    outer = {ancestor for scope in tapes for ancestor in scope.lineage() if ancestor is not scope}
    return [scope for scope in tapes if scope not in outer] or (
        eligible[-1:] if intercepting else []
    )


def recorders() -> list[Responder]:
    return [scope.player for scope in list(_open) if scope.player.is_recording]


def refuse_ambiguous(scopes: list[Scope], request: Request) -> Response:
    reason = (
        f"{len(scopes)} tapes are open, and the calling thread belongs to none. Start it with "
        "contextvars.copy_context().run, or inject player.transport()."
    )
    return [scope.player.refuse(request, reason) for scope in scopes][0]  # noqa: RUF015


def _lineage() -> Iterator[Scope]:
    current = _current.get()
    return current.lineage() if current else iter(())
