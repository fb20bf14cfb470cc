"""Starts an ASGI app and shuts it down, by the lifespan protocol."""

import asyncio
from typing import Any

from agenarc.cases.targets.web.calls import AppFailure, Message

_KEYS_OF_HTTP = ("method", "path", "raw_path", "query_string", "headers", "body", "more_body")


class Lifespan:
    """The app's lifespan, if it has one. `state` is what that leaves for its requests."""

    def __init__(self, app: Any) -> None:
        self.state: dict[str, Any] = {}
        self._orders: asyncio.Queue[Message] = asyncio.Queue()
        self._answers: asyncio.Queue[Message | None] = asyncio.Queue()
        self._error: BaseException | None = None
        self._is_understood = True
        self._has_answered = self._has_started = False
        self.task = asyncio.create_task(self._run(app))

    async def start(self) -> AppFailure | None:
        """Says what went wrong, if anything did. An app need not know the protocol."""
        crash = await self._order("startup")
        self._has_started = not crash and self._has_answered
        wants_http = isinstance(self._error, KeyError) and str(self._error)[1:-1] in _KEYS_OF_HTTP
        return crash if self._is_understood and self._orders.empty() and not wants_http else None

    async def stop(self) -> AppFailure | None:
        """Says what went wrong in the shutdown, or has ended the lifespan before it."""
        return await self._order("shutdown") if self._has_started else None

    async def _order(self, event: str) -> AppFailure | None:
        self._orders.put_nowait({"type": f"lifespan.{event}"})
        answer = await self._answers.get()
        if answer and answer["type"].endswith(".complete"):
            return None
        await asyncio.wait([self.task], timeout=0.1)  # Starlette reports first, and then raises
        if self._error:
            return AppFailure.of(event, self._error)
        if not answer:
            return None
        trace = str(answer.get("message") or "it gave no reason").strip()
        return AppFailure(event, trace.splitlines()[-1], trace)

    async def _run(self, app: Any) -> None:
        scope = {"type": "lifespan", "asgi": {"version": "3.0", "spec_version": "2.0"}}
        try:
            await app(scope | {"state": self.state}, self._orders.get, self._send)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            self._error = error
        finally:
            self._answers.put_nowait(None)

    async def _send(self, message: Message) -> None:
        if not message["type"].startswith("lifespan."):
            self._is_understood = False
            raise RuntimeError(f"the app sent {message['type']} to its lifespan")
        self._has_answered = True
        self._answers.put_nowait(message)
