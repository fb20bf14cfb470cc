"""A uvicorn server that stops when it is told to, where the usual one takes up to 0.3 s."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

_LOOKS, _SECONDS_BETWEEN_LOOKS = 100, 0.001


class PromptServer(uvicorn.Server):
    """Any thread or signal handler may set its `should_exit`."""

    _wake: Callable[[], object] | None = None

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "should_exit" and value and (wake := self._wake):
            with suppress(RuntimeError):  # its loop has closed
                wake()

    async def main_loop(self) -> None:
        loop = asyncio.get_running_loop()

        def interrupt() -> None:
            if self._wake:
                self._wake = None
                ticking.reschedule(0)

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as ticking:
                self._wake = lambda: loop.call_soon_threadsafe(interrupt)
                try:
                    await super().main_loop()
                finally:
                    self._wake = None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Leaves it to uvicorn only if a request is still being served."""
        state = self.server_state
        for listening in (*self.servers, *(sockets or ())):
            listening.close()
        for _ in range(_LOOKS):
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)  # first, for one that was just accepted
            if not (state.connections or state.tasks):
                await self.lifespan.shutdown()
                return
            for connection in list(state.connections):
                connection.shutdown()
        await super().shutdown(sockets)
