"""Runs `trusted` and `locked` scripts in Monty: no files, no network, limited time and memory."""

import asyncio
import builtins
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agenarc._base.extras import from_extra
from agenarc._base.process.census import account_for_child
from agenarc.engine import NodeFailure
from agenarc.operators.scripts import dialect
from agenarc.operators.scripts.job import ScriptHost, ScriptJob

with from_extra("flows", "A flow's script"):
    import pydantic_monty as monty

FIXED_TIME = datetime(2025, 1, 1, 12, tzinfo=UTC)

_MAX_WORKERS = 16
# The script gets a namespace of its own, so that a variable named `type` or `list` breaks nothing.
_PRELUDE = (
    Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
    + """
import json
# Monty would hand any other value over as its repr.
_ALLOWED = (
    "NoneType bool int float complex str bytes set frozenset date time datetime timedelta PosixPath"
).split()
_missing_builtins = {
    "ascii": lambda value: repr(value).encode("ascii", "backslashreplace").decode(),
    "callable": lambda value: type(value).__name__.endswith(("function", "method", "type")),
}
_context = _ScriptContext(_ask, _execution_id, _graph_id)
_names = {"json": json, **_missing_builtins, **_variables, "context": _context, "_ctx": _context}
"""
)
_HELPERS = (
    Path(__file__).with_name("guest_helpers.py").read_text(encoding="utf-8")
    + "_METHODS = _methods\n_names = {**_helpers, **_names}"
)
_GIVE_BACK = "_context._give_back()"
_EVALUATE = "_value = eval(_source, _names)"
_EXECUTE = "exec(_source, _names)\n_value = _names.get('_result', _names.get('result'))"


class Confined:
    """Drives Monty's blocking API from threads: its async one can abort Python at exit."""

    def __init__(self, cleanup: AsyncExitStack) -> None:
        cleanup.callback(account_for_child)  # Monty starts and ends its workers in Rust
        self._pool = cleanup.enter_context(monty.Monty(min_processes=0, max_processes=_MAX_WORKERS))
        threads = ThreadPoolExecutor(_MAX_WORKERS, initializer=_block_stop_signals)
        self._threads = cleanup.enter_context(threads)

    async def run(self, script: ScriptJob, host: ScriptHost) -> Any:
        account_for_child()
        execution = _Execution(script, host)
        future = asyncio.wrap_future(self._threads.submit(execution.run, self._pool))
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            execution.stop()
            # Until the thread is done, the script could still write to the context.
            await asyncio.gather(future, return_exceptions=True)
            raise


def _block_stop_signals() -> None:
    """Shields the workers that this thread starts from Ctrl-C, so a service can finish its run."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))


class _Execution:
    """One script in Monty. `run` is called on a thread of its own, and `stop` on the event loop."""

    def __init__(self, script: ScriptJob, host: ScriptHost) -> None:
        self._script = script
        self._translation = dialect.translate(script.source)
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._worker: int | None = None
        loop = asyncio.get_running_loop()
        self._links: dict[str, Any] = {
            "external_lookup": {"_ask": host.ask},
            "print_callback": lambda _stream, text: loop.call_soon_threadsafe(host.print, text),
            "os": self._on_system_call,
        }

    def run(self, pool: monty.Monty) -> Any:
        script = self._script
        limits = monty.ResourceLimits(
            # The engine's own time limit comes first. This one ends a worker that is orphaned.
            max_feed_duration_secs=script.seconds + 1,
            max_memory=script.memory_bytes,
            max_suspensions=2**31,
        )
        policy = monty.OSPolicy(sleep="call_host")
        if script.seed is not None:
            policy |= monty.OSPolicy(datetime=FIXED_TIME, random_start={"seed": script.seed})
        try:
            with pool.checkout(limits=limits, os_policy=policy) as session:
                self._worker = session.worker_pid
                try:
                    return None if self._stopped.is_set() else self._feed(session)
                finally:
                    with self._lock:
                        self._worker = None
        except monty.MontyError as error:
            raise _failure(error, self._translation.lines) from None

    def stop(self) -> None:
        self._stopped.set()
        with self._lock, suppress(OSError):
            if self._worker is not None:
                os.kill(self._worker, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _on_system_call(self, *, name: str, args: tuple[Any, ...], **_: Any) -> Any:
        """Allows only sleeping, which `stop` cuts short."""
        if not name.endswith("sleep"):
            return monty.NOT_HANDLED
        self._stopped.wait(args[0])
        return None

    def _feed(self, session: monty.MontySession) -> Any:
        script = self._script
        inputs: dict[str, Any] = {
            "_source": self._translation.source,
            "_variables": script.variables,
            "_execution_id": script.execution_id,
            "_graph_id": script.graph_id,
        }
        work = _EVALUATE if script.is_expression else _EXECUTE
        if self._translation.needs_helpers:
            inputs["_methods"], work = dialect.methods(), f"{_HELPERS}\n{work}"
        code = "\n".join((_PRELUDE, work, "_value = _plain(_value)", _GIVE_BACK, "_value"))
        try:
            return session.feed_run(code, inputs=inputs, **self._links)
        except monty.MontyRuntimeError as error:
            # A failed attempt keeps its writes. After a limit, though, the heap cannot be trusted.
            if not isinstance(error.exception(), TimeoutError | MemoryError):
                with suppress(monty.MontyError):
                    session.feed_run(_GIVE_BACK, **self._links)
            raise


def _failure(error: monty.MontyError, own_lines: dict[int, int]) -> NodeFailure:
    cause = error.exception()
    kind = type(cause).__name__
    frames = error.traceback() if isinstance(error, monty.MontyRuntimeError) else []
    lines = [frame.line for frame in frames if frame.filename == "<string>"]
    if own_lines:
        lines = [own_lines[line] for line in lines if line in own_lines]
    message = f"{kind}: {cause}" + (f" (line {lines[-1]})" if lines else "")
    if isinstance(cause, ImportError | PermissionError | NotImplementedError) or _is_gap(cause):
        message += f". {dialect.ADVICE}"
    if isinstance(cause, MemoryError):
        message += ". To allow more, set permissions.max_memory_mb in the manifest."
    return NodeFailure(message, kind)


def _is_gap(cause: BaseException) -> bool:
    """Says whether a name that Monty lacks is one that Python has."""
    if isinstance(cause, NameError):
        return any(hasattr(builtins, name) for name in re.findall(r"'(\w+)'", str(cause)))
    found = re.search(r"'(?:\w+\.)?(\w+)'.* has no attribute '(\w+)'", str(cause))
    return found is not None and found[2] in dialect.methods().get(found[1], ())
