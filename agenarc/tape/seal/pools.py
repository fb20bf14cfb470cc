"""Keeps on a run's tape the jobs that it hands to a pool of processes which is older than it."""

import os
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

from agenarc.tape.adapters.importing import watching_imports
from agenarc.tape.adapters.plumbing import on_own_thread, readable
from agenarc.tape.adapters.scopes import OFF_TAPE, off_tape
from agenarc.tape.seal.forks import ParentsPlayer, player_behind, serve_fork
from agenarc.tape.seal.run import Seal
from agenarc.tape.seal.starts import current_seal, replace_attribute

Attach = Callable[..., AbstractContextManager[object]]
"""Sends a block's calls to a player, and takes `allow_hosts`."""

_PID_BYTES = 8
_makers: "WeakKeyDictionary[Any, ref[Seal] | None]" = WeakKeyDictionary()
_doors: "WeakKeyDictionary[Seal, str]" = WeakKeyDictionary()
_busy: "WeakKeyDictionary[Any, Future[None]]" = WeakKeyDictionary()


class _TapedJob(NamedTuple):
    """A function that, in a pool's process, hands its calls to the player behind `door`."""

    function: Callable[..., Any]
    attach: Attach
    door: str
    tape: Path
    is_recording: bool
    allow_hosts: tuple[str, ...]

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        with socket.socket(socket.AF_UNIX) as line:
            try:
                line.connect(self.door)
            except OSError:
                raise ConnectionRefusedError(f"The run on {self.tape} has ended.") from None
            line.sendall(os.getpid().to_bytes(_PID_BYTES))
            stand_in = ParentsPlayer(line.dup(), self.is_recording)
            player = player_behind(stand_in, self.tape)
            before = OFF_TAPE.set(False)  # a process that the pool has just forked inherits it
            try:
                with self.attach(player, allow_hosts=self.allow_hosts):
                    return self.function(*args, **named)
            finally:
                OFF_TAPE.reset(before)
                stand_in.close()


def _door_of(seal: Seal) -> str:
    if seal not in _doors:
        folder = seal.belongings.enter_context(tempfile.TemporaryDirectory(dir=_short_folder()))
        path = f"{folder}/agenarc-door"
        listener = socket.create_server(path, family=socket.AF_UNIX)
        stop, stopper = socket.socketpair()
        seal.belongings.callback(on_own_thread(_admit, seal, listener, stop).join)
        seal.belongings.callback(stopper.close)
        seal.belongings.callback(stopper.shutdown, socket.SHUT_WR)  # a fork may hold it too
        _doors[seal] = path
    return _doors[seal]


def _short_folder() -> str:
    """Gives a temporary folder whose path leaves room for a socket's."""
    return min(tempfile.gettempdir(), "/tmp", key=lambda path: len(path) > 80)


def _admit(seal: Seal, listener: socket.socket, stop: socket.socket) -> None:
    with listener, stop, suppress(OSError):
        while stop not in readable(listener, stop):
            line = listener.accept()[0]
            seal.note_pool_process(int.from_bytes(line.recv(_PID_BYTES, socket.MSG_WAITALL)))
            on_own_thread(serve_fork, line, lambda: seal.player)


def _on_tape(attach: Attach, pool: Any, function: Any) -> tuple[Seal | None, Any]:
    """Gives the seal and the job, or no seal and the function if the pool needs no help."""
    seal, maker = current_seal(), _makers.get(pool)
    if seal is None or (maker and maker() is seal) or type(pool).__name__ == "ThreadPool":
        return None, function
    player = seal.player
    about = _door_of(seal), player.path, player.is_recording, seal.allowed.entries
    return seal, _TapedJob(function, attach, *about)


def _noting_maker(initialise: Any) -> Any:
    @wraps(initialise)
    def initialise_in_run(pool: Any, *args: Any, **named: Any) -> None:
        _makers[pool] = ref(seal) if (seal := current_seal()) else None
        initialise(pool, *args, **named)

    return initialise_in_run


def _taping_submit(attach: Attach, submit: Any) -> Any:
    def submit_on_tape(pool: Any, function: Any, /, *args: Any, **named: Any) -> Any:
        seal, job = _on_tape(attach, pool, function)
        if seal is None:
            return submit(pool, job, *args, **named)
        with off_tape():  # the processes that it may start are the pool's, and outlive the run
            seal.note_job(future := submit(pool, job, *args, **named))
        return future

    return submit_on_tape


def _taping_method(attach: Attach, method: Any) -> Any:
    @wraps(method)
    def hand_over(pool: Any, func: Any, *args: Any, **named: Any) -> Any:
        if method.__name__ == "_map_async":  # once for each chunk, and not for each item
            seal, mapper = _on_tape(attach, pool, args[1])
            args = (args[0], mapper, *args[2:])
        else:
            seal, func = _on_tape(attach, pool, func)
        result = method(pool, func, *args, **named)
        if seal and (pool not in _busy or _busy[pool].done()):
            _busy[pool] = Future()
            on_own_thread(_await_idleness, pool, _busy[pool])
        if seal:
            seal.note_job(_busy[pool])
        return result

    return hand_over


def _await_idleness(pool: Any, idleness: "Future[None]") -> None:
    while pool._cache and pool._state != "TERMINATE":
        time.sleep(0.005)
    idleness.set_result(None)


def patch_pools(attach: Attach, undo: ExitStack) -> None:
    restore = undo.enter_context(ExitStack())

    def on_import(name: str, module: ModuleType) -> None:
        wrap: Callable[..., Any]
        if name == "multiprocessing.pool":
            kind, wrap = module.Pool, _taping_method
            methods = ["apply_async", "_map_async", "imap", "imap_unordered"]
        else:
            kind, wrap, methods = module.ProcessPoolExecutor, _taping_submit, ["submit"]
        replace_attribute(restore, kind, "__init__", _noting_maker)
        for method in methods:
            replace_attribute(restore, kind, method, partial(wrap, attach))

    if hasattr(socket, "AF_UNIX"):
        modules = ("multiprocessing.pool", "concurrent.futures.process")
        undo.enter_context(watching_imports(modules, on_import))
