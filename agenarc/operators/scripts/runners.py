"""The processes that run scripts, each started when it is first needed."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenarc._base.user_modules import users_code
from agenarc.engine import NodeFailure
from agenarc.operators.scripts.job import ScriptHost, ScriptJob

if TYPE_CHECKING:
    from agenarc._base.process.async_child import AsyncWorker
    from agenarc.operators.scripts.confined import Confined


class ScriptRunners:
    """Runs the scripts of one runtime. Its processes end when `cleanup` closes."""

    def __init__(self, cleanup: AsyncExitStack) -> None:
        self._cleanup = cleanup
        self._idle: list[AsyncWorker] = []  # kept, so that heavy imports are paid for once
        self._lender: ScriptRunners | None = None
        cleanup.push_async_callback(self._dismiss_workers)

    async def run_unconfined(self, script: ScriptJob, host: ScriptHost) -> Any:
        """Runs a `developer` script in a child Python, which can be stopped whatever it does."""
        users_code.begins()
        worker = self._idle.pop() if self._idle else await _start_worker()
        try:
            worker.send(script._asdict() | {"clock_shift": _clock_shift()})
            while True:
                kind, *details = await worker.receive()
                if kind == "print":
                    host.print(*details)
                elif kind == "ask" and details[0] == "ask_model":
                    worker.send(await host.ask_model(*details[1:]))
                elif kind == "ask":
                    worker.send(host.ask(*details))
                else:
                    break
        except BaseException as error:
            await worker.kill()
            if isinstance(error, asyncio.IncompleteReadError):
                problem = f"the script's process ended with code {worker.exit_code}."
                raise NodeFailure(problem, "Crash") from None
            raise
        if kind == "raised" and details[1] == "MemoryError":
            await worker.kill()
        else:
            self._idle.append(worker)
        if kind == "raised":
            raise NodeFailure(*details)
        return details[0]

    def share_interpreter(self, lender: "ScriptRunners") -> None:
        """Has another run its confined scripts, which leave nothing behind in the interpreter."""
        self._lender = lender

    @cached_property
    def confined(self) -> "Confined":
        from agenarc.operators.scripts.confined import Confined

        return self._lender.confined if self._lender else Confined(self._cleanup)

    async def _dismiss_workers(self) -> None:
        """Lets each leave by itself, so that it flushes the files that a script left open."""
        while self._idle:
            await self._idle.pop().stop(watches_stdin=True, spares_others=True)


def _clock_shift() -> float:
    """Gives how far a tape, or a test, has set this process's wall clock ahead of the machine's."""
    machine = sys.modules.get("time_machine")
    if not (machine and machine.escape_hatch.is_travelling()):
        return 0
    return float(time.time() - machine.escape_hatch.time.time())


async def _start_worker() -> "AsyncWorker":
    from agenarc._base.process.async_child import AsyncWorker

    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    env = os.environ | {"PYTHONHASHSEED": "0"}  # the order of a set must be the same on every run
    await (worker := AsyncWorker()).start(command, joins_guard=False, env=env, stderr=None)
    return worker
