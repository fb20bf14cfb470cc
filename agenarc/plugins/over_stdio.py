"""A plugin that speaks JSON-RPC 2.0 on its standard input and output, one message a line."""

import asyncio
import sys
from collections.abc import Collection
from itertools import count
from typing import Any

from agenarc._base.process.async_child import AsyncChild
from agenarc._base.secrets import Secrets
from agenarc.engine import NodeCall
from agenarc.plugins.discovery import CPP_FOLDER, Plugin
from agenarc.plugins.external import Broken, External, check_size, decode, excerpt


class _PluginProcess(AsyncChild):
    """A plugin's process, with the requests to it and its answers."""

    def __init__(self, secrets: Secrets) -> None:
        super().__init__(self._receive)
        self._secrets = secrets
        self.ids = count(1)
        self._broken: Broken | None = None
        self._line = bytearray()
        self._awaited_id = 0
        self._answer: asyncio.Future[dict[str, Any] | None] = asyncio.Future()
        self._answer.set_result(None)  # Nothing has been asked yet.

    async def exchange(self, request_id: int, message: bytes) -> dict[str, Any]:
        self._awaited_id = request_id
        answer = self._answer = asyncio.Future()
        if not self._broken:
            self.write(message + b"\n")
            either: list[asyncio.Future[Any]] = [answer, self.exited]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                await self.settle()
        if answer.done() and (response := answer.result()):
            return response
        raise self._broken or Broken("its process ended.", "Crash")

    def _receive(self, data: bytes) -> None:
        if self._broken:
            return
        try:
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, self._line = bytes(self._line + end), bytearray()
                if line.strip():
                    self._take(line)
            self._line += rest
            check_size(self._line)
        except Broken as broken:
            self._broken = Broken(f"{broken.problem} Standard output is only for answers.")
            if not self._answer.done():
                self._answer.set_result(None)

    def _take(self, line: bytes) -> None:
        message = decode(line, self._secrets)
        if isinstance(message, dict) and "method" in message and "id" not in message:
            return  # A notification.
        # A request that could not be read is refused with a null id.
        ids = (self._awaited_id, None) if b'"error"' in line else (self._awaited_id,)
        is_answer = isinstance(message, dict) and message.keys() & {"result", "error"}
        if not is_answer or message.get("id", 0) not in ids or self._answer.done():
            raise Broken(f"it sent JSON that answers no request: {excerpt(line, self._secrets)}")
        self._answer.set_result(message)


class StdioPlugin(External):
    """A stdio or C++ plugin. Calls take turns, so that a crash costs only the node behind it."""

    def __init__(self, plugin: Plugin, secrets: Secrets) -> None:
        super().__init__(plugin, secrets)
        self._connection: _PluginProcess | None = None
        self._turn = asyncio.Lock()
        self._command = self.config.command
        if plugin.manifest.kind == "cpp":
            host = [sys.executable, "-I", "-S", str(CPP_FOLDER / "host.py")]
            self._command = [*host, str(plugin.library), *plugin.manifest.listed]

    async def start(self, functions: Collection[str]) -> None:
        async with self._turn:
            await self._running(functions)

    async def _execute(self, function: str, request: dict[str, Any], call: NodeCall) -> Any:
        async with self._turn:
            connection = await self._running([function])
            result = await self._ask(connection, f"{function}.execute", request, "request_timeout")
            self._show_output(connection, call)
            return result

    async def stop(self) -> None:
        async with self._turn:
            connection, self._connection = self._connection, None
            if connection:
                await connection.stop(watches_stdin=True)

    async def _running(self, functions: Collection[str]) -> _PluginProcess:
        self._check_open()
        if self._connection and self._connection.exited.done():
            await self._drop(self._connection)
        connection = self._connection or await self._connect()
        self._check_offered(functions)
        return connection

    async def _connect(self) -> _PluginProcess:
        connection = _PluginProcess(self._secrets)
        await self._launch(connection, self._command)
        capabilities = ["operators", "health"]
        hello = {"name": self.plugin.name, "version": "1.0.0", "capabilities": capabilities}
        try:
            answer = await self._ask(connection, "initialize", hello, "startup_timeout")
        except BaseException:
            await self._drop(connection)
            raise
        self._learn_operators(answer)
        self._connection = connection
        return connection

    async def _drop(self, child: AsyncChild | None) -> None:
        self._connection = None
        if child:
            await child.kill()

    async def _ask(
        self, connection: _PluginProcess, method: str, params: Any, deadline: str
    ) -> Any:
        request_id = next(connection.ids)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        message = self._encode(request)
        async with self._limit(connection, method, deadline):
            response = await connection.exchange(request_id, message)
        if (refusal := response.get("error")) is not None:
            reason = refusal.get("message", refusal) if isinstance(refusal, dict) else refusal
            failure = self._failure(f"{method} failed: {reason}", connection)
            connection.take_lines()
            raise failure
        return response.get("result")
