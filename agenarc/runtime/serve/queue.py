"""The queue between a flow's event sources and its runs."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import Any

from agenarc.engine import Plan
from agenarc.errors import AgenArcError
from agenarc.plugins import DEFAULT_WEBHOOK_PATH, Schedule, Webhook
from agenarc.protocol import MAX_NESTING, nested_too_deeply
from agenarc.runtime import Runtime
from agenarc.runtime.reload import LiveFlow
from agenarc.runtime.serve.processor import Processor
from agenarc.runtime.serve.store import EventStore, Outcome


class QueueFull(AgenArcError):
    """The event was not stored."""


class BadEvent(AgenArcError):
    """The event could never be run."""


class EventQueue:
    """Runs are serial, in the order in which their events were stored."""

    def __init__(
        self, flow: LiveFlow, runtime: Runtime, store: EventStore, processor: Processor, limit: int
    ) -> None:
        self.flow = flow
        self.store = store
        self.sources = runtime.event_sources(self._from_plugin)
        self.limit = limit
        self.finished: Counter[str] = Counter()
        self.is_stopping = False
        self._runtime = runtime
        self._processor = processor
        self._wake = asyncio.Event()
        self._progress = asyncio.Event()
        self._is_working = False
        self._held_back = 0
        # Kept apart from the sources, so that they stay open while a reload swaps those.
        self.webhook_paths: list[str] = []

    async def start(self) -> None:
        # A child that cannot start would fail every event in the queue.
        await self._runtime.plugins.start_children(self.flow.plan)
        await self.sources.start(self.flow.plan)
        self._note_webhooks()

    def _note_webhooks(self) -> None:
        sources = self.sources.running.values()
        self.webhook_paths = [source.path for source in sources if isinstance(source, Webhook)]
        if not sources:
            self.webhook_paths = [DEFAULT_WEBHOOK_PATH]

    def accept(self, event: dict[str, Any], key: str | None = None) -> int:
        """Stores a webhook's event, unless one with its `key` is known, and returns its id."""
        if key and (known := self.store.find(key)):
            return known
        if self.store.waiting >= self.limit:
            raise QueueFull(f"The queue is full, at {self.limit:,} events. Try again shortly.")
        return self._add("webhook", event, key)

    async def _from_plugin(self, node: str, event: dict[str, Any]) -> None:
        """A plugin cannot be told to try again, so a full queue makes it wait."""
        if isinstance(self.sources.running.get(node), Schedule) and self.store.has_unstarted(node):
            return
        if self._held_back >= self.limit:
            raise QueueFull(f"the queue is full, and {self.limit:,} more events wait for room.")
        self._held_back += 1
        try:
            # While sources start or stop nothing leaves the queue, and they may be waiting for us.
            while self.store.waiting >= self.limit and self._is_working:
                await self._progress.wait()
        finally:
            self._held_back -= 1
        self._add(node, event, None)

    def _add(self, source: str, event: dict[str, Any], key: str | None) -> int:
        if nested_too_deeply({"payload": event}):
            raise BadEvent(f"The event is nested more than {MAX_NESTING - 2} levels deep.")
        event_id = self.store.add(source, event, key)
        self._wake.set()
        return event_id

    async def outcome(self, event_id: int, wait: float = 0) -> Outcome | None:
        """Waits up to `wait` seconds for the event's run to end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while wait and self._is_unfinished(event_id) and not self._has_stopped:
                    await self._progress.wait()
        return self.store.outcome(event_id)

    @property
    def _has_stopped(self) -> bool:
        return self.is_stopping and not self._is_working

    def _is_unfinished(self, event_id: int) -> bool:
        outcome = self.store.outcome(event_id)
        return outcome is not None and outcome.status in ("queued", "running")

    def stop(self) -> None:
        """`work` returns once the current run has ended. Queued events wait for the next start."""
        self.is_stopping = True
        self._wake.set()

    async def work(self) -> None:
        watcher = None
        try:
            while not self.is_stopping:
                self._wake.clear()
                if self.flow.is_hot and watcher is None:
                    watcher = asyncio.create_task(self.flow.watch(self._wake.set))
                await self._refresh()
                self._is_working = True
                if self.store.waiting and not self.is_stopping:
                    await self._process_next()
                elif not self.is_stopping:
                    await self._wake.wait()
        finally:
            self.is_stopping, self._is_working = True, False
            self._announce()
            if watcher:
                watcher.cancel()
                await asyncio.wait([watcher])
            await asyncio.sleep(0)  # The events that were held back are stored now.

    async def _refresh(self) -> None:
        async def follow(plan: Plan) -> None:
            self._is_working = False
            self._announce()
            await self.sources.follow(plan)
            self._note_webhooks()

        await self.flow.refresh(self._runtime, follow)

    async def _process_next(self) -> None:
        if waiting := self.store.begin_next():
            outcome = await self._processor.process(waiting, self.flow.plan)
            self.finished[outcome.status] += 1
        self._announce()
        await asyncio.sleep(0)  # A run that never waits must not starve the sources.

    def _announce(self) -> None:
        progress, self._progress = self._progress, asyncio.Event()
        progress.set()
