"""A child process for code that runs on an event loop."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from typing import Any

from agenarc._base.process.group import ProcessGroup, tail

_KEPT_OUTPUT_BYTES = 4000
_GRACE_SECONDS = 2


class AsyncChild(asyncio.SubprocessProtocol):
    """Runs a program under a guard, and keeps the end of its standard error in `output`.

    `on_stdout` takes its standard output. Without it, that is kept in `output` too.
    """

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_stdout: Callable[[bytes], None] | None = None) -> None:
        self._on_stdout = on_stdout
        self._group = ProcessGroup(request=0)
        self.output = b""
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()
        """Done once it has exited and all that it wrote has arrived."""

    async def start(self, command: Sequence[str], joins_guard: bool, **options: Any) -> None:
        self._group.start_guard()
        options |= self._group.launch_options(joins_guard)
        try:
            await asyncio.get_running_loop().subprocess_exec(lambda: self, *command, **options)
        except BaseException:
            self._group.kill()
            raise

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        self._group.adopt(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_stdout:
            self._on_stdout(data)
        else:
            self.output = tail(self.output + data, _KEPT_OUTPUT_BYTES)

    def process_exited(self) -> None:
        self._group.note_end()
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    @property
    def exit_code(self) -> int:
        return self._transport.get_returncode() or 0

    def how_it_ended(self) -> str:
        if (code := self.exit_code) >= 0:
            return f"exited with code {code}"
        names = {known.value: known.name for known in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"

    def write(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(data)

    async def settle(self) -> None:
        """Gives what a process wrote before it exited the time to arrive."""
        await asyncio.wait([self.drained], timeout=_GRACE_SECONDS / 4)

    async def stop(self, watches_stdin: bool) -> None:
        """Asks it to leave, by closing its input and then by SIGTERM, before it is killed."""
        try:
            if watches_stdin and (stdin := self._transport.get_pipe_transport(0)):
                stdin.close()
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
            if not self.exited.done():
                self._group.terminate_all()
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
        finally:
            await self.kill()

    async def kill(self) -> None:
        try:
            self._group.kill()
            await asyncio.wait([self.drained], timeout=_GRACE_SECONDS)
        finally:
            self._transport.close()
