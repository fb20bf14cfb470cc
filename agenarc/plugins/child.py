"""A plugin's process, which ends with the engine however the engine ends."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError

_KEPT_OUTPUT_BYTES = 4000
_GRACE_SECONDS = 2
# The guard leads the child's process group, and reads a pipe that only the engine holds open.
# Its last line is the child's pid, in case the child makes a group of its own, as `timeout` does.
_GUARD = """
trap '' TERM HUP
while read line; do child=$line; done
[ "$child" ] && kill -s KILL -- "-$child"
kill -s KILL 0
"""


class Child(asyncio.SubprocessProtocol):
    """`on_stdout` takes its standard output. Without it, that is kept with its standard error."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_stdout: Callable[[bytes], None] | None) -> None:
        self._on_stdout = on_stdout
        self._guard: subprocess.Popen[bytes] | None = None
        self._pid: int | None = None  # Only while it lives: afterwards it may be another's.
        self._output = b""
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self._drained: asyncio.Future[None] = loop.create_future()

    async def spawn(self, plugin: Plugin, command: Sequence[str], **env: str) -> None:
        own = {name: str(value) for name, value in plugin.manifest.config.env.items()}
        options: dict[str, Any] = {
            "env": os.environ | {"AGENARC_PLUGIN_DIR": str(plugin.folder)} | env | own
        }
        try:
            if sys.platform != "win32":
                self._guard = _start_guard()
                options["process_group"] = self._guard.pid
            self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *_resolve(command, plugin), **options
            )
        except BaseException as error:
            self._end_group()
            if isinstance(error, OSError | ValueError):
                raise PluginError(plugin.name, f"cannot run {command[0]}: {error}") from error
            raise

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._note_pid(transport.get_pid())

    def _note_pid(self, pid: int | None) -> None:
        self._pid = pid
        if self._guard and self._guard.stdin:
            with suppress(BrokenPipeError):
                os.write(self._guard.stdin.fileno(), f"{pid or ''}\n".encode())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_stdout:
            self._on_stdout(data)
            return
        self._output += data
        if len(self._output) > _KEPT_OUTPUT_BYTES:
            # The cut word goes whole, since half a secret would not be recognised.
            self._output = b"..." + b"".join(self._output[-_KEPT_OUTPUT_BYTES:].split(None, 1)[1:])

    def process_exited(self) -> None:
        if self._guard:
            _signal_group(self._pid, signal.SIGKILL)
        self._note_pid(None)
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)

    def write(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(data)

    def take_output(self) -> str:
        """The whole lines that it has written to standard error since the last call."""
        lines, end, self._output = self._output.rpartition(b"\n")
        return (lines + end).decode(errors="replace")

    def last_words(self) -> str:
        """For the end of a message, once it has been killed."""
        text = self._output.decode(errors="replace").strip()
        return f" Its standard error:\n{text}" if text else ""

    def how_it_ended(self) -> str:
        code = self._transport.get_returncode() or 0
        if code >= 0:
            return f"exited with code {code}"
        names = {known.value: known.name for known in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"

    async def settle(self) -> None:
        """Gives what a process wrote before it exited the time to arrive."""
        await asyncio.wait([self._drained], timeout=_GRACE_SECONDS / 4)

    async def stop(self, watches_stdin: bool) -> None:
        """Lets it leave by itself before it is killed."""
        try:
            if watches_stdin and (stdin := self._transport.get_pipe_transport(0)):
                stdin.close()
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
            if not self.exited.done():
                self._signal(signal.SIGTERM)
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
        finally:
            await self.kill()

    async def kill(self) -> None:
        """Ends it, and whatever it started."""
        self._end_group()
        try:
            if not self.exited.done() and sys.platform != "win32":
                # It may have left the group. The transport's own kill would race to reap it.
                with suppress(ProcessLookupError):
                    os.kill(self._transport.get_pid(), signal.SIGKILL)
            elif not self.exited.done():
                self._transport.kill()
            await asyncio.wait([self._drained], timeout=_GRACE_SECONDS)
        finally:
            self._transport.close()

    def _signal(self, number: int) -> None:
        if self._guard:
            _signal_group(self._pid, number)
            _signal_group(self._guard.pid, number)

    def _end_group(self) -> None:
        if self._guard:
            self._signal(signal.SIGKILL)
            self._guard.communicate()
            self._guard = None


def _signal_group(leader: int | None, number: int) -> None:
    if leader:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)


def _start_guard() -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        process_group=0,
    )


def _resolve(command: Sequence[str], plugin: Plugin) -> list[str]:
    """It runs in the engine's working directory, so the plugin's own files get their full paths."""
    paths = [plugin.folder / word for word in command]
    words = [str(p) if os.path.isfile(p) else w for w, p in zip(command, paths, strict=True)]  # noqa: PTH113
    if words[0] in ("python", "python3") and not shutil.which(words[0]):
        words[0] = sys.executable
    return words
