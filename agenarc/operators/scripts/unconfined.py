"""Runs `developer` scripts in a child Python, which can be stopped whatever it is doing."""

import asyncio
import os
import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenarc.engine import NodeFailure
from agenarc.operators.scripts.job import Host, Script
from agenarc.operators.scripts.worker import HEADER, frame

_Process = asyncio.subprocess.Process


class Unconfined:
    """Keeps its workers between scripts, so that heavy imports are paid for once."""

    def __init__(self) -> None:
        self._idle: list[_Process] = []

    async def run(self, script: Script, host: Host) -> Any:
        worker = self._idle.pop() if self._idle else await _spawn()
        try:
            outcome, *details = await _converse(worker, script, host)
        except (asyncio.IncompleteReadError, ConnectionError):
            code = await _stop(worker)
            raise NodeFailure(f"the script's process ended with code {code}.", "Crash") from None
        except BaseException:
            await _stop(worker)
            raise
        if outcome == "raised" and details[1] == "MemoryError":
            await _stop(worker)
        else:
            self._idle.append(worker)
        if outcome == "raised":
            raise NodeFailure(*details)
        return details[0]

    async def aclose(self) -> None:
        while self._idle:
            worker = self._idle.pop()
            assert worker.stdin
            # Leaving by itself lets it flush the files that a script left open.
            worker.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(worker.wait(), 2)
            if worker.returncode is None:
                await _stop(worker)


async def _spawn() -> _Process:
    return await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        str(Path(__file__).with_name("worker.py")),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        # The order of a set must be the same on every run.
        env=os.environ | {"PYTHONHASHSEED": "0"},
        start_new_session=True,
    )


async def _converse(worker: _Process, script: Script, host: Host) -> tuple[Any, ...]:
    assert worker.stdin and worker.stdout  # noqa: PT018
    worker.stdin.write(frame(script._asdict()))
    while True:
        (size,) = HEADER.unpack(await worker.stdout.readexactly(HEADER.size))
        message: tuple[Any, ...] = pickle.loads(await worker.stdout.readexactly(size))
        if message[0] == "print":
            host.print(message[1])
        elif message[0] == "ask":
            worker.stdin.write(frame(host.ask(*message[1:])))
        else:
            return message


async def _stop(worker: _Process) -> int:
    """Ends the worker and whatever it started."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            worker.kill()
        else:
            os.killpg(worker.pid, signal.SIGKILL)
    await worker.communicate()
    return await worker.wait()
