"""Hands each child process, fork and thread that a run starts to the run's seal."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from functools import cache, partial, wraps
from pathlib import PurePath
from types import ModuleType
from typing import Any, NamedTuple

from agenarc._base.process.census import HARMLESS_PROGRAMS, account_for_child
from agenarc.tape.adapters.importing import watching_imports
from agenarc.tape.adapters.interception import ProcessPatch, ports_of_python
from agenarc.tape.adapters.native import inherited
from agenarc.tape.adapters.scopes import candidates, is_on_this_machine
from agenarc.tape.seal.run import Seal

_ENV = 5  # among the arguments of `Popen._execute_child` that follow the command
_forking = threading.local()


class _ForkLine(NamedTuple):
    seal: Seal
    parents_end: socket.socket
    forks_end: socket.socket


def current_seal() -> Seal | None:
    return next((scope for scope in candidates() if isinstance(scope, Seal)), None)


def _as_text(variables: Mapping[Any, Any] | None) -> Mapping[str, str]:
    if variables is None:
        return os.environ
    return {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}


def _is_harmless(command: Any) -> bool:
    first = command[0] if isinstance(command, list | tuple) and command else None
    return isinstance(first, str) and PurePath(first).name in HARMLESS_PROGRAMS


def _sealed_popen(execute: Any) -> Any:
    def _execute_child(child: Any, command: Any, *options: Any) -> None:
        account_for_child()
        if _is_harmless(command) or (seal := current_seal()) is None:
            own = os.environ if options[_ENV] is None else options[_ENV]  # not C code's proxy
            execute(child, command, *options[:_ENV], own, *options[_ENV + 1 :])
            return
        with seal.enclosing() as enclosure:
            variables = enclosure.environment(_as_text(options[_ENV]))
            sealed = (*options[:_ENV], variables, *options[_ENV + 1 :])
            enclosure.launch(lambda: execute(child, command, *sealed))
            enclosure.adopt(child.pid)

    return _execute_child


def _noting_port(connect: Any) -> Any:
    """Keeps Python's local connections through uvloop from being laid to C code."""

    async def create_connection(loop: Any, *args: Any, **options: Any) -> Any:
        transport, protocol = await connect(loop, *args, **options)
        own, peer = map(transport.get_extra_info, ("sockname", "peername"))
        if isinstance(peer, tuple) and is_on_this_machine(peer[0]):
            for ports in list(ports_of_python.values()):
                ports.add(own[1])
        return transport, protocol

    return create_connection


def _noting_ends(note_status: Any) -> Any:
    def _handle_exitstatus(*args: Any, **options: Any) -> None:
        account_for_child()  # it may be older than the run
        note_status(*args, **options)

    return _handle_exitstatus


def _sealed_posix_spawn(spawn: Any) -> Any:
    @wraps(spawn)
    def posix_spawn(path: Any, command: Any, env: Any, /, **options: Any) -> Any:
        account_for_child()
        if _is_harmless(command) or (seal := current_seal()) is None:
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
        account_for_child()
        if current_seal() is None:
            return system(command)
        code = subprocess.call(os.fsdecode(command), shell=True, close_fds=False)
        return code if sys.platform == "win32" else code << 8 if code >= 0 else -code

    return run_in_shell


def _sealed_multiprocessing(spawn: Any) -> Any:
    def spawnv_passfds(path: Any, command: Any, descriptors: Any) -> Any:
        account_for_child()
        is_tracker = any("resource_tracker import main" in os.fsdecode(word) for word in command)
        if is_tracker or (seal := current_seal()) is None:
            return spawn(path, command, descriptors)
        with seal.enclosing() as enclosure, inherited(enclosure.environment()):
            enclosure.adopt(pid := enclosure.launch(lambda: spawn(path, command, descriptors)))
        return pid

    return spawnv_passfds


def _spawning_instead(start: Any) -> Any:
    """Does without the fork server, whose children would all belong to the run that started it."""

    def _Popen(process: Any) -> Any:
        from multiprocessing.context import SpawnProcess

        return SpawnProcess._Popen(process) if current_seal() else start(process)

    return staticmethod(_Popen)


def _sealed_uvloop(start: Any) -> Any:
    """Wraps a method with which uvloop starts a child in C."""

    async def start_in_run(loop: Any, protocol_factory: Any, *command: Any, **options: Any) -> Any:
        if (seal := current_seal()) is None:
            return await start(loop, protocol_factory, *command, **options)
        with seal.enclosing() as enclosure:
            options["env"] = enclosure.environment(_as_text(options.get("env")))
        starting = start(loop, protocol_factory, *command, **options)
        # Its first step starts the child, and the loop stands still while another thread takes it.
        awaited = enclosure.launch(partial(copy_context().run, _take_first_step, starting))
        transport, protocol = await _Resumed(starting, awaited)
        enclosure.adopt(transport.get_pid())
        return transport, protocol

    return start_in_run


def _take_first_step(starting: Any) -> Any:
    _forking.is_guarded = True  # uvloop calls the fork hooks
    return starting.send(None)


class _Resumed(NamedTuple):
    """A coroutine that has run up to its first wait."""

    coroutine: Any
    awaited: Any

    def __await__(self) -> Any:
        try:
            yield self.awaited
        except BaseException as error:
            self.coroutine.throw(error)
        return (yield from self.coroutine.__await__())


def _noting_threads(start: Any) -> Any:
    @wraps(start)
    def start_in_run(thread: threading.Thread) -> None:
        maker = getattr(getattr(thread, "_target", None), "__module__", None)
        seal = None if maker == ThreadPoolExecutor.__module__ else current_seal()
        if seal and seal.has_started_caller():
            seal.note_thread(thread)
        start(thread)

    return start_in_run


def _noting_jobs(submit: Any) -> Any:
    def submit_in_run(pool: Any, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        if (seal := current_seal()) is None or not seal.has_started_caller():
            return submit(pool, function, *args, **named)

        def work() -> Any:
            with seal.on_pool_thread():
                return function(*args, **named)

        seal.note_job(job := submit(pool, work))
        return job

    return submit_in_run


def _before_fork() -> None:
    account_for_child()
    seal = None if getattr(_forking, "is_guarded", False) else current_seal()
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


_IN_LATE_MODULES: dict[str, list[tuple[str | None, str, Callable[[Any], Any]]]] = {
    "multiprocessing.context": [("ForkServerProcess", "_Popen", _spawning_instead)],
    "multiprocessing.util": [(None, "spawnv_passfds", _sealed_multiprocessing)],
    "uvloop": [
        *(("Loop", f"subprocess_{way}", _sealed_uvloop) for way in ("exec", "shell")),
        ("Loop", "create_connection", _noting_port),
    ],
}


def replace_attribute(undo: ExitStack, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    if original := getattr(owner, name, None):
        undo.callback(setattr, owner, name, vars(owner).get(name, original))
        setattr(owner, name, wrap(original))


def _patch(undo: ExitStack) -> None:
    replace = partial(replace_attribute, undo.enter_context(ExitStack()))

    def on_import(name: str, module: ModuleType) -> None:
        for owner, attribute, wrap in _IN_LATE_MODULES[name]:
            replace(getattr(module, owner, None) if owner else module, attribute, wrap)

    _watch_forks()
    replace(subprocess.Popen, "_execute_child", _sealed_popen)
    replace(subprocess.Popen, "_handle_exitstatus", _noting_ends)
    replace(os, "system", _sealed_system)
    replace(os, "posix_spawn", _sealed_posix_spawn)
    replace(os, "posix_spawnp", _sealed_posix_spawn)
    replace(threading.Thread, "start", _noting_threads)
    replace(ThreadPoolExecutor, "submit", _noting_jobs)
    undo.enter_context(watching_imports(_IN_LATE_MODULES, on_import))


watched_starts = ProcessPatch(_patch)
"""While `.held()`, whatever a run starts is made known to its seal. Hold it inside `patches`."""
