"""Turns one stored event into one run, however often the service is killed on the way."""

from collections.abc import Callable
from typing import Any, Protocol

from agenarc._base.sqlite import StoreError
from agenarc._base.values import as_json_data
from agenarc.engine import InFlight, Plan, Unresumable
from agenarc.engine.events import Event
from agenarc.errors import AgenArcError
from agenarc.runtime.events import event_inputs, without_event
from agenarc.runtime.runtime import RunResult, Runtime, Verify
from agenarc.runtime.serve.store import EventStore, Outcome, Waiting
from agenarc.runtime.tape import TapeLink, fail_if_off_tape

MOST_STARTS = 3


class Audience(Protocol):
    """Watches one run."""

    def __call__(self, event: Event) -> None: ...

    def finish(self, result: RunResult) -> None: ...


class Processor:
    def __init__(
        self,
        runtime: Runtime,
        store: EventStore,
        tape: TapeLink | None,
        concurrency: int,
        audience: Callable[[Plan], Audience],
        tell: Callable[[str], None],
    ) -> None:
        self._runtime = runtime
        self._store = store
        self._tape = tape
        self._concurrency = concurrency
        self._audience = audience
        self._tell = tell
        self._context = store.conversation()

    async def process(self, waiting: Waiting, plan: Plan) -> Outcome:
        """Only a store that cannot be used raises, and then the event stays in the queue."""
        audience, redactor = self._audience(plan), self._runtime.redactor
        context = None
        try:
            result = await self._run(waiting, plan, audience)
            outcome = Outcome(result.status, None, result.error)
            # A failed run is forgotten, or its unanswered question would spoil the history.
            if result.status != "failed":
                outcome = outcome._replace(answer=redactor.data(as_json_data(result.answer)))
                context = without_event(result.context, waiting.event)
        except StoreError:
            raise
        except Exception as error:
            result, outcome = None, self._abandon(waiting, error)
            if not isinstance(error, AgenArcError):
                # A plugin may have left something in the context that would fail every run.
                self._context = self._store.conversation()
        self._store.finish(waiting.id, outcome, context)
        self._context = context or self._context
        if result:
            audience.finish(result._replace(error=None))
        else:
            self._runtime.checkpoints.forget(waiting.run_id)
        if outcome.error:
            self._tell(f"error: event {waiting.id}: {outcome.error}")
        return outcome

    def _abandon(self, waiting: Waiting, error: Exception) -> Outcome:
        reason = str(error) if isinstance(error, AgenArcError) else repr(error)
        reason = error.reason if isinstance(error, InFlight) else reason
        stored = self._runtime.checkpoints.get(waiting.run_id)
        status = stored.status if stored and stored.finished and waiting.starts else "failed"
        return Outcome(status, None, self._runtime.redactor.text(reason))

    async def _run(self, waiting: Waiting, plan: Plan, audience: Audience) -> RunResult:
        links: dict[str, Any] = {"tape": self._tape, "listener": audience, "verify": self._verify()}
        checkpoints = self._runtime.checkpoints
        stored = checkpoints.get(waiting.run_id) if waiting.starts else None
        if waiting.starts >= MOST_STARTS and not (stored and stored.finished):
            raise AgenArcError(
                f"the service died {waiting.starts} times during it, so it is given up."
            )
        if stored:
            try:
                return await self._runtime.resume(plan, stored.id, **links)
            except Unresumable as error:
                if stored.finished or not _is_idempotent(plan):
                    raise
                self._tell(f"warning: event {waiting.id} starts over. {error}")
                checkpoints.forget(stored.id)
        inputs = event_inputs(waiting.event) | {"_session_first_run": self._context is None}
        links |= {"context": self._context, "concurrency": self._concurrency}
        return await self._runtime.run(plan, inputs, run_id=waiting.run_id, **links)

    def _verify(self) -> Verify | None:
        if not self._tape or not (player := self._tape.player):
            return None
        earlier = len(player.calls)

        def verify(failed: bool) -> None:
            faults = [call for call in player.calls[earlier:] if call.outcome != "played"]
            fail_if_off_tape(faults, failed)

        return verify


def _is_idempotent(plan: Plan) -> bool:
    return all(step.node.idempotent for member in plan.family() for step in member.steps)
