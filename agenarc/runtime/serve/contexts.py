"""The contexts of a service's sessions, of which only the latest few are in memory."""

from copy import deepcopy
from functools import cached_property

from agenarc.engine import Plan
from agenarc.engine.state import ExecutionContext
from agenarc.runtime.serve.store import BegunEvent, EventOutcome, EventStore
from agenarc.runtime.sessions import inheritance, name_histories

KEPT_IN_MEMORY = 100


class Contexts:
    """Gives each event the context of its session, and stores the one that it leaves."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._recent: dict[str, ExecutionContext] = {}
        self._named_for: str | None = None

    @cached_property
    def _old(self) -> ExecutionContext | None:
        return self._store.context(None)

    def before(self, begun: BegunEvent, plan: Plan) -> ExecutionContext | None:
        context = self._recent.get(begun.session) or self._store.context(begun.session)
        if (old := self._old) is None:
            return context
        if self._named_for != plan.digest:
            name_histories(old.values, plan)
            self._named_for = plan.digest
        if not begun.session:
            return context or old
        values = context.values if context else {}
        share = inheritance(old.values, values, plan, begun.event)
        return ExecutionContext(values | deepcopy(share)) if share else context

    def finish(
        self, begun: BegunEvent, outcome: EventOutcome, context: ExecutionContext | None
    ) -> None:
        """Ends the event. Without a `context`, its session stays as it was."""
        self._store.finish(begun.id, outcome, begun.session, context)
        if context:
            self.drop(begun.session)
            self._recent[begun.session] = ExecutionContext(context.values)
            if len(self._recent) > KEPT_IN_MEMORY:
                self.drop(next(iter(self._recent)))

    def finish_shared(
        self, begun: BegunEvent, outcome: EventOutcome, context: ExecutionContext | None
    ) -> None:
        """Ends an event that began in format 1, and so ran on the context that all shared."""
        self._store.finish(begun.id, outcome, None, context)
        self._old, self._named_for = context or self._old, None

    def drop(self, session: str) -> None:
        """Makes the session's next event start from what is stored."""
        self._recent.pop(session, None)
