"""Hands each child process, fork and thread that a run starts to the run's seal."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, wraps
from pathlib import PurePath
from typing import Any, NamedTuple

from agenarc.tape.adapters.interception import ProcessPatch
from agenarc.tape.adapters.native import inherited
from agenarc.tape.adapters.scopes import candidates
from agenarc.tape.seal.run import Seal

# Python and the SDKs run these to learn about the machine. None of them uses the network.
_HARMLESS_PROGRAMS = {"uname", "ldconfig", "lsb_release", "file", "sw_vers", "ver"}
_ENV = 5  # among the arguments of `Popen._execute_child` that follow the command
_forking = threading.local()


class _ForkLine(NamedTuple):
    seal: Seal
    parents_end: socket.socket
    forks_end: socket.socket


def _seal() -> Seal | None:
    return next((scope for scope in candidates() if isinstance(scope, Seal)), None)


def _as_text(variables: Mapping[Any, Any] | None) -> Mapping[str, str]:
    if variables is None:
        return os.environ
    return {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}


def _is_harmless(command: Any) -> bool:
    first = command[0] if isinstance(command, list | tuple) and command else None
    return isinstance(first, str) and PurePath(first).name in _HARMLESS_PROGRAMS


def _sealed_popen(execute: Any) -> Any:
    def _execute_child(child: Any, command: Any, *options: Any) -> None:
        if _is_harmless(command) or (seal := _seal()) is None:
            own = os.environ if options[_ENV] is None else options[_ENV]  # not C code's proxy
            execute(child, command, *options[:_ENV], own, *options[_ENV + 1 :])
            return
        with seal.enclosing() as enclosure:
            variables = enclosure.environment(_as_text(options[_ENV]))
            sealed = (*options[:_ENV], variables, *options[_ENV + 1 :])
            enclosure.launch(lambda: execute(child, command, *sealed))
            enclosure.adopt(child.pid)

    return _execute_child


def _sealed_posix_spawn(spawn: Any) -> Any:
    @wraps(spawn)
    def posix_spawn(path: Any, command: Any, env: Any, /, **options: Any) -> Any:
        if _is_harmless(command) or (seal := _seal()) is None:
            return spawn(path, command, env, **options)
        with seal.enclosing() as enclosure:
            variables = enclosure.environment(_as_text(env))
            enclosure.adopt(
                pid := enclosure.launch(lambda: spawn(path, command, variables, **options))
            )
        return pid

    return posix_spawn


def _sealed_system(system: Any) -> Any:
    @wraps(system)
    def run_in_shell(command: Any) -> Any:
        if _seal() is None:
            return system(command)
        code = subprocess.call(os.fsdecode(command), shell=True, close_fds=False)
        return code if sys.platform == "win32" else code << 8 if code >= 0 else -code

    return run_in_shell


def _sealed_multiprocessing(spawn: Any) -> Any:
    def spawnv_passfds(path: Any, command: Any, descriptors: Any) -> Any:
        is_tracker = any("resource_tracker import main" in os.fsdecode(word) for word in command)
        if is_tracker or (seal := _seal()) is None:
            return spawn(path, command, descriptors)
        with seal.enclosing() as enclosure, inherited(enclosure.environment()):
            enclosure.adopt(pid := enclosure.launch(lambda: spawn(path, command, descriptors)))
        return pid

    return spawnv_passfds


def _noting_threads(start: Any) -> Any:
    @wraps(start)
    def start_in_run(thread: threading.Thread) -> None:
        maker = getattr(getattr(thread, "_target", None), "__module__", None)
        seal = None if maker == ThreadPoolExecutor.__module__ else _seal()
        if seal and seal.has_started_caller():
            seal.note_thread(thread)
        start(thread)

    return start_in_run


def _noting_jobs(submit: Any) -> Any:
    def submit_in_run(pool: Any, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        if (seal := _seal()) is None or not seal.has_started_caller():
            return submit(pool, function, *args, **named)

        def work() -> Any:
            with seal.on_pool_thread():
                return function(*args, **named)

        seal.note_job(job := submit(pool, work))
        return job

    return submit_in_run


def _before_fork() -> None:
    seal = _seal()
    _forking.line = _ForkLine(seal, *seal.prepare_fork()) if seal else None


def _take_line() -> _ForkLine | None:
    line, _forking.line = getattr(_forking, "line", None), None
    return line


def _after_fork_in_parent() -> None:
    if line := _take_line():
        line.forks_end.close()


def _after_fork_in_child() -> None:
    if line := _take_line():
        line.parents_end.close()
        line.seal.enter_fork(line.forks_end)


@cache
def _watch_forks() -> None:
    """Registers once, since there is no way back. The hooks do nothing outside a run."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before_fork,
            after_in_parent=_after_fork_in_parent,
            after_in_child=_after_fork_in_child,
        )


def _patch(undo: ExitStack) -> None:
    from multiprocessing import util

    _watch_forks()
    for owner, attribute, wrap in (
        (subprocess.Popen, "_execute_child", _sealed_popen),
        (os, "system", _sealed_system),
        (os, "posix_spawn", _sealed_posix_spawn),
        (os, "posix_spawnp", _sealed_posix_spawn),
        (util, "spawnv_passfds", _sealed_multiprocessing),
        (threading.Thread, "start", _noting_threads),
        (ThreadPoolExecutor, "submit", _noting_jobs),
    ):
        if original := getattr(owner, attribute, None):
            undo.callback(setattr, owner, attribute, original)
            setattr(owner, attribute, wrap(original))


watched_starts = ProcessPatch(_patch)
"""While `.held()`, whatever a run starts is made known to its seal. Hold it inside `patches`."""
