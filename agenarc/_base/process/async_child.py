"""A child process for code that runs on an event loop."""

import asyncio
import pickle
from collections.abc import Callable, Sequence
from typing import Any

from agenarc._base.process.channel import HEADER, frame
from agenarc._base.process.group import ProcessGroup, tail

_KEPT_OUTPUT_BYTES = 32_000
_GRACE_SECONDS = 2


class AsyncChild(asyncio.SubprocessProtocol):
    """Runs a program under a guard, and keeps the end of its standard error in `output`.

    `on_stdout` takes its standard output. Without it, that is kept in `output` too.
    """

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_stdout: Callable[[bytes], None] | None = None) -> None:
        self._on_stdout = on_stdout
        self._group = ProcessGroup(request=0)
        self._is_dismissed = False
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
        if self._is_dismissed:
            self._group.adopt(0)
        self._group.note_end()
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    @property
    def exit_code(self) -> int:
        return self._transport.get_returncode() or 0

    def write(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(data)

    def take_lines(self) -> bytes:
        """Removes the whole lines from `output`, and gives them."""
        lines, end, self.output = self.output.rpartition(b"\n")
        return lines + end

    async def settle(self) -> None:
        """Gives what a process wrote before it exited the time to arrive."""
        await asyncio.wait([self.drained], timeout=_GRACE_SECONDS / 4)

    async def stop(self, watches_stdin: bool, spares_others: bool = False) -> None:
        """Asks it to leave, by closing its input and then by SIGTERM, before it is killed.

        With `spares_others`, what it started lives on if it leaves at the first request.
        """
        try:
            if watches_stdin and (stdin := self._transport.get_pipe_transport(0)):
                self._is_dismissed = spares_others
                stdin.close()
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
                self._is_dismissed = False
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


class AsyncWorker(AsyncChild):
    """A child that talks through `Channel.to_parent`."""

    def __init__(self) -> None:
        self._incoming = asyncio.StreamReader()
        super().__init__(self._incoming.feed_data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._incoming.feed_eof()

    def send(self, message: object) -> None:
        self.write(frame(message))

    async def receive(self) -> Any:
        """Waits for the next message. Raises IncompleteReadError if the child has gone."""
        (size,) = HEADER.unpack(await self._incoming.readexactly(HEADER.size))
        return pickle.loads(await self._incoming.readexactly(size))
