"""A plugin that speaks JSON-RPC 2.0 on its standard input and output, one message a line."""

import asyncio
import sys
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

from agenarc.engine import NodeCall, Outputs
from agenarc.plugins.child import Child
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.external import (
    MAX_MESSAGE_BYTES,
    Broken,
    External,
    decode,
    excerpt,
    show_output,
    too_large,
    too_slow,
)

CPP_FOLDER = Path(__file__).with_name("cpp")


class _Session:
    """One process, from its start to its end."""

    def __init__(self) -> None:
        self.child = Child(self._receive)
        self.ids = count(1)
        self.broken: Broken | None = None
        self._line = bytearray()
        self._awaited_id = 0
        self._answer: asyncio.Future[dict[str, Any] | None] | None = None

    async def exchange(self, request_id: int, message: bytes) -> dict[str, Any]:
        self._awaited_id = request_id
        answer: asyncio.Future[dict[str, Any] | None] = asyncio.Future()
        self._answer = answer
        if not self.broken:
            self.child.write(message + b"\n")
            either: list[asyncio.Future[Any]] = [answer, self.child.exited]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                await self.child.settle()
        if answer.done() and (response := answer.result()):
            return response
        raise self.broken or Broken(f"its process {self.child.how_it_ended()}.", "Crash")

    def _receive(self, data: bytes) -> None:
        if self.broken:
            return
        try:
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, self._line = bytes(self._line + end), bytearray()
                if line.strip():
                    self._take(line)
            self._line += rest
            if len(self._line) > MAX_MESSAGE_BYTES:
                raise too_large()
        except Broken as broken:
            self.broken = Broken(f"{broken.problem} Standard output is only for answers.")
            if self._answer and not self._answer.done():
                self._answer.set_result(None)

    def _take(self, line: bytes) -> None:
        message = decode(line)
        if isinstance(message, dict) and "method" in message and "id" not in message:
            return  # A notification.
        # A request that could not be read is refused with a null id.
        ids = (self._awaited_id, None) if b'"error"' in line else (self._awaited_id,)
        is_answer = isinstance(message, dict) and message.keys() & {"result", "error"}
        if (
            not is_answer
            or message.get("id", 0) not in ids
            or not self._answer
            or self._answer.done()
        ):
            raise Broken(f"it sent JSON that answers no request: {excerpt(line)}")
        self._answer.set_result(message)


class StdioPlugin(External):
    """Calls take turns, so that a crash costs only the node that caused it."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._session: _Session | None = None
        self._turn = asyncio.Lock()
        self._command = self.config.command
        if plugin.manifest.kind == "cpp":
            host = [sys.executable, "-I", "-S", str(CPP_FOLDER / "host.py")]
            self._command = [*host, str(plugin.library), *plugin.manifest.listed]

    async def start(self, functions: Collection[str]) -> None:
        async with self._turn:
            await self._running(functions)

    async def execute(self, function: str, call: NodeCall) -> Outputs:
        async with self._turn:
            session = await self._running([function])
            request = self._request(function, call)
            result = await self._ask(session, f"{function}.execute", request, "request_timeout")
            show_output(session.child, call)
            return self.outputs(function, result)

    async def stop(self) -> None:
        async with self._turn:
            session, self._session = self._session, None
            if session:
                await session.child.stop(watches_stdin=True)

    async def _running(self, functions: Collection[str]) -> _Session:
        self._check_open()
        if self._session and self._session.child.exited.done():
            await self._drop()
        session = self._session
        if session is None:
            session = _Session()
            # A Python child that forgets to flush would otherwise seem to hang.
            await session.child.spawn(self.plugin, self._command, PYTHONUNBUFFERED="1")
            self._session = session
            hello = {
                "name": self.plugin.name,
                "version": "1.0.0",
                "capabilities": ["operators", "health"],
            }
            try:
                self._learn_operators(
                    await self._ask(session, "initialize", hello, "startup_timeout")
                )
            except BaseException:
                await self._drop()
                raise
        self._check_offered(functions)
        return session

    async def _drop(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.child.kill()

    async def _ask(self, session: _Session, method: str, params: Any, deadline: str) -> Any:
        request_id, seconds = next(session.ids), getattr(self.config, deadline)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        message = self._encode(request)
        try:
            async with asyncio.timeout(seconds):
                response = await session.exchange(request_id, message)
        except (Broken, TimeoutError) as error:
            self._session = None
            broken = error if isinstance(error, Broken) else too_slow(method, seconds, deadline)
            raise await self._failure(broken, session.child) from None
        except asyncio.CancelledError:
            await self._drop()  # It is still at work on a call that nobody waits for.
            raise
        if (refusal := response.get("error")) is not None:
            reason = refusal.get("message", refusal) if isinstance(refusal, dict) else refusal
            said = session.child.last_words()
            session.child.take_output()
            raise self.error(f"{method} failed: {reason}{said}")
        return response.get("result")
