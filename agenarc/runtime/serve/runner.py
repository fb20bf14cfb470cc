"""Turns one stored event into one run, however often it waits or the service is killed."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Protocol

from agenarc._base.sqlite import StoreError
from agenarc._base.values import as_json_data
from agenarc.engine import InFlight, Plan, StoredRun, Unresumable
from agenarc.engine.events import Event
from agenarc.errors import AgenArcError
from agenarc.protocol import InvalidBundle
from agenarc.runtime.conversation import Conversation
from agenarc.runtime.loader import open_flow_of
from agenarc.runtime.results import RunResult
from agenarc.runtime.runtime import Runtime
from agenarc.runtime.serve.contexts import Contexts
from agenarc.runtime.serve.store import BegunEvent, EventOutcome, EventStore
from agenarc.runtime.tape import TapeLink

MOST_STARTS = 3


class RunWatcher(Protocol):
    """Shows one run: it is the run's listener, and is then given the result."""

    def __call__(self, event: Event) -> None: ...

    def finish(self, result: RunResult) -> None: ...


@dataclass
class EventRunner:
    """Runs events, of several sessions at once, and stores what becomes of each."""

    runtime: Runtime
    tape: TapeLink | None
    concurrency: int
    store: EventStore
    watch: Callable[[Plan], RunWatcher]
    tell: Callable[[str], None]

    def __post_init__(self) -> None:
        self._contexts = Contexts(self.store)

    async def process(self, begun: BegunEvent, plan: Plan) -> tuple[str, float | None]:
        """Gives the event's status and, if that is `waiting`, when it must go on at the latest.

        If a store fails, the event stays in the queue.
        """
        was_begun = begun.starts or begun.has_waited
        stored = self.runtime.checkpoints.get(begun.run_id) if was_begun else None
        result = None
        try:
            with ExitStack() as opened:
                result, watcher = await self._run(begun, stored, plan, opened)
            outcome = EventOutcome(result.status, None, result.error)
            if result.status != "failed":
                answer = self.runtime.secrets.answer(as_json_data(result.answer))
                outcome = outcome._replace(answer=answer)
        except StoreError:
            raise
        except Exception as error:
            result, outcome = None, self._abandon(begun, error)
            # A plugin may have left something in the context that would fail every run.
            if not isinstance(error, AgenArcError):
                self._contexts.drop(begun.session)
        due = self._store(begun, outcome, result)
        if result is None:
            self.runtime.checkpoints.forget(begun.run_id)
        else:
            watcher.finish(result._replace(error=None))
        if due is not None:
            self.tell(f"Event {begun.ticket} waits for an approval.")
        elif outcome.error:
            self.tell(f"error: event {begun.ticket}: {outcome.error}")
        return outcome.status, due

    def _store(
        self, begun: BegunEvent, outcome: EventOutcome, result: RunResult | None
    ) -> float | None:
        if result is not None and result.status == "waiting":
            pending = {
                asked.id for asked in self.runtime.checkpoints.approvals.pending(begun.run_id)
            }
            # One of a Map's may have been decided while its other items were still at work.
            due = min(asked.expires if asked.id in pending else 0 for asked in result.approvals)
            self.store.park(begun.id, outcome, due)
            return due
        context = None if result is None or result.status == "failed" else result.context
        is_old = result is not None and result.origin is None
        (self._contexts.finish_shared if is_old else self._contexts.finish)(begun, outcome, context)
        return None

    def _abandon(self, begun: BegunEvent, error: Exception) -> EventOutcome:
        reason = str(error) if isinstance(error, AgenArcError) else repr(error)
        reason = error.reason if isinstance(error, InFlight) else reason
        stored = self.runtime.checkpoints.get(begun.run_id)
        status = stored.status if stored and stored.finished and begun.starts else "failed"
        return EventOutcome(status, None, self.runtime.secrets.text(reason))

    async def _run(
        self, begun: BegunEvent, stored: StoredRun | None, plan: Plan, opened: ExitStack
    ) -> tuple[RunResult, RunWatcher]:
        if begun.starts >= MOST_STARTS and not (stored and stored.finished):
            raise AgenArcError(
                f"the service died {begun.starts} times during it, so it is given up."
            )
        event, session, run_id = begun.event, begun.session, begun.run_id
        conversation = Conversation(
            self.runtime, self.tape, session=session, concurrency=self.concurrency
        )
        if stored:
            began_with = _as_it_began(stored, plan, opened) if begun.has_waited else plan
            watcher = self.watch(began_with)
            try:
                resumed = conversation.resume(began_with, run_id, event=event, listener=watcher)
                return await resumed, watcher
            except Unresumable as error:
                if stored.finished or not all(step.node.idempotent for step in plan.all_steps()):
                    raise
                self.tell(f"warning: event {begun.ticket} starts over. {error}")
                self.runtime.checkpoints.forget(run_id)
        conversation.context, watcher = self._contexts.before(begun, plan), self.watch(plan)
        sent = conversation.send_event(
            plan, event, session=session, listener=watcher, run_id=run_id
        )
        return await sent, watcher


def _as_it_began(stored: StoredRun, plan: Plan, opened: ExitStack) -> Plan:
    """Gives a run its own flow again, so that a new version costs nobody their approval."""
    if stored.settings["flow"] != plan.digest:
        with suppress(InvalidBundle):
            return opened.enter_context(open_flow_of(stored))
    return plan
