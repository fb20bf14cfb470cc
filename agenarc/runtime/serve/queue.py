"""The queue between a flow's event sources and its runs."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from agenarc._base.sqlite import StoreError
from agenarc._base.values import MAX_NESTING, as_json_data, nested_too_deeply
from agenarc.engine import InFlight, Plan, Unresumable
from agenarc.engine.events import Event
from agenarc.errors import AgenArcError
from agenarc.plugins import DEFAULT_WEBHOOK_PATH, Schedule, Webhook
from agenarc.runtime.conversation import Conversation
from agenarc.runtime.reload import LiveFlow
from agenarc.runtime.runtime import RunResult, Runtime
from agenarc.runtime.serve.store import EventOutcome, EventStore, WaitingEvent

_MOST_STARTS = 3


class QueueFull(AgenArcError):
    """The queue has no room, so the event was not stored."""


class RunWatcher(Protocol):
    """Shows one run: it is the run's listener, and is then given the result."""

    def __call__(self, event: Event) -> None: ...

    def finish(self, result: RunResult) -> None: ...


@dataclass
class EventRunner:
    """Turns one stored event into one run, however often the service is killed on the way."""

    runtime: Runtime
    conversation: Conversation
    store: EventStore
    watch: Callable[[Plan], RunWatcher]
    tell: Callable[[str], None]

    async def process(self, waiting: WaitingEvent, plan: Plan) -> EventOutcome:
        """Runs the event and stores its outcome. If a store fails, the event stays in the queue."""
        watcher, conversation = self.watch(plan), self.conversation
        before, context = conversation.context, None
        try:
            result = await self._run(waiting, plan, watcher)
            outcome = EventOutcome(result.status, None, result.error)
            if result.status != "failed":
                answer = self.runtime.secrets.answer(as_json_data(result.answer))
                outcome, context = outcome._replace(answer=answer), conversation.context
        except StoreError:
            raise
        except Exception as error:
            result, outcome = None, self._abandon(waiting, error)
            # A plugin may have left something in the context that would fail every run.
            is_ours = isinstance(error, AgenArcError)
            conversation.context = before if is_ours else self.store.conversation()
        self.store.finish(waiting.id, outcome, context)
        if result is not None:
            watcher.finish(result._replace(error=None))
        else:
            self.runtime.checkpoints.forget(waiting.run_id)
        if outcome.error:
            self.tell(f"error: event {waiting.id}: {outcome.error}")
        return outcome

    def _abandon(self, waiting: WaitingEvent, error: Exception) -> EventOutcome:
        reason = str(error) if isinstance(error, AgenArcError) else repr(error)
        reason = error.reason if isinstance(error, InFlight) else reason
        stored = self.runtime.checkpoints.get(waiting.run_id)
        status = stored.status if stored and stored.finished and waiting.starts else "failed"
        return EventOutcome(status, None, self.runtime.secrets.text(reason))

    async def _run(self, waiting: WaitingEvent, plan: Plan, watcher: RunWatcher) -> RunResult:
        conversation, event, run_id = self.conversation, waiting.event, waiting.run_id
        stored = self.runtime.checkpoints.get(run_id) if waiting.starts else None
        if waiting.starts >= _MOST_STARTS and not (stored and stored.finished):
            reason = f"the service died {waiting.starts} times during it, so it is given up."
            raise AgenArcError(reason)
        if stored:
            try:
                return await conversation.resume(plan, run_id, event=event, listener=watcher)
            except Unresumable as error:
                if stored.finished or not all(step.node.idempotent for step in plan.all_steps()):
                    raise
                self.tell(f"warning: event {waiting.id} starts over. {error}")
                self.runtime.checkpoints.forget(run_id)
        return await conversation.send_event(plan, event, listener=watcher, run_id=run_id)


class EventQueue:
    """Takes a flow's events, and runs them one at a time in the order in which they were stored."""

    def __init__(self, flow: LiveFlow, runner: EventRunner, limit: int) -> None:
        self.flow = flow
        self.store = runner.store
        self.sources = runner.runtime.event_sources(self._from_plugin)
        self.limit = limit
        self.finished: Counter[str] = Counter()
        self.is_stopping = False
        self._runner = runner
        self._wake = asyncio.Event()
        self._progress = asyncio.Event()
        self._is_working = False
        self._held_back = 0
        # Kept apart from the sources, so that they stay open while a reload swaps those.
        self.webhook_paths: list[str] = []

    async def start(self) -> None:
        # A child that cannot start would fail every event in the queue.
        await self._runner.runtime.plugins.start_children(self.flow.plan)
        await self.sources.start(self.flow.plan)
        self._note_webhooks()

    def _note_webhooks(self) -> None:
        sources = self.sources.running.values()
        paths = [source.path for source in sources if isinstance(source, Webhook)]
        self.webhook_paths = paths if sources else [DEFAULT_WEBHOOK_PATH]

    def accept(self, event: dict[str, Any], key: str | None = None) -> int:
        """Stores a webhook's event, unless one with its `key` is known, and returns its id."""
        if key and (known := self.store.find(key)):
            return known
        if self.store.waiting >= self.limit:
            raise QueueFull(f"The queue is full, at {self.limit:,} events. Try again shortly.")
        return self._add("webhook", event, key)

    async def _from_plugin(self, node: str, event: dict[str, Any]) -> None:
        """Stores a plugin's event. A plugin cannot be told to try again, so it waits for room."""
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
            raise AgenArcError(f"The event is nested more than {MAX_NESTING - 2} levels deep.")
        event_id = self.store.add(source, event, key)
        self._wake.set()
        return event_id

    async def outcome(self, event_id: int, wait: float = 0) -> EventOutcome | None:
        """Waits up to `wait` seconds for the event's run to end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while wait and (outcome := self.store.outcome(event_id)) and outcome.is_pending:
                    if self.is_stopping and not self._is_working:
                        break
                    await self._progress.wait()
        return self.store.outcome(event_id)

    def stop(self) -> None:
        """Makes `work` return after the current run. Queued events wait for the next start."""
        self.is_stopping = True
        self._wake.set()

    async def work(self) -> None:
        """Runs events as they come, and takes up edits between them, until `stop` is called."""
        watcher, runtime = None, self._runner.runtime
        try:
            while not self.is_stopping:
                self._wake.clear()
                if self.flow.is_hot and watcher is None:
                    watcher = asyncio.create_task(self.flow.watch(self._wake.set))
                plan = self.flow.plan
                await self.flow.refresh(runtime, self._follow)
                if self.flow.plan is not plan:
                    self.store.learn(runtime.named_secrets(self.flow.plan))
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

    async def _follow(self, plan: Plan) -> None:
        """Moves the sources over to a reloaded plan."""
        self._is_working = False
        self._announce()
        await self.sources.follow(plan)
        self._note_webhooks()

    async def _process_next(self) -> None:
        if waiting := self.store.begin_next():
            outcome = await self._runner.process(waiting, self.flow.plan)
            self.finished[outcome.status] += 1
        self._announce()
        await asyncio.sleep(0)  # A run that never waits must not starve the sources.

    def _announce(self) -> None:
        progress, self._progress = self._progress, asyncio.Event()
        progress.set()
