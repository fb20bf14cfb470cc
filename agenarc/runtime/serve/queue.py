"""The queue between a flow's event sources and its runs."""

import asyncio
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

from agenarc._base.values import MAX_NESTING, nested_too_deeply
from agenarc.engine import ApprovalClosed, ApprovalRequest, Decision, Plan, session_id
from agenarc.errors import AgenArcError
from agenarc.plugins import DEFAULT_WEBHOOK_PATH, Schedule, Webhook
from agenarc.runtime.reload import LiveFlow
from agenarc.runtime.serve.lines import Precedence, SessionLines
from agenarc.runtime.serve.runner import MOST_STARTS, EventRunner
from agenarc.runtime.serve.store import EventOutcome, Unfinished
from agenarc.runtime.sessions import session_of

# The clock is read again this often, since it runs on while a laptop sleeps and timers do not.
_LONGEST_SLEEP = 30


class QueueFull(AgenArcError):
    """The queue has no room, so the event was not stored."""


class EventQueue:
    """Takes a flow's events, and runs each session's in order, `sessions` of them side by side."""

    def __init__(self, flow: LiveFlow, runner: EventRunner, limit: int, sessions: int) -> None:
        self.flow = flow
        self.store = runner.store
        self.secrets = runner.runtime.secrets
        self.sources = runner.runtime.event_sources(self._from_plugin)
        self.limit = limit
        self.lines = SessionLines(sessions)
        self.finished: Counter[str] = Counter()
        self.is_stopping = False
        self._runner = runner
        self._approvals = runner.runtime.checkpoints.approvals
        self._runs: set[asyncio.Task[None]] = set()
        self._wake = asyncio.Event()
        self._progress = asyncio.Event()
        # Each is set when the event with that id ends, or begins to wait.
        self._changes: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._is_working = False
        self._held_back = 0
        # Kept apart from the sources, so that they stay open while a reload swaps those.
        self.webhook_paths: list[str] = []

    async def start(self) -> None:
        self.store.sort_into_sessions(partial(session_of, self.flow.plan))
        for left in self.store.unfinished():
            self.lines.add(left.session_id, left.id, _precedence(left), left.due)
        # A child that cannot start would fail every event in the queue.
        await self._runner.runtime.plugins.start_children(self.flow.plan)
        await self.sources.start(self.flow.plan)
        self._note_webhooks()

    def _note_webhooks(self) -> None:
        sources = self.sources.running.values()
        paths = [source.path for source in sources if isinstance(source, Webhook)]
        self.webhook_paths = paths if sources else [DEFAULT_WEBHOOK_PATH]

    def accept(self, event: dict[str, Any], key: str | None = None) -> int:
        """Stores a webhook's event, unless its session has one with its `key`. Returns its id.

        Await `flush` before telling the sender.
        """
        session = self._session_of(event)
        if key and (known := self.store.find(key, session)):
            return known
        if self.lines.load(session_id(session)) >= self.limit:
            raise QueueFull(f"The queue is full, at {self.limit:,} events. Try again shortly.")
        return self._add("webhook", event, session, key)

    async def _from_plugin(self, node: str, event: dict[str, Any]) -> None:
        """Stores a plugin's event. A plugin cannot be told to try again, so it waits for room."""
        if isinstance(self.sources.running.get(node), Schedule) and self.store.has_unstarted(node):
            return
        if self._held_back >= self.limit:
            raise QueueFull(f"the queue is full, and {self.limit:,} more events wait for room.")
        line = session_id(session := self._session_of(event))
        self._held_back += 1
        try:
            # While sources start or stop nothing leaves the queue, and they may be waiting for us.
            while self.lines.load(line) >= self.limit and self._is_working:
                if self.lines.is_parked(line):  # The source's other users would wait with it.
                    raise QueueFull(f"{self.limit:,} events of its session wait for an approval.")
                await self._progress.wait()
        finally:
            self._held_back -= 1
        self._add(node, event, session, None)
        await self.flush()

    async def flush(self) -> None:
        """Waits until the events so far are on the disk. A thread does so if others could run."""
        await self.store.flusher.flush(blocks=self.lines.unfinished <= 1)

    def _session_of(self, event: dict[str, Any]) -> str:
        if nested_too_deeply({"payload": event}):
            raise AgenArcError(f"The event is nested more than {MAX_NESTING - 2} levels deep.")
        return session_of(self.flow.plan, event)

    def _add(self, source: str, event: dict[str, Any], session: str, key: str | None) -> int:
        event_id = self.store.add(source, event, session, key)
        self.lines.add(session_id(session), event_id)
        self._wake.set()
        return event_id

    async def outcome(
        self, event_id: int, wait: float = 0, is_news: bool = False
    ) -> EventOutcome | None:
        """Waits up to `wait` seconds for the event's run to end, or to come to an approval.

        That it waits for one already is an answer only if that `is_news` to the caller.
        """
        outcome = self.store.outcome(event_id)
        has_stopped = self.is_stopping and not self._is_working
        if not (wait and outcome and outcome.is_pending) or has_stopped:
            return outcome
        if is_news and outcome.status == "waiting":
            return outcome
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await self._changes[event_id].wait()
        return self.store.outcome(event_id)

    def approvals(self) -> list[tuple[ApprovalRequest, int]]:
        """Lists the requests that can be decided now, each with its event's ticket."""
        events = {left.run_id: left.ticket for left in self.store.unfinished()}
        pending = self._approvals.pending()
        return [(asked, events[asked.run_id]) for asked in pending if asked.run_id in events]

    def decide(self, approval_id: str, decision: Decision) -> int:
        """Stores a decision, lets its session go on, and gives its event's id."""
        asked = self._approvals.check(approval_id, decision)
        if (left := next(iter(self.store.unfinished(asked.run_id)), None)) is None:
            raise ApprovalClosed(f"The event that asked for approval {asked.id} has ended.")
        # First, since after a kill between the two a needless start does no harm.
        self.store.release(left.id)
        self.lines.release(left.session_id)
        self._wake.set()
        self._approvals.decide(approval_id, decision)
        return left.id

    def stop(self) -> None:
        """Makes `work` return after the runs under way. Queued events wait for the next start."""
        self.is_stopping = True
        self._wake.set()

    async def work(self) -> None:
        """Runs events as they come, and takes up edits between them, until `stop` is called."""
        watcher = None
        try:
            while not self.is_stopping:
                if self.flow.is_hot and watcher is None:
                    watcher = asyncio.create_task(self.flow.watch(self._wake.set))
                await self._work_once()
            await asyncio.gather(*self._runs)
        finally:
            self.is_stopping, self._is_working = True, False
            for task in (tasks := [*self._runs, *filter(None, [watcher])]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._announce(*self._changes)
            await asyncio.sleep(0)  # The events that were held back are stored now.

    async def _work_once(self) -> None:
        self._wake.clear()
        for task in [task for task in self._runs if task.done()]:
            self._runs.remove(task)
            task.result()
        if not self._runs:
            await self._refresh()
        self._is_working = True
        seconds = self.lines.release_due(time.time())
        # A reload swaps the plugins, so it waits for the runs under way, and the others for it.
        if not (self.is_stopping or (self._runs and self.flow.is_due())):
            while taken := self.lines.take():
                self._runs.add(task := asyncio.create_task(self._process(*taken)))
                task.add_done_callback(lambda _: self._wake.set())
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds and min(seconds, _LONGEST_SLEEP)):
                await self._wake.wait()

    async def _refresh(self) -> None:
        plan, runtime = self.flow.plan, self._runner.runtime
        await self.flow.refresh(runtime, self._follow)
        if self.flow.plan is not plan:
            self.store.learn(runtime.named_secrets(self.flow.plan))

    async def _follow(self, plan: Plan) -> None:
        """Moves the sources over to a reloaded plan."""
        self._is_working = False
        self._announce()
        await self.sources.follow(plan)
        self._note_webhooks()

    async def _process(self, line: str, event_id: int) -> None:
        await self.flush()  # Or a power cut could leave an effect without its event.
        status, due = await self._runner.process(self.store.begin(event_id), self.flow.plan)
        if due is None:
            self.finished[status] += 1
            self.lines.finish(line)
        else:
            self.lines.park(line, due)
        if due != 0:  # With 0 it has been decided meanwhile, and goes straight on.
            self._announce(event_id)

    def _announce(self, *event_ids: int) -> None:
        for event_id in event_ids:
            if change := self._changes.pop(event_id, None):
                change.set()
        progress, self._progress = self._progress, asyncio.Event()
        progress.set()


def _precedence(left: Unfinished) -> Precedence:
    """Has an event run alone if it may be what kills the service, or has all sessions' context."""
    if left.starts >= MOST_STARTS - 1 or (left.starts and left.format == 1):
        return Precedence.ALONE
    return Precedence.BEGUN if left.starts else Precedence.NONE
