"""Runs `trusted` and `locked` scripts in Monty: no files, no network, limited time and memory."""

from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_monty import (
    AsyncMonty,
    AsyncMontySession,
    MontyError,
    MontyRuntimeError,
    OSPolicy,
    ResourceLimits,
)

from agenarc.engine.operator import NodeFailure
from agenarc.operators.scripts.job import Host, Script

FIXED_TIME = datetime(2025, 1, 1, 12, tzinfo=UTC)

_MAX_WORKERS = 16
_PRELUDE = (
    Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
    + "\nimport json\ncontext = _ctx = _Context(_ask, _execution_id, _graph_id)"
)
_GIVE_BACK = "_ctx._give_back()\n"
_RESULT_OF_EXPRESSION = "_value = _plain(eval(_source))\n" + _GIVE_BACK + "_value"
_RESULT_OF_STATEMENTS = (
    "exec(_source)\n"
    + _GIVE_BACK
    + "_plain(locals()['_result'] if '_result' in locals() else locals().get('result'))"
)
_SCRIPT_FILE = "<string>"


class Confined:
    def __init__(self) -> None:
        self._cleanup = AsyncExitStack()
        self._pool: AsyncMonty | None = None

    async def run(self, script: Script, host: Host) -> Any:
        if self._pool is None:
            pool = AsyncMonty(min_processes=0, max_processes=_MAX_WORKERS)
            self._pool = await self._cleanup.enter_async_context(pool)
        limits = ResourceLimits(
            # The engine's own time limit comes first. This one ends a worker that is orphaned.
            max_feed_duration_secs=script.seconds + 1,
            max_memory=script.memory_bytes,
            max_suspensions=2**31,
        )
        policy = OSPolicy(sleep_system_max=float("inf"))
        if script.seed is not None:
            policy |= OSPolicy(datetime=FIXED_TIME, random_start={"seed": script.seed})
        try:
            async with self._pool.checkout(limits=limits, os_policy=policy) as session:
                return await _feed(session, script, host)
        except MontyError as error:
            raise _failure(error) from None

    async def aclose(self) -> None:
        await self._cleanup.aclose()


async def _feed(session: AsyncMontySession, script: Script, host: Host) -> Any:
    links: dict[str, Any] = {
        "external_lookup": {"_ask": host.ask},
        "print_callback": lambda _stream, text: host.print(text),
    }
    variables = script.variables | {
        "_source": script.source,
        "_execution_id": script.execution_id,
        "_graph_id": script.graph_id,
    }
    ending = _RESULT_OF_EXPRESSION if script.is_expression else _RESULT_OF_STATEMENTS
    try:
        return await session.feed_run(f"{_PRELUDE}\n{ending}", inputs=variables, **links)
    except MontyRuntimeError as error:
        # A failed attempt keeps its writes. After a limit, though, the heap cannot be trusted.
        if not isinstance(error.exception(), TimeoutError | MemoryError):
            with suppress(MontyError):
                await session.feed_run(_GIVE_BACK, **links)
        raise


def _failure(error: MontyError) -> NodeFailure:
    cause = error.exception()
    kind = type(cause).__name__
    frames = error.traceback() if isinstance(error, MontyRuntimeError) else []
    lines = [frame.line for frame in frames if frame.filename == _SCRIPT_FILE]
    message = f"{kind}: {cause}" + (f" (line {lines[-1]})" if lines else "")
    if isinstance(cause, ImportError | PermissionError):
        message += ". For all of Python, set script_trust_level to 'developer'."
    if isinstance(cause, MemoryError):
        message += ". To allow more, set permissions.max_memory_mb in the manifest."
    return NodeFailure(message, kind)
